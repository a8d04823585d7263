"""One DAG from a table of arrows and open edges, without lags."""

from collections.abc import Iterable, Sequence, Set
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from kcipt_ci.graph.edges import direction

# The width of the beam search that runs when new colliders cannot be avoided. In a large graph, a wider beam would find
# a DAG with fewer new colliders, but take longer.
_BEAM_WIDTH = 64


class Extension(NamedTuple):
    """A DAG, and how its open edges were directed.

    Attributes
    ----------
    followed
        The arcs that follow their edge's leaning.
    overruled
        The arcs that run against it, because of a cycle or the tiers.
    picked
        The arcs whose edge had no leaning.
    colliders
        The nodes at which the picked arcs make a new collider.
    against_tiers
        The ends of the paths of arrows that lead to an earlier tier.
    """

    dag: nx.DiGraph
    followed: list[tuple[Any, Any]]
    overruled: list[tuple[Any, Any]]
    picked: list[tuple[Any, Any]]
    colliders: list[Any]
    against_tiers: list[tuple[Any, Any]]


def extend(names: Sequence[Any], edges: pd.DataFrame, tiers: Iterable[Iterable[Any]] = ()) -> Extension:
    """Direct every edge so that the graph is a DAG. The given arrows must have no cycle.

    The arrows are kept first, then the order of the tiers, and then each open edge's leaning (its likelier direction)
    from the most confident down, each as far as no cycle results. The remaining edges are directed so as to make no new
    collider, if that is possible.
    """
    node = {name: j for j, name in enumerate(names)}
    links = []
    for row, source, target in zip(edges.to_dict("records"), edges["source"], edges["target"], strict=True):
        way = direction(row)
        a, b = node[source], node[target]
        links.append((way, (b, a) if way.way < 0 else (a, b)))
    links.sort(key=lambda link: (link[0].precedence, link[1]))
    arrows, order = [arc for way, arc in links if not way.is_open], _Order(len(names))
    for a, b in arrows:
        order.put(a, [b])
    against: list[tuple[int, int]] = []
    later: list[int] = []
    for tier in reversed([[node[name] for name in tier] for tier in tiers]):
        against += [(b, a) for a in tier for b in order.put(a, later)]
        later += tier
    followed, overruled = [], []
    for a, b in (arc for way, arc in links if way.leans):
        if order.put(a, [b]):
            overruled.append((b, a))
        else:
            followed.append((a, b))
    arcs = [*arrows, *followed, *overruled]
    picked, colliders = _Sinks(order, arcs, [line for way, line in links if not way.way]).direct()

    def named(pairs: list[tuple[int, int]]) -> list[tuple[Any, Any]]:
        return [(names[a], names[b]) for a, b in sorted(pairs)]

    dag = nx.DiGraph()
    dag.add_nodes_from(names)
    dag.add_edges_from(named(arcs + picked))
    at = [names[j] for j in sorted(colliders)]
    return Extension(dag, named(followed), named(overruled), named(picked), at, named(against))


class _Order:
    """A partial order of the nodes. `before[a, b]` says that a comes before b, or is b."""

    def __init__(self, count: int) -> None:
        self.before = np.eye(count, dtype=bool)

    def put(self, first: int, later: list[int]) -> list[int]:
        """Put one node before others. Return those that come before it already, and so stay there."""
        free = [node for node in later if not self.before[node, first]]
        self.before[self.before[:, first].copy()] |= self.before[free].any(0)
        return [node for node in later if self.before[node, first]]


class _Way(NamedTuple):
    """A state of the beam search: the nodes removed so far, and those left.

    `cost` counts the new colliders, which lie at the nodes `colliders`.
    """

    cost: int
    left: frozenset[int]
    removed: list[int]
    colliders: list[int]


class _Sinks:
    """Directs the undirected edges (`lines`) by removing, one by one, a node that may be a sink (Dor and Tarsi 1992).

    Removing a node never keeps another from being removed, so an orientation without a new collider is found if there
    is one. Otherwise a beam search looks for the orientation with the fewest.
    """

    def __init__(self, order: _Order, arcs: list[tuple[int, int]], lines: list[tuple[int, int]]) -> None:
        self._later = [set(np.flatnonzero(row).tolist()) - {node} for node, row in enumerate(order.before)]
        self._lines: list[set[int]] = [set() for _ in self._later]
        self._around: list[set[int]] = [set() for _ in self._later]
        for near, links in ((self._lines, lines), (self._around, [*arcs, *lines])):
            for a, b in links:
                near[a].add(b)
                near[b].add(a)

    def direct(self) -> tuple[list[tuple[int, int]], list[int]]:
        """Return the lines as arcs, and the nodes at which they make a new collider."""
        nodes = frozenset(range(len(self._later)))
        ways, finished = [self._go_on(_Way(0, nodes, [], []))], []
        while ways:
            finished += [way for way in ways if not way.left]
            steps = [
                (way.cost + self._new_colliders(node, way.left), len(way.left), i, node)
                for i, way in enumerate(ways)
                for node in way.left
                if self._is_sink(node, way.left)
            ]
            cheapest: dict[frozenset[int], _Way] = {}
            for cost, _, i, node in sorted(steps)[:_BEAM_WIDTH]:
                _, left, removed, colliders = ways[i]
                way = self._go_on(_Way(cost, left - {node}, [*removed, node], [*colliders, node]))
                cheapest.setdefault(way.left, way)
            ways = list(cheapest.values())
        best = min(finished, key=lambda way: way.cost)
        place = {node: i for i, node in enumerate(best.removed)}
        return [(a, b) for b in nodes for a in self._lines[b] if place[a] > place[b]], best.colliders

    def _go_on(self, way: _Way) -> _Way:
        """Remove nodes for as long as that makes no new collider."""
        left, removed = set(way.left), list(way.removed)
        while True:
            sinks = (node for node in sorted(left) if self._is_sink(node, left))
            if (sink := next((node for node in sinks if not self._new_colliders(node, left)), None)) is None:
                return way._replace(left=frozenset(left), removed=removed)
            left.remove(sink)
            removed.append(sink)

    def _is_sink(self, node: int, left: Set[int]) -> bool:
        return self._later[node].isdisjoint(left)

    def _new_colliders(self, sink: int, left: Set[int]) -> int:
        lines, pairs = self._lines[sink], combinations(self._around[sink] & left, 2)
        return sum(b not in self._around[a] and (a in lines or b in lines) for a, b in pairs)
