"""Recognise a column that is an exact function of Z.

What a regression leaves of such a column is rounding and approximation error. That is itself a function of Z, so it
would pass for a dependence on anything else that Z determines.
"""

import itertools

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.transforms import bulk, landmarks, rms

# Shares of a column's standard deviation. A residual below `EXACT` is what single precision leaves of an exact fit.
# The regression winsorises and shrinks, so it can leave up to `_MAYBE_EXACT` of a polynomial; higher costs time.
EXACT, _MAYBE_EXACT = 3e-4, 0.3
_MOST_WITH_PRODUCTS = 12  # columns of Z up to which products are tried. The time grows with their sixth power
_ROWS_PER_TERM = 8  # an exact fit needs one; the rest guard against ties
_CHECKED_ROWS = 20_000  # bounds the time


def is_determined(column: Column, residual: Array, z: Variable) -> bool:
    """Return whether Z determines the column, given what its regression left."""
    size = rms(residual)
    return size < EXACT or (size < _MAYBE_EXACT and _is_polynomial(column, z))


def _is_polynomial(column: Column, z: Variable) -> bool:
    """Return whether the column is linear or quadratic in Z, as sums, differences, products and many maps are."""
    target, linear = column.standardised(), z.stack(each.standardised() for each in z.numeric)
    pairs = list(itertools.combinations_with_replacement(range(len(linear)), 2))
    if len(linear) > _MOST_WITH_PRODUCTS or 1 + len(linear) + len(pairs) > z.n // 2:
        pairs = []

    def design(rows: Array) -> Array:
        part = linear[:, rows]
        return np.array([np.ones(len(rows)), *part, *(part[i] * part[j] for i, j in pairs)]).T

    terms = 1 + len(linear) + len(pairs)
    few, many = landmarks(z.n, _ROWS_PER_TERM * terms), landmarks(z.n, _CHECKED_ROWS)
    weights = np.linalg.lstsq(design(few), target[few], rcond=None)[0]
    # One wild row can inflate the standard deviation until ordinary noise looks like none, so the bulk sets the scale.
    scale = min(np.ptp(bulk(target[column.order])) or 1, 1)
    return terms <= z.n // 2 and bool(np.std(target[many] - design(many) @ weights) < EXACT * scale)
