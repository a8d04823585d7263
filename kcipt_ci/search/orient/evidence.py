"""Gather what the score, the tests and the columns' looks say of each edge's direction."""

from collections.abc import Collection, Mapping

import networkx as nx
import numpy as np

from kcipt_ci._utils.threads import one_thread
from kcipt_ci.graph.marks import ARROW, MarkedGraph
from kcipt_ci.graph.nodes import Arc, Pair, pair
from kcipt_ci.search.fitted import FittedDag
from kcipt_ci.search.orient import shape, weigh
from kcipt_ci.search.orient.triples import Model
from kcipt_ci.search.score.traits import Traits, measure_traits

_REJECTED = 0.05  # the level at which an independence of the DAG counts against its model, whatever the search's alpha
_PRIOR_RELATIVES = 3  # ancestors and descendants that every variable starts with


def gather(
    fitted: FittedDag, model: Model, links: Collection[Pair], margins: Mapping[Arc, float], draft: MarkedGraph
) -> tuple[dict[Arc, weigh.Evidence], float]:
    """Return the evidence for both directions of each link whose ends vary, and the trust in the score's model.

    `draft` has the confirmed marks. The traits are those of tables, and say nothing of what is left of a series.
    """
    terms = fitted.dag.score.terms
    marginals = {node: fitted.sample.marginals(node) for node in sorted(fitted.variables & terms.keys())}
    links = {link for link in links if marginals.keys() >= set(link)}
    preferred = {arc for arc in fitted.preferred(margins) if pair(*arc) in links}
    bases = {pair(a, b): draft.basis(pair(a, b)) for a, b in preferred if draft.mark(b, a) is ARROW}
    pvalues = _implied_pvalues(fitted, model, links)
    confirmed = bases.keys() | {(a, b) for a, b in links if draft.mark(a, b) is draft.mark(b, a) is ARROW}
    rejected = sum(pvalue < _REJECTED for pvalue in pvalues)
    trust = weigh.trust(len(confirmed), len(links - fitted.one_factor), rejected, len(pvalues))
    if fitted.log.nodes.max_lag:
        trust = min(trust, weigh.MOST_TRUST_IN_SERIES)
    blank, depth = Traits(*[0.0] * len(Traits._fields)), depths(fitted.rivals, marginals)
    traits = dict.fromkeys(marginals, blank) if fitted.log.nodes.max_lag else measure_traits(terms, marginals)
    found = {
        (a, b): weigh.Evidence(
            margin=margins.get((a, b), 0.0) - margins.get((b, a), 0.0),
            preferred=((a, b) in preferred) - ((b, a) in preferred),
            confirmed_by=bases.get(link, ""),
            has_shape=shape.is_testable(terms[a], terms[b]),
            vote=fitted.vote(a, b),
            depth=depth[b] - depth[a],
            traits=Traits(*np.subtract(traits[b], traits[a]).tolist()),
            trust=trust,
        )
        for link in links
        for a, b in (link, link[::-1])
    }
    return found, trust


def _implied_pvalues(fitted: FittedDag, model: Model, links: set[Pair]) -> list[float]:
    """Test the independences that the model implies.

    In a table those are between dependent variables. No DAG fits the measures of one factor, which says nothing of the
    rest. In a time series the tests chose the links, so what is left to test is that the noise at each end of the
    `links` has the same skew and tails whatever its parents are.
    """
    log, terms, ends = fitted.log, fitted.dag.score.terms, set[int]().union(*links)
    if log.nodes.max_lag:
        arcs = [(a, b) for a, b in model.graph.arcs() if a in fitted.drawn and b in ends]
        with one_thread():
            return [
                shape.shape_pvalue(model.family(b).noise[0], terms[a].scales[0][0])
                for a, b in arcs
                if shape.is_testable(terms[a], terms[b]) and not model.family(b).is_exact
            ]
    tests = model.implied(fitted.related - model.links() - fitted.one_factor).values()
    return [log.pvalue(*test) for test in tests if log.is_informative(test)]


def depths(dags: Collection[nx.DiGraph], nodes: Collection[int]) -> dict[int, float]:
    """Return each node's mean of log((3 + ancestors) / (3 + descendants)) over the DAGs, counting only the `nodes`."""
    totals = dict.fromkeys(nodes, 0.0)
    for dag in dags:
        order = [node for node in nx.topological_sort(dag) if node in totals]
        for sign, steps, ordered in ((1, dag.pred, order), (-1, dag.succ, order[::-1])):
            reached: dict[int, int] = {}  # each node with its relatives, as a bit mask
            for node in ordered:
                reached[node] = 1 << node
                for other in steps[node]:
                    reached[node] |= reached.get(other, 0)
                totals[node] += sign * np.log(_PRIOR_RELATIVES + reached[node].bit_count() - 1)
    return {node: float(total / len(dags)) for node, total in totals.items()}
