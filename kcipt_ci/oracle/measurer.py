"""Measure the strengths of dependences with the same caches and workers as a search's tests."""

from collections.abc import Callable, Iterable, Iterator
from typing import cast

from kcipt_ci._utils.types import Memo
from kcipt_ci.citest.strength import UNKNOWN, Strength, measure
from kcipt_ci.data.table import LEAST_ROWS, Table
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query, Tester

Measured = tuple[Strength, int]  # with the number of complete rows
Spread = Callable[[Engine], Tester]


class _Measurer(Engine):
    """An `Engine` subclass that returns strengths in place of test results, and saves nothing to disk.

    It is a subclass because workers already know how to copy an engine.
    """

    def _compute(self, query: Query, memo: Memo) -> Measured:  # type: ignore[override]
        kept = self.times if (complete := self._complete(query)) is None else self.times[complete]
        if len(kept) < LEAST_ROWS:
            return UNKNOWN, len(kept)
        x, y, z = self._arranged(query, kept)[:3]
        return measure(x, y, z, self.options.rng, memo), len(kept)


def strengths(
    engine: Engine, table: Table, queries: Iterable[Query], spread: Spread | None = None
) -> Iterator[tuple[Query, Measured]]:
    """Measure each query on the `table`, reusing the work of the `engine`'s tests.

    `spread`, if given, wraps an engine in a tester that shares the queries out among workers.
    """
    measurer = _Measurer(table, engine.options, engine.cache_bytes)
    measurer.work = engine.work
    return cast(Iterator[tuple[Query, Measured]], (spread(measurer) if spread else measurer).answer(queries))
