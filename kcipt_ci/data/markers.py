"""Cells that stand for no value, such as -999."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
from pandas.api import types

from kcipt_ci.data.foreign import EXACT_BELOW, integers


def blank_out(column: pd.Series, markers: Sequence[str], decimal: str) -> pd.Series:
    """Set the cells that equal a marker to missing. A numeric marker matches its number, however that is stored."""
    if not markers or types.is_bool_dtype(column) or column.dtype.kind in "mM":
        return column
    numeric = types.is_numeric_dtype(column)
    text = column if numeric else column.astype(str)
    values = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
    hit = np.zeros(len(column), bool) if numeric else text.isin(markers).to_numpy()
    # Parsers differ in the last digit, and single precision keeps seven.
    tolerance = 1e-7 if column.dtype.kind == "f" and column.dtype.itemsize == 4 else 1e-15
    are_long = column.dtype.kind != "f" and (np.abs(values) >= EXACT_BELOW).any()
    for marker in markers:
        number = float(pd.to_numeric(marker.replace(decimal, "."), errors="coerce"))
        close = np.isclose(values, number, rtol=tolerance, atol=0)
        if are_long and marker.lstrip("+-").isdigit():  # as floats, the neighbours of a long id match too
            close[close] = [Decimal(str(cell)) == int(marker) for cell in column[close]]
        hit = hit | close
    if are_long and hit.any() and types.infer_dtype(column) == "integer":  # `mask` would make floats of them
        return integers(pd.Series(np.where(hit, None, column.to_numpy(object)), column.index, object))
    return column.mask(hit) if hit.any() else column
