"""Colliders by a qualified majority (between Ramsey, Spirtes and Zhang 2006, and Colombo and Maathuis 2014).

With a and c nonadjacent, a *-* b *-* c is a collider if hardly any set that separates them holds b, and no collider if
nearly all do. Otherwise it is ambiguous, and neither it nor any rule through it sets a mark.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import combinations

from kcipt_ci.graph.marks import ARROW, TAIL, MarkedGraph, arrowheads
from kcipt_ci.graph.nodes import Arc, Pair, pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.runner import Given, test_of
from kcipt_ci.search.skeleton import budget
from kcipt_ci.search.skeleton.levels import Sets, Skeleton

Triple = tuple[int, int, int]
Vote = tuple[Pair, int]  # a pair, and the node that its separating sets may hold

# More than this share of the separating sets must agree. Requiring unanimity would lose arrows, since one of many sets
# disagrees by chance. A bare majority would draw more arrows the wrong way round.
_MAJORITY = 0.75
# A pair that is already separated is tested given sets of at most `_LARGER_BY` more nodes than its smallest separating
# set, and only at sizes that have at most `_MOST_SETS` sets. Higher limits would take hours around a hub, and the
# further tests would have little power.
_LARGER_BY, _MOST_SETS = 2, 200
# The most edges in a path that `Separators._nearby` follows. With 1 the arrows are less accurate; more only cost time.
_PATH_LENGTH = 2
# A separating set clearly needs a node if the p-value without that node is at most this, and no further sets are then
# tried. A higher value would settle more triples on that one test.
_NEEDED = 1e-3


def majority(sets: Iterable[Collection[Hashable]], node: Hashable) -> bool | None:
    """Return True if nearly all the separating sets hold the node, False if hardly any does, and otherwise None."""
    votes = [node in given for given in sets]
    if max(votes.count(True), votes.count(False)) <= _MAJORITY * len(votes):
        return None
    return votes.count(True) > votes.count(False)


class Separators:
    """Says whether the sets that separate two nodes hold a third. Only `variables` have values to test."""

    def __init__(self, graph: MarkedGraph, skeleton: Skeleton, log: Log, variables: Iterable[int]) -> None:
        self._graph, self._skeleton, self._log, self._variables = graph, skeleton, log, set(variables)
        self.surveyed: set[Pair] = set()
        self._polled: set[Vote] = set()

    def survey(self, triples: Iterable[Triple]) -> None:
        """Learn whether the sets that separate each a and c hold b, among the subsets of either end's neighbours."""
        nodes, known = self._graph.nodes, self._skeleton.separators
        triples = [(a, b, c) for a, b, c in triples if self._variables.issuperset(map(nodes.variable, (a, c)))]
        links = {link for a, _, c in triples if nodes.has_columns((link := pair(*nodes.latest(a, c)))[1])}
        votes = {(pair(a, c), b) for a, b, c in triples if not nodes.max_lag and pair(a, c) in known}
        self._poll(sorted(votes - self._polled))
        self._polled |= votes
        unpolled = links - self.surveyed - {link for link, _ in votes}
        sets = {link: self._sets(link).allowed(self._graph.knowledge, link) for link in unpolled}
        self.surveyed |= sets.keys()
        for depth in self._log.depths():
            sets = {link: s for link, s in sets.items() if link not in known or self._is_near(link, s, depth)}
            if not self._skeleton.prune(self._log, sets, depth, "colliders, depth"):
                break

    def _poll(self, votes: list[Vote]) -> None:
        """Test only the sets that could overturn what a pair's best separating set says of b, until one does.

        The first set to be tried is the best set with b added or left out. Most of these tests find a clear dependence,
        and such tests are cheap. In a crowded level, the sets that were tried so far decide.
        """
        log, skeleton = self._log, self._skeleton
        best = {link: log.best(link, skeleton.separators[link]) for link, _ in votes}
        flipped = {(link, b): test_of(*link, set(best[link]) ^ {b}) for link, b in votes}
        flipped = {vote: test for vote, test in flipped.items() if self._may_run(*test)}
        skeleton.run(log, flipped.values(), "colliders")
        needed = {
            (link, b)
            for (link, b), test in flipped.items()
            if b in best[link] and log.is_dependent(test) and log.pvalue(*test) <= _NEEDED
        }
        pools = {(link, b): self._nearby(link, b, best[link]) for link, b in votes if (link, b) not in needed}
        for depth in log.depths():
            pools = {
                (link, b): sets
                for (link, b), sets in pools.items()
                if self._majority(link, b) is (b in best[link]) and self._is_near(link, sets, depth)
            }
            counts = {vote: sets.size(vote[0], depth) for vote, sets in pools.items()}
            for vote in budget.crowded(log, counts, depth):
                del pools[vote]
            opposing = {
                test
                for (link, b), sets in pools.items()
                for test in sets.tests(link, depth, log.max_depth)
                if (b in test[1]) != (b in best[link])
            }
            skeleton.run(log, opposing, f"colliders, depth {depth}")
            if not pools:
                break

    def _may_run(self, link: Pair, given: Given) -> bool:
        return len(given) in self._log.depths() and self._graph.knowledge.may_condition_on(link, given) == set(given)

    def _nearby(self, link: Pair, b: int, best: Given) -> Sets:
        """Return the sets of each end's neighbours that are in `best`, or lie near b or the other end.

        A neighbour of one end can matter only if a path leads from it to b or to the other end. Long paths carry little
        dependence, so only those of up to `_PATH_LENGTH` edges count.
        """
        around, pools = self._graph.around, []
        for end, other in (link, link[::-1]):
            reached = {b, other}
            for _ in range(_PATH_LENGTH):
                reached = reached.union(*(around[node] for node in reached)) - {end}
            pools.append(around[end] & reached.union(best))
        return Sets(pools).allowed(self._graph.knowledge, link)

    def _is_near(self, link: Pair, sets: Sets, depth: int) -> bool:
        smallest = min(len(set(given).difference(sets.always)) for given in self._skeleton.separators[link])
        return depth <= smallest + _LARGER_BY and sets.size(link, depth) <= _MOST_SETS

    def _sets(self, link: Pair) -> Sets:
        """Return the conditioning sets to try for a pair: the subsets of either end's neighbours.

        Without hidden causes the lagged parents can stay in every set, where they reduce the effect of autocorrelation
        on the tests (Runge 2020).
        """
        graph, lag = self._graph, self._graph.nodes.lag
        if graph.hidden_causes:
            return Sets([set(filter(graph.nodes.has_columns, graph.around[end])) for end in link])
        around = [graph.around[end] for end in link if not lag(end)]
        past = {node for each in around for node in each if lag(node)}
        return Sets([each - past for each in around], past)

    def contain(self, a: int, c: int, node: int) -> bool | None:
        """Return whether the sets that separate a and c hold `node`, or None if they disagree or there are none."""
        shift = a - self._graph.nodes.latest(a, c)[0]
        link, node = pair(a - shift, c - shift), node - shift
        tried = link in self.surveyed or (link, node) in self._polled
        return self._majority(link, node) if tried and self._graph.nodes.has_columns(node) else None

    def _majority(self, link: Pair, node: int) -> bool | None:
        return majority(self._skeleton.separators.get(link, ()), node)

    def passes(self, a: int, b: int, c: int) -> bool:
        """Return whether a *-* b *-* c is unshielded and known to be no collider, so that b causes a or c."""
        graph = self._graph
        if not graph.is_unshielded(a, b, c):
            return False
        return TAIL in (graph.mark(b, a), graph.mark(b, c)) or self.contain(a, c, b) is True


def orient(graph: MarkedGraph, separators: Separators) -> None:
    triples = list(_undecided(graph))
    separators.survey(triples)
    graph.colliders = {(a, b, c) for a, b, c in triples if separators.contain(a, c, b) is False}
    graph.settle((arrowheads(b, a, c) for a, b, c in graph.colliders), "collider")


def orient_by_past(graph: MarkedGraph, separators: Separators, preferred: Collection[Arc]) -> None:
    """Direct a link within one step by a collider a → b ← c with a lagged c, if no score has `preferred` a direction.

    Colliders at both its ends say nothing of a link's direction.
    """
    ordered = ((min(a, c), b, max(a, c)) for a, b, c in _undecided(graph))
    triples = [(a, b, c) for a, b, c in ordered if graph.nodes.lag(c) and not {(a, b), (b, a)} & {*preferred}]
    separators.survey(triples)
    found = {(a, b, c) for a, b, c in triples if separators.contain(a, c, b) is False}
    graph.colliders = {(a, b, c) for a, b, c in found if (b, a) not in {each[:2] for each in found}}
    graph.settle((arrowheads(b, a, c) for a, b, c in graph.colliders), "collider")


def _undecided(graph: MarkedGraph) -> Iterator[Triple]:
    """Yield the unshielded triples whose marks so far do not say whether they collide, each at its latest shift."""
    for b, around in graph.around.items():
        for a, c in combinations(around, 2):
            if not graph.nodes.lag(min(a, b, c)) and graph.is_unshielded(a, b, c):
                marks = {graph.mark(b, a), graph.mark(b, c)}
                if TAIL not in marks and marks != {ARROW}:
                    yield a, b, c
