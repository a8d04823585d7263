"""A variable as the local score sees it: as a child to explain, and as a parent to explain it with."""

from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, ndtr, ndtri

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import FEW_LEVELS
from kcipt_ci.regression.columns import Column
from kcipt_ci.regression.transforms import cosines, normal_scores, standardise

_LARGEST_ATOM = 0.1  # with a larger share of the rows on one value, as in small counts, a column has no density
_MOST_LEVELS, _ROWS_PER_LEVEL = 30, 20  # rarer levels of a category are pooled
# `_CHANCE_SCALE` · n^`_CHANCE_POWER` is 2.5 standard deviations of the negentropy of a Gaussian sample of n rows.
_CHANCE_SCALE, _CHANCE_POWER = 1.3, 0.35
# A column's curves are ordered smoothest first, and are split into blocks at these indices.
_BANDS = (2, 5, 7, 10, 15, 22)
WARP_CURVES = _BANDS[1]  # the number of curves of which a learned transformation is made
_WARP_KNOTS = np.linspace(-3, 3, 25)  # normal scores between which a transformation's slope is taken
# Beyond the first three blocks, a column gets k curves only if there are at least `_ROWS_PER_CURVE` · k² rows.
_ROWS_PER_CURVE = 7
FACTORS = 3  # the most `Terms.factors` that a parent has
_LOGGED = 16  # spacings that are multiplied before a logarithm is taken. More could underflow


def negentropy(samples: Array) -> Array:
    """Return the log-likelihood by which each sample's own density beats a Gaussian, less what chance gives.

    That is n (H(Gaussian) − H(sample)) at equal variance, with n H = Σ log(x₍ᵢ₊ₘ₎ − x₍ᵢ₋ₘ₎) + constant (Vasicek 1976).
    The windows are cut short at the ends, which must count: a sharp edge is most of a uniform law's shape.
    """
    return np.asarray(variance_and_negentropy(samples)[1])


def variance_and_negentropy(samples: Array) -> Array:
    """Return a row of variances and a row of negentropies, with a column for each sample."""
    return _variance_and_negentropy(np.sort(np.ascontiguousarray(samples, np.float32)), *_window(samples.shape[1]))


@compiled("f4[:, :], i8, f8")
def _variance_and_negentropy(ascending: Array, m: int, by_chance: float) -> Array:
    found, n = np.empty((2, len(ascending))), ascending.shape[1]
    spacings = np.ones((n + _LOGGED - 1) // _LOGGED * _LOGGED)
    for t in range(len(ascending)):
        values, total, squares, entropy = ascending[t], 0.0, 0.0, 0.0
        for i in range(n):
            total += values[i]
            squares += np.float64(values[i]) ** 2
        inside, upper = spacings[m:], values[2 * m :]
        for i in range(n - 2 * m):
            inside[i] = upper[i] - values[i] + 1e-12
        for i in range(m):
            spacings[i] = values[i + m] - values[0] + 1e-12
            spacings[n - 1 - i] = values[n - 1] - values[n - 1 - i - m] + 1e-12
        for start in range(0, n, _LOGGED):
            product = 1.0
            for i in range(_LOGGED):
                product *= spacings[np.uint64(start + i)]
            entropy += np.log(product)
        found[0, t] = variance = max(squares / n - (total / n) ** 2, 0.0)
        found[1, t] = max(by_chance - entropy + 0.5 * n * np.log(variance + 1e-24), 0.0)
    return found


@lru_cache(maxsize=4)
def _window(n: int) -> tuple[int, float]:
    """Return Vasicek's window m, and a threshold for the sum of the log spacings of a sample of unit variance.

    The threshold is the sum that is expected of a Gaussian sample, less an allowance for chance. A spacing D across k
    ranks has E log D = log E D + ψ(k) − log k.
    """
    m, ranks = int(n**0.5 / 2), np.arange(n)
    low, high, quantiles = np.maximum(ranks - m, 0), np.minimum(ranks + m, n - 1), ndtri((ranks + 0.5) / n)
    logs = np.log((quantiles[high] - quantiles[low]) / quantiles.std()) + digamma(high - low) - np.log(high - low)
    return m, float(logs.sum() - _CHANCE_SCALE * n**_CHANCE_POWER)


class Levels(NamedTuple):
    """Each row's level, and each level's whitened code or codes."""

    of_rows: Array
    codes: Array


class Warps(NamedTuple):
    """What `transformation.best_scale` needs to know of a column, on the intervals between some of its quantiles.

    `rises` holds how much the normal score and each of the smoothest curves change over each interval. `shares` holds
    the share of the rows in each interval.
    """

    rises: Array
    shares: Array


class Shape(NamedTuple):
    """How many lines, factors and curves in each block a variable has as a parent."""

    width: int
    factors: int
    curves: tuple[int, ...]


class Terms:
    """Centred functions of one variable's complete columns, one a row.

    Attributes
    ----------
    scales
        The variable on its own scale, then as normal scores, each whitened. A column that looks Gaussian, or that has
        no density, is the same on both, so that equivalent DAGs tie exactly.
    warps
        None unless the variable is one column with a density. Only then is its noise modelled.
    levels
        None unless the variable is one column without a density.
    responses
        What is regressed on the parents if it is the child. With a density, these are its own scale and then the
        functions of which a learned scale is made. With levels they are the codes, and otherwise its own scale.
    negentropy
        The negentropy of each of the variable's distinct scales.
    curves
        Blocks of further functions, smoothest first.
    factors
        A few bounded functions, smoothest first, whose products with another parent's are their interactions.
    """

    def __init__(self, columns: Sequence[Column], rng: np.random.Generator) -> None:
        n = len(columns[0].values)
        continuous = len(columns) == 1 and _has_density(columns[0])
        self.levels = _levels(columns[0]) if len(columns) == 1 and not continuous else None
        self.negentropy = np.zeros(1)
        if continuous:
            raw = standardise(_untied(columns[0], rng))[None]
            scores = normal_scores(raw[0].argsort().argsort()).astype(float)[None]
            self.negentropy = negentropy(np.vstack([raw, scores]) if negentropy(raw)[0] else raw)
            self.scales = raw, scores if len(self.negentropy) > 1 else raw
        else:
            self.scales = (whiten(np.vstack([_linear(column) for column in columns])),) * 2
        self.width = len(self.scales[0])
        self.curves: list[Array] = []
        count = max(end for end in _BANDS if end <= _BANDS[2] or _ROWS_PER_CURVE * end**2 <= n)
        for column in columns:
            if not column.categorical and column.levels > 2:
                waves = cosines(column.uniform, min(count, column.levels - 1)).astype(float)
                line = self.scales[1] if continuous else _linear(column)
                # Cosines level off in the tails, where powers follow a curve that goes on rising.
                powers = column.winsorised.astype(float) ** np.arange(1, 4)[:, None]
                ordered = [line, waves[1], powers[0], waves[0], waves[2:4], powers[1:], waves[4:]]
                curves = whiten(np.vstack(ordered))[1 : count + 1]
                self.curves += [block for block in np.split(curves, _BANDS) if len(block)]
        responses = self.levels.codes[self.levels.of_rows].T if self.levels else self.scales[0]
        responses = np.vstack([*self.scales, *self.curves[:2]]) if continuous else responses
        self.responses, self.warps = responses.astype(np.float32), _warps(responses[1:]) if continuous else None
        self.factors = self.scales[1][:FACTORS]
        if len(columns) == 1 and not columns[0].categorical:
            self.factors = whiten(cosines(columns[0].uniform, min(FACTORS, columns[0].levels - 1)).astype(float))
        self.shape = Shape(self.width, len(self.factors), tuple(map(len, self.curves)))

    def as_parent(self, lines: Array, curves: list[Array]) -> "Terms":
        """Return a copy that explains other variables with these whitened `lines` and blocks of `curves` instead."""
        other = copy(self)
        other.scales, other.width, other.factors, other.curves = (lines, lines), len(lines), lines[:FACTORS], curves
        other.shape = Shape(other.width, len(other.factors), tuple(map(len, curves)))
        return other


def _has_density(column: Column) -> bool:
    numeric = not column.categorical and column.levels > FEW_LEVELS
    return numeric and np.bincount(column.ranks).max() <= _LARGEST_ATOM * len(column.ranks)


def _linear(column: Column) -> Array:
    if column.categorical:
        most = min(_MOST_LEVELS, max(len(column.values) // _ROWS_PER_LEVEL, 1))
        return column.indicators(min(column.levels - 1, most)).astype(float)
    return column.winsorised[None].astype(float)


def _levels(column: Column) -> Levels:
    """A number with many values but no density is cut at its quantiles."""
    lines = _linear(column)
    if column.categorical:
        keys = np.minimum(column.values, len(lines))
    else:
        keys = column.ranks if column.levels <= _MOST_LEVELS else column.ranks * _MOST_LEVELS // len(column.ranks)
    _, first, of_rows = np.unique(keys, return_index=True, return_inverse=True)
    return Levels(of_rows.astype(np.int64), whiten(lines[:, first[of_rows]]).T[first])


def _warps(functions: Array) -> Warps:
    n = functions.shape[1]
    knots = np.unique(np.rint(ndtr(_WARP_KNOTS) * (n - 1)).astype(int))
    return Warps(np.diff(functions.take(functions[0].argsort()[knots], 1)), np.diff(knots) / np.ptp(knots))


def _untied(column: Column, rng: np.random.Generator) -> Array:
    """Spread rounded values evenly over the gap that each stands for. Ties would pass for spikes of the density."""
    values = column.standardised()
    values = values if values[column.order[0]] < values[column.order[-1]] else -values
    distinct, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    gaps = np.diff(distinct)
    widths = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]) * (counts > 1)
    return np.asarray(values + widths[level] * rng.uniform(-0.5, 0.5, len(values)))


def whiten(rows: Array) -> Array:
    """Gram–Schmidt to unit variance, leaving out each row that those before it span.

    `transforms.orthonormalise` will not do: it keeps such rows, and in single precision equivalent DAGs do not tie.
    """
    kept, count, n = standardise(rows).astype(float), 0, rows.shape[1]
    for row in kept:
        row -= (kept[:count] @ row / n) @ kept[:count]
        if (variance := row @ row / n) > 1e-8:
            kept[count], count = row / variance**0.5, count + 1
    return kept[:count]
