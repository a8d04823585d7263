"""The best DAG, and its rivals."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain, islice, permutations
from typing import NamedTuple

import networkx as nx
import numpy as np

from kcipt_ci._utils.threads import one_thread
from kcipt_ci.graph import equivalence
from kcipt_ci.graph.nodes import Arc, Pair, pair
from kcipt_ci.search.progress import Progress
from kcipt_ci.search.score import lingam
from kcipt_ci.search.score.linear import LinearScore
from kcipt_ci.search.score.local import Fit, FlexibleScore
from kcipt_ci.search.score.orders import Order, OrderSearch
from kcipt_ci.search.score.parents import Parents, ScreenedParents, mask_of, members

MARGIN = 5.0  # nats by which one DAG clearly beats another: odds of 150 to 1
# How many times the order is perturbed around each node, as in iterated local search: in a first search, and in a later
# one after a few candidates have been added. Further perturbations seldom find a better order.
_PERTURBATIONS, _AFTER_WIDENING = 2, 1
# Under the flexible score, a node is moved no further along the order once the move loses more than this many nats. The
# linear and rough scores have no such limit, so they find the distant moves. A higher limit fits more families, and
# seldom finds a better order.
_DEEPEST_LOSS = 15.0
# The candidate parents are widened in up to `_WIDENINGS` rounds, each of which gives a node up to `_WIDER_BY` more.
_WIDENINGS, _WIDER_BY = 4, 2
# The log-likelihoods of wrong models differ by chance on the scale of √n (Vuong 1989), so orders are sampled at a
# temperature of `_TEMPERATURE` · √n. The first `_BURN_IN` of the sweeps over the nodes are left out.
_TEMPERATURE, _BURN_IN, _SWEEPS = 0.2, 10, 130


class Rivals(NamedTuple):
    """What other DAGs say of the best one.

    Attributes
    ----------
    margins
        For each arc, the nats by which the best DAG found with it beats the best with its reverse. The margin is
        infinite if the knowledge allows no DAG with the reverse.
    dags
        The DAGs of a sample of orders that score nearly as well.
    """

    margins: dict[Arc, float]
    dags: list[nx.DiGraph]


class Dag:
    """A DAG on the nodes of the `score` that has the `required` arcs, and otherwise only arcs that `may_cause` allows.

    For each (a, b) in `ordered`, it has no path from b to a.
    """

    def __init__(
        self,
        score: FlexibleScore,
        required: Iterable[Arc],
        may_cause: Callable[[int, int], bool],
        rng: np.random.Generator,
        ordered: Iterable[Arc] = (),
        progress: Progress | None = None,
    ) -> None:
        self.score, self._may_cause, self._rng, terms = score, may_cause, rng, score.terms
        self._progress = progress or Progress()
        self._required = {arc for arc in required if terms.keys() >= set(arc)}
        self._ordered = {arc for arc in ordered if terms.keys() >= set(arc)}
        self._known = self._graph(self._required | self._ordered)
        self._parents = ScreenedParents(self.score, self.score.rough)
        self._search = self._new_search(self._parents, _DEEPEST_LOSS)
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
    def gain(self, a: int, b: int) -> float:
        """Return what the edge between the two adds to the score."""
        parents = self.parents(child := self.later(a, b))
        return self.score(child, parents) - self.score(child, [m for m in parents if m not in (a, b)])

    def later(self, a: int, b: int) -> int:
        """Return one of the two that is no ancestor of the other. A node without parents counts as the earliest."""
        if self.parents(a) and self.parents(b):
            return max(a, b, key=self._order.places.__getitem__)
        return a if self.parents(a) else b

    @one_thread()
    def fit(self, links: Collection[Pair]) -> None:
        """Add the `links` to the candidate arcs, and continue the search without looking for further candidates."""
        self._order = self._with_links(self._order, links, _PERTURBATIONS)

    @one_thread()
    def fit_widely(self, related: Mapping[int, Collection[int]]) -> None:
        """Search among the arcs that quicker scores find, and those that a score test of the DAG's noise suggests.

        Normal scores straighten a linear relation between monotonically transformed variables, but bend one that is
        linear on the columns' own scales. So the linear search runs on both scales. The rough score, which can fit
        curves, also looks for each node's parents among the nodes that are `related` to it.
        """
        are_alike = all(each.scales[0] is each.scales[1] for each in self.score.terms.values())
        starts = [self._fit_lines(scale) for scale in ((1,) if are_alike else (1, 0))]
        orders, found = zip(*starts, self._fit_curves(related, starts), strict=True)
        links = {pair(*arc) for arcs in found for arc in arcs}
        self._search.allow(self._both_ways(links))
        start = max((self._search.improve(order, (), 0) for order in orders), key=lambda order: order.score)
        self._order = self._widen(start, links)
        self._try_lingam(links)

    @one_thread()
    def drop(self, links: Collection[Pair]) -> None:
        self._search.forbid(self._both_ways(links))
        self._order = self._checked(self._search.improve(self._order, chain(*links), 1))

    @one_thread()
    def rivals(self, among: Collection[int], inflation: float = 1.0, skipped: Collection[Pair] = ()) -> Rivals:
        """Compare the DAG with others, which may have other edges too.

        Any arc a → b can be reversed if a and b are given each other's parents (Shachter 1986), so the rivals may use
        all such links `among` some nodes. They may not link the parents of an exact function, since it could then be
        solved for any of them. Gains are first divided by `inflation`. The `skipped` links get no margin.
        """
        search, arcs = self._search, self.arcs()
        links = {(parent, end) for a, b in arcs for parent in self.parents(a) + self.parents(b) for end in (a, b)}
        for node in sorted({b for _, b in arcs}):
            links.difference_update(permutations(self.parents(node), 2) if self.family(node).is_exact else ())
        further = [
            arc for arc in self._both_ways((a, b) for a, b in links if a != b and a in among) if not search.allows(*arc)
        ]
        search.allow(further)
        start = search.improve(self._order, (), 0)
        margins = self._margins(start, sorted(arc for arc in arcs if pair(*arc) not in skipped))
        sampler = search.so_far()  # by now it has scored the families that turn each arc round
        sampled = islice(sampler.sample(start, _TEMPERATURE * inflation * self.score.n**0.5), _BURN_IN, _SWEEPS)
        dags = [self._graph(sampler.arcs(order)) for order in sampled]
        search.forbid(further)  # or the best DAG would take back a link that a test has refused
        return Rivals({arc: margin / inflation for arc, margin in margins.items()}, dags)

    def _margins(self, start: Order, arcs: list[Arc]) -> dict[Arc, float]:
        """Return the best score found with each arc, less the best found with its reverse, or else 0."""
        search, graph = self._search, self._graph(self._search.arcs(start))
        lines, best = equivalence.reversible(graph), dict.fromkeys(graph.edges, start.score)
        for link in self._progress.each(arcs, len(arcs), "directions", "edge"):
            for a, b in (link, link[::-1]):
                if not graph.has_edge(a, b) and self._may_cause(a, b) and not nx.has_path(self._known, b, a):
                    hints = [equivalence.order_with(graph, lines, a, b)] if lines.has_edge(a, b) else []
                    hints += [self._allowed_order(start.nodes(), (a, b))] if self._ordered else []
                    found = search.best_with(start, (a, b), hints)
                    for arc in ((a, b), *search.arcs(found)):
                        best[arc] = max(best.get(arc, -np.inf), found.score)
        return {(a, b): max(best.get((a, b), start.score) - best.get((b, a), -np.inf), 0.0) for a, b in arcs}

    def _fit_lines(self, scale: int) -> tuple[Order, set[Arc]]:
        linear = LinearScore(self.score.terms, scale)
        search, order = self._new_search(Parents(linear)), self._order
        links = [(other, node) for node in self.score.terms for other in linear.blanket(node)]
        for _ in range(_WIDENINGS):
            search.allow(self._both_ways(links))
            order = search.improve(order, chain(*links), _PERTURBATIONS)
            gains = {child: linear.gains(child, search.parents(order, child)) for child in order.places}
            if not (links := self._most_promising(gains, search.allows)):
                break
        return order, search.arcs(order)

    def _fit_curves(
        self, related: Mapping[int, Collection[int]], starts: list[tuple[Order, set[Arc]]]
    ) -> tuple[Order, set[Arc]]:
        rough, links = self._parents.rough, set[Arc]().union(*(arcs for _, arcs in starts))
        for node in self.score.terms:
            among = mask_of(other for other in related.get(node, ()) if other in self.score.terms)
            links.update((other, node) for other in members(rough.best(node, among, 0)[1]))
        search = self._new_search(rough)
        search.allow(self._both_ways(links))
        start = max((search.improve(order, (), 0) for order, _ in starts), key=lambda order: order.score)
        order = search.improve(start, chain(*links), _PERTURBATIONS)
        return order, search.arcs(order)

    def _try_lingam(self, links: set[Pair]) -> None:
        """Search on from DirectLiNGAM's order, if its linear DAG already beats the best."""
        # An edge whose effect cancels that of a short path joins the path's ends, so try pairs two links apart too.
        nearby = nx.power(nx.Graph(sorted(links)), 2)
        nodes = self._allowed_order(lingam.order(self.score.terms, nearby))
        search = self._new_search(Parents(LinearScore(self.score.terms, 0)))
        search.allow(self._both_ways(nearby.edges))
        order = search.start(nodes)
        if sum(self.score(node, search.parents(order, node)) for node in nodes) > self._order.score + MARGIN:
            self._order = self._widen(order, search.arcs(order))

    def _allowed_order(self, nodes: list[int], *arcs: Arc) -> list[int]:
        """Return the order nearest to that of `nodes` which the knowledge and the `arcs` allow."""
        return list(nx.lexicographical_topological_sort(self._graph([*self._known.edges, *arcs]), nodes.index))

    def _widen(self, order: Order, links: Collection[Pair]) -> Order:
        """Search with the `links` as candidates too, then with any new ones that a score test of the noise finds."""
        for perturbations in (_PERTURBATIONS, *[_AFTER_WIDENING] * (_WIDENINGS - 1)):
            order = self._with_links(order, links, perturbations)
            if not (links := self._most_promising(self._flexible_gains(order), self._search.allows)):
                break
        return order

    def _with_links(self, order: Order, links: Collection[Pair], perturbations: int) -> Order:
        self._search.allow(self._both_ways(links))
        order = self._checked(self._search.start(order.nodes()))
        return self._checked(self._search.improve(order, chain(*links), perturbations))

    def _checked(self, order: Order) -> Order:
        """Check each node's parents with the full score, and climb again while the rough score hid a better choice."""
        search = self._search
        while True:
            graph, missed = self._graph(search.arcs(order)), False
            for child in graph:
                barred = nx.descendants(graph, child).union(a for a, b in self._required if b == child)
                among = (node for node in search.around[child] if search.allows(node, child) and node not in barred)
                missed |= self._parents.check(child, mask_of(graph.pred[child]), mask_of(among))
            if not missed:
                return order
            order = search.improve(order, (), 0)

    def _most_promising(self, gains: Mapping[int, Mapping[int, float]], tried: Callable[[int, int], bool]) -> list[Arc]:
        arcs = []
        for child, gain in gains.items():
            new = [m for m in gain if gain[m] > 0 and not tried(m, child) and self._may_cause(m, child)]
            arcs += [(m, child) for m in sorted(new, key=gain.__getitem__)[-_WIDER_BY:]]
        return arcs

    def _flexible_gains(self, order: Order) -> dict[int, dict[int, float]]:
        """Return, for each child, the score test's gain for each node that might become a further parent.

        The child's descendants are left out, since they depend on its noise without being its causes.
        """
        graph, gains = self._graph(self._search.arcs(order)), {}
        for child in graph:
            others = sorted(graph.nodes - nx.descendants(graph, child) - {child, *graph.pred[child]})
            gains[child] = self.score.gains(child, self._search.parents(order, child), others)
        return gains

    def _graph(self, arcs: Iterable[Arc]) -> nx.DiGraph:
        graph = nx.DiGraph()
        graph.add_nodes_from(self.score.terms)
        graph.add_edges_from(sorted(arcs))
        return graph

    def _new_search(self, parents: Parents, deepest_loss: float = np.inf) -> OrderSearch:
        required, earlier = (
            {child: mask_of(graph.pred[child]) for child in graph}
            for graph in map(self._graph, (self._required, self._ordered))
        )
        return OrderSearch(parents, required, self._rng, earlier, self._progress, deepest_loss)

    def _both_ways(self, links: Iterable[Pair]) -> list[Arc]:
        known = (link for link in links if self.score.terms.keys() >= set(link))
        return [arc for link in known for arc in (link, link[::-1]) if self._may_cause(*arc)]
