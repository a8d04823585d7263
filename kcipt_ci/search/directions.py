"""The directions that the undirected edges of a user's diagram may take: any that make no cycle and no new collider."""

from collections.abc import Hashable, Iterable

import pandas as pd

from kcipt_ci.graph.diagram import Diagram
from kcipt_ci.graph.edges import COLUMNS, Edge
from kcipt_ci.graph.extension import extend
from kcipt_ci.graph.marks import TAIL, MarkedGraph, directed
from kcipt_ci.graph.nodes import Nodes, pair
from kcipt_ci.search.orient import meek

Arc = tuple[Hashable, Hashable]


class Directions:
    """The DAGs that a diagram stands for.

    A time series often has no directions without a new collider, as when both ends of an edge depend on their own past.
    It then stands for all directions without a cycle. A table that has none is refused.

    Attributes
    ----------
    edges
        Those of the diagram, an undirected one for each further pair of related variables, and those out of the hidden
        cause of each related set. Any but the first may be absent in truth.
    example
        The diagram's undirected edges as the arcs of one such DAG, or None if all directions make a new collider.
    """

    def __init__(self, diagram: Diagram, is_series: bool) -> None:
        """The diagram has a node in place of each `<->`, unless it is a MAG."""
        self._drawn = {frozenset(((a, lag), (b, 0))) for a, b, _, lag in diagram.edges}
        free = {frozenset(((a, 0), (b, 0))): (a, b) for a, b in diagram.related_pairs()}
        causes = diagram.related_causes()
        self.edges = [*diagram.edges, *((a, b, "---", 0) for ends, (a, b) in free.items() if ends not in self._drawn)]
        self.edges += [(cause, name, "-->", 0) for cause, members in causes.items() for name in members]
        max_lag = max([int(is_series), *(edge[3] for edge in self.edges)])
        self._nodes = Nodes((*diagram.names, *diagram.unmeasured, *causes), (), 0, max_lag)
        self._number = {name: variable for variable, name in enumerate(self._nodes.names)}
        self.example = self._extension(diagram.edges)

    def passes(self, a: Hashable, b: Hashable, c: Hashable) -> bool:
        """Return whether the diagram itself drew both edges of a triple within one step, so that it is no collider."""
        return self._drawn >= {frozenset(((a, 0), (b, 0))), frozenset(((b, 0), (c, 0)))}

    def closed(self, assumed: Iterable[Arc] = ()) -> list[Edge]:
        """Return the `edges` with the `assumed` directions, and with all that follow by Meek's rules."""
        nodes, number = self._nodes, self._number
        if all(edge[2] != "---" for edge in self.edges):
            return self.edges
        ends = {edge: (nodes.at(number[edge[0]], edge[3]), number[edge[1]]) for edge in self.edges}
        arcs = [ends[edge] for edge in self.edges if edge[2] == "-->"] + [(number[a], number[b]) for a, b in assumed]
        lines = [ends[edge] for edge in self.edges if edge[2] == "---"]
        graph = MarkedGraph(nodes, (pair(*each) for each in ends.values()), hidden_causes=False)
        graph.settle((directed(*arc) for arc in arcs), "knowledge")

        def passes(a: int, b: int, c: int) -> bool:
            places = [(nodes.name(node), nodes.lag(node)) for node in (a, b, c)]
            is_drawn = self._drawn >= {frozenset(places[:2]), frozenset(places[1:])}
            is_binding = self.example is not None and is_drawn and graph.is_unshielded(a, b, c)
            return is_binding and not {a, c} <= graph.parents(b)

        def as_directed(edge: Edge) -> Edge:
            a, b = ends[edge]
            if edge[2] != "---" or TAIL not in (graph.mark(a, b), graph.mark(b, a)):
                return edge
            return (edge[0], edge[1], "-->", 0) if graph.mark(a, b) is TAIL else (edge[1], edge[0], "-->", 0)

        meek.orient(graph, passes, among=[arc for a, b in lines for arc in ((a, b), (b, a))])
        return list(map(as_directed, self.edges))

    def _extension(self, edges: Iterable[Edge]) -> list[Arc] | None:
        nodes, number = self._nodes, self._number
        rows = [(nodes.at(number[a], lag), number[b], kind, 0) for a, b, kind, lag in edges if kind != "<->"]
        if all(kind != "---" for _, _, kind, _ in rows):
            return []
        extended = extend(range(len(nodes)), pd.DataFrame(rows, columns=COLUMNS))
        if not extended.colliders:
            return [(nodes.name(a), nodes.name(b)) for a, b in extended.picked]
        if not nodes.max_lag:
            raise ValueError(
                "dag's undirected edges cannot be directed without a new collider, as at "
                f"{nodes.name(extended.colliders[0])!r}. Direct them yourself, or take the result's to_dag()."
            )
        return None
