"""Estimate all of an effect's comparisons under one adjustment set, in each subgroup apart."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kcipt_ci.effect import diagnostics, estimator, interval, sampling
from kcipt_ci.effect.diagnostics import Curve, Overlap
from kcipt_ci.effect.estimand import Estimand, text
from kcipt_ci.effect.estimator import NO_OVERLAP, Comparison, Sample
from kcipt_ci.effect.interval import Estimate
from kcipt_ci.effect.observations import Observations
from kcipt_ci.effect.sampling import Samples, TooLittleDataError

NONE = Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Gap:
    """A comparison without overlap: the share of the population that is `unseen` in an arm, and where there is some."""

    label: str
    unseen: float
    possible: tuple[str, ...]
    most_apart: str | None


@dataclass
class Analysis:
    """`estimates` and `counts` of rows are by group, and then by level.

    Attributes
    ----------
    shortages
        For each group that has too little data, its label and the reason.
    is_thin
        Whether overlap is poor for any estimate that is given.
    """

    estimates: list[Estimate] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    incomplete: float = 0.0
    pvalue: float = np.nan
    gaps: list[Gap] = field(default_factory=list)
    shortages: list[tuple[str, str]] = field(default_factory=list)
    is_thin: bool = False
    overlaps: list[Overlap] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)


def analyse(data: Observations, estimand: Estimand, samples: Samples, with_curve: bool) -> Analysis:
    found, size = Analysis(incomplete=samples.incomplete), len(estimand.pairs)
    for group, rows in estimand.groups.items():
        draws, name = [each.part(rows[samples.rows]) for each in samples.draws], ""
        if estimand.by:
            name = f"{estimand.by[0]} = {text(group)}"
        whole = draws[0].part(draws[0].recorded > 0)
        found.counts += [len(whole.outcome)] * size
        try:
            sampling.check(data, estimand, whole.treatment, whole.outcome, whole.clusters)
        except TooLittleDataError as reason:
            found.shortages.append((name, str(reason)))
            found.estimates += [NONE] * size
            continue
        _add_group(found, name, estimand, draws, samples, data.seed, with_curve)
    if estimand.by:
        groups = [found.estimates[k : k + size] for k in range(0, len(found.estimates), size)]
        found.pvalue = interval.difference_pvalue(groups, estimand.scale)
    if not data.timeline:  # a table's influence has a number for each row, and is not needed again
        found.estimates = [each._replace(influence=NONE.influence) for each in found.estimates]
    return found


def _add_group(
    found: Analysis, group: str, estimand: Estimand, draws: list[Sample], samples: Samples, seed: int, with_curve: bool
) -> None:
    pairs, units = list(estimand.pairs.values()), samples.draws[0].clusters.max() + 1
    doses = diagnostics.doses(draws[0].treatment) if with_curve and not estimand.levels else []
    if estimand.levels:
        fits = [estimator.compare_levels(each, list(filter(None, pairs)), estimand.among, seed) for each in draws]
        fits = [[each._replace(step=estimand.step) for each in fit] for fit in fits]
    else:
        fits = [
            estimator.compare_doses(each, [*pairs, *zip(doses, doses, strict=True)], estimand.among, seed)
            for each in draws
        ]
    comparisons = list(zip(*fits, strict=True))

    def solve(each: Sequence[Comparison], scale: interval.Scale) -> Estimate:
        is_seen = each[0].unseen.max() <= NO_OVERLAP
        return interval.estimate(list(zip(draws, each, strict=True)), scale, units) if is_seen else NONE

    for (label, pair), each in zip(estimand.pairs.items(), comparisons, strict=False):
        found.estimates.append(estimate := solve(each, estimand.scale))
        found.is_thin |= each[0].is_thin and estimate is not NONE
        terms: Sequence[str] = ()
        if estimand.levels and pair:
            arms = tuple(f"{estimand.ends[0][0]} = {estimand.levels[code]}" for code in pair)
            found.overlaps.append(diagnostics.overlap(group, arms, draws[0], each[0], samples.terms))
            terms = found.overlaps[-1].terms
        if estimate is NONE:
            place = ", ".join(filter(None, [group, f"{estimand.ends[0][0]} = {text(label)}" * (len(pairs) > 1)]))
            found.gaps.append(Gap(place, each[0].unseen.max(), each[0].possible, next(iter(terms), None)))
    points = [
        (dose, *solve(each, "difference").arm) for dose, each in zip(doses, comparisons[len(pairs) :], strict=True)
    ]
    if points := [point for point in points if not np.isnan(point[1])]:
        at, means, lows, highs = zip(*points, strict=True)
        found.curves.append(Curve(group, str(estimand.ends[0][0]), estimand.measure, at, means, lows, highs))
