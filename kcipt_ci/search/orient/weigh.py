"""The probability of each edge's direction, by a logistic model.

    log odds of a → b = (1 − doubt) · w₀ · trust · support(a → b) + doubt · Σₖ wₖ (signalₖ(b) − signalₖ(a))

Where the score's model holds, its margins decide. On a measured table it seldom does, and a large margin for one arc
says little. There the evidence is where each variable stands in the whole DAG, and its traits. With

    trust = confirmed arcs / (preferred arcs + 1)
    doubt = rounding · (1 − (confirmed arcs / (edges + 1))²),

a table without ties is judged by the score alone, and an edge that the score cannot direct gets exactly ½.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import networkx as nx
import numpy as np
from scipy.special import expit

from kcipt_ci._utils.types import Array
from kcipt_ci.graph import equivalence
from kcipt_ci.graph.nodes import Arc, Pair, pair
from kcipt_ci.search.score.traits import Traits

ARROW_FROM = 0.7  # the least probability of an arrow

# `python -m benchmarks.calibration` fits these, and scores them with each table left out in turn.
WEIGHTS = {
    "support": 7.36,
    "depth": 1.09,
    "dependence": 2.07,
    "repeats": -2.19,
    "negentropy": -0.75,
    "unevenness": 1.40,
}

_LEAST_CONFIRMED = 0.25  # the support of a confirmed arc, however slim its margin
# An arc in `Findings.unconfirmed` keeps this share of its support: enough for the edge to lean, but not for an arrow.
_UNCONFIRMED_SHARE = 0.11
_PRIOR_RELATIVES = 3  # ancestors and descendants that every variable starts with


@dataclass(frozen=True)
class Findings:
    """What the score and the tests found among the variables at one time.

    Attributes
    ----------
    dag
        The best DAG.
    strengths
        For each arc that the score clearly prefers, tanh(margin / √n). Log-likelihoods of wrong models differ on that
        scale by chance.
    confirmed
        The preferred arcs that experiments, colliders, shapes or the rules confirm.
    unconfirmed
        The other preferred arcs whose shape could be tested.
    traits, rounding
        As in the module `traits`.
    """

    dag: nx.DiGraph
    strengths: Mapping[Arc, float]
    confirmed: Collection[Arc]
    unconfirmed: Collection[Arc]
    traits: Mapping[int, Traits]
    rounding: float


def chances(findings: Findings, links: Collection[Pair]) -> dict[Pair, float]:
    """Return the probability that each link's first node is the cause. `links` are all that knowledge left open."""
    weights = np.array(list(WEIGHTS.values()))
    return {link: float(expit(row @ weights)) for link, row in signals(findings, links).items()}


def signals(findings: Findings, links: Collection[Pair]) -> dict[Pair, Array]:
    """Return each link's terms of the log odds, in the order of `WEIGHTS`."""
    trust, doubt = trust_and_doubt(findings, links)
    places = {node: np.array([depth, *findings.traits[node]]) for node, depth in _depths(findings).items()}
    return {
        (a, b): np.r_[
            (1 - doubt) * trust * (_support(findings, (a, b)) - _support(findings, (b, a))),
            doubt * (places[b] - places[a]),
        ]
        for a, b in links
    }


def trust_and_doubt(findings: Findings, links: Collection[Pair]) -> tuple[float, float]:
    preferred = [arc for arc in findings.strengths if pair(*arc) in links]
    confirmed = sum(arc in findings.confirmed for arc in preferred)
    return confirmed / (len(preferred) + 1), findings.rounding * (1 - (confirmed / (len(links) + 1)) ** 2)


def _support(findings: Findings, arc: Arc) -> float:
    strength = findings.strengths.get(arc, 0.0)
    if arc in findings.confirmed:
        return max(strength, _LEAST_CONFIRMED)
    return strength * (_UNCONFIRMED_SHARE if arc in findings.unconfirmed else 1)


def _depths(findings: Findings) -> dict[int, float]:
    """Return log((3 + ancestors) / (3 + descendants)) for each variable.

    Each ancestor or descendant counts as the product of the arcs' strengths along the strongest path between it and the
    variable. An arc that an equivalent DAG reverses rests on shape alone, and has half its strength.
    """
    reversible, paths = equivalence.reversible(findings.dag), nx.DiGraph()
    for arc, strength in findings.strengths.items():
        paths.add_edge(*arc, weight=-np.log(strength / (2 if reversible.has_edge(*arc) else 1)))
    above, below = (dict.fromkeys(findings.traits, float(_PRIOR_RELATIVES)) for _ in range(2))
    for source, lengths in nx.all_pairs_dijkstra_path_length(paths):
        for target in lengths.keys() - {source}:
            above[target] += np.exp(-lengths[target])
            below[source] += np.exp(-lengths[target])
    return {node: float(np.log(above[node] / below[node])) for node in above}
