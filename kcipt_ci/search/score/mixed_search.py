"""Climb from a DAG to the mixed graph with the highest score, and measure what a change of each edge would lose.

A DAG fits p → a ↔ b either with a cancelling edge p → b, which undoes p → a → b, or by putting a too early, so that its
causes become its effects. One kind of move repairs each case. In the first, one or two arcs into a node become ↔, and
the cancelling edges are dropped. In the second, one or two of a node's later neighbours become its sources: its earlier
neighbours, as in `MixedGraph`.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain, combinations, product

import networkx as nx
import numpy as np

from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array
from kcipt_ci.graph import equivalence
from kcipt_ci.graph.mixed import MixedGraph, closure
from kcipt_ci.graph.nodes import Arc, Pair, pair
from kcipt_ci.search.progress import Progress
from kcipt_ci.search.score.noise import NoiseScore

HIDDEN_COST = 1.0  # nats for each ↔, so that a DAG wins a tie
_TIE = 1e-3
# These two limits only save time. Two nonadjacent nodes are not tried as the ends of a collider if the dependence of
# their noises exceeds `_DEPENDENT` · log n. A move that gives a node a new source and loses more than `_HOPELESS` · √n
# nats is not searched for cancelling edges to drop.
_DEPENDENT, _HOPELESS = 1.5, 2


@dataclass(frozen=True)
class Limits:
    """What the search may do. `may_join` says whether a → b, or if its last argument is True a ↔ b, is allowed."""

    may_join: Callable[[int, int, bool], bool]
    kept: Collection[Pair]
    allows: Callable[[MixedGraph], bool]


@dataclass(frozen=True)
class Losses:
    """For each edge, the smallest loss of score among the moves that make it a → b, and among those that make it ↔.

    The loss is ∞ if there is no such move.
    """

    as_arc: defaultdict[Arc, float]
    as_shared: defaultdict[Pair, float]


class MixedSearch:
    """`graph` is the best so far, and every gain is measured from it."""

    @one_thread()
    def __init__(self, score: NoiseScore, graph: MixedGraph, limits: Limits) -> None:
        self._score, self._limits = score, limits
        # Log-likelihoods of wrong models differ on this scale by chance. A move that loses more is not followed up.
        self._near = math.sqrt(score.n)
        self._adopt(graph)

    @one_thread()
    def climb(self, progress: Progress) -> None:
        queue = deque(self.graph.sources)
        for _ in progress.each(range(len(queue)), len(queue), "hidden causes", "variable"):
            self._visit(queue)
        for a, b in self._dependent_noises():
            if not self.graph.is_adjacent(a, b):
                ways = product(((a, b), (b, a)), (False, True))
                self._take_best(filter(None, (self._joined(self.graph, *arc, way) for arc, way in ways)), queue)
        while queue:
            self._visit(queue)

    @one_thread()
    def losses(self) -> Losses:
        found = Losses(defaultdict(lambda: math.inf), defaultdict(lambda: math.inf))
        for other in (other for node in self.graph.sources for other in self._moves(node)):
            loss = -self._gain(other)
            for b in other.edited:
                for a, shared in other.sources[b].items():
                    if not shared:
                        found.as_arc[a, b] = min(found.as_arc[a, b], loss)
                    # If a has no sources, it is its own noise, and a ↔ b is the same model as a → b.
                    elif other.sources[a]:
                        found.as_shared[pair(a, b)] = min(found.as_shared[pair(a, b)], loss)
        return found

    def _adopt(self, graph: MixedGraph) -> None:
        self.graph = MixedGraph(graph.sources)
        self._values = {node: self._value(graph, node) for node in graph.sources}
        self._ordering = nx.DiGraph({node: list(sources) for node, sources in graph.sources.items()}).reverse()
        self._reversible = equivalence.reversible(self._ordering)
        self._followers: dict[int, set[int]] = defaultdict(set)
        for a, b in ((a, b) for b, sources in graph.sources.items() for a in sources if sources[a]):
            self._followers[a].add(b)

    def _value(self, graph: MixedGraph, node: int) -> float:
        return self._score(self._score.family(graph, node)) - HIDDEN_COST * sum(graph.sources[node].values())

    def _gain(self, graph: MixedGraph) -> float:
        """Return the score of `graph` less that of the best graph so far.

        A change of a node's sources changes its noise, so the nodes that are fitted on that noise are scored again too.
        """
        changed = closure(graph.edited, self._followers.__getitem__)
        return sum(self._value(graph, node) - self._values[node] for node in sorted(changed))

    def _visit(self, queue: deque[int]) -> None:
        self._take_best(self._moves(queue.popleft()), queue)

    def _take_best(self, graphs: Iterable[MixedGraph], queue: deque[int]) -> None:
        better = [graph for graph in graphs if self._gain(graph) > _TIE and self._limits.allows(graph)]
        if best := max(better, key=self._gain, default=None):
            self._adopt(best)
            around = (m for node in best.edited for m in (node, *best.sources[node], *best.later_neighbours(node)))
            queue.extend(sorted(set(around).difference(queue)))

    def _moves(self, node: int) -> Iterator[MixedGraph]:
        graph = self.graph
        sources, later = graph.sources[node], graph.later_neighbours(node)
        yield from (graph.without(source, node) for source in sources if self._may_drop(source, node))
        moves = [self._redrawn(graph, node, {source: not shared}) for source, shared in sources.items()]
        siblings = (both for both in combinations(graph.parents(node), 2) if graph.is_adjacent(*both))
        moves += [self._redrawn(graph, node, dict.fromkeys(both, True)) for both in siblings]
        yield from filter(None, moves)
        turns = [self._turned(node, turned) for size in (1, 2) for turned in combinations(later, size)]
        for move in chain(*turns, filter(None, (self._equivalent(other, node) for other in later))):
            yield move
            if self._gain(move) > -self._near:  # the node has a new noise, which others may follow
                yield from filter(None, (self._redrawn(move, m, {node: True}) for m in move.later_neighbours(node)))

    def _equivalent(self, a: int, b: int) -> MixedGraph | None:
        """Turn the edge between the two into a → b, and with it all that must turn to keep the same independences."""
        if not self._reversible.has_edge(a, b):
            return None
        place = {node: i for i, node in enumerate(equivalence.order_with(self._ordering, self._reversible, a, b))}
        turned = [(second, first) for first, second in self._ordering.edges if place[first] > place[second]]
        graph: MixedGraph | None = reduce(lambda graph, arc: graph.without(*arc), turned, self.graph)
        for arc in turned:
            graph = graph and self._joined(graph, *arc, self.graph.is_shared(*arc))
        return graph

    def _turned(self, node: int, turned: tuple[int, ...]) -> Iterator[MixedGraph]:
        """Make later neighbours sources of the node. Two that are not adjacent must then be independent."""
        graph = self.graph
        for other in turned:
            graph = graph.without(node, other)
        for other in turned:
            graph = self._without_cancelling_edges(graph, other, [node])
        if len(turned) == 2 and not graph.is_adjacent(*turned):
            first, second = (self._score.probes(self._score.family(graph, other)) for other in turned)
            if self._dependence(first @ second.T) > _DEPENDENT * math.log(self._score.n):
                return
        for kinds in product((False, True), repeat=len(turned)):
            if move := self._redrawn(graph, node, dict(zip(turned, kinds, strict=True))):
                yield move

    def _redrawn(self, graph: MixedGraph, node: int, sources: dict[int, bool]) -> MixedGraph | None:
        """Return the graph with these sources for the node, each mapped to whether its edge is ↔, or None if barred.

        An edge that becomes ↔ may make cancelling edges needless, and one that stops being ↔ may need them added.
        """
        for source, shared in sources.items():
            if not (joined := self._joined(graph, source, node, shared)):
                return None
            graph = joined
        if self._gain(graph) > -_HOPELESS * self._near or sources.keys() <= self.graph.sources[node].keys():
            graph = self._without_cancelling_edges(graph, node, sources)
        for source in [m for m, shared in sources.items() if not shared and self.graph.is_shared(m, node)]:
            graph = self._with_cancelling_edges(graph, node, source)
        return graph

    def _without_cancelling_edges(self, graph: MixedGraph, node: int, through: Collection[int]) -> MixedGraph:
        """Drop the node's sources that are adjacent to a node of `through`, one at a time while the score rises."""

        def smaller(graph: MixedGraph) -> Iterator[MixedGraph]:
            for source in graph.sources[node]:
                near = source not in through and any(graph.is_adjacent(source, other) for other in through)
                if near and self._may_drop(source, node):
                    yield graph.without(source, node)

        return self._greedy(graph, smaller)

    def _with_cancelling_edges(self, graph: MixedGraph, node: int, parent: int) -> MixedGraph:
        """Make the sources of `parent` sources of the node too, one at a time while the score rises."""

        def larger(graph: MixedGraph) -> Iterator[MixedGraph]:
            new = {m: shared for m, shared in graph.sources[parent].items() if not graph.is_adjacent(m, node)}
            for source, shared in new.items():
                if move := self._joined(graph, source, node, shared) or self._joined(graph, source, node, not shared):
                    yield move

        return self._greedy(graph, larger)

    def _greedy(self, graph: MixedGraph, steps: Callable[[MixedGraph], Iterable[MixedGraph]]) -> MixedGraph:
        while (best := max([graph, *steps(graph)], key=self._gain)) is not graph:
            graph = best
        return graph

    def _joined(self, graph: MixedGraph, a: int, b: int, shared: bool) -> MixedGraph | None:
        return graph.with_edge(a, b, shared) if self._limits.may_join(a, b, shared) else None

    def _may_drop(self, a: int, b: int) -> bool:
        return pair(a, b) not in self._limits.kept

    def _dependent_noises(self) -> list[Pair]:
        """Return the pairs that a score test shows worth an edge, the most dependent first."""
        nodes = list(self.graph.sources)
        probes = np.vstack([self._score.probes(self._score.family(self.graph, node)) for node in nodes])
        gains = self._dependence((probes @ probes.T).reshape(len(nodes), 2, len(nodes), 2).swapaxes(1, 2))
        found = np.argwhere(np.triu(gains, 1) > math.log(self._score.n)).tolist()
        return [(nodes[i], nodes[j]) for i, j in sorted(found, key=lambda ends: -gains[tuple(ends)])]

    def _dependence(self, products: Array) -> Array:
        """Return (n/2) Σ r², over the correlations r of two noises' probes."""
        return np.asarray((products**2).sum((-2, -1)) / (2 * self._score.n))
