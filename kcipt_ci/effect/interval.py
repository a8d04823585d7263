"""From the parts of an effect to its estimate, its interval and its robustness.

A row's influence on an arm's mean μ is ψ = w [h m(A±, Z) + α± (Y − m(A, Z)) − h μ] / Σ w h, and the covariance of the
two means is Σ (Σᵢ ψᵢ)(Σᵢ ψᵢ)ᵀ, with the inner sums over the rows of a cluster. Each arm gets limits of its own, and the
method of variance estimates recovery combines them (Zou and Donner 2008). For a difference with symmetric limits, that
is the usual t interval.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri, stdtrit

from kcipt_ci._utils.types import Array
from kcipt_ci.effect.estimator import Comparison, Sample

Scale = Literal["difference", "ratio"]

_QUANTILE = 0.975
_Z = float(ndtri(_QUANTILE))
# For the rows that an arm has none like, the outcome's model is taken to err by this many residual standard deviations.
_EXTRAPOLATION = 2


class Estimate(NamedTuple):
    """`arm` has the mean outcome under A⁺ and its limits. `influence` gives the correlation with other estimates."""

    estimate: float
    low: float
    high: float
    robustness: float = np.nan
    arm: tuple[float, ...] = (np.nan,) * 3
    influence: Array = np.empty(0)


class _Moments(NamedTuple):
    """One imputation's figures.

    Attributes
    ----------
    means, influence
        For each arm, μ, and the sum of ψ in each cluster.
    step
        The mean of A⁺ − A⁻.
    freedom
        The degrees of freedom of the variance.
    event
        How far one event would move each arm's mean: the inverse of Kish's effective number of rows.
    added
        For each arm, the variance that is added for the rows that it has none like, or for too few events.
    reach
        √(E[(Y − m)²] E[(α⁺ − α⁻)²]), the scale of the bias that a hidden confounder could cause.
    """

    means: Array
    influence: Array
    step: float
    freedom: float
    event: Array
    added: Array
    reach: float


def estimate(draws: Sequence[tuple[Sample, Comparison]], scale: Scale, units: int) -> Estimate:
    """Pool the imputations by Rubin's rules. `units` is the number of clusters, in this part of the table or not."""
    each, count = [_moments(*draw, units) for draw in draws], len(draws)
    means, _, step, freedom, event, added, reach = (np.mean(field, 0) for field in zip(*each, strict=True))
    between = (np.array([one.means for one in each]) - means).T * np.sqrt((1 + 1 / count) / max(count - 1, 1))
    influence = np.hstack([*(one.influence / np.sqrt(count) for one in each), between])
    slack = np.hstack([comparison.slack for _, comparison in draws]) / np.sqrt(count)
    covariance, contrast = influence @ influence.T + slack @ slack.T + np.diag(added), np.array([1, -1])
    # Satterthwaite's rule for a sum of variances. What is added, and the slack, do not rest on a few residuals.
    total, imputed = contrast @ covariance @ contrast or 1, np.sum((contrast @ between) ** 2)
    sampled = total - imputed - np.sum((contrast @ slack) ** 2) - added.sum()
    freedom = total**2 / (sampled**2 / freedom + imputed**2 / max(count - 1, 1) + 1e-9 * total**2)

    sample, comparison = draws[0]
    errors = np.sqrt(np.diag(covariance))
    correlation = covariance[0, 1] / (errors.prod() or 1)
    margins = stdtrit(freedom, _QUANTILE) * errors
    below = above = margins
    if not comparison.is_slope:
        means, below, above = _limits(means, margins, event, sample.outcome)
    if scale == "ratio":
        contrast = means[::-1] * [1, -1]
        numbers = _ratio(means, below, above, correlation) ** (1 / step)
    else:
        down, up = (np.sqrt(max(a**2 + b**2 - 2 * correlation * a * b, 0)) for a, b in _opposed(below, above))
        numbers = (means[0] - means[1] + np.array([0, -down, up])) / step
    # A confounder that explains the share r of the rest of both ends biases μ⁺ − μ⁻ by up to reach × r / √(1 − r)
    # (Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis 2022). This is the r at which that is the whole effect.
    size = (means[0] - means[1]) ** 2
    robustness = 2 * size / (size + np.sqrt(size**2 + 4 * size * reach**2) or 1)
    arm = tuple((means[0] + np.array([0, -below[0], above[0]])).tolist())
    point, low, high = numbers.tolist()
    return Estimate(point, low, high, float(robustness), arm, contrast @ influence)


def _moments(sample: Sample, comparison: Comparison, units: int) -> _Moments:
    fitted, means, alphas, share, steps, unseen, *_ = comparison
    outcome, weights = np.nan_to_num(sample.outcome), sample.weights / (sample.weights @ share)
    scores = weights * (share * means + alphas * sample.residuals(fitted))
    arms, step = scores.sum(1), weights @ (share * steps)
    influence = scores - arms[:, None] * weights * share
    influence[0] -= (arms[0] - arms[1]) * weights * share * (steps / step - 1)  # the step is estimated too
    count = len(np.unique(sample.clusters))
    sums = np.array([np.bincount(sample.clusters, each, units) for each in influence]) * np.sqrt(count / (count - 1))

    # Satterthwaite's degrees of freedom for like residuals (Imbens and Kolesár 2016), less one for the mean.
    pulls = weights * alphas * sample.recorded
    loads = np.bincount(sample.clusters, (pulls[0] - pulls[1]) ** 2 if comparison.is_slope else (pulls**2).sum(0))
    freedom = max(loads.sum() ** 2 / (loads @ loads or 1) - 1, 1)
    noise = np.average((outcome - fitted) ** 2, weights=weights * sample.recorded)
    added = noise * (_EXTRAPOLATION * (unseen + sample.unreached)) ** 2
    if comparison.is_slope and _base(sample.outcome) is not None:
        # The rows that weigh most may have had no event, so the variance is at least that of events spread evenly.
        added[0] += max(noise * loads.sum() - np.sum((sums[0] - sums[1]) ** 2), 0)
    reach = np.sqrt(noise * weights.sum() * (weights @ (alphas[0] - alphas[1]) ** 2))
    return _Moments(arms, sums, step, freedom, np.sum(pulls**2, 1), added, reach)


def _base(outcome: Array) -> float | None:
    """Return the outcome's lowest or highest value if half the rows have it. The other rows are then events."""
    median = float(np.nanquantile(outcome, 0.5, method="lower"))
    return median if median in (np.nanmin(outcome), np.nanmax(outcome)) else None


def _limits(means: Array, margins: Array, event: Array, outcome: Array) -> tuple[Array, Array, Array]:
    """Return each arm's mean, and the distances from it to its lower and its upper limit.

    An arm with few events has too small a variance. With b the outcome's base and φ the sum of (Y − b)² over that of
    Y − b, a row's variance is V(μ) = (μ − b)(φ − (μ − b)) as the share of events changes. So a limit μ + δ solves
    δ² = margin² + z² event (V(μ + δ) − V(μ)), as Wilson's does.
    """
    if (base := _base(outcome)) is None:
        return means, margins, margins
    seen = outcome[~np.isnan(outcome)]
    means, size = means.clip(seen.min(), seen.max()), np.sum((seen - base) ** 2) / np.sum(seen - base)
    shift, shrink = _Z**2 * event * (size / 2 - (means - base)), 1 + _Z**2 * event
    spread = np.sqrt(shift**2 + shrink * margins**2)
    below, above = (spread - shift) / shrink, (spread + shift) / shrink
    return means, np.minimum(below, means - seen.min()), np.minimum(above, seen.max() - means)


def _opposed(below: Array, above: Array) -> list[tuple[float, float]]:
    """Return the two arms' distances that bear on the lower limit of a contrast, and then those for its upper limit."""
    return [(below[0], above[1]), (above[0], below[1])]


def _ratio(means: Array, below: Array, above: Array, correlation: float) -> Array:
    """Return μ⁺ / μ⁻ and its limits. The lower one solves (μ⁺ − R μ⁻)² = a² + R² b² − 2 ρ R a b, as Fieller's does."""

    def least(top: float, bottom: float, a: float, b: float) -> float:
        if top <= a:
            return 0.0
        half, last = top * bottom - correlation * a * b, top**2 - a**2
        return float(last / (half + np.sqrt(max(half**2 - (bottom**2 - b**2) * last, 0))))

    (top, bottom), (down, up) = means.clip(0), _opposed(below, above)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide([top, least(top, bottom, *down), 1], [bottom, 1, least(bottom, top, *up[::-1])])


def difference_pvalue(groups: Sequence[Sequence[Estimate]], scale: Scale) -> float:
    """Return Wald's p-value for the same effects in all the groups. Those with an unbounded interval are left out.

    The standard errors are read off the intervals, so that they allow for few clusters and few events too.
    """
    with np.errstate(divide="ignore"):
        numbers = np.array([[each[:3] for each in group] for group in groups])
        numbers = np.log(numbers) if scale == "ratio" else numbers
    if len(kept := np.flatnonzero(np.isfinite(numbers).all((1, 2))).tolist()) < 2:
        return np.nan
    points, lows, highs = numbers[kept].reshape(-1, 3).T
    influence = np.array([each.influence / (np.linalg.norm(each.influence) or 1) for k in kept for each in groups[k]])
    correlations, errors = influence @ influence.T, (highs - lows) / (2 * _Z)
    np.fill_diagonal(correlations, 1)
    contrasts = np.kron(np.diff(np.eye(len(kept)), axis=0), np.eye(len(groups[0])))
    gaps, covariance = contrasts @ points, contrasts * errors @ correlations @ (contrasts * errors).T
    return float(chdtrc(len(gaps), gaps @ np.linalg.pinv(covariance) @ gaps))
