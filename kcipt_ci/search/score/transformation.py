"""The monotone scale h on which a child's noise is most nearly additive and Gaussian, as in a post-nonlinear model."""

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression.cholesky import factorise, solve

# Newton's method takes at most `_STEPS` steps, and stops once its predicted gain is below `_CONVERGED` nats a row.
_STEPS, _CONVERGED = 8, 1e-4


@compiled("f8[:, :], f8[:, :], f8[:]")
def best_scale(covariance: Array, rises: Array, shares: Array) -> Array:
    """With h = θ · functions, return the θ that maximises the concave −θᵀRθ / 2 + mean log h′.

    R is the functions' `covariance` given the parents. `rises` and `shares` are as in `Warps`.
    """
    count, knots = rises.shape
    theta, gradient, relative = np.zeros(count), np.empty(count), np.empty((count, knots))
    theta[0] = covariance[0, 0] ** -0.5
    for _ in range(_STEPS):
        for m in range(knots):
            rise = 0.0
            for j in range(count):
                rise += theta[j] * rises[j, m]
            for j in range(count):
                relative[j, m] = rises[j, m] / rise
        information = covariance.copy()
        for j in range(count):
            gradient[j] = 0
            for m in range(knots):
                gradient[j] += relative[j, m] * shares[m]
            for k in range(count):
                gradient[j] -= covariance[j, k] * theta[k]
                for m in range(knots):
                    information[j, k] += relative[j, m] * shares[m] * relative[k, m]
        factorise(information, count, 1e-30)
        step, fall, to_gain = solve(information, gradient), 0.9, 0.0
        for m in range(knots):
            change = 0.0
            for j in range(count):
                change += step[j] * relative[j, m]
            fall = max(fall, -change)
        for j in range(count):
            theta[j] += step[j] * 0.9 / fall  # no rise falls below a tenth of itself, so h stays increasing
            to_gain += gradient[j] * step[j]
        if to_gain < _CONVERGED:
            break
    return theta
