"""Recognise a column that is an exact function of Z.

What a regression leaves of such a column is rounding and approximation error. That is itself a function of Z, so it
would pass for a dependence on anything else that Z determines.
"""

import itertools

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.transforms import landmarks

EXACT = 3e-4  # a residual below this share of the column's standard deviation counts as none
_MOST_WITH_PRODUCTS = 12  # columns of Z up to which products are tried
_ROWS_PER_TERM = 8
_CHECKED_ROWS = 20_000


def is_polynomial(column: Column, z: Variable) -> bool:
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
    scale = min(np.ptp(target[column.order[[z.n // 20, -1 - z.n // 20]]]) or 1, 1)
    return terms <= z.n // 2 and bool(np.std(target[many] - design(many) @ weights) < EXACT * scale)
