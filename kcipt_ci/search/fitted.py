"""The hybrid's first half: a score picks a DAG, and tests check each of its edges and each edge that it lacks."""

import math
from collections.abc import Mapping
from copy import deepcopy
from itertools import permutations

from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.mixed import MixedGraph
from kcipt_ci.graph.nodes import Arc, Pair, pair
from kcipt_ci.search import factors
from kcipt_ci.search.log import Log
from kcipt_ci.search.problem import Problem
from kcipt_ci.search.runner import Test, test_of
from kcipt_ci.search.score.dag import Dag
from kcipt_ci.search.score.local import Fit
from kcipt_ci.search.score.parents import Score
from kcipt_ci.search.scoring import Scoring
from kcipt_ci.search.skeleton import budget, pc, screened
from kcipt_ci.search.skeleton.levels import Skeleton

# The limits on the search for a separating set: `_AS_CANCELLING` for a link of the DAG that may only cancel the effect
# of another path, and `_AS_EXTRA` for a link that is in the skeleton but not in the DAG.
_AS_CANCELLING, _AS_EXTRA = screened.Effort(sets=1, nodes=4, gain=3.0), screened.Effort(sets=3, nodes=8)
_EXACT_DEPTH = 2  # up to which all sets are tried at an exact function, where the score says little of what is likely
_PREFERRED = 2 / 3
# Between discrete variables the test is exact, and sees weak links that the score's penalty hides. Such pairs share the
# level of this many tests, so chance adds at most a quarter of an edge at alpha 0.05.
_CHANCE_PAIRS = 5


class FittedDag:
    """Fits the DAG, and checks it.

    For a table, the skeleton that is passed in links the marginally dependent pairs, and is revised in place to match
    the DAG. For a time series, the skeleton is final, and the DAG chooses among its links.

    Attributes
    ----------
    required, may_cause
        The arcs that the DAG must have, and a test of whether it may have another.
    by_tests
        The skeleton without the links that some set separates, even if the DAG has them.
    inflation
        The design effect of the clusters, by which every margin is divided.
    graph
        The DAG, in the form that the search with hidden causes shares.
    margins, rivals
        The two parts of the DAG's `Rivals`.
    related
        In a table, the pairs of scored variables that are dependent given nothing. A graph must explain them.
    """

    def __init__(self, problem: Problem, log: Log, skeleton: Skeleton, scoring: Scoring) -> None:
        knowledge, variables, sample = problem.knowledge, problem.variables, scoring.sample
        self.log, self.sample, self.variables = log, sample, set(variables)
        nodes, experiments = log.nodes, knowledge.experiments
        contrasts = experiments.contrasts if experiments else {}
        past = {(source, target) for target, source in skeleton.links if nodes.lag(source)}
        required = {arc for link in skeleton.links for arc in (link, link[::-1]) if knowledge.requires(*arc)} | past
        required |= {(contrast, target) for contrast, targets in contrasts.items() for target in targets}
        required |= {(node, variable) for node in sample.nuisance for variable in variables}
        # The score may let the context act on any variable, so that an unlisted target makes no false edge.
        context = {experiments.context} if experiments else set()
        effects, causes = self.variables, self.variables | context
        self.drawn = self.variables | {source for source, _ in past}
        self._knowledge = knowledge

        # This must not refer to `self`, which keeps it: the cycle would keep the score's cache until a collection.
        def may_cause(a: int, b: int) -> bool:
            """Where hidden causes are allowed, an arc may stand in for one."""
            is_open = not knowledge.forbids(a, b) or knowledge.only_confounded(a, b)
            return is_open and pair(a, b) not in problem.apart and a in causes and b in effects

        self.required, self.may_cause = required, may_cause
        score = scoring.flexible(self.drawn | context, skeleton.links)
        self.dag = Dag(score, required, may_cause, sample.rng, _tiered(knowledge, variables), log.runner.progress)
        self.inflation, self.related = sample.design_effect(score.terms, skeleton.links), set[Pair]()
        if nodes.max_lag:
            self.dag.fit(skeleton.links)
            self.by_tests = skeleton
        else:
            self.related = {link for link in skeleton.links if score.terms.keys() >= set(link)}
            self.dag.fit_widely(nodes.neighbours(skeleton.links))
            self._prune(skeleton, self._check(skeleton))
            self.by_tests = self._without_cancelling_links(skeleton)
            factors.mark(skeleton, scoring, nodes, variables)
        self.one_factor = skeleton.one_factor
        self.graph = MixedGraph.from_arcs(score.terms, self.dag.arcs())
        self.inflation = sample.design_effect(score.terms, skeleton.links)
        margins, self.rivals = self.dag.rivals(self.variables - context, self.inflation, skeleton.one_factor)
        if nodes.max_lag:  # no rival can add a lagged link, which overstates the margins, so the vote must agree
            margins |= {arc: 0.0 for arc, margin in margins.items() if margin < math.inf and self.vote(*arc) <= 0}
        self.margins = {arc: margin for arc, margin in margins.items() if self.drawn.issuperset(arc)}

    def _check(self, skeleton: Skeleton) -> dict[Pair, Test]:
        """Refit the DAG until the tests support all its links, and it has been offered every clearly dependent pair.

        A pair that the DAG lacks is offered to it as a candidate if its test is significant after Bonferroni's
        correction. Return the test of each link that remains in the skeleton but is not in the DAG.
        """
        log, dag, offered = self.log, self.dag, set[Pair]()
        while True:
            while failed := self._failing(skeleton):
                offered.update(failed)
                dag.drop(failed)
            tests = self._implied_tests(self.related & skeleton.links - self.links() - self._knowledge.required_pairs)
            skeleton.run(log, tests.values(), "checks")
            if not (missed := log.clearly_dependent(tests, self._pair_count) - offered):
                return {link: test for link, test in tests.items() if link in skeleton.links}
            offered |= missed
            dag.fit(sorted(missed))

    def _failing(self, skeleton: Skeleton) -> list[Pair]:
        """Return the DAG's links that the tests do not support, but only the weakest such link of each child.

        The child's other links are kept for now, since conditioning on the weakest parent may be what makes them fail.

        A link that is in the skeleton fails if its test shows independence. Any other link fails unless its test shows
        dependence. If a node is an exact function of its parents, the score ties between it and those parents, and
        rounding error would choose among them. So such a node keeps only the links that no set is found to separate.
        """
        log, dag, links = self.log, self.dag, self.links() - {pair(*arc) for arc in self.required}
        exact = {node for node in set().union(*links) if dag.family(node).is_exact}
        if at_exact := {link for link in links if exact.intersection(link)}:
            self._separate(skeleton, at_exact, _EXACT_DEPTH)
        tests = self.implied(links)
        failed = [link for link in links - skeleton.links if link in at_exact or not log.is_dependent(tests[link])]
        failed += [link for link in links if log.is_independent(tests[link])]
        if self.inflation > 1:  # the score counts rows, so its penalty is too low, and the test must be clear instead
            unclear = links - log.clearly_dependent(tests, self._pair_count)
            penalty = (self.inflation - 1) * math.log(dag.score.n)
            failed += [link for link in unclear if log.is_informative(tests[link]) and dag.gain(*link) < penalty]
        failed.sort(key=lambda link: (-dag.gain(*link), link))
        return sorted({dag.later(*link): link for link in failed}.values())

    def _prune(self, skeleton: Skeleton, tests: dict[Pair, Test]) -> None:
        """Decide on the links that are in the skeleton but not in the DAG, whose `tests` did not separate them.

        Such a link is kept only if its test is significant after a correction for their number, and neither one
        neighbour nor a likely set separates it. If its test is uninformative, the marginal test counts instead.
        """
        log = self.log
        tests = {link: test if log.is_informative(test) else (link, ()) for link, test in tests.items()}
        informative = {link for link, test in tests.items() if log.is_informative(test)}
        level = log.alpha * min(_CHANCE_PAIRS / max(self._pair_count - len(self.links()), 1), 1)
        discrete = {node for node, terms in self.dag.score.terms.items() if terms.levels}
        weak = {link for link in informative if discrete.issuperset(link) and log.pvalue(*tests[link]) <= level}
        skeleton.dropped = informative - log.clearly_dependent(tests, self._pair_count) - weak
        skeleton.links -= skeleton.dropped
        self._separate(skeleton, set(tests), 1)

    def _separate(self, skeleton: Skeleton, links: set[Pair], depth: int) -> None:
        """Test those `links` that the skeleton has, given any neighbours up to so many, and then given likely sets."""
        sets = pc.neighbourhoods(self.log, self._knowledge, skeleton.links | self.links(), links & skeleton.links)
        budget.prune(skeleton, self.log, lambda: sets, self._screen, depths=slice(1, depth + 1))
        screened.prune(skeleton, self.log, sets, self._screen, _AS_EXTRA)

    def _without_cancelling_links(self, skeleton: Skeleton) -> Skeleton:
        """Return a copy of the skeleton without those of the DAG's links that a likely set separates.

        Such a link may be in the DAG only to cancel the effect of another path. The `skeleton` that was passed in is
        changed too: all the DAG's links are restored in it.
        """
        log, links = self.log, self.links()
        optional = links & skeleton.links - self._knowledge.required_pairs
        sets = pc.neighbourhoods(log, self._knowledge, skeleton.links | links, optional)
        by_tests = deepcopy(skeleton)
        skeleton.restore(links)
        screened.prune(by_tests, log, sets, self._screen, _AS_CANCELLING)
        return by_tests

    def _screen(self, nodes: set[int]) -> Score:
        return self.dag.score.rough

    @property
    def _pair_count(self) -> int:
        return len(self.variables) * (len(self.variables) - 1) // 2

    def links(self) -> set[Pair]:
        """Return the DAG's edges that may be drawn."""
        return {pair(*arc) for arc in self.dag.arcs() if self.drawn.issuperset(arc)}

    def preferred(self, margins: Mapping[Arc, float]) -> set[Arc]:
        """Return the arcs with a margin of at least ⅔ log n.

        A rival can undo a collider at the price of one more edge. That is log n, less what the edge gains by chance.
        """
        return {arc for arc, margin in margins.items() if margin >= _PREFERRED * math.log(self.dag.score.n)}

    def vote(self, a: int, b: int) -> float:
        """Return the share of the rivals that have a → b, less the share that have b → a."""
        return sum(dag.has_edge(a, b) - dag.has_edge(b, a) for dag in self.rivals) / len(self.rivals)

    def family(self, node: int) -> Fit:
        return self.dag.family(node)

    def shape_margin(self, a: int, b: int) -> float:
        return self.margins[a, b]

    def implied(self, links: set[Pair]) -> dict[Pair, Test]:
        """Test each pair given the other parents of its later node, which separate it unless it is adjacent."""
        self.log.run((tests := self._implied_tests(links)).values(), "checks")
        return tests

    def _implied_tests(self, links: set[Pair]) -> dict[Pair, Test]:
        return {
            link: test_of(*link, self.drawn.intersection(self.dag.parents(self.dag.later(*link))).difference(link))
            for link in links
        }


def _tiered(knowledge: Knowledge, variables: list[int]) -> list[Arc]:
    """Return each (a, b) with a in an earlier tier than b, or nothing if every variable has a tier.

    The pairs are needed only to stop a path from reaching an earlier tier through a variable that has no tier.
    """
    tiers = {node: tier for node in variables if (tier := knowledge.tier(node)) is not None}
    if len(tiers) == len(variables):
        return []
    return [(a, b) for a, b in permutations(tiers, 2) if tiers[a] < tiers[b]]
