"""Read a table from a file for the command line, and refuse one that was read wrongly."""

import re
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from kcipt_ci._utils.validation import check_integer, listing, position
from kcipt_ci.cli import formats, missing
from kcipt_ci.cli.formats import LAYOUT_ADVICE, UNNAMED
from kcipt_ci.data import calendar
from kcipt_ci.data.foreign import EXACT_BELOW, integers, may_be_rounded, to_text
from kcipt_ci.data.markers import blank_out
from kcipt_ci.detect import matrices, outcomes
from kcipt_ci.record.reading import Layout

_SEPARATOR_FLAGS = {";": "';'", "\t": "tab", ",": ",", "|": "'|'", " ": "space"}


def read(path: Path, layout: Layout) -> pd.DataFrame:
    return select(read_all(path, layout), layout)


def read_all(path: Path, layout: Layout, keep_blank_rows: bool = False) -> pd.DataFrame:
    """Return every column. Rows are labelled from 1, so that a message can point at one."""
    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}.")
    check_integer("--skip-footer", layout.skip_footer, 0)
    if path.suffix.lower() in formats.PARQUET:
        frame = formats.parquet(path, layout.labels).iloc[: -layout.skip_footer or None].copy()
        outcomes.admit(matrices.find(frame, path.name))
    else:
        kind = formats.Sheet if path.suffix.lower() in formats.WORKBOOKS else formats.Text
        with closing(kind(path, layout)) as source:
            frame = _read_grid(source, path, layout, keep_blank_rows)
    for j in range(frame.shape[1]):
        frame.isetitem(j, blank_out(frame.iloc[:, j], layout.missing, layout.decimal))
    frame = frame.set_axis([str(name).strip() for name in frame.columns], axis=1)
    if isinstance(frame.index, pd.RangeIndex):
        frame.index += 1
    return frame


def select(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    names = tuple(frame.columns)
    for name in layout.columns + layout.drop:
        position(names, name, "--columns" if name in layout.columns else "--drop")
    frame = frame.loc[:, [layout.takes(name) for name in names]]
    if layout.decimal != ".":
        _refuse_points(frame.drop(columns=list(layout.categorical), errors="ignore"), layout.decimal)
    return frame


def dates(column: pd.Series, layout: str) -> pd.DatetimeIndex:
    """Read timestamps in the given format. Those that are all digits were read as numbers, without leading zeros."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return pd.DatetimeIndex(column)
    text = to_text(column.convert_dtypes())
    if pd.api.types.is_numeric_dtype(column):
        text = text.str.zfill(len(pd.Timestamp("2000-01-01").strftime(layout)))
    if (found := calendar.to_dates(pd.Index(text), layout)) is None:
        wrong = text[pd.to_datetime(text, format=layout, errors="coerce", utc=True).isna() & text.notna()]
        raise ValueError(
            f"Column {column.name!r} holds {wrong.iloc[0]!r} in row {wrong.index[0]}, which does not fit "
            f"--time-format {layout}."
        )
    return found


def _refuse_points(frame: pd.DataFrame, decimal: str) -> None:
    """Raise an error for a number like 1.234 if the decimal mark is not a point: it may mean 1234."""
    for name, column in frame.select_dtypes(exclude="number").items():
        if len(dotted := column[to_text(column).str.fullmatch(r"[-+]?\d+\.\d+", na=False)]):
            raise ValueError(
                f"Column {name!r} holds {dotted.iloc[0]!r} in row {dotted.index[0]}, though the decimal mark is "
                f"{decimal!r}. Correct --decimal, or pass --thousands '.' if the point groups thousands."
            )


def _read_grid(source: formats.Sheet | formats.Text, path: Path, layout: Layout, keep_blank_rows: bool) -> pd.DataFrame:
    headed, markers = not (layout.no_header or layout.names), [*missing.USUAL, *layout.missing]
    options: dict[str, Any] = {"header": 0 if headed else None, "skiprows": layout.skip_rows}
    options |= {"decimal": layout.decimal, "thousands": layout.thousands}
    options |= {"na_values": markers, "keep_default_na": False}
    # The footer is left out of the reading below, since its words would turn columns of numbers into text.
    if layout.skip_footer:
        filled = source.read(**options, dtype=object).dropna(how="all").index
        options["nrows"] = int(filled[-layout.skip_footer]) if layout.skip_footer < len(filled) else 0
    frame = source.read(**options)
    if frame.empty:
        raise ValueError(f"{path.name} holds no table. Check the file, --skip-rows and --skip-footer.")
    frame = frame.drop(columns=[name for name in frame if _is_unnamed(name) and frame[name].isna().all()])
    filled = frame.notna().any(axis=1)
    outcomes.admit(matrices.find(frame[filled], path.name))
    _check_layout(frame, path, layout)
    source.check(frame[filled], markers)
    as_read = frame.columns
    if not headed:
        if layout.names and len(layout.names) != frame.shape[1]:
            raise ValueError(f"--names has {len(layout.names)} names, and {path.name} has {frame.shape[1]} columns.")
        frame.columns = list(layout.names) or [f"X{j + 1}" for j in range(frame.shape[1])]
    written = cache(lambda: source.read(**options, dtype=object, na_filter=False))
    for j, (_, column) in enumerate(list(frame.items())):
        if pd.api.types.is_string_dtype(column.dropna()):
            column = column.str.strip()
            column = column.mask(column.isin(markers))
            if "NA" not in layout.missing and column[filled].hasnans and missing.is_words(column):
                column = missing.settle_na(column, written()[as_read[j]], layout)
            is_words = missing.is_words(column.dropna().head(1))
            frame.isetitem(j, column if is_words else _long_integers(column, column, markers, layout))
        elif may_be_rounded(column) or column.isna().all():  # rounded, all may have matched a long marker
            frame.isetitem(j, _long_integers(column, written()[as_read[j]], markers, layout))
    return (frame if keep_blank_rows else frame[filled]).reset_index(drop=True)


def _long_integers(column: pd.Series, written: pd.Series, markers: list[str], layout: Layout) -> pd.Series:
    """Return the column as exact integers if the file has long ones, such as ids, and otherwise as it is.

    If such a column has a gap, pandas reads it as floats, which round, or as text. `written` has the file's own cells.
    """
    text = to_text(written).str.strip()
    text = text.mask(text.isin(markers)).str.replace(layout.thousands or "", "", regex=False)
    digits = text.str.extract(rf"^([-+]?[0-9]+)(?:{re.escape(layout.decimal)}0*)?$", expand=False)
    if digits[column.notna()].hasnans or not (digits.str.len() >= len(str(EXACT_BELOW))).any():
        return column
    return integers(digits)


def _is_unnamed(name: object) -> bool:
    return str(name).startswith(UNNAMED)


def _check_layout(frame: pd.DataFrame, path: Path, layout: Layout) -> None:
    names = [str(name) for name in frame.columns]
    if len(names) == 1 and path.suffix.lower() in formats.WORKBOOKS:
        raise ValueError(f"{path.name} reads as one column, {names[0][:60]!r}. Name the sheet of the table (--sheet).")
    if len(names) == 1:
        seen = names[0] + "".join(frame.iloc[:5, 0].astype(str))
        hint = next((f" Try --sep {flag}." for mark, flag in _SEPARATOR_FLAGS.items() if mark in seen), "")
        raise ValueError(f"{path.name} reads as one column, {names[0][:60]!r}. {LAYOUT_ADVICE}{hint}")
    if layout.no_header or layout.names:
        return
    unnamed = [name for name in names if _is_unnamed(name) and name not in layout.drop + layout.labels]
    if unnamed and not layout.columns:
        if dated := [name for name in unnamed if isinstance(calendar.parse(pd.Index(frame[name])), pd.DatetimeIndex)]:
            raise ValueError(
                f"{path.name} has a column of dates without a name, as pandas writes its index. For a time series, "
                f"pass --time {dated[0]!r} with --max-lag. Otherwise pass --drop {dated[0]!r}."
            )
        raise ValueError(
            f"{path.name} has columns without a name: {listing(unnamed)}. If there are lines above the header, give "
            "their number (--skip-rows). Otherwise name the columns, or leave them out (--drop)."
            + f" If it holds timestamps, pass --time {unnamed[0]!r}."
            * (len(unnamed) == 1)
        )
    numbers = [name for name in names if re.fullmatch(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*", name)]
    measured = {str(name) for name in frame.select_dtypes("number")}
    if numbers and (2 * len(numbers) >= len(names) or measured == set(numbers)) and not layout.header:
        raise ValueError(
            f"The first line of {path.name} looks like data, not names: {listing(names, 4)}. "
            "Pass --no-header or --names, or --header if these are the names."
        )
    # pandas renames the second "a" to "a.1".
    repeats = [name for name in names if name.endswith(".1") and name.removesuffix(".1") in names]
    if repeats and not layout.header:
        raise ValueError(
            f"{path.name} seems to have two columns named {repeats[0].removesuffix('.1')!r}. Rename one, "
            f"or pass --header to call the second {repeats[0]!r}."
        )
