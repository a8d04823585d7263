"""Turn a user's columns into numbers: their types, their missing cells, and what is wrong with them."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import as_list, position
from kcipt_ci.data.foreign import EXACT_BELOW, to_frame, to_pandas, to_text
from kcipt_ci.data.table import LEAST_ROWS, Table, check_size
from kcipt_ci.exceptions import InputError

_MOST_TEXT_CODES = 20  # whole numbers held as text are codes up to this many levels, and measurements beyond
_NUMBER_LIKE = r"[\s$€£<>(+\-−]*[.,]?\d[\d.,'’\s\u00a0\u202f]*(?:[eE][+-]?\d+)?[\s\u00a0%€)\-]*"
_DATE_LIKE = r"\s*(?:\d{4}[-/]\d\d?(?:[-/]\d\d?)?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2})(?:[ T]\d.*)?\s*"


def as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise TypeError("The table must be a DataFrame or an array, not a path. Read the file with pandas first.")
    data = to_pandas(data)
    if not isinstance(data, pd.DataFrame | dict) and np.ndim(data) != 2:
        raise ValueError(f"The table must have two dimensions, rows by columns; got {np.ndim(data)}.")
    frame = to_frame(data)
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
    cells, column = column, column.infer_objects()
    _refuse_nested(column, label)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered and not categorical:
        return column.cat.codes.where(column.notna()).to_numpy(float), False
    if categorical or types.is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return _codes(column, label), True
    if column.dtype.kind == "m":
        cells = column = pd.Series(pd.TimedeltaIndex(column).total_seconds(), column.index)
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
    return _kept_apart(cells, values, label), False


def _kept_apart(cells: pd.Series, values: Array, label: str) -> Array:
    """Return `values`, the cells as floats, or their distances from the least if different cells became one float."""
    if not (np.abs(values) >= EXACT_BELOW).any() or cells.nunique() == pd.Series(values).nunique():
        return values
    codes, levels = pd.factorize(cells)
    exact = [Decimal(str(level)) for level in levels]
    count, least = len(set(exact)), min(exact)
    if count == pd.Series(values).nunique():  # one number was spelled in two ways
        return values
    distances = np.array([number - least for number in exact], float)
    if len(np.unique(distances)) < count:
        raise InputError(
            f"{label} holds numbers with too many digits to tell apart, such as {max(exact, key=abs)}. If they are "
            "ids, leave it out, or say that its values are categories (categorical=). Otherwise convert it to floats.",
            "drop",
            "categorical",
        )
    return np.where(codes < 0, np.nan, distances[codes])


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


def _matches(pattern: str, levels: pd.Series) -> Array:
    """In pandas 2, `.str` would tie the Series into a cycle, which keeps its cells until a collection."""
    return np.fromiter(map(bool, map(re.compile(pattern).fullmatch, levels)), bool)


def _numbers_in_text(column: pd.Series, label: str) -> pd.Series | None:
    """Return the numbers that a column of text holds, or None if it holds categories. Refuse what is in between."""
    text = to_text(column)
    levels = text.dropna().drop_duplicates()
    if not len(levels):
        return pd.Series(np.nan, column.index)
    if _matches(_DATE_LIKE, levels).mean() > 0.5:
        raise InputError(
            f"{label} holds dates, such as {levels.iloc[0]!r}. Leave it out, convert it to a number, or name it "
            "as the time column of a time series (time=).",
            "drop",
            "time",
        )
    parsed = pd.to_numeric(levels, errors="coerce").astype(float)
    if parsed.notna().all():
        are_codes = len(levels) <= _MOST_TEXT_CODES and (parsed % 1 == 0).all()
        return None if are_codes and column.map(type).eq(str).any() else text.map(parsed.set_axis(levels))
    number_like = _matches(_NUMBER_LIKE, levels) | parsed.notna().to_numpy()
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
