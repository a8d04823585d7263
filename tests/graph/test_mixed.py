from itertools import combinations

import networkx as nx
import numpy as np

from kcipt_ci.graph.mixed import MixedGraph


def random_graph(rng, count=7):
    """Return a graph after random edits, and each edge that it should then have: an arc, or a frozenset for ↔."""
    graph, wanted = MixedGraph.from_arcs(range(count), []), {}
    for _ in range(14):
        (a, b), shared = rng.choice(count, 2, replace=False).tolist(), bool(rng.random() < 0.4)
        others = nx.DiGraph([edge for link, edge in wanted.items() if link != {a, b} and isinstance(edge, tuple)])
        others.add_nodes_from((a, b))
        edited = graph.with_edge(a, b, shared)
        assert (edited is None) == nx.has_path(others, b, a)
        if edited:
            graph, wanted[frozenset((a, b))] = edited, frozenset((a, b)) if shared else (a, b)
    return graph, wanted


def test_an_edit_changes_one_edge_and_leaves_an_order():
    for seed in range(200):
        graph, wanted = random_graph(np.random.default_rng(seed))
        shared = {frozenset(link) for link in graph.links() if graph.is_shared(*link)}
        assert graph.arcs() | shared == set(wanted.values())
        assert nx.is_directed_acyclic_graph(nx.DiGraph({node: list(each) for node, each in graph.sources.items()}))


def test_the_blanket_separates_every_pair_that_any_set_does():
    for seed in range(40):
        graph, _ = random_graph(np.random.default_rng(seed))
        dag = nx.DiGraph(graph.arcs())
        dag.add_nodes_from(graph.sources)
        dag.add_edges_from((link, end) for link in graph.links() if graph.is_shared(*link) for end in link)
        for a, b in combinations(graph.sources, 2):
            a, b = (b, a) if a in graph.ancestors(b) else (a, b)
            blanket = graph.blanket(a, b)
            separable = nx.is_d_separator(dag, a, b, graph.ancestors(a, b) - {a, b})
            assert separable == (b not in blanket) == nx.is_d_separator(dag, a, b, blanket - {b})
