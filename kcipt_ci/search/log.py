"""The record of a search's tests, and the level-wise removal of links that every search here uses."""

import math
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from tqdm.auto import tqdm

from kcipt_ci.citest.result import Result
from kcipt_ci.graph.nodes import Nodes, Pair, pair
from kcipt_ci.oracle.engine import Engine, Query
from kcipt_ci.oracle.workers import Workers

Given = tuple[int, ...]
Test = tuple[Pair, Given]
Pools = Mapping[Pair, Sequence[Collection[int]]]

_MOST_TESTS = 5_000_000  # in one level: days of work, and gigabytes to list


def test_of(a: int, b: int, given: Iterable[int]) -> Test:
    return pair(a, b), tuple(sorted(given))


@dataclass
class Skeleton:
    """The links that remain, and the sets that separated the others."""

    links: set[Pair]
    separators: dict[Pair, list[Given]] = field(default_factory=dict)

    def neighbours(self, count: int) -> list[set[int]]:
        around: list[set[int]] = [set() for _ in range(count)]
        for a, b in self.links:
            around[a].add(b)
            around[b].add(a)
        return around

    def separate(self, link: Pair, given: Given) -> None:
        self.links.discard(link)
        self.separators.setdefault(link, []).append(given)


@dataclass
class Ledger:
    """Runs tests in batches and keeps their results. `known` holds results from earlier searches on the same rows."""

    nodes: Nodes
    engine: Engine
    workers: Workers
    alpha: float
    max_depth: int | None
    progress: bool | None
    known: dict[Test, Result]
    title: str = ""
    results: dict[Test, Result] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def run(self, tests: Iterable[Test], stage: str) -> None:
        tests = list(tests)
        columns = self.nodes.columns
        pending = {
            Query.of(columns(a), columns(b), columns(*given)): ((a, b), given)
            for (a, b), given in tests
            if ((a, b), given) not in self.known
        }
        watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        with tqdm(
            total=len(pending),
            desc=self.title + stage,
            unit="test",
            leave=False,
            delay=0 if self.progress else 1,
            disable=not (watched if self.progress is None else self.progress),
            postfix=f"{len(pending)} tests left",
        ) as bar:
            for done, (query, result) in enumerate(self.workers.answer(self.engine, pending), 1):
                self.known[pending[query]] = result
                bar.set_postfix_str(f"{len(pending) - done} tests left", refresh=False)
                bar.update()
        self.results.update((test, self.known[test]) for test in tests)

    def separates(self, test: Test) -> bool:
        """A function of the set is independent even of its own effects given it, so such a test is no evidence."""
        result = self.results[test]
        return result.pvalue > self.alpha and result.flag != "determined"

    def depths(self, first: int = 0) -> range:
        return range(first, len(self.nodes) if self.max_depth is None else self.max_depth + 1)

    def thin(self, skeleton: Skeleton, pools: Pools, depth: int, always: Mapping[Pair, set[int]] | None = None) -> bool:
        """Test each link given `always` and every `depth` nodes of one of its pools, then remove those separated.

        Return whether there was anything to test.
        """
        choices = {link: [sorted(set(pool) - set(link)) for pool in options] for link, options in pools.items()}
        if (count := level_size(choices.values(), depth)) > _MOST_TESTS:
            raise ValueError(
                f"Depth {depth} of the search needs {count:,} tests, and the limit is {_MOST_TESTS:,}. "
                f"Set max_depth={depth - 1}, lower alpha, or use fewer columns."
            )

        def tests() -> Iterator[Test]:
            for link, options in choices.items():
                # `always` is cut to fit the depth limit, the most recent lags first.
                room = None if self.max_depth is None else self.max_depth - depth
                fixed = set(sorted(always[link] - set(link))[:room]) if always else set()
                for pool in options:
                    yield from (test_of(*link, fixed.union(subset)) for subset in combinations(pool, depth))

        level = sorted(set(tests()))
        self.run(level, f"depth {depth}")
        for test in filter(self.separates, level):
            skeleton.separate(*test)
        return bool(level)


def level_size(pools: Iterable[Iterable[Collection[int]]], depth: int) -> int:
    return sum(math.comb(len(pool), depth) for options in pools for pool in options)
