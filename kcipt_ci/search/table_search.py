"""The skeleton of PC and FCI on a table whose rows have no order."""

from itertools import combinations

import networkx as nx

from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search import host
from kcipt_ci.search.log import Ledger, Skeleton, Test, level_size

_MOST_UNASKED = 20_000  # tests in a level of FCI's second stage, when the user set no depth


def search(ledger: Ledger, knowledge: Knowledge, blank: set[int], hidden_causes: bool) -> Skeleton:
    """Pairs that knowledge excludes are still tested, because their separating sets orient other edges."""
    count, required = len(ledger.nodes), knowledge.required_pairs
    tested = {link for link in combinations(range(count), 2) if not blank.intersection(link)}
    skeleton = Skeleton(tested | required)
    # A level of the stable search is known before it starts, so it runs as a batch ahead of causal-learn.
    for depth in ledger.depths():
        around = skeleton.neighbours(count)
        if not ledger.thin(skeleton, {(a, b): [around[a], around[b]] for a, b in skeleton.links - required}, depth):
            break

    def separates(test: Test) -> bool:
        return test[0] not in required and (test[0] not in tested or ledger.separates(test))

    skeleton.links = host.stable_skeleton(count, separates, ledger.max_depth)
    if hidden_causes:
        _thin_by_possible_d_sep(ledger, skeleton, required)
    if refuted := sorted(link for link in skeleton.links if knowledge.excludes(*link)):
        skeleton.links.difference_update(refuted)
        pairs = listing(tuple(map(ledger.nodes.name, link)) for link in refuted)
        ledger.notes.append(
            f"No set separates these pairs, though they are forbidden both ways: {pairs}. Check the knowledge."
        )
    return skeleton


def _thin_by_possible_d_sep(ledger: Ledger, skeleton: Skeleton, required: set[Pair]) -> None:
    """FCI's second stage. causal-learn's own ignores the depth limit and cannot be batched."""
    reach = _possible_d_sep(skeleton, len(ledger.nodes))
    # A node that separates a pair lies on a path between them, so in the edge's biconnected component.
    pools = {
        pair(a, b): [reach[a].intersection(members) - {b}, reach[b].intersection(members) - {a}]
        for edges in nx.biconnected_component_edges(nx.Graph(skeleton.links))
        for members in [{node for edge in edges for node in edge}]
        for a, b in edges
    }
    for depth in ledger.depths(1):
        left = {link: pools[link] for link in skeleton.links - required}
        if ledger.max_depth is None and level_size(left.values(), depth) > _MOST_UNASKED:
            ledger.notes.append(
                f"FCI's second stage stopped before sets of {depth} columns, which need over {_MOST_UNASKED:,} tests, "
                "so some edges may be extra. Set max_depth to go further, or to accept this."
            )
            return
        if not ledger.thin(skeleton, left, depth):
            return


def _possible_d_sep(skeleton: Skeleton, count: int) -> list[set[int]]:
    """Return what each node reaches by paths on which every inner node is a collider or in a triangle."""
    around = skeleton.neighbours(count)
    arrows = {(end, b) for a, b, c in host.colliders(skeleton, count) for end in (a, c)}
    steps = nx.DiGraph(
        ((a, b), (b, c))
        for b in range(count)
        for a in around[b]
        for c in around[b] - {a}
        if c in around[a] or {(a, b), (c, b)} <= arrows
    )
    steps.add_nodes_from(range(count))
    steps.add_edges_from((a, (a, b)) for a in range(count) for b in around[a])
    return [{end for _, end in nx.descendants(steps, node)} - {node} for node in range(count)]
