"""Run tests between nodes as queries on the table's columns."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from kcipt_ci.citest.result import Result
from kcipt_ci.graph.experiments import Experiments
from kcipt_ci.graph.nodes import Nodes, Pair, pair
from kcipt_ci.oracle.protocol import Query, Tester
from kcipt_ci.search.progress import Progress

Given = tuple[int, ...]
Test = tuple[Pair, Given]


def test_of(a: int, b: int, given: Iterable[int]) -> Test:
    return pair(a, b), tuple(sorted(given))


@dataclass(frozen=True)
class Runner:
    """Asks the `tester` for each test once. `known` holds the results so far, those of earlier searches included."""

    nodes: Nodes
    tester: Tester
    experiments: Experiments | None = None
    progress: Progress = field(default_factory=Progress)
    known: dict[Test, Result] = field(default_factory=dict)

    def as_run(self, test: Test) -> Test:
        """Return the test as it is run: in pooled conditions, two variables are always tested given the context.

        Nothing causes the context, so conditioning on it opens no path.
        """
        if self.experiments and self.experiments.nodes.isdisjoint(test[0]):
            return test_of(*test[0], {*test[1], self.experiments.context})
        return test

    def run(self, tests: Iterable[Test], stage: str) -> dict[Test, Result]:
        """Return the results in the order of the tests. Those that are new run as one batch."""
        tests, columns, pending = list(tests), cache(self.nodes.columns), defaultdict[Query, list[Test]](list)
        for test in tests:
            if test not in self.known:
                (a, b), given = self.as_run(test)
                held = [*columns(*given), *self.nodes.held(a, b, *given)]
                pending[Query.from_columns(columns(a), columns(b), held)].append(test)
        for query, result in self.progress.each(self.tester.answer(pending), len(pending), stage, "test"):
            for test in pending[query]:
                self.known[test] = result
        return {test: self.known[test] for test in tests}
