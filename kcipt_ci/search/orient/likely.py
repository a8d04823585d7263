"""The hybrid's second half: weigh each edge's directions, and draw the likely ones."""

import math
from itertools import groupby, starmap

import networkx as nx

from kcipt_ci.graph.marks import Claim, MarkedGraph, arrowheads, directed
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.fitted import FittedDag
from kcipt_ci.search.orient import shape, weigh
from kcipt_ci.search.orient.confirm import Confirmation
from kcipt_ci.search.score import traits
from kcipt_ci.search.score.dag import Arc

_BY_EXPERIMENT = 0.75  # the least probability of an arrow that an experiment directs


def orient(graph: MarkedGraph, fitted: FittedDag, by_experiments: list[Claim]) -> None:
    """Each arrow gets the basis that assumes least, and a rule rests only on arrows that are drawn."""
    # No one model fits a target both in and out of its knockout, so there the score has no say against the tests.
    displaced = _displaced(graph)
    graph.settle([claim for claim in by_experiments if any(end[0] in displaced for end in claim)], "intervention")
    graph.settle(by_experiments, "intervention", unless=[arrowheads(b, a) for a, b in fitted.firm])

    confirmation, draft = Confirmation(graph, fitted), graph.draft()
    confirmation.draw(draft, fitted.firm)
    graph.colliders, graph.chances = confirmation.colliders, _chances(graph, fitted, set(draft.arcs()))

    likely = [arc for arc in graph.ends() if graph.is_open(*arc) and graph.chance(*arc) >= weigh.ARROW_FROM]
    confirmation.draw(graph, fitted.firm.keys() & likely)
    # The likelier go first, so that of a cycle only the least likely stays open.
    likely.sort(key=lambda arc: graph.chance(*arc), reverse=True)
    for _, arcs in groupby(likely, lambda arc: graph.chance(*arc)):
        left = {arc for arc in arcs if graph.is_open(*arc)}
        graph.settle(starmap(directed, left & fitted.firm.keys()), "score")
        graph.settle(starmap(directed, left - fitted.firm.keys()), "pattern")
    graph.chances |= _disputed(graph)
    graph.confounded = {link for link in fitted.confounded if graph.is_open(*link)}


def _chances(graph: MarkedGraph, fitted: FittedDag, confirmed: set[Arc]) -> dict[Pair, float]:
    """Return the chances of the links that neither knowledge nor time has directed."""
    findings, displaced = _findings(fitted, confirmed), _displaced(graph)
    unknown = {link for link in graph.links if graph.basis(link) not in ("knowledge", "time")}
    chances = dict.fromkeys(unknown, 0.5)
    chances |= weigh.chances(findings, {link for link in unknown if findings.traits.keys() >= set(link)})
    chances |= dict.fromkeys(fitted.confounded & unknown, 0.5) | _disputed(graph)

    # What a knockout has not clearly moved does not lean towards being its target's effect.
    least = {(a, b): 0.5 for a, b in graph.ends() if b in displaced and graph.is_open(a, b)}
    # No trait outweighs an experiment, its design, or knowledge that leaves the reverse no DAG.
    least |= {arc: _BY_EXPERIMENT if arc[0] in fitted.variables else 1.0 for arc in graph.arcs()}
    least |= {arc: 1.0 for arc, margin in fitted.firm.items() if margin == math.inf}
    for arc, chance in least.items():
        if (link := pair(*arc)) in unknown:
            chances[link] = max(chances[link], chance) if link == arc else min(chances[link], 1 - chance)
    return chances


def _findings(fitted: FittedDag, confirmed: set[Arc]) -> weigh.Findings:
    dag, terms = fitted.dag, fitted.dag.score.terms
    marginals = {node: fitted.sample.marginals(node) for node in sorted(fitted.variables & terms.keys())}
    firm = {arc: margin for arc, margin in fitted.firm.items() if marginals.keys() >= set(arc)}
    return weigh.Findings(
        dag=nx.DiGraph(sorted(arc for arc in dag.arcs() if marginals.keys() >= set(arc))),
        strengths={arc: math.tanh(margin / dag.score.n**0.5) for arc, margin in firm.items()},
        confirmed=confirmed,
        refuted={arc for arc in firm if arc not in confirmed and shape.is_testable(*arc, dag)},
        traits=traits.of_variables(terms, marginals),
        rounding=traits.rounding(marginals),
    )


def _displaced(graph: MarkedGraph) -> set[int]:
    """Return the targets of knockouts and large shifts."""
    experiments = graph.knowledge.experiments
    return {target for _, target in experiments.matched} if experiments else set()


def _disputed(graph: MarkedGraph) -> dict[Pair, float]:
    """Where the evidence for a direction conflicts with other evidence, nothing tells."""
    return {pair(*end): 0.5 for end in graph.disputed}
