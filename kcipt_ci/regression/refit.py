"""The regression with a neural network ahead of the basis: t(x) = network(z) + B(z)ᵀβ + A(z)ᵀγ + ε, fitted in turn."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression import network
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.diagnostics import LackOfFit
from kcipt_ci.regression.smoother import ColumnFit, Regression
from kcipt_ci.regression.transforms import standardise

_LEVELS = 5  # commonest levels of a category that the network sees. Each uses up one of its few inputs
# From this many observations on, one of mean leverage has half weight. Fewer have less bias, and no power to spare.
_FULL_WEIGHTING_ROWS = 1200
_MOST_DOF = 1 / 3  # share of the observations charged to the network, so that with the basis' half some are left


@dataclass(frozen=True)
class Refit:
    """The `plain` regression, the `residuals` that it left by column key, and the network's inputs."""

    plain: Regression
    residuals: dict[bytes, Array]
    inputs: Array
    seed: int

    @classmethod
    def of(cls, plain: Regression, fitted: Iterable[LackOfFit], z: Variable, seed: int) -> "Refit | None":
        """Prepare to refit the columns already `fitted`. Return None if Z does not suit a network."""
        inputs = [column.winsorised for column in z.numeric]
        for column in z.categorical:
            inputs.extend(standardise(column.indicators(min(column.levels - 1, _LEVELS))))
        residuals = {each.key: each.residual for each in fitted}
        if not network.suits(len(inputs), int(z.n / max(map(plain.design_effect, residuals.values())))):
            return None
        return cls(plain, residuals, z.stack(inputs).astype(np.float32), seed)

    def fit(self, column: Column) -> ColumnFit:
        if column.key not in self.residuals:  # Z determines it, so a network has nothing to find
            return self.plain.fit(column)
        n, ridge, (target, _) = self.plain.n, self.plain.ridge, self.plain.target(column)
        # Two columns start from different weights, so that their fits agree only where the data make them.
        fitted, leverage = network.fit(self.inputs, target, Variable([column], n).generator(self.seed))
        rest = target - (fitted - fitted.mean())
        fit = self.plain.fit_rest(column, target, rest, ridge.cross_products(rest))
        change = self.residuals[column.key] - fit.residual
        change = ridge.pilot_residual(change, ridge.cross_products(change))
        lack_of_fit = replace(fit.lack_of_fit, correction=change / (np.linalg.norm(change) or 1))
        # Two networks err alike where the data pin them down least, above all beside a jump.
        weights = 1 / (1 + (leverage / leverage.mean() * min(n / _FULL_WEIGHTING_ROWS, 1)) ** 2)
        dof = n * min(float(np.average(leverage, weights=weights**2)), _MOST_DOF)
        return replace(fit, dof=fit.dof + dof, leverage_weights=fit.leverage_weights * weights, lack_of_fit=lack_of_fit)
