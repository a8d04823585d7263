"""The hybrid search: a score picks a DAG among the skeleton's edges and a few more, and tests confirm what is drawn."""

from itertools import combinations

from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import Claim, MarkedGraph, arrowheads
from kcipt_ci.graph.nodes import Nodes, Pair, pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.orient import meek, shape
from kcipt_ci.search.runner import Test, test_of
from kcipt_ci.search.score.dag import Dag
from kcipt_ci.search.score.sample import Sample
from kcipt_ci.search.skeleton.levels import Skeleton


class Hybrid:
    """Fits the DAG to a skeleton. The skeleton of a table is revised to match; that of a time series stands."""

    def __init__(
        self, log: Log, knowledge: Knowledge, variables: list[int], skeleton: Skeleton, sample: Sample
    ) -> None:
        self._log, self._sample, self._variables = log, sample, set(variables)
        self._unexplained: set[Pair] = set()
        nodes, experiments = log.nodes, knowledge.experiments
        contrasts = experiments.contrasts if experiments else {}
        past = {(source, target) for target, source in skeleton.links if nodes.lag(source)}
        required = {arc for link in skeleton.links for arc in (link, link[::-1]) if knowledge.requires(*arc)} | past
        required |= {(contrast, target) for contrast, targets in contrasts.items() for target in targets}
        required |= {(node, variable) for node in sample.nuisance for variable in variables}
        # The score may let the context act on any variable, so that an unlisted target makes no false edge.
        context = {experiments.context} if experiments else set()
        causes = self._variables | context
        self._drawn = self._variables | {source for source, _ in past}
        scored = self._drawn | context
        around = {node: near & scored for node, near in nodes.neighbours(skeleton.links).items() if node in scored}

        def may_cause(a: int, b: int) -> bool:
            return a in causes and b in self._variables and not knowledge.forbids(a, b)

        self._dag = Dag(sample.terms(around, set(contrasts)), required, may_cause, sample.rng)
        conflicts = {} if nodes.max_lag else _conflicts(nodes, skeleton)
        if nodes.max_lag:
            self._dag.fit(skeleton.links)
        else:
            self._dag.fit_widely(skeleton.links, log.runner.progress)
            self._revise(skeleton, knowledge.required_pairs)
        links = self._links()
        patched = {link: shields for link, shields in conflicts.items() if link in links and shields & links}
        inflation = sample.design_effect(self._dag.score.terms, skeleton.links)
        firm = self._dag.firm_arcs(inflation, patched, log.runner.progress)
        self._firm = {arc: rival for arc, rival in firm.items() if self._drawn.issuperset(arc)}
        self._unexplained |= patched.keys() - {pair(*arc) for arc in firm}

    def orient(self, graph: MarkedGraph, by_experiments: list[Claim]) -> None:
        """Draw only arcs that the score holds firmly, each once tests have confirmed its basis."""
        dag, firm = self._dag, self._firm
        graph.settle(by_experiments, "intervention", unless=[arrowheads(b, a) for a, b in firm])

        arcs, near = dag.arcs(), self._log.nodes.neighbours(self._links())
        triples = [
            (a, b, c)
            for b in sorted(self._variables)
            for a, c in combinations(sorted(near[b]), 2)
            if a in self._variables and c not in graph.around[a]
        ]
        implied = self._test_implied({(a, c) for a, _, c in triples})
        self._report(graph, self._log.refuted(implied, len(implied)) | self._unexplained)
        apart = {link for link, test in implied.items() if self._log.is_informative(test)} - self._log.refuted(
            implied, 1
        )
        joining = {
            (a, b, c): test_of(a, c, (*implied[a, c][1], b))
            for a, b, c in triples
            if (a, c) in apart and {(a, b), (c, b)} <= arcs and firm.keys() & {(a, b), (c, b)}
        }
        self._log.run(joining.values(), "colliders")
        colliders = graph.colliders = {triple for triple, test in joining.items() if self._log.is_dependent(test)}
        graph.settle([arrowheads(b, *(m for m in (a, c) if (m, b) in firm)) for a, b, c in colliders], "collider")

        def passes(a: int, b: int, c: int) -> bool:
            return pair(a, c) in apart and near[b] >= {a, c} and not {(a, b), (c, b)} <= arcs

        meek.orient(graph, passes, "rule", firm)
        graph.settle(shape.claims(graph, dag, firm, self._sample), "shape")
        meek.orient(graph, passes, "shape", firm)  # what follows from a shape rests on it

    def _revise(self, skeleton: Skeleton, required: set[Pair]) -> None:
        """A link that only the score wants must pass a test. One that only the skeleton wants must do so clearly."""
        log = self._log
        while failed := [
            link
            for link, test in self._test_implied(self._links() - skeleton.links).items()
            if not log.is_dependent(test) or self._dag.family(self._dag.later(*link)).is_exact
        ]:
            self._dag.drop(failed)
        links = self._links()
        scored = {link for link in skeleton.links - required if self._dag.score.terms.keys() >= set(link)}
        dropped = self._test_implied(scored - links)
        self._unexplained = log.refuted(dropped, len(self._variables) * (len(self._variables) - 1) // 2)
        for link, test in dropped.items():
            if log.is_independent(test):
                skeleton.separate(*test)
            elif log.is_informative(test) and link not in self._unexplained:
                skeleton.links.remove(link)
        skeleton.links |= links
        skeleton.separators = {link: sets for link, sets in skeleton.separators.items() if link not in links}

    def _links(self) -> set[Pair]:
        return {pair(*arc) for arc in self._dag.arcs() if self._drawn.issuperset(arc)}

    def _test_implied(self, links: set[Pair]) -> dict[Pair, Test]:
        """Test each pair given the other parents of its later node, which separate it unless it is adjacent."""
        tests = {
            link: test_of(*link, self._drawn.intersection(self._dag.parents(self._dag.later(*link))).difference(link))
            for link in links
        }
        self._log.run(tests.values(), "checks")
        return tests

    def _report(self, graph: MarkedGraph, links: set[Pair]) -> None:
        if links:
            pairs = listing(sorted(map(self._log.nodes.describe, links)), quote=False)
            graph.notes.append(
                f"The tests contradict the best DAG at these pairs: {pairs}. Effects that nearly cancel "
                "would do that. So would a hidden common cause, which puts the arrows nearby in doubt: "
                "algorithm='fci' allows for one."
            )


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
