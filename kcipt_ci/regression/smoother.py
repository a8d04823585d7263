"""Regression of one column on Z, adapted to that column."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression import basis
from kcipt_ci.regression.columns import FEW_LEVELS, Column, Variable
from kcipt_ci.regression.ridge import Extra, Fit, Ridge
from kcipt_ci.regression.transforms import cosines, rank_features, standardise, to_unit

_BOOST = 8.0  # undersmoothing of a column's own regression: more lowers the bias and costs power
_PLAIN_PREFERRED = 0.02  # log-likelihood per row by which normal scores must beat the column itself
_CLEARER = 0.8  # a fit whose noise is below this share of the pilot's is made again
_INDEX_COSINES = 8
_JUMP_CAUTION = 4.0  # less finds smaller jumps, and spends power on false ones
_FURTHER_JUMP_SCORE = 2.7  # one jump makes more likely
_JUMP_SCALE = 6.0
_MOST_JUMPS = 20
_LOCAL_COLUMNS = 8


@dataclass(frozen=True)
class Strain:
    """Signs that a column is a rougher function of Z than the basis can follow, in units of its noise.

    Attributes
    ----------
    unresolved
        The signal in the basis' finest functions, over √n. About as much again lies beyond them, and that is the
        scale on which a misfit shifts the test's z-score.
    interaction
        What products of several columns' functions add to the fit, scaled so that its square is on that scale too.
    curve
        The part of the residual that is a smooth function of the fitted value.
    correction
        If a network took part: what it changed beyond the basis' reach, as a unit vector.
    """

    unresolved: float
    interaction: Array
    curve: Array
    correction: Array | None = None


@dataclass(frozen=True)
class Mean:
    """A column's regression on Z.

    Attributes
    ----------
    residual
        On a scale where the column has unit variance.
    trust
        A weight for each row, low where the fit leans on the row itself. Such rows hold most of the bias, and any
        weight that depends on Z alone is valid.
    along
        Orthonormal smooth functions of the fitted value, the constant first.
    """

    residual: Array
    dof: float
    trust: Array
    along: Array
    extra: Extra | None
    strain: Strain


class Regression:
    """All of the regression that depends on Z alone."""

    def __init__(self, z: Variable, rng: np.random.Generator) -> None:
        self.n = z.n
        self.ridge = Ridge(*basis.build(z))
        # Tied rows are put in a random order, because their order in the table may follow X or Y.
        self.shuffle = rng.permutation(z.n)
        continuous = [column.ranks[self.shuffle] for column in z.numeric if column.levels > FEW_LEVELS]
        self.orders = z.stack(self.shuffle[ranks.argsort()] for ranks in continuous).astype(np.int64)
        self.linear = z.stack(column.tame for column in z.numeric).astype(np.float32)
        self.to_index = np.linalg.inv(self.linear @ self.linear.T + np.eye(len(self.linear))).astype(np.float32)
        self.local = _local_features(z)

    def mean(self, column: Column) -> Mean:
        target, moments = self._target(column)
        return self._fit(target, target, moments)

    def _fit(self, target: Array, rest: Array, moments: Array) -> Mean:
        """Fit the basis to `rest`, the part of `target` that is still to explain."""
        pilot = self.ridge.pilot_residual(rest, moments)
        extra = self._extra(rest, pilot)
        fit = self.ridge.fit(rest[None], _BOOST, extra, moments[None])
        noise = max(float(np.vdot(fit.residuals, fit.residuals)) / (self.n - fit.dof), 1e-12)
        if noise < _CLEARER * (pilot @ pilot) / self.ridge.free:
            # The pilot took much of the signal for noise, and so underrated every group.
            fit = self.ridge.fit(rest[None], _BOOST, extra, moments[None], max(noise, 1e-6))
        residual = fit.residuals[0]
        if noise < 0.01:  # a second pass recovers what shrinkage and single precision left of a near-exact fit
            residual = self.ridge.fit(fit.residuals, _BOOST, extra).residuals[0]
        leverage = np.minimum(self.ridge.leverage_share * (fit.dof - 1) + 1 / self.n, 0.9)
        along = self._along(target - residual)
        strain = Strain(
            (fit.fine_squares / noise - fit.fine_dof) / self.n**0.5,
            self.ridge.to_products @ moments / (noise**0.5 * self.n**0.25),
            (along @ residual / noise**0.5) @ along,
        )
        return Mean(residual, fit.dof, 1 - leverage, along, extra, strain)

    def adjust(self, features: Array, mean: Mean | None = None) -> Fit:
        """Remove from a column's features what Z explains."""
        if mean is None:
            return self.ridge.fit(features, _BOOST)
        # Features of a column vary fastest along its own regression function, so that goes first.
        features = features - (features @ mean.along.T) @ mean.along
        return self.ridge.fit(features, 1.0, mean.extra)

    def _target(self, column: Column) -> tuple[Array, Array]:
        """Return the column or its normal scores, whichever has the likelier pilot fit, and its moments."""
        targets = [column.tame] if column.levels <= FEW_LEVELS else [column.tame, column.scores]
        moments = [self.ridge.moments(target) for target in targets]
        if len(targets) == 1:
            return targets[0], moments[0]
        left = [self.ridge.pilot_error(self.n, each) for each in moments]
        choice = int(column.stretch - 0.5 * math.log(left[1] / left[0]) > _PLAIN_PREFERRED)
        return targets[choice], moments[choice]

    def _extra(self, target: Array, pilot: Array) -> Extra | None:
        """Return what the shared basis fits badly: a function of the target's linear index, and jumps."""
        rows, orders = [], self.orders
        if len(self.linear) > 1:
            index = (self.to_index @ (self.linear @ target)) @ self.linear
            unit = to_unit(np.arctan(index / (2 * math.sqrt(index @ index / self.n) or 1)))
            rows.append(basis.decaying_cosines(unit, min(_INDEX_COSINES, self.n // 10)))
            orders = np.concatenate([orders, self.shuffle[index[self.shuffle].argsort()][None]])
        extra = np.concatenate([*rows, _jumps(pilot, orders)])
        return self.ridge.extend(extra) if len(extra) else None

    def _along(self, fitted: Array) -> Array:
        """Rounding keeps equal fits equal. Any trace of a row's own value in their order would be regressed away.

        For that reason these are not leave-one-out fits, which among equal Z fall in the order of the residuals.
        """
        count = min(int(8 * max(self.n / 400, 1) ** 0.3), self.n // 10, 24)
        place = np.empty(self.n, np.intp)
        place[self.shuffle[np.rint(fitted[self.shuffle] * 1e4).argsort()]] = np.arange(self.n)
        return _orthonormal_cosines(self.n, count).take(place, axis=1)


@lru_cache(maxsize=2)
def _orthonormal_cosines(n: int, count: int) -> Array:
    rows = np.vstack([np.full(n, 0.5**0.5), cosines((np.arange(n) + 0.5) / n, count)], dtype=np.float32)
    return np.asarray(rows * (2 / n) ** 0.5)


@compiled("f4[:], i8[:, :]")
def _jumps(residual: Array, orders: Array) -> Array:
    """Return a step function wherever the residual's mean shifts abruptly along one of the orders."""
    count, n = orders.shape
    half = min(max(3, int(0.4 * n**0.5)), 50)
    contrast, sums, energy = np.zeros((count, n)), np.zeros(n + 1), 0.0
    for i in range(n):
        energy += residual[i] ** 2
    for j in range(count):
        for i in range(n):
            sums[i + 1] = sums[i] + residual[orders[j, i]]
        for i in range(half, n - half + 1):
            contrast[j, i] = abs(sums[i + half] - 2 * sums[i] + sums[i - half])
    # The first jump must beat what chance gives in this many windows.
    first = np.sqrt(2 * np.log(_JUMP_CAUTION * max(count, 1) * n / half))
    steps, found = np.empty((_MOST_JUMPS, n), np.float32), 0
    while found < _MOST_JUMPS:
        best, order, at = (_FURTHER_JUMP_SCORE if found else first) * np.sqrt(2 * half * energy / n), -1, 0
        for j in range(count):
            for i in range(n):
                if contrast[j, i] > best:
                    best, order, at = contrast[j, i], j, i
        if order < 0:
            break
        for i in range(n):
            steps[found, orders[order, i]] = _JUMP_SCALE * (i >= at)
        for i in range(at - half, at + half):
            contrast[order, i] = 0
        found += 1
    return steps[:found]


def _local_features(z: Variable) -> Array:
    """Return a constant, then a few coarse functions of Z along which a dependence or a spread may change."""
    rows = [column.ranks / z.n for column in z.numeric]
    for column in z.categorical:
        rows.extend(column.indicators(min(column.levels - 1, _LOCAL_COLUMNS // 2)))
    local = standardise(z.stack(rows[:_LOCAL_COLUMNS]))
    if len(z) <= 2:
        local = np.vstack([local, *(0.5 * rank_features(c.ranks, 2)[1] for c in z.numeric if c.levels > 2)])
    return np.ascontiguousarray(np.vstack([np.ones(z.n), local]), np.float32)
