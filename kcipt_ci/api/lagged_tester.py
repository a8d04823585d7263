"""The test for a lagged search. It drops the correction for autocorrelation where the tested link itself causes that.

The test multiplies its variance by Bartlett's factor, 1 + 2 Σₖ ρₓ(k) ρᵧ(k), from the autocorrelations of the residuals
of X and of Y given Z. If X is persistent and acts on Y, then X is what makes Y's residual autocorrelated. The factor
then grows with the very dependence that is tested, until the test cannot even find that a random walk depends on its
own past. Under the null hypothesis the factor would be 1 in these cases.
"""

from collections.abc import Iterable, Iterator

from kcipt_ci.citest.result import Result
from kcipt_ci.data.autoregression import whitens
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.oracle.workers import Workers


class LaggedTester:
    """Runs each test with Bartlett's factor, except in two cases.

    One is a test of a series against its own previous value. The other is a test in which regressing on the source
    turns the target's autocorrelated residual into white noise.
    """

    def __init__(self, engine: Engine, workers: Workers, nodes: Nodes) -> None:
        # The search ranks candidates by p-value, so the shortcut is off to keep the p-values comparable.
        plain = engine.with_options(serial=False, shortcut=False)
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
        """Return whether to run the query without Bartlett's factor.

        `query.x` is at lag 0. If `query.y` is at lag 0 too, either may be the cause, so both directions are checked.
        """
        table, rows, (x, y, z) = self._engine.table, self._engine.times, query
        return x != y and (
            (x, y) in self._own
            or whitens(table, rows, y, x, z)
            or (y[0] < self._width and whitens(table, rows, x, y, z))
        )
