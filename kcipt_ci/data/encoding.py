"""Turn a user's columns into numbers: their types, their missing cells, and what is wrong with them."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import as_list, position
from kcipt_ci.data.foreign import to_cells, to_pandas
from kcipt_ci.data.table import LEAST_ROWS, Table, check_size
from kcipt_ci.exceptions import InputError

_MOST_TEXT_CODES = 20  # whole numbers held as text are codes up to this many levels, and measurements beyond
_NUMBER_LIKE = r"[\s$€£<>(+\-−]*[.,]?\d[\d.,'’\s\u00a0\u202f]*(?:[eE][+-]?\d+)?[\s\u00a0%€)\-]*"
_DATE_LIKE = r"\s*(?:\d{4}[-/]\d\d?(?:[-/]\d\d?)?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2})(?:[ T]\d.*)?\s*"


def as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise TypeError("The table must be a DataFrame or an array, not a path. Read the file with pandas first.")
    data = {name: to_cells(column) for name, column in data.items()} if isinstance(data, dict) else to_pandas(data)
    if not isinstance(data, pd.DataFrame | dict) and np.ndim(data) != 2:
        raise ValueError(f"The table must have two dimensions, rows by columns; got {np.ndim(data)}.")
    frame = pd.DataFrame(data)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"More than one column is named {repeated!r}. Give each column its own name.")
    return frame


def as_table(data: Any, categorical: Any = None) -> Table:
    frame = as_frame(data)
    check_size(*frame.shape)
    names = tuple(frame.columns)
    marked = {position(names, name, "categorical") for name in as_list(categorical)}
    encoded = [encode(frame.iloc[:, j], f"Column {name!r}", j in marked) for j, name in enumerate(names)]
    values, kinds = zip(*encoded, strict=True)
    return Table(names, np.array(values), kinds)


def encode(column: pd.Series, label: str, categorical: bool = False) -> tuple[Array, bool]:
    """Return the column as floats, and whether they are category codes."""
    column = column.infer_objects()
    _refuse_nested(column, label)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered and not categorical:
        return column.cat.codes.where(column.notna()).to_numpy(float), False
    if categorical or types.is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return _codes(column, label), True
    if column.dtype.kind == "m":
        column = column.astype(f"timedelta64[{column.dt.unit}]").dt.total_seconds()  # it may be backed by Arrow
    if types.is_complex_dtype(column):
        raise ValueError(f"{label} holds complex numbers. Pass the real and imaginary parts as two columns.")
    if not types.is_numeric_dtype(column):
        numbers = _numbers_in_text(column, label)
        if numbers is None:
            return _codes(column, label), True
        column = numbers
    values = column.to_numpy(float, na_value=np.nan)
    if np.isinf(values).any():
        row = column.index[np.isinf(values).argmax()]
        raise InputError(
            f"{label} holds an infinite value, first in row {row}. Correct it, or mark it as missing.", "missing"
        )
    return values, False


def _refuse_nested(column: pd.Series, label: str) -> None:
    """Tuples can be levels of a category. Lists, arrays, sets and dicts cannot."""
    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
        for row, cell in column.items():
            if isinstance(cell, list | dict | set | np.ndarray):
                raise InputError(
                    f"{label} holds lists or records, first in row {row}. Leave it out, or give each part a column.",
                    "drop",
                )


def _codes(column: pd.Series, label: str) -> Array:
    codes, levels = pd.factorize(column)
    present = np.count_nonzero(codes >= 0)
    if len(levels) > max(0.5 * present, LEAST_ROWS - 1):
        raise InputError(
            f"{label} has {len(levels)} different values in {present} rows, such as {levels[0]!r}, so it looks like "
            f"an id or free text, not a category. Leave it out, or convert it to numbers.",
            "drop",
        )
    return np.where(codes < 0, np.nan, codes)


def _numbers_in_text(column: pd.Series, label: str) -> pd.Series | None:
    """Return the numbers that a column of text holds, or None if it holds categories. Refuse what is in between."""
    text = column.astype("string")
    levels = text.dropna().drop_duplicates()
    if not len(levels):
        return pd.Series(np.nan, column.index)
    if levels.str.fullmatch(_DATE_LIKE).mean() > 0.5:
        raise InputError(
            f"{label} holds dates, such as {levels.iloc[0]!r}. Leave it out, convert it to a number, or name it "
            "as the time column of a time series (time=).",
            "drop",
            "time",
        )
    parsed = pd.to_numeric(levels, errors="coerce").astype(float)
    if parsed.notna().all():
        are_codes = len(levels) <= _MOST_TEXT_CODES and (parsed % 1 == 0).all()
        return None if are_codes and column.map(type).eq(str).any() else pd.to_numeric(text).astype(float)
    number_like = levels.str.fullmatch(_NUMBER_LIKE).to_numpy(bool) | parsed.notna().to_numpy()
    if number_like.mean() < 0.5:
        return None
    strays = levels[~number_like]
    if len(strays):
        remedy, options = "Mark it as missing (NaN), or correct it", ["missing"]
    else:
        strays = levels[parsed.isna()]
        remedy = "Read it with its decimal mark or thousands separator, or write it like -1234.5"
        options = ["decimal", "thousands"]
    raise InputError(
        f"{label} looks numeric but holds {strays.iloc[0]!r}, first in row {strays.index[0]}. {remedy}. "
        "If its values are categories, say so (categorical=), and if they label groups of rows, pass cluster=.",
        *options,
        "categorical",
        "cluster",
    )
