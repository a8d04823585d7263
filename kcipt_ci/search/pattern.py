"""The marks that a perfect search would find in a known DAG: its CPDAG, or its PAG."""

from collections.abc import Iterable
from functools import cache

import networkx as nx

from kcipt_ci.graph import equivalence
from kcipt_ci.graph.marks import TAIL, MarkedGraph, arrowheads
from kcipt_ci.graph.metrics import Links
from kcipt_ci.graph.nodes import Nodes, name_order, pair
from kcipt_ci.search.orient import colliders, fci


class _Known(colliders.Separators):
    """Answers the orientation rules' questions from a known DAG, without tests.

    For the triples that the rules ask about, the sets that separate two nodes contain a third node if and only if it is
    an ancestor of one of the two.
    """

    def __init__(self, graph: MarkedGraph, dag: nx.DiGraph) -> None:
        self._graph, self._ancestors = graph, cache(lambda node: nx.ancestors(dag, node))

    def survey(self, triples: Iterable[colliders.Triple]) -> None:
        """No test is needed."""

    def contain(self, a: int, c: int, node: int) -> bool:
        return node in self._ancestors(a) or node in self._ancestors(c)


def shared_marks(truth: Links, hidden_causes: bool) -> Links:
    """Return the true graph with only the marks that all Markov equivalent graphs share, and the others left open.

    A graph that is not a DAG is returned unchanged.
    """
    if not truth or any(ends.count(TAIL) != 1 for ends in truth.values()):
        return truth
    names = tuple(sorted({name for link in truth for name in link[:2]}, key=name_order))
    nodes = Nodes(names, (), 0, max(lag for _, _, lag in truth))
    ends = {link: (nodes.at(names.index(link[0]), link[2]), names.index(link[1])) for link in truth}
    arcs = [(a, b) if truth[link][0] is TAIL else (b, a) for link, (a, b) in ends.items()]
    dag = nx.DiGraph(copy for arc in arcs for copy in nodes.copies(arc))
    if not nx.is_directed_acyclic_graph(dag):
        return truth
    if not hidden_causes:
        lines = equivalence.reversible(nx.DiGraph(arcs), exogenous=[a for a, _ in arcs if nodes.lag(a)])
        return {link: (TAIL, TAIL) if lines.has_edge(*ends[link]) else marks for link, marks in truth.items()}
    graph = MarkedGraph(nodes, (pair(*arc) for arc in arcs), hidden_causes)
    graph.settle((arrowheads(b, a) for a, b in arcs if nodes.lag(a)), "time")
    known = _Known(graph, dag)
    colliders.orient(graph, known)
    fci.orient(graph, known)
    return {link: (graph.mark(a, b), graph.mark(b, a)) for link, (a, b) in ends.items()}
