"""The nodes to which the rules would carry an arrow, and the arrows that would thereby reach an earlier tier."""

from collections.abc import Iterator

from kcipt_ci.graph.marks import ARROW, End, MarkedGraph, Passes


def reach(graph: MarkedGraph, passes: Passes, a: int, b: int) -> set[int]:
    """Return the ends of the uncovered potentially directed walks that start a, b: all that a causes, if it causes b.

    Walks prove as much as the paths of Zhang (2008), and take polynomial time to search.
    """
    frontier = [(a, b)] if graph.mark(a, b) is not ARROW else []
    seen = set(frontier)
    while frontier:
        before, node = frontier.pop()
        for after in graph.around[node] - graph.into(node):
            if (node, after) not in seen and passes(before, node, after):
                seen.add((node, after))
                frontier.append((node, after))
    return {node for _, node in seen}


def against_tiers(graph: MarkedGraph, passes: Passes) -> Iterator[End]:
    """Yield each open end (a, b) where a → b would complete a directed path into an earlier tier.

    For example, let x be in an earlier tier than y. In y → m — x, the arc m → x would complete such a path. In y — m —
    x, where m is no collider, y → m would do so, because it implies m → x.
    """
    knowledge = graph.knowledge
    if not knowledge.has_tiers:
        return
    leads_back = knowledge.leads_back(graph.arcs())

    def goes_on(a: int, b: int, c: int) -> bool:
        return knowledge.tier(b) is None and passes(a, b, c)

    for a, b in graph.ends():
        if graph.is_open(a, b) and any(leads_back(a, c) for c in reach(graph, goes_on, a, b)):
            yield a, b
