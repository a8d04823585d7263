"""Name and order the levels of categories, so that plots can label them and a link of a binary one can have a sign."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import Table


class Higher(NamedTuple):
    """The level that counts as the higher of two. `sign` is 1 if its code is the higher too, and otherwise −1."""

    level: str
    sign: int


Signs = dict[int, Higher]  # by column


def level_names(frame: pd.DataFrame, table: Table) -> dict[int, dict[int, str]]:
    """Return, by column, the name of each code of a category, ordered or not, with the lowest level first."""
    return {
        j: _in_order(frame.iloc[:, j], codes)
        for j, codes in enumerate(table.values)
        if table.categorical[j] or isinstance(frame.iloc[:, j].dtype, pd.CategoricalDtype)
    }


def higher_levels(frame: pd.DataFrame, table: Table) -> Signs:
    found = {}
    for j, codes in enumerate(table.values):
        if table.categorical[j] and np.nanmax(codes, initial=0) == 1:
            _, (code, level) = _in_order(frame.iloc[:, j], codes).items()
            found[j] = Higher(level, 1 if code else -1)
    return found


def _in_order(column: pd.Series, codes: Array) -> dict[int, str]:
    """Return the name of each code, the lowest level first.

    Numbers and booleans are sorted by value, a pandas Categorical by its categories, and text alphabetically. So "Yes"
    is above "No", and the order depends neither on the order of the rows nor on how common a level is.
    """
    present, rows = np.unique(codes, return_index=True)
    levels = {int(code): column.iloc[row] for code, row in zip(present, rows, strict=True) if not np.isnan(code)}
    are_numbers = all(isinstance(level, Real | np.bool_) for level in levels.values())

    def rank(code: int) -> Any:
        if are_numbers:
            return levels[code]
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column.dtype.categories.get_loc(levels[code])
        return str(levels[code]).casefold(), str(levels[code])

    return {code: str(levels[code]) for code in sorted(levels, key=rank)}
