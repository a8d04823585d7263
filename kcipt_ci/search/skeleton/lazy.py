"""One level of a table's skeleton in few tests: the likeliest sets first, and none that cannot be minimal.

A pair that any set separates has a minimal one, S. Each node of S then reaches b by a chain of treks (paths without a
collider) that avoid a and meet at nodes of S. A trek that avoids a keeps its ends dependent, both given nothing and
given a. So S is tried only if S and b hang together by pairs that neither of those two sets has separated; and likewise
with a and b exchanged. Around a hub, that leaves few of the subsets of its neighbours.

The argument takes earlier tests on trust, and an edge that chance has made needs many tests to go. So sets are skipped
only for a pair that is overwhelmingly dependent in all its tests so far, and only in a long search.
"""

import math
from collections.abc import Collection, Mapping
from functools import partial
from itertools import combinations

from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.runner import Test
from kcipt_ci.search.skeleton.levels import Sets, Skeleton, level_size, level_tests

_TURNS = 0, 1, 3, 9  # where a pair's batches of sets start. More batches run fewer tests, and share less of their work
LONG_SEARCH = 500  # tests so far and in this level. A shorter search tries every set, as PC was published
_OVERWHELMING = 1e-4  # of alpha. Higher skips more tests, and in a wide table keeps edges that chance made


def prune(skeleton: Skeleton, log: Log, sets: Mapping[Pair, Sets], depth: int, stage: str = "depth") -> bool:
    """Remove the pairs that a set of one size separates. Return whether any pair has a set so large."""
    clear = narrowed(skeleton, log, sets, depth)
    level = level_tests(log, {**sets, **clear}, depth)
    for link, tests in level.items() if depth else ():
        if link in clear:
            tests[:] = [test for test in tests if len(_relevant(skeleton, *test)) == depth]
        tests.sort(key=partial(_unlikeliness, log))
    for turn in map(slice, _TURNS, (*_TURNS[1:], None)):
        tests = [test for link in level if link in skeleton.links for test in level[link][turn]]
        skeleton.run(log, tests, f"{stage} {depth}")
        skeleton.doubtful.update(
            test[0]
            for test in tests
            if test[0] in skeleton.links and (log.results[test].flag or log.pvalue(*test) > _OVERWHELMING * log.alpha)
        )
    return bool(level)


def narrowed(skeleton: Skeleton, log: Log, sets: Mapping[Pair, Sets], depth: int) -> dict[Pair, Sets]:
    """Return the pairs for which sets may be skipped, each with the nodes that a minimal set could hold."""
    # In pooled conditions, pairs are not all tested on the same rows, nor given the same context.
    if not depth or log.runner.experiments or len(log.results) + level_size(sets, depth) <= LONG_SEARCH:
        return {}
    clear = sets.keys() - skeleton.doubtful
    return {link: Sets([_relevant(skeleton, link, pool) for pool in sets[link].pools]) for link in clear}


def _relevant(skeleton: Skeleton, link: Pair, nodes: Collection[int]) -> set[int]:
    """Return those of the `nodes` that hang together with each end, by treks that may avoid the other."""
    left = set(nodes).difference(link)
    for end, other in (link, link[::-1]):
        cuts, reached = {(), (other,)}, [end]
        for node in reached:
            joined = [each for each in left if cuts.isdisjoint(skeleton.separators.get(pair(node, each), ()))]
            left.difference_update(joined)
            reached += joined
        left = set(reached[1:])
    return left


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
