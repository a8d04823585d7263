"""The regression with a neural network ahead of the basis."""

from dataclasses import replace

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression import network
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.smoother import Mean, Regression
from kcipt_ci.regression.transforms import standardise

_LEVELS = 5  # commonest levels of a category that the network sees
# From this many rows on, a row of mean leverage has half weight. Fewer rows have less bias, and no power to spare.
_FULL_CAUTION_ROWS = 1200


class Refit(Regression):
    """Shares all the work on Z of the `plain` regression."""

    def __init__(self, plain: Regression, inputs: Array, seed: int) -> None:
        vars(self).update(vars(plain))
        self.inputs, self.seed = inputs, seed

    @classmethod
    def of(cls, plain: Regression, z: Variable, seed: int) -> "Refit | None":
        """Return None if Z does not suit a network."""
        rows = [column.tame for column in z.numeric]
        for column in z.categorical:
            rows.extend(standardise(column.indicators(min(column.levels - 1, _LEVELS))))
        return cls(plain, z.stack(rows).astype(np.float32), seed) if network.suits(len(rows), z.n) else None

    def mean(self, column: Column) -> Mean:
        target, moments = self._target(column)
        # Two columns start from different weights, so that their fits agree only where the data make them.
        rng = Variable([column], self.n).generator(self.seed)
        fitted, leverage = network.fit(self.inputs, target, rng)
        rest = target - (fitted - fitted.mean())
        mean = self._fit(target, rest, self.ridge.moments(rest))
        change = self._fit(target, target, moments).residual - mean.residual
        change = self.ridge.pilot_residual(change, self.ridge.moments(change))
        strain = replace(mean.strain, correction=change / (np.linalg.norm(change) or 1))
        # Two networks err alike where the data pin them down least, above all beside a jump.
        trust = 1 / (1 + (leverage / leverage.mean() * min(self.n / _FULL_CAUTION_ROWS, 1)) ** 2)
        dof = self.n * min(float(np.average(leverage, weights=trust**2)), 1 / 3)
        return replace(mean, dof=mean.dof + dof, trust=mean.trust * trust, strain=strain)
