"""Read a table from a file for the command line, and refuse one that was read wrongly."""

import csv
import re
import warnings
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from kcipt_ci._utils.validation import listing, position
from kcipt_ci.data import calendar

_TABBED = (".tsv", ".tab", ".txt")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": r"\s+", " ": r"\s+"}
_SEPARATOR_FLAGS = {";": "';'", "\t": "tab", ",": ",", "|": "'|'", " ": "space"}
_LAYOUT_ADVICE = "Give the separator (--sep), or the number of lines above the header (--skip-rows)."


@dataclass(frozen=True)
class Layout:
    """How a file holds its table, and which columns to take. Each field has the flag of its name."""

    sep: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    skip_rows: int = 0
    no_header: bool = False
    header: bool = False
    names: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)


def read(path: Path, layout: Layout) -> pd.DataFrame:
    return select(read_all(path, layout), layout)


def read_all(path: Path, layout: Layout, keep_blank_rows: bool = False) -> pd.DataFrame:
    """Return every column. Rows are labelled from 1, so that a message can point at one."""
    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}.")
    if path.suffix.lower() in (".parquet", ".pq"):
        frame = pd.read_parquet(path).replace(layout.missing, None)
        frame = frame.reset_index() if any(frame.index.names) else frame
    else:
        frame = _read_grid(path, layout, keep_blank_rows)
    frame = frame.set_axis([str(name).strip() for name in frame.columns], axis=1)
    if isinstance(frame.index, pd.RangeIndex):
        frame.index += 1
    return frame


def select(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    names = tuple(frame.columns)
    for name in layout.columns + layout.drop:
        position(names, name, "--columns" if name in layout.columns else "--drop")
    frame = frame.loc[:, [name not in layout.drop and name in (layout.columns or names) for name in names]]
    if layout.decimal != ".":
        _refuse_points(frame.drop(columns=layout.categorical, errors="ignore"), layout.decimal)
    return frame


def dates(column: pd.Series, layout: str) -> pd.DatetimeIndex:
    """Read timestamps in the given format. Those that are all digits were read as numbers, without leading zeros."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return pd.DatetimeIndex(column)
    text = column.convert_dtypes().astype("string")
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
    """Beside decimal commas, 1.234 may be a little over one or over a thousand."""
    for name, column in frame.select_dtypes(exclude="number").items():
        if len(dotted := column[column.astype(str).str.fullmatch(r"[-+]?\d+\.\d+", na=False)]):
            raise ValueError(
                f"Column {name!r} holds {dotted.iloc[0]!r} in row {dotted.index[0]}, though the decimal mark is "
                f"{decimal!r}. Correct --decimal, or pass --thousands ."
            )


def _read_grid(path: Path, layout: Layout, keep_blank_rows: bool) -> pd.DataFrame:
    """Read delimited text or a worksheet."""
    headed = not (layout.no_header or layout.names)
    shared = {
        "header": 0 if headed else None,
        "skiprows": layout.skip_rows,
        "decimal": layout.decimal,
        "thousands": layout.thousands,
        "na_values": ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", *layout.missing],
        "keep_default_na": False,  # pandas' list has "None", which is an ordinary level of a category
    }
    separator = _SEPARATORS.get(layout.sep or "", layout.sep or ("\t" if path.suffix.lower() in _TABBED else ","))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            if path.suffix.lower() in (".xlsx", ".xlsm"):
                frame = pd.read_excel(path, layout.sheet or 0, engine="openpyxl", **shared)
            else:
                frame = pd.read_csv(
                    path,
                    sep=separator,
                    encoding=layout.encoding,
                    index_col=False,
                    skipinitialspace=True,
                    low_memory=False,
                    **shared,
                )
    except UnicodeError:
        raise ValueError(
            f"{path.name} is not {layout.encoding} text. Give its --encoding, such as cp1252 or utf-16."
        ) from None
    except LookupError:
        raise ValueError(f"--encoding: {layout.encoding!r} is not a known encoding.") from None
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        detail = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        detail = "The rows have more fields than the first line" if isinstance(error, Warning) else detail
        raise ValueError(
            f"{path.name} does not split into equal rows at {separator!r}. {detail}. {_LAYOUT_ADVICE} "
            "Decimal commas also need --decimal."
        ) from None
    except pd.errors.EmptyDataError:
        raise ValueError(f"{path.name} holds no table. Check the file, and --skip-rows.") from None
    except zipfile.BadZipFile:
        raise ValueError(f"{path.name} is not an xlsx workbook. Save it as one, or as CSV.") from None
    frame = frame.dropna(how="all") if not keep_blank_rows else frame
    frame = frame.reset_index(drop=True)
    frame = frame.drop(columns=[name for name in frame if _is_unnamed(name) and frame[name].isna().all()])
    _check_layout(frame, path, layout)
    if not headed:
        if layout.names and len(layout.names) != frame.shape[1]:
            raise ValueError(f"--names has {len(layout.names)} names, and {path.name} has {frame.shape[1]} columns.")
        frame.columns = layout.names or [f"X{j + 1}" for j in range(frame.shape[1])]
    text = [name for name, column in frame.items() if pd.api.types.is_string_dtype(column.dropna())]
    return frame.assign(**{str(name): frame[name].str.strip().replace(shared["na_values"], None) for name in text})


def _is_unnamed(name: object) -> bool:
    return str(name).startswith("Unnamed: ")


def _check_layout(frame: pd.DataFrame, path: Path, layout: Layout) -> None:
    names = [str(name) for name in frame.columns]
    if len(names) == 1:
        seen = names[0] + "".join(frame.iloc[:5, 0].astype(str))
        hint = next((f" Try --sep {flag}." for mark, flag in _SEPARATOR_FLAGS.items() if mark in seen), "")
        raise ValueError(f"{path.name} reads as one column, {names[0][:60]!r}. {_LAYOUT_ADVICE}{hint}")
    if layout.no_header or layout.names:
        return
    unnamed = [name for name in names if _is_unnamed(name) and name not in layout.drop]
    if unnamed and not layout.columns:
        raise ValueError(
            f"{path.name} has columns without a name: {listing(unnamed)}. If there are lines above the header, give "
            "their number (--skip-rows). Otherwise name the columns, or leave them out (--drop)."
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
