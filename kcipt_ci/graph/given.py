"""A graph that the user gives, in any of its usual forms, as a table of edges."""

from collections.abc import Hashable, Iterator, Sequence
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import as_list, listing
from kcipt_ci.graph.convert import causal_learn_name
from kcipt_ci.graph.nodes import ROW_NUMBER, name_order

_KINDS = {f"{left}-{right}" for left in "-<o" for right in "->o"}
_ENDPOINTS = {-1: "--", 1: "<>", 2: "oo"}  # causal-learn's codes, written at the left and at the right of an edge
_FORMS = "(source, target) pairs, a table with those columns, an adjacency matrix, or a networkx or causal-learn graph"


def as_edges(graph: Any, names: Sequence[Hashable], argument: str) -> pd.DataFrame:
    """Return `source`, `target`, `kind`, and `lag` if the graph has lags. `names` are in the table's order."""
    edges = _read(graph, names, argument)
    if not len(edges):
        return pd.DataFrame(columns=["source", "target", "kind"])
    if unknown := {*edges["source"], *edges["target"]} - set(names):
        raise ValueError(
            f"{argument} names columns that are not among the variables: {listing(sorted(unknown, key=name_order))}. "
            f"The variables are {listing(names)}."
        )
    edges = edges.assign(kind=edges["kind"].fillna("-->") if "kind" in edges else "-->")
    if strange := set(edges["kind"]) - _KINDS:
        raise ValueError(f"{argument}: {strange.pop()!r} is no kind of edge. Write it like '-->', '---' or 'o->'.")
    if "lag" not in edges:
        return edges[["source", "target", "kind"]]
    lags = pd.to_numeric(edges["lag"], errors="coerce")
    if not ((lags >= 0) & (lags % 1 == 0)).all():
        raise ValueError(f"{argument}: give every edge a lag that is a whole number of at least 0, or give none a lag.")
    return edges[["source", "target", "kind"]].assign(lag=lags.astype(int))


def longest_lag(dag: Any) -> int:
    """Look for lags before the table is read, since they decide how. `as_edges` refuses those that are no lags."""
    lags: list[Any] = []
    if isinstance(dag, nx.Graph):
        lags = [lag for *_, lag in dag.edges(data="lag")]
    elif isinstance(dag, pd.DataFrame) and "lag" in dag and "source" in dag:
        lags = list(dag["lag"])
    elif isinstance(dag, list | tuple | set):
        lags = [edge[2] for edge in dag if isinstance(edge, tuple) and len(edge) == 3]
    return int(pd.to_numeric(pd.Series([0, *lags], dtype=object), errors="coerce").max())


def _read(graph: Any, names: Sequence[Hashable], argument: str) -> pd.DataFrame:
    if isinstance(graph, nx.Graph):
        kind = {} if graph.is_directed() else {"kind": "---"}
        return pd.DataFrame([{**kind, **data, "source": a, "target": b} for a, b, data in graph.edges(data=True)])
    if isinstance(graph, pd.DataFrame):
        return _of_frame(graph, names, argument)
    if hasattr(inner := getattr(graph, "G", graph), "get_node_names"):
        return _of_causal_learn(inner, names, argument)
    rows = (
        graph.toarray() if issparse(graph) else np.asarray(graph) if isinstance(graph, np.ndarray) else as_list(graph)
    )
    if _is_matrix(rows, names):
        return _of_array(np.asarray(rows, float), names, argument)
    links = [as_list(row) for row in rows]
    if strange := [link for link in links if len(link) not in (2, 3)]:
        raise ValueError(f"{argument} must be {_FORMS}; got an item {listing(strange[0])}.")
    return pd.DataFrame([dict(zip(("source", "target", "lag"), link, strict=False)) for link in links])


def _is_matrix(rows: Any, names: Sequence[Hashable]) -> bool:
    """Two or three edges between columns named by integers are square too. Tuples, or a 2, tell them apart."""
    if isinstance(rows, np.ndarray) and rows.ndim == 3:
        return True
    if not len(rows) or any(len(as_list(row)) != len(rows) for row in rows):
        return False
    if not all(isinstance(cell, Real | np.bool_) for row in rows for cell in as_list(row)):
        return False
    if len(rows) not in (2, 3) or not all(cell in names for row in rows for cell in row[:2]):
        return True
    binary = np.isin(rows, (0, 1)).all() and not any(isinstance(row, tuple) for row in rows)
    return len(rows) == len(names) and bool(binary or (isinstance(rows, np.ndarray) and not np.diagonal(rows).any()))


def _by_position(count: int, names: Sequence[Hashable], argument: str) -> list[Hashable]:
    listed = [name for name in names if name != ROW_NUMBER or count == len(names)]
    if count != len(listed):
        raise ValueError(
            f"{argument} has {count} nodes without the table's names, and there are {len(listed)} variables. "
            "Give one for each, in the table's order, or use a DataFrame labelled with their names."
        )
    return listed


def _of_array(matrix: Array, names: Sequence[Hashable], argument: str) -> pd.DataFrame:
    """With three dimensions, [i, j, k] is the link from i to j at lag k."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{argument} must have the shape (variables, variables, lags + 1); got {matrix.shape}.")
    listed = _by_position(len(matrix), names, argument)
    if matrix.ndim == 2:
        return _of_matrix(matrix, [(name, 0) for name in listed], False, argument)
    square = np.zeros((matrix.size // len(matrix),) * 2)
    square[:, : len(matrix)] = matrix.transpose(2, 0, 1).reshape(-1, len(matrix))
    return _of_matrix(square, [(name, lag) for lag in range(matrix.shape[2]) for name in listed], True, argument)


def _of_frame(frame: pd.DataFrame, names: Sequence[Hashable], argument: str) -> pd.DataFrame:
    square = frame.shape[0] == frame.shape[1]
    labelled = square and set(frame.index) == set(frame.columns)
    if not labelled and ({"source", "target"} <= set(frame.columns) or not len(frame)):
        return frame
    if not (labelled or (square and isinstance(frame.index, pd.RangeIndex))):
        raise ValueError(f"{argument}: a table needs the columns source and target, or the same labels on both axes.")
    try:
        matrix = (frame.reindex(frame.columns) if labelled else frame).to_numpy(float)
    except (TypeError, ValueError):
        raise ValueError(f"{argument}: a table needs the columns source and target, or numbers alone.") from None
    if isinstance(frame.columns, pd.RangeIndex) and not set(frame.columns) <= set(names):
        return _of_array(matrix, names, argument)
    lagged = frame.columns.nlevels == 2 and not set(frame.columns) <= set(names)
    return _of_matrix(matrix, [label if lagged else (label, 0) for label in frame.columns], lagged, argument)


def _of_causal_learn(graph: Any, names: Sequence[Hashable], argument: str) -> pd.DataFrame:
    """Its nodes are named as `to_causal_learn` does, or else X1, X2, ... in the table's order."""
    texts = graph.get_node_names()
    known = {causal_learn_name(name, lag): (name, lag) for name in names for lag in range(len(texts))}
    if not known.keys() >= set(texts) and texts == [f"X{j + 1}" for j in range(len(texts))]:
        labels = [(name, 0) for name in _by_position(len(texts), names, argument)]
    else:
        labels = [known.get(text, (text, 0)) for text in texts]
    return _of_matrix(graph.graph, labels, any(lag for _, lag in labels), argument, marked=True)


def _of_matrix(
    matrix: Array, labels: list[tuple[Hashable, int]], lagged: bool, argument: str, marked: bool = False
) -> pd.DataFrame:
    """Entry [i, j] is not 0 for an arc from i to j, or it is causal-learn's code for the mark at i."""
    if np.isnan(matrix).any():
        raise ValueError(f"{argument} has missing entries. Write 0 where there is no edge.")
    present, values = matrix != 0, set(np.unique(matrix).tolist())
    symmetric = (present == present.T).all() and not present.diagonal().any()
    marked = marked or (
        symmetric and not values <= {0, 1} and (values <= {0, *_ENDPOINTS} or (matrix != matrix.T).any())
    )
    if marked and not values <= {0, *_ENDPOINTS}:
        raise ValueError(f"{argument}: a matrix of marks holds -1 for a tail, 1 for an arrowhead and 2 for a circle.")

    def rows() -> Iterator[tuple[Hashable, Hashable, str, int]]:
        for i, j in zip(*present.nonzero(), strict=True):
            (source, lag), (target, later) = labels[i], labels[j]
            if marked and lag >= later:
                yield source, target, f"{_ENDPOINTS[matrix[i, j]][0]}-{_ENDPOINTS[matrix[j, i]][1]}", lag - later
            elif not marked:
                yield source, target, "---" if present[j, i] and i != j else "-->", lag - later

    edges = pd.DataFrame(rows(), columns=["source", "target", "kind", "lag"])
    return edges if lagged else edges.drop(columns="lag")
