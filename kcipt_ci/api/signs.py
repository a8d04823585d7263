"""Give the categories of two levels an order, so that their links can have a sign."""

from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from kcipt_ci.data.table import Table


class Higher(NamedTuple):
    """The level that counts as the higher of two. `sign` is 1 if its code is the higher too, and otherwise −1."""

    level: str
    sign: int


Signs = dict[int, Higher]  # by column


def higher_levels(frame: pd.DataFrame, table: Table) -> Signs:
    """Numbers and booleans have their own order, a pandas Categorical that of its categories, and text the alphabet's.

    So "Yes" is above "No", and neither the order of the rows nor the commoner level plays a part.
    """
    found = {}
    for j, codes in enumerate(table.values):
        if table.categorical[j] and np.nanmax(codes, initial=0) == 1:
            column = frame.iloc[:, j]
            levels = [column.iloc[int(np.argmax(codes == code))] for code in (0, 1)]
            if all(isinstance(level, Real | np.bool_) for level in levels):
                first, second = levels
            elif isinstance(column.dtype, pd.CategoricalDtype):
                first, second = map(column.cat.categories.get_loc, levels)
            else:
                first, second = ((str(level).casefold(), str(level)) for level in levels)
            found[j] = Higher(str(levels[1]), 1) if second > first else Higher(str(levels[0]), -1)
    return found
