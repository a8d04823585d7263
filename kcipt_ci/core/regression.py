"""Regression of one column on Z, adapted to that column."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from kcipt_ci.core import basis
from kcipt_ci.core.columns import FEW_LEVELS, Column, Variable
from kcipt_ci.core.ridge import Extra, Fit, Ridge
from kcipt_ci.core.transforms import cosines, midranks, rank_features, standardise, to_unit
from kcipt_ci.core.types import Array

_BOOST = 10.0  # undersmoothing of a column's own regression: more lowers the bias and costs power
_INDEX_COSINES = 8
_JUMP_SCORE = 3.3  # a lower bar finds smaller jumps, and spends power on false ones
_MOST_JUMPS = 12
_LOCAL_COLUMNS = 8


@dataclass(frozen=True)
class Mean:
    """A column's regression on Z.

    Attributes
    ----------
    residual
        On a scale where the column has unit variance.
    leverage
        Each row's weight in its own fitted value, roughly.
    along
        Orthonormal smooth functions of the fitted value, the constant first.
    """

    residual: Array
    dof: float
    leverage: Array
    along: Array
    extra: Extra | None


class Regression:
    """All of the regression that depends on Z alone."""

    def __init__(self, z: Variable) -> None:
        self.n = z.n
        self.ridge = Ridge(*basis.build(z))
        continuous = [column for column in z.numeric if column.levels > FEW_LEVELS]
        self.orders = z.stack(column.order for column in continuous).astype(np.intp)
        self.ranks = z.stack(column.ranks for column in continuous).astype(np.int32)
        self.linear = z.stack(column.tame for column in z.numeric).astype(np.float32)
        self.to_index = np.linalg.inv(self.linear @ self.linear.T + np.eye(len(self.linear))).astype(np.float32)
        self.local = _local_features(z)

    def mean(self, column: Column) -> Mean:
        target, pilot = self._target(column)
        extra = self._extra(target, pilot)
        fit = self.ridge.fit(target[None], _BOOST, extra)
        residual = fit.residuals[0]
        if residual @ residual < max(0.5 * pilot @ pilot, 0.01 * self.n):
            # The noise is far below what the pilot assumed, so finer structure is now in sight.
            residual = self.ridge.fit(residual[None], _BOOST, extra).residuals[0]
        leverage = np.minimum(self.ridge.leverage_share * (fit.dof - 1) + 1 / self.n, 0.9)
        return Mean(residual, fit.dof, leverage, self._along(target - residual / (1 - leverage)), extra)

    def adjust(self, features: Array, mean: Mean | None = None) -> Fit:
        """Remove from a column's features what Z explains."""
        if mean is None:
            return self.ridge.fit(features, _BOOST)
        # Features of a column vary fastest along its own regression function, so that goes first.
        features = features - (features @ mean.along.T) @ mean.along
        return self.ridge.fit(features, 1.0, mean.extra)

    def _target(self, column: Column) -> tuple[Array, Array]:
        """Return the column or its normal scores, whichever has the likelier pilot fit, and that fit's residual."""
        if column.levels <= FEW_LEVELS:
            return column.tame, self.ridge.pilot_residuals(column.tame[None])[0]
        scores = standardise(ndtri((column.ranks + 0.5) / self.n)).astype(np.float32)
        targets = np.array([column.tame, scores])
        residuals = self.ridge.pilot_residuals(targets)
        steps = min(max(self.n // 10, 5), 40)
        at_quantiles = targets[:, column.order[np.arange(steps) * (self.n - 1) // (steps - 1)]]
        gaps = at_quantiles[:, 1:] - at_quantiles[:, :-1]
        gaps = gaps[:, gaps.min(0) > 0]
        # Log-likelihood per row, with the Jacobian of the transform taken from the gaps between quantiles.
        likelihood = np.log(gaps).mean(1) - 0.5 * np.log(np.einsum("ij,ij->i", residuals, residuals) + 1e-30)
        choice = int(likelihood[1] > likelihood[0] + 0.02)
        return targets[choice], residuals[choice]

    def _extra(self, target: Array, pilot: Array) -> Extra | None:
        """Return what the shared basis fits badly: a function of the target's linear index, and jumps."""
        rows, orders, ranks = [], self.orders, self.ranks
        if len(self.linear) > 1:
            index = standardise((self.to_index @ (self.linear @ target)) @ self.linear)
            rows.append(basis.decaying_cosines(to_unit(np.arctan(index / 2)), min(_INDEX_COSINES, self.n // 10)))
            order = index.argsort()
            orders, ranks = np.vstack([orders, order]), np.vstack([ranks, midranks(index, order)])
        if len(orders):
            rows += _jumps(pilot, orders, ranks)
        return self.ridge.extend(np.vstack(rows, dtype=np.float32)) if rows else None

    def _along(self, fitted: Array) -> Array:
        """`fitted` leaves each row out of its own fit, so that these functions hold none of the row's noise."""
        count = min(int(8 * max(self.n / 400, 1) ** 0.3), self.n // 10, 24)
        unit = np.empty(self.n, np.float32)
        unit[fitted.argsort()] = (np.arange(self.n) + 0.5) / self.n
        along = np.empty((count + 1, self.n), np.float32)
        along[0], along[1:] = self.n**-0.5, cosines(unit, count) * (2 / self.n) ** 0.5
        return along


def _jumps(residual: Array, orders: Array, ranks: Array) -> list[Array]:
    """Return a step function wherever the residual's mean shifts abruptly along one of the orders."""
    n = len(residual)
    half = min(max(3, int(0.4 * n**0.5)), 50)
    sums = np.zeros((len(orders), n + 1))
    np.cumsum(residual.take(orders), axis=1, out=sums[:, 1:])
    contrast = np.abs(sums[:, 2 * half :] - 2 * sums[:, half:-half] + sums[:, : -2 * half])
    bar, steps = _JUMP_SCORE * np.sqrt(2 * half * (residual @ residual) / n), []
    for _ in range(_MOST_JUMPS):
        j, at = divmod(int(contrast.argmax()), contrast.shape[1])
        if contrast[j, at] <= bar:
            break
        steps.append(2 * (ranks[j] >= ranks[j, orders[j, at + half]]))
        contrast[j, max(at - half, 0) : at + half] = 0
    return steps


def _local_features(z: Variable) -> Array:
    """Return a few coarse functions of Z, along which a dependence or a spread may change."""
    rows = [column.ranks / z.n for column in z.numeric]
    for column in z.categorical:
        rows.extend(column.indicators(min(column.levels - 1, _LOCAL_COLUMNS // 2)))
    local = standardise(z.stack(rows[:_LOCAL_COLUMNS]))
    if len(z) <= 2:
        local = np.vstack([local, *(0.5 * rank_features(c.ranks, 2)[1] for c in z.numeric if c.levels > 2)])
    return local.astype(np.float32)
