"""The stable PC skeleton, for a table whose rows have no order."""

from itertools import combinations

from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.search.log import Log
from kcipt_ci.search.skeleton import lazy
from kcipt_ci.search.skeleton.levels import Sets, Skeleton


def search(log: Log, knowledge: Knowledge, variables: list[int]) -> Skeleton:
    """Test each pair given ever larger sets of either end's neighbours. Pairs that knowledge settles are not tested."""
    required = knowledge.required_pairs
    skeleton = Skeleton({(a, b) for a, b in combinations(variables, 2) if not knowledge.excludes(a, b)} | required)
    for depth in log.depths():
        around = log.nodes.neighbours(skeleton.links if depth else ())
        sets = {(a, b): Sets([around[a], around[b]]).allowed(knowledge, (a, b)) for a, b in skeleton.links - required}
        if not lazy.prune(skeleton, log, sets, depth):
            break
    return skeleton
