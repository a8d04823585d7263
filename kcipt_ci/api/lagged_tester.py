"""The test as a lagged search uses it: without the allowance for serial dependence where that is the link's own work.

The test multiplies its variance by Bartlett's factor, 1 + 2 Σₖ ρₓ(k) ρᵧ(k), from what Z leaves of X and of Y. If X is
persistent and acts on Y, it is what makes Y's residual autocorrelated. The factor then grows with the very dependence
that is tested, until not even a random walk depends on its own past. Under the null hypothesis it would be 1.
"""

from collections.abc import Iterable, Iterator

from kcipt_ci.citest.result import Result
from kcipt_ci.data.autoregression import whitens
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.oracle.workers import Workers


class LaggedTester:
    """Drops the allowance for a series against its own last value, and for a source that whitens the target."""

    def __init__(self, engine: Engine, workers: Workers, nodes: Nodes) -> None:
        plain = engine.with_options(
            serial=False, shortcut=False
        )  # p-values rank the candidates, so all are of one kind
        self._engine, self._width = engine, nodes.width
        self._testers = {False: workers.tester(engine), True: workers.tester(plain)}
        variables = range(len(nodes.names)) if 1 in nodes.lags else ()
        self._own = {Query.from_columns(nodes.columns(v), nodes.columns(nodes.at(v, 1)), ())[:2] for v in variables}

    def answer(self, queries: Iterable[Query]) -> Iterator[tuple[Query, Result]]:
        shares: dict[bool, list[Query]] = {}
        for query in queries:
            shares.setdefault(self._is_plain(query), []).append(query)
        for plain, share in shares.items():
            yield from self._testers[plain].answer(share)

    def _is_plain(self, query: Query) -> bool:
        """`query.x` is in the present. `query.y` may be too, and then either may be the cause."""
        table, rows, (x, y, z) = self._engine.table, self._engine.times, query
        return x != y and (
            (x, y) in self._own
            or whitens(table, rows, y, x, z)
            or (y[0] < self._width and whitens(table, rows, x, y, z))
        )
