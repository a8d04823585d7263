"""Cells that stand for no value, such as -999."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api import types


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
    for number in pd.to_numeric(pd.Series([marker.replace(decimal, ".") for marker in markers]), errors="coerce"):
        hit = hit | np.isclose(values, number, rtol=tolerance, atol=0)
    return column.mask(hit) if hit.any() else column
