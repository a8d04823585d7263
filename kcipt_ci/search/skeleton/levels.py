"""The level-wise removal of links that every skeleton search uses (Colombo and Maathuis 2014)."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations
from typing import NamedTuple

from kcipt_ci._utils.findings import Finding
from kcipt_ci.exceptions import InputError
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.runner import Given, Test, test_of

_MOST_TESTS = 5_000_000  # in one level: days of work, and gigabytes to list


class Sets(NamedTuple):
    """Conditioning sets for one pair: `always`, with a subset of one of the `pools`."""

    pools: Sequence[Collection[int]]
    always: Collection[int] = ()

    def allowed(self, knowledge: Knowledge, link: Pair) -> "Sets":
        """Return the sets without the nodes that a test of the pair may not condition on."""
        if not knowledge.limits_sets:
            return self
        pools = [knowledge.may_condition_on(link, pool) for pool in self.pools]
        return Sets(pools, knowledge.may_condition_on(link, self.always))

    def size(self, link: Pair, depth: int) -> int:
        if not depth:
            return len(self.pools)
        return sum(math.comb(len(set(pool).difference(link)), depth) for pool in self.pools)

    def tests(self, link: Pair, depth: int, max_depth: int | None) -> Iterator[Test]:
        """Yield the pair's tests, each given `always` and `depth` nodes of one pool."""
        if not depth and not self.always:  # most tests of a wide table
            yield link, ()
            return
        for pool in self.pools:
            for subset in combinations(set(pool).difference(link), depth):
                yield self.test(link, subset, max_depth)

    def test(self, link: Pair, subset: Given, max_depth: int | None) -> Test:
        """If the set would exceed `max_depth`, `always` is cut short, and its most recent lags are the ones kept."""
        fixed = sorted(set(self.always).difference(link))[: None if max_depth is None else max_depth - len(subset)]
        return test_of(*link, {*fixed, *subset})


@dataclass
class Skeleton:
    """The links that remain, and the sets that separated other pairs. A pair in neither was never separated.

    Attributes
    ----------
    exact
        The series that their lagged parents determine.
    borderline
        The links for which some test was flagged, or gave a p-value that is not far below alpha. `lazy` skips none of
        their sets.
    screened
        The pairs that had too many sets, and were tested only given their likeliest.
    dropped
        The pairs that the hybrid removed without a separating set: its DAG lacks them, and their test was not
        significant after a correction for the number of such pairs.
    one_factor
        The pairs of columns that look like measures of one hidden variable.
    notes
        Warnings about the links.
    """

    links: set[Pair]
    separators: dict[Pair, set[Given]] = field(default_factory=dict)
    exact: set[int] = field(default_factory=set)
    borderline: set[Pair] = field(default_factory=set)
    screened: set[Pair] = field(default_factory=set)
    dropped: set[Pair] = field(default_factory=set)
    one_factor: set[Pair] = field(default_factory=set)
    notes: list[Finding] = field(default_factory=list)

    def pairs(self) -> frozenset[Pair]:
        """Return the pairs that have been kept or separated."""
        return frozenset(self.links | self.separators.keys())

    def separate(self, link: Pair, given: Given) -> None:
        self.links.discard(link)
        self.separators.setdefault(link, set()).add(given)

    def restore(self, links: set[Pair]) -> None:
        """Add the links, and forget the sets that separated any of them."""
        self.links |= links
        self.separators = {link: sets for link, sets in self.separators.items() if link not in links}

    def prune(self, log: Log, sets: Mapping[Pair, Sets], depth: int, stage: str = "depth") -> bool:
        """Test each pair given its sets of one size, then remove those separated. Return whether any was tested."""
        level = level_tests(log, sets, depth)
        self.run(log, chain.from_iterable(level.values()), f"{stage} {depth}")
        return bool(level)

    def run(self, log: Log, tests: Iterable[Test], stage: str) -> None:
        tests = list(tests)
        try:
            log.run(tests, stage)
        finally:  # a search that has to stop keeps what it has found
            for test in tests:
                if test in log.results and log.is_independent(test):
                    self.separate(*test)


def level_tests(log: Log, sets: Mapping[Pair, Sets], depth: int) -> dict[Pair, list[Test]]:
    """Return the tests of each pair that has any."""
    if (count := level_size(sets, depth)) > _MOST_TESTS:
        raise InputError(
            f"Depth {depth} of the search needs {count:,} tests, and the limit is {_MOST_TESTS:,}. "
            f"Set max_depth={depth - 1}, lower alpha, or use fewer columns.",
            "max_depth",
        )
    listed = ((link, sorted(set(sets[link].tests(link, depth, log.max_depth)))) for link in sorted(sets))
    return {link: tests for link, tests in listed if tests}


def level_size(sets: Mapping[Pair, Sets], depth: int) -> int:
    return sum(each.size(link, depth) for link, each in sets.items())
