"""Which cells of a file mean that there is no value."""

import pandas as pd
from pandas.api import types

from kcipt_ci._utils.findings import Finding, warn
from kcipt_ci.data.foreign import to_text
from kcipt_ci.record.reading import Layout

# pandas' own list has "None", which is an ordinary level of a category.
USUAL = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"]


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
            text = f"'NA' in column {name!r} was read as a level. If it means no value, pass --missing NA."
            warn(Finding("NA as a level", text, [name]))
        return column.mask(na, "NA")
    if among_codes and layout.takes(name):
        text = (
            f"'NA' in {na.sum()} rows of column {name!r} was read as no value, though it looks like the other levels. "
            "To keep it as a level, name the column in --categorical. Otherwise pass --missing NA."
        )
        warn(Finding("NA as a level", text, [name]))
    return column
