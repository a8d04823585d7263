"""Products of a matrix X with a few vectors, where X is some rows of a larger array.

BLAS would need those rows copied together, and copies its operands once more before it multiplies them. For a few
vectors the copying takes longer than the product. These loops take four rows at a time, which shares the loads.
They index their arrays, because Numba does not vectorise a loop over a row that came from iterating a matrix.
"""

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array

FEW = 10  # vectors, beyond which BLAS is quicker


@compiled("f4[:, :], i8[:], f4[:, :]")
def inner(array: Array, rows: Array, targets: Array) -> Array:
    """Return targets × Xᵀ, where X is array[rows]."""
    cross, last = np.empty((len(targets), len(rows))), len(rows) - 1
    for j in range(0, len(rows), 4):
        k, m, o = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        a, b, c, d = array[rows[j]], array[rows[k]], array[rows[m]], array[rows[o]]
        for t in range(len(targets)):
            target = targets[t]
            of_a = of_b = of_c = of_d = np.float32(0)
            for i in range(len(target)):
                of_a += a[i] * target[i]
                of_b += b[i] * target[i]
                of_c += c[i] * target[i]
                of_d += d[i] * target[i]
            cross[t, j], cross[t, k], cross[t, m], cross[t, o] = of_a, of_b, of_c, of_d
    return cross


@compiled("f4[:, :], i8[:], f8[:, :]")
def combination(array: Array, rows: Array, coefficients: Array) -> Array:
    """Return coefficients × X, where X is array[rows]. Rows whose coefficients are zero cost no time."""
    fitted, last = np.zeros((len(coefficients), array.shape[1]), np.float32), len(rows) - 1
    for j in range(0, len(rows), 4):
        k, m, o = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        a, b, c, d = array[rows[j]], array[rows[k]], array[rows[m]], array[rows[o]]
        for t in range(len(coefficients)):
            weights, total = coefficients[t], fitted[t]
            of_a, of_b = np.float32(weights[j]), np.float32(weights[k] * (k > j))
            of_c, of_d = np.float32(weights[m] * (m > k)), np.float32(weights[o] * (o > m))
            if of_a or of_b or of_c or of_d:
                for i in range(len(total)):
                    total[i] += of_a * a[i] + of_b * b[i] + of_c * c[i] + of_d * d[i]
    return fitted
