"""The hybrids' second half: from the fitted graph to the evidence, the probabilities and the marks of each edge.

The marks are first drawn on a draft, to learn which arcs the tests confirm. The directions are then weighed, and only
the likely arcs are drawn on the graph, so that no rule rests on an arrow that is not drawn.
"""

import math
from collections.abc import Mapping
from itertools import groupby, pairwise, starmap

import networkx as nx
from scipy.special import expit

from kcipt_ci.graph.marks import ARROW, Basis, Claim, MarkedGraph, Weighed, arrowheads, directed
from kcipt_ci.graph.nodes import Arc, Pair, pair
from kcipt_ci.search.fitted import FittedDag
from kcipt_ci.search.orient import evidence, weigh
from kcipt_ci.search.orient.confirm import Confirmation
from kcipt_ci.search.orient.triples import Model

_BY_TESTS = 0.75  # the least probability of an arrow that an experiment or a series' past directs


def orient(graph: MarkedGraph, fitted: FittedDag, by_experiments: list[Claim]) -> None:
    """Draw the likely arrows of a graph without hidden causes. Each gets the basis that assumes least."""
    confirmation, preferred = start(graph, fitted, fitted, by_experiments)
    confirmation.draw(draft := graph.draft(), preferred)
    likely, _ = weigh_links(graph, confirmation, fitted.margins, draft)
    confounded = confirmation.triples.conflicts() - {pair(*arc) for arc in preferred}
    confirmation.draw(graph, likely)
    # The likeliest arcs are drawn first, so that if some would form a cycle, only the least likely of them stays open.
    for _, arcs in groupby(sorted(likely, key=lambda arc: -graph.chance(*arc)), lambda arc: graph.chance(*arc)):
        graph.settle(starmap(directed, [arc for arc in arcs if graph.is_open(*arc)]), "score")
    _close(graph)
    graph.confounded = {link for link in confounded if graph.is_open(*link)}
    graph.chances |= disputed(graph)


def _close(graph: MarkedGraph) -> None:
    """Direct each open edge whose reverse would close a cycle, if that path's arrows are likely to hold together."""
    arrows = nx.DiGraph()
    for arc in sorted(graph.arcs()):
        chance = graph.chance(*arc)
        if arc in graph.weighed and graph.basis(pair(*arc)) not in ("knowledge", "intervention"):
            chance = min(chance, max(graph.weighed[arc].without_looks, weigh.ARROW_FROM))
        arrows.add_edge(*arc, weight=-math.log(chance))
    for a, b in sorted(end for end in graph.ends() if graph.is_open(*end) and arrows.has_node(end[0])):
        lengths, paths = nx.single_source_dijkstra(arrows, a, cutoff=-math.log(weigh.ARROW_FROM))
        if b in paths:
            bases = [graph.basis(pair(*arc)) for arc in pairwise(paths[b])]
            basis: Basis = "score" if "score" in bases else "shape" if "shape" in bases else "rule"
            if graph.settle([directed(a, b)], basis):
                _raise_to(graph, (a, b), math.exp(-lengths[b]))


def start(
    graph: MarkedGraph, fitted: FittedDag, model: Model, by_experiments: list[Claim]
) -> tuple[Confirmation, set[Arc]]:
    """Set the marks that experiments claim, and test the triples. Return those tests, and the preferred arcs.

    An experiment sets no mark against a preferred arc, except at the target of a knockout or a large shift: no single
    model fits such a target both in that experiment and outside it.
    """
    preferred, displaced = fitted.preferred(model.margins), _displaced(graph)
    graph.settle([claim for claim in by_experiments if any(end[0] in displaced for end in claim)], "intervention")
    graph.settle(by_experiments, "intervention", unless=[arrowheads(b, a) for a, b in preferred])
    confirmation = Confirmation(graph, fitted, model)
    graph.colliders |= confirmation.triples.colliders
    return confirmation, preferred


def weigh_links(
    graph: MarkedGraph, confirmation: Confirmation, margins: Mapping[Arc, float], draft: MarkedGraph
) -> tuple[set[Arc], float]:
    """Give a probability to each link that neither knowledge nor time has directed.

    Return the arcs that are likely enough to draw, and the trust in the score's model.
    """
    unknown = {link for link in graph.links if graph.basis(link) not in ("knowledge", "time")}
    fitted = confirmation.fitted
    found, trust = evidence.gather(fitted, confirmation.model, unknown, margins, draft)
    graph.weighed = {arc: _shown(each) for arc, each in found.items()}
    graph.chances = {link: found[link].probability() if link in found else 0.5 for link in unknown} | disputed(graph)

    # If a knockout of b has not clearly moved a, the edge must not lean towards b → a.
    displaced = _displaced(graph)
    least = {(a, b): 0.5 for a, b in graph.ends() if b in displaced and graph.is_open(a, b)}
    # Nothing may outweigh an arrow that is drawn already. An arc out of the context is certain by design, and so is an
    # arc whose reverse the knowledge allows in no DAG.
    drawn = ((a, b) for a, b in graph.ends() if graph.mark(b, a) is ARROW and graph.mark(a, b) is not ARROW)
    least |= {arc: _BY_TESTS if arc[0] in fitted.variables else 1.0 for arc in drawn}
    forced = {arc for arc, margin in margins.items() if margin == math.inf}
    for arc, chance in (least | dict.fromkeys(forced, 1.0)).items():
        _raise_to(graph, arc, chance)
    likely = {arc for arc, each in found.items() if each.is_arrow() and graph.chance(*arc) >= weigh.ARROW_FROM}
    return likely | {arc for arc in forced if pair(*arc) in graph.links}, trust


def disputed(graph: MarkedGraph) -> dict[Pair, float]:
    """Return a probability of ½ for each link whose marks are withheld, or for which the evidence conflicts."""
    return dict.fromkeys(graph.withheld.union(graph.confounded, starmap(pair, graph.disputed)), 0.5)


def _raise_to(graph: MarkedGraph, arc: Arc, least: float) -> None:
    if (link := pair(*arc)) in graph.chances:
        graph.chances[link] = max(graph.chances[link], least) if link == arc else min(graph.chances[link], 1 - least)


def _shown(found: weigh.Evidence) -> Weighed:
    joint, looks = found.log_odds()
    return Weighed(
        found.margin, found.confirmed_by, found.vote, found.depth, found.trust, *expit([joint, joint + looks])
    )


def _displaced(graph: MarkedGraph) -> set[int]:
    """Return the targets of knockouts and large shifts."""
    experiments = graph.knowledge.experiments
    return {target for _, target in experiments.matched} if experiments else set()
