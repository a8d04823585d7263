"""Estimate an effect under each adjustment that the graph allows, and join the estimates in one result."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.types import Array
from kcipt_ci.effect import notes, sampling
from kcipt_ci.effect.analysis import Analysis, analyse
from kcipt_ci.effect.estimand import Estimand
from kcipt_ci.effect.interval import Estimate
from kcipt_ci.effect.missing import LEAST_RECORDED
from kcipt_ci.effect.observations import Observations
from kcipt_ci.effect.question import Branch, Question
from kcipt_ci.effect.result import Effect
from kcipt_ci.effect.window import Place
from kcipt_ci.graph.adjustment import NoAdjustmentError
from kcipt_ci.graph.nodes import Arc

_COLUMNS = ["adjusted_for", "assuming", "estimate", "low", "high", "n_samples"]


def adjustment_set(question: Question, data: Observations | None) -> tuple[list[Hashable] | None, list[Finding]]:
    """Return a set that is valid in every graph allowed, or None, and the warnings."""
    try:
        branch = question.one_set()
    except NoAdjustmentError as reason:
        return None, [notes.no_set(question, reason)]
    kept = branch if data is None else _affordable(question, data, branch)
    return [question.label(node) for node in kept.adjusted or ()], list(notes.unsure_edges(question, branch))


def effect(
    question: Question, data: Observations, estimand: Estimand, optional: Iterable[Hashable], with_curve: bool
) -> Effect:
    """An `optional` variable is adjusted for only if validity needs it. So is one that is mostly missing."""
    has_ends = data.wanted() & data.has(estimand.ends[0]) & data.has(estimand.ends[1])
    least = LEAST_RECORDED * has_ends.sum()
    sparse = [name for name in question.model.names if np.sum(has_ends & data.has((name, 0))) < least]
    try:
        offered = question.every_branch([*optional, *sparse])
        branches = [_affordable(question, data, branch, len(estimand.groups)) for branch in offered]
        analyses = _analyses(question, data, estimand, branches, with_curve)
    except NoAdjustmentError as reason:
        return _refused(estimand, notes.no_adjustment(question, reason))
    except sampling.TooLittleDataError as reason:
        return _refused(estimand, notes.too_little_data(question, reason))

    # These arrays are indexed by branch and estimate. If the outcome may be the cause, the interval holds no effect.
    found, null = [analyses[branch.adjusted] for branch in branches], estimand.null
    figures = np.array([[each[:4] for each in one.estimates] for one in found])
    points, lows, highs, robustness = figures.transpose(2, 0, 1)
    is_clear = bool(np.any((lows.min(0) > null) | (highs.max(0) < null)))
    reversible, has_path = [branch.may_be_reversed for branch in branches], any(each.mediators for each in branches)
    lows[reversible], highs[reversible] = np.minimum(lows[reversible], null), np.maximum(highs[reversible], null)
    low, high = lows.min(0), highs.max(0)

    deciding = _deciding(question, branches, lows, highs) if len(analyses) > 1 else []
    findings = [notes.open_edges(question, deciding, any(reversible))] if deciding else []
    if not deciding and has_path and is_clear and any(reversible):
        findings.append(notes.open_order(question))
    if not has_path and np.all((low <= null) & (null <= high)):
        findings.append(notes.no_path(question, list(analyses) == [None]))
    adjusted = {node for each in analyses for node in each or ()}
    findings += notes.about_rows(question, data, estimand, adjusted, list(analyses.values()))
    if not estimand.is_by_context:
        findings += notes.by_context(question, data, branches[0].adjusted)
    pvalues = [each.pvalue for key, each in analyses.items() if key is not None]
    return Effect(
        estimate=_labelled(estimand, np.where(np.isnan(low), np.nan, points[0])),
        low=_labelled(estimand, low),
        high=_labelled(estimand, high),
        robustness=_labelled(estimand, np.where(np.isnan(low), np.nan, robustness[0])),
        difference_pvalue=float(np.max(pvalues or np.nan)) if estimand.by else None,
        table=_table(estimand, _rows(question, branches, analyses, estimand.index)),
        open_edges=[(question.label(a), question.label(b)) for a, b in deciding],
        notes=findings,
        title=estimand.title,
        left_out=len(offered[0].adjusted or ()) - len(branches[0].adjusted or ()),
        incomplete=found[0].incomplete,
        overlaps=tuple(found[0].overlaps),
        curves=tuple(found[0].curves),
        fits=tuple(found[0].estimates),
    )


def _refused(estimand: Estimand, note: Finding) -> Effect:
    count, pvalue = len(estimand.groups) * len(estimand.pairs), np.nan if estimand.by else None
    estimate, low, high, robustness = (_labelled(estimand, np.full(count, np.nan)) for _ in range(4))
    return Effect(estimate, low, high, robustness, pvalue, _table(estimand, []), [], [note], estimand.title)


def _labelled(estimand: Estimand, numbers: Array) -> Any:
    return float(numbers[0]) if estimand.index is None else pd.Series(numbers, estimand.index)


def _table(estimand: Estimand, rows: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=[*([] if estimand.index is None else estimand.index.names), *_COLUMNS])


def _places(question: Question, nodes: Iterable[int]) -> list[Place]:
    return [question.places[node] for node in nodes]


def _affordable(question: Question, data: Observations, branch: Branch, groups: int = 1) -> Branch:
    """Return the branch without the spare covariates that the rows cannot bear."""
    if branch.adjusted is None:
        return branch
    fixed = set(branch.adjusted) - branch.spare
    ends, held, spare = (_places(question, each) for each in ((question.x, question.y), fixed, branch.spare))
    kept = sampling.affordable(data, ends, held, spare, groups)
    return branch._replace(adjusted=tuple(n for n in branch.adjusted if n in fixed or question.places[n] in kept))


def _analyses(
    question: Question, data: Observations, estimand: Estimand, branches: Sequence[Branch], with_curve: bool
) -> dict[tuple[int, ...] | None, Analysis]:
    """Return the analysis under each distinct adjustment set, the likeliest first."""
    found: dict[tuple[int, ...] | None, Analysis] = {}
    for adjusted, confounders, *_ in branches:
        paths = (each.mediators | {question.y} for each in branches if each.adjusted == adjusted)
        mediators = {question.places[node][0] for nodes in paths for node in nodes}
        if adjusted is None:
            rows = data.wanted(mediators) & data.has(estimand.ends[0]) & data.has(estimand.ends[1])
            counts = [int(np.sum(rows & each)) for each in estimand.groups.values() for _ in estimand.pairs]
            found[adjusted] = Analysis([Estimate(estimand.null, estimand.null, estimand.null)] * len(counts), counts)
        elif adjusted not in found:
            used, needed, others = (_places(question, each) for each in (adjusted, confounders, question.measured))
            samples = sampling.samples(data, estimand, used, needed, others, mediators)
            found[adjusted] = analyse(data, estimand, samples, with_curve and not found)
    return found


def _rows(
    question: Question, branches: list[Branch], analyses: dict[Any, Analysis], index: pd.Index | None
) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of `Effect.table`. Branches with one adjustment set are merged, keeping the arcs all assume."""
    labels = [()] if index is None else list(index.to_frame().itertuples(index=False))
    for adjusted, analysis in analyses.items():
        first, *others = (branch.assumed for branch in branches if branch.adjusted == adjusted)
        assuming = tuple(tuple(map(question.label, arc)) for arc in first if all(arc in other for other in others))
        names = None if adjusted is None else tuple(map(question.label, adjusted))
        for label, each, count in zip(labels, analysis.estimates, analysis.counts, strict=True):
            yield *label, names, assuming, *each[:3], count


def _deciding(question: Question, branches: list[Branch], lows: Any, highs: Any) -> list[Arc]:
    """Return the open edges, first the one whose direction would on average narrow the interval most."""

    def width_without(arc: Arc) -> float:
        kept = [arc not in branch.assumed for branch in branches]
        # An adjustment without an estimate is the widest of all.
        return float(np.nan_to_num(np.sum(highs[kept].max(0) - lows[kept].min(0)), nan=1e300)) if any(kept) else np.inf

    edges = sorted({arc[::-1] if arc[1] == question.x else arc for branch in branches for arc in branch.assumed})
    return sorted(edges, key=lambda edge: width_without(edge) + width_without(edge[::-1]))
