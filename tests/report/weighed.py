"""Results whose marks and probabilities are made up, so that no test depends on what the hybrid finds."""

from dataclasses import replace

import networkx as nx

from benchmarks import soundness
from kcipt_ci.graph.marks import MarkedGraph, directed
from kcipt_ci.graph.nodes import pair
from kcipt_ci.report import evidence
from kcipt_ci.report.about import About
from kcipt_ci.report.result import Discovery


def outcome(edges, colliders=(), names=None):
    """`edges` maps two names to the probability that the first is the cause, or for an arrow to that and a basis."""
    names = names or sorted({name for ends in edges for name in ends}, reverse=True)
    dag = nx.DiGraph(sorted(ends, key=names.index) for ends in edges)
    dag.add_nodes_from(names)
    found = soundness.search(dag, names, "pc")
    graph = MarkedGraph(found.graph.nodes, found.graph.links, hidden_causes=False)
    graph.colliders = {tuple(map(names.index, triple)) for triple in colliders}
    for ends, value in edges.items():
        (a, b), (chance, basis) = map(names.index, ends), value if isinstance(value, tuple) else (value, "")
        graph.chances[pair(a, b)] = chance if a < b else 1 - chance
        graph.settle([directed(a, b)] if basis else [], basis)
    return replace(found, graph=graph)


def weighed(edges, colliders=(), names=None, samples=(), **arguments):
    """`samples` are the edges of subsamples, and `arguments` those that the provenance records."""
    whole = outcome(edges, colliders, names)
    names, sizes = whole.graph.nodes.names, dict.fromkeys(whole.others.items(), evidence.Size(0.5, 1, {}, 100))
    tables = evidence.tables(whole, [outcome(each, names=list(names)) for each in samples], sizes)
    about = About("hybrid", names, 0, 100, provenance={"arguments": arguments})
    return Discovery(alpha=0.05, notes=[], **tables, _about=about, _search_at=None, _observe=None)
