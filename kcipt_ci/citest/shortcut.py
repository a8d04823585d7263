"""Settle an overwhelming dependence cheaply. Any other goes on to the full test.

This is a reduced form of the default method: a sample of the rows, a coarse basis, one unweighted regression, and only
the one-way blocks. With g one side's residual, and f the combination of the other's features that follows g best, both
of unit variance,

    ρ = Σᵢ fᵢgᵢ / n,    (Σᵢ fᵢgᵢ)² / Σᵢ fᵢ²gᵢ² ≤ χ²(features) under the null.

A coarse regression often leaves confounding, so a small p-value is not enough. The rows are divided into cells that are
alike in Z, and ν is what ρ becomes, on average, when g is permuted within cells. A true dependence leaves ν near 0, and
confounding does not. No one division shows every shape, so there are several:

    neighbours in all of Z       the leaves of a k-d tree
    in each column               for steps and ripples in one column among many
    in the fitted values         of the whole regression and of its linear part, for oblique and radial shapes

Each shows only a part of the confounding, so ρ must be many times the sum of their ν. A number with many repeated
values may be an id, whose effect no neighbour shares, so rows with equal values are compared as well.
"""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array, Memo
from kcipt_ci.citest.kernels import Kernel
from kcipt_ci.citest.partition import coordinates, partition
from kcipt_ci.citest.result import SMALLEST_PVALUE, Result
from kcipt_ci.data.table import FEW_LEVELS
from kcipt_ci.regression.basis import Basis, Resolution
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.ridge import inverse_root
from kcipt_ci.regression.smoother import prefers_scores
from kcipt_ci.regression.transforms import landmarks, orthonormalise, rank_features, standardise

# The largest p-value that the shortcut returns. A higher one settles more tests, but comes near the significance levels
# in use.
LEVEL = 1e-6
_LEAST_ROWS = 500  # with fewer, the cells are too wide to show confounding
# The sample sizes that are tried in turn. A table with under twice as many rows as the sample is used whole.
_SAMPLES = 1000, 4000, 16_000
# A sample of over a quarter of the rows is not worth its time if the previous sample's p-value was above this.
_PROMISING = 0.1
RESOLUTION, _PENALTY = Resolution(cosines_each=16, cosines_in_all=36, products=20, indicators=8), 0.3
_MOST_COLUMNS, _FEATURES = 8, 6
_LEAST_LEFT = 0.3  # share of a column's standard deviation. With less left, a regression's error may be most of it
_WHITENING_FLOOR = 0.02  # a feature with less variance left is mostly regression error, and is not scaled up
_LEAF, _COLUMN_CELLS, _FITTED_CELLS = 4, 60, 40  # rows in a leaf, and cells. Finer cells see more, with more noise
# ρ must exceed `_MARGIN` times the sum of the ν if Z has `_SPARSE_COLUMNS` columns or more. With fewer the cells are
# finer, and the factor falls in proportion. A lower margin settles more tests, including some false dependences. The
# cells of one column reveal all the confounding along it, so their ν count only with `_COLUMN_WEIGHT`.
_MARGIN, _SPARSE_COLUMNS, _COLUMN_WEIGHT = 8, 3, 0.5
# ρ must also exceed `_REPEATS_MARGIN` times the ν among equal values of a column that may be an id. A sample is used
# only if at least the share `_LEAST_REPEATS` of its rows repeat a value of that column.
_REPEATS_MARGIN, _LEAST_REPEATS = 3, 0.1
_MEASURED_LEAVES = 128  # leaves from which the distortion is estimated. It is only reported, and decides nothing


class _Side(NamedTuple):
    """Orthonormal features, the residual first, and each row's cells in the two fitted values."""

    features: Array
    cells: Array


class _Given:
    """All that depends on Z alone: the basis, and each row's leaf, cell in each column, and `repeating` values."""

    def __init__(self, z: Variable, repeating: list[Column], seed: int) -> None:
        self.basis = Basis(z, RESOLUTION)
        root = inverse_root(self.basis.gram(), _PENALTY)
        linear = root[self.basis.groups == 0]  # they come first, so these rows are the root of their own Gram matrix
        self.inverse, self.inverse_of_linear = root.T @ root, linear.T @ linear
        kernel, rows = Kernel.on_ranks(z), _shuffle(z.n, seed).copy()
        bounds = partition(coordinates(kernel.points.T, kernel.codes), rows, _LEAF, 2)
        continuous = [column.uniform for column in z.numeric if column.levels > FEW_LEVELS]
        self.cells = np.empty((1 + len(continuous), z.n), np.uint16)
        self.cells[0, rows] = np.repeat(np.arange(len(bounds) - 1), bounds[1:] - bounds[:-1])
        self.cells[1:] = z.stack(continuous) * _COLUMN_CELLS
        self.repeats = z.stack(column.level for column in repeating).astype(np.uint16)
        starts = bounds[landmarks(len(bounds) - 1, _MEASURED_LEAVES)]
        self.distortion = float(kernel.paired_distances(rows[starts], rows[starts + 1]).sum()) / len(starts)

    def side(self, column: Column, features: Array) -> _Side | None:
        """Regress the column's `features` on Z. Return None if Z leaves too little of the column."""
        cross = self.basis.inner(features)
        fitted = self.basis.combine(np.concatenate([cross[:1] @ self.inverse_of_linear, cross @ self.inverse]))
        left = features - fitted[1:]
        errors = np.einsum("ij,ij->i", left[:2], left[:2]).tolist()
        # A continuous column's features start with its winsorised values and its normal scores. Only one is kept.
        at = int(len(left) > _FEATURES and prefers_scores(column, *errors))
        if (spread := math.sqrt(errors[at] / self.basis.n)) < _LEAST_LEFT:
            return None
        kept, fitted[1] = left[-_FEATURES:], fitted[1 + at]
        np.multiply(left[at], 1 / spread, out=kept[0])
        return _Side(orthonormalise(kept, _WHITENING_FLOOR), _cells_of(fitted[:2]))


def _suits(x: Variable, y: Variable, z: Variable) -> bool:
    """Return whether the shortcut applies. It needs a Z, since without one the full test is as quick."""
    coarse = all(column.levels <= RESOLUTION.indicators for column in z.categorical)
    return z.n >= _LEAST_ROWS and len(x) == len(y) == 1 and 0 < len(z) <= _MOST_COLUMNS and coarse


def test(x: Variable, y: Variable, z: Variable, seed: int, memo: Memo, match: Array | None = None) -> Result | None:
    """Return the result if the dependence is overwhelming."""
    if not _suits(x, y, z):
        return None
    pvalue = 0.0
    for size in _SAMPLES:
        size = z.n if z.n < 2 * size else size
        if 4 * size > z.n and pvalue > _PROMISING:
            break
        pvalue, result = _test_sample(x.columns[0], y.columns[0], z, size, seed, memo, match)
        if result or size == z.n:
            return result
    return None


def sample(column: Column, size: int, seed: int, memo: Memo) -> Column:
    """Return the column on `size` random rows, the same for every column."""
    n = len(column.values)

    def build() -> Column:
        return Column(column.values[_shuffle(n, seed)[:size]], column.categorical)

    return column if size == n else memo("samples", (column.key, size), build)


def _test_sample(
    x: Column, y: Column, z: Variable, size: int, seed: int, memo: Memo, match: Array | None
) -> tuple[float, Result | None]:
    sampled = partial(sample, size=size, seed=seed, memo=memo)

    def prepare() -> _Given | None:
        part = Variable(map(sampled, z.columns), size)
        repeating = [sampled(column) for column in z.numeric if _COLUMN_CELLS < column.levels <= z.n / 2]
        shown = len(part) == len(z) and all(column.levels <= (1 - _LEAST_REPEATS) * size for column in repeating)
        return _Given(part, repeating, seed) if shown else None

    if (given := memo("coarse regressions", (z.key, size), prepare)) is None:
        return 0.0, None

    def side(part: Column) -> _Side | None:
        return given.side(part, _raw(part)) if part.levels > 1 else None

    def shared(part: Column) -> _Side | None:
        return memo("coarse features", (part.key, z.key), partial(side, part))

    if (a := shared(sampled(x))) is None:
        return 1.0, None
    if match is None:
        b = shared(sampled(y))
    elif size < z.n:  # the sample is of X's rows, so no other test has it
        b = side(Column(y.values[match[_shuffle(z.n, seed)[:size]]], y.categorical))
    elif b := shared(y):
        b = _Side(*(each.take(match, 1) for each in b))
    if b is None:
        return 1.0, None
    f, g, count, squared_score = _strongest(a.features, b.features)
    pvalue = 2 * float(chdtrc(count, squared_score))  # either side may be the residual
    if not pvalue <= LEVEL:
        return pvalue, None
    rho, (in_leaves, *in_columns) = float(f @ g) / size, _permuted(f, g, given.cells).tolist()
    in_fitted = map(max, _permuted(f, g, a.cells).tolist(), _permuted(f, g, b.cells).tolist())
    in_leaves += rho * len(given.basis) / size / 2  # the regression makes neighbours' residuals unlike by about this
    shown = sum(max(nu, 0) for nu in (in_leaves, *in_fitted)) + _COLUMN_WEIGHT * sum(max(nu, 0) for nu in in_columns)
    in_repeats = max(_permuted(f, g, given.repeats).tolist(), default=0)
    if rho <= max(_MARGIN * min(len(z) / _SPARSE_COLUMNS, 1) * shown, _REPEATS_MARGIN * in_repeats):
        return pvalue, None
    figures = (rho - in_leaves) ** 2, max(pvalue, SMALLEST_PVALUE), given.distortion, z.n
    return pvalue, Result(*figures, shortcut_rows=size, regression="coarse")


@lru_cache(maxsize=4)
def _shuffle(n: int, seed: int) -> Array:
    """Return rows in a random order, since a table may be sorted by X or Y."""
    return np.random.default_rng([seed, n]).choice(n, min(n, 2 * _SAMPLES[-1]), replace=False)


def _raw(column: Column) -> Array:
    count = min(column.levels - 1, _FEATURES)
    if column.categorical:
        return standardise(column.indicators(count))
    features = standardise(rank_features(column.ranks, count))
    return features if column.levels <= FEW_LEVELS else np.vstack([column.winsorised, column.scores, features[1:]])


@compiled("f4[:, :]")
def _cells_of(fitted: Array) -> Array:
    """Cut each centred feature into cells, which widen in its tails."""
    cells = np.empty(fitted.shape, np.uint16)
    for k in range(len(fitted)):
        squares = np.float32(1e-30)
        for i in range(fitted.shape[1]):
            squares += fitted[k, i] * fitted[k, i]
        width = np.float32(2 * (squares / fitted.shape[1]) ** 0.5)
        for i in range(fitted.shape[1]):
            cells[k, i] = np.int32(
                np.float32(_FITTED_CELLS) * (np.float32(1) + fitted[k, i] / (width + abs(fitted[k, i])))
            )
    return cells


@compiled("f4[:, :], f4[:, :]")
def _strongest(of_x: Array, of_y: Array) -> tuple[Array, Array, int, float]:
    """Return f and g with unit variance, the number of features in f, and the squared z-score of their product."""
    n, weights, squares = of_x.shape[1], np.zeros((2, _FEATURES), np.float32), np.zeros(2)
    for way, (many, one) in enumerate(((of_x, of_y), (of_y, of_x))):
        for k in range(len(many)):
            product = np.float32(0)
            for i in range(n):
                product += many[k, i] * one[0, i]
            weights[way, k] = product / n
            squares[way] += product * product
    way, many, one = (0, of_x, of_y) if squares[0] >= squares[1] else (1, of_y, of_x)
    f, g = np.zeros(n, np.float32), np.empty(n, np.float32)
    for k in range(len(many)):
        weight = weights[way, k]
        for i in range(n):
            f[i] += weight * many[k, i]
    of_f = of_g = total = spread = np.float32(1e-30)
    for i in range(n):
        of_f += f[i] * f[i]
        of_g += one[0, i] * one[0, i]
        total += f[i] * one[0, i]
        spread += (f[i] * one[0, i]) * (f[i] * one[0, i])
    of_f, of_g = np.float32((n / of_f) ** 0.5), np.float32((n / of_g) ** 0.5)
    for i in range(n):
        f[i], g[i] = f[i] * of_f, one[0, i] * of_g
    return f, g, len(many), float(total * total / spread)


@compiled("f4[:], f4[:], u2[:, :]")
def _permuted(f: Array, g: Array, divisions: Array) -> Array:
    """Return each division's ν: Σ_cells (Σf Σg − Σfg) / (rows − 1), over the rows that share a cell."""
    found = np.empty(len(divisions))
    for k in range(len(divisions)):
        cells, last = divisions[k], np.uint16(0)
        for i in range(len(f)):
            last = max(last, cells[i])
        sums, total, paired = np.zeros((last + 1, 4), np.float32), 0.0, 1e-30
        for i in range(len(f)):
            cell = cells[i]
            sums[cell, 0] += f[i]
            sums[cell, 1] += g[i]
            sums[cell, 2] += f[i] * g[i]
            sums[cell, 3] += np.float32(1)
        for cell in range(last + 1):
            total += (sums[cell, 0] * sums[cell, 1] - sums[cell, 2]) / max(sums[cell, 3] - 1, 1)
            paired += sums[cell, 3] * (sums[cell, 3] > 1)
        found[k] = total / paired
    return found
