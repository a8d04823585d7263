"""Follow the stages of a search: show their progress on stderr, and keep the time."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tqdm.auto import tqdm

from kcipt_ci._utils.types import T
from kcipt_ci.search.clock import Clock


@dataclass(frozen=True)
class Progress:
    """If `shown` is None, a bar appears only in a terminal or a notebook, and only once its stage has run a second."""

    shown: bool | None = False
    title: str = ""
    clock: Clock = field(default_factory=Clock)

    def each(self, steps: Iterable[T], total: int, stage: str, unit: str) -> Iterator[T]:
        """Yield the `total` steps of a stage, or raise `Stopped` between two of them.

        The forecast of the time left ignores the first step, which may wait for workers to start.
        """
        if not total:
            return
        clock, start = self.clock, 0.0
        clock.stage = name = f"the stage '{self.title}{stage}'"
        clock.check()
        with self._bar(stage, total, unit) as bar:
            for done, step in enumerate(steps, 1):
                yield step
                if not bar.disable:
                    bar.set_postfix_str(f"{total - done} {unit}s left", refresh=False)
                    bar.update()
                if done == 1:
                    start = clock.working_seconds()
                if done < total:
                    clock.check()
                    clock.forecast(name, clock.working_seconds() - start, done - 1, total - done)

    def _bar(self, stage: str, total: int, unit: str) -> tqdm:
        watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        return tqdm(
            total=total,
            desc=self.title + stage,
            unit=unit,
            leave=False,
            delay=0 if self.shown else 1,
            disable=not (watched if self.shown is None else self.shown),
            postfix=f"{total} {unit}s left",
        )
