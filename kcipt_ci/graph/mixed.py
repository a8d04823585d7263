"""A graph of arcs a → b and of links a ↔ b through a hidden cause, in the form that a score can fit."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from kcipt_ci.graph.nodes import Arc, Pair, pair


@dataclass(frozen=True)
class MixedGraph:
    """An acyclic directed mixed graph with at most one edge a pair. Every change returns a new graph.

    The nodes have an order, and each edge is listed at its later end. A node's earlier neighbours are its sources. A
    node is modelled as a function of the values of its parents, and of only the noise of each source with which it
    shares a hidden cause.

    Attributes
    ----------
    sources
        For each node and each earlier neighbour, whether the two share a hidden cause.
    edited
        The nodes whose sources have been changed since the graph was made.
    """

    sources: Mapping[int, Mapping[int, bool]]
    edited: frozenset[int] = frozenset()

    @classmethod
    def from_arcs(cls, nodes: Iterable[int], arcs: Iterable[Arc]) -> "MixedGraph":
        sources: dict[int, dict[int, bool]] = {node: {} for node in sorted(nodes)}
        for a, b in sorted(arcs):
            sources[b][a] = False
        return cls(sources)

    def arcs(self) -> set[Arc]:
        return {(a, b) for b, sources in self.sources.items() for a, shared in sources.items() if not shared}

    def links(self) -> set[Pair]:
        return {pair(a, b) for b, sources in self.sources.items() for a in sources}

    def is_adjacent(self, a: int, b: int) -> bool:
        return a in self.sources[b] or b in self.sources[a]

    def is_shared(self, a: int, b: int) -> bool:
        """Return whether the edge is a ↔ b."""
        return self.sources[b].get(a, False) or self.sources[a].get(b, False)

    def parents(self, node: int) -> list[int]:
        return [source for source, shared in self.sources[node].items() if not shared]

    def later_neighbours(self, node: int) -> list[int]:
        return [other for other, sources in self.sources.items() if node in sources]

    def ancestors(self, *nodes: int) -> set[int]:
        """Return the nodes and all that cause them."""
        return closure(nodes, self.parents)

    def without(self, a: int, b: int) -> "MixedGraph":
        """Remove any edge between the two."""
        if not self.is_adjacent(a, b):
            return self
        first, second = (a, b) if a in self.sources[b] else (b, a)
        return self._with_sources(second, {m: shared for m, shared in self.sources[second].items() if m != first})

    def with_edge(self, a: int, b: int, shared: bool) -> "MixedGraph | None":
        """Return the graph with a → b, or a ↔ b if `shared`, in place of any edge between the two.

        Node a becomes a source of b, so the result is None if b causes a through other nodes. If b comes before a only
        because of ↔ edges, those are listed at their other ends, so that a and its ancestors come before b.
        """
        graph = self.without(a, b)
        if a not in self.sources[b] and b in graph._earlier(a):
            if b in (ahead := graph.ancestors(a)):
                return None
            entering = [(m, node) for node in sorted(ahead) for m in graph.sources[node] if m not in ahead]
            for m, node in [(m, node) for m, node in entering if b in graph._earlier(m)]:
                graph = graph.without(m, node)._with_sources(m, {**graph.sources[m], node: True})
        return graph._with_sources(b, {**graph.sources[b], a: shared})

    def blanket(self, node: int, other: int) -> set[int]:
        """Return the node's Markov blanket among the ancestors of itself and `other`.

        The blanket is the node's district (the nodes joined to it by paths of ↔ edges) and the district's parents. If
        `other` is neither a descendant of the node nor in the blanket, the blanket separates the two (Richardson 2003).
        """
        among = self.ancestors(node, other)
        district = closure([node], lambda member: (m for m in among if self.is_shared(member, m)))
        return district.union(*map(self.parents, district)) - {node}

    def _earlier(self, node: int) -> set[int]:
        return closure([node], self.sources.__getitem__)

    def _with_sources(self, node: int, sources: Mapping[int, bool]) -> "MixedGraph":
        return MixedGraph({**self.sources, node: dict(sorted(sources.items()))}, self.edited | {node})


def closure(starts: Iterable[int], steps: Callable[[int], Iterable[int]]) -> set[int]:
    """Return the starts, and all that any number of steps reaches from them."""
    seen = frontier = set(starts)
    while frontier := {node for each in frontier for node in steps(each)} - seen:
        seen = seen | frontier
    return seen
