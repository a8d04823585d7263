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
    a, b = standardised(np.array([a[both], b[both]]))
    return float(a @ b / max(len(a), 1))


def autocorrelation(values: Array) -> float:
    return correlation(values[1:], values[:-1])


def standardised(rows: Array) -> Array:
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
    values, found = standardised(values), []
    for target in range(count):
        y, own = values[[target]], count + target
        chosen = [own, *(count + row for row in stepwise(y[0], values[[own]], values[count:]))]
        linear, (first, second) = values[chosen], np.triu_indices(len(chosen))
        curved = _squares(y, np.vstack([linear, linear[first] * linear[second]])) / max(1 - len(first) / y.size, 0.1)
        found.append(chosen if curved > _NEARLY_LINEAR * _squares(y, linear) else [])
    return found


def stepwise(y: Array, held: Array, candidates: Array) -> list[int]:
    """Select rows of `candidates` to predict y beside the `held` rows, by forward and then backward steps.

    A regressor must multiply the likelihood by m √n, for m candidates: the extended BIC of Chen and Chen (2008).
    All should have a variance of about 1.
    """
    n, chosen = len(y), list[int]()
    least_gain = np.exp((np.log(n) + 2 * np.log(len(candidates))) / n)
    start = residuals(np.vstack([y, candidates]), held)
    left = start.copy()
    for _ in range(min(_MOST_PARENTS, n // _ROWS_PER_PARENT)):
        sizes = np.einsum("ij,ij->i", left, left) + _ROUNDING * n
        explained = (left[1:] @ left[0]) ** 2 / sizes[1:]
        if sizes[0] < least_gain * (sizes[0] - explained.max()):
            break
        chosen.append(best := 1 + int(explained.argmax()))
        left -= np.outer(left @ left[best] / sizes[best], left[best])
    for row in chosen:
        others = [other for other in chosen if other != row]
        chosen = (
            others if _squares(start[:1], start[others]) < least_gain * _squares(start[:1], start[chosen]) else chosen
        )
    return [row - 1 for row in chosen]


def _squares(y: Array, regressors: Array) -> float:
    return float(np.sum(residuals(y, regressors) ** 2) + _ROUNDING * y.size)
