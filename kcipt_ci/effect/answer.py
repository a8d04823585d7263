"""Estimate an effect under each adjustment that the graph allows, and warn of what makes the estimate unreliable."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.components import are_long
from kcipt_ci.effect.contrast import Contrast, TooLittleDataError
from kcipt_ci.effect.observations import MOST_LEVELS, Observations
from kcipt_ci.effect.question import Branch, Question
from kcipt_ci.effect.result import Effect
from kcipt_ci.graph.adjustment import NoAdjustmentError, OpenEdgeError
from kcipt_ci.graph.nodes import Arc

_COLUMNS = ["level", "adjusted_for", "assuming", "estimate", "low", "high", "n_samples"]
# If missing cells cost more than this share of the rows, a warning is given. A covariate that alone costs so many is
# adjusted for only when validity needs it, and never just for precision.
_MOST_LOST = 0.1


def adjustment_set(question: Question) -> tuple[list[Hashable] | None, list[Finding]]:
    """Return a set that is valid in every graph allowed, or None, and the warnings."""
    try:
        branch = question.minimal_set()
    except NoAdjustmentError as reason:
        text = f"No adjustment set is sure to give the effect of {_ends(question)}: {reason}."
        return None, [
            Finding("no adjustment", text, _names(question), ["required"] * isinstance(reason, OpenEdgeError))
        ]
    return [question.label(node) for node in branch.adjusted or ()], list(_doubtful_edges(question, [branch]))


def effect(question: Question, data: Observations, reference: Any) -> Effect:
    ends = question.places[question.x], question.places[question.y]
    contrast, whole = Contrast(data, *ends, reference), data.usable(ends).sum()
    gappy = [name for name in question.model.names if data.usable([*ends, (name, 0)]).sum() < (1 - _MOST_LOST) * whole]
    try:
        branches = question.branches(gappy)
        mediators = {question.places[node][0] for branch in branches for node in branch.mediators} | {ends[1][0]}
        estimate = cache(partial(contrast.estimate, untouched=mediators))
        found = [estimate(_places(question, branch)) for branch in branches]
    except (NoAdjustmentError, TooLittleDataError) as reason:
        text, names = f"There is no estimate of the effect of {_ends(question)}: {reason}.", _names(question)
        if isinstance(reason, NoAdjustmentError):
            note = Finding("no adjustment", text, names, ["tiers"])
        else:
            note = Finding("too little data", text, names)
        empty = pd.DataFrame(columns=_COLUMNS[len(contrast.levels) < 2 :])
        unknown = contrast.by_level([np.nan] * len(contrast.levels))
        return Effect(unknown, unknown, unknown, empty, [], [note], contrast.title)

    # These arrays are indexed by branch and level. If the outcome may cause the treatment, the interval must cover 0.
    points, lows, highs = (np.array([[each[k] for each in row] for row, _ in found]) for k in range(3))
    for j, branch in enumerate(branches):
        if branch.may_be_reversed:
            lows[j], highs[j] = np.minimum(lows[j], 0), np.maximum(highs[j], 0)
    rows = _rows(question, branches, found, contrast.levels)
    deciding = _deciding(question, branches, lows, highs) if len(rows) > len(contrast.levels) else []
    notes = [*_open_edges(question, branches, deciding), *_no_path(question, branches)]
    notes += _doubtful_edges(question, branches)
    notes += _about_rows(question, data, branches, found)
    return Effect(
        contrast.by_level(points[0]),
        contrast.by_level(lows.min(0)),
        contrast.by_level(highs.max(0)),
        pd.DataFrame(rows, columns=_COLUMNS).iloc[:, int(len(contrast.levels) < 2) :],
        [(question.label(a), question.label(b)) for a, b in deciding],
        notes,
        contrast.title,
    )


def _ends(question: Question) -> str:
    (treatment, lag), (outcome, _) = question.places[question.x], question.places[question.y]
    return f"{treatment!r} on {outcome!r}" + f" at lag {lag}" * bool(question.model.lags)


def _names(question: Question, nodes: Iterable[int] = ()) -> list[Hashable]:
    """Return the names of the treatment, the outcome and any further `nodes`."""
    return [question.places[node][0] for node in (question.x, question.y, *nodes)]


def _places(question: Question, branch: Branch) -> tuple[tuple[Hashable, int], ...] | None:
    return None if branch.adjusted is None else tuple(question.places[node] for node in branch.adjusted)


def _rows(question: Question, branches: list[Branch], found: list[Any], levels: list[str]) -> list[tuple[Any, ...]]:
    """Return the rows of `Effect.table`. Branches with one adjustment set are merged, keeping the arcs all assume."""
    rows = []
    for adjusted, (estimates, count) in dict(zip((b.adjusted for b in branches), found, strict=True)).items():
        first, *others = (branch.assumed for branch in branches if branch.adjusted == adjusted)
        assuming = tuple(tuple(map(question.label, arc)) for arc in first if all(arc in other for other in others))
        names = None if adjusted is None else tuple(map(question.label, adjusted))
        rows += [(level, names, assuming, *each[:3], count) for level, each in zip(levels, estimates, strict=True)]
    return rows


def _deciding(question: Question, branches: list[Branch], lows: Any, highs: Any) -> list[Arc]:
    """Return the treatment's open edges, first the one whose direction would on average narrow the interval most."""

    def width_without(arc: Arc) -> float:
        kept = [arc not in branch.assumed for branch in branches]
        return float(np.sum(highs[kept].max(0) - lows[kept].min(0))) if any(kept) else np.inf

    others = sorted({node for branch in branches for arc in branch.assumed for node in arc} - {question.x})
    edges = [(question.x, other) for other in others]
    return sorted(edges, key=lambda edge: width_without(edge) + width_without(edge[::-1]))


def _open_edges(question: Question, branches: list[Branch], deciding: list[Arc]) -> Iterator[Finding]:
    if deciding:
        first, *others = (question.describe(edge, "–") for edge in deciding)
        zero = ", and zero, since the outcome may be the cause" * any(branch.may_be_reversed for branch in branches)
        remedy = f"The direction of {first} would settle it"
        if others:
            remedy = f"The direction of {first} matters most, and with {listing(others, quote=False)} would settle it"
        yield Finding(
            "open edges",
            f"Open edges allow several adjustments for the effect of {_ends(question)}, and the interval covers them "
            f"all{zero}. {remedy}. If you know a direction, require it.",
            _names(question, (other for _, other in deciding)),
            ["required"],
        )


def _no_path(question: Question, branches: list[Branch]) -> Iterator[Finding]:
    if not any(branch.mediators for branch in branches):
        start = f"The graph has no path that could carry an effect of {_ends(question)}"
        if all(branch.adjusted is None for branch in branches):
            end = ": it says that the outcome causes the treatment, so the effect is 0 if that arrow is right."
        else:
            end = ". A missing edge is no proof of no effect, so it is estimated all the same."
        yield Finding("no path", start + end, _names(question))


def _doubtful_edges(question: Question, branches: list[Branch]) -> Iterator[Finding]:
    edges = dict.fromkeys(edge for branch in branches for edge in question.doubts(branch))
    texts = [
        f"{edge[0]!r} {edge[2]} {edge[1]!r}{f' at lag {edge[3]}' * bool(edge[3])} ({question.model.doubts[edge]})"
        for edge in edges
    ]
    if texts:
        yield Finding(
            "doubtful edges",
            f"The adjustment for the effect of {_ends(question)} rests on doubtful edges: "
            f"{listing(texts, quote=False)}. Pass the order that you know as tiers=.",
            (name for edge in edges for name in edge[:2]),
            ["tiers"],
        )


def _about_rows(question: Question, data: Observations, branches: list[Branch], found: list[Any]) -> Iterator[Finding]:
    if any(each.has_poor_overlap for estimates, _ in found for each in estimates):
        yield Finding(
            "poor overlap",
            f"Overlap is poor for the effect of {_ends(question)}: the covariates leave the treatment little room to "
            "vary, so the estimate leans on a model of the outcome, and the interval may be too narrow. Keep to the "
            "rows in which the treatment could have been otherwise.",
            _names(question),
        )
    names = {question.places[node][0] for branch in branches for node in branch.adjusted or ()}
    used = [(name, 0) for name in names | set(_names(question))]
    missing = float(np.mean(np.any([np.isnan(data.values(place)).any(0) for place in used], 0)))
    if missing > _MOST_LOST:
        yield Finding(
            "incomplete rows",
            f"Missing cells leave {missing:.0%} of the rows out of the effect of {_ends(question)}. It is the effect "
            "in the complete rows, and is biased if whether a cell is missing depends on the outcome.",
            (name for name in question.model.names if (name, 0) in used and np.isnan(data.values((name, 0))).any()),
        )
    if data.timeline and not are_long(data.timeline.level):
        yield Finding(
            "short runs",
            f"The context has many levels with few steps each, so the effect of {_ends(question)} is approximate, and "
            "its interval may be too narrow. Compare it with an estimator for dynamic panels.",
            _names(question),
        )
    if wide := [name for name in question.model.names if name in names and data.has_many_levels(name)]:
        yield Finding(
            "rare levels",
            f"Only the {MOST_LEVELS + 1} commonest levels of {listing(wide)} are adjusted for. The others count as the "
            "commonest, so confounding may remain. Merge the rare levels.",
            wide,
        )
