"""Closed-form tail probabilities for the default method."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.special import chdtrc

from kcipt_ci.core.ridge import inner
from kcipt_ci.core.types import SMALLEST_PVALUE, Array

_LARGEST_COMBINED = 0.9  # a p-value near 1 would otherwise cancel one near 0


def sign_flip_tail(terms: Array, inflation: Array) -> float:
    """Return the tail probability of ‖Σᵢ tᵢ‖², where tᵢ is column i of `terms`.

    The reference is ‖Σᵢ ±tᵢ‖² with random signs, the wild bootstrap. Its first three cumulants are exact at any n,
    and a shifted χ² is matched to them. `inflation` is the true variance of each sum over that under the signs.
    """
    total = terms.sum(1).astype(float)
    norms = np.einsum("ij,ij->j", terms, terms)
    covariance, weighted = inner(terms, terms), inner(terms * norms, terms)
    norms = norms.astype(float)
    squared = covariance @ covariance
    mean = covariance.trace()
    variance = 2 * (squared.trace() - weighted.trace())
    third = 8 * (np.vdot(squared - 3 * weighted, covariance) + 2 * (norms * norms) @ norms)
    if variance <= 1e-5 * mean**2:  # one row holds all the variance, so the signs cannot matter
        return 1.0
    dof = 8 * variance**3 / max(third, 1e-3 * variance**1.5) ** 2
    return float(chdtrc(dof, max((total @ (total / inflation) - mean) * math.sqrt(2 * dof / variance) + dof, 0)))


def combine(weighted_pvalues: Iterable[tuple[float, float]]) -> float:
    """Return the Cauchy combination (Liu and Xie 2020), whose tail holds under dependence among the p-values."""
    total = weights = 0.0
    for weight, pvalue in weighted_pvalues:
        total += weight / math.tan(math.pi * min(max(pvalue, SMALLEST_PVALUE), _LARGEST_COMBINED))
        weights += weight
    return max(math.atan2(1, total / weights) / math.pi, SMALLEST_PVALUE)
