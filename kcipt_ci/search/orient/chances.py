"""Gather what the score, the tests and the experiments say of each edge's direction, and have it weighed."""

import math
from collections.abc import Collection, Iterable, Mapping

import networkx as nx

from kcipt_ci.graph.marks import ARROW, Claim, MarkedGraph, arrowheads
from kcipt_ci.graph.nodes import Arc, Pair, pair
from kcipt_ci.search.fitted import FittedDag
from kcipt_ci.search.orient import shape, weigh
from kcipt_ci.search.score import traits

_BY_TESTS = 0.75  # the least probability of an arrow that an experiment or a series' past directs


def settle_experiments(graph: MarkedGraph, claims: list[Claim], preferred: Iterable[Arc]) -> None:
    """Set the marks that experiments claim, unless they oppose an arc that the score clearly `preferred`.

    Claims at the target of a knockout or a large shift are set even against the score, because no single model fits
    such a target both in that experiment and outside it.
    """
    displaced = _displaced(graph)
    graph.settle([claim for claim in claims if any(end[0] in displaced for end in claim)], "intervention")
    graph.settle(claims, "intervention", unless=[arrowheads(b, a) for a, b in preferred])


def weighed(
    graph: MarkedGraph,
    fitted: FittedDag,
    arcs: Collection[Arc],
    margins: Mapping[Arc, float],
    confirmed: Collection[Arc],
    even: Collection[Pair] = (),
) -> tuple[dict[Pair, float], float]:
    """Return the chances of the links that neither knowledge nor time has directed, and the doubt in the score's model.

    `arcs` are those of the best graph, and `margins` has those that the score clearly prefers, of which tests have
    `confirmed` some. `even` links get ½.
    """
    findings, displaced = _findings(fitted, arcs, margins, confirmed), _displaced(graph)
    unknown = {link for link in graph.links if graph.basis(link) not in ("knowledge", "time")}
    chances = dict.fromkeys(unknown, 0.5)
    scored = {link for link in unknown if findings.traits.keys() >= set(link)}
    chances |= weigh.chances(findings, scored)
    chances |= dict.fromkeys(unknown.intersection(even), 0.5) | disputed(graph)

    # If a knockout of b has not clearly moved a, the edge must not lean towards b → a.
    least = {(a, b): 0.5 for a, b in graph.ends() if b in displaced and graph.is_open(a, b)}
    # The variables' traits must not outweigh an arrow that is drawn already. An arc out of the context is certain by
    # design, and so is an arc whose reverse the knowledge allows in no DAG.
    drawn = ((a, b) for a, b in graph.ends() if graph.mark(b, a) is ARROW and graph.mark(a, b) is not ARROW)
    least |= {arc: _BY_TESTS if arc[0] in fitted.variables else 1.0 for arc in drawn}
    least |= {arc: 1.0 for arc, margin in margins.items() if margin == math.inf}
    for arc, chance in least.items():
        if (link := pair(*arc)) in unknown:
            chances[link] = max(chances[link], chance) if link == arc else min(chances[link], 1 - chance)
    return chances, weigh.trust_and_doubt(findings, scored)[1]


def disputed(graph: MarkedGraph) -> dict[Pair, float]:
    """Return a probability of ½ for each link whose marks are withheld, or for which the evidence conflicts."""
    return dict.fromkeys(graph.withheld.union(pair(*end) for end in graph.disputed), 0.5)


def _findings(
    fitted: FittedDag, arcs: Collection[Arc], margins: Mapping[Arc, float], confirmed: Collection[Arc]
) -> weigh.Findings:
    score = fitted.dag.score
    marginals = {node: fitted.sample.marginals(node) for node in sorted(fitted.variables & score.terms.keys())}
    margins = {arc: margin for arc, margin in margins.items() if marginals.keys() >= set(arc)}
    testable = {(a, b) for a, b in margins if shape.is_testable(score.terms[a], score.terms[b])}
    return weigh.Findings(
        dag=nx.DiGraph(sorted(arc for arc in arcs if marginals.keys() >= set(arc))),
        strengths={arc: math.tanh(margin / score.n**0.5) for arc, margin in margins.items()},
        confirmed=confirmed,
        unconfirmed=testable.difference(confirmed),
        traits=traits.measure_traits(score.terms, marginals),
        rounding=traits.rounding(marginals),
    )


def _displaced(graph: MarkedGraph) -> set[int]:
    """Return the targets of knockouts and large shifts."""
    experiments = graph.knowledge.experiments
    return {target for _, target in experiments.matched} if experiments else set()
