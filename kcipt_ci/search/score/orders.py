"""Search over causal orders for the DAG with the highest score.

Given an order, each node takes its best parents among the candidates before it. A node is moved to its best place until
none gains (BOSS; Andrews et al. 2023), and the order is perturbed and climbed again (FLOP; Wienöbst et al. 2025). Only
a node's place among its own candidates matters, so a move costs the same however large the graph is. Sets of nodes are
bit masks.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass

import numpy as np

from kcipt_ci.search.progress import Progress
from kcipt_ci.search.score.parents import Parents, mask_of, members

# The penalty for each node that must come before another in the order, but does not.
_BROKEN = 1e9
_TIE = 1e-4
# A perturbation makes `_MOVED` moves, each of one node past at most `_FARTHEST` of its own neighbours.
_MOVED, _FARTHEST = 3, 5
# A node is moved no later in the order once it has over `_MANY_PARENTS` parents and the move loses over `_HOPELESS`
# nats. This saves time at a hub, which has dozens of places to try.
_MANY_PARENTS, _HOPELESS = 5, 50.0
_UNLIKELY = 6.0  # the sampler moves a node no further once the log odds of its place have fallen by this much


@dataclass
class Order:
    """A topological order. `places` holds each node's position as a number, and `before` its earlier candidates."""

    places: dict[int, float]
    before: dict[int, int]
    score: float

    def nodes(self) -> list[int]:
        return sorted(self.places, key=self.places.__getitem__)

    def copy(self) -> "Order":
        return Order(dict(self.places), dict(self.before), self.score)


class OrderSearch:
    """`required` maps each node to the parents that it must have, and `earlier` to nodes that must come before it.

    A node is moved no further along the order once the move loses more than `deepest_loss` nats.
    """

    def __init__(
        self,
        parents: Parents,
        required: Mapping[int, int],
        rng: np.random.Generator,
        earlier: Mapping[int, int] | None = None,
        progress: Progress | None = None,
        deepest_loss: float = math.inf,
    ) -> None:
        self._progress, self._deepest_loss = progress or Progress(), deepest_loss
        self._parents, self._rng, self._required = parents, rng, dict(required)
        self._earlier = dict.fromkeys(required, 0) | dict(earlier or {})
        self._allowed = dict(required)
        self.around: dict[int, list[int]] = {node: [] for node in required}
        self.allow((parent, child) for child, parents in required.items() for parent in members(parents))
        for node, others in self._earlier.items():
            for other in members(others):
                self._join(other, node)

    def allow(self, arcs: Iterable[tuple[int, int]]) -> None:
        for parent, child in sorted(arcs):
            self._allowed[child] |= 1 << parent
            self._join(parent, child)

    def allows(self, parent: int, child: int) -> bool:
        return bool(self._allowed[child] >> parent & 1)

    def forbid(self, arcs: Iterable[tuple[int, int]]) -> None:
        for parent, child in arcs:
            self._allowed[child] &= ~(1 << parent)

    def start(self, nodes: Iterable[int]) -> Order:
        places = {node: float(place) for place, node in enumerate(nodes)}
        before = {node: mask_of(m for m in self.around[node] if places[m] < places[node]) for node in places}
        return Order(places, before, sum(self._family(node, before[node])[0] for node in places))

    def parents(self, order: Order, node: int) -> list[int]:
        return members(self._family(node, order.before[node])[1])

    def arcs(self, order: Order) -> set[tuple[int, int]]:
        return {(parent, child) for child in order.places for parent in self.parents(order, child)}

    def improve(self, order: Order, centres: Iterable[int], perturbations: int) -> Order:
        """Climb, then perturb the order so many times around each of the `centres`."""
        order = self.start(order.nodes())
        self._climb(order, order.nodes())
        centres = sorted(order.places.keys() & centres) * perturbations
        for node in self._progress.each(centres, len(centres), "score", "move"):
            order = self._perturb(order, node)
        return order

    def best_with(self, order: Order, arc: tuple[int, int], hints: Iterable[list[int]]) -> Order:
        """Return the best order found that has the arc. The search starts near `order`, and from the `hints`."""
        parent, child = arc
        orders = [*hints, order.nodes()]
        if order.places[child] < order.places[parent]:
            # Either the parent moves up with its ancestors, or the child moves down with its descendants.
            orders[-1:] = (self._tuck(order, parent, child, forward) for forward in (False, True))
        usual = self._required[child]
        self._required[child] |= 1 << parent
        try:
            starts = [self.start(nodes) for nodes in orders]
            for start in starts:
                self._climb(start, [node for node, before in start.before.items() if before != order.before[node]])
            return self._perturb(self._perturb(max(starts, key=lambda start: start.score), parent), child)
        finally:
            self._required[child] = usual

    def so_far(self) -> "OrderSearch":
        """Return this search, limited to the families that it has scored."""
        other = copy(self)
        other._parents = self._parents.so_far()
        return other

    def sample(self, order: Order, temperature: float) -> Iterator[Order]:
        """Yield orders with probabilities ∝ exp(score / temperature), by Gibbs sampling (Friedman and Koller 2003).

        The places are uniform on (0, 1) beforehand. So a node falls between two neighbours with a probability
        ∝ (the gap between their places) · exp(gain / temperature).
        """
        order = self.start(order.nodes())
        order.places = {node: (place + 0.5) / len(order.places) for node, place in order.places.items()}
        while True:
            for node in sorted(order.places):
                neighbours, first, gains = self._slots(order, node, _UNLIKELY * temperature)
                bounds = [0.0, *map(order.places.__getitem__, neighbours), 1.0][first : first + len(gains) + 1]
                odds = np.log(np.diff(bounds)) + np.divide(gains, temperature)
                slot = int((odds + self._rng.gumbel(size=len(odds))).argmax())
                self._cross(order, node, neighbours, first + slot)
                order.places[node] = self._rng.uniform(bounds[slot], bounds[slot + 1])
            yield order.copy()

    def _join(self, a: int, b: int) -> None:
        if a not in self.around[b]:
            self.around[b].append(a)
            self.around[a].append(b)

    def _tuck(self, order: Order, first: int, second: int, forward: bool) -> list[int]:
        nodes = order.nodes()
        low, high = nodes.index(second), nodes.index(first)
        between, moved = nodes[low + 1 : high], [second if forward else first]
        for node in between if forward else between[::-1]:
            if any(m in self.parents(order, node) if forward else node in self.parents(order, m) for m in moved):
                moved.append(node)
        rest = [node for node in between if node not in moved]
        middle = [*rest, first, *moved] if forward else [*moved[::-1], second, *rest]
        return nodes[:low] + middle + nodes[high + 1 :]

    def _perturb(self, order: Order, centre: int) -> Order:
        """Move a few nodes on a random walk from `centre` to random places, climb, and keep the result unless worse."""
        trial, node, touched = order.copy(), centre, []
        for step, slot in self._rng.random((_MOVED, 2)).tolist():
            if neighbours := sorted(self.around[node], key=trial.places.__getitem__):
                now = trial.before[node].bit_count()
                slots = range(len(neighbours) + 1)[max(now - _FARTHEST, 0) : now + _FARTHEST + 1]
                touched += self._move(trial, node, neighbours, slots[int(slot * len(slots))])
                node = neighbours[int(step * len(neighbours))]
        self._climb(trial, touched)
        return trial if trial.score > order.score - _TIE else order

    def _climb(self, order: Order, nodes: Iterable[int]) -> None:
        """Move each of the `nodes` to its best place, and then each node that a move affects, until none gains."""
        queue = deque(dict.fromkeys(nodes))
        while queue:
            node = queue.popleft()
            neighbours, first, gains = self._slots(order, node, self._deepest_loss)
            if (best := max(gains)) > _TIE:
                changed = self._move(order, node, neighbours, first + gains.index(best))
                affected = dict.fromkeys(m for each in changed for m in (each, *self.around[each]))
                queue.extend([m for m in affected if m != node and m not in queue])

    def _slots(self, order: Order, node: int, deepest_loss: float) -> tuple[list[int], int, list[float]]:
        """Return the node's neighbours in order, the first slot among them that was tried, and each slot's gain."""
        self._progress.clock.check()
        neighbours, now = sorted(self.around[node], key=order.places.__getitem__), order.before[node].bit_count()
        earlier, later = (self._gains(order, node, m, deepest_loss) for m in (neighbours[:now][::-1], neighbours[now:]))
        return neighbours, now - len(earlier), [*earlier[::-1], 0.0, *later]

    def _gains(self, order: Order, node: int, crossed: list[int], deepest_loss: float) -> list[float]:
        """Return what the score gains as the node moves past each `crossed` neighbour in turn, until it is hopeless."""
        family, bit, own_before = self._family, 1 << node, order.before[node]
        gains, of_others = [], -family(node, own_before)[0]
        for other in crossed:
            own_before ^= 1 << other
            before = order.before[other]
            of_others += family(other, before ^ bit)[0] - family(other, before)[0]
            own, parents = family(node, own_before)
            gains.append(own + of_others)
            has_many_parents = before & bit and parents.bit_count() > _MANY_PARENTS
            if gains[-1] < -deepest_loss or (has_many_parents and gains[-1] < -_HOPELESS):
                break
        return gains

    def _move(self, order: Order, node: int, neighbours: list[int], slot: int) -> list[int]:
        """Put the node after the first `slot` of its neighbours, and return the nodes whose candidates changed."""
        places = order.places
        low = places[neighbours[slot - 1]] if slot else min(places.values()) - 2
        high = places[neighbours[slot]] if slot < len(neighbours) else max(places.values()) + 2
        places[node] = self._rng.uniform(low, high)  # at random, so that no two nodes share a place
        if high - low < _TIE:  # the places are about to run out of digits
            places.update([(m, float(place)) for place, m in enumerate(order.nodes())])
        return self._cross(order, node, neighbours, slot)

    def _cross(self, order: Order, node: int, neighbours: list[int], slot: int) -> list[int]:
        """Update the candidates and the score for such a move."""
        now = order.before[node].bit_count()
        crossed = neighbours[min(slot, now) : max(slot, now)]
        for each, flipped in [*((other, 1 << node) for other in crossed), (node, mask_of(crossed))]:
            order.score -= self._family(each, order.before[each])[0]
            order.before[each] ^= flipped
            order.score += self._family(each, order.before[each])[0]
        return [*crossed, node]

    def _family(self, child: int, before: int) -> tuple[float, int]:
        """Return the child's best score and parents among the nodes `before`.

        The score is lowered by `_BROKEN` for each node that must come before the child and does not.
        """
        among, required, late = before & self._allowed[child], self._required[child], self._earlier[child] & ~before
        if missing := required & ~among:
            return -_BROKEN * (missing.bit_count() + late.bit_count()), among
        score, parents = self._parents.best(child, among, required)
        return score - _BROKEN * late.bit_count(), parents
