"""The forms in which users give a graph: lists, tables, matrices and other libraries' graphs."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from kcipt_ci._utils.validation import as_list, listing
from kcipt_ci.data.foreign import to_pandas
from kcipt_ci.graph import text
from kcipt_ci.graph.convert import NODE_ATTRIBUTE, name_and_lag
from kcipt_ci.graph.edges import KINDS
from kcipt_ci.graph.matrices import Edge, Reading, read_labelled, read_tigramite, read_unlabelled
from kcipt_ci.graph.nodes import ROW_NUMBER

_FORMS = (
    "(source, target) pairs, a table with those columns, an adjacency matrix, "
    "dagitty's text, or a networkx, pgmpy, causal-learn or tigramite graph"
)
_PGMPY_MARKS = ("-", ">", "o")


def read(graph: Any, names: Sequence[Hashable], argument: str) -> Reading:
    """Read a graph in any of the forms.

    `names` only settle what the graph leaves ambiguous. They may be empty, or hold more than the variables.
    """
    if text.is_text(graph):
        return text.read(graph, names, argument)
    if isinstance(graph, nx.Graph) or hasattr(graph, "err_graph"):
        return _read_networkx(graph, argument)
    if isinstance(frame := to_pandas(graph), pd.DataFrame):
        return _read_frame(frame, names, argument)
    if hasattr(inner := getattr(graph, "G", graph), "get_node_names"):
        return _read_causal_learn(inner, names, argument)
    rows = (
        graph.toarray() if issparse(graph) else np.asarray(graph) if isinstance(graph, np.ndarray) else as_list(graph)
    )
    if isinstance(rows, np.ndarray) and rows.ndim == 3 and rows.dtype.kind in "UO" and "" in rows.ravel().tolist():
        return read_tigramite(rows, argument)
    if _is_matrix(rows, names):
        return read_unlabelled(rows, argument)
    return Reading([_link(as_list(row), names, argument) for row in rows])


def _link(parts: list[Any], names: Sequence[Hashable], argument: str) -> Edge:
    """Read (source, target) or (source, target, lag). A kind such as "<->" may stand between the ends or after them."""
    marked = [j for j, part in enumerate(parts) if j and isinstance(part, str) and part in KINDS and part not in names]
    rest = [part for j, part in enumerate(parts) if j not in marked[:1]]
    if len(rest) not in (2, 3):
        raise ValueError(f"{argument} must be {_FORMS}; got an item {listing(parts)}.")
    return Edge(rest[0], rest[1], parts[marked[0]] if marked else "-->", *rest[2:])


def _is_matrix(rows: Any, names: Sequence[Hashable]) -> bool:
    """Return whether the rows are an adjacency matrix, and not a list of edges.

    A list of two or three edges between columns named by integers is square too. Such rows are taken as a matrix if
    they hold only 0 and 1 and are not tuples, or if they are an array with a zero diagonal.
    """
    cells = [as_list(row) for row in rows]
    if any(row and isinstance(row[0], list | np.ndarray) for row in cells):
        return True
    if not cells or any(len(row) != len(cells) for row in cells):
        return False
    if not all(isinstance(cell, Real | np.bool_) for row in cells for cell in row):
        return False
    if len(cells) not in (2, 3) or [0, 0, 0] in cells:  # a sink's row; no edge joins a node to itself at lag 0
        return True
    ends = [end for row in cells for end in row[:2]]
    if not all(end in names if names else isinstance(end, Integral) and int(end) >= 0 for end in ends):
        return True
    binary = np.isin(cells, (0, 1)).all() and not any(isinstance(row, tuple) for row in rows)
    hollow = isinstance(rows, np.ndarray) and not np.diagonal(rows).any()
    return len(names) in (0, len(cells)) and bool(binary or hollow)


def _read_frame(frame: pd.DataFrame, names: Sequence[Hashable], argument: str) -> Reading:
    square, columns = frame.shape[0] == frame.shape[1], frame.columns
    labelled = square and set(frame.index) == set(columns)
    if not labelled and ({"source", "target"} <= set(columns) or not len(frame)):
        return Reading([_edge(row["source"], row["target"], "-->", row) for row in frame.to_dict("records")])
    if not (labelled or (square and isinstance(frame.index, pd.RangeIndex))):
        raise ValueError(f"{argument}: a table needs the columns source and target, or the same labels on both axes.")
    try:
        matrix = (frame.reindex(columns) if labelled else frame).to_numpy(float)
    except (TypeError, ValueError):
        raise ValueError(f"{argument}: a table needs the columns source and target, or numbers alone.") from None
    named = set(columns) <= set(names)
    if isinstance(columns, pd.RangeIndex) and not named:
        return read_unlabelled(matrix, argument)
    lagged = columns.nlevels == 2 and not named and all(isinstance(lag, Real) for _, lag in columns)
    return read_labelled(matrix, [label if lagged else (label, 0) for label in columns], lagged, argument)


def _edge(source: Any, target: Any, default: str, attributes: Mapping[Any, Any]) -> Edge:
    kind = attributes.get("kind")
    return Edge(source, target, default if pd.isna(kind) is True else str(kind), attributes.get("lag"))


def _read_networkx(graph: Any, argument: str) -> Reading:
    """Read a networkx or pgmpy graph. pgmpy's are networkx graphs, but its structural equation model holds two."""
    latents = frozenset(getattr(graph, "latents", ()))
    if hasattr(graph, "err_graph"):
        edges = [Edge(a, b) for a, b in graph.graph.edges] + [Edge(a, b, "<->") for a, b in graph.err_graph.edges]
    elif hasattr(graph, "get_inter_edges"):  # a dynamic Bayesian network
        edges = [Edge(a.node, b.node, "-->", b.time_slice - a.time_slice) for a, b in graph.edges]
        latents = frozenset(getattr(latent, "node", latent) for latent in latents)
    else:
        plain = "-->" if graph.is_directed() else "---"
        edges = [_edge(a, b, _pgmpy_kind(a, b, data, argument) or plain, data) for a, b, data in graph.edges(data=True)]
    is_ancestral = isinstance(graph, nx.Graph) and any("marks" in data for *_, data in graph.edges(data=True))
    return Reading(edges, latents=latents, is_ancestral=is_ancestral)


def _pgmpy_kind(a: Hashable, b: Hashable, attributes: Mapping[Any, Any], argument: str) -> str | None:
    """An ADMG gives each edge a `type`, and an ancestral graph gives it the mark at each of its ends."""
    if attributes.get("type") == "bidirected":
        return "<->"
    if not isinstance(marks := attributes.get("marks"), Mapping):
        return None
    if marks.get(a) not in _PGMPY_MARKS or marks.get(b) not in _PGMPY_MARKS:
        raise ValueError(
            f"{argument}: the marks {marks!r} do not fit the edge between {a!r} and {b!r}, as after renaming nodes. "
            "Build the graph with the table's names."
        )
    return f"{marks[a].replace('>', '<')}-{marks[b]}"


def _read_causal_learn(graph: Any, names: Sequence[Hashable], argument: str) -> Reading:
    """Read a causal-learn graph, and match its nodes to the variables.

    A node made by `to_causal_learn` carries its name and lag. Other nodes are read by their text, such as "x(t-1)". The
    default names X1, X2, ... are positions in the table, unless the table has those names.
    """
    nodes, texts = graph.get_nodes(), graph.get_node_names()
    labels = [(node.get_all_attributes() or {}).get(NODE_ATTRIBUTE, {}).get(node.get_name()) for node in nodes]
    if None in labels or (names and not {name for name, _ in labels} <= set(names)):
        known = {each: name for name in names for each in (str(name), name)}
        if texts == [f"X{j + 1}" for j in range(len(texts))]:
            if not known.keys() >= set(texts):
                return read_unlabelled(graph.graph, argument, marked=True)
            _check_default_names(texts, [str(name) for name in names if name != ROW_NUMBER], argument)
        labels = [name_and_lag(each, known) for each in texts]
    return read_labelled(graph.graph, labels, any(lag for _, lag in labels), argument, marked=True)


def _check_default_names(texts: list[str], names: list[str], argument: str) -> None:
    if len(names) == len(texts) and names != texts:
        raise ValueError(
            f"{argument} has causal-learn's default names X1 to X{len(texts)}, and the table has those names in "
            f"another order ({listing(names)}), so they may be positions or names. If they are positions, give "
            "causal-learn node_names=list(table.columns). If they are names, put the table's columns in their order."
        )
