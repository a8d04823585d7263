"""The doubly robust estimate of an effect, given covariates Z that suffice for adjustment.

Each row's treatment A is set to a higher value A⁺ and to a lower one A⁻. With m(a, z) = E[Y | A = a, Z = z], the
effect is

    θ = E[m(A⁺, Z) − m(A⁻, Z)] / E[d],

where d is A⁺ − A⁻ for a number, and 1 for two levels of a category. The estimate solves Σᵢ ψᵢ = 0 for

    ψ = m(A⁺, Z) − m(A⁻, Z) + α(A, Z) (Y − m(A, Z)) − θ d,

where the weight α satisfies E[α f(A, Z)] = E[f(A⁺, Z) − f(A⁻, Z)] for every f. The estimate's bias is the product of
the errors in m and in α, and both are cross-fitted. The estimate's variance is Σ (Σᵢ ψᵢ)² / (Σᵢ dᵢ)², with the inner
sum over the rows of a cluster.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from kcipt_ci._utils.types import Array
from kcipt_ci.effect import learners, nudge

_LEVEL, _FOLDS = 0.95, 5
# Propensities are clipped from below at this share of the level's frequency. A lower floor leaves less bias, but lets a
# few rows dominate the estimate.
_LEAST_PROPENSITY = 0.05
# Overlap is poor if the share of rows with a clipped propensity is above _MOST_RAISED or, for a numeric treatment, if
# the covariates leave less than the share _LEAST_LEFT of the variance of its normal scores unexplained.
_MOST_RAISED, _LEAST_LEFT = 0.05, 0.1


class Sample(NamedTuple):
    """The complete observations. `covariates` has one row for each, and `clusters` numbers independent units from 0."""

    treatment: Array
    outcome: Array
    covariates: Array
    clusters: Array


class Estimate(NamedTuple):
    estimate: float
    low: float
    high: float
    has_poor_overlap: bool = False


def estimate_levels(sample: Sample, levels: list[float], reference: float, seed: int) -> list[Estimate]:
    """Return each level's effect against the reference, by augmented inverse probability weighting.

    With πₗ(z) the propensity of level l, α = 1[A = l] / πₗ − 1[A = reference] / π_reference. Each of its two parts is
    scaled to a mean of 1.
    """
    treatment, outcome, covariates, clusters = sample
    every, folds = np.array([reference, *levels]), _folds(clusters, seed)
    has_level = treatment == every[:, None]
    settings = [np.c_[np.tile(level == every[1:], (len(outcome), 1)), covariates] for level in every]
    fitted, *means = learners.predict(np.c_[has_level[1:].T, covariates], outcome, folds, settings)
    chances = [learners.predict(covariates, has.astype(float), folds)[0] for has in has_level[len(every) == 2 :]]
    chances = [1 - chances[0], *chances] if len(every) == 2 else chances
    scores, is_rare = [], []
    for has, chance, mean in zip(has_level, chances, means, strict=True):
        floor = _LEAST_PROPENSITY * has.mean()
        weights = has / np.maximum(chance, floor)
        scores.append(mean + weights / weights.mean() * (outcome - fitted))
        is_rare.append(chance < floor)
    return [
        _solve(score - scores[0], np.ones(len(outcome)), clusters, np.mean(rare | is_rare[0]) > _MOST_RAISED)
        for score, rare in zip(scores[1:], is_rare[1:], strict=True)
    ]


def estimate_slope(sample: Sample, seed: int) -> Estimate:
    """Return the average effect per unit of a numeric treatment. The module `nudge` defines A⁺, A⁻ and α for it."""
    treatment, outcome, covariates, clusters = sample
    values = np.unique(treatment)
    if len(values) == 2:
        (found,), gap = estimate_levels(sample, [values[1]], values[0], seed), float(values[1] - values[0])
        return Estimate(found.estimate / gap, found.low / gap, found.high / gap, found.has_poor_overlap)
    (higher, lower), folds = nudge.nudged(treatment), _folds(clusters, seed)
    settings = [np.c_[higher, covariates], np.c_[lower, covariates]]
    fitted, above, below = learners.predict(np.c_[treatment, covariates], outcome, folds, settings)
    score = nudge.score(treatment, treatment)
    expected = learners.predict(covariates, score, folds)[0]
    scores = above - below + nudge.weights(treatment, higher, lower, expected, clusters) * (outcome - fitted)
    return _solve(scores, higher - lower, clusters, np.var(score - expected) < _LEAST_LEFT * score.var())


def _folds(clusters: Array, seed: int) -> Array:
    """Keep each cluster in one fold."""
    return np.asarray(np.random.default_rng(seed).permutation(clusters.max() + 1)[clusters] % _FOLDS)


def _solve(scores: Array, steps: Array, clusters: Array, has_poor_overlap: bool | np.bool_) -> Estimate:
    estimate = float(scores.sum() / steps.sum())
    sums = np.bincount(clusters, scores - estimate * steps)
    error = float(np.sqrt(sums @ sums * len(sums) / (len(sums) - 1)) / steps.sum())
    margin = float(stdtrit(len(sums) - 1, (1 + _LEVEL) / 2)) * error
    return Estimate(estimate, estimate - margin, estimate + margin, bool(has_poor_overlap))
