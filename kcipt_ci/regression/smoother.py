"""Regression of one column on Z, adapted to that column.

The model is

    t(x) = B(z)ᵀβ + A(z)ᵀγ + ε.

The target t(x) is the winsorised column or its normal scores, whichever is likelier, as in a Box–Cox choice. B is the
`basis` that all columns share, A holds the column's own `adaptive` regressors, and `ridge` estimates β and γ. The test
does not need the model to be true: it needs what two such fits both miss to be small.
"""

import math
from dataclasses import dataclass

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression import basis, weights
from kcipt_ci.regression.adaptive import AdaptiveRegressors
from kcipt_ci.regression.clustered_ridge import ClusteredRidge
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.columns import FEW_LEVELS, Column, Variable
from kcipt_ci.regression.diagnostics import LackOfFit, diagnose
from kcipt_ci.regression.ridge import LEAST_NOISE, Extension, Ridge, RidgeFit
from kcipt_ci.regression.transforms import ROWS_PER_COSINE, cosines, ordered, subtract_product

_UNDERSMOOTHING = 8.0  # factor on the prior variances of a column's own fit: more lowers the bias and costs power
_SCORES_MARGIN = 0.02  # log-likelihood per observation by which normal scores must win, since they bend a linear signal
_NOISE_DROP = 0.8  # a fit whose noise variance is below this share of the pilot's is made again. Higher costs time
# The RESET basis has this many cosines up to so many observations, and then grows by this power up to a limit. More
# lower the bias of the features, and cost degrees of freedom.
_RESET_COSINES, _RESET_ROWS, _RESET_GROWTH, _MOST_RESET_COSINES = 8, 400, 0.3, 24
_FITTED_RESOLUTION = 1e4  # fitted values closer than one over this differ by single-precision rounding alone


@dataclass(frozen=True)
class ColumnFit:
    """A column's regression on Z.

    Attributes
    ----------
    residual
        On a scale where the target has unit variance.
    leverage_weights
        Low where the fit leans on the observation itself.
    reset_basis
        Orthonormal cosines of the fitted value's rank, the constant first: the regressors of a RESET test.
    extension
        The column's own regressors.
    """

    residual: Array
    dof: float
    leverage_weights: Array
    reset_basis: Array
    extension: Extension | None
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
        functions = basis.Basis(z, resolution or basis.Resolution.full(z.n))
        self.ridge = ClusteredRidge(functions, clusters) if clusters else Ridge(functions)
        # Tied observations are put in a random order, because their order in the table may follow X or Y.
        self.shuffle = rng.permutation(z.n)
        self.adaptive = AdaptiveRegressors(z, self.shuffle)
        self.contrasts = basis.contrasts(z)
        self.modifiers = weights.effect_modifiers(z)

    def target(self, column: Column) -> tuple[Array, Array]:
        """Return t, the column or its normal scores, whichever has the likelier pilot fit, and Bt."""
        targets = [column.winsorised] if column.levels <= FEW_LEVELS else [column.winsorised, column.scores]
        cross = self.ridge.basis.inner(np.array(targets))
        if len(targets) == 1:
            return targets[0], cross[0]
        errors = [self.ridge.pilot_error(self.n, each) for each in cross]
        choice = int(prefers_scores(column, *errors))
        return targets[choice], cross[choice]

    def fit(self, column: Column) -> ColumnFit:
        target, cross = self.target(column)
        return self.fit_rest(column, target, target, cross)

    def fit_rest(self, column: Column, target: Array, rest: Array, cross: Array) -> ColumnFit:
        """Fit `rest`, the part of the column's `target` that is still to explain. `cross` is B times `rest`."""
        if self.clusters:  # the pilot has followed the clusters' own effects
            pilot = self.ridge.fit(rest[None], 1.0, None, cross[None]).residuals[0]
        else:
            pilot = self.ridge.pilot_residual(rest, cross)
        regressors = self.adaptive.of(rest, pilot, self.design_effect(pilot))
        extension = self.ridge.extend(regressors) if len(regressors) else None
        fit = self.ridge.fit(rest[None], _UNDERSMOOTHING, extension, cross[None])
        noise = max(float(np.vdot(fit.residuals, fit.residuals)) / (self.n - fit.dof), 1e-12)
        if not self.clusters and noise < _NOISE_DROP * (pilot @ pilot) / self.ridge.pilot_residual_dof:
            # The pilot took much of the signal for noise, and so underrated every group. Without this second fit,
            # a column that Z determines keeps a residual, which passes for dependence.
            fit = self.ridge.fit(rest[None], _UNDERSMOOTHING, extension, cross[None], max(noise, LEAST_NOISE))
        residual = fit.residuals[0]
        effect = self.design_effect(residual, target - residual)
        reset_basis = self._reset_basis(target - residual, effect)
        lack_of_fit = diagnose(
            column.key, self.ridge, fit, cross, noise * effect, reset_basis, self.contrasts @ (target - residual)
        )
        leverage_weights = weights.leverage_weights(self.ridge, fit.dof)
        return ColumnFit(residual, fit.dof, leverage_weights, reset_basis, extension, lack_of_fit)

    def adjust(self, features: Array, fit: ColumnFit | None = None) -> RidgeFit:
        """Remove from a column's features what Z explains.

        `fit` is the column's own regression, if it has one. The features are then overwritten.
        """
        if fit is None:
            return self.ridge.fit(features, _UNDERSMOOTHING)
        # Features of a column vary fastest along its own regression function, so that goes first.
        return self.ridge.fit(_project_out(features, fit.reset_basis), 1.0, fit.extension)

    def design_effect(self, residual: Array, regressor: Array | None = None) -> float:
        """Return by how much clusters inflate the variance of a slope on the `regressor`, or on the worst one.

        This is Moulton's factor, 1 + (m − 1) ρ(residual) ρ(regressor).
        """
        if not self.clusters:
            return 1.0
        shared = 1.0 if regressor is None else float(self.clusters.correlation(regressor[None])[0])
        return 1 + self.clusters.mates * float(self.clusters.correlation(residual[None])[0]) * shared

    def _reset_basis(self, fitted: Array, design_effect: float) -> Array:
        """Rounding keeps equal fits equal. Any trace of a row's own value in their order would be regressed away.

        For that reason these are not leave-one-out fits, which among equal Z fall in the order of the residuals.
        """
        grown = int(_RESET_COSINES * max(self.n / _RESET_ROWS, 1) ** _RESET_GROWTH)
        count = min(grown, int(self.n / design_effect / ROWS_PER_COSINE), _MOST_RESET_COSINES)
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


def _project_out(features: Array, orthonormal: Array) -> Array:
    return subtract_product(features, features @ orthonormal.T, orthonormal)
