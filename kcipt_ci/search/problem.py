"""What a search is asked for, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from kcipt_ci._utils.findings import Finding
from kcipt_ci.citest.result import UNINFORMATIVE, Result
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import ARROW, MarkedGraph
from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.runner import Given, Test, test_of
from kcipt_ci.search.skeleton import lagged
from kcipt_ci.search.skeleton.levels import Skeleton


@dataclass(frozen=True)
class Outcome:
    """What one search found. `candidates` are the pairs that its skeleton kept or separated.

    `others` maps each edge to the other nodes that may be direct causes of its effect, or of either end if the edge is
    open. If the search had to stop, `is_finished` is False and `others` is empty. `older` are the links that
    were found at lags which are not reported. `varying` has the slopes, in words, of the links that differ by context.
    """

    alpha: float
    graph: MarkedGraph
    skeleton: Skeleton
    results: dict[Test, Result]
    notes: list[Finding]
    candidates: frozenset[Pair]
    others: dict[Pair, Given]
    is_finished: bool = True
    older: frozenset[Pair] = frozenset()
    varying: Mapping[Pair, str] = field(default_factory=dict)

    @cached_property
    def weakest(self) -> dict[Pair, Test]:
        """For each link, the informative test with the largest p-value, which is the link's own p-value.

        While a time series' parents grow, a link can look independent until another parent is held fixed. So in a time
        series, a link that any test found dependent gets its `deciding` test instead.
        """
        largest = {test[0]: test for test in sorted(self._informative, key=self._pvalue)}
        return largest | self.deciding if self.graph.nodes.max_lag else largest

    @cached_property
    def restoring(self) -> dict[Pair, Test]:
        """For each link of a table that was kept although a test separated it, the last test to find it dependent."""
        if self.graph.nodes.max_lag:
            return {}
        separated = {test[0] for test in self._informative if self._pvalue(test) > self.alpha}
        return {test[0]: test for test in self._dependent if test[0] in separated}

    @cached_property
    def deciding(self) -> dict[Pair, Test]:
        """For each link, the test that justifies keeping it.

        That is its `restoring` test if it has one, and otherwise the significant test with the largest p-value.
        """
        return {test[0]: test for test in sorted(self._dependent, key=self._pvalue)} | self.restoring

    @cached_property
    def _informative(self) -> list[Test]:
        """The links' tests, in the order in which the search last asked for them."""
        links = self.graph.links
        return [test for test, result in self.results.items() if test[0] in links and result.flag not in UNINFORMATIVE]

    @property
    def _dependent(self) -> list[Test]:
        return [test for test in self._informative if self._pvalue(test) <= self.alpha]

    def _pvalue(self, test: Test) -> float:
        return self.results[test].pvalue


@dataclass(frozen=True)
class Problem:
    """What to search for. `variables` are those with values to test; the others get only required edges.

    With a `target`, only that variable's edges are wanted. `apart` has the pairs that an earlier search at a higher
    alpha has separated, with their separating sets.
    """

    knowledge: Knowledge
    variables: list[int]
    same_time: bool | None = False
    hints: lagged.Hints = lagged.NO_HINTS
    target: int | None = None
    apart: Mapping[Pair, set[Given]] = field(default_factory=dict)

    def outcome(
        self,
        log: Log,
        graph: MarkedGraph,
        skeleton: Skeleton,
        candidates: frozenset[Pair],
        beyond: Mapping[int, set[int]] | None = None,
        is_finished: bool = True,
    ) -> Outcome:
        """Sum up a search. `beyond` has possible causes that a local search's graph lacks."""
        nodes, as_run, notes, others = log.nodes, log.runner.as_run, skeleton.notes + graph.notes, {}
        for a, b in graph.links if is_finished else ():
            heads = [node for node, other in ((a, b), (b, a)) if other in graph.into(node)]
            effects = [node for node in heads or (a, b) if not nodes.lag(node)]
            causes = {c for node in effects for c in graph.around[node] if graph.mark(c, node) is not ARROW}
            causes = causes.union(*((beyond or {}).get(node, ()) for node in effects)) - {a, b}
            usable = (c for c in causes if nodes.variable(c) in self.variables and nodes.has_columns(c))
            others[a, b] = as_run(test_of(a, b, self.knowledge.may_condition_on((a, b), usable)))[1]
        if older := frozenset(link for link in graph.links if nodes.lag(link[1]) in nodes.older):
            graph = graph.only(graph.links - older)
        candidates = frozenset(link for link in candidates if nodes.lag(link[1]) not in nodes.older)
        if self.target is not None:
            graph = graph.at(self.target)
            candidates = frozenset(link for link in candidates if self.target in map(nodes.variable, link))
        if crowded := graph.links & skeleton.screened - skeleton.one_factor:
            text = (
                f"{len(crowded)} of the edges had too many conditioning sets to try, so only the likeliest were "
                "tested, and some may be extra. Knowledge, such as tiers=, leaves fewer sets."
            )
            notes.append(Finding("crowded", text, nodes.names_in(crowded), ["tiers"]))
        results = {as_run(test): result for test, result in log.results.items() if test[0][0] != test[0][1]}
        sets = {link: {as_run((link, given))[1] for given in each} for link, each in skeleton.separators.items()}
        skeleton = Skeleton(skeleton.links, sets, skeleton.exact)
        return Outcome(log.alpha, graph, skeleton, results, notes, candidates, others, is_finished, older)
