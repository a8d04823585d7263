"""The independences that a user's diagram implies, one for each pair that it separates (Shipley 2000)."""

from functools import cached_property

import networkx as nx

from kcipt_ci.graph.diagram import Diagram
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.oracle.separation import DSeparation
from kcipt_ci.search.directions import Arc, Directions
from kcipt_ci.search.runner import Test, test_of

_PAST = -1  # an unmeasured node that stands for all that lies beyond a series' window


def tests(diagram: Diagram, nodes: Nodes, variables: list[int]) -> tuple[list[Test], list[int]]:
    """Return a test of each pair that measured variables separate, and the nodes whose edges stayed undirected."""
    graph, found = _Graph(diagram.with_hidden_nodes(), nodes), []
    for b in variables:
        for a in (nodes.at(variable, lag) for lag in (0, *nodes.lags) for variable in variables):
            if a > b and (given := graph.separator(a, b)) is not None:
                found.append(test_of(a, b, given))
    return found, graph.open_ends


class _Graph:
    """The diagram as a directed graph, in which a pair that may be joined either way has an arc each way.

    Removing an arc never d-connects a pair, so a pair that this graph separates is independent whichever way those
    edges run. Its nodes are numbered with the unmeasured variables after the table's, and all its arcs end in the
    present.
    """

    def __init__(self, diagram: Diagram, nodes: Nodes) -> None:
        causes, self._nodes = diagram.related_causes(), nodes
        self._all = every = Nodes((*nodes.names, *diagram.unmeasured, *causes), (), 0, 2 * nodes.max_lag)
        node, arcs = every.names.index, nx.empty_graph(len(every), nx.DiGraph)
        arcs.add_edges_from((every.at(node(a), lag), node(b)) for a, b, kind, lag in diagram.edges if kind != "---")
        directions, drawn = Directions(diagram, bool(nodes.max_lag)), arcs.copy()
        drawn.add_edges_from((node(a), node(b)) for a, b in _open_arcs(diagram, directions))
        blocks = _blocks(drawn) if directions.example is None else {}
        self.open_ends = [n for n, block in blocks.items() if len(block) > 1 and self._is_measured(n)]
        self._drawn, self._arcs = drawn, drawn.copy()
        self._arcs.add_edges_from((node(cause), node(name)) for cause in causes for name in causes[cause])
        for a, b in ((node(a), node(b)) for a, b in diagram.related_pairs()):
            self._arcs.add_edges_from(arc for arc in ((a, b), (b, a)) if not nx.has_path(arcs, *arc[::-1]))
        self._block = _blocks(self._arcs)
        self._parents = {
            node: {parent for member in block for parent in self._arcs.pred[member]} - block
            for node, block in self._block.items()
        }

    def separator(self, first: int, second: int) -> list[int] | None:
        """Return measured nodes that separate two of the search's nodes, the second in the present, if any do.

        A block is a strongly connected component, so the nodes on a cycle count as one. Given the parents of its block,
        a node is independent of every earlier node that is not one of those parents. The parents of a lagged node may
        lie beyond the window, but they are not needed: those of the later node are enough.
        """
        every, nodes = self._all, self._nodes
        a, b = every.at(nodes.variable(first), nodes.lag(first)), second
        if a in self._block[b] or a in self._parents[b] or b in self._parents[a]:
            return None
        parents = self._parents[a] | self._parents[b]
        given = parents if all(map(self._is_measured, parents)) else self._separating_ancestors(a, b)
        return None if given is None else [nodes.at(every.variable(node), every.lag(node)) for node in given]

    def _separating_ancestors(self, a: int, b: int) -> set[int] | None:
        """Return a small set of measured ancestors that separates a and b, or None if no measured set does.

        If any measured set separates a pair, the set of all its measured ancestors does. From that set, each node that
        is not a parent of a or b is dropped in turn if the rest still separate the pair.
        """
        graph, test = self._unrolled
        given = set(filter(self._is_measured, nx.ancestors(graph, a) | nx.ancestors(graph, b))) - {a, b}
        if not test.separates({a}, {b}, set(given)):
            return None
        for node in sorted(given.difference(self._drawn.pred[a], self._drawn.pred[b]), reverse=True):
            if test.separates({a}, {b}, set(given - {node})):
                given.remove(node)
        return given

    @cached_property
    def _unrolled(self) -> tuple[nx.DiGraph, DSeparation]:
        every, graph = self._all, nx.empty_graph(len(self._all), nx.DiGraph)
        for source, target in self._arcs.edges:
            for shift in range(0, len(every), len(every.names)):
                graph.add_edge(source + shift if source + shift < len(every) else _PAST, target + shift)
        return graph, DSeparation(graph, [])

    def _is_measured(self, node: int) -> bool:
        every, nodes = self._all, self._nodes
        return node != _PAST and every.variable(node) < len(nodes.names) and every.lag(node) in (0, *nodes.lags)


def _blocks(graph: nx.DiGraph) -> dict[int, set[int]]:
    return {node: members for members in nx.strongly_connected_components(graph) for node in members}


def _open_arcs(diagram: Diagram, directions: Directions) -> list[Arc]:
    """Return arcs for the undirected edges. One DAG stands for all, where they imply the same independences.

    They do not if no DAG avoids a new collider, or where open edges reach a related variable, whose hidden cause makes
    a collider with one direction only. Such an edge has an arc each way, unless Meek's rules direct it.
    """
    drawn = {frozenset(edge[:2]) for edge in diagram.edges if edge[2] == "---"}
    closed = [edge for edge in directions.closed() if frozenset(edge[:2]) in drawn and not edge[3]]
    lines = nx.Graph(edge[:2] for edge in closed if edge[2] == "---")
    related = {name for members in diagram.related for name in members}
    parts = (part for part in nx.connected_components(lines) if directions.example is None or part & related)
    either_way = lines.subgraph(set().union(*parts)).to_directed().edges
    return [*(directions.example or (edge[:2] for edge in closed)), *either_way]
