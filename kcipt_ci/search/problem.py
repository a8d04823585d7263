"""A search from start to end, against any test."""

from dataclasses import dataclass

from kcipt_ci._utils.validation import listing
from kcipt_ci.citest.result import Result
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import MarkedGraph, directed
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.hybrid import Hybrid
from kcipt_ci.search.log import Log, Test
from kcipt_ci.search.orient import colliders, interventions, meek, prior
from kcipt_ci.search.orient import fci as fci_rules
from kcipt_ci.search.score.sample import Sample
from kcipt_ci.search.skeleton import fci, lagged, pc
from kcipt_ci.search.skeleton.levels import Skeleton


@dataclass(frozen=True)
class Outcome:
    """What one search found. `candidates` are the pairs that its skeleton kept or separated."""

    alpha: float
    graph: MarkedGraph
    skeleton: Skeleton
    results: dict[Test, Result]
    notes: list[str]
    candidates: frozenset[Pair] = frozenset()


@dataclass(frozen=True)
class Problem:
    """What to search for. `variables` are those with values to test; the others get only required edges."""

    knowledge: Knowledge
    variables: list[int]
    same_time: bool = False
    hints: lagged.Hints = lagged.NO_HINTS

    def solve(self, log: Log, sample: Sample | None = None) -> Outcome:
        """Run PC or FCI, or with the `sample` behind the tests, the hybrid."""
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
        results = {log.as_run(test): result for test, result in log.results.items() if test[0][0] != test[0][1]}
        sets = {link: {log.as_run((link, given))[1] for given in each} for link, each in skeleton.separators.items()}
        return Outcome(log.alpha, graph, Skeleton(skeleton.links, sets), results, log.notes, candidates)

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
