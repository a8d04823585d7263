"""The edges that an adjacency matrix holds."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kcipt_ci._utils.types import Array

_ENDPOINTS = {-1: "--", 1: "<>", 2: "oo"}  # causal-learn's codes, written at the left and at the right of an edge


class Edge(NamedTuple):
    source: Any
    target: Any
    kind: str = "-->"
    lag: Any = None


class Drawing(NamedTuple):
    """A graph's edges as they were given, unchecked and perhaps repeated.

    If the nodes have no names, `unnamed` counts them and the edges hold their positions. `max_lag` is the longest lag
    that a matrix has rows for. `latents` are the nodes that the graph declares unobserved, and `adjusted` those that
    it wants adjusted for. In a graph that `is_ancestral`, an arrow may have a hidden cause beside it. In one that
    `has_feedback`, arcs both ways are a cycle, and not an undirected edge.
    """

    edges: list[Edge]
    unnamed: int | None = None
    max_lag: int = 0
    latents: frozenset[Any] = frozenset()
    is_ancestral: bool = False
    adjusted: frozenset[Any] = frozenset()
    has_feedback: bool = False


def read_unlabelled(cells: Any, argument: str, marked: bool = False) -> Drawing:
    """With three dimensions, [i, j, k] is the link from i to j at lag k."""
    try:
        matrix = np.asarray(cells, float)
    except (TypeError, ValueError):
        raise ValueError(
            f"{argument}: a matrix holds a number in every cell. Write 0 where there is no edge."
        ) from None
    count = len(matrix)
    if matrix.ndim > 3 or matrix.shape[1] != count:
        raise ValueError(f"{argument} must have the shape (variables, variables, lags + 1); got {matrix.shape}.")
    lagged = matrix.ndim == 3
    labels = [(j, lag) for lag in range(matrix.shape[2] if lagged else 1) for j in range(count)]
    if lagged:
        matrix = np.pad(matrix.transpose(2, 0, 1).reshape(-1, count), [(0, 0), (0, len(labels) - count)])
    return read_labelled(matrix, labels, lagged, argument, marked)._replace(unnamed=count)


def read_tigramite(marks: Array, argument: str) -> Drawing:
    """Entry [i, j, k] is the edge from i at lag k to j, written like "-->". At lag 0 it is there from both ends.

    An x is a mark on which the tests conflict. Without hidden causes, "o-o" is an undirected edge.
    """
    if marks.shape[0] != marks.shape[1]:
        raise ValueError(f"{argument} must have the shape (variables, variables, lags + 1); got {marks.shape}.")
    edges = []
    for i, j, lag in np.argwhere(marks != "").tolist():
        kind = str(marks[i, j, lag]).replace("x", "o")
        both = {"+->": ["-->", "<->"], "<-+": ["<--", "<->"]}  # an arrow with a hidden cause beside it
        edges += [Edge(i, j, each, lag) for each in both.get(kind, [kind])]
    if {edge.kind for edge in edges} <= {"-->", "<--", "o-o"}:
        edges = [edge._replace(kind=edge.kind.replace("o", "-")) for edge in edges]
    return Drawing(edges, unnamed=len(marks), max_lag=marks.shape[2] - 1)


def read_labelled(
    matrix: Array, labels: Sequence[tuple[Hashable, int]], lagged: bool, argument: str, marked: bool = False
) -> Drawing:
    """Read a matrix whose `labels` are (name, lag).

    A non-zero entry [i, j] is an arc from i to j. If the matrix is `marked`, or its values show that it is, the entry
    is instead causal-learn's code for the mark at i.
    """
    if np.isnan(matrix).any():
        raise ValueError(f"{argument} has missing entries. Write 0 where there is no edge.")
    present, values = matrix != 0, set(np.unique(matrix).tolist())
    entries = [(i, j, labels[i][1] - labels[j][1]) for i, j in zip(*present.nonzero(), strict=True)]
    if (present == present.T).all() and not present.diagonal().any():
        coded = not values <= {0, 1} and (values <= {0, *_ENDPOINTS} or (matrix != matrix.T).any())
        marked = marked or coded or any(lag < 0 for *_, lag in entries)  # no arc points back in time
    if marked and not values <= {0, *_ENDPOINTS}:
        raise ValueError(f"{argument}: a matrix of marks holds -1 for a tail, 1 for an arrowhead and 2 for a circle.")
    edges = []
    for i, j, lag in entries:
        if not marked or lag > 0 or (lag == 0 and i <= j):
            kind = f"{_ENDPOINTS[matrix[i, j]][0]}-{_ENDPOINTS[matrix[j, i]][1]}" if marked else "-->"
            edges.append(Edge(labels[i][0], labels[j][0], kind, lag if lagged else None))
    lags = [lag for _, lag in labels] or [0]
    return Drawing(edges, max_lag=int(max(lags) - min(lags)))
