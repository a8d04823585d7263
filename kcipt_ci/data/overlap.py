"""Whether an experiment's rows and the baseline's share the values of a target, and which rows come closest if not."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import LEAST_ROWS, Table

_TAIL = 0.05  # share of a side's rows, at either end or on one level, that does not count among its usual values
# The share of a side's rows that must lie among the other's usual values. A shift of 2.5 standard deviations leaves so
# many. Lower trusts tests that extrapolate, and higher gives up the check for unlisted targets sooner.
_ENOUGH = 0.2
_CLOSEST = 0.5  # share of the rows that are matched. Fewer match better, and leave the test less power


def matched(table: Table, columns: Sequence[int], contrast: Array) -> Array | None:
    """Return None if the contrast's two sides overlap in the `columns`, and otherwise a contrast of fewer rows.

    It keeps the side whose values are the narrower, as a knockout's are, and the closest rows of the other side.
    """
    values, categorical = table.values[list(columns)], [table.categorical[j] for j in columns]
    complete = ~np.isnan(values).any(0)
    sides = [np.flatnonzero(complete & (contrast == side)) for side in (1, 0)]
    if min(map(len, sides)) < LEAST_ROWS:
        return None

    def share_within(narrow: Array, wide: Array) -> float:
        usual = [_is_usual(each[wide], each[narrow], kind) for each, kind in zip(values, categorical, strict=True)]
        return float(np.all(usual, 0).mean())

    narrow, wide = min(sides, sides[::-1], key=lambda both: share_within(*both))
    if share_within(narrow, wide) >= _ENOUGH:
        return None
    distance = np.sum([_distance(v[wide], v[narrow], kind) for v, kind in zip(values, categorical, strict=True)], 0)
    close = distance <= np.quantile(distance, _CLOSEST)
    rows = np.concatenate([narrow, wide[distance < distance.max() if close.all() else close]])
    found = np.full(len(contrast), np.nan)
    found[rows] = contrast[rows]
    return found


def _is_usual(values: Array, others: Array, categorical: bool) -> Array:
    if categorical:
        levels, counts = np.unique(others, return_counts=True)
        return np.isin(values, levels[counts >= _TAIL * counts.max()])
    low, high = np.quantile(others, [_TAIL, 1 - _TAIL])
    return np.asarray((low <= values) & (values <= high))


def _distance(values: Array, others: Array, categorical: bool) -> Array:
    """Return the share of the `values` that lie between each and the median of the `others`.

    Levels have no order. Those of the `others` are closest, and after them the commonest.
    """
    if categorical:
        _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
        rank = (-counts).argsort(kind="stable").argsort()
        return np.where(_is_usual(values, others, True), 0, (1 + rank[level]) / len(counts))
    ranks = pd.Series(np.append(values, np.median(others))).rank(pct=True).to_numpy()
    return np.asarray(np.abs(ranks[:-1] - ranks[-1]))
