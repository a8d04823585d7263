"""Finite kernel features of X or Y, with what Z explains removed."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.citest.kernels import Kernel
from kcipt_ci.citest.options import Options
from kcipt_ci.regression.columns import FEW_LEVELS, Column, Variable
from kcipt_ci.regression.determinism import EXACT, is_polynomial
from kcipt_ci.regression.smoother import Mean, Regression, Strain
from kcipt_ci.regression.transforms import midranks, rank_features, standardise

# The kernel's spectrum. Flatter weights find finer dependence, and smooth dependence less often.
_SHAPE_WEIGHTS = np.array([0.8, 0.4], np.float32)
_RAW_WEIGHTS = np.array([1, 1, 0.9, 0.7, 0.5], np.float32)
_WHITENING_FLOOR = 0.02  # a raw feature with less variance left is mostly misfit, and is not scaled up
_SPREAD_RIDGE = 20.0  # in rows: keeps a small sample from making up a varying spread
# Sizes of a residual, as shares of its column's standard deviation.
_TIGHT = 0.15  # below this, the column's raw features are mostly misfit
_MAYBE_EXACT = 0.3  # the regression tames outliers and shrinks, so it can leave this much of an exact polynomial
_MOST_ROWS = (12, 8, 16)  # of each kind of feature: wider variables are projected at random, to bound a test's cost


class Layout(NamedTuple):
    """How many rows of each kind of feature there are, in this order."""

    leads: int
    shapes: int
    raws: int


@dataclass(frozen=True)
class Features:
    """A variable's adjusted features.

    Leads are the residuals x − f(Z), and shapes are further functions of them. Subtracting a function of Z
    preserves conditional independence, and keeps a weak dependence from drowning in a strong confounder. Raw
    features are functions of x itself, which matter when Z descends from X. There are no rows if Z determines X.
    Each numeric column that was regressed on Z has one of the `strains`.
    """

    rows: Array
    layout: Layout
    dof: float
    strains: tuple[Strain, ...] = ()


@dataclass(frozen=True)
class _Parts:
    lead: Array
    shape: Array
    raw: Array
    dof: float
    strains: tuple[Strain, ...] = ()


def build(x: Variable, z: Variable, regression: Regression | None, options: Options) -> Features:
    """Return X's features given Z. `regression` is None when there is nothing to adjust for."""
    copies = {column.pattern for column in z.columns}
    free = [column for column in x.columns if column.pattern not in copies and column.levels > 1]
    numeric = [column for column in free if not column.categorical]
    found = [_of_category(column, regression, x, options) for column in free if column.categorical]
    if options.kernel == "auto" and options.width is None:
        varying = {column: part for column in numeric if (part := _of_ranks(column, z, regression))}
        found += varying.values()
        found += [_of_pairs(list(varying), regression)] if len(varying) > 1 else []
    elif numeric:
        found.append(_of_kernel(numeric, z, regression, options))
    parts = [part for part in found if part]
    if not any(len(part.lead) for part in parts):
        return Features(np.empty((0, x.n), np.float32), Layout(0, 0, 0), 0.0)
    kinds = zip(*((part.lead, part.shape, part.raw) for part in parts), strict=True)
    lead, shape, raw = (
        _narrow(np.concatenate(rows), most, x, options) for rows, most in zip(kinds, _MOST_ROWS, strict=True)
    )
    rows = np.ascontiguousarray(np.concatenate([lead, shape, raw]), np.float32)
    dof, strains = max(part.dof for part in parts), tuple(strain for part in parts for strain in part.strains)
    return Features(rows, Layout(len(lead), len(shape), len(raw)), dof, strains)


def _of_ranks(column: Column, z: Variable, regression: Regression | None) -> _Parts | None:
    """The default kernel: bounded functions of ranks, which neither outliers nor skew can upset."""
    raw = rank_features(column.ranks, min(column.levels - 1, 6))
    if column.levels < len(column.ranks):
        raw = standardise(raw)
    if regression is None:
        raw = _orthonormalise(raw, _WHITENING_FLOOR)
        return _Parts(raw[:1], raw[1:3] * _SHAPE_WEIGHTS[: len(raw) - 1, None], _weigh_raw(raw[1:]), 1.0)
    mean = regression.mean(column)
    if _is_determined(column, mean, z):
        return None
    if column.levels > FEW_LEVELS:
        centred = rank_features(midranks(mean.residual, mean.residual.argsort()), 3)
    else:  # the ranks of a coarse column's residuals would mostly reflect Z
        centred = np.concatenate([standardise(mean.residual)[None], raw[1:3]])
    if column.levels > FEW_LEVELS and _size(mean.residual) < _TIGHT:
        raw = raw[:1]
    fit = regression.adjust(np.concatenate([centred, raw[1:]]), mean)
    rows, count = fit.residuals * mean.trust, len(centred)
    rows[:count] *= _evening_weights(rows[0], mean, regression)
    # Z explains most of the smoothest raw features, yet what is left of them holds the signal, so they are rescaled.
    whitened = _orthonormalise(np.concatenate([rows[:1] / _size(rows[0]), rows[count:]]), _WHITENING_FLOOR)
    shape = rows[1:count] * _SHAPE_WEIGHTS[: count - 1, None]
    return _Parts(whitened[:1], shape, _weigh_raw(whitened[1:]), max(mean.dof, fit.dof), (mean.strain,))


def _of_category(column: Column, regression: Regression | None, x: Variable, options: Options) -> _Parts | None:
    """The kernel that is 1 for equal levels. Many levels each get a random code instead of an indicator."""
    most = _MOST_ROWS[0]
    if column.levels <= most:
        rows = column.indicators(column.levels if column.levels > 2 else 1)
    else:
        codes = x.generator(options.rng).standard_normal((most, column.levels), np.float32)
        rows = codes[:, column.values.astype(np.intp)]
    rows, dof = _adjust(standardise(rows), regression)
    return None if _size(rows) < EXACT else _Parts(rows, rows[:0], rows[:0], dof)


def _of_pairs(columns: list[Column], regression: Regression | None) -> _Parts:
    """Products of two columns of one variable, for a dependence that neither shows alone."""
    scores = np.concatenate([rank_features(column.ranks, 1) for column in columns[: _MOST_ROWS[0]]])
    first, second = np.triu_indices(len(scores), 1)
    rows, dof = _adjust(standardise(scores[first] * scores[second]), regression)
    return _Parts(rows[:0], rows[:0], rows, dof)


def _of_kernel(columns: list[Column], z: Variable, regression: Regression | None, options: Options) -> _Parts | None:
    """A kernel of the user's choice, on the z-scored residuals and on the z-scored columns."""

    def expand(points: Array, each: int) -> Array:
        return Kernel(points, options.kernel, options.width, options.degree).features(each * len(points))

    fits = [(column, regression.mean(column)) for column in columns] if regression else []
    means = [mean for column, mean in fits if not _is_determined(column, mean, z)]
    if fits and not means:
        return None
    values = np.array([column.standardised() for column in columns])
    residuals = np.array([mean.residual for mean in means]) if means else values
    centred = expand(standardise(residuals), 3)
    if not len(centred):
        return None
    rows, dof = _adjust(np.concatenate([centred, expand(values, 5)]), regression, means[0] if means else None)
    rows = rows * np.min([mean.trust for mean in means], 0) if means else rows
    leads, count = min(len(columns), len(centred)), len(centred)
    dof, strains = max([dof, *(mean.dof for mean in means)]), tuple(mean.strain for mean in means)
    return _Parts(rows[:leads], rows[leads:count], rows[count:], dof, strains)


def _adjust(rows: Array, regression: Regression | None, mean: Mean | None = None) -> tuple[Array, float]:
    if regression is None:
        return rows, 1.0
    fit = regression.adjust(rows, mean)
    if mean is None and _size(fit.residuals) < _TIGHT:
        return regression.adjust(fit.residuals).residuals, fit.dof
    return fit.residuals, fit.dof


def _is_determined(column: Column, mean: Mean, z: Variable) -> bool:
    size = _size(mean.residual)
    return size < EXACT or (size < _MAYBE_EXACT and is_polynomial(column, z))


def _size(residuals: Array) -> float:
    return math.sqrt(np.vdot(residuals, residuals) / residuals.size) or 1e-30


def _evening_weights(residual: Array, mean: Mean, regression: Regression) -> Array:
    """Return one over the residual's local spread, as far as the data show that it varies."""
    n = len(residual)
    squares = residual**2
    squares = squares * (n / squares.sum()) - 1
    design = np.concatenate([mean.along[1:5] * n**0.5, regression.local[1:]])
    design = _orthonormalise(design, _SPREAD_RIDGE / n)
    moments = design @ squares / n
    by_chance = len(design) * (squares @ squares) / n**2
    if moments @ moments <= by_chance:
        return np.ones(n, np.float32)
    leverage = np.einsum("ij,ij->j", design, design) / n
    left_out = (moments @ design - leverage * squares) / (1 - leverage)
    return np.asarray((1 + (1 - by_chance / (moments @ moments)) * left_out).clip(0.3, 9) ** -0.5)


@compiled("f4[:, :], f8")
def _orthonormalise(rows: Array, floor: float) -> Array:
    """Decorrelate each row from those before it and scale it, in place, as if `floor` were added to its variance."""
    count, n = rows.shape
    factor = np.zeros((count, count))
    for a in range(count):
        for b in range(a + 1):
            product = np.float32(0)
            for i in range(n):
                product += rows[a, i] * rows[b, i]
            entry = product / n + (floor if a == b else 0.0)
            for c in range(b):
                entry -= factor[a, c] * factor[b, c]
            factor[a, b] = np.sqrt(max(entry, floor)) if a == b else entry / factor[b, b]
    for a in range(count):
        for b in range(a):
            share = np.float32(factor[a, b])
            for i in range(n):
                rows[a, i] -= share * rows[b, i]
        share = np.float32(1 / factor[a, a])
        for i in range(n):
            rows[a, i] *= share
    return rows


def _weigh_raw(rows: Array) -> Array:
    return np.asarray(rows * _RAW_WEIGHTS[: len(rows), None])


def _narrow(rows: Array, most: int, x: Variable, options: Options) -> Array:
    if len(rows) <= most:
        return rows
    axes = np.linalg.qr(x.generator(options.rng).standard_normal((len(rows), most)))[0]
    return np.asarray(axes.T.astype(np.float32) @ rows)
