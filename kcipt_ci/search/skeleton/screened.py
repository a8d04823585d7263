"""Test each pair only given the few sets that a rough score finds likely to separate it.

For a pair a, b, the set S grows by the node that most lowers gain(a, b | S) = score(b | S, a) − score(b | S). The gain
includes the penalty for a parent, so under independence it is about −log n. Only a test removes an edge.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import NamedTuple

from kcipt_ci._utils.threads import one_thread
from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.runner import Given, Test
from kcipt_ci.search.score.parents import Score
from kcipt_ci.search.skeleton.levels import Sets, Skeleton

Screen = Callable[[set[int]], Score]  # returns a rough score that covers these nodes
_Gain = Callable[[set[int]], float]  # of one pair, given a set

# In nats. A set stops growing once its gain is below `_CHANCE`, or no node lowers the gain by `_LEAST_FALL`. Sets are
# tested in order of their gain plus `_PER_NODE` for each node, which favours the smaller ones.
_CHANCE, _LEAST_FALL, _PER_NODE = -5.0, 1.0, 2.0
_HOPELESS = 25.0  # a z-score of 8. A test that misses such a gain is more likely to lack power than to be right


class Effort(NamedTuple):
    """Limits on a pair's tests: the most `sets`, the most `nodes` in a set, and the most `gain` that a set leaves.

    If it `shrinks`, a pool of up to so many nodes also gives one set by backward elimination.
    """

    sets: int
    nodes: int
    gain: float = math.inf
    shrinks: bool = False


def prune(skeleton: Skeleton, log: Log, sets: Mapping[Pair, Sets], screen: Screen, effort: Effort) -> None:
    """Test each of the skeleton's links in `sets` given its likeliest sets."""
    if not (sets := {link: each for link, each in sets.items() if link in skeleton.links}):
        return
    always = {link: log.runner.as_run(sets[link].test(link, (), None))[1] for link in sets}
    score = screen({node for link in sets for pool in (link, always[link], *sets[link].pools) for node in pool})
    effort, likeliest = effort._replace(nodes=min(effort.nodes, log.depths()[-1])), {}
    for link in log.runner.progress.each(sorted(sets), len(sets), "choosing sets", "pair"):
        ranked = sorted(_ranked(score, link, sets[link], always[link], effort))
        likeliest[link] = list(dict.fromkeys(sets[link].test(link, given, log.max_depth) for _, given in ranked))
    in_turns(skeleton, log, likeliest, effort.sets, "likely sets")


def in_turns(
    skeleton: Skeleton,
    log: Log,
    queues: Mapping[Pair, list[Test]],
    turns: int,
    stage: str,
    confirming: Callable[[Test], Test] | None = None,
) -> None:
    """Run each link's tests in order until one separates it, or with `confirming`, until that second test does too."""
    for turn in range(turns):
        tests = [queue[turn] for link, queue in queues.items() if link in skeleton.links and turn < len(queue)]
        if confirming:
            log.run(tests, stage)
            tests = [confirming(test) for test in tests if log.is_independent(test)]
        skeleton.run(log, tests, stage)


@one_thread()
def hopeful(log: Log, link: Pair, tests: list[Test], score: Score) -> list[Test]:
    """Return the pair's tests, the likeliest first, without the hopeless ones. A gain is that of an end in the present.

    The likeliest always stays, since its gain may be due to a curve that the rough score lacks, or to imputed cells.
    """
    if len(tests) == 1:
        return tests
    arcs = [(a, b) for a, b in (link, link[::-1]) if not log.nodes.lag(b)]
    (_, first), *others = sorted((min(_gain(score, *arc, (), test[1]) for arc in arcs), test) for test in tests)
    return [first, *(test for gain, test in others if gain <= _HOPELESS)]


@one_thread()
def _ranked(score: Score, link: Pair, sets: Sets, always: Collection[int], effort: Effort) -> list[tuple[float, Given]]:
    """Return the pair's candidate sets, each after its penalised gain. The lowest is the likeliest to separate.

    Sets are grown for each end in turn, from that end's own pool. Whichever end is later in the causal order is
    independent of the other given its parents.
    """
    ranked = []
    for (a, b), nodes in ((link[::-1], sets.pools[0]), (link, sets.pools[-1])):
        gain, pool = partial(_gain, score, a, b, always), set(nodes).difference(link, always)
        found = list(islice(_growing(gain, pool), effort.nodes))
        if effort.shrinks and len(pool) <= effort.nodes:
            found.append(_shrunk(gain, pool))
        ranked += [(left + _PER_NODE * len(each), tuple(sorted(each))) for each, left in found if left <= effort.gain]
    return ranked


def _gain(score: Score, a: int, b: int, always: Collection[int], given: Collection[int]) -> float:
    return score(b, sorted([*always, *given, a])) - score(b, sorted([*always, *given]))


def _growing(gain: _Gain, pool: set[int]) -> Iterator[tuple[set[int], float]]:
    """Yield ever larger sets, each with its gain, for as long as that falls."""
    given, before = set[int](), gain(set())
    while before > _CHANCE and (larger := [given | {node} for node in sorted(pool - given)]):
        given = min(larger, key=gain)
        if gain(given) > before - _LEAST_FALL:
            return
        yield given, (before := gain(given))


def _shrunk(gain: _Gain, pool: set[int]) -> tuple[set[int], float]:
    """Drop nodes from the whole pool for as long as the gain does not clearly rise. Return the set and its gain.

    Growing can stall where paths of opposite signs partly cancel, since blocking one of them then raises the gain.
    """
    given = pool
    while len(given) > 1:
        smaller = min((given - {node} for node in sorted(given)), key=gain)
        if gain(smaller) > max(gain(given) + _LEAST_FALL, _CHANCE):
            break
        given = smaller
    return given, gain(given)
