"""The hybrid's first half: a score picks a DAG, and tests check each of its edges and each edge that it lacks."""

from copy import deepcopy
from itertools import permutations

from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Arc, Nodes, Pair, pair
from kcipt_ci.search import factors
from kcipt_ci.search.log import Log
from kcipt_ci.search.problem import Problem
from kcipt_ci.search.runner import Test, test_of
from kcipt_ci.search.score.dag import Dag
from kcipt_ci.search.score.parents import Score
from kcipt_ci.search.scoring import Scoring
from kcipt_ci.search.skeleton import budget, pc, screened
from kcipt_ci.search.skeleton.levels import Skeleton

# The limits on the search for a separating set: `_AS_CANCELLING` for a link of the DAG that may only cancel the effect
# of another path, and `_AS_EXTRA` for a link that is in the skeleton but not in the DAG.
_AS_CANCELLING, _AS_EXTRA = screened.Effort(sets=1, nodes=4, gain=3.0), screened.Effort(sets=3, nodes=8)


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
    margins
        The arcs that the score clearly prefers, each with its margin: the nats by which the DAG beats the best DAG
        found with that arc reversed.
    confounded
        The links that the score cannot direct, and at both ends of which the tests see a collider.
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
        self._drawn = self.variables | {source for source, _ in past}
        self._knowledge = knowledge

        # This must not refer to `self`, which keeps it: the cycle would keep the score's cache until a collection.
        def may_cause(a: int, b: int) -> bool:
            """Where hidden causes are allowed, an arc may stand in for one."""
            is_open = not knowledge.forbids(a, b) or knowledge.only_confounded(a, b)
            return is_open and pair(a, b) not in problem.apart and a in causes and b in effects

        self.required, self.may_cause = required, may_cause
        score = scoring.flexible(self._drawn | context, skeleton.links)
        self.dag = Dag(score, required, may_cause, sample.rng, _tiered(knowledge, variables), log.runner.progress)
        if nodes.max_lag:
            self.dag.fit(skeleton.links)
            self.by_tests = skeleton
        else:
            self.dag.fit_widely(nodes.neighbours(skeleton.links))
            self._prune(skeleton, self._check(skeleton))
            self.by_tests = self._without_cancelling_links(skeleton)
            factors.mark(skeleton, scoring, nodes, variables)
        conflicts = {} if nodes.max_lag else _conflicts(nodes, self.by_tests)
        links = self.links()
        conflicts = {link: shielding for link, shielding in conflicts.items() if link in links and shielding & links}
        self.inflation = sample.design_effect(self.dag.score.terms, skeleton.links)
        margins = self.dag.reversal_margins(self.inflation, conflicts, skeleton.one_factor)
        self.margins = {arc: margin for arc, margin in margins.items() if self._drawn.issuperset(arc)}
        self.confounded = conflicts.keys() - {pair(*arc) for arc in margins}

    def _check(self, skeleton: Skeleton) -> dict[Pair, Test]:
        """Refit the DAG until the tests support all its links, and it has been offered every clearly dependent pair.

        A pair that the DAG lacks is offered to it as a candidate if its test is significant after Bonferroni's
        correction. Return the test of each link that remains in the skeleton but is not in the DAG.
        """
        log, dag, offered = self.log, self.dag, set[Pair]()
        scored = {link for link in skeleton.links if dag.score.terms.keys() >= set(link)}
        while True:
            while failed := self._failing(skeleton):
                offered.update(failed)
                dag.drop(failed)
            tests = self._implied_tests(scored & skeleton.links - self.links() - self._knowledge.required_pairs)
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
        rounding error would choose among them. So such a node keeps only the links that none of PC's sets separates.
        """
        log, dag, links = self.log, self.dag, self.links() - {pair(*arc) for arc in self.required}
        exact = {node for node in set().union(*links) if dag.family(node).is_exact}
        if at_exact := {link for link in links if exact.intersection(link)}:
            pc.deepen(skeleton, log, self._knowledge, self._screen, at_exact)
        tests = self.implied(links)
        failed = [link for link in links - skeleton.links if link in at_exact or not log.is_dependent(tests[link])]
        failed += [link for link in links if log.is_independent(tests[link])]
        failed.sort(key=lambda link: (-dag.gain(*link), link))
        return sorted({dag.later(*link): link for link in failed}.values())

    def _prune(self, skeleton: Skeleton, tests: dict[Pair, Test]) -> None:
        """Decide on the links that are in the skeleton but not in the DAG, whose `tests` did not separate them.

        Such a link is kept only if its test is significant after Bonferroni's correction, and neither one neighbour nor
        a likely set separates it. If its test is uninformative, the marginal test must be significant instead.
        """
        log = self.log
        tests = {link: test if log.is_informative(test) else (link, ()) for link, test in tests.items()}
        informative = {link for link, test in tests.items() if log.is_informative(test)}
        skeleton.dropped = informative - log.clearly_dependent(tests, self._pair_count)
        skeleton.links -= skeleton.dropped
        links = skeleton.links | self.links()
        sets = pc.neighbourhoods(log, self._knowledge, links, tests.keys() & skeleton.links)
        budget.prune(skeleton, log, lambda: sets, self._screen, depths=slice(1, 2))
        screened.prune(skeleton, log, {p: sets[p] for p in sets.keys() & skeleton.links}, self._screen, _AS_EXTRA)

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
        return {pair(*arc) for arc in self.dag.arcs() if self._drawn.issuperset(arc)}

    def implied(self, links: set[Pair]) -> dict[Pair, Test]:
        """Test each pair given the other parents of its later node, which separate it unless it is adjacent."""
        self.log.run((tests := self._implied_tests(links)).values(), "checks")
        return tests

    def _implied_tests(self, links: set[Pair]) -> dict[Pair, Test]:
        return {
            link: test_of(*link, self._drawn.intersection(self.dag.parents(self.dag.later(*link))).difference(link))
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


def _conflicts(nodes: Nodes, skeleton: Skeleton) -> dict[Pair, set[Pair]]:
    """Return the links at both ends of which the tests see a collider, each with the links that would shield those.

    A DAG fits a → b ↔ c ← d only with a link a — c or b — d whose effect cancels exactly. Such a link shields one of
    the two colliders. If the score cannot choose between the two links, a hidden cause of b and c is the simpler
    explanation.
    """
    around = nodes.neighbours(skeleton.links)

    def shielding(b: int, c: int) -> set[Pair]:
        apart = [link for a in around[b] if (link := pair(a, c)) in skeleton.separators]
        return {link for link in apart if all(b not in given for given in skeleton.separators[link])}

    return {(b, c): shielding(b, c) | shielding(c, b) for b, c in skeleton.links if shielding(b, c) and shielding(c, b)}
