"""What "one unit more" of a numeric treatment means, and the weights that correct its estimate."""

import numpy as np
from scipy.special import ndtr, ndtri

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.columns import FEW_LEVELS
from kcipt_ci.regression.transforms import bulk

_STEPS_IN_BULK = 13  # between the 5% and 95% quantiles, so that a step is a quarter of a normal standard deviation
_LONGEST_STEP = 0.5  # in normal scores. A longer one weighs all rows more equally, and leans more on a model
# Cosines of the treatment, those of them that multiply its residual, and cosines of the residual. More leave less bias
# where the treatment is far from normal, and widen the interval. Each of the first and the last needs so many rows.
_WAVES, _VARYING, _SHAPES = 12, 3, 4
_ROWS_PER_WAVE, _ROWS_PER_SHAPE = 60, 200
_RANGE = 0.01, 0.99  # the quantiles between which the cosines follow the treatment's own scale


def nudged(treatment: Array) -> tuple[Array, Array]:
    """Return A⁺ and A⁻: the values seen that lie a small step each way, or if there are few values, the next ones.

    The step is the same for every row, but shorter where it would pass over too many rows, or leave the data.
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
    """Return the normal score t of some of the treatment's values. The share `ties` of equal values counts as below."""
    values, counts = np.unique(treatment, return_counts=True)
    return np.asarray(ndtri(np.interp(at, values, counts.cumsum() - 0.5 - (1 - ties) * (counts - 1)) / len(treatment)))


def weights(treatment: Array, higher: Array, lower: Array, expected: Array, clusters: Array) -> Array:
    """Return the α for which E[α f(A, Z)] = E[f(A⁺, Z) − f(A⁻, Z)] holds for each of some functions b:

        α = bᵀ E[bbᵀ]⁻¹ E[b(A⁺, Z) − b(A⁻, Z)].

    `expected` is E[t(A) | Z]. For a normal treatment, α is the residual e = t(A) − E[t(A) | Z] over its variance, as in
    a partially linear model. So b holds e, and for other laws, cosines of A, e times the first few, and cosines of e.
    """
    n = len(np.unique(np.c_[clusters, treatment], axis=0))  # a value that a cluster repeats counts once
    ends, spread = np.quantile(treatment, _RANGE), np.std(score(treatment, treatment) - expected)
    of_treatment = np.pi * np.arange(np.clip(n // _ROWS_PER_WAVE, 1, _WAVES))[:, None]
    of_residual = np.pi * np.arange(1, 1 + min(n // _ROWS_PER_SHAPE, _SHAPES))[:, None]

    def basis(at: Array) -> Array:
        own = score(treatment, at)
        residual = (own - expected) / (spread + 1e-6)
        # Ranks resolve where the rows are dense, and the values themselves resolve a gap.
        waves = np.cos(of_treatment * (ndtr(own) + np.interp(at, ends, (0, 1))) / 2)
        return np.vstack([waves, residual * waves[:_VARYING], np.cos(of_residual * ndtr(residual))])

    functions, changes = basis(treatment), (basis(higher) - basis(lower)).sum(1)
    return np.asarray(np.linalg.lstsq(functions @ functions.T, changes, rcond=1e-8)[0] @ functions)
