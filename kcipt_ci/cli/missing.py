"""Which cells of a file mean that there is no value."""

from decimal import Decimal

import numpy as np
import pandas as pd
from pandas.api import types

from kcipt_ci._utils.warnings import warn
from kcipt_ci.cli.layout import Layout
from kcipt_ci.data.foreign import EXACT_BELOW, integers, to_text

# pandas' own list has "None", which is an ordinary level of a category.
USUAL = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"]


def blank_out(column: pd.Series, markers: list[str], decimal: str) -> pd.Series:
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


def is_words(column: pd.Series) -> bool:
    cells = column.dropna()
    return bool(len(cells)) and types.is_string_dtype(cells) and not to_text(cells).str.fullmatch(r"[-+.,\d ]+").all()


def settle_na(column: pd.Series, written: pd.Series, layout: Layout) -> pd.Series:
    """Decide whether "NA" in a column of text is a level, such as North America, or a missing value.

    It is a level only if the column is listed in --categorical. `written` is the column as the file has it.
    """
    name, na = str(column.name).strip(), written.astype(str).str.strip().eq("NA")
    if not na.any():
        return column
    among_codes = to_text(column.dropna()).str.fullmatch("[A-Z]{2,5}").all()
    if name in layout.categorical:
        if not among_codes:
            warn(f"'NA' in column {name!r} was read as a level. If it means no value, pass --missing NA.")
        return column.mask(na, "NA")
    if among_codes and layout.takes(name):
        warn(
            f"'NA' in {na.sum()} rows of column {name!r} was read as no value, though it looks like the other levels. "
            "To keep it as a level, name the column in --categorical. Otherwise pass --missing NA."
        )
    return column
