"""The regression with a neural network ahead of it: t(x) = network(z) + B(z)ᵀβ + steps(z) + ε, fitted in turn."""

from dataclasses import dataclass, replace

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression import network
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.smoother import ColumnFit, Regression
from kcipt_ci.regression.transforms import standardise

_LEVELS = 5  # commonest levels of a category that the network sees. Each uses up one of its few inputs
# The degrees of freedom charged for each penalised weight of the network. A higher charge controls the type I error
# better, and costs power.
_DOF_PER_WEIGHT = 0.6
# The most degrees of freedom charged to the network, as a share of n. The basis may take half of n, and some must be
# left for the residuals.
_MOST_DOF = 1 / 3


@dataclass(frozen=True)
class Refit:
    """The `plain` regression, and the network's inputs."""

    plain: Regression
    inputs: Array
    seed: int

    @classmethod
    def prepare(cls, plain: Regression, residuals: list[Array], z: Variable, seed: int) -> "Refit | None":
        """Prepare to refit the columns that left these `residuals`. Return None if Z does not suit a network."""
        inputs = [column.winsorised for column in z.numeric]
        for column in z.categorical:
            inputs.extend(standardise(column.indicators(min(column.levels - 1, _LEVELS))))
        if not network.suits(len(inputs), int(z.n / max(map(plain.design_effect, residuals)))):
            return None
        return cls(plain, z.stack(inputs).astype(np.float32), seed)

    def fit(self, column: Column) -> ColumnFit:
        if column.levels == 2:  # a network would learn a rare event's rows by heart
            return self.plain.fit(column, may_be_line=False)
        n, (target, _) = self.plain.n, self.plain.target(column)
        # Two columns start from different weights, so that their fits agree only where the data make them.
        fitted, weights = network.fit(self.inputs, target, Variable([column], n).generator(self.seed))
        rest = target - (fitted - fitted.mean())
        fit = self.plain.fit_rest(column, target, rest, self.plain.ridge.basis.inner(rest[None]), may_be_line=False)
        return replace(fit, dof=fit.dof + min(_DOF_PER_WEIGHT * weights, _MOST_DOF * n))
