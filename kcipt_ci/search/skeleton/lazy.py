"""One level of a table's skeleton in few tests: the likeliest sets first, and none that cannot be minimal.

A pair that any set separates has a minimal one, S. Each node of S then reaches b by a chain of treks (paths without a
collider) that avoid a and meet at nodes of S. A trek that avoids a keeps its ends dependent, both given nothing and
given a. So S is tried only if S and b are connected through pairs that neither the empty set nor {a} has separated; and
likewise with a and b exchanged. Around a hub, that leaves few of the subsets of its neighbours.

The argument assumes that the earlier tests were right, and an edge that arose by chance often needs many tests before
one removes it. So sets are skipped only for a pair that is overwhelmingly dependent in all its tests so far, and only
in a long search.
"""

import math
from collections.abc import Collection, Mapping
from functools import partial
from itertools import combinations

from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.runner import Test
from kcipt_ci.search.skeleton.levels import Sets, Skeleton, level_size, level_tests

# A pair's sorted sets are tested in batches that start at these indices, until one batch separates it. More batches
# would run fewer tests, but the tests would share less of their work.
_TURNS = 0, 1, 3, 9
# Sets are skipped only if the tests so far and those of the current level number more than this. A shorter search tries
# every set, as the published PC does.
LONG_SEARCH = 500
# A pair is overwhelmingly dependent while all its p-values are at most this multiple of alpha. A higher value skips
# more tests, but in a wide table it keeps edges that arose by chance.
_OVERWHELMING = 1e-4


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
        skeleton.borderline.update(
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
    clear = sets.keys() - skeleton.borderline
    return {link: Sets([_relevant(skeleton, link, pool) for pool in sets[link].pools]) for link in clear}


def _relevant(skeleton: Skeleton, link: Pair, nodes: Collection[int]) -> set[int]:
    """Return those of the `nodes` that chains of treks may connect to each end of the link, avoiding the other end."""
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
    """Return a sort key that puts first the tests that are likeliest to separate their pair.

    A single node is likely to separate a pair if it depends on both ends. A larger set is likely to if its subsets
    nearly did. The key uses only the results of tests, so the order of the columns plays no part.
    """
    link, given = test
    if len(given) == 1:
        marginal = (log.results.get((pair(end, given[0]), ())) for end in link)
        return sorted((-result.statistic if result else 0.0 for result in marginal), reverse=True)
    # −log p grows in proportion to the rows, so it is divided by the rows used, which a test's shortcut may reduce.
    smaller = filter(None, (log.results.get((link, subset)) for subset in combinations(given, len(given) - 1)))
    return sorted(-math.log(each.pvalue) / (each.shortcut_rows or each.n_samples or 1) for each in smaller)
