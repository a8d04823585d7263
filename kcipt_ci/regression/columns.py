"""Columns, and the canonical form that makes a p-value depend on their content alone."""

from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter

import numpy as np

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.types import Array
from kcipt_ci.data import canonical
from kcipt_ci.data.table import FEW_LEVELS
from kcipt_ci.regression import transforms

_ROUNDING = 2e-6  # the most by which single precision makes equal residuals of a standardised column differ
_BY_ROW = "values", "level", "ranks", "winsorised", "uniform", "scores"

by_content = attrgetter("rank_hash", "key")  # orders columns, or variables


class Column:
    """One complete column, with the transforms that every test of it needs.

    Attributes
    ----------
    values
        Numbers, or category codes from the commonest level down, so that level names play no part.
    key
        Identifies the content.
    rank_hash
        Identifies the ranks, and is the same for the column and its negative. Ordering and seeding by it keeps a change
        of units from changing a p-value.
    order, ranks
        These and all below describe the column or its negative, whichever is skewed to the right, so that its sign
        plays no part.
    level
        Each value's place among the distinct values.
    winsorised
        The column standardised, with its outliers compressed.
    uniform
        Its smoothed probability integral transform, in [0, 1].
    scores, log_jacobian
        With more than a few levels: normal scores, and the mean log-slope of the map from `winsorised` to them.
    """

    def __init__(self, values: Array, categorical: bool = False) -> None:
        if categorical:
            _, first, codes, counts = np.unique(values, return_index=True, return_inverse=True, return_counts=True)
            values = np.lexsort((first, -counts)).argsort()[codes]
        self.values = np.asarray(values, float) + 0.0  # -0.0 would hash apart from 0.0
        self.order = self.values.argsort()
        ascending = self.values[self.order]
        level = np.empty(len(ascending), np.int32)
        level[self.order] = np.concatenate([[0], np.cumsum(ascending[1:] != ascending[:-1])])
        self.levels = int(level[self.order[-1]]) + 1
        self.categorical = categorical
        down_first = self._identify(level)
        values, skew = self.values, canonical.skew(ascending)
        self._is_negated = skew < 0 or (skew == 0 and down_first)
        if self._is_negated:
            values, ascending, level, self.order = -values, -ascending[::-1], self.levels - 1 - level, self.order[::-1]
        self.level = level
        self.ranks = transforms.midranks(values, self.order)
        self.winsorised = transforms.winsorise(values, ascending)
        if categorical or self.levels <= FEW_LEVELS:
            self.uniform = ((level + 0.5) / self.levels).astype(np.float32)
        else:
            self.uniform = transforms.smoothed_cdf(values, ascending)
            self.scores = transforms.normal_scores(self.ranks)
            self.log_jacobian = transforms.log_jacobian(self.winsorised, self.scores, self.order)

    def _identify(self, level: Array) -> bool:
        """Set `rank_hash` and `key`, and return whether `rank_hash` is that of the reversed ranks."""
        up, down = level.tobytes(), (self.levels - 1 - level).tobytes()
        self.rank_hash = digest(min(up, down), bytes([self.categorical]))
        self.key = digest(self.values, self.rank_hash)
        return up > down

    def reordered(self, rows: Array) -> "Column":
        """Return the column with its rows in another order, without computing its transforms again.

        The column must be numeric and skewed, because a category's codes, and whether a symmetric column is negated,
        depend on the order of the rows.
        """
        other = Column.__new__(Column)
        vars(other).update({k: v.take(rows) if k in _BY_ROW else v for k, v in vars(self).items() if k != "order"})
        other._identify(other.level)
        return other

    @cached_property
    def order(self) -> Array:
        return np.argsort(self.values)[:: -1 if self._is_negated else 1]

    @cached_property
    def shares(self) -> Array:
        """The share of the rows at each level: of a category, by its code."""
        return np.bincount(self.values.astype(np.intp) if self.categorical else self.level) / len(self.values)

    def indicators(self, count: int) -> Array:
        """Return a 0/1 feature for each of a categorical column's `count` commonest levels."""
        return np.asarray(self.values == np.arange(count)[:, None], np.float32)

    def residual_ranks(self, residual: Array) -> Array:
        """Return the midranks of the column's residuals.

        Rows that are equal in this column and in Z stay tied, although the rounding of a matrix product differs from
        row to row.
        """
        order = residual.argsort()
        tolerance = _ROUNDING * (np.diff(self.level[order]) == 0) if self.levels < len(order) else None
        return transforms.midranks(residual, order, tolerance)

    def standardised(self) -> Array:
        """Return z-scores. A constant column's are zero."""
        shifted = self.values - self.values[self.order[len(self.order) // 2]]
        return transforms.standardise(shifted / (np.abs(shifted).max() or 1))


class Variable:
    """X, Y or Z: columns without constants or repeats, in an order set by their content.

    With `as_given` they are left alone, because a user's callable addresses them by position.
    """

    def __init__(self, columns: Iterable[Column], n: int, as_given: bool = False) -> None:
        self.n = n
        self.columns = list(columns)
        varying = {column.key: column for column in self.columns if column.levels > 1}
        if not (as_given and varying):
            self.columns = sorted(varying.values(), key=by_content)
        self.numeric = [column for column in self.columns if not column.categorical]
        self.categorical = [column for column in self.columns if column.categorical]
        self.key = b"".join([column.key for column in self.columns])
        self.rank_hash = b"".join([column.rank_hash for column in self.columns])

    def __len__(self) -> int:
        return len(self.columns)

    def stack(self, features: Iterable[Array]) -> Array:
        """Return the features as a matrix, which keeps its shape when there are none."""
        return np.array(list(features)).reshape(-1, self.n)

    def generator(self, seed: int) -> np.random.Generator:
        """Return randomness that depends on the seed and this variable's content alone."""
        return np.random.default_rng([seed, int.from_bytes(digest(self.rank_hash)[:8], "little")])
