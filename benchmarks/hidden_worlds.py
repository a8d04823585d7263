"""The worlds of `worlds.py` with some variables unmeasured, and a score of what a graph then claims."""

from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks import worlds

# How the hidden variables sit in the graph.
LAYOUTS = ("causes", "strong", "anywhere", "mediators", "none")


def _structure(rng, layout, d, hidden):
    """Return the adjacency matrix in causal order, and the hidden variables.

    With "causes" and "strong", each has no parent and two or three children. With "anywhere" they are drawn among those
    with two children or more. With "mediators" each lies on an edge, and so confounds nothing.
    """
    if layout == "anywhere":
        edges = np.triu(rng.random((d + hidden,) * 2) < 2.8 / (d + hidden - 1), 1)
        return edges, rng.permutation(np.flatnonzero(edges.sum(1) > 1))[:hidden].tolist()
    dag = nx.DiGraph(np.triu(rng.random((d, d)) < 2.5 / (d - 1), 1))
    if layout == "mediators":
        for k, (a, b) in enumerate(rng.permutation(dag.edges)[:hidden].tolist(), d):
            dag.remove_edge(a, b)
            dag.add_edges_from([(a, k), (k, b)])
    elif layout != "none":
        for k in range(d, d + hidden):
            dag.add_edges_from((k, int(child)) for child in rng.choice(d, rng.integers(2, 4), replace=False))
    order = list(nx.topological_sort(dag))
    return nx.to_numpy_array(dag, order, bool), [j for j, node in enumerate(order) if node >= d]


def draw(name, layout, seed, n=1000, d=15, hidden=4):
    """Return a table, and the whole DAG. With "strong", hidden causes are also most of their children's noise."""
    mechanism, becomes, measured = (worlds.DEVELOPED | worlds.FURTHER)[name]
    rng = np.random.default_rng([seed, n, d, hidden, LAYOUTS.index(layout), *name.encode()])
    edges, unseen = _structure(rng, layout, d, hidden)
    data = np.zeros((n, len(edges)))
    for j in range(len(edges)):
        column = worlds.standardise(mechanism(rng, data[:, edges[:, j]], rng.normal(size=n)))
        if layout == "strong" and (causes := [k for k in unseen if edges[k, j]]):
            column = worlds.standardise(column + data[:, causes] @ np.copysign(1, column @ data[:, causes]))
        data[:, j] = worlds.standardise(becomes(rng, column)) if becomes else column
    names = [f"v{k:03}" for k in rng.permutation(len(edges))]
    columns = {names[j]: measured(rng, x) if measured else x for j, x in enumerate(data.T) if j not in unseen}
    return pd.DataFrame(columns).sort_index(axis=1), nx.relabel_nodes(nx.DiGraph(edges), dict(enumerate(names)))


def counts(edges, dag, measured):
    """Count what rows of (source, kind, target) claim, and how much of it is true.

    A direct cause may act through hidden mediators. A pair is confounded if a hidden variable is a direct cause of
    both, and neither causes the other. The true adjacencies are the pairs that no measured set separates.
    """
    measured, above = set(measured), {node: nx.ancestors(dag, node) for node in dag}
    through = nx.DiGraph(arc for arc in dag.edges if arc[0] not in measured)
    through.add_nodes_from(dag)
    effects = {a: {b for c in dag[a] for b in {c} | nx.descendants(through, c)} & measured for a in dag}
    direct = {(a, b) for a in measured for b in effects[a]}
    siblings = (link for h in dag.nodes - measured for link in combinations(effects[h], 2))
    confounded = {frozenset((a, b)) for a, b in siblings if a not in above[b] and b not in above[a]}
    adjacent = {
        frozenset((a, b))
        for a, b in combinations(measured, 2)
        if not nx.is_d_separator(dag, a, b, (above[a] | above[b]) & measured - {a, b})
    }
    pairs, arrows = {frozenset((a, b)) for a, _, b in edges}, {(a, b) for a, kind, b in edges if kind == "-->"}
    heads = [(a, b) for a, kind, b in edges if kind[2] == ">"] + [(b, a) for a, kind, b in edges if kind[0] == "<"]
    both = {frozenset((a, b)) for a, kind, b in edges if kind == "<->"}
    return {
        "direct": len(direct),
        "direct drawn": len(direct & arrows),
        "arrows": len(arrows),
        "false arrows": sum(a not in above[b] for a, b in arrows),
        "heads": len(heads),
        "false heads": sum(b in above[a] for a, b in heads),
        "confounded": len(confounded),
        "confounded drawn": len(confounded & both),
        "bidirected": len(both),
        "adjacent": len(adjacent),
        "adjacent drawn": len(adjacent & pairs),
        "edges": len(pairs),
    }
