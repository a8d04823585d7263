"""The graph and the background knowledge from which effects are identified, whether found by a search or drawn."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import networkx as nx

from kcipt_ci.graph.diagram import Diagram
from kcipt_ci.graph.edges import Edge
from kcipt_ci.search.directions import Arc, Directions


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
    undrawn
        Those of the `edges` that the graph does not show, though the data do.
    order
        Pairs (a, b) for which background knowledge puts a before b.
    chances
        The probability of each direction of an edge at lag 0, if the search estimated it.
    unsure
        For each unsure edge, the reasons, as a warning words it.
    likely
        The edges whose directions an effect does not rely on: the unsure ones, and any that states no probability.
    found
        The edges whose marks a search set, and not knowledge, time or the user. It is None if the user drew the graph,
        which is then taken at its word.
    instruments
        Pairs (a, b) in which the user says that a acts on b alone, as an experiment does.
    adjusted
        The variables that the graph marks to be adjusted for.
    is_selected
        Whether the graph says that the rows were selected, as an undirected edge of a MAG does.
    closed
        `closed(arcs)` returns the edges with those directions and all that follow from them. A search's graph has no
        such function, since an edge that it left open beside an arrow may run either way.
    """

    names: tuple[Hashable, ...]
    edges: Sequence[Edge]
    lags: tuple[int, ...]
    is_pag: bool
    is_complete: bool
    passes: Callable[[Hashable, Hashable, Hashable], bool]
    unmeasured: tuple[Hashable, ...] = ()
    has_same_time_links: bool = True
    undrawn: Collection[Edge] = ()
    order: Sequence[Arc] = ()
    exogenous: Sequence[Hashable] = ()
    chances: Mapping[Arc, float] = field(default_factory=dict)
    unsure: Mapping[Edge, str] = field(default_factory=dict)
    likely: Collection[Edge] = ()
    found: Collection[Edge] | None = None
    instruments: Collection[Arc] = ()
    adjusted: Sequence[Hashable] = ()
    is_selected: bool = False
    closed: Callable[[Sequence[Arc]], Sequence[Edge]] | None = None

    @classmethod
    def from_diagram(cls, diagram: Diagram, lags: tuple[int, ...]) -> "Model":
        """Build the model of a graph that a user drew, with its undirected edges closed under Meek's rules."""
        diagram = diagram if diagram.is_ancestral else diagram.with_hidden_nodes()
        directions = Directions(diagram, bool(lags))
        return cls(
            diagram.names,
            directions.edges if diagram.is_ancestral else directions.closed(),
            lags,
            diagram.is_ancestral,
            not (diagram.is_ancestral or diagram.related),
            directions.passes,
            (*diagram.unmeasured, *diagram.related_causes()),
            adjusted=diagram.adjusted,
            is_selected=diagram.is_ancestral and any(edge[2] == "---" for edge in diagram.edges),
            closed=None if diagram.is_ancestral else directions.closed,
        )

    def with_same_time_links(self, name: Hashable, others: Iterable[Hashable]) -> "Model":
        """Return the model with an edge within one step from this variable to each other, open but for knowledge."""
        drawn, more = {frozenset(edge[:2]) for edge in self.edges if not edge[3]}, list[Edge]()
        for other in (other for other in others if {name, other} not in drawn):
            for a, b in ((name, other), (other, name)):
                if b not in self.exogenous and (a in self.exogenous or b in self.known_after(a)):
                    more.append((a, b, "o->" if self.is_pag and a not in self.exogenous else "-->", 0))
                    break
            else:
                more.append((name, other, "o-o" if self.is_pag else "---", 0))
        return replace(self, edges=[*self.edges, *more], undrawn=[*self.undrawn, *more])

    def known_after(self, name: Hashable) -> set[Hashable]:
        """Return the variables that knowledge puts after this one."""
        order = nx.DiGraph(list(self.order))
        return set(nx.descendants(order, name)) if name in order else set()

    def known_before(self, name: Hashable) -> set[Hashable]:
        order = nx.DiGraph(list(self.order))
        return set(nx.ancestors(order, name)) if name in order else set()

    def arcs(self, edges: Iterable[Edge]) -> nx.DiGraph:
        """Return those of the edges that are arrows within one time step."""
        ways = {"-->": 1, "<--": -1}
        return nx.DiGraph(edge[:2][:: ways[edge[2]]] for edge in edges if edge[2] in ways and not edge[3])

    def leading(self, source: Hashable, target: Hashable) -> set[Edge]:
        """Return the found arrows that lie on a directed path between two variables."""
        arcs = self.arcs(self.edges)
        arcs.add_nodes_from((source, target))
        path = (nx.descendants(arcs, source) | {source}) & (nx.ancestors(arcs, target) | {target})
        return {edge for edge in self.found or () if path.issuperset(edge[:2])}

    def opened(self, edges: Collection[Edge], even: Collection[Edge]) -> "Model":
        """Return the model in which these `edges` are open, and those that are `even` lean neither way."""
        if not edges:
            return self
        arcs, pairs = self.arcs(self.edges), {frozenset(edge[:2]) for edge in even}
        return replace(
            self,
            edges=[(*edge[:2], "o-o" if self.is_pag else "---", 0) if edge in edges else edge for edge in self.edges],
            is_complete=False,
            # A collider that is drawn stays possible, whatever the tests said of it.
            passes=lambda a, b, c: self.passes(a, b, c) and not (arcs.has_edge(a, b) and arcs.has_edge(c, b)),
            chances={arc: chance for arc, chance in self.chances.items() if frozenset(arc) not in pairs},
        )
