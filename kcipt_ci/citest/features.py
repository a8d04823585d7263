"""Finite kernel features of X or Y, with what Z explains removed.

For a numeric column x, with e = t(x) − f(z) the residual of its regression on Z, there are three kinds:

    first-order     φ₁(rank of e)              the residual's normal score
    higher-order    φ₂, φ₃(rank of e)          its square, and a cosine
    marginal        φ₂, ..., φ₆(rank of x)     the rank basis of x itself

with φ from `transforms.rank_features`. Each feature u then becomes w(z) (u − E[u | z]), by a second regression. The
weight w is low for remote rows, and for the residual's features it includes the inverse SD. Every feature is a function
of (x, z) with mean zero given z, so under X ⟂ Y | Z its product with any of Y's has mean zero.

The residual's features keep a weak dependence from drowning in a strong confounder. The marginal ones matter when Z
descends from X.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.citest.kernels import Kernel
from kcipt_ci.citest.options import Options
from kcipt_ci.data.table import FEW_LEVELS
from kcipt_ci.regression import weights
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.determinism import EXACT, is_determined, is_nearly_determined
from kcipt_ci.regression.smoother import ColumnFit, LackOfFit, Regression
from kcipt_ci.regression.transforms import orthonormalise, rank_features, rms, standardise

# The kernel's spectrum. Flatter weights find finer dependence, and smooth dependence less often.
_HIGHER_SPECTRUM = np.array([0.8, 0.4], np.float32)
_MARGINAL_SPECTRUM = np.array([1, 1, 0.9, 0.7, 0.5], np.float32)
_OF_RESIDUAL, _MARGINAL = 1 + len(_HIGHER_SPECTRUM), len(_MARGINAL_SPECTRUM)  # features of one column
_WHITENING_FLOOR = 0.02  # a marginal feature with less variance left is mostly regression error, and is not scaled up
# If the regression leaves less than this share of an indicator's standard deviation, much of the residual is due to the
# ridge's shrinkage, so the residual is regressed again.
_NEAR_EXACT = 0.15


class Layout(NamedTuple):
    """How many features of each kind there are, in this order."""

    first: int
    higher: int
    marginal: int


# A variable with more features than `NARROW` is projected at random, which bounds a test's cost and loses power. It
# keeps up to `_MOST_FIRST` first-order features if features × rows stays within `_FIRST_VALUES`, as for an id column in
# a small table.
NARROW = Layout(12, 8, 16)
_MOST_FIRST, _FIRST_VALUES = 128, 2**20


@dataclass(frozen=True)
class Features:
    """A variable's adjusted features. There are none if Z determines it.

    Each numeric column that was regressed on Z has an entry in `lack_of_fit`. `left` is the largest share of a
    column's standard deviation that the regression leaves. `is_line` holds if every column is a number that was
    fitted by a line.
    """

    values: Array
    layout: Layout
    dof: float
    lack_of_fit: tuple[LackOfFit, ...] = ()
    left: float = 1.0
    nearly_determined: bool = False
    is_line: bool = False

    def take(self, rows: Array) -> "Features":
        left = (
            LackOfFit(key, e[rows], None if finest is None else finest[rows]) for key, e, finest in self.lack_of_fit
        )
        return replace(self, values=self.values.take(rows, 1), lack_of_fit=tuple(left))


@dataclass(frozen=True)
class _Part:
    first: Array
    higher: Array
    marginal: Array
    dof: float
    lack_of_fit: tuple[LackOfFit, ...] = ()


def build(
    x: Variable,
    z: Variable,
    regression: Regression | None,
    regress: Callable[[Column], ColumnFit] | None,
    options: Options,
) -> Features:
    """Return X's features given Z. `regress` fits one column. It and `regression` are None if there is no Z."""
    copies = {column.rank_hash for column in z.columns}
    free = [column for column in x.columns if column.rank_hash not in copies and column.levels > 1]
    free = [column for column in free if not (regression and column in regression.lookups)]
    by_ranks = options.kernel == "auto" and options.width is None
    numeric = [column for column in free if not column.categorical or (by_ranks and column.levels == 2)]
    widest = NARROW._replace(first=min(max(_FIRST_VALUES // x.n, NARROW.first), _MOST_FIRST))
    left: dict[Column, float] = {}

    def undetermined() -> Iterator[tuple[Column, ColumnFit | None]]:
        for column in numeric:
            fit = regress(column) if regress else None
            if fit is None or not is_determined(column, fit.residual, z):
                left[column] = rms(fit.residual) if fit else 1.0
                yield column, fit

    categories = {c: _of_category(c, widest.first, regression, x, options) for c in free if c not in numeric}
    left.update((column, rms(part.first)) for column, part in categories.items() if part)
    found = list(categories.values())
    if by_ranks:
        varying = {column: _of_ranks(column, fit, regression) for column, fit in undetermined()}
        found += varying.values()
        found += [_of_pairs(list(varying), regression)] if len(varying) > 1 else []
    elif fits := [fit for _, fit in undetermined()]:
        found.append(_of_kernel(numeric, [fit for fit in fits if fit], regression, options))
    parts = [part for part in found if part]
    if not any(len(part.first) for part in parts):
        return Features(np.empty((0, x.n), np.float32), Layout(0, 0, 0), 0.0)
    kinds = zip(*((part.first, part.higher, part.marginal) for part in parts), strict=True)
    joined = (kind[0] if len(kind) == 1 else np.concatenate(kind) for kind in kinds)
    narrowed = [_project(*each, x, options) for each in zip(joined, NARROW, widest, strict=True)]
    return Features(
        np.ascontiguousarray(np.concatenate(narrowed, dtype=np.float32)),
        Layout(*map(len, narrowed)),
        max(part.dof for part in parts),
        tuple(each for part in parts for each in part.lack_of_fit),
        min(max(left.values()), 1.0),
        all(is_nearly_determined(*each) for each in left.items()),
        bool(regression) and not categories and all(fit.is_line for part in parts for fit in part.lack_of_fit),
    )


def _of_ranks(column: Column, fit: ColumnFit | None, regression: Regression | None) -> _Part:
    """The default kernel: bounded functions of ranks, which neither outliers nor skew can upset."""
    marginal = rank_features(column.ranks, min(column.levels - 1, 1 + _MARGINAL))
    if column.levels < len(column.ranks):
        marginal = standardise(marginal)
    if regression is None or fit is None:
        marginal = orthonormalise(marginal, _WHITENING_FLOOR)
        return _with_spectrum(marginal[:1], marginal[1:_OF_RESIDUAL], marginal[1:], 1.0)
    if column.levels > FEW_LEVELS:
        scores = rank_features(column.residual_ranks(fit.residual), _OF_RESIDUAL)
    else:  # the ranks of a coarse column's residuals would mostly reflect Z
        scores = np.concatenate([standardise(fit.residual)[None], marginal[1:_OF_RESIDUAL]])
    values, count = np.concatenate([scores, marginal[1:]]), len(scores)
    del scores, marginal  # this lowers the peak memory, which matters at a million rows
    values, dof = regression.adjust(values, fit)[:2]
    values *= regression.weights
    if column.levels > FEW_LEVELS:  # a rare event's rows have the largest spread, and all of its information
        values[:count] *= weights.inverse_sd_weights(values[0], fit.reset_basis, regression.modifiers)
    # Z explains most of the smoothest marginal features, yet what is left holds the signal, so they are rescaled.
    white = orthonormalise(np.concatenate([values[:1] / rms(values[0]), values[count:]]), _WHITENING_FLOOR)
    return _with_spectrum(white[:1], values[1:count], white[1:], max(fit.dof, dof), fit.lack_of_fit)


def _with_spectrum(first: Array, higher: Array, marginal: Array, dof: float, *lack_of_fit: LackOfFit) -> _Part:
    higher = higher * _HIGHER_SPECTRUM[: len(higher), None]
    return _Part(first, higher, marginal * _MARGINAL_SPECTRUM[: len(marginal), None], dof, lack_of_fit)


def _of_category(
    column: Column, most: int, regression: Regression | None, x: Variable, options: Options
) -> _Part | None:
    """Return features of the kernel that is 1 for equal levels, or None if Z determines the column.

    They are the levels' indicators. With more than `most` levels, each level gets a random vector of that length
    instead.
    """
    if column.levels <= most:
        values = column.indicators(column.levels if column.levels > 2 else 1)
    else:
        codes = x.generator(options.rng).standard_normal((most, column.levels), np.float32)
        values = codes[:, column.values.astype(np.intp)]
    values, dof = _adjust(standardise(values), regression)
    return None if rms(values) < EXACT else _Part(values, values[:0], values[:0], dof)


def _of_pairs(columns: list[Column], regression: Regression | None) -> _Part:
    """Products of two columns of one variable, for a dependence that neither shows alone."""
    scores = np.concatenate([rank_features(column.ranks, 1) for column in columns[: NARROW.first]])
    first, second = np.triu_indices(len(scores), 1)
    values, dof = _adjust(standardise(scores[first] * scores[second]), regression)
    return _Part(values[:0], values[:0], values, dof)


def _of_kernel(
    columns: list[Column], fits: list[ColumnFit], regression: Regression | None, options: Options
) -> _Part | None:
    """A kernel of the user's choice: its principal components on the z-scored residuals and on the z-scored columns."""

    def expand(points: Array, each: int) -> Array:
        return Kernel(points, options.kernel, options.width, options.degree).features(each * len(points))

    points = np.array([column.standardised() for column in columns])
    scores = expand(standardise(np.array([fit.residual for fit in fits]) if fits else points), _OF_RESIDUAL)
    if not len(scores):
        return None
    values, dof = _adjust(np.concatenate([scores, expand(points, _MARGINAL)]), regression, fits[0] if fits else None)
    values = values * regression.weights if regression else values
    first, count = min(len(columns), len(scores)), len(scores)
    dof, lack_of_fit = max([dof, *(fit.dof for fit in fits)]), tuple(fit.lack_of_fit for fit in fits)
    return _Part(values[:first], values[first:count], values[count:], dof, lack_of_fit)


def _adjust(values: Array, regression: Regression | None, fit: ColumnFit | None = None) -> tuple[Array, float]:
    if regression is None:
        return values, 1.0
    adjusted = regression.adjust(values, fit)
    if fit is None and rms(adjusted.residuals) < _NEAR_EXACT:
        return regression.adjust(adjusted.residuals).residuals, adjusted.dof
    return adjusted.residuals, adjusted.dof


def _project(values: Array, narrow: int, most: int, x: Variable, options: Options) -> Array:
    """If there are more than `narrow` features, project them on at most `most` random orthogonal axes.

    They are rotated even if all are kept, so that the first few of them are a random projection too.
    """
    if len(values) <= narrow:
        return values
    axes = np.linalg.qr(x.generator(options.rng).standard_normal((len(values), min(most, len(values)))))[0]
    return np.asarray(axes.T.astype(np.float32) @ values)
