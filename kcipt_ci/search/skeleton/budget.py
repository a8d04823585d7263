"""Try ever larger sets, as PC does, but never all the subsets of a neighbourhood that is too large for that."""

from collections.abc import Callable, Mapping

from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.skeleton import lazy, screened
from kcipt_ci.search.skeleton.levels import Sets, Skeleton, level_size

# A level is crowded if it has over so many sets, and also over so many for each pair. Both shrink in step with the rows
# beyond so many, since a test's time grows with them. Higher limits keep more searches as they were published.
_MOST_SETS, _MOST_FOR_A_PAIR, _USUAL_ROWS = 5000, 30, 1000
_LIKELIEST = screened.Effort(sets=4, nodes=12)  # in place of all the rest. A larger set leaves a test little power


def prune(
    skeleton: Skeleton,
    log: Log,
    sets_left: Callable[[], Mapping[Pair, Sets]],
    screen: screened.Screen,
    stage: str = "depth",
    depths: slice = slice(None),
    every_set: bool = False,
) -> None:
    """Test the pairs that `sets_left` returns, level by level, until no pair has a set so large.

    In a crowded level, a pair with many sets gets only its likeliest, of any size, and is then done. With `every_set`,
    a pair that one set separates is still tested given the others of that size.
    """
    done: set[Pair] = set()
    for depth in log.depths()[depths]:
        sets = {link: each for link, each in sets_left().items() if link not in done}
        if crowded := _crowded(skeleton, log, sets, depth):
            screened.prune(skeleton, log, {link: sets.pop(link) for link in crowded}, screen, _LIKELIEST)
            done |= crowded
            skeleton.screened |= crowded
        if not (Skeleton.prune if every_set else lazy.prune)(skeleton, log, sets, depth, stage):
            return


def _crowded(skeleton: Skeleton, log: Log, sets: Mapping[Pair, Sets], depth: int) -> set[Pair]:
    """Sets of one node are few, and share most of their work, so they are always tried."""
    if depth < 2 or not log.results:
        return set()
    share = _USUAL_ROWS / max(_USUAL_ROWS, *(result.n_samples for result in log.results.values()))
    sets = {**sets, **lazy.narrowed(skeleton, log, sets, depth)}
    if level_size(sets, depth) <= share * max(_MOST_SETS, _MOST_FOR_A_PAIR * len(sets)):
        return set()
    return {link for link in sets if sets[link].size(link, depth) > max(share * _MOST_FOR_A_PAIR, _LIKELIEST.sets)}
