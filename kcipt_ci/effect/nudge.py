"""What "one unit more" of a numeric treatment means, and the weights that correct its estimate."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from kcipt_ci._utils.types import Array
from kcipt_ci.effect.selection import standardised
from kcipt_ci.regression.columns import FEW_LEVELS
from kcipt_ci.regression.transforms import bulk

# A step is the range from the 5% to the 95% quantile divided by this, so a quarter of a normal standard deviation.
_STEPS_IN_BULK = 13
# The longest step, in normal scores. A longer step weighs the rows more equally, but relies more on the outcome model.
_LONGEST_STEP = 0.5
# The basis in `weights` has up to _WAVES cosines of the treatment, the first _VARYING of them times the treatment's
# residual, and up to _SHAPES cosines of that residual. A larger basis leaves less bias when the treatment is far from
# normal, but widens the interval.
_WAVES, _VARYING, _SHAPES = 12, 3, 4
_ROWS_PER_WAVE, _ROWS_PER_SHAPE = 60, 200  # the rows needed for each cosine of the treatment, and of the residual
_ROWS_PER_LINE = 3  # the rows needed for each covariate that the weights balance
_RANGE = 0.01, 0.99  # the quantiles between which the cosines follow the treatment's own scale


def nudged(treatment: Array) -> tuple[Array, Array]:
    """Return A⁺ and A⁻: for each row, the observed values that lie a small step above and below its treatment.

    If the treatment has few distinct values, these are the next higher and the next lower value.

    Otherwise the step is the same for every row, but shorter where it would pass over too many rows, or leave the data.
    """
    values, place = np.unique(treatment, return_inverse=True)
    if len(values) <= FEW_LEVELS:
        return values[np.minimum(place + 1, len(values) - 1)], values[np.maximum(place - 1, 0)]
    ascending, n = np.sort(treatment), len(treatment)
    step = max(np.ptp(bulk(ascending)) / _STEPS_IN_BULK, np.median(np.diff(values)))
    highest, lowest = (
        np.interp(ndtr(score(treatment, treatment, ties) + reach) * n - 0.5, np.arange(n), ascending)
        for ties, reach in ((1, _LONGEST_STEP), (0, -_LONGEST_STEP))
    )
    aims = np.minimum(treatment + step, highest), np.maximum(treatment - step, lowest)
    higher, lower = values[((values[1:] + values[:-1]) / 2).searchsorted(aims)]
    return higher, lower


def score(treatment: Array, at: Array, ties: float = 0.5) -> Array:
    """Return the normal score t of each value in `at`, by its rank in `treatment`.

    `ties` is the share of the equal values that count as lying below it.
    """
    values, counts = np.unique(treatment, return_counts=True)
    return np.asarray(ndtri(np.interp(at, values, counts.cumsum() - 0.5 - (1 - ties) * (counts - 1)) / len(treatment)))


def weights(
    treatment: Array, settings: Sequence[Array], expected: Array, covariates: Array, clusters: Array, counts: Array
) -> Array:
    """For each setting A′ of the treatment, return the α for which E[α f(A, Z)] = E[f(A′, Z)] for each f in a basis b:

        α = bᵀ E[bbᵀ]⁻¹ E[b(A′, Z)].

    The means weigh the rows by their `counts`, and `expected` is E[t(A) | Z]. For a normal treatment, α⁺ − α⁻ is the
    residual e = t(A) − E[t(A) | Z] over its variance, as in a partially linear model. So the basis includes e. For
    other distributions of the treatment it also includes cosines of A, e times the first few, and cosines of e.
    It has the covariates too if there are enough rows, so that no straight error in the outcome's model can bias it.
    """
    n = len(np.unique(np.c_[clusters, treatment], axis=0))  # a value that a cluster repeats counts once
    ends, spread = np.quantile(treatment, _RANGE), np.std(score(treatment, treatment) - expected)
    of_treatment = np.pi * np.arange(np.clip(n // _ROWS_PER_WAVE, 1, _WAVES))[:, None]
    of_residual = np.pi * np.arange(1, 1 + min(n // _ROWS_PER_SHAPE, _SHAPES))[:, None]

    def basis(at: Array) -> Array:
        own = score(treatment, at)
        residual = (own - expected) / (spread + 1e-6)
        # The cosines take the mean of two scales: ranks give detail where rows are dense, and raw values show gaps.
        waves = np.cos(of_treatment * (ndtr(own) + np.interp(at, ends, (0, 1))) / 2)
        return np.vstack([waves, residual * waves[:_VARYING], np.cos(of_residual * ndtr(residual))])

    lines = standardised(covariates).T[: covariates.shape[1] * (n >= _ROWS_PER_LINE * covariates.shape[1])]
    functions = np.r_[basis(treatment), lines]
    aims = np.transpose([np.r_[basis(each) @ counts, lines @ counts] for each in settings])
    return np.asarray(np.linalg.lstsq(functions * counts @ functions.T, aims, rcond=1e-8)[0].T @ functions)
