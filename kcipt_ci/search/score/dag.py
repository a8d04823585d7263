"""The best DAG, and how firmly the score holds each of its arcs."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain

import networkx as nx
import numpy as np

from kcipt_ci._utils.threads import one_thread
from kcipt_ci.graph import equivalence
from kcipt_ci.graph.nodes import Arc, Pair, pair
from kcipt_ci.search.progress import Progress
from kcipt_ci.search.score import lingam
from kcipt_ci.search.score.linear import LinearScore
from kcipt_ci.search.score.local import Fit, FlexibleScore
from kcipt_ci.search.score.orders import Order, OrderSearch, Score, mask_of
from kcipt_ci.search.score.terms import Terms

MARGIN = 5.0  # nats by which the best DAG must beat every DAG with an arc reversed: odds of 150 to 1
_SHAKES, _RIVAL_SHAKES = 5, 3  # of the order around each node; more seldom find a better one
_WIDENINGS, _WIDER_BY = 4, 2  # rounds in which each node gets up to so many more candidates


class Dag:
    """A DAG on the nodes of `terms` that has the `required` arcs, and otherwise only arcs that `may_cause` allows.

    For each (a, b) in `ordered`, it has no path from b to a.
    """

    def __init__(
        self,
        terms: Mapping[int, Terms],
        required: Iterable[Arc],
        may_cause: Callable[[int, int], bool],
        rng: np.random.Generator,
        ordered: Iterable[Arc] = (),
    ) -> None:
        self.score, self._may_cause, self._rng = FlexibleScore(terms), may_cause, rng
        self._required = {arc for arc in required if terms.keys() >= set(arc)}
        self._ordered = {arc for arc in ordered if terms.keys() >= set(arc)}
        self._known = self._graph(self._required | self._ordered)
        self._search = self._new_search(self.score)
        self._order = self._search.start(self._allowed_order(sorted(terms)))

    def parents(self, node: int) -> list[int]:
        return self._search.parents(self._order, node)

    def arcs(self) -> set[Arc]:
        return self._search.arcs(self._order)

    @one_thread()
    def family(self, node: int) -> Fit:
        """Return the fit of the node on its parents."""
        return self.score.fit(node, self.parents(node))

    @one_thread()
    def slight_links(self) -> set[Pair]:
        """Return the links that add under √n nats, which a wrong model can gain by chance (Vuong 1989)."""

        def gain(a: int, b: int) -> float:
            return self.family(b).score - self.score(b, [parent for parent in self.parents(b) if parent != a])

        return {pair(*arc) for arc in self.arcs() - self._required if gain(*arc) < self.score.n**0.5}

    def later(self, a: int, b: int) -> int:
        """Return one of the two that is no ancestor of the other. A node without parents counts as the earliest."""
        if self.parents(a) and self.parents(b):
            return max(a, b, key=self._order.places.__getitem__)
        return a if self.parents(a) else b

    @one_thread()
    def fit(self, links: Collection[Pair]) -> None:
        """Search among `links` alone."""
        self._search.allow(self._both_ways(links))
        self._order = self._search.improve(self._order, chain(*links), _SHAKES)

    @one_thread()
    def fit_widely(self, links: set[Pair], progress: Progress) -> None:
        """Search among `links`, those that the linear scores find, and those that the best DAG's noise points to.

        Normal scores straighten a warped link but bend a straight one, so the linear search runs on both scales.
        """
        with progress.bar("score", 2, "stage") as bar:
            orders, found = zip(*(self._fit_lines(links, scale) for scale in (1, 0)), strict=True)
            bar.update()
            links = links.union(*found)
            self._search.allow(self._both_ways(links))
            start = max((self._search.improve(order, (), 0) for order in orders), key=lambda order: order.score)
            self._order = self._widen(self._search, start, links, self._flexible_gains)
            self._try_lingam(links)
            bar.update()

    @one_thread()
    def drop(self, links: Collection[Pair]) -> None:
        self._search.forbid(self._both_ways(links))
        self._order = self._search.improve(self._order, chain(*links), 1)

    @one_thread()
    def firm_arcs(self, inflation: float, shields: Mapping[Pair, set[Pair]], progress: Progress) -> dict[Arc, float]:
        """Return the arcs that no DAG within `MARGIN` reverses, each with the margin by which it wins.

        Gains are first divided by `inflation`. The margin is infinite if the knowledge allows no DAG with the reverse.
        To reverse one of the links in `shields`, a rival may use the further candidates listed for it.
        """
        arcs = sorted(self.arcs(), key=lambda arc: (pair(*arc) in shields, arc))
        graph, enough = self._graph(arcs), self._order.score - MARGIN * inflation
        lines, loose = equivalence.reversible(graph), set[Arc]()
        margins, start = dict.fromkeys(arcs, np.inf), self._order
        lent = [arc for links in shields.values() for arc in self._both_ways(links) if not self._search.allows(*arc)]
        with progress.bar("directions", len(arcs), "edge") as bar:
            for a, b in arcs:
                if (a, b) not in loose and self._may_cause(b, a) and not nx.has_path(self._known, a, b):
                    if further := shields.get(pair(a, b)):
                        self._search.allow(self._both_ways(further))
                        start = self._search.start(start.nodes())
                    hints = [equivalence.order_with(graph, lines, b, a)] if lines.has_edge(a, b) else []
                    hints += [self._allowed_order(start.nodes(), (b, a))] if self._ordered else []
                    rival = self._search.best_with(start, (b, a), hints, _RIVAL_SHAKES, enough)
                    margins[a, b] = (self._order.score - rival.score) / inflation
                    if rival.score >= enough:
                        loose |= {(a, b)} if further else {(a, b), *(arc[::-1] for arc in self._search.arcs(rival))}
                bar.update()
        self._search.forbid(lent)  # or the best DAG would take back a link that a test has refused
        return {arc: margin for arc, margin in margins.items() if arc not in loose}

    def _fit_lines(self, links: set[Pair], scale: int) -> tuple[Order, set[Arc]]:
        linear = LinearScore(self.score.terms, scale)
        search = self._new_search(linear)

        def gains(order: Order) -> dict[int, dict[int, float]]:
            return {child: linear.gains(child, search.parents(order, child)) for child in order.places}

        blankets = {pair(node, other) for node in self.score.terms for other in linear.blanket(node)}
        order = self._widen(search, self._order, links | blankets, gains)
        return order, search.arcs(order)

    def _try_lingam(self, links: set[Pair]) -> None:
        """Search on from DirectLiNGAM's order, if its linear DAG already beats the best."""
        nearby = nx.power(nx.Graph(sorted(links)), 2)  # an effect that cancels joins two ends of a short path
        nodes = self._allowed_order(lingam.order(self.score.terms, nearby))
        search = self._new_search(LinearScore(self.score.terms, 0))
        search.allow(self._both_ways(nearby.edges))
        order = search.start(nodes)
        if sum(self.score(node, search.parents(order, node)) for node in nodes) > self._order.score + MARGIN:
            self._order = self._widen(self._search, order, search.arcs(order), self._flexible_gains)

    def _allowed_order(self, nodes: list[int], *arcs: Arc) -> list[int]:
        """Return the order nearest to that of `nodes` which the knowledge and the `arcs` allow."""
        return list(nx.lexicographical_topological_sort(self._graph([*self._known.edges, *arcs]), nodes.index))

    def _widen(
        self,
        search: OrderSearch,
        order: Order,
        links: Collection[Pair],
        gains: Callable[[Order], dict[int, dict[int, float]]],
    ) -> Order:
        for _ in range(_WIDENINGS):
            search.allow(self._both_ways(links))
            order, wider = search.improve(order, chain(*links), _SHAKES), []
            for child, gain in gains(order).items():
                new = [m for m in gain if gain[m] > 0 and not search.allows(m, child) and self._may_cause(m, child)]
                wider += [(m, child) for m in sorted(new, key=gain.__getitem__)[-_WIDER_BY:]]
            if not (links := wider):
                break
        return order

    def _flexible_gains(self, order: Order) -> dict[int, dict[int, float]]:
        """A node's noise depends on all its descendants, so they are passed over."""
        graph, gains = self._graph(self._search.arcs(order)), {}
        for child in graph:
            others = sorted(graph.nodes - nx.descendants(graph, child) - {child})
            gains[child] = self.score.gains(child, self._search.parents(order, child), others)
        return gains

    def _graph(self, arcs: Iterable[Arc]) -> nx.DiGraph:
        graph = nx.DiGraph()
        graph.add_nodes_from(self.score.terms)
        graph.add_edges_from(sorted(arcs))
        return graph

    def _new_search(self, score: Score) -> OrderSearch:
        required, earlier = (
            {child: mask_of(graph.pred[child]) for child in graph}
            for graph in map(self._graph, (self._required, self._ordered))
        )
        return OrderSearch(score, required, self._rng, earlier)

    def _both_ways(self, links: Iterable[Pair]) -> list[Arc]:
        known = (link for link in links if self.score.terms.keys() >= set(link))
        return [arc for link in known for arc in (link, link[::-1]) if self._may_cause(*arc)]
