"""The hybrid search: a score picks a DAG near the skeleton, tests check it, and arrows follow the odds."""

import math
from itertools import groupby, permutations, starmap

import networkx as nx

from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import Claim, MarkedGraph, arrowheads, directed
from kcipt_ci.graph.nodes import Nodes, Pair, pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.orient import shape, weigh
from kcipt_ci.search.orient.confirm import Confirmation
from kcipt_ci.search.runner import Test, test_of
from kcipt_ci.search.score import traits
from kcipt_ci.search.score.dag import Arc, Dag
from kcipt_ci.search.score.sample import Sample
from kcipt_ci.search.skeleton.levels import Skeleton

_BY_EXPERIMENT = 0.75  # the least probability of an arrow that an experiment directs


class Hybrid:
    """Fits the DAG to a skeleton. The skeleton of a table is revised to match; that of a time series stands."""

    def __init__(
        self, log: Log, knowledge: Knowledge, variables: list[int], skeleton: Skeleton, sample: Sample
    ) -> None:
        self._log, self._sample, self._variables = log, sample, set(variables)
        nodes, experiments = log.nodes, knowledge.experiments
        contrasts = experiments.contrasts if experiments else {}
        self._displaced = {target for _, target in experiments.matched} if experiments else set()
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

        self._dag = Dag(
            sample.terms(around, set(contrasts)), required, may_cause, sample.rng, _tiered(knowledge, variables)
        )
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
        self._firm = {arc: margin for arc, margin in firm.items() if self._drawn.issuperset(arc)}
        self._confounded = patched.keys() - {pair(*arc) for arc in firm}

    def orient(self, graph: MarkedGraph, by_experiments: list[Claim]) -> None:
        """Weigh each edge's directions, and draw the likely ones, each with the basis that assumes least."""
        # No one model fits a target both in and out of its knockout, so there the score has no say against the tests.
        graph.settle([c for c in by_experiments if any(end[0] in self._displaced for end in c)], "intervention")
        graph.settle(by_experiments, "intervention", unless=[arrowheads(b, a) for a, b in self._firm])
        confirmation = Confirmation(
            graph, self._dag, self._firm, self._links(), self._variables, self._log, self._sample, self._implied
        )
        graph.colliders, draft = confirmation.colliders, graph.draft()
        confirmation.draw(draft, self._firm)
        graph.chances = self._weigh(graph, set(draft.arcs()))
        likely = [arc for arc in graph.ends() if graph.is_open(*arc) and graph.chance(*arc) >= weigh.ARROW_FROM]
        confirmation.draw(graph, self._firm.keys() & likely)
        for _, arcs in groupby(sorted(likely, key=lambda arc: -graph.chance(*arc)), lambda arc: graph.chance(*arc)):
            # The likelier go first, so that of a cycle only the least likely stays open.
            left = {arc for arc in arcs if graph.is_open(*arc)}
            graph.settle(starmap(directed, left & self._firm.keys()), "score")
            graph.settle(starmap(directed, left - self._firm.keys()), "pattern")
        graph.chances |= _disputed(graph)
        if confounded := [link for link in self._confounded if graph.is_open(*link)]:
            graph.notes.append(
                "The tests see a collider at both ends of these edges, as a hidden common cause would make, so they "
                f"are left open: {listing(sorted(map(graph.nodes.describe, confounded)), quote=False)}. "
                "algorithm='fci' allows for hidden causes."
            )

    def _weigh(self, graph: MarkedGraph, confirmed: set[Arc]) -> dict[Pair, float]:
        """Return the chances of the links that neither knowledge nor time has directed."""
        dag, terms = self._dag, self._dag.score.terms
        marginals = {node: self._sample.marginals(node) for node in sorted(self._variables & terms.keys())}
        firm = {arc: margin for arc, margin in self._firm.items() if marginals.keys() >= set(arc)}
        findings = weigh.Findings(
            dag=nx.DiGraph(sorted(arc for arc in dag.arcs() if marginals.keys() >= set(arc))),
            strengths={arc: math.tanh(margin / dag.score.n**0.5) for arc, margin in firm.items()},
            confirmed=confirmed,
            refuted={arc for arc in firm if arc not in confirmed and shape.is_testable(*arc, dag)},
            traits=traits.of_variables(terms, marginals),
            rounding=traits.rounding(marginals),
        )
        unknown = {link for link in graph.links if graph.basis(link) not in ("knowledge", "time")}
        chances = dict.fromkeys(unknown, 0.5)
        chances |= weigh.chances(findings, {link for link in unknown if marginals.keys() >= set(link)})
        chances |= dict.fromkeys(self._confounded & unknown, 0.5) | _disputed(graph)
        # No trait outweighs an experiment, its design, or knowledge that leaves the reverse no DAG.
        # And what a knockout has not clearly moved does not lean towards being its target's effect.
        least = {(a, b): 0.5 for a, b in graph.ends() if b in self._displaced and graph.is_open(a, b)}
        least |= {arc: _BY_EXPERIMENT if arc[0] in self._variables else 1.0 for arc in graph.arcs()}
        least |= {arc: 1.0 for arc, margin in firm.items() if margin == math.inf}
        for arc, chance in least.items():
            if (link := pair(*arc)) in unknown:
                chances[link] = max(chances[link], chance) if link == arc else min(chances[link], 1 - chance)
        return chances

    def _revise(self, skeleton: Skeleton, required: set[Pair]) -> None:
        """A link that only the score wants must pass a test. One that only the skeleton wants must do so clearly."""
        log = self._log
        while failed := self._failing(skeleton):
            self._dag.drop(failed)
        links = self._links()
        scored = {link for link in skeleton.links - required if self._dag.score.terms.keys() >= set(link)}
        dropped = self._implied(scored - links)
        insisted = log.refuted(dropped, len(self._variables) * (len(self._variables) - 1) // 2)
        for link, test in dropped.items():
            if log.is_independent(test):
                skeleton.separate(*test)
            elif log.is_informative(test) and link not in insisted:
                skeleton.links.remove(link)
        skeleton.links |= links
        skeleton.separators = {link: sets for link, sets in skeleton.separators.items() if link not in links}

    def _failing(self, skeleton: Skeleton) -> list[Pair]:
        """The skeleton may have lost the very parents that separate a pair, so a slight link of both is tested too."""
        log, dag, links = self._log, self._dag, self._links()
        new, slight = self._implied(links - skeleton.links), self._implied(links & skeleton.links & dag.slight_links())
        failed = [
            link for link, test in new.items() if not log.is_dependent(test) or dag.family(dag.later(*link)).is_exact
        ]
        return failed + [link for link, test in slight.items() if log.is_independent(test)]

    def _links(self) -> set[Pair]:
        return {pair(*arc) for arc in self._dag.arcs() if self._drawn.issuperset(arc)}

    def _implied(self, links: set[Pair]) -> dict[Pair, Test]:
        """Test each pair given the other parents of its later node, which separate it unless it is adjacent."""
        tests = {
            link: test_of(*link, self._drawn.intersection(self._dag.parents(self._dag.later(*link))).difference(link))
            for link in links
        }
        self._log.run(tests.values(), "checks")
        return tests


def _disputed(graph: MarkedGraph) -> dict[Pair, float]:
    """Where the evidence for a direction conflicts with other evidence, nothing tells."""
    return {pair(*end): 0.5 for end in graph.disputed}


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
