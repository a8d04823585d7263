"""Colliders by a qualified majority (between Ramsey, Spirtes and Zhang 2006, and Colombo and Maathuis 2014).

With a and c nonadjacent, a *-* b *-* c is a collider if hardly any set that separates them holds b, and no collider if
nearly all do. Otherwise it is ambiguous, and neither it nor any rule through it sets a mark.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations

from kcipt_ci.graph.marks import ARROW, TAIL, MarkedGraph, arrowheads
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.log import Log, test_of
from kcipt_ci.search.skeleton.levels import Sets, Skeleton

Triple = tuple[int, int, int]

# Among many sets, unanimity fails by chance and loses arrows. A bare majority reverses two thirds more of them.
MAJORITY = 0.75
# For a pair that is separated already: how much larger sets are tried, and how many of one size. More would take hours
# around a hub, and have little power.
_LARGER_BY, _MOST_SETS = 2, 200


class Separators:
    """Says whether the sets that separate two nodes hold a third. Only `variables` have values to test."""

    def __init__(self, graph: MarkedGraph, skeleton: Skeleton, log: Log, variables: Iterable[int]) -> None:
        self._graph, self._skeleton, self._log, self._variables = graph, skeleton, log, set(variables)
        self.surveyed: set[Pair] = set()
        self._settled: set[tuple[Pair, int]] = set()

    def survey(self, triples: Iterable[Triple]) -> None:
        """Learn whether the sets that separate each a and c hold b.

        Unless one contrast settles that, the pair is tested given the subsets of either end's neighbours.
        """
        nodes, known = self._graph.nodes, self._skeleton.separators
        triples = [(a, b, c) for a, b, c in triples if self._variables.issuperset(map(nodes.variable, (a, c)))]
        doubtful = triples if nodes.max_lag else self._contrast(triples)
        links = {link for a, _, c in doubtful if nodes.has_columns((link := pair(*nodes.latest(a, c)))[1])}
        sets = {link: self._sets(link) for link in links - self.surveyed}
        self.surveyed |= links

        def is_near(link: Pair, depth: int) -> bool:
            return depth <= min(map(len, known[link])) + _LARGER_BY and sets[link].size(link, depth) <= _MOST_SETS

        for depth in self._log.depths():
            sets = {link: s for link, s in sets.items() if link not in known or is_near(link, depth)}
            if not self._skeleton.prune(self._log, sets, depth, "colliders, depth"):
                break

    def _contrast(self, triples: list[Triple]) -> list[Triple]:
        """Add b to the best set that separates a and c, or take it out. Return the triples that this leaves in doubt."""
        import os
        log, known, flipped = self._log, self._skeleton.separators, {}
        for a, b, c in triples:
            if (link := pair(a, c)) in known and link not in self.surveyed:
                best = max(sorted(known[link]), key=lambda given: log.results[link, given].pvalue)
                if len(given := set(best) ^ {b}) in log.depths():
                    flipped[a, b, c] = test_of(a, c, given)
        self._skeleton.run(log, flipped.values(), "colliders")
        for (a, b, c), test in flipped.items():
            result = log.results[test]
            if not result.flag and result.pvalue <= min(float(os.environ.get("CLEAR",1e-4)), log.alpha):
                self._settled.add((pair(a, c), b))
        return [(a, b, c) for a, b, c in triples if (pair(a, c), b) not in self._settled]

    def _sets(self, link: Pair) -> Sets:
        """Without hidden causes the lagged parents can stay in every set, where they calm the series (Runge 2020)."""
        graph, lag = self._graph, self._graph.nodes.lag
        if graph.hidden_causes:
            return Sets([set(filter(graph.nodes.has_columns, graph.around[end])) for end in link])
        around = [graph.around[end] for end in link if not lag(end)]
        past = {node for each in around for node in each if lag(node)}
        return Sets([each - past for each in around], past)

    def hold(self, a: int, c: int, node: int) -> bool | None:
        """Return whether the sets that separate a and c hold `node`, or None if they disagree or there are none."""
        shift = a - self._graph.nodes.latest(a, c)[0]
        link, node = pair(a - shift, c - shift), node - shift
        votes = [node in given for given in self._skeleton.separators.get(link, ())]
        tried = (link in self.surveyed or (link, node) in self._settled) and self._graph.nodes.has_columns(node)
        if not tried or max(votes.count(True), votes.count(False)) <= MAJORITY * len(votes):
            return None
        return votes.count(True) > votes.count(False)

    def passes(self, a: int, b: int, c: int) -> bool:
        """Return whether a *-* b *-* c is unshielded and known to be no collider, so that b causes a or c."""
        graph = self._graph
        unshielded = a != c and c not in graph.around[a]
        return unshielded and (TAIL in (graph.mark(b, a), graph.mark(b, c)) or self.hold(a, c, b) is True)


def orient(graph: MarkedGraph, separators: Separators) -> None:
    triples = list(_undecided(graph))
    separators.survey(triples)
    graph.settle((arrowheads(b, a, c) for a, b, c in triples if separators.hold(a, c, b) is False), "collider")


def _undecided(graph: MarkedGraph) -> Iterator[Triple]:
    """Yield the unshielded triples whose marks so far do not say whether they collide, each at its latest shift."""
    for b, around in graph.around.items():
        for a, c in combinations(around, 2):
            if not graph.nodes.lag(min(a, b, c)) and c not in graph.around[a]:
                marks = {graph.mark(b, a), graph.mark(b, c)}
                if TAIL not in marks and marks != {ARROW}:
                    yield a, b, c
