"""The cells of discrete columns: sets of rows that are equal in all of them."""

from collections.abc import Iterable

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import FEW_LEVELS
from kcipt_ci.regression.columns import Column


def is_discrete(column: Column) -> bool:
    return column.categorical or column.levels <= FEW_LEVELS


def codes(levels: Iterable[Array], n: int) -> Array:
    """Return each row's cell, numbered from 0 without gaps. Each column's `levels` count from 0."""
    cell = np.zeros(n, np.int64)
    for level in levels:
        cell = cell * (int(level.max()) + 1) + level
        if cell.max() < 4 * n:  # counting is quicker than sorting
            cell = (np.cumsum(np.bincount(cell) > 0, dtype=np.int64) - 1)[cell]
        else:
            cell = np.unique(cell, return_inverse=True)[1]
    return cell


def is_constant(values: Array, cell: Array) -> bool:
    """Return whether the values are equal within every cell."""
    of_cell = np.empty(cell.max() + 1, values.dtype)
    of_cell[cell] = values
    return bool((of_cell[cell] == values).all())
