"""Weights for the observations. A weight that depends on Z alone keeps a product of residuals at mean zero."""

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import FEW_LEVELS
from kcipt_ci.regression.columns import Variable
from kcipt_ci.regression.transforms import orthonormalise, standardise

# Rows beyond this many standard deviations in a winsorised column are weighted down. A lower limit reduces the bias
# from the tails, and costs power.
_REMOTE = 2.5
_MOST_MODIFIERS = 8  # more effect modifiers cover more columns of Z, with less power for each
_MODIFIER_LEVELS = 4  # the most modifiers from one category's commonest levels, so that it cannot take them all
# The number of cosines of the fitted value in the model of the variance. More cosines follow the variance better, but
# give noisier weights.
_VARIANCE_COSINES = 4
_VARIANCE_RIDGE = 20.0  # in observations: keeps a small sample from making up a varying spread
_SHRINKAGE = 1.7  # a multiple of the James–Stein shrinkage, so that a constant spread seldom gets noisy weights
# Limits on a fitted variance, as multiples of the mean variance. A wider range gains efficiency, but lets a few
# observations dominate.
_VARIANCE_RANGE = 0.3, 9


def outlier_weights(z: Variable) -> Array:
    """Return a weight that is 1 in the bulk of Z, and falls for remote rows, which hold most of a regression's bias."""
    sizes = np.abs(z.stack(column.winsorised for column in z.numeric if column.levels > FEW_LEVELS))
    return np.asarray((_REMOTE / sizes.max(0, initial=_REMOTE)) ** 2, np.float32)


def effect_modifiers(z: Variable) -> Array:
    """Return the weights w(Z): a constant, then coarse functions along which a dependence or a spread may change."""
    functions = [column.ranks / z.n for column in z.numeric]
    for column in z.categorical:
        functions.extend(column.indicators(min(column.levels - 1, _MODIFIER_LEVELS)))
    modifiers = standardise(z.stack(functions[:_MOST_MODIFIERS]))
    return np.ascontiguousarray(np.vstack([np.ones(z.n), modifiers]), np.float32)


def inverse_sd_weights(residual: Array, reset_basis: Array, modifiers: Array) -> Array:
    """Return 1 / SD(residual | Z), as in weighted least squares.

    The squared residual is regressed on the modifiers and on cosines of the fitted value. The fit is shrunk towards
    a constant by the James–Stein rule, and leaves each observation out, so that no weight depends on its own residual.
    """
    n = len(residual)
    design = np.concatenate([reset_basis[1 : 1 + _VARIANCE_COSINES] * n**0.5, modifiers[1:]])
    return _inverse_sd(residual, orthonormalise(design, _VARIANCE_RIDGE / n))


@compiled("f4[:], f4[:, :]")
def _inverse_sd(residual: Array, design: Array) -> Array:
    n, one, total, null_mean, explained = len(residual), np.float32(1), np.float32(0), np.float32(0), np.float32(0)
    squares, fitted, leverage = np.empty(n, np.float32), np.zeros(n, np.float32), np.zeros(n, np.float32)
    for i in range(n):
        total += residual[i] * residual[i]
    for i in range(n):
        squares[i] = residual[i] * residual[i] * np.float32(n / total) - one
        null_mean += squares[i] * squares[i]
    for k in range(len(design)):
        coefficient, share = np.float32(0), np.float32(1 / n)
        for i in range(n):
            coefficient += design[k, i] * squares[i]
        coefficient *= share
        explained += coefficient * coefficient
        for i in range(n):
            fitted[i] += coefficient * design[k, i]
            leverage[i] += design[k, i] * design[k, i] * share
    kept = np.float32(1 - min(_SHRINKAGE * float(null_mean) * len(design) / n**2 / (float(explained) + 1e-30), 1.0))
    low, high = np.float32(_VARIANCE_RANGE[0]), np.float32(_VARIANCE_RANGE[1])
    for i in range(n):
        left_out = (fitted[i] - leverage[i] * squares[i]) / (one - leverage[i])
        fitted[i] = one / np.sqrt(min(max(one + kept * left_out, low), high))
    return fitted
