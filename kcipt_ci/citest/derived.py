"""Judge whether Z leaves too little of X or Y for a test to say anything.

Let s be the share of a variable's standard deviation that its regression leaves. If all that Z explains of Y passed
through X, the residuals' correlation would have a z-score of about

    √n s_x √(1 − s_y²) / s_y.

When X is nearly a function of Z, this z-score is small, and the test cannot tell an effect of X from an effect of Z.
When X and Y both are, their residuals are the regression's errors, and pass for a dependence.
"""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import numpy as np

from kcipt_ci._utils.types import Array, Memo
from kcipt_ci.citest.confounding import WORTH_CHECKING, Pair
from kcipt_ci.citest.features import Features
from kcipt_ci.citest.result import Result
from kcipt_ci.regression import determinism
from kcipt_ci.regression.columns import Variable
from kcipt_ci.regression.transforms import rms

# A test is taken to be able to see an effect from this z-score on. A higher value flags more tests, so a search keeps
# more edges of derived columns, both true and false.
_VISIBLE = 4.0
_SETTLED = 1e-3  # a test with a smaller p-value has found the dependence, so `flag_if_blind` leaves it alone
# Thresholds for `local_error`. Below `NOISELESS` the residuals are taken to be approximation error alone, and below
# `STRUCTURED` to be largely so. Higher thresholds catch functions of more columns, but also flag more tests whose data
# merely have little noise.
NOISELESS, STRUCTURED = 0.4, 1.0
# A variable is taken to have noise if its regression leaves more than this share of its standard deviation. A higher
# value checks more variables, which costs time.
_MAYBE_NOISELESS = 0.3


def local_error(
    variables: tuple[Variable, Variable], fits: Pair, z: Variable, pvalue: float, given: Hashable, memo: Memo
) -> float:
    """Return the largest `determinism.local_error` of X's and Y's columns, or infinity if it cannot matter."""
    suspect = pvalue < WORTH_CHECKING or all(fit.nearly_determined for fit in fits)
    if not suspect or max(fit.left for fit in fits) > _MAYBE_NOISELESS or any(v.categorical for v in variables):
        return math.inf
    largest = 0.0
    for variable, fit in zip(variables, fits, strict=True):
        columns = {column.key: column for column in variable.columns}
        for each in fit.lack_of_fit:
            build = partial(determinism.local_error, columns[each.key], each.residual, z)
            key = each.key, each.is_line, given  # a column has one residual as a line, and another as a curve
            if (largest := max(largest, memo("local errors", key, build))) >= STRUCTURED:
                return math.inf
    return largest


def _usable_share(residuals: Array) -> float:
    """Return the share of the residuals' size that a test can use: 1 if they are normal, less if a few dominate."""
    return min(float(np.abs(residuals).mean() / rms(residuals)) ** 2 * math.pi / 2, 1)


def flag_if_blind(x: Features, y: Features, result: Result) -> Result:
    """Flag a test that finds nothing, and could not have found a direct effect of a nearly determined variable.

    The flag "determined" replaces "misfit", because "misfit" would not stop a search from removing the edge.
    """
    if result.pvalue < _SETTLED:
        return result
    for one, other in ((x, y), (y, x)):
        if not one.nearly_determined:
            continue
        visible = _usable_share(one.values[: one.layout.first]) * one.left
        if result.n_samples * visible**2 * (1 - other.left**2) < (_VISIBLE * other.left) ** 2:
            return replace(result, flag="determined")
    return result
