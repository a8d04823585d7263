"""Fill missing cells for the score, which can compare two DAGs only on the same rows. No test sees a filled cell."""

from collections.abc import Collection, Mapping

import numpy as np
import scipy

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.transforms import normal_scores, standardise

_ROUNDS = 3
_LEVELS = 12  # commonest levels of a category that predict, and are predicted
# The ridge penalty. The features are standardised, so the penalty weighs as much as this many rows.
_RIDGE = 1.0


def fill(
    values: Array, categorical: tuple[bool, ...], predictors: Mapping[int, Collection[int]], rng: np.random.Generator
) -> None:
    """Chained predictive mean matching, in place: a cell takes the value of the row whose prediction is nearest.

    `predictors` maps each column to fill to the columns that predict it.
    """
    missing = np.isnan(values)
    gappy = [j for j in predictors if missing[j].any()]
    for j in gappy:
        values[j, missing[j]] = rng.choice(values[j, ~missing[j]], missing[j].sum())
    for j in [j for j in gappy if predictors[j]] * _ROUNDS:
        design, seen = np.vstack([_features(values[k], categorical[k]) for k in predictors[j]]), ~missing[j]
        design -= design[:, seen].mean(1, keepdims=True)
        known, targets = design[:, seen], _features(values[j], categorical[j])[:, seen]
        fitted = design.T @ np.linalg.solve(known @ known.T + _RIDGE * np.eye(len(known)), known @ targets.T)
        fitted += 1e-6 * rng.standard_normal(fitted.shape)  # rows with equal predictions get different donors
        values[j, missing[j]] = values[j, seen][scipy.spatial.KDTree(fitted[seen]).query(fitted[missing[j]])[1]]


def _features(column: Array, categorical: bool) -> Array:
    if categorical:
        levels, counts = np.unique(column, return_counts=True)
        return standardise((column == levels[np.argsort(-counts, kind="stable")[:_LEVELS], None]).astype(float))
    scores = normal_scores(scipy.stats.rankdata(column) - 1).astype(float)
    return standardise(np.array([scores, np.abs(scores)]))
