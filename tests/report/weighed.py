"""Results whose marks and probabilities are made up, so that no test depends on what the hybrid finds."""

from dataclasses import replace

import networkx as nx

from benchmarks import soundness
from kcipt_ci.api.discovery import Discovery
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import MarkedGraph, directed
from kcipt_ci.graph.nodes import pair
from kcipt_ci.record import evidence
from kcipt_ci.record.reading import Reading
from kcipt_ci.record.record import Record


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


def weighed(edges, colliders=(), names=None, samples=(), **knowledge):
    """`samples` are the edges of subsamples, and `knowledge` is as for `discover`."""
    whole = outcome(edges, colliders, names)
    names, sizes = whole.graph.nodes.names, dict.fromkeys(whole.others.items(), evidence.Size(0.5, 1, {}, 100))
    tables = evidence.tables(whole, [outcome(each, names=list(names)) for each in samples], sizes)
    known, reading = Knowledge(whole.graph.nodes, **knowledge).by_name(), Reading(rows=100)
    record = Record(
        algorithm="hybrid", alpha=0.05, names=names, reading=reading, knowledge=known, provenance={}, **tables
    )
    return Discovery(record)
