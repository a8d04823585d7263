"""The ways in which a graph may be wrong though every test did its job."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.validation import listing
from kcipt_ci.exceptions import Kind
from kcipt_ci.graph.extension import Extension
from kcipt_ci.graph.marks import MarkedGraph
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search import fdr
from kcipt_ci.search.problem import Outcome

_USUAL_FDR = 0.05
_LEAST_FREQUENCY = 0.5
_NEEDS_NO_TEST = ("knowledge", "intervention")
_WARNINGS: dict[Kind, str] = {
    "misfit": "Confounding too rough for these rows (a misfit) may be all that keeps these edges: {}.",
    "too few rows": "Missing cells left too few rows for some tests of these edges, so they were kept: {}.",
    "determined": "Some columns are exact functions of others or nearly so, or constant where others are present, so "
    "some tests of these edges could not tell, and they were kept: {}. Leave out derived columns.",
    "missingness": "Cells are missing by a variable that may be a common effect of these edges' ends. Imputing did not "
    "remove the edges, but it cannot follow every relation: {}.",
    "disputed": "The tests disagree on the direction of these edges, so it is left open: {}.",
    "contradicted": "Some tests contradict the marks of these edges, which were set earlier and stay: {}.",
    "hidden cause": "The tests see a collider at both ends of these edges, as a hidden common cause would make, so "
    "they are left open: {}. algorithm='hybrid-fci' allows for hidden causes.",
}
_REMEDIES = {"determined": ["drop"], "hidden cause": ["algorithm"]}
# A warning is given if chance could explain at least this many edges, and at least this share of all edges. Any small
# search may have fewer by chance.
_LEAST_BY_CHANCE, _LARGE_SHARE = 3, 0.25


def about_dag(extended: Extension) -> Iterator[Finding]:
    """Name the directions that `to_dag` chose, unless the graph was a DAG that fits its tiers."""
    choices = [
        (extended.followed, "These edges are open, so to_dag took their likelier direction: {}."),
        (extended.overruled, "To avoid a cycle or keep the tiers, to_dag took the less likely direction of: {}."),
        (extended.picked, "The data do not decide these directions, so to_dag picked them arbitrarily: {}."),
    ]
    parts = [text.format(listing([f"{a!r} → {b!r}" for a, b in arcs], quote=False)) for arcs, text in choices if arcs]
    if parts:
        parts.append("Effects estimated from this DAG may be wrong; adjustment_set allows for every direction.")
    if extended.colliders:
        parts.append(f"No DAG fits the graph exactly: this one adds a collider at {listing(extended.colliders)}.")
    if extended.against_tiers:
        paths = listing([f"from {a!r} to {b!r}" for a, b in extended.against_tiers], quote=False)
        parts.append(f"The graph's arrows lead to an earlier tier, {paths}. Correct its edges, or search again.")
    if parts:
        arcs = [*extended.followed, *extended.overruled, *extended.picked, *extended.against_tiers]
        yield Finding("chosen directions", " ".join(parts), (name for arc in arcs for name in arc))


def weaknesses(edge: Mapping[str, Any]) -> list[str]:
    """Return the figures in a row of the evidence that support its edge only weakly."""
    rare = any(figure(edge, column) < _LEAST_FREQUENCY for column in edge if column.endswith("frequency"))
    reasons = {
        f"q > {_USUAL_FDR}": figure(edge, "qvalue") > _USUAL_FDR,
        "in under half of subsamples": rare,
        "no test judged it": "pvalue" in edge and pd.isna(edge["pvalue"]) and edge["basis"] not in _NEEDS_NO_TEST,
    }
    return [text for text, holds in reasons.items() if holds]


def figure(edge: Mapping[str, Any], column: str) -> float:
    """A result from an earlier release, or an edge that was never tested, lacks some evidence."""
    return math.nan if pd.isna(edge.get(column)) else float(edge[column])


def by_chance(outcome: Outcome) -> Iterator[Finding]:
    """Yield a warning if many of the edges could be false positives.

    Among m pairs, at most α m false edges are expected. PC's further tests remove most of those, so the estimate is
    capped at the number of edges with a high q-value.
    """
    pairs, edges = fdr.candidates(outcome), len(outcome.graph.links)
    count = min(int(outcome.alpha * pairs), sum(q > _USUAL_FDR for q in fdr.qvalues(outcome).values()))
    if count >= max(_LEAST_BY_CHANCE, _LARGE_SHARE * edges):
        yield Finding(
            "chance edges",
            f"Chance alone could give about {count} of the {edges} edges, since {pairs:,} pairs were tested at alpha "
            f"{outcome.alpha:g}. Pass fdr={_USUAL_FDR} to control the share of false edges.",
            options=["fdr"],
        )


def by_imputing(outcome: Outcome) -> Iterator[Finding]:
    """Name the pairs that only tests on imputed cells have separated."""
    nodes, separators = outcome.graph.nodes, outcome.skeleton.separators
    links = [link for link, sets in separators.items() if all(outcome.results[link, z].flag == "imputed" for z in sets)]
    if links:
        pairs = listing(sorted(map(nodes.describe, links)), quote=False)
        text = f"left out {pairs}, which only the deletion of incomplete rows makes dependent"
        yield Finding("missingness", text, nodes.names_in(links), correction=Correction(text))


def about_edges(outcome: Outcome) -> Iterator[Finding]:
    nodes = outcome.graph.nodes
    if outcome.varying:
        slopes = "; ".join(sorted(f"{nodes.describe(link)} has {text}" for link, text in outcome.varying.items()))
        text = f"These links differ between the levels of the context, so no one sign or strength holds: {slopes}."
        yield Finding("differs by context", text, nodes.names_in(outcome.varying))
    for doubt, links in by_kind(outcome).items():
        if links and doubt in _WARNINGS:  # the search gives its own warnings for the other kinds
            text = _WARNINGS[doubt].format(listing(sorted(map(nodes.describe, links)), quote=False))
            yield Finding(doubt, text, nodes.names_in(links), _REMEDIES.get(doubt, ()))


def _may_share_an_effect(graph: MarkedGraph, a: int, b: int) -> bool:
    return bool(graph.around[a] & graph.around[b] - graph.into(a) - graph.into(b))


def by_kind(outcome: Outcome) -> dict[Kind, set[Pair]]:
    """Return the links that each kind of doubt concerns."""
    graph, results = outcome.graph, outcome.results

    def flagged(flag: str) -> set[Pair]:
        return {link for (link, _), result in results.items() if result.flag == flag and link in graph.links}

    misfits = {link for link, test in outcome.deciding.items() if results[test].flag == "misfit"}
    return {
        # A variable that is an exact function of its parents needs them all, so a misfit casts no doubt on its edges.
        "misfit": {link for link in misfits if link[0] not in outcome.skeleton.exact},
        "too few rows": flagged("too few rows"),
        # A deterministic time series makes many tests uninformative, so with lags an edge is in doubt only if no
        # informative test found it dependent.
        "determined": flagged("determined") - (outcome.deciding.keys() if graph.nodes.max_lag else set()),
        "missingness": {link for link in flagged("imputed") if _may_share_an_effect(graph, *link)},
        "disputed": {pair(*end) for end in graph.disputed},
        "contradicted": graph.contradicted,
        "hidden cause": graph.confounded,
        "one factor": graph.withheld,
        "differs by context": set(outcome.varying),
        "unfinished": set() if outcome.is_finished else graph.links,
    }
