"""A search from start to end, against any test."""

from dataclasses import dataclass

from kcipt_ci._utils.validation import listing
from kcipt_ci.citest.result import Result
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import MarkedGraph
from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.log import Log, Test
from kcipt_ci.search.orient import colliders, meek, prior
from kcipt_ci.search.orient import fci as fci_rules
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

    def solve(self, log: Log) -> Outcome:
        skeleton = self._skeleton(log)
        candidates = frozenset(skeleton.links | skeleton.separators.keys())
        graph = MarkedGraph(log.nodes, skeleton.links, self.knowledge.hidden_causes)
        separators = colliders.Separators(graph, skeleton, log, self.variables)
        prior.orient(graph, self.knowledge)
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
        results = {(link, given): result for (link, given), result in log.results.items() if link[0] != link[1]}
        return Outcome(log.alpha, graph, skeleton, results, log.notes, candidates)

    def _skeleton(self, log: Log) -> Skeleton:
        if log.nodes.max_lag:
            return lagged.search(log, self.knowledge, self.variables, self.same_time, self.hints)
        skeleton = pc.search(log, self.knowledge, self.variables)
        if self.knowledge.hidden_causes:
            fci.prune(log, self.knowledge, skeleton, fci.possible_d_sep(log.nodes, skeleton))
        return skeleton
