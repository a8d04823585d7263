"""Try ever larger sets, as PC does, but never all the subsets of a neighbourhood that is too large for that."""

from collections.abc import Callable, Mapping

from kcipt_ci._utils.types import T
from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.skeleton import lazy, screened
from kcipt_ci.search.skeleton.levels import Sets, Skeleton

# A level is crowded if it has over `_MOST_SETS` sets in all, and over `_MOST_FOR_A_PAIR` for the average pair. With
# higher limits, more searches try every set, as the published algorithms do, and take longer.
_MOST_SETS, _MOST_FOR_A_PAIR = 5000, 30
# A test takes longer on more rows. So for n above `_USUAL_ROWS`, both limits are divided by (n / `_USUAL_ROWS`) to the
# power `_POWER`, but they never fall below `_FEW_SETS` and `_FEW_FOR_A_PAIR`.
_USUAL_ROWS, _POWER, _FEW_SETS, _FEW_FOR_A_PAIR = 1000, 1.5, 200, 6
_SERIAL_COST = 10  # a test of time series has no shortcut and is often refitted, so its rows count this many times
# The tests that replace all of a pair's remaining sets in a crowded level. Larger sets would leave a test little power.
_LIKELIEST = screened.Effort(sets=4, nodes=12, shrinks=True)


def prune(
    skeleton: Skeleton,
    log: Log,
    sets_left: Callable[[], Mapping[Pair, Sets]],
    screen: screened.Screen,
    stage: str = "depth",
    depths: slice = slice(None),
    every_set: bool = False,
) -> None:
    """Test the links that `sets_left` returns, level by level, until no pair has a set so large.

    In a crowded level, a pair with many sets is tested given only its likeliest sets, which need not have the level's
    size, and is left out of later levels. Those levels thin out the neighbourhoods, so such pairs then get a second
    round. With `every_set`, a pair that one set separates is still tested given the others of that size.
    """

    def one_round(is_open: Callable[[Pair], bool]) -> set[Pair]:
        done: set[Pair] = set()
        for depth in log.depths()[depths]:
            sets = {p: each for p, each in sets_left().items() if p in skeleton.links and is_open(p) and p not in done}
            to_try = sets if every_set or depth < 2 else sets | lazy.narrowed(skeleton, log, sets, depth)
            too_many = crowded(log, {link: each.size(link, depth) for link, each in to_try.items()}, depth)
            screened.prune(skeleton, log, {link: sets.pop(link) for link in too_many}, screen, _LIKELIEST)
            done |= too_many
            if not (Skeleton.prune if every_set else lazy.prune)(skeleton, log, sets, depth, stage):
                break
        return done

    if skipped := one_round(lambda link: True):
        skeleton.screened |= one_round(skipped.__contains__)


def crowded(log: Log, counts: Mapping[T, int], depth: int) -> set[T]:
    """Return the keys of `counts` that have too many sets, or none if the level is not crowded.

    `counts` gives the number of sets for each key. A level below depth 2 is never crowded, since tests given one node
    share most of their work.
    """
    if depth < 2 or sum(counts.values()) <= _FEW_SETS:
        return set()
    rows = max(result.n_samples for result in log.results.values()) * (_SERIAL_COST if log.nodes.max_lag else 1)
    share = (_USUAL_ROWS / max(_USUAL_ROWS, rows)) ** _POWER
    for_a_pair = max(share * _MOST_FOR_A_PAIR, _FEW_FOR_A_PAIR)
    if sum(counts.values()) <= max(share * _MOST_SETS, for_a_pair * len(counts)):
        return set()
    return {key for key, count in counts.items() if count > for_a_pair}
