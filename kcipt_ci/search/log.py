"""The tests that one search has asked for, and what they say at its level."""

from collections.abc import Iterable, Mapping
from functools import partial

from kcipt_ci.citest.result import UNINFORMATIVE, Result
from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.runner import Given, Runner, Test

# The highest family-wise level of `clearly_dependent`: the share of true graphs that may draw a warning by chance.
_REFUTING = 0.01


def shows_independence(pvalue: float, flag: str, alpha: float) -> bool:
    """Return whether a test's result is evidence of independence.

    A test flagged "determined" is not: a variable that is a function of the conditioning set is independent even of its
    own effects given that set.
    """
    return pvalue > alpha and flag != "determined"


class Log:
    """A search tests at the level `alpha`, given sets of up to `max_depth` nodes."""

    def __init__(self, runner: Runner, alpha: float, max_depth: int | None = None) -> None:
        self.runner, self.nodes, self.alpha, self.max_depth = runner, runner.nodes, alpha, max_depth
        self.results: dict[Test, Result] = {}

    def run(self, tests: Iterable[Test], stage: str) -> None:
        """Run the tests and record their results. If the search has to stop, the results so far are still recorded."""
        tests, known = list(tests), self.runner.known
        try:
            self.runner.run(tests, stage)
        finally:
            for test in filter(known.__contains__, tests):
                self.results.pop(test, None)  # so that the results are in the order in which they were last asked for
                self.results[test] = known[test]

    def depths(self) -> range:
        return range(len(self.nodes) if self.max_depth is None else self.max_depth + 1)

    def pvalue(self, link: Pair, given: Given) -> float:
        return self.results[link, given].pvalue

    def best(self, link: Pair, sets: Iterable[Given]) -> Given:
        """Return the set with the largest p-value."""
        return max(sorted(sets), key=partial(self.pvalue, link))

    def is_independent(self, test: Test) -> bool:
        result = self.results[test]
        return shows_independence(result.pvalue, result.flag, self.alpha)

    def is_informative(self, test: Test) -> bool:
        return self.results[test].flag not in UNINFORMATIVE

    def is_dependent(self, test: Test) -> bool:
        return self.is_informative(test) and self.results[test].pvalue <= self.alpha

    def clearly_dependent(self, tests: Mapping[Pair, Test], among: int) -> set[Pair]:
        """Return the pairs whose independence is rejected even after Bonferroni's correction for `among` tests."""
        level = min(self.alpha, _REFUTING) / max(among, 1)
        return {link for link, test in tests.items() if self.is_informative(test) and self.pvalue(*test) <= level}
