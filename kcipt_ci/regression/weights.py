"""Weights for the observations. A weight that depends on Z alone keeps a product of residuals at mean zero."""

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.columns import Variable
from kcipt_ci.regression.ridge import Ridge
from kcipt_ci.regression.transforms import orthonormalise, standardise

_MOST_LEVERAGE = 0.9  # the leverages are approximate, and a weight must stay positive
_MOST_MODIFIERS = 8  # more reach more columns of Z, and dilute each
_MODIFIER_LEVELS = 4  # commonest levels of a category among them, so that one column cannot take all
_VARIANCE_COSINES = 4  # of the fitted value, in the model of the variance. More follow it better, with noisier weights
_VARIANCE_RIDGE = 20.0  # in observations: keeps a small sample from making up a varying spread
_VARIANCE_RANGE = 0.3, 9  # in mean variances. A wider range gains efficiency, and lets a few observations dominate


def leverage_weights(ridge: Ridge, dof: float) -> Array:
    """Return 1 − hᵢ, with the pilot's leverages scaled to sum to `dof`. High-leverage rows hold most of the bias."""
    return np.asarray(1 - np.minimum(ridge.leverage_share * (dof - 1) + 1 / ridge.n, _MOST_LEVERAGE))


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
    squares = residual**2
    squares = squares * (n / squares.sum()) - 1
    design = np.concatenate([reset_basis[1 : 1 + _VARIANCE_COSINES] * n**0.5, modifiers[1:]])
    design = orthonormalise(design, _VARIANCE_RIDGE / n)
    coefficients = design @ squares / n
    explained, null_mean = coefficients @ coefficients, len(design) * (squares @ squares) / n**2
    if explained <= null_mean:
        return np.ones(n, np.float32)
    leverage = np.einsum("ij,ij->j", design, design) / n
    left_out = (coefficients @ design - leverage * squares) / (1 - leverage)
    return np.asarray((1 + (1 - null_mean / explained) * left_out).clip(*_VARIANCE_RANGE) ** -0.5)
