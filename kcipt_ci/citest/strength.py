"""The size and the sign of a conditional dependence. Unlike a p-value, neither moves with the number of rows.

With e(·) for what the regression on Z leaves, the strength is the largest multiple correlation among

    e(y)  on  e(x), e(φ(x))      the mean: for a linear link, the partial correlation
    e(y)  on  e(x) w(z)          a slope that varies with Z
    |e(y)|  on  e(x), e(φ(x))    the spread

and the same with x and y exchanged. φ are the `rank_features`, and w the test's effect modifiers. For categories and
groups it is the first canonical correlation. With p and q columns on the two sides and m residual degrees of freedom,
r² is corrected for chance to r² − (1 − r²) k / (m − k), where k = p + q − 1: the adjusted R² if p = 1. The
largest of several fits would still gain by chance, so in all but the straight line k grows by 2 √(2k).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from kcipt_ci._utils.types import Array, Memo
from kcipt_ci.citest import shortcut
from kcipt_ci.citest.adjusted import shared_regression
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.determinism import EXACT, is_determined
from kcipt_ci.regression.smoother import Regression
from kcipt_ci.regression.transforms import ROWS_PER_COSINE, normal_scores, rank_features, rms, standardise

_CURVES = 6  # functions of a column's ranks. More follow a rougher link, and add noise to a weak one
# The extra correction for chance in all fits but the line, in standard deviations of a χ². A larger one understates
# weak nonlinear links, and a smaller one overstates weak linear links.
_MARGIN = 2.0
_MOST_LEVELS = 30  # the commonest of a category, which get an indicator each
_MONOTONE = 0.9  # the share of a link's variance that must run one way for it to have a sign
# Significance levels for the sign. A bend removes the sign only if it is significant at `_BEND_LEVEL`. A slope gives a
# sign at the laxer `_SLOPE_LEVEL` if the link is strongest in the mean, and otherwise needs `_BEND_LEVEL` too.
_BEND_LEVEL, _SLOPE_LEVEL = 0.01, 0.1
_ENOUGH_ROWS = 8000  # rows used for an overwhelming dependence. They give its strength to about 0.01
_RANK_TOLERANCE = 1e-4  # a direction with a smaller share of the largest singular value is rounding


class Strength(NamedTuple):
    """`strength` is from 0 to 1, or NaN if the rows cannot tell. `sign` is +1, −1, or 0 if no direction holds."""

    strength: float
    sign: int


UNKNOWN = Strength(np.nan, 0)


class _Side(NamedTuple):
    """X or Y. `linear` and `curves` are what Z leaves of it, and `basis` is both before the regression."""

    linear: Array
    curves: Array
    spread: Array
    basis: Array
    dof: float
    ordered: Column | None  # the column, if there is just one and its values have an order


def measure(x: Sequence[Column], y: Sequence[Column], z: Sequence[Column], seed: int, memo: Memo) -> Strength:
    """Return the strength and the sign of the dependence of X and Y given Z.

    Categories and groups have no sign. The strength is NaN if X or Y is constant or a function of Z.
    """
    n = len(x[0].values)
    first, second, given = (Variable(part, n) for part in (x, y, z))
    # If the shortcut settles the test, its coarse regression leaves next to no confounding, and can serve here too.
    if shortcut.test(first, second, given, seed, memo):
        n = min(n, _ENOUGH_ROWS)
        first, second, given = (Variable((shortcut.sample(c, n, seed, memo) for c in part), n) for part in (x, y, z))
        regression = Regression(given, given.generator(seed), resolution=shortcut.RESOLUTION) if given else None
    else:
        regression = shared_regression(given, seed, None, memo)
    if (a := _side(first, given, regression)) is None or (b := _side(second, given, regression)) is None:
        return UNKNOWN
    return _between(a, b, regression.modifiers if regression else np.ones((1, n)))


def _side(variable: Variable, z: Variable, regression: Regression | None) -> _Side | None:
    def adjusted(features: Array) -> Array:
        return regression.adjust(features).residuals if regression and len(features) else features

    linear: list[Array] = []
    curves: list[Array] = []
    spread: list[Array] = []
    basis: list[Array] = []
    dof, copies = 1.0, {column.rank_hash for column in z.columns}
    for column in (column for column in variable.columns if column.rank_hash not in copies):
        most = max(min(column.levels - 1, z.n // ROWS_PER_COSINE), 1)
        if column.categorical:
            left = adjusted(standardise(column.indicators(min(most, _MOST_LEVELS))))
            linear += [feature for feature in left if rms(feature) >= EXACT]
            continue
        fit = regression.fit(column) if regression else None
        if fit and is_determined(column, fit.residual, z):
            continue
        shapes = standardise(rank_features(column.ranks, min(most, _CURVES) if column.levels > 2 else 0))
        linear.append(fit.residual if fit else column.winsorised)
        curves += list(adjusted(shapes))
        basis += [regression.target(column)[0] if regression else column.winsorised, *shapes]
        dof = max(dof, fit.dof if fit else 1.0)
        if column.levels > 2:  # the spread of two values is a function of their mean
            size = np.abs(linear[-1] - np.median(linear[-1]))
            spread += list(adjusted(normal_scores(column.residual_ranks(size))[None]))
    if not linear:
        return None
    ordered = variable.columns[0] if len(variable) == 1 and variable.numeric else None
    first, second, third, fourth = (variable.stack(each).astype(float) for each in (linear, curves, spread, basis))
    return _Side(first, second, third, fourth, dof, ordered)


def _between(a: _Side, b: _Side, modifiers: Array) -> Strength:
    free = a.linear.shape[1] - max(a.dof, b.dof)
    means, others, of_a, of_b = [], [], _orthonormal(a.linear), _orthonormal(b.linear)
    for cause, effect, response in ((a, b, of_b), (b, a, of_a)):
        span = _orthonormal(np.vstack([cause.linear, cause.curves]))
        means.append(_explained(response, span, free))
        others.append(_explained(_orthonormal(effect.spread), span, free))
        if len(modifiers) > 1 and len(cause.linear) == 1:
            others.append(_explained(response, _orthonormal(cause.linear * modifiers), free))
    line = _explained(of_a, of_b, free, margin=0)
    strength = max(0.0, line, *means, *others) ** 0.5
    if a.ordered is None or b.ordered is None:
        return Strength(strength, 0)
    cause, effect = (a, b) if means[0] >= means[1] else (b, a)
    level = _SLOPE_LEVEL if max(line, *means) >= max(others) else _BEND_LEVEL
    sign = _sign(cause, effect.linear[0], a.ordered if cause is a else b.ordered, modifiers, free, level)
    # A `Column` may hold the transforms of its negative, so the sign is turned back for each column that does.
    flips = sum(c.values[c.order[0]] > c.values[c.order[-1]] for c in (a.ordered, b.ordered))
    return Strength(strength, sign * (-1) ** int(flips))


def _orthonormal(features: Array) -> Array:
    centred = standardise(features)
    if len(centred) < 2:
        return np.asarray(centred / math.sqrt(centred.shape[1]))
    variances, axes = np.linalg.eigh(centred @ centred.T)
    kept = variances > _RANK_TOLERANCE**2 * variances[-1]
    return np.asarray((axes[:, kept] / np.sqrt(variances[kept])).T @ centred)


def _explained(first: Array, second: Array, free: float, margin: float = _MARGIN) -> float:
    """Return the corrected square of the first canonical correlation of two orthonormal sets."""
    terms = max(len(first) + len(second) - 1, 0)
    k = terms + margin * math.sqrt(2 * terms)
    if not (len(first) and len(second)) or free <= k + 1:
        return 0.0
    cross = first @ second.T
    squared = min(float(np.linalg.norm(cross, 2 if min(cross.shape) > 1 else None)) ** 2, 1.0)  # a vector needs no SVD
    return squared - (1 - squared) * k / (free - k)


def _sign(cause: _Side, response: Array, column: Column, modifiers: Array, free: float, level: float) -> int:
    """The sign is the slope's, unless the fitted curve clearly turns back, or the slope clearly changes sign with Z.

    The slope must be significant at `level`.
    """
    response = response - response.mean()

    def fit(features: Array) -> tuple[Array, float]:
        centred = features - features.mean(1, keepdims=True)
        weights = np.linalg.lstsq(centred @ centred.T, centred @ response, rcond=_RANK_TOLERANCE**2)[0]
        return weights, float(np.sum((response - weights @ centred) ** 2))

    def is_clear(gain: float, error: float, terms: int) -> bool:
        return bool(terms and gain * (free - terms) > error * chdtri(terms, _BEND_LEVEL))

    # (Σ t)² / Σ t² ~ χ²₁ under no slope, even where the spread varies.
    products = standardise(cause.linear[0]) * response
    if products.sum() ** 2 <= chdtri(1, level) * (products @ products):
        return 0
    (slope,), straight = fit(cause.linear)
    slopes, varying = fit(cause.linear * modifiers)
    if is_clear(straight - varying, varying, len(modifiers) - 1):
        local = slopes @ modifiers
        if np.sum(local[local * slope > 0] ** 2) < _MONOTONE * np.sum(local**2):
            return 0
    weights, bent = fit(np.vstack([cause.linear, cause.curves]))
    total = float(response @ response)
    if not is_clear(straight - bent, bent, len(cause.curves)):
        return int(np.sign(slope))

    from scipy.optimize import isotonic_regression  # slow to load, and a worker never needs it

    curve = (weights @ cause.basis)[column.order]
    lost = {s: np.var(curve - isotonic_regression(curve, increasing=s > 0).x) / np.var(curve) for s in (1, -1)}
    sign = min(lost, key=lost.__getitem__)
    turns = lost[sign] > 1 - _MONOTONE and is_clear(lost[sign] * (total - bent), bent, 1)
    return 0 if turns else sign
