"""Try ever larger sets, as PC does, but never all the subsets of a neighbourhood that is too large for that."""

from collections.abc import Callable, Mapping

from kcipt_ci._utils.types import T
from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.skeleton import lazy, screened
from kcipt_ci.search.skeleton.levels import Sets, Skeleton

# A level is crowded if it has over so many sets, and also over so many for each pair. Higher limits keep more searches
# as they were published, and cost time.
_MOST_SETS, _MOST_FOR_A_PAIR = 5000, 30
# Beyond so many rows both limits shrink by this power of the rows, as a test's time grows, but not below these.
_USUAL_ROWS, _POWER, _FEW_SETS, _FEW_FOR_A_PAIR = 1000, 1.5, 200, 6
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
        to_try = {**sets, **lazy.narrowed(skeleton, log, sets, depth)} if depth > 1 else {}
        too_many = crowded(log, {link: each.size(link, depth) for link, each in to_try.items()}, depth)
        screened.prune(skeleton, log, {link: sets.pop(link) for link in too_many}, screen, _LIKELIEST)
        done |= too_many
        skeleton.screened |= too_many
        if not (Skeleton.prune if every_set else lazy.prune)(skeleton, log, sets, depth, stage):
            return


def crowded(log: Log, counts: Mapping[T, int], depth: int) -> set[T]:
    """Return those with too many sets, given how many each has. Sets of one node share most of their work."""
    if depth < 2 or sum(counts.values()) <= _FEW_SETS:
        return set()
    share = (_USUAL_ROWS / max(_USUAL_ROWS, *(result.n_samples for result in log.results.values()))) ** _POWER
    for_a_pair = max(share * _MOST_FOR_A_PAIR, _FEW_FOR_A_PAIR)
    if sum(counts.values()) <= max(share * _MOST_SETS, for_a_pair * len(counts)):
        return set()
    return {key for key, count in counts.items() if count > for_a_pair}
