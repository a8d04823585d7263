"""Closed-form tail probabilities for the default method.

A block's statistic is Q = ‖Σᵢ tᵢ‖², with one vector of terms tᵢ for each observation. Its null is the law of
‖Σᵢ sᵢtᵢ‖² under independent random signs sᵢ. With C = Σᵢ tᵢtᵢᵀ, that law has the cumulants

    κ₁ = tr C,    κ₂ = 2 tr C² − 2 Σᵢ ‖tᵢ‖⁴,    κ₃ = 8 tr C³ − 24 Σᵢ ‖tᵢ‖² tᵢᵀCtᵢ + 16 Σᵢ ‖tᵢ‖⁶,

and p = P(χ²(ν) > ν + (Q − κ₁) √(2ν/κ₂)) with ν = 8κ₂³/κ₃², the Hall–Buckley–Eagleson approximation.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special.cython_special import chdtrc

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.citest.result import SMALLEST_PVALUE

_LARGEST_COMBINED = 0.9  # a p-value near 1 would otherwise cancel one near 0
_RESCALED_FROM = 0.75  # above this, far from any level in use, p-values are spread back out to 1
_DEGENERATE = 1e-5  # a ratio κ₂/κ₁² this small may be single-precision rounding, and counts as no variance
_LEAST_SKEW = 1e-3  # a χ² needs a positive skew, and with this little it is a normal law
_CHUNK = 1024  # rows summed in single precision, and kept in the processor's cache


@compiled("f4[:, :], f4[:, :], f4[:, :], f4[:, :], f4[:, :], i8[:, :], f8[:, :]")
def block_cumulants(
    f: Array, permuted_f: Array, g: Array, permuted_g: Array, weights: Array, entries: Array, correction: Array
) -> tuple[float, float, float, float]:
    """Return ‖Σᵢ tᵢ‖² for one block of the embedding, and the first three cumulants of ‖Σᵢ ±tᵢ‖² under random signs.

    Row i's term for the entry (a, b, c) is weights[c] · (f[a] g[b] − f[a] Wg[b] / 2 − Wf[a] g[b] / 2). Each sum is
    divided by the root of `correction[a, b]`, its true variance over that under the signs. The signs are the wild
    bootstrap, and the cumulants are exact at any n.
    """
    size, n = len(entries), f.shape[1]
    total, covariance, weighted, sixth = np.zeros(size), np.zeros((size, size)), np.zeros((size, size)), 0.0
    terms, norms, half = np.empty((size, _CHUNK), np.float32), np.empty(_CHUNK, np.float32), np.float32(0.5)
    for start in range(0, n, _CHUNK):
        rows = min(_CHUNK, n - start)
        for i in range(rows):
            norms[i] = 0
        for e in range(size):
            a, b, term, running = entries[e, 0], entries[e, 1], terms[e], np.float32(0)
            x, near_x, y, near_y = f[a, start:], permuted_f[a, start:], g[b, start:], permuted_g[b, start:]
            weight = weights[entries[e, 2], start:]
            for i in range(rows):
                term[i] = weight[i] * (x[i] * y[i] - half * (x[i] * near_y[i] + near_x[i] * y[i]))
            for i in range(rows):
                running += term[i]
                norms[i] += term[i] * term[i]
            total[e] += running
        for i in range(rows):
            sixth += np.float64(norms[i]) ** 3
        for e in range(size):
            for d in range(0, e + 1, 2):  # two at a time, which shares the loads
                other = min(d + 1, e)
                plain = heavy = other_plain = other_heavy = np.float32(0)
                for i in range(rows):
                    scaled = terms[e, i] * norms[i]
                    plain += terms[e, i] * terms[d, i]
                    heavy += scaled * terms[d, i]
                    other_plain += terms[e, i] * terms[other, i]
                    other_heavy += scaled * terms[other, i]
                covariance[e, d] = covariance[d, e] = covariance[e, d] + plain
                weighted[e, d] = weighted[d, e] = weighted[e, d] + heavy
                if other > d:
                    covariance[e, other] = covariance[other, e] = covariance[e, other] + other_plain
                    weighted[e, other] = weighted[other, e] = weighted[e, other] + other_heavy
    statistic, mean, variance, third = 0.0, 0.0, 0.0, 16 * sixth
    for e in range(size):
        statistic += total[e] ** 2 / correction[entries[e, 0], entries[e, 1]]
        mean += covariance[e, e]
        variance -= 2 * weighted[e, e]
        for d in range(size):
            squared = 0.0
            for k in range(size):
                squared += covariance[e, k] * covariance[d, k]
            variance += 2 * covariance[e, d] ** 2
            third += 8 * (squared - 3 * weighted[e, d]) * covariance[e, d]
    return statistic, mean, variance, third


def tail(statistic: float, mean: float, variance: float, third: float) -> float:
    """Return the upper tail of the shifted and scaled χ² that has these cumulants."""
    if variance <= _DEGENERATE * mean**2:  # one row holds all the variance, so the signs cannot matter
        return 1.0
    dof = 8 * variance**3 / max(third, _LEAST_SKEW * variance**1.5) ** 2
    return float(chdtrc(dof, max((statistic - mean) * math.sqrt(2 * dof / variance) + dof, 0.0)))


def combine(weighted_pvalues: Sequence[tuple[float, float]]) -> float:
    """Return the Cauchy combination (Liu and Xie 2020), whose tail holds under dependence among the p-values."""
    total = weights = 0.0
    for weight, pvalue in weighted_pvalues:
        total += weight / math.tan(math.pi * min(max(pvalue, SMALLEST_PVALUE), _LARGEST_COMBINED))
        weights += weight
    pvalue = math.atan2(1, total / weights) / math.pi
    if pvalue > _RESCALED_FROM:  # the cap crowds the top of the range, so it is spread back out to 1
        return float(np.interp(pvalue, (_RESCALED_FROM, _LARGEST_COMBINED), (_RESCALED_FROM, 1)))
    return max(pvalue, SMALLEST_PVALUE)
