"""Regression of one column on Z, adapted to that column.

The model is

    t(x) = B(z)ᵀβ + steps(z) + ε.

The target t(x) is the winsorised column or its normal scores, whichever is likelier, as in a Box–Cox choice. B is the
`basis` that all columns share, and `ridge` estimates β. Every degree of freedom costs the test power, so the fit is a
line unless a curve is significant, and has `steps` only if they predict better. The test does not need the model to be
true: it needs what two such fits both miss to be small.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import FEW_LEVELS
from kcipt_ci.regression import basis, steps, weights
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.determinism import Lookups
from kcipt_ci.regression.ridge import Ridge, RidgeFit
from kcipt_ci.regression.transforms import ROWS_PER_COSINE, cosines, ordered, subtract_product

# The significance level of each of the two tests that a line is enough. A higher one finds fainter curves, and costs
# power on linear data.
_LINE_LEVEL = 0.005
_SCORES_MARGIN = 0.03  # log-likelihood per observation by which normal scores must win, since they bend a linear signal
_STEP_COST = 3  # degrees of freedom of a step whose place was searched for, as for a knot in MARS (Friedman 1991)
_RESET_COSINES = 8  # more lower the bias of the features, and cost degrees of freedom
_FITTED_RESOLUTION = 1e4  # fitted values closer than one over this differ by single-precision rounding alone


class LackOfFit(NamedTuple):
    """What a column's regression left, on a scale where the target has unit variance.

    `finest` is what the finer half of the basis and the RESET basis add to the fit. What lies beyond their reach is
    unknown, so this stands in for it. A line has none.
    """

    key: bytes
    residual: Array
    finest: Array | None

    @property
    def is_line(self) -> bool:
        return self.finest is None


@dataclass(frozen=True)
class ColumnFit:
    """A column's regression on Z.

    Attributes
    ----------
    reset_basis
        Orthonormal cosines of the fitted value's rank, the constant first: the regressors of Ramsey's RESET test.
    line
        The prior variances, if the fit has no curves.
    """

    residual: Array
    dof: float
    reset_basis: Array
    line: Array | None
    lack_of_fit: LackOfFit


class Regression:
    """All of the regression that depends on Z alone."""

    def __init__(
        self,
        z: Variable,
        rng: np.random.Generator,
        clusters: Clusters | None = None,
        resolution: basis.Resolution | None = None,
    ) -> None:
        self.n, self.clusters = z.n, clusters
        self.ridge = Ridge(basis.Basis(z, resolution or basis.Resolution.full(z.n)), clusters)
        # Tied observations are put in a random order, because their order in the table may follow X or Y.
        self.shuffle = rng.permutation(z.n)
        many = [column for column in z.numeric if column.levels > FEW_LEVELS]
        self.orders = z.stack(c.order if c.levels == z.n else ordered(c.ranks, self.shuffle) for c in many).astype("i4")
        self.lookups = Lookups(z, clusters)
        self.modifiers, self.weights = weights.effect_modifiers(z), weights.outlier_weights(z)

    def target(self, column: Column) -> tuple[Array, Array]:
        """Return t, the column or its normal scores, whichever has the likelier pilot fit, and Bt."""
        ridge, choice = self.ridge, 0
        targets = [column.winsorised] if column.levels <= FEW_LEVELS else [column.winsorised, column.scores]
        cross = ridge.basis.inner(np.array(targets))
        if len(targets) > 1:
            choice = int(prefers_scores(column, *ridge.pilot_errors(self.n, cross, cross @ ridge.inverse)))
        return targets[choice], cross[choice : choice + 1]

    def fit(self, column: Column, may_be_line: bool = True) -> ColumnFit:
        """Regress the column. If it `may_be_line`, it gets curves only where they are significant."""
        target, cross = self.target(column)
        return self.fit_rest(column, target, target, cross, may_be_line)

    def fit_rest(self, column: Column, target: Array, rest: Array, cross: Array, may_be_line: bool) -> ColumnFit:
        """Fit `rest`, the part of the column's `target` that is still to explain. `cross` is B times `rest`."""
        if may_be_line:
            fit = self.ridge.fit(rest[None], cross, straight=True)
            residual = fit.residuals[0]
            if self.ridge.curvature(residual, fit.dof) > _LINE_LEVEL:
                reset_basis = self._reset_basis(target - residual, residual)
                along, noise = reset_basis @ residual, residual @ residual / (self.n - fit.dof)
                if not along @ along > noise * chdtri(len(along) - 1, _LINE_LEVEL):
                    return ColumnFit(residual, fit.dof, reset_basis, fit.prior, LackOfFit(column.key, residual, None))
        rest, cross, fit = self._with_steps(rest, cross, self.ridge.fit(rest[None], cross))
        residual, is_fine = fit.residuals[0], self.ridge.basis.is_fine
        reset_basis = self._reset_basis(target - residual, residual)
        finest = reset_basis @ residual @ reset_basis
        if fit.prior[is_fine].any():
            finest += self.ridge.solve(rest[None], cross, fit.prior * ~is_fine).residuals[0] - residual
        return ColumnFit(residual, fit.dof, reset_basis, None, LackOfFit(column.key, residual, finest))

    def _with_steps(self, rest: Array, cross: Array, smooth: RidgeFit) -> tuple[Array, Array, RidgeFit]:
        """Take the steps out of `rest` if that lowers the generalised cross-validation error, ‖e‖² / (n − dof)²."""
        effect = self.design_effect(smooth.residuals[0])
        jumps, count = steps.fit(rest, cross, self.ridge, self.orders, effect)
        if count:
            level = rest - jumps
            fit = self.ridge.fit(level[None], of_level := self.ridge.basis.inner(level[None]))
            free = max(self.n - fit.dof - _STEP_COST * count * effect, 0) / (self.n - smooth.dof)
            if np.linalg.norm(fit.residuals) < free * np.linalg.norm(smooth.residuals):
                return level, of_level, fit._replace(dof=fit.dof + count)
        return rest, cross, smooth

    def adjust(self, features: Array, fit: ColumnFit | None = None) -> RidgeFit:
        """Remove from a column's features what Z explains.

        `fit` is the column's own regression, if it has one. The features are then overwritten, and the first must be
        the residual's score. If `fit` is a line, that first feature is regressed on a line only.
        """
        if fit is None:
            return self.ridge.fit(features)
        if fit.line is None:
            return self._adjust_along(fit.reset_basis, features)
        first = features[:1] - features[0].mean()
        line = self.ridge.solve(first, self.ridge.basis.inner(first), fit.line)
        if len(features) == 1:
            return line
        others = self._adjust_along(fit.reset_basis, features[1:]).residuals
        return line._replace(residuals=np.concatenate([line.residuals, others]))

    def _adjust_along(self, reset_basis: Array, features: Array) -> RidgeFit:
        """Regress the features on the `reset_basis`, and then on the basis.

        A column's features vary fastest along its own regression function, which is why the `reset_basis` goes first.
        """
        return self.ridge.fit(subtract_product(features, features @ reset_basis.T, reset_basis))

    def design_effect(self, residual: Array, regressor: Array | None = None) -> float:
        """Return by how much clusters inflate the variance of a slope on the `regressor`, or on the worst one.

        This is Moulton's factor, 1 + (m − 1) ρ(residual) ρ(regressor).
        """
        if not self.clusters:
            return 1.0
        shared = 1.0 if regressor is None else float(self.clusters.correlation(regressor[None])[0])
        return 1 + self.clusters.mates * float(self.clusters.correlation(residual[None])[0]) * shared

    def _reset_basis(self, fitted: Array, residual: Array) -> Array:
        """Return orthonormal cosines of the ranks of the fitted values, the constant first.

        The ranks must hold no trace of a row's own value, or that would be regressed away. So the fitted values are
        rounded, which keeps equal ones tied. For the same reason they are not leave-one-out fits, which among rows with
        equal Z are ordered by the residuals.
        """
        count = min(_RESET_COSINES, int(self.n / self.design_effect(residual, fitted) / ROWS_PER_COSINE))
        place = np.empty(self.n, np.float32)
        place[ordered(np.rint(fitted * _FITTED_RESOLUTION), self.shuffle)] = np.arange(self.n)
        functions = np.empty((1 + count, self.n), np.float32)
        functions[0] = 0.5**0.5
        cosines((place + 0.5) / self.n, count, functions[1:])
        functions *= (2 / self.n) ** 0.5
        return functions


def prefers_scores(column: Column, error: float, error_of_scores: float) -> bool:
    """Return whether the normal scores are the likelier target, given the two sums of squares."""
    return column.log_jacobian - 0.5 * math.log((error_of_scores + 1e-30) / (error + 1e-30)) > _SCORES_MARGIN
