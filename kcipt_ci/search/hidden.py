"""Allow for hidden causes in the hybrid's DAG: a score turns it into a mixed graph, and tests check the changes."""

import math

from kcipt_ci._utils.threads import one_thread
from kcipt_ci.graph.mixed import MixedGraph
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.fitted import FittedDag
from kcipt_ci.search.problem import Problem
from kcipt_ci.search.runner import Test, test_of
from kcipt_ci.search.score.dag import MARGIN
from kcipt_ci.search.score.local import Fit
from kcipt_ci.search.score.mixed_search import Limits, MixedSearch
from kcipt_ci.search.score.noise import NoiseScore
from kcipt_ci.search.skeleton.levels import Skeleton

_SHAPE_SHARE = 0.5  # of the margin that confirms an arc by its shape, which must come from the pair's shape alone


class FittedMixedGraph:
    """Fits the mixed graph, and revises the skeleton to match.

    Attributes
    ----------
    margins
        The nats by which each arc beats its reverse.
    shared
        The links a ↔ b.
    by_chance
        √n: the nats by which the log-likelihoods of two wrong models may differ by chance (Vuong 1989).
    """

    def __init__(self, problem: Problem, skeleton: Skeleton, fitted: FittedDag) -> None:
        self.fitted, self.score, self._problem = fitted, NoiseScore(fitted.dag.score), problem
        # No graph is right for the measures of one factor, so their edges stay as the DAG has them.
        self._kept = {pair(*arc) for arc in fitted.required} | skeleton.one_factor
        self._refused = set(problem.apart) | skeleton.one_factor
        start = fitted.graph
        for a, b in sorted(start.arcs()):
            if problem.knowledge.only_confounded(a, b):  # the DAG's arc only stood in for a ↔ b
                start = start.with_edge(a, b, True) or start
        # This loop ends, because each round that the tests reject adds a link to `_kept` or to `_refused`.
        while True:
            search = MixedSearch(self.score, start, Limits(self._may_join, self._kept, self._keeps_tiers))
            search.climb(fitted.log.runner.progress)
            self.graph = search.graph
            if self._revise(skeleton):
                break
        self._losses, self.by_chance = search.losses(), math.sqrt(self.score.n)
        self.shared = {link for link in self.links() if self.graph.is_shared(*link)}
        arcs = {arc for arc in self.graph.arcs() ^ fitted.dag.arcs() if fitted.variables.issuperset(arc)}
        self._moved = set().union(*arcs, *self.shared)
        self.margins = {arc: self._margin(*arc) for arc in self.graph.arcs() if fitted.variables.issuperset(arc)}

    def links(self) -> set[Pair]:
        """Return the edges that may be drawn."""
        return {link for link in self.graph.links() if self.fitted.variables.issuperset(link)}

    def loss_as_arc(self, a: int, b: int) -> float:
        """Return the nats that the graph loses if the edge becomes a → b, allowing for clusters."""
        return self._losses.as_arc[a, b] / self.fitted.inflation

    def loss_as_shared(self, a: int, b: int) -> float:
        """Return the nats that the graph loses if the edge becomes a ↔ b, allowing for clusters."""
        return self._losses.as_shared[pair(a, b)] / self.fitted.inflation

    @one_thread()
    def shape_margin(self, a: int, b: int) -> float:
        """Return the margin by which an arc's shape is judged.

        A collider at b gives a → b a margin over its reverse even if the truth is a ↔ b. So a share of the margin must
        come from the pair's shape alone.
        """
        return min(self.margins[a, b], self.score.asymmetry(self.graph, a, b) / self.fitted.inflation / _SHAPE_SHARE)

    @one_thread()
    def family(self, node: int) -> Fit:
        """Return the fit of the node on its sources."""
        return self.score.fit(self.score.family(self.graph, node))

    def implied(self, links: set[Pair]) -> dict[Pair, Test]:
        """Test each pair given the set that separates it in the mixed graph, once any edge between them is gone."""
        tests = {link: test_of(*link, self._separator(*link)) for link in links}
        self.fitted.log.run(tests.values(), "checks")
        return tests

    def _separator(self, a: int, b: int) -> set[int]:
        """Return the set that separates a and b in the mixed graph, once any edge between them is removed.

        Where the mixed graph does not differ from the DAG, this is the set with which the DAG was checked.
        """
        graph, later = self.graph, self.fitted.dag.later(a, b)
        if later in graph.ancestors(earlier := a + b - later):
            later, earlier = earlier, later
        given = graph.without(a, b).blanket(later, earlier) & self.fitted.variables - {a, b}
        return self._problem.knowledge.may_condition_on((a, b), given)

    def _revise(self, skeleton: Skeleton) -> bool:
        """Test the links that the climb removed or added, and return whether the tests support every change.

        A link may be removed only if its test shows independence, and added to the skeleton only if its test shows
        dependence. If all the changes pass, the skeleton is updated. Otherwise those that failed are barred from the
        next climb.
        """
        log, before, after = self.fitted.log, self.fitted.links(), self.links()
        dropped, added = self.implied(before - after), self.implied(after - skeleton.links)
        kept = {link for link, test in dropped.items() if not log.is_independent(test)}
        refused = {link for link, test in added.items() if not log.is_dependent(test)}
        self._kept |= kept
        self._refused |= refused
        if kept or refused:
            return False
        for test in dropped.values():
            skeleton.separate(*test)
        skeleton.restore(after)
        return True

    def _margin(self, a: int, b: int) -> float:
        """Return the nats by which a → b beats its reverse.

        The DAG's margins come from a search over whole orders, which is more thorough than the climb's local moves. So
        if the climb changed no edge at a or b, the DAG's margin is used, unless a local move reverses the arc within
        `MARGIN` and for less. Otherwise the local margin is used, capped at the larger of the DAG's margin and √n.
        """
        local, in_dag = self.loss_as_arc(b, a), self.fitted.margins
        if self._moved.isdisjoint((a, b)):
            return min(in_dag.get((a, b), 0.0), math.inf if local >= MARGIN else local)
        return min(local, max(in_dag.get((a, b), 0.0), self.by_chance))

    def _may_join(self, a: int, b: int, shared: bool) -> bool:
        fitted, knowledge = self.fitted, self._problem.knowledge
        if pair(a, b) in self._refused or not fitted.required.isdisjoint([(a, b), (b, a)]):
            return False
        if shared:
            return fitted.variables.issuperset((a, b)) and knowledge.may_be_confounded(a, b)
        return fitted.may_cause(a, b) and not knowledge.forbids(a, b)

    def _keeps_tiers(self, graph: MixedGraph) -> bool:
        knowledge = self._problem.knowledge
        if not knowledge.has_tiers:
            return True
        arcs = [arc for arc in graph.arcs() if self.fitted.variables.issuperset(arc)]
        leads_back = knowledge.leads_back(arcs)
        return not any(leads_back(*arc) for arc in arcs)
