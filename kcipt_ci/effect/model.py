"""The graph and the background knowledge from which effects are identified, whether found by a search or drawn."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import networkx as nx

from kcipt_ci.graph.diagram import Diagram
from kcipt_ci.graph.edges import Edge

Arc = tuple[Hashable, Hashable]


@dataclass(frozen=True)
class Model:
    """A causal graph with its background knowledge.

    In a time series, the `edges` repeat at every time step, and `lags` are the lags that were searched.

    Attributes
    ----------
    is_complete
        Whether the graph has every mark that the orientation rules derive from its colliders.
    passes
        `passes(a, b, c)` says whether the unshielded triple a – b – c is known not to be a collider at b. It is used
        only for a table without lags.
    has_same_time_links
        Whether edges within one step were sought.
    order
        Pairs (a, b) for which background knowledge puts a before b.
    chances
        The probability of each direction of an edge at lag 0, if the search estimated it.
    doubts
        For each doubtful edge, the reason to doubt it, as a warning words it.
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
        """Build the model of a graph that a user drew.

        Each set of `related` variables becomes undirected edges among its members, and a hidden common cause of them.
        The diagram's own undirected edges are taken to make no new collider.
        """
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
