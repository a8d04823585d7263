"""Linear summaries of how a series depends on its past. They prepare and guide the tests, but never decide a link."""

from collections.abc import Sequence

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import LEAST_ROWS, Table

_WHITE = 0.1  # a first autocorrelation below this inflates a variance by at most (1 + ρ) / (1 − ρ) = 1.2
# These limit the parents that stepwise regression guesses. The search can add more, but at a higher cost for each.
_MOST_PARENTS, _ROWS_PER_PARENT = 8, 20
# A fit counts as linear if adding squares and products of its regressors leaves this share of the residual variance.
_NEARLY_LINEAR = 0.95
_ROUNDING = 1e-12  # as a share of a column's variance


def correlation(a: Array, b: Array) -> float:
    """Return the correlation over the entries that both have, or 0 if there is none."""
    both = np.isfinite(a) & np.isfinite(b)
    a, b = _standardised(np.array([a[both], b[both]]))
    return float(a @ b / max(len(a), 1))


def autocorrelation(values: Array) -> float:
    return correlation(values[1:], values[:-1])


def _standardised(rows: Array) -> Array:
    """Scale each row to mean 0 and variance 1. Missing cells become 0."""
    present = np.isfinite(rows)
    counts = np.maximum(present.sum(1, keepdims=True), 1)
    rows = np.where(present, rows - np.nansum(rows, 1, keepdims=True) / counts, 0)
    spreads = np.sqrt(np.sum(rows**2, 1, keepdims=True) / counts)
    return np.asarray(rows / np.where(spreads, spreads, 1))


def centred(rows: Array, groups: Array) -> Array:
    """Return each row less its mean in each group."""
    codes = np.unique(groups, return_inverse=True)[1]
    return np.array([row - (np.bincount(codes, row) / np.bincount(codes))[codes] for row in rows]).reshape(rows.shape)


def residuals(targets: Array, regressors: Array) -> Array:
    """Return what least squares leaves of each row of `targets`, given a constant and the rows of `regressors`."""
    targets, regressors = (rows - rows.mean(1, keepdims=True) for rows in (targets, regressors))
    norms = np.linalg.norm(regressors, axis=1, keepdims=True)
    regressors = regressors / np.where(norms, norms, 1)
    weights = np.linalg.lstsq(regressors @ regressors.T, regressors @ targets.T, rcond=1e-13)[0]
    return np.asarray(targets - weights.T @ regressors)


def whitens(table: Table, rows: Array, source: Sequence[int], target: Sequence[int], given: Sequence[int]) -> bool:
    """Return whether the target's residual is autocorrelated given `given`, but white noise once `source` is added.

    An unrelated source cannot remove the autocorrelation, however persistent it is: a spurious regression leaves
    autocorrelated residuals (Granger and Newbold 1974).
    """
    if any(table.categorical[j] for j in (*source, *target)):
        return False
    values = table.values[[*target, *source, *(j for j in given if not table.categorical[j])]][:, rows]
    values = values[:, np.isfinite(values).all(0)]
    if values.shape[1] < LEAST_ROWS + len(values):
        return False
    bar = max(_WHITE, 2 / values.shape[1] ** 0.5)

    def is_white(regressors: Array) -> bool:
        return all(abs(e[1:] @ e[:-1]) <= bar * (e @ e) for e in residuals(values[: len(target)], regressors))

    return not is_white(values[len(target) + len(source) :]) and is_white(values[len(target) :])


def linear_parents(values: Array, count: int) -> list[list[int]]:
    """Return, for each of `count` series, the rows of `values` that stepwise least squares picks as its parents.

    `values` has a row for each series at lag 0, and then a row for each series at each lag, the shortest lag first.
    A series whose dependence on its parents is far from linear gets an empty list.
    """
    values = _standardised(values)
    return [_stepwise(values, target, count + target, range(count, len(values))) for target in range(count)]


def _stepwise(values: Array, target: int, own: int, candidates: Sequence[int]) -> list[int]:
    """Select regressors by forward and then backward steps. `own`, the target's own shortest lag, is always among them.

    A regressor must multiply the likelihood by m √n, for m candidates: the extended BIC of Chen and Chen (2008).
    The result is empty if the fit is far from linear.
    """
    n, y = values.shape[1], values[[target]]
    least_gain = np.exp((np.log(n) + 2 * np.log(len(candidates))) / n)

    def squares(regressors: Array) -> float:
        return float(np.sum(residuals(y, regressors) ** 2) + _ROUNDING * n)

    chosen = [own]
    for _ in range(min(_MOST_PARENTS, n // _ROWS_PER_PARENT)):
        left = residuals(values[[target, *candidates]], values[chosen])
        before = left[0] @ left[0] + _ROUNDING * n
        explained = (left[1:] @ left[0]) ** 2 / (np.sum(left[1:] ** 2, axis=1) + _ROUNDING * n)
        if before < least_gain * (before - explained.max()):
            break
        chosen.append(candidates[int(explained.argmax())])
    for row in chosen[1:]:
        others = [other for other in chosen if other != row]
        chosen = others if squares(values[others]) < least_gain * squares(values[chosen]) else chosen
    linear = values[chosen]
    first, second = np.triu_indices(len(chosen))
    curved = squares(np.vstack([linear, linear[first] * linear[second]])) / max(1 - len(first) / n, 0.1)
    return chosen if curved > _NEARLY_LINEAR * squares(linear) else []
