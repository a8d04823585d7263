"""Maps of one column. In `regression` and `citest`, a matrix has one row per feature and one column per observation."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from kcipt_ci._utils.types import Array

_WARP_QUANTILES = np.linspace(0.05, 0.95, 7)
_WARP_WIDTH = 4.0  # in gaps between those quantiles: wider is closer to the raw values, narrower to the ranks
_TAME_FENCE = 1.25  # in ranges from the 5% to the 95% quantile: 4.1 standard deviations of a normal column


def standardise(a: Array) -> Array:
    """Centre and scale along the last axis. A constant row becomes zero."""
    centred = a - a.sum(-1, keepdims=True) / a.shape[-1]
    spread = np.sqrt(np.einsum("...i,...i->...", centred, centred) / a.shape[-1])[..., None]
    return np.asarray(centred / np.where(spread > 0, spread, 1))


def skew(ascending: Array) -> float:
    """Return how far the mean lies above the median, in half ranges. What rounding could cause counts as zero."""
    mirrored = (ascending + ascending[::-1]) / (ascending[-1] - ascending[0] or 1)
    return round(float(mirrored.mean() - mirrored[len(mirrored) // 2]), 9)


def tame(values: Array, ascending: Array) -> Array:
    """Standardise, leaving the bulk linear and compressing outliers to a logarithm."""
    n = len(values)
    low, middle, high = ascending[n // 20], ascending[n // 2], ascending[-1 - n // 20]
    scaled = (values - middle) / (_TAME_FENCE * (high - low) or ascending[-1] - ascending[0] or 1)
    size = np.abs(scaled)
    if size.max() > 1:
        scaled = np.copysign(np.minimum(size, 1) + np.log(np.maximum(size, 1)), scaled)
    return standardise(scaled).astype(np.float32)


def warp(values: Array, ascending: Array) -> Array:
    """Map onto [0, 1] by a smooth stand-in for the distribution function.

    Ranks would spread the values as well, but their jitter makes a smooth function of the column rough.
    """
    knots = np.unique(ascending[(_WARP_QUANTILES * len(values)).astype(int)])
    if len(knots) < 4:
        distinct = np.unique(ascending)
        knots = np.unique(distinct[(_WARP_QUANTILES * len(distinct)).astype(int)])
    widths = _WARP_WIDTH * np.gradient(knots)
    scaled = np.clip((values - knots[:, None]) / widths[:, None], -1e9, 1e9)
    return to_unit(np.arctan(scaled.astype(np.float32)).sum(0))


def to_unit(values: Array) -> Array:
    low = values.min()
    return np.asarray((values - low) / (values.max() - low or 1), np.float32)


def cosines(unit: Array, count: int) -> Array:
    """Return cos(πku) for k = 1 ... count."""
    angles = np.arange(1, count + 1, dtype=np.float32)[:, None] * (np.float32(np.pi) * unit)
    return np.cos(angles, out=angles)


def midranks(values: Array, order: Array) -> Array:
    """Return ranks from 0, equal values sharing the middle one."""
    n, ascending = len(values), values[order]
    fresh = ascending[1:] != ascending[:-1]
    ranks = np.empty(n, np.intp)
    if fresh.all():
        ranks[order] = np.arange(n)
    else:
        edges = np.concatenate([[0], np.flatnonzero(fresh) + 1, [n]])
        ranks[order] = np.repeat((edges[:-1] + edges[1:] - 1) // 2, np.diff(edges))
    return ranks


def normal_scores(ranks: Array) -> Array:
    return standardise(ndtri((ranks + 0.5) / len(ranks))).astype(np.float32)


def log_jacobian(before: Array, after: Array, order: Array) -> float:
    """Return the mean log-slope of a monotone map, from the gaps between quantiles."""
    steps = min(max(len(order) // 10, 5), 40)
    quantiles = order[np.arange(steps) * (len(order) - 1) // (steps - 1)]
    gaps = np.diff([before[quantiles], after[quantiles]])
    gaps = gaps[:, gaps.min(0) > 0]
    return float(np.log(gaps[1] / gaps[0]).mean())


def rank_features(ranks: Array, count: int) -> Array:
    """Return the first `count` of six bounded functions of the ranks, smoothest first.

    The first is the normal score, which is best against a shift, and the second its square, which is best
    against a change of spread. The rest are cosines: eigenfunctions of a smooth kernel on the ranks.
    """
    return _rank_table(len(ranks))[:count].take(ranks, axis=1)


@lru_cache(maxsize=2)
def _rank_table(n: int) -> Array:
    unit = (np.arange(n) + 0.5) / n
    score = ndtri(unit)
    rows = [np.clip(score, -2.5, 2.5), np.clip(score, -2.2, 2.2) ** 2, *cosines(unit, 6)[2:]]
    return standardise(np.array(rows)).astype(np.float32)


def landmarks(n: int, count: int) -> Array:
    """Return up to `count` evenly spaced row numbers."""
    return np.arange(min(n, count)) * n // min(n, count)
