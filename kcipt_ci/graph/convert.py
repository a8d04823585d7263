"""A table of edges as other libraries' graphs."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from kcipt_ci.graph import edges as edge_table
from kcipt_ci.graph.edges import PROBABILITY
from kcipt_ci.graph.marks import ARROW, CIRCLE, TAIL, marks_of

_CODES = {TAIL: -1, ARROW: 1, CIRCLE: 2}  # causal-learn's
_MIRRORED = {"<--": "-->", "<-o": "o->"}  # a user may turn an edge round by its kind alone


def to_networkx(names: list[Any], edges: pd.DataFrame, lagged: bool) -> nx.DiGraph:
    graph = nx.MultiDiGraph() if lagged else nx.DiGraph()
    graph.add_nodes_from(names)
    for row in edges.to_dict("records"):
        ends = row.pop("source"), row.pop("target")
        if row["kind"] in _MIRRORED and not row["lag"]:
            ends, row["kind"] = ends[::-1], _MIRRORED[row["kind"]]
            row |= _other_way(row)
        row["source_mark"], row["target_mark"] = (mark.value for mark in marks_of(row["kind"]))
        symmetric = row["source_mark"] == row["target_mark"] and not row["lag"]
        for arc, data in ((ends, row), (ends[::-1], row | _other_way(row)))[: 1 + symmetric]:
            graph.add_edge(*arc, *([row["lag"]] if lagged else []), **data)
    return graph


def _other_way(row: Mapping[Any, Any]) -> dict[Hashable, Any]:
    """Return the attributes that differ for the reverse arc: the probability that its own start is the cause."""
    return {PROBABILITY: edge_table.reverse_probability(row)} if PROBABILITY in row else {}


def to_matrix(names: Sequence[Any], edges: pd.DataFrame, lags: Sequence[int], is_pag: bool) -> pd.DataFrame:
    """Entry [a, b] is 1 for a → b or a — b, or in a PAG the code of the mark at a. A lagged label is (name, lag)."""
    place = {node: i for i, node in enumerate((name, lag) for lag in (0, *lags) for name in names)}
    matrix = np.zeros((len(place), len(place)), int)
    for row in edges.to_dict("records"):
        a, b = place[row["source"], row["lag"]], place[row["target"], 0]
        matrix[a, b], matrix[b, a] = (_CODES[mark] if is_pag else mark is TAIL for mark in marks_of(row["kind"]))
    labels = pd.MultiIndex.from_tuples(place, names=["name", "lag"]) if lags else pd.Index(names, tupleize_cols=False)
    return pd.DataFrame(matrix, labels, labels)


# The attribute that maps a causal-learn node's text to its (name, lag), since the text alone can be ambiguous.
NODE_ATTRIBUTE = "kcipt_ci"


def causal_learn_name(name: Hashable, lag: int) -> str:
    return f"{name}(t-{lag})" if lag else str(name)


def name_and_lag(text: Hashable, known: Mapping[Any, Hashable]) -> tuple[Hashable, int]:
    """Undo `causal_learn_name`. `known` maps the columns' texts to their names."""
    if text not in known and (lagged := re.fullmatch(r"(.*)\(t-([0-9]+)\)", str(text), re.DOTALL)):
        return known.get(lagged[1], lagged[1]), int(lagged[2])
    return known.get(text, text), 0


def to_causal_learn(names: Sequence[Any], edges: pd.DataFrame, max_lag: int, is_pag: bool) -> Any:
    """Return a GeneralGraph with a node for each variable at each lag, and each edge wherever it fits."""
    from causallearn.graph.GeneralGraph import GeneralGraph
    from causallearn.graph.GraphNode import GraphNode

    place = {node: i for i, node in enumerate((name, lag) for lag in range(max_lag + 1) for name in names)}
    nodes: dict[str, Any] = {}
    for name, lag in place:
        text = causal_learn_name(name, lag)
        while text in nodes:  # causal-learn takes nodes with equal names, such as 1 and "1", for one
            text += "'"
        nodes[text] = GraphNode(text)
        nodes[text].add_attribute(NODE_ATTRIBUTE, {text: (name, lag)})
    graph = GeneralGraph(list(nodes.values()))
    graph.graph = np.zeros((len(place), len(place)), int)
    for row in edges.to_dict("records"):
        for shift in range(max_lag + 1 - row["lag"]):
            a, b = place[row["source"], row["lag"] + shift], place[row["target"], shift]
            graph.graph[a, b], graph.graph[b, a] = (_CODES[mark] for mark in marks_of(row["kind"]))
    # dpath[b, a] says that a is an ancestor of b. causal-learn's own update takes minutes on a long window.
    arcs = (graph.graph == _CODES[TAIL]) & (graph.graph == _CODES[ARROW]).T
    graph.dpath = np.isfinite(shortest_path(csr_array(arcs.T), unweighted=True)).astype(int)
    graph.set_pag(is_pag)
    return graph
