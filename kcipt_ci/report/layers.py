"""A graph in columns, causes on the left, by Sugiyama's method. Lengths are in points."""

from collections.abc import Sequence
from itertools import pairwise

import networkx as nx
import numpy as np
from fast_sugiyama import from_edges
from scipy.optimize import isotonic_regression

from kcipt_ci._utils.types import Array
from kcipt_ci.report import routing

_CLEAR = 7.0  # above and below a box
_SWEEPS = 30
_STEEPEST = 3.0  # columns move apart until no edge climbs faster


def arrange(halves: Array, chains: Sequence[Sequence[int]]) -> tuple[Array, Array, list[Array]]:
    """Return the centres and half sizes of a connected graph's boxes, and a path for each chain of boxes.

    The chains must run forwards, without a cycle, and share no step.
    """
    count = len(halves)
    if not chains:
        return np.zeros((count, 2)), halves, []
    steps = [step for chain in chains for step in pairwise(chain)]
    ((places, _, _, arcs),) = from_edges(steps, vertex_spacing=1, dummy_vertices=True)
    # The library adds a place wherever an edge crosses a column.
    number = {place: i for i, place in enumerate(sorted(place for place, _ in places))}
    at = np.array([xy for _, xy in sorted(places)], float)
    graph = nx.DiGraph((number[a], number[b]) for a, b in arcs or ())
    between = {}
    for source in range(count):
        for first in graph.succ[source]:
            way = [first]
            while way[-1] >= count:
                way += graph.succ[way[-1]]
            between[source, way[-1]] = way
    ways = [[chain[0], *(place for step in pairwise(chain) for place in between[step])] for chain in chains]
    column = np.unique(-at[:, 1], return_inverse=True)[1]
    halves = np.vstack([halves, np.zeros((len(at) - count, 2))])
    halves[:, 1] = np.maximum(halves[:, 1], routing.port_heights(ways, column))
    y = _heights(graph, column, at[:, 0], halves[:, 1] + _CLEAR * (np.arange(len(at)) < count))
    widths, climbs = np.zeros((2, column.max() + 1))
    np.maximum.at(widths, column, halves[:, 0] + routing.STUB)
    for a, b in graph.edges:
        climbs[column[b]] = max(climbs[column[b]], abs(y[a] - y[b]))
    x = np.cumsum(2 * widths + np.maximum(20, climbs / _STEEPEST)) - widths
    centres = np.c_[x[column], -y]
    return centres[:count], halves[:count], routing.curves(ways, column, centres, halves)


def _heights(graph: nx.DiGraph, column: Array, order: Array, room: Array) -> Array:
    """The library's places are all one size. Keep its order, and move each as near its neighbours as sizes allow."""
    adjacent = nx.to_scipy_sparse_array(graph.to_undirected(), range(len(column)))
    stacks = [np.flatnonzero(column == c)[order[column == c].argsort(kind="stable")] for c in range(column.max() + 1)]
    parts = [(stack, adjacent[stack], np.cumsum(2 * room[stack]) - room[stack]) for stack in stacks]
    y, degree = order * 3 * routing.PORT, adjacent.sum(1)
    for stack, neighbours, packed in (parts + parts[::-1]) * _SWEEPS:
        wanted = neighbours @ y / degree[stack]
        y[stack] = packed + isotonic_regression(wanted - packed, weights=degree[stack]).x
    return np.asarray(y)
