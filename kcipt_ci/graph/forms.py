"""The forms in which users give a graph: texts, files, lists, tables, matrices and other libraries' graphs."""

import os
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from kcipt_ci._utils.validation import as_list, listing
from kcipt_ci.data.foreign import to_pandas
from kcipt_ci.graph import attributes, dagitty, delimited, dot, files, markup
from kcipt_ci.graph.convert import NODE_ATTRIBUTE, name_and_lag
from kcipt_ci.graph.edges import KINDS, mirrored
from kcipt_ci.graph.matrices import Drawing, Edge, read_labelled, read_tigramite, read_unlabelled
from kcipt_ci.graph.nodes import ROW_NUMBER

_FORMS = (
    "(source, target) pairs, a table with those columns, an adjacency matrix, "
    "a graph's text or file, or a networkx, pgmpy, causal-learn or tigramite graph"
)
_PGMPY_MARKS = ("-", ">", "o")


def read(graph: Any, names: Sequence[Hashable], argument: str) -> Drawing:
    """Read a graph in any of the forms.

    `names` only settle what the graph leaves ambiguous. They may be empty, or hold more than the variables.
    """
    if isinstance(graph, str | os.PathLike):
        return _read_text(graph, names, argument)
    if isinstance(graph, nx.Graph) or hasattr(graph, "err_graph"):
        return _read_networkx(graph, names, argument)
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
    return Drawing([_link(as_list(row), names, argument) for row in rows])


def _read_text(graph: str | os.PathLike[str], names: Sequence[Hashable], argument: str) -> Drawing:
    language, content = files.identify(graph, argument)
    if language == "GraphML":
        return _read_networkx(markup.graphml(content, argument), names, argument)
    text = files.decoded(content, graph, argument)
    if language == "GML":
        return _read_networkx(markup.gml(text, argument), names, argument)
    if language == "CSV":
        return _read_frame(delimited.read(text, names, argument), names, argument)
    return (dot.read if language == "DOT" else dagitty.read)(text, names, argument)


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


def _read_frame(frame: pd.DataFrame, names: Sequence[Hashable], argument: str) -> Drawing:
    square, columns = frame.shape[0] == frame.shape[1], frame.columns
    labelled = square and set(frame.index) == set(columns)
    if not labelled and ({"source", "target"} <= set(columns) or not len(frame)):
        rows = filter(attributes.is_edge, frame.to_dict("records"))
        return Drawing([attributes.edge(row["source"], row["target"], "-->", row, argument) for row in rows])
    if not (labelled or (square and isinstance(frame.index, pd.RangeIndex))):
        raise ValueError(
            f"{argument}: a table needs the columns source and target, or the same labels on both axes. This one has "
            f"the columns {listing(columns)}. In a file, commas must separate them."
        )
    try:
        matrix = (frame.reindex(columns) if labelled else frame).to_numpy(float)
    except (TypeError, ValueError):
        raise ValueError(f"{argument}: a table needs the columns source and target, or numbers alone.") from None
    named = set(columns) <= set(names)
    if isinstance(columns, pd.RangeIndex) and not named:
        return read_unlabelled(matrix, argument)
    lagged = columns.nlevels == 2 and not named and all(isinstance(lag, Real) for _, lag in columns)
    return read_labelled(matrix, [label if lagged else (label, 0) for label in columns], lagged, argument)


def _read_networkx(graph: Any, names: Sequence[Hashable], argument: str) -> Drawing:
    """Read a networkx or pgmpy graph. pgmpy's are networkx graphs, but its structural equation model holds two."""
    latents = frozenset(getattr(graph, "latents", ()))
    if hasattr(graph, "err_graph"):
        edges = [Edge(a, b) for a, b in graph.graph.edges] + [Edge(a, b, "<->") for a, b in graph.err_graph.edges]
        return Drawing(edges, latents=latents)
    if hasattr(graph, "get_inter_edges"):  # a dynamic Bayesian network
        edges = [Edge(a.node, b.node, "-->", b.time_slice - a.time_slice) for a, b in graph.edges]
        return Drawing(edges, latents=frozenset(getattr(latent, "node", latent) for latent in latents))
    nodes = {node: _defaults(graph, "node") | data for node, data in graph.nodes(data=True)}
    links = [(a, b, _defaults(graph, "edge") | data) for a, b, data in graph.edges(data=True)]
    kinds = [(a, b, _plain_kind(a, b, data, graph.is_directed(), argument), data) for a, b, data in links]
    drawing = attributes.read(nodes, kinds, names, argument)
    return drawing._replace(latents=drawing.latents | latents, is_ancestral=any("marks" in data for *_, data in links))


def _defaults(graph: nx.Graph, part: str) -> dict[Any, Any]:
    """Return the default attributes of nodes or edges, which networkx keeps apart when it reads GraphML or DOT."""
    found = graph.graph.get(f"{part}_default", graph.graph.get(part))
    return dict(found) if isinstance(found, Mapping) else {}


def _plain_kind(a: Hashable, b: Hashable, data: Mapping[Any, Any], is_directed: bool, argument: str) -> str:
    """Return the kind that the graph's own class gives an edge. pgmpy's ancestral graphs have a mark for each end."""
    if isinstance(marks := data.get("marks"), Mapping):
        if marks.get(a) not in _PGMPY_MARKS or marks.get(b) not in _PGMPY_MARKS:
            raise ValueError(
                f"{argument}: the marks {marks!r} do not fit the edge between {a!r} and {b!r}, as after renaming "
                "nodes. Build the graph with the table's names."
            )
        return f"{marks[a].replace('>', '<')}-{marks[b]}"
    if is_directed:
        return "-->"
    _, _, kind, lag = attributes.edge(a, b, "---", data, argument)
    if a != b and (kind != mirrored(kind) or lag not in (None, 0, "0")):
        raise ValueError(
            f"{argument} is an undirected graph, which does not keep the order of an edge's ends, and the edge between "
            f"{a!r} and {b!r} has a direction or a lag. Use a DiGraph, or in GML write 'directed 1' for the graph."
        )
    return "---"


def _read_causal_learn(graph: Any, names: Sequence[Hashable], argument: str) -> Drawing:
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
