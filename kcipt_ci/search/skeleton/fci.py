"""FCI's second stage: with hidden causes, a pair may be separated only by nodes that neighbour neither end."""

from collections.abc import Mapping

import networkx as nx

from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Nodes, Pair, pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.skeleton import budget
from kcipt_ci.search.skeleton.levels import Sets, Skeleton
from kcipt_ci.search.skeleton.screened import Screen


def prune(skeleton: Skeleton, log: Log, knowledge: Knowledge, screen: Screen, sets: Mapping[Pair, Sets]) -> None:
    """Test each link given its `sets`, but not one between two measures of a hidden variable, which none separates.

    The sets of a time series hold fixed nodes, so none of them can be skipped as not minimal.
    """
    links = skeleton.links - knowledge.required_pairs - skeleton.one_factor
    sets = {link: sets[link].allowed(knowledge, link) for link in links}
    budget.prune(skeleton, log, lambda: sets, screen, "second stage, depth", every_set=bool(log.nodes.max_lag))


def possible_d_sep(nodes: Nodes, skeleton: Skeleton) -> dict[Pair, Sets]:
    """Return what each end of each link reaches by paths whose inner nodes are colliders or in triangles.

    A node that separates a pair also lies on a path between them, so in the link's biconnected component (Colombo et
    al. 2012).
    """
    around = nodes.neighbours(skeleton.links)

    def may_collide(a: int, b: int, c: int) -> bool:
        return c in around[a] or all(b not in given for given in skeleton.separators.get(pair(a, c), ()))

    steps = nx.DiGraph(
        ((a, b), (b, c)) for b in around for a in around[b] for c in around[b] - {a} if may_collide(a, b, c)
    )
    steps.add_edges_from((a, (a, b)) for a in around for b in around[a])
    reach = {node: {end for _, end in nx.descendants(steps, node)} for node in around if around[node]}
    return {
        pair(a, b): Sets([reach[a] & members, reach[b] & members])
        for edges in nx.biconnected_component_edges(nx.Graph(skeleton.links))
        for members in [{node for edge in edges for node in edge}]
        for a, b in edges
    }
