"""The skeleton of a time series. Every link ends at lag 0, so it is tested once for all its shifts in time.

In a deterministic system many sets of old values stand in for a true parent, and given any of them the parent looks
independent of its child. So a target's parents are first grown, strongest first, from the whole past. Only then are
PC's subsets tried, and only of those few.
"""

from collections.abc import Iterable

from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Nodes, Pair, pair
from kcipt_ci.search.log import Ledger, Skeleton, Test, test_of


def search(ledger: Ledger, knowledge: Knowledge, blank: set[int], same_time: bool, hidden_causes: bool) -> Skeleton:
    nodes, required = ledger.nodes, knowledge.required_pairs
    present = [variable for variable in range(len(nodes.names)) if variable not in blank]
    past = [nodes.at(variable, lag) for lag in range(1, nodes.max_lag + 1) for variable in present]
    growths = [_Growth(ledger, target, past, knowledge) for target in present]
    step = 0
    while active := [growth for growth in growths if not growth.finished]:
        ledger.run((test for growth in active for test in growth.next_tests()), f"depth {step}")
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
    _try_subsets(ledger, skeleton, {link for link in skeleton.links - required if link[0] not in exact}, hidden_causes)
    if same_time:
        _add_same_time_links(ledger, knowledge, skeleton, [target for target in present if target not in exact])
    return skeleton


class _Growth:
    """One target's parents, by interleaved growing and shrinking (Tsamardinos, Aliferis and Statnikov 2003)."""

    def __init__(self, ledger: Ledger, target: int, past: list[int], knowledge: Knowledge) -> None:
        self.ledger, self.target = ledger, target
        self.required = [source for source in past if knowledge.requires(source, target)]
        self.candidates = [source for source in past if not knowledge.forbids(source, target)]
        self.parents = list(self.required)
        self.untestable: list[int] = []
        self.visited: set[frozenset[int]] = set()
        self.finished = self.exact = False

    def _test(self, source: int) -> Test:
        others = [parent for parent in self.parents if parent != source]
        return test_of(source, self.target, others[: self.ledger.max_depth])

    def _probe(self, source: int) -> Test:
        """The target against itself: flagged if and only if the parents other than `source` determine it."""
        return (self.target, self.target), self._test(source)[1]

    def _determined_without(self, source: int) -> bool:
        return self.ledger.results[self._probe(source)].flag == "determined"

    def next_tests(self) -> Iterable[Test]:
        return [*map(self._test, self.candidates), *map(self._probe, [*self.parents, self.target])]

    def advance(self) -> None:
        """Drop the weakest parent that the others make needless, or else add the strongest candidate."""
        results, lag = self.ledger.results, self.ledger.nodes.lag
        self.visited.add(frozenset(self.parents))
        self.exact = self._determined_without(self.target)
        found = {source: results[self._test(source)] for source in self.candidates}
        optional = [parent for parent in self.parents if parent not in self.required]
        if self.exact:
            needless = list(filter(self._determined_without, optional))
        else:
            needless = [parent for parent in optional if found[parent].pvalue > self.ledger.alpha]
        # These keep their links but stay out of the set, where they would leave every other test without rows.
        self.untestable = [source for source in self.candidates if found[source].flag == "too few rows"]
        outside = [source for source in self.candidates if source not in self.parents + self.untestable]
        wanted = [source for source in outside if found[source].pvalue <= self.ledger.alpha]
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
        final, results = self._test(source), self.ledger.results
        if results[final].pvalue > self.ledger.alpha:
            return final
        return max((test for test in results if test[0] == final[0]), key=lambda test: results[test].pvalue)


def _try_subsets(ledger: Ledger, skeleton: Skeleton, links: set[Pair], hidden_causes: bool) -> None:
    """The target's own past stays in the set, since without it a persistent series leaves a test little power.

    With hidden causes it may be a collider, so then it is left out like any other parent.
    """
    nodes = ledger.nodes
    for depth in ledger.depths():
        around = skeleton.neighbours(len(nodes))
        own = {t: {p for p in around[t] if nodes.variable(p) == t and not hidden_causes} for t, _ in links}
        pools = {link: [around[link[0]] - own[link[0]]] for link in links & skeleton.links}
        always = {link: own[link[0]] for link in pools}
        if not ledger.thin(skeleton, pools, depth, always):
            break


def _add_same_time_links(ledger: Ledger, knowledge: Knowledge, skeleton: Skeleton, targets: list[int]) -> None:
    """Condition on the lagged parents of both ends and on subsets of same-time neighbours (as in Runge 2020)."""
    nodes = ledger.nodes
    lagged = [{node for node in around if nodes.lag(node)} for around in skeleton.neighbours(len(nodes))]
    skeleton.links.update((a, b) for a in targets for b in targets if a < b and not knowledge.excludes(a, b))

    for depth in ledger.depths():
        around = [{node for node in each if not nodes.lag(node)} for each in skeleton.neighbours(len(nodes))]
        links = [link for link in skeleton.links - knowledge.required_pairs if depth or not nodes.lag(link[1])]
        ends = {link: [end for end in link if not nodes.lag(end)] for link in links}
        pools = {link: [around[end] for end in ends[link]] for link in links}
        if not ledger.thin(
            skeleton, pools, depth, {link: set().union(*(lagged[e] for e in ends[link])) for link in links}
        ):
            break


def unroll(skeleton: Skeleton, nodes: Nodes) -> Skeleton:
    """Repeat the links and separating sets at every shift that fits the window, for orientation."""
    unrolled, count = Skeleton(set()), len(nodes)
    for shift in range(0, count, len(nodes.names)):
        unrolled.links.update((a + shift, b + shift) for a, b in skeleton.links if b + shift < count)
        for (a, b), sets in skeleton.separators.items():
            if b + shift < count:
                unrolled.separators[a + shift, b + shift] = [tuple(node + shift for node in given) for given in sets]
    return unrolled
