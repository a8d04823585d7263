"""The record of one search's tests."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial

from tqdm.auto import tqdm

from kcipt_ci.citest.result import UNINFORMATIVE, Result
from kcipt_ci.graph.experiments import Experiments
from kcipt_ci.graph.nodes import Nodes, Pair, pair
from kcipt_ci.oracle.protocol import Query, Tester

Given = tuple[int, ...]
Test = tuple[Pair, Given]

_REFUTING = 0.01  # the share of sound graphs that may draw a warning of contradiction


def test_of(a: int, b: int, given: Iterable[int]) -> Test:
    return pair(a, b), tuple(sorted(given))


@dataclass
class Log:
    """Runs tests in batches and keeps their results. `known` holds results from earlier searches on the same rows."""

    nodes: Nodes
    tester: Tester
    alpha: float
    max_depth: int | None = None
    progress: bool | None = False
    title: str = ""
    known: dict[Test, Result] = field(default_factory=dict)
    results: dict[Test, Result] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    experiments: Experiments | None = None

    def as_run(self, test: Test) -> Test:
        """In pooled conditions, two variables are always tested given the context. That can open no path."""
        if self.experiments and self.experiments.nodes.isdisjoint(test[0]):
            return test_of(*test[0], {*test[1], self.experiments.context})
        return test

    def run(self, tests: Iterable[Test], stage: str) -> None:
        tests, columns, pending = list(tests), cache(self.nodes.columns), defaultdict[Query, list[Test]](list)
        for test in tests:
            if test not in self.known:
                (a, b), given = self.as_run(test)
                pending[Query.of(columns(a), columns(b), [*columns(*given), *self.nodes.nuisance])].append(test)
        if pending:
            with self.bar(stage, len(pending), "test") as bar:
                for done, (query, result) in enumerate(self.tester.answer(pending), 1):
                    for test in pending[query]:
                        self.known[test] = result
                    if not bar.disable:
                        bar.set_postfix_str(f"{len(pending) - done} tests left", refresh=False)
                        bar.update()
        self.results.update((test, self.known[test]) for test in tests)

    def bar(self, stage: str, total: int, unit: str) -> tqdm:
        watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        return tqdm(
            total=total,
            desc=self.title + stage,
            unit=unit,
            leave=False,
            delay=0 if self.progress else 1,
            disable=not (watched if self.progress is None else self.progress),
            postfix=f"{total} tests left" if unit == "test" else None,
        )

    def pvalue(self, link: Pair, given: Given) -> float:
        return self.results[link, given].pvalue

    def best(self, link: Pair, sets: Iterable[Given]) -> Given:
        """Return the set with the largest p-value."""
        return max(sorted(sets), key=partial(self.pvalue, link))

    def separates(self, test: Test) -> bool:
        """A function of the set is independent even of its own effects given it, so such a test is no evidence."""
        result = self.results[test]
        return result.pvalue > self.alpha and result.flag != "determined"

    def tells(self, test: Test) -> bool:
        return self.results[test].flag not in UNINFORMATIVE

    def joins(self, test: Test) -> bool:
        return self.tells(test) and self.results[test].pvalue <= self.alpha

    def refuted(self, tests: Mapping[Pair, Test], among: int) -> set[Pair]:
        """Return the pairs whose independence is rejected even after Bonferroni's correction for `among` tests."""
        level = min(self.alpha, _REFUTING) / max(among, 1)
        return {link for link, test in tests.items() if self.tells(test) and self.results[test].pvalue <= level}

    def depths(self, first: int = 0) -> range:
        return range(first, len(self.nodes) if self.max_depth is None else self.max_depth + 1)
