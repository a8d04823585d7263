"""A graph in columns, causes on the left, by Sugiyama's method. Lengths are in points.

The steps are those of Gansner, Koutsofios, North and Vo (1993): choose the columns, add a dummy node wherever an edge
passes through one, order each column so that few edges cross, and set the heights. Here a place is a box or a dummy
node, and a chain is the sequence of places that one edge passes through.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression, linprog

from kcipt_ci._utils.types import Array
from kcipt_ci.report import routing

_CLEAR = 7.0  # above and below a box
_HEIGHT_SWEEPS = 30
_LOOSE = 0.01  # the weight in `_heights` of a box in a tier that has no edge to another column
_STEEPEST = 3.0  # the steepest slope of an edge; columns move apart to keep to it
# More sweeps and more starts leave fewer crossings, and take longer.
_STARTS = 8
_ORDER_SWEEPS = 24  # from each start
_EFFORT = 40_000  # the budget for sweeps × places over all starts, so that a large graph gets fewer sweeps
_LEAST_SWEEPS = 4

_Stacks = list[list[int]]  # each column's places, from the top down


def arrange(
    halves: Array, chains: Sequence[Sequence[int]], tiers: Sequence[Sequence[int]] = ()
) -> tuple[Array, Array, list[Array]]:
    """Return the centres and half sizes of a connected graph's boxes, and a path for each chain of boxes.

    The chains must run from left to right without a cycle, or stay within one of the `tiers`. Each tier gets one
    column, in the order given. A box in a tier counts as connected even if it has no edge.
    """
    count = len(halves)
    if count == 1:
        return np.zeros((count, 2)), halves, []
    ways, column = _ways(chains, _columns(count, chains, tiers))
    graph = nx.empty_graph(len(column), nx.DiGraph)
    steps = [step for way in ways for step in pairwise(way)]
    graph.add_edges_from((a, b) for a, b in steps if column[a] != column[b])
    halves = np.vstack([halves, np.zeros((len(column) - count, 2))])
    halves[:, 1] = np.maximum(halves[:, 1], routing.port_heights(ways, column))
    y = _heights(graph, _order(graph, column), halves[:, 1] + _CLEAR * (np.arange(len(column)) < count))
    widths, climbs = np.zeros((2, column.max() + 1))
    np.maximum.at(widths, column, halves[:, 0] + routing.STUB)
    for a, b in graph.edges:
        climbs[column[b]] = max(climbs[column[b]], abs(y[a] - y[b]))
    gaps = np.maximum(20, climbs / _STEEPEST)
    gaps[1:] += routing.LOOP * np.isin(np.arange(column.max()), [column[a] for a, b in steps if column[a] == column[b]])
    x = np.cumsum(2 * widths + gaps) - widths
    centres = np.c_[x[column], -y]
    return centres[:count], halves[:count], routing.curves(ways, column, centres, halves)


def _columns(count: int, chains: Sequence[Sequence[int]], tiers: Sequence[Sequence[int]]) -> list[int]:
    """Minimise the total length of the steps, each of which must move at least one column to the right.

    The constraints are totally unimodular, so the simplex method ends at whole numbers. Presolving is off, because
    in SciPy 1.12 it calls some of these problems infeasible.
    """
    leader = {box: box for box in range(count)} | {box: tier[0] for tier in tiers for box in tier}
    ends = (map(leader.__getitem__, chain) for chain in [*chains, [tier[0] for tier in tiers]])
    graph = nx.empty_graph(count, nx.MultiDiGraph)
    graph.add_edges_from(steps := [(a, b) for chain in ends for a, b in pairwise(chain) if a != b])
    if not steps:
        return [0] * count
    lengths = nx.incidence_matrix(graph, range(count), oriented=True).T
    column = linprog(lengths.sum(0), -lengths, -np.ones(len(steps)), method="highs-ds", options={"presolve": False}).x
    column = column[list(leader.values())]
    return [round(each) for each in column - column.min()]


def _ways(chains: Sequence[Sequence[int]], box_columns: list[int]) -> tuple[list[list[int]], Array]:
    """Give each chain a new place in every column that it passes through. Return the chains and each place's column."""
    ways, column = [], list(box_columns)
    for chain in chains:
        way = [chain[0]]
        for a, b in pairwise(chain):
            passed = range(column[a] + 1, column[b])
            way += [*range(len(column), len(column) + len(passed)), b]
            column += passed
        ways.append(way)
    return ways, np.array(column)


def _order(graph: nx.DiGraph, column: Array) -> _Stacks:
    """Return the order with the fewest crossings among those tried."""
    left, right = ([list(side[place]) for place in graph] for side in (graph.pred, graph.succ))
    tried = (order for start in _starts(graph, column) for order in _sweeps(start, left, right))
    fewest, best = np.inf, []
    for stacks in islice(tried, max(_EFFORT // len(graph), _LEAST_SWEEPS)):
        if (crossings := _crossings(stacks, right)) < fewest:
            fewest, best = crossings, stacks
        if not fewest:
            break
    return best


def _starts(graph: nx.DiGraph, column: Array) -> Iterator[_Stacks]:
    """Yield the orders in which depth-first searches from several roots meet the places."""
    undirected = graph.to_undirected()
    for root in sorted({len(graph) * start // _STARTS for start in range(_STARTS)}):
        stacks: _Stacks = [[] for _ in range(column.max() + 1)]
        for place in dict.fromkeys([*nx.dfs_preorder_nodes(undirected, root), *nx.dfs_preorder_nodes(undirected)]):
            stacks[column[place]].append(place)
        yield stacks


def _sweeps(stacks: _Stacks, left: list[list[int]], right: list[list[int]]) -> Iterator[_Stacks]:
    """Sweep right and left in turn, and yield the order after each sweep.

    A sweep sorts each column by the mean rank of its neighbours in the column before, and then swaps adjacent places.
    """
    rank = _ranks(stacks)
    for sweep in range(_ORDER_SWEEPS):
        behind, in_turn = (right, stacks[::-1]) if sweep % 2 else (left, stacks)
        for stack in in_turn:
            mean = {p: sum(rank[q] for q in behind[p]) / len(behind[p]) for p in stack if behind[p]}
            moved = iter(sorted(mean, key=mean.__getitem__))
            stack[:] = [next(moved) if place in mean else place for place in stack]
            rank |= _ranks([stack])
        for stack in in_turn[::-1] + in_turn:
            _swap(stack, {p: [sorted(rank[q] for q in side[p]) for side in (left, right)] for p in stack})
            rank |= _ranks([stack])
        yield [stack.copy() for stack in stacks]


def _swap(stack: list[int], ends: dict[int, list[list[int]]]) -> None:
    """Move each place down, and then each up, past its neighbours in the column, wherever that adds no crossing.

    `ends` holds the sorted ranks of each place's neighbours, on the left and on the right.
    """

    def saved(upper: int, lower: int) -> int:
        return sum(
            bisect_left(theirs, end) + bisect_right(theirs, end) - len(theirs)
            for ours, theirs in zip(ends[upper], ends[lower], strict=True)
            for end in ours
        )

    for i in (*range(len(stack) - 1), *reversed(range(len(stack) - 1))):
        if saved(stack[i], stack[i + 1]) >= 0:
            stack[i], stack[i + 1] = stack[i + 1], stack[i]


def _ranks(stacks: _Stacks) -> dict[int, int]:
    return {place: rank for stack in stacks for rank, place in enumerate(stack)}


def _crossings(stacks: _Stacks, right: list[list[int]]) -> int:
    """An edge crosses each one that starts above it and ends below it."""
    rank, total = _ranks(stacks), 0
    for stack in stacks:
        above: list[int] = []
        for end in (end for place in stack for end in sorted(rank[other] for other in right[place])):
            total += len(above) - bisect_right(above, end)
            insort(above, end)
    return total


def _heights(graph: nx.DiGraph, stacks: _Stacks, room: Array) -> Array:
    """Keep the order, and move each place as near its neighbours as the sizes allow."""
    adjacent = nx.to_scipy_sparse_array(graph.to_undirected())
    parts = [(stack, adjacent[stack], np.cumsum(2 * room[stack]) - room[stack]) for stack in map(np.array, stacks)]
    y, degree = np.zeros(len(room)), np.maximum(adjacent.sum(1), _LOOSE)
    for stack, _, packed in parts:
        y[stack] = packed - packed.mean()
    for stack, neighbours, packed in (parts + parts[::-1]) * _HEIGHT_SWEEPS:
        wanted = neighbours @ y / degree[stack]
        y[stack] = packed + isotonic_regression(wanted - packed, weights=degree[stack]).x
    return y
