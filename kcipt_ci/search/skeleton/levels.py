"""The level-wise removal of links that every skeleton search uses (Colombo and Maathuis 2014)."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, combinations
from typing import NamedTuple

from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.log import Given, Log, Test, test_of

_MOST_TESTS = 5_000_000  # in one level: days of work, and gigabytes to list
_TURNS = 0, 1, 3, 9  # where a pair's batches of sets start. More batches run fewer tests, and share less of their work


class Sets(NamedTuple):
    """Conditioning sets for one pair: `always`, with a subset of one of the `pools`."""

    pools: Sequence[Collection[int]]
    always: Collection[int] = ()

    def size(self, link: Pair, depth: int) -> int:
        return sum(math.comb(len(set(pool).difference(link)), depth) for pool in self.pools)

    def tests(self, link: Pair, depth: int, max_depth: int | None) -> Iterator[Test]:
        """`always` is cut to fit the depth limit, the most recent lags first."""
        if not depth and not self.always:  # most tests of a wide table
            yield link, ()
            return
        fixed = set(sorted(set(self.always).difference(link))[: None if max_depth is None else max_depth - depth])
        for pool in self.pools:
            for subset in combinations(set(pool).difference(link), depth):
                yield test_of(*link, fixed.union(subset))


@dataclass
class Skeleton:
    """The links that remain, and the sets that separated other pairs. A pair in neither was never separated.

    `exact` are the series that their lagged parents determine.
    """

    links: set[Pair]
    separators: dict[Pair, set[Given]] = field(default_factory=dict)
    exact: set[int] = field(default_factory=set)

    def separate(self, link: Pair, given: Given) -> None:
        self.links.discard(link)
        self.separators.setdefault(link, set()).add(given)

    def prune(self, log: Log, sets: Mapping[Pair, Sets], depth: int, stage: str = "depth") -> bool:
        """Test each pair given its sets of one size, then remove those separated. Return whether any was tested."""
        level = _level(log, sets, depth)
        self.run(log, chain.from_iterable(level), f"{stage} {depth}")
        return bool(level)

    def prune_lazily(self, log: Log, sets: Mapping[Pair, Sets], depth: int, stage: str = "depth") -> bool:
        """Remove the same pairs as `prune`, but try the likeliest sets first, and no more once one has separated."""
        level = _level(log, sets, depth)
        for tests in level if depth else ():
            tests.sort(key=partial(_unlikeliness, log))
        for turn in map(slice, _TURNS, (*_TURNS[1:], None)):
            tests = [test for each in level if each[0][0] in self.links for test in each[turn]]
            self.run(log, tests, f"{stage} {depth}")
        return bool(level)

    def run(self, log: Log, tests: Iterable[Test], stage: str) -> None:
        log.run(tests := list(tests), stage)
        for test in filter(log.separates, tests):
            self.separate(*test)


def _level(log: Log, sets: Mapping[Pair, Sets], depth: int) -> list[list[Test]]:
    """Return the tests of each pair that has any."""
    if (count := level_size(sets.items(), depth)) > _MOST_TESTS:
        raise ValueError(
            f"Depth {depth} of the search needs {count:,} tests, and the limit is {_MOST_TESTS:,}. "
            f"Set max_depth={depth - 1}, lower alpha, or use fewer columns."
        )
    return [tests for link in sorted(sets) if (tests := sorted(set(sets[link].tests(link, depth, log.max_depth))))]


def _unlikeliness(log: Log, test: Test) -> list[float]:
    """One node is likely to separate a pair if it depends on both; a larger set, if its subsets nearly did.

    Only results decide, so the order of the columns does not.
    """
    link, given = test
    if len(given) == 1:
        marginal = (log.results.get((pair(end, given[0]), ())) for end in link)
        return sorted((-result.statistic if result else 0.0 for result in marginal), reverse=True)
    # −log p grows in step with the rows, and a shortcut may have used fewer.
    smaller = filter(None, (log.results.get((link, subset)) for subset in combinations(given, len(given) - 1)))
    return sorted(-math.log(each.pvalue) / (each.shortcut_rows or each.n_samples or 1) for each in smaller)


def level_size(sets: Iterable[tuple[Pair, Sets]], depth: int) -> int:
    return sum(each.size(link, depth) for link, each in sets)
