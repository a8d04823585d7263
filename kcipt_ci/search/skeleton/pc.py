"""The stable PC skeleton, for a table whose rows have no order."""

from collections.abc import Iterable
from itertools import combinations

from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.skeleton import budget, lazy
from kcipt_ci.search.skeleton.levels import Sets, Skeleton
from kcipt_ci.search.skeleton.screened import Screen


def start(skeleton: Skeleton, log: Log, knowledge: Knowledge, variables: list[int]) -> None:
    """Link the pairs that are dependent given nothing. Pairs that knowledge settles are not tested."""
    skeleton.links |= {(a, b) for a, b in combinations(variables, 2) if not knowledge.excludes(a, b)}
    skeleton.links |= knowledge.required_pairs
    sets = dict.fromkeys(skeleton.links - knowledge.required_pairs, Sets([(), ()]))
    lazy.prune(skeleton, log, sets, 0)


def deepen(skeleton: Skeleton, log: Log, knowledge: Knowledge, screen: Screen, only: set[Pair] | None = None) -> None:
    """Test each link, or `only` some, given ever larger sets of either end's neighbours."""

    def sets_left() -> dict[Pair, Sets]:
        links = skeleton.links if only is None else only
        return neighbourhoods(log, knowledge, skeleton.links, links - knowledge.required_pairs)

    budget.prune(skeleton, log, sets_left, screen, depths=slice(1, None))


def neighbourhoods(log: Log, knowledge: Knowledge, links: set[Pair], pairs: Iterable[Pair]) -> dict[Pair, Sets]:
    around = log.nodes.neighbours(links)
    return {(a, b): Sets([around[a], around[b]]).allowed(knowledge, (a, b)) for a, b in pairs}
