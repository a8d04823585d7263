"""Cholesky's method for compiled loops, where a call of LAPACK would cost more than these small matrices do."""

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array


@compiled("f8[:], f8[:], i8")
def _dot(a: Array, b: Array, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += a[k] * b[k]
    return total


@compiled("f8[:, :], i8, f8")
def factorise(gram: Array, count: int, jitter: float) -> None:
    """Overwrite the lower triangle of the first `count` columns with the factor L, adding `jitter` to each pivot.

    Each row b below the first `count` becomes L⁻¹b.
    """
    for j in range(len(gram)):
        row = gram[j]
        for k in range(min(j + 1, count)):
            entry = row[k] - _dot(row, gram[k], k)
            row[k] = entry / gram[k, k] if k < j else np.sqrt(max(entry, 0.0) + jitter)


@compiled("f8[:, :], f8[:]")
def solve(root: Array, vector: Array) -> Array:
    """Return (LLᵀ)⁻¹ times the vector, where L is the lower triangle of `root`."""
    solution = np.empty(len(vector))
    for a in range(len(vector)):
        solution[a] = (vector[a] - _dot(root[a], solution, a)) / root[a, a]
    for a in range(len(vector) - 1, -1, -1):
        solution[a] = value = solution[a] / root[a, a]
        for b in range(a):
            solution[b] -= value * root[a, b]
    return solution
