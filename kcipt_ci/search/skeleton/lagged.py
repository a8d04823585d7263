"""The skeleton of a time series. Every link ends at lag 0, so it is tested once for all its shifts in time.

In a deterministic system many sets of old values stand in for a true parent, and given any of them the parent looks
independent of its child. So a target's parents are first grown, strongest first, from the whole past. Only then are
PC's subsets tried, and only of those few.
"""

from collections.abc import Iterable

import networkx as nx

from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.log import Log, Test, test_of
from kcipt_ci.search.skeleton import fci
from kcipt_ci.search.skeleton.levels import Sets, Skeleton


def search(log: Log, knowledge: Knowledge, variables: list[int], same_time: bool) -> Skeleton:
    nodes, required = log.nodes, knowledge.required_pairs
    past = [nodes.at(variable, lag) for lag in range(1, nodes.max_lag + 1) for variable in variables]
    growths = [_Growth(log, target, past, knowledge) for target in variables]
    step = 0
    while active := [growth for growth in growths if not growth.finished]:
        log.run((test for growth in active for test in growth.next_tests()), f"depth {step}")
        for growth in active:
            growth.advance()
        step += 1

    skeleton = Skeleton(set(required))
    for growth in growths:
        kept = {*growth.parents, *growth.untestable}
        skeleton.links.update(pair(growth.target, source) for source in kept)
        for source in set(growth.candidates) - kept:
            skeleton.separate(*growth.separation(source))
    exact = {growth.target for growth in growths if growth.exact}
    _try_subsets(log, knowledge, skeleton, {link for link in skeleton.links - required if link[0] not in exact})
    if same_time:
        _add_same_time_links(log, knowledge, skeleton, [target for target in variables if target not in exact])
    if knowledge.hidden_causes:
        blankets = _blankets(skeleton, {growth.target: growth.parents for growth in growths if not growth.exact})
        fci.prune(
            log, knowledge, skeleton, {link: Sets([blankets.get(end, ()) for end in link]) for link in skeleton.links}
        )
    return skeleton


class _Growth:
    """One target's parents, by interleaved growing and shrinking (Tsamardinos, Aliferis and Statnikov 2003)."""

    def __init__(self, log: Log, target: int, past: list[int], knowledge: Knowledge) -> None:
        self.log, self.target = log, target
        self.required = [source for source in past if knowledge.requires(source, target)]
        self.candidates = [source for source in past if not knowledge.excludes(source, target)]
        self.parents = list(self.required)
        self.untestable: list[int] = []
        self.visited: set[frozenset[int]] = set()
        self.finished = self.exact = False

    def _test(self, source: int) -> Test:
        others = [parent for parent in self.parents if parent != source]
        return test_of(source, self.target, others[: self.log.max_depth])

    def _probe(self, source: int) -> Test:
        """The target against itself: flagged if and only if the parents other than `source` determine it."""
        return (self.target, self.target), self._test(source)[1]

    def _determined_without(self, source: int) -> bool:
        return self.log.results[self._probe(source)].flag == "determined"

    def next_tests(self) -> Iterable[Test]:
        return [*map(self._test, self.candidates), *map(self._probe, [*self.parents, self.target])]

    def advance(self) -> None:
        """Drop the weakest parent that the others make needless, or else add the strongest candidate."""
        results, lag = self.log.results, self.log.nodes.lag
        self.visited.add(frozenset(self.parents))
        self.exact = self._determined_without(self.target)
        found = {source: results[self._test(source)] for source in self.candidates}
        optional = [parent for parent in self.parents if parent not in self.required]
        if self.exact:
            needless = list(filter(self._determined_without, optional))
        else:
            needless = [parent for parent in optional if found[parent].pvalue > self.log.alpha]
        # These keep their links but stay out of the set, where they would leave every other test without rows.
        self.untestable = [source for source in self.candidates if found[source].flag == "too few rows"]
        outside = [source for source in self.candidates if source not in self.parents + self.untestable]
        wanted = [source for source in outside if found[source].pvalue <= self.log.alpha]
        # Where old and recent values serve equally, the recent ones are the direct causes.
        needless.sort(key=lambda source: (found[source].pvalue, lag(source)), reverse=True)
        wanted.sort(key=lambda source: (found[source].pvalue, lag(source)))
        moves = [[parent for parent in self.parents if parent != source] for source in needless]
        moves += [[*self.parents, source] for source in wanted]
        move = next((parents for parents in moves if frozenset(parents) not in self.visited), None)
        self.finished = move is None
        self.parents = self.parents if move is None else move

    def separation(self, source: int) -> Test:
        """Return the test that keeps `source` out: the one given the final parents, unless that move only cycles."""
        final, results = self._test(source), self.log.results
        if results[final].pvalue > self.log.alpha:
            return final
        return max((test for test in results if test[0] == final[0]), key=lambda test: results[test].pvalue)


def _try_subsets(log: Log, knowledge: Knowledge, skeleton: Skeleton, links: set[Pair]) -> None:
    """The target's own past stays in the set, since without it a persistent series leaves a test little power.

    With hidden causes it may be a collider, so then it is left out like any other parent.
    """
    nodes = log.nodes
    for depth in log.depths():
        around = nodes.neighbours(skeleton.links)
        own = {t: {p for p in around[t] if nodes.variable(p) == t and not knowledge.hidden_causes} for t, _ in links}
        sets = {(t, source): Sets([around[t] - own[t]], own[t]) for t, source in links & skeleton.links}
        if not skeleton.prune(log, sets, depth):
            break


def _add_same_time_links(log: Log, knowledge: Knowledge, skeleton: Skeleton, targets: list[int]) -> None:
    """Condition on the lagged parents of both ends and on subsets of same-time neighbours (as in Runge 2020)."""
    nodes = log.nodes
    past = {t: set(filter(nodes.lag, around)) for t, around in nodes.neighbours(skeleton.links).items()}
    skeleton.links.update((a, b) for a in targets for b in targets if a < b and not knowledge.excludes(a, b))
    for depth in log.depths():
        around = nodes.neighbours(link for link in skeleton.links if not nodes.lag(link[1]))
        sets = {
            link: Sets([around[end] for end in ends], set().union(*(past[end] for end in ends)))
            for link in skeleton.links - knowledge.required_pairs
            for ends in [[end for end in link if not nodes.lag(end)]]
            if depth or len(ends) == 2
        }
        if not skeleton.prune(log, sets, depth):
            break


def _blankets(skeleton: Skeleton, grown: dict[int, list[int]]) -> dict[int, set[int]]:
    """Return a superset of each target's Markov blanket in the window, which holds a set for every separable link.

    Possible-D-Sep would miss nodes that are joined to the target only through the past beyond the window.
    """
    present = nx.Graph(skeleton.links).subgraph(grown).copy()
    present.add_nodes_from(grown)
    return {
        target: component.union(*(grown[member] for member in component))
        for component in nx.connected_components(present)
        for target in component
    }
