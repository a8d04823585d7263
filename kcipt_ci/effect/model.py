"""What a graph and the knowledge beside it say about effects, whether a search found it or a user drew it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import networkx as nx

from kcipt_ci.graph.diagram import Diagram
from kcipt_ci.graph.edges import Edge

Arc = tuple[Hashable, Hashable]


@dataclass(frozen=True)
class Model:
    """The `edges` hold at every shift in time. `lags` are those that were searched.

    Attributes
    ----------
    is_complete
        Whether the graph has every mark that the rules draw from its colliders.
    passes
        Whether three variables of a table, of which the outer two are not adjacent, are known to be no collider.
    has_same_time_links
        Whether edges within one step were sought.
    order
        Pairs of which knowledge puts the first before the second.
    chances
        For an open edge within one step, the probability of each direction, where it was weighed.
    doubts
        What speaks against an edge.
    """

    names: tuple[Hashable, ...]
    edges: Sequence[Edge]
    lags: tuple[int, ...]
    is_pag: bool
    is_complete: bool
    passes: Callable[[Hashable, Hashable, Hashable], bool]
    unmeasured: tuple[Hashable, ...] = ()
    has_same_time_links: bool = True
    order: Sequence[Arc] = ()
    exogenous: Sequence[Hashable] = ()
    chances: Mapping[Arc, float] = field(default_factory=dict)
    doubts: Mapping[Edge, str] = field(default_factory=dict)

    @classmethod
    def from_diagram(cls, diagram: Diagram, lags: tuple[int, ...]) -> "Model":
        """A related set becomes open edges and a hidden cause. The diagram's own open edges make no new collider."""
        diagram = diagram if diagram.is_ancestral else diagram.with_hidden_nodes()
        joined, causes = {frozenset(edge[:2]) for edge in diagram.edges if not edge[3]}, diagram.related_causes()
        free = {frozenset(pair): pair for pair in diagram.related_pairs() if frozenset(pair) not in joined}
        edges = [*diagram.edges, *((a, b, "---", 0) for a, b in free.values())]
        edges += [(cause, name, "-->", 0) for cause, members in causes.items() for name in members]

        def passes(a: Hashable, b: Hashable, c: Hashable) -> bool:
            return joined >= {frozenset((a, b)), frozenset((b, c))}

        return cls(diagram.names, edges, lags, diagram.is_ancestral, False, passes, (*diagram.unmeasured, *causes))

    def known_after(self, name: Hashable) -> set[Hashable]:
        """Return the variables that knowledge puts after this one."""
        order = nx.DiGraph(list(self.order))
        return set(nx.descendants(order, name)) if name in order else set()
