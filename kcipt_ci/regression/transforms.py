"""Maps of one column, and of a few features."""

import math
from functools import lru_cache

import numpy as np
from scipy.linalg.blas import sgemm
from scipy.special import ndtri

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression.cholesky import factorise

ROWS_PER_COSINE = 10  # the usual rule of ten observations for each unpenalised regressor
_TAIL = 20  # one observation in this many, at each end, is outside a column's bulk
# Winsorising starts this many times the bulk's range from the median: 4.1 standard deviations of a normal column.
_FENCE = 1.25
_CDF_QUANTILES = np.linspace(0.05, 0.95, 7)  # more knots follow the distribution better, and jitter more
# The bandwidth of `smoothed_cdf`, in gaps between those quantiles. A wider one keeps the result closer to the values,
# and a narrower one closer to the ranks.
_CDF_BANDWIDTH = 4.0
_LEAST_KNOTS = 4  # with fewer, ties hide the column's spread, and the knots come from its distinct values
# A log-Jacobian is taken over gaps of this many observations, their number within limits. Narrower gaps are noisier.
_ROWS_PER_GAP, _LEAST_GAPS, _MOST_GAPS = 10, 5, 40
# Where the normal score is clipped, as a feature itself and before it is squared. Wider limits give more power, but the
# null's approximation fits worse.
_SCORE_CLIP, _SQUARE_CLIP = 2.5, 2.2
_BLOCK = 1024  # observations whose temporaries stay in the processor's cache


def standardise(a: Array) -> Array:
    """Centre and scale along the last axis. A constant feature becomes zero."""
    centred = a - a.sum(-1, keepdims=True) / a.shape[-1]
    spread = np.sqrt(np.einsum("...i,...i->...", centred, centred) / a.shape[-1])[..., None]
    return np.asarray(np.divide(centred, np.where(spread > 0, spread, 1), out=centred))


def rms(a: Array) -> float:
    """Return the root mean square, which is never quite zero."""
    return math.sqrt(np.vdot(a, a) / a.size) or 1e-30


def subtract_product(features: Array, coefficients: Array, functions: Array) -> Array:
    """Return features − coefficients × functions, overwriting the features."""
    return np.asarray(sgemm(-1.0, functions.T, coefficients.T, 1.0, features.T, overwrite_c=True).T)


@compiled("f4[:, :], f8")
def orthonormalise(features: Array, floor: float) -> Array:
    """Gram–Schmidt on the features, in place, as if `floor` were added to the variance of each."""
    count, n = features.shape
    factor = np.zeros((count, count))
    for a in range(count):
        for b in range(a + 1):
            product = np.float32(0)
            for i in range(n):
                product += features[a, i] * features[b, i]
            factor[a, b] = product / n
    factorise(factor, count, floor)
    for a in range(count):
        for b in range(a):
            share = np.float32(factor[a, b])
            for i in range(n):
                features[a, i] -= share * features[b, i]
        share = np.float32(1 / factor[a, a])
        for i in range(n):
            features[a, i] *= share
    return features


def bulk(ascending: Array) -> tuple[float, float]:
    """Return the 5% and 95% quantiles."""
    return ascending[len(ascending) // _TAIL], ascending[-1 - len(ascending) // _TAIL]


def winsorise(values: Array, ascending: Array) -> Array:
    """Standardise and winsorise softly: the bulk stays linear, and outliers are compressed to a logarithm."""
    (low, high), middle = bulk(ascending), ascending[len(values) // 2]
    scaled = (values - middle) / (_FENCE * (high - low) or ascending[-1] - ascending[0] or 1)
    size = np.abs(scaled)
    if size.max() > 1:
        scaled = np.copysign(np.minimum(size, 1) + np.log(np.maximum(size, 1)), scaled)
    return standardise(scaled).astype(np.float32)


def smoothed_cdf(values: Array, ascending: Array) -> Array:
    """Return a smoothed probability integral transform: a mixture of Cauchy laws at a few quantiles, on [0, 1].

    Ranks would spread the values as well, but their jitter makes a smooth function of the column rough. The sum is in
    double precision, since processors differ in an arctangent's last digit, and that can decide a permutation.
    """
    knots = np.unique(ascending[(_CDF_QUANTILES * len(values)).astype(int)])
    if len(knots) < _LEAST_KNOTS:
        distinct = np.unique(ascending)
        knots = np.unique(distinct[(_CDF_QUANTILES * len(distinct)).astype(int)])
    total = np.zeros(len(values))
    for knot, width in zip(knots, _CDF_BANDWIDTH * np.gradient(knots), strict=True):
        total += np.arctan((values - knot) / width)
    return to_unit(total)


def to_unit(values: Array) -> Array:
    low = values.min()
    return np.asarray((values - low) / (values.max() - low or 1), np.float32)


def cosines(uniform: Array, count: int, out: Array | None = None) -> Array:
    """Return cos(πku) for k = 1 ... count."""
    out = np.empty((count, len(uniform)), np.float32) if out is None else out
    _chebyshev(np.cos(np.multiply(uniform, np.pi, dtype=np.float32)), out)
    return out


@compiled("f4[:], f4[:, :]")
def _chebyshev(first: Array, out: Array) -> None:
    """cos (k + 1)θ = 2 cos θ cos kθ − cos (k − 1)θ, in double precision so that errors do not build up."""
    before, now = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, len(first), _BLOCK):
        part = first[start : start + _BLOCK]
        for i in range(len(part)):
            before[i], now[i] = 1.0, part[i]
        for k in range(len(out)):
            row = out[k, start:]
            for i in range(len(part)):
                row[i] = now[i]
                before[i], now[i] = now[i], 2.0 * part[i] * now[i] - before[i]


def ordered(keys: Array, shuffle: Array) -> Array:
    """Return the row numbers sorted by their whole-number keys, with ties in the order of `shuffle`.

    NumPy's quick argsort orders ties differently on each kind of processor, and its stable one is several times slower.
    """
    n = len(keys)
    return np.asarray(shuffle[np.sort(keys[shuffle].astype(np.int64) * n + np.arange(n)) % n])


def inverse(permutation: Array) -> Array:
    found = np.empty_like(permutation)
    found[permutation] = np.arange(len(found))
    return found


def midranks(values: Array, order: Array, tolerance: Array | None = None) -> Array:
    """Return ranks from 0, equal values sharing the middle one.

    `tolerance` has, for each pair of consecutive sorted values, the largest difference that still counts as a tie.
    """
    n, ascending = len(values), values[order]
    fresh = ascending[1:] != ascending[:-1] if tolerance is None else np.diff(ascending) > tolerance
    ranks = np.empty(n, np.int32)
    if fresh.all():
        ranks[order] = np.arange(n)
    else:
        edges = np.concatenate([[0], np.flatnonzero(fresh) + 1, [n]])
        ranks[order] = np.repeat((edges[:-1] + edges[1:] - 1) // 2, np.diff(edges))
    return ranks


def normal_scores(ranks: Array) -> Array:
    return standardise(ndtri((ranks + 0.5) / len(ranks))).astype(np.float32)


def log_jacobian(before: Array, after: Array, order: Array) -> float:
    """Return the mean log-slope of a monotone map, from the gaps between quantiles.

    Normal scores are fitted to those very gaps, and gain about ½ in log-likelihood from each by chance. That gain is
    subtracted.
    """
    steps = min(max(len(order) // _ROWS_PER_GAP, _LEAST_GAPS), _MOST_GAPS)
    quantiles = order[np.arange(steps, dtype=np.int64) * (len(order) - 1) // (steps - 1)]
    gaps = np.diff([before[quantiles], after[quantiles]])
    gaps = gaps[:, gaps.min(0) > 0]
    return float(np.log(gaps[1] / gaps[0]).mean()) - steps / (2 * len(order))


def rank_features(ranks: Array, count: int) -> Array:
    """Return the first `count` of six bounded functions of the ranks, smoothest first.

    The first is the normal score, which is best against a shift, and the second its square, which is best
    against a change of spread. The rest are cosines: eigenfunctions of a smooth kernel on the ranks.
    """
    return _rank_table(len(ranks))[:count].take(ranks, axis=1)


@lru_cache(maxsize=2)
def _rank_table(n: int) -> Array:
    uniform = (np.arange(n) + 0.5) / n
    score = ndtri(uniform)
    features = [
        score.clip(-_SCORE_CLIP, _SCORE_CLIP),
        score.clip(-_SQUARE_CLIP, _SQUARE_CLIP) ** 2,
        *cosines(uniform, 6)[2:],
    ]
    return np.array([standardise(each.astype(float)).astype(np.float32) for each in features])


def landmarks(n: int, count: int) -> Array:
    """Return up to `count` evenly spaced row numbers."""
    return np.arange(min(n, count), dtype=np.int64) * n // min(n, count)
