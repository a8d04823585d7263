"""Fill missing cells: for the score, which can compare two DAGs only on the same rows, and to check a test's result."""

from collections.abc import Collection, Mapping
from itertools import combinations_with_replacement

import numpy as np
import scipy
from scipy.special import ndtri

from kcipt_ci._utils.types import Array
from kcipt_ci.data.autoregression import stepwise
from kcipt_ci.data.table import FEW_LEVELS
from kcipt_ci.regression.transforms import standardise

# Each round shrinks the error of the random start by about the share of cells that the predictors lack. The rounds end
# once it is below `_SETTLED`, or after `_MOST_ROUNDS`.
_SETTLED, _MOST_ROUNDS = 0.02, 3
_DONORS = 20
_LEVELS = 12  # commonest levels of a category that predict, and are predicted
_MOST_MULTIPLIED = 8  # linear terms whose products may predict too
# The ridge penalty. The features are standardised, so the penalty weighs as much as this many rows.
_RIDGE = 1.0


def fill(
    values: Array, categorical: tuple[bool, ...], predictors: Mapping[int, Collection[int]], rng: np.random.Generator
) -> None:
    """Chained regressions on normal scores, in place. `predictors` maps each column to fill to those that predict it.

    A cell's donor is one of the rows whose predictions are nearest to its own. It takes the donor's value, or in a
    column of many values its own prediction plus the donor's residual (Schenker and Taylor 1996). That can reach beyond
    the values that were seen, as it must if the high ones are missing.
    """
    missing = np.isnan(values)
    gappy = sorted((j for j in predictors if missing[j].any()), key=lambda j: -missing[j].sum())
    lacking = missing[gappy[1:2]].sum() / missing.shape[1]  # the first column is filled before it predicts any other
    rounds = 1 + sum(lacking**k > _SETTLED for k in range(1, _MOST_ROUNDS))
    for j in gappy:
        values[j, missing[j]] = rng.choice(values[j, ~missing[j]], missing[j].sum())
    current = {k: _lines(values[k], categorical[k]) for k in set[int]().union(*(predictors[j] for j in gappy))}
    of_known = {j: _lines(values[j, ~missing[j]], categorical[j]) for j in gappy}
    for j in [j for j in gappy if predictors[j]] * rounds:
        seen, lines = ~missing[j], np.vstack([current[k] for k in predictors[j]])
        known, targets = values[j, seen], of_known[j]
        products = combinations_with_replacement(lines if len(lines) <= _MOST_MULTIPLIED else (), 2)
        curves = standardise(np.vstack([np.abs(lines), *(a * b for a, b in products)]))
        held = np.vstack([np.ones(len(seen)), lines])
        design = np.vstack([held, curves[stepwise(targets[0], held[:, seen], curves[:, seen])]])
        # Random weights, as in the Bayesian bootstrap, pass the uncertainty of the regression on to the cells.
        fitted = _predict(design[:, seen], targets, np.ones(len(known)), design[:, seen])
        drawn = _predict(design[:, seen], targets, rng.exponential(size=len(known)), design[:, missing[j]])
        blurred = (each + 1e-6 * rng.standard_normal(each.shape) for each in (fitted, drawn))  # to break ties
        nearest = scipy.spatial.KDTree(next(blurred)).query(next(blurred), range(1, min(_DONORS, len(known)) + 1))[1]
        donors = nearest[np.arange(len(nearest)), rng.integers(nearest.shape[1], size=len(nearest))]
        levels, first, counts = np.unique(known, return_index=True, return_counts=True)
        if categorical[j] or counts.max() * FEW_LEVELS >= len(known):
            values[j, missing[j]] = known[donors]
        else:
            scores, at = drawn[:, 0] + (targets[0] - fitted[:, 0])[donors], targets[0, first]
            values[j, missing[j]] = np.interp(scores, at, levels) + (scores - scores.clip(at[0], at[-1])) * known.std()
        current[j] = _lines(values[j], categorical[j])


def _lines(column: Array, categorical: bool) -> Array:
    if categorical:
        levels, counts = np.unique(column, return_counts=True)
        return standardise((column == levels[np.argsort(-counts, kind="stable")[:_LEVELS], None]).astype(float))
    _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
    return standardise(ndtri((counts.cumsum() - counts / 2) / len(column))[level][None])


def _predict(design: Array, targets: Array, weights: Array, at: Array) -> Array:
    weighted = design * weights
    return np.asarray(at.T @ np.linalg.solve(weighted @ design.T + _RIDGE * np.eye(len(design)), weighted @ targets.T))
