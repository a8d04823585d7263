"""The rows behind a search, and the scores on them. Nothing is computed until a step asks for it."""

from collections.abc import Callable, Iterable
from functools import cached_property
from heapq import nsmallest

from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.score.local import FlexibleScore
from kcipt_ci.search.score.parents import Score
from kcipt_ci.search.score.sample import Sample

# In a table, a variable's missing cells are predicted from this many of its most dependent neighbours, and from this
# many neighbours of each of those. The time grows with the square of this number.
_CLOSEST = 5


class Scoring:
    def __init__(self, log: Log, rows: Callable[[], Sample]) -> None:
        self._log, self._rows = log, rows

    @cached_property
    def sample(self) -> Sample:
        return self._rows()

    def flexible(self, nodes: set[int], links: Iterable[Pair]) -> FlexibleScore:
        """Return the score of the nodes, and of any contrasts. Neighbours in `links` predict missing cells."""
        log, experiments = self._log, self._log.runner.experiments
        around = {node: near & nodes for node, near in log.nodes.neighbours(links).items() if node in nodes}
        if not log.nodes.max_lag:
            around = {node: self._closest(node, near) for node, near in around.items()}
        terms = self.sample.terms(around, set(experiments.contrasts if experiments else ()))
        return FlexibleScore(terms, log.runner.progress.clock.check)

    def screen(self, nodes: set[int]) -> Score:
        """Return a rough score, from which to guess the sets that separate some of the nodes."""
        log = self._log
        dependent = (test[0] for test in log.results if not test[1] and log.is_dependent(test))
        return self.flexible(nodes, dependent).rough

    def _closest(self, node: int, others: set[int]) -> set[int]:
        def distance(other: int) -> tuple[float, int]:
            result = self._log.results.get((pair(node, other), ()))
            return -result.statistic if result else 0.0, other

        return set(nsmallest(_CLOSEST, others, distance))
