"""The monotone scale h on which a child's noise is most nearly additive and Gaussian, as in a post-nonlinear model."""

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array

# Newton's method takes at most `_STEPS` steps, and stops once its predicted gain is below `_CONVERGED` nats a row.
_STEPS, _CONVERGED = 8, 1e-4


@compiled("f8[:, :], f8[:]")
def solve(matrix: Array, vector: Array) -> Array:
    """Solve a small positive definite system by elimination, which overwrites the matrix.

    Numba's `np.linalg.solve` takes several seconds to compile.
    """
    solution = vector.copy()
    for j in range(len(vector)):
        for k in range(j + 1, len(vector)):
            share = matrix[k, j] / matrix[j, j]
            solution[k] -= share * solution[j]
            for m in range(j + 1, len(vector)):
                matrix[k, m] -= share * matrix[j, m]
    for j in range(len(vector) - 1, -1, -1):
        for k in range(j + 1, len(vector)):
            solution[j] -= matrix[j, k] * solution[k]
        solution[j] /= matrix[j, j]
    return solution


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
