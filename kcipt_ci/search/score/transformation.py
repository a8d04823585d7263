"""The monotone scale h on which a child's noise is most nearly additive and Gaussian, as in a post-nonlinear model."""

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.search.score.design import Design
from kcipt_ci.search.score.terms import Warps

_STEPS, _CONVERGED = 8, 1e-4  # of Newton's method; nats a row still to gain


def best_scale(warps: Warps, design: Design) -> Array:
    """With h = θ · functions, maximise the concave −θᵀRθ / 2 + mean log h′. R is their covariance given the design."""
    residual = design.residual_covariance(warps.functions)
    theta = np.eye(len(residual))[0] / residual[0, 0] ** 0.5
    for _ in range(_STEPS):
        relative = warps.rises / (theta @ warps.rises)
        gradient = relative @ warps.shares - residual @ theta
        step = np.linalg.solve(residual + relative * warps.shares @ relative.T, gradient)
        # No rise falls below a tenth of itself, so h stays increasing.
        theta = theta + step * min(1, 0.9 / max(-(step @ relative).min(), 1e-9))
        if gradient @ step < _CONVERGED:
            break
    return np.asarray(theta / np.linalg.norm(theta) @ warps.functions)
