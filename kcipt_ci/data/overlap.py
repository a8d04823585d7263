"""Check that an experiment and its baseline overlap in a target's values, and match their closest rows if they do not.

A contrast is 1 in the experiment's rows, 0 in the baseline's, and NaN elsewhere. Those two groups are its sides.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import LEAST_ROWS, Table

# A side's usual values leave out this share of its rows at each end. For a category they leave out the levels whose
# count is below this share of the commonest level's.
_TAIL = 0.05
# The sides overlap if this share of each one's rows lie among the other's usual values, as they just do after a shift
# of 2.5 standard deviations. A lower value trusts tests that extrapolate. A higher one gives up sooner on checking for
# targets that the user did not list.
_ENOUGH = 0.2
# The share of the wider side's rows that matching keeps. A smaller share matches better, but gives the test less power.
_CLOSEST = 0.5


def matched(table: Table, columns: Sequence[int], contrast: Array) -> Array | None:
    """Return None if the contrast's two sides overlap in the `columns`, and otherwise a contrast of fewer rows.

    The new contrast keeps all of the side with the narrower range of values, such as a gene knockout, and the closest
    rows of the other side.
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

    Categories have no order, so the levels that are usual in `others` count as closest. The remaining levels follow,
    the commonest first.
    """
    if categorical:
        _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
        rank = (-counts).argsort(kind="stable").argsort()
        return np.where(_is_usual(values, others, True), 0, (1 + rank[level]) / len(counts))
    ranks = pd.Series(np.append(values, np.median(others))).rank(pct=True).to_numpy()
    return np.asarray(np.abs(ranks[:-1] - ranks[-1]))
