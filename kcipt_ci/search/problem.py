"""A search from start to end, against any test."""

from dataclasses import dataclass, field
from functools import cached_property

from kcipt_ci._utils.validation import listing
from kcipt_ci.citest.result import UNINFORMATIVE, Result
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import TAIL, MarkedGraph, directed
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.hybrid import Hybrid
from kcipt_ci.search.local import Neighbourhood
from kcipt_ci.search.log import Given, Log, Test, test_of
from kcipt_ci.search.orient import colliders, interventions, meek, prior
from kcipt_ci.search.orient import fci as fci_rules
from kcipt_ci.search.score.sample import Sample
from kcipt_ci.search.skeleton import fci, lagged, pc
from kcipt_ci.search.skeleton.levels import Skeleton


@dataclass(frozen=True)
class Outcome:
    """What one search found. `candidates` are the pairs that its skeleton kept or separated.

    `others` has, for each edge, what else may be a direct cause of its effect: of either end, if the edge is open.
    """

    alpha: float
    graph: MarkedGraph
    skeleton: Skeleton
    results: dict[Test, Result]
    notes: list[str]
    candidates: frozenset[Pair] = frozenset()
    others: dict[Pair, Given] = field(default_factory=dict)

    @cached_property
    def deciding(self) -> dict[Pair, Test]:
        """For each link, the informative test with the largest p-value among those that found it dependent.

        While a time series' parents grow, a link can look independent until another parent is held fixed.
        """
        kept = [
            test
            for test, result in self.results.items()
            if test[0] in self.graph.links and result.flag not in UNINFORMATIVE and result.pvalue <= self.alpha
        ]
        return {test[0]: test for test in sorted(kept, key=lambda test: self.results[test].pvalue)}


@dataclass(frozen=True)
class Problem:
    """What to search for. `variables` are those with values to test; the others get only required edges.

    With a `target`, only that variable's edges are wanted.
    """

    knowledge: Knowledge
    variables: list[int]
    same_time: bool = False
    hints: lagged.Hints = lagged.NO_HINTS
    target: int | None = None

    def solve(self, log: Log, sample: Sample | None = None) -> Outcome:
        """Run PC or FCI, or with the `sample` behind the tests, the hybrid."""
        aimed = log.experiments and log.experiments.contrasts
        if self.target is not None and not (sample or aimed or log.nodes.max_lag or self.knowledge.hidden_causes):
            near = Neighbourhood(log, self.knowledge, self.variables)
            graph, beyond = near.search(self.target)
            candidates = frozenset(near.skeleton.links | near.skeleton.separators.keys())
            return self._outcome(log, graph, near.skeleton, candidates, beyond)
        return self._solve_whole(log, sample)

    def _solve_whole(self, log: Log, sample: Sample | None) -> Outcome:
        skeleton = self._skeleton(log)
        hybrid = Hybrid(log, self.knowledge, self.variables, skeleton, sample) if sample and self.variables else None
        candidates = frozenset(skeleton.links | skeleton.separators.keys())
        experiments = log.experiments
        aimed = [(experiments.context, target) for target in experiments.targets] if experiments else []
        graph = MarkedGraph(log.nodes, skeleton.links | {pair(*arc) for arc in aimed}, self.knowledge.hidden_causes)
        graph.settle((directed(*arc) for arc in aimed), "intervention")
        prior.orient(graph, self.knowledge, experiments)
        by_experiments = interventions.claims(graph, log, experiments, self.variables) if experiments else []
        if hybrid:
            hybrid.orient(graph, by_experiments)
        else:
            graph.settle(by_experiments, "intervention")
            self._orient(graph, skeleton, log)
        return self._outcome(log, graph, skeleton, candidates, {})

    def _outcome(
        self, log: Log, graph: MarkedGraph, skeleton: Skeleton, candidates: frozenset[Pair], beyond: dict[int, set[int]]
    ) -> Outcome:
        """`beyond` has possible causes that the graph lacks."""
        nodes, others = log.nodes, {}
        for a, b in graph.links:
            heads = [node for node, other in ((a, b), (b, a)) if other in graph.into(node)]
            effects = [node for node in heads or (a, b) if not nodes.lag(node)]
            causes = {c for node in effects for c in graph.around[node] if graph.mark(node, c) is not TAIL}
            causes = causes.union(*(beyond.get(node, ()) for node in effects)) - {a, b}
            usable = (c for c in causes if nodes.variable(c) in self.variables and nodes.has_columns(c))
            others[a, b] = log.as_run(test_of(a, b, usable))[1]
        if self.target is not None:
            graph = graph.at(self.target)
            candidates = frozenset(link for link in candidates if self.target in map(nodes.variable, link))
        results = {log.as_run(test): result for test, result in log.results.items() if test[0][0] != test[0][1]}
        sets = {link: {log.as_run((link, given))[1] for given in each} for link, each in skeleton.separators.items()}
        return Outcome(
            log.alpha, graph, Skeleton(skeleton.links, sets, skeleton.exact), results, log.notes, candidates, others
        )

    def _orient(self, graph: MarkedGraph, skeleton: Skeleton, log: Log) -> None:
        separators = colliders.Separators(graph, skeleton, log, self.variables)
        colliders.orient(graph, separators)
        if graph.hidden_causes:
            fci_rules.orient(graph, separators)
        else:
            meek.orient(graph, separators.passes)
        unseparated = separators.surveyed - skeleton.separators.keys()
        if refuted := [link for link in unseparated if self.knowledge.excludes(*link)]:
            pairs = listing(sorted(map(log.nodes.describe, refuted)), quote=False)
            log.notes.append(
                f"No set separates these pairs, though they are forbidden both ways: {pairs}. Check the knowledge."
            )

    def _skeleton(self, log: Log) -> Skeleton:
        if log.nodes.max_lag:
            return lagged.search(log, self.knowledge, self.variables, self.same_time, self.hints)
        skeleton = pc.search(log, self.knowledge, self.variables)
        if self.knowledge.hidden_causes:
            fci.prune(log, self.knowledge, skeleton, fci.possible_d_sep(log.nodes, skeleton))
        return skeleton
