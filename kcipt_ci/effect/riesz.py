"""The weights α for a numeric treatment, for which E[α f(A, Z)] is as near E[f(A′, Z)] as it needs to be.

That holds exactly for each f among the *lines*: a constant, A − E[A | Z] and the covariates. Those alone give the
weights of a partially linear model. For the *curves* it costs variance, without limit where A′ falls on values that few
rows have. So their coefficients in the outcome are taken to have a variance τ², as large as the data allow. With b all
the functions, σ² the noise's variance and D the indicator of the curves, the weights of least mean squared error are

    α = bᵀλ,  λ = (Σ bbᵀ + D σ² / τ²)⁻¹ Σ b(A′, Z).

The imbalance that is left, D λ σ² / τ², times τ, is the *slack*. Its square is added to the estimate's variance.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from kcipt_ci._utils.types import Array
from kcipt_ci.effect.nudge import score
from kcipt_ci.effect.selection import standardised

# The curves are up to _WAVES cosines of the treatment, the first _VARYING of them times the treatment's residual, and
# up to _SHAPES cosines of that residual. Each is divided by its order, since smooth functions are the likelier.
_WAVES, _VARYING, _SHAPES = 12, 3, 4
_ROWS_PER_WAVE, _ROWS_PER_SHAPE, _ROWS_PER_LINE = 60, 200, 3  # the rows needed for each function of a kind
_RANGE = 0.01, 0.99  # the quantiles between which the cosines follow the treatment's own scale
_RATIOS = np.logspace(-2, 6, 81)  # the values of n τ² / σ² that are tried
_LIKELIHOOD_DROP = 2  # τ² is the upper end of its 95% interval, where the log likelihood has fallen by this


class Rows(NamedTuple):
    """`usual` is E[A | Z], `expected` is that of A's normal score, and `gains` is Y − m(usual, Z)."""

    treatment: Array
    covariates: Array
    clusters: Array
    weights: Array
    usual: Array
    expected: Array
    gains: Array
    residuals: Array


def weights(rows: Rows, settings: Array) -> tuple[Array, Array]:
    """Return α for each of the `settings` A′, and its slack for each curve."""
    treatment, covariates, clusters, counts, usual, expected, gains, residuals = rows
    n = len(np.unique(np.c_[clusters, treatment], axis=0))  # a value that a cluster repeats counts once
    ends, spread = np.quantile(treatment, _RANGE), np.std(score(treatment, treatment) - expected)
    of_treatment = np.arange(np.clip(n // _ROWS_PER_WAVE, 1, _WAVES))[:, None]
    of_residual = np.arange(1, 1 + min(n // _ROWS_PER_SHAPE, _SHAPES))[:, None]
    held = standardised(covariates if n >= _ROWS_PER_LINE * covariates.shape[1] else covariates[:, :0])

    def basis(at: Array) -> tuple[Array, Array]:
        own = score(treatment, at)
        residual = (own - expected) / (spread + 1e-6)
        # The cosines take the mean of two scales: ranks give detail where rows are dense, and raw values show gaps.
        waves = np.cos(np.pi * of_treatment * (ndtr(own) + np.interp(at, ends, (0, 1))) / 2) / of_treatment.clip(1)
        shapes = np.cos(np.pi * of_residual * ndtr(residual)) / (1 + of_residual)
        lines = np.vstack([waves[0], (at - usual) / treatment.std(), held.T])
        return lines, np.vstack([waves[1:], residual * waves[: min(_VARYING, n // _ROWS_PER_WAVE)] / 2, shapes])

    counts, (lines, curves) = counts / counts.mean(), basis(treatment)
    root = np.sqrt(counts)
    noise, ratio = _variances(lines * root, curves * root, gains * root, residuals * root, clusters)
    functions, aims = np.r_[lines, curves], np.transpose([np.vstack(basis(each)) @ counts for each in settings])
    penalty = np.diag(np.r_[np.zeros(len(lines)), np.full(len(curves), 1 / ratio)])
    factors = np.linalg.lstsq(functions * counts @ functions.T + penalty, aims, rcond=1e-12)[0].T
    return factors @ functions, factors[:, len(lines) :] * np.sqrt(noise / ratio) / len(treatment)


def _variances(lines: Array, curves: Array, gains: Array, residuals: Array, clusters: Array) -> tuple[float, float]:
    """Return σ², and the largest τ² / σ² that the `gains` make plausible.

    Once the lines are taken out, the gains' score on an axis of the curves with singular value s has the variance
    σ² + s² τ². So σ² is the variance of the residuals' scores, which clusters and weights may raise above their own.
    """
    both = np.r_[curves, [gains]].T
    both -= lines.T @ np.linalg.lstsq(lines.T, both, rcond=1e-6)[0]
    (axes, sizes, _), ratios = np.linalg.svd(both[:, :-1], full_matrices=False), _RATIOS / len(gains)
    of_scores = sum(np.sum(np.bincount(clusters, axis * residuals) ** 2) for axis in axes.T) / max(len(sizes), 1)
    noise, variances = float(max(of_scores, np.mean(residuals**2)) or 1), 1 + ratios[:, None] * sizes**2
    likelihoods = -np.sum(np.log(variances) + (both[:, -1] @ axes) ** 2 / noise / variances, 1) / 2
    return noise, float(ratios[likelihoods >= likelihoods.max() - _LIKELIHOOD_DROP].max())
