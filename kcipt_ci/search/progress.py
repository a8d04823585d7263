"""Progress bars on stderr."""

import sys
from dataclasses import dataclass

from tqdm.auto import tqdm


@dataclass(frozen=True)
class Progress:
    """If `shown` is None, a bar appears only in a terminal or a notebook, and only once its stage has run a second."""

    shown: bool | None = False
    title: str = ""

    def bar(self, stage: str, total: int, unit: str) -> tqdm:
        watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        return tqdm(
            total=total,
            desc=self.title + stage,
            unit=unit,
            leave=False,
            delay=0 if self.shown else 1,
            disable=not (watched if self.shown is None else self.shown),
            postfix=f"{total} tests left" if unit == "test" else None,
        )
