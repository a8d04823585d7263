"""The hybrid's first half: a score picks a DAG among the skeleton's edges and a few more, and tests check it."""

from itertools import permutations

from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Arc, Nodes, Pair, pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.problem import Problem
from kcipt_ci.search.runner import Test, test_of
from kcipt_ci.search.score.dag import Dag
from kcipt_ci.search.score.sample import Sample
from kcipt_ci.search.skeleton.levels import Skeleton


class FittedDag:
    """Fits the DAG to a skeleton. The skeleton of a table is revised to match; that of a time series stands.

    Attributes
    ----------
    required, may_cause
        The arcs that the DAG must have, and a test of whether it may have another.
    inflation
        The design effect of the clusters, by which every margin is divided.
    firm
        The arcs that no DAG of nearly the same score reverses, each with its margin.
    confounded
        The links that are not firm, and at both ends of which the tests see a collider.
    """

    def __init__(self, problem: Problem, log: Log, skeleton: Skeleton, sample: Sample) -> None:
        knowledge, variables = problem.knowledge, problem.variables
        self.log, self.sample, self.variables = log, sample, set(variables)
        nodes, experiments = log.nodes, knowledge.experiments
        contrasts = experiments.contrasts if experiments else {}
        past = {(source, target) for target, source in skeleton.links if nodes.lag(source)}
        required = {arc for link in skeleton.links for arc in (link, link[::-1]) if knowledge.requires(*arc)} | past
        required |= {(contrast, target) for contrast, targets in contrasts.items() for target in targets}
        required |= {(node, variable) for node in sample.nuisance for variable in variables}
        # The score may let the context act on any variable, so that an unlisted target makes no false edge.
        context = {experiments.context} if experiments else set()
        causes = self.variables | context
        self._drawn = self.variables | {source for source, _ in past}
        scored = self._drawn | context
        around = {node: near & scored for node, near in nodes.neighbours(skeleton.links).items() if node in scored}

        def may_cause(a: int, b: int) -> bool:
            """Where hidden causes are allowed, an arc may stand in for one."""
            is_open = not knowledge.forbids(a, b) or knowledge.only_confounded(a, b)
            return is_open and pair(a, b) not in problem.apart and a in causes and b in self.variables

        self.required, self.may_cause = required, may_cause
        self.dag = Dag(
            sample.terms(around, set(contrasts)), required, may_cause, sample.rng, _tiered(knowledge, variables)
        )
        conflicts = {} if nodes.max_lag else _conflicts(nodes, skeleton)
        if nodes.max_lag:
            self.dag.fit(skeleton.links)
        else:
            self.dag.fit_widely(skeleton.links, log.runner.progress)
            self._revise(skeleton, knowledge.required_pairs)
        links = self.links()
        patched = {link: shields for link, shields in conflicts.items() if link in links and shields & links}
        self.inflation = sample.design_effect(self.dag.score.terms, skeleton.links)
        firm = self.dag.firm_arcs(self.inflation, patched, log.runner.progress)
        self.firm = {arc: margin for arc, margin in firm.items() if self._drawn.issuperset(arc)}
        self.confounded = patched.keys() - {pair(*arc) for arc in firm}

    def _revise(self, skeleton: Skeleton, required: set[Pair]) -> None:
        """A link that only the score wants must pass a test. One that only the skeleton wants must do so clearly."""
        log = self.log
        while failed := self._failing(skeleton):
            self.dag.drop(failed)
        links = self.links()
        scored = {link for link in skeleton.links - required if self.dag.score.terms.keys() >= set(link)}
        dropped = self.implied(scored - links)
        insisted = log.refuted(dropped, len(self.variables) * (len(self.variables) - 1) // 2)
        for link, test in dropped.items():
            if log.is_independent(test):
                skeleton.separate(*test)
            elif log.is_informative(test) and link not in insisted:
                skeleton.links.remove(link)
        skeleton.restore(links)

    def _failing(self, skeleton: Skeleton) -> list[Pair]:
        """Return the DAG's links that the tests do not bear out.

        The skeleton may have lost the very parents that separate a pair, so a slight link of both is tested too. An
        exact function gets no new link: it ties with its own sources, and rounding would choose among them.
        """
        log, dag, links = self.log, self.dag, self.links()
        new, slight = self.implied(links - skeleton.links), self.implied(links & skeleton.links & dag.slight_links())
        exact = {node for link in new for node in link if dag.family(node).is_exact}
        failed = [link for link, test in new.items() if not log.is_dependent(test) or exact.intersection(link)]
        return failed + [link for link, test in slight.items() if log.is_independent(test)]

    def links(self) -> set[Pair]:
        """Return the DAG's edges that may be drawn."""
        return {pair(*arc) for arc in self.dag.arcs() if self._drawn.issuperset(arc)}

    def implied(self, links: set[Pair]) -> dict[Pair, Test]:
        """Test each pair given the other parents of its later node, which separate it unless it is adjacent."""
        tests = {
            link: test_of(*link, self._drawn.intersection(self.dag.parents(self.dag.later(*link))).difference(link))
            for link in links
        }
        self.log.run(tests.values(), "checks")
        return tests


def _tiered(knowledge: Knowledge, variables: list[int]) -> list[Arc]:
    """Return the pairs that the tiers order, if a path through a variable without a tier could lead back."""
    tiers = {node: tier for node in variables if (tier := knowledge.tier(node)) is not None}
    if len(tiers) == len(variables):
        return []
    return [(a, b) for a, b in permutations(tiers, 2) if tiers[a] < tiers[b]]


def _conflicts(nodes: Nodes, skeleton: Skeleton) -> dict[Pair, set[Pair]]:
    """Return the links at both ends of which the tests see a collider, each with the links that would shield those.

    A DAG fits a → b ↔ c ← d only with a link a — c or b — d whose effect cancels exactly. If the score cannot say
    which, a hidden cause of b and c is the simpler account.
    """
    around = nodes.neighbours(skeleton.links)

    def shields(b: int, c: int) -> set[Pair]:
        apart = [link for a in around[b] if (link := pair(a, c)) in skeleton.separators]
        return {link for link in apart if all(b not in given for given in skeleton.separators[link])}

    return {(b, c): shields(b, c) | shields(c, b) for b, c in skeleton.links if shields(b, c) and shields(c, b)}
