"""Readers of Parquet, workbooks and delimited text, which reword their libraries' errors for the user."""

import csv
import gzip
import lzma
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Collection, Generator
from contextlib import closing
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import Any

import pandas as pd
from python_calamine import CalamineError, MergedCellsNotSupported

from kcipt_ci._utils.findings import Finding, warn
from kcipt_ci._utils.validation import listing
from kcipt_ci.adapters import needs
from kcipt_ci.cli import merges
from kcipt_ci.data.foreign import to_frame, to_text
from kcipt_ci.record.reading import Layout

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
UNNAMED = "Unnamed: "  # pandas calls a column without a name by this and its position
LAYOUT_ADVICE = "Give the separator (--sep), or the number of lines above the header (--skip-rows)."
_QUOTE_ADVICE = "Remove the quote, or pass --no-quotes if quotes in this file are ordinary characters."
_LINES_AT_ONCE = 10_000  # lines per chunk when a file is read again to count fields; larger chunks take more memory
_SPACES = r"\s+"
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": _SPACES, " ": _SPACES}


def parquet(path: Path, wanted: Collection[str]) -> pd.DataFrame:
    """Read a Parquet file, and turn a named index into columns.

    An index without a name becomes columns too if `wanted` has the name that it would get in a CSV file, such as
    "Unnamed: 0".
    """
    with needs("parquet"):
        from pyarrow.parquet import read_table
    try:
        table = read_table(path)
    except ValueError as error:
        raise ValueError(f"{path.name} is not Parquet, or is cut short. Copy or export it again. ({error})") from None
    frame = to_frame(table)
    # Parquet stores categories that are numbers as plain numbers. Only pandas' metadata shows what they were.
    described = (table.schema.pandas_metadata or {}).get("columns", [])
    unordered = {each["name"] for each in described if (each["metadata"] or {}).get("ordered") is False}
    frame = frame.astype({name: "category" for name in frame.columns if str(name) in unordered})
    labels = [name or f"{UNNAMED}{j}" for j, name in enumerate(frame.index.names)]
    if set(labels).intersection(wanted).difference(frame.columns):
        frame = frame.rename_axis(labels)
    return frame.reset_index() if any(frame.index.names) else frame


class Sheet:
    def __init__(self, path: Path, layout: Layout) -> None:
        self._path = path
        self._ranges: list[merges.Range] | None
        try:
            self._book = pd.ExcelFile(path, engine="calamine")
            names = self._book.sheet_names
            self._name = layout.sheet or names[0]
            if self._name not in names:
                raise ValueError(f"--sheet: {path.name} has no sheet {self._name!r}. It has {listing(names)}.")
            sheet = self._book.book.get_sheet_by_name
            try:
                self._sheet = sheet(self._name, load_merged_cells=True)
                self._ranges = self._sheet.merged_cell_ranges
            except MergedCellsNotSupported:
                self._sheet, self._ranges = sheet(self._name, load_merged_cells=False), merges.in_ods(path, self._name)
            others = [] if layout.sheet else names[1:]
            if filled := [name for name in others if sheet(name, load_merged_cells=False).height]:
                text = (
                    f"Only the first sheet of {path.name}, {self._name!r}, was read, and not {listing(filled)}. "
                    "Name the one that you mean (--sheet), or put all the rows on one."
                )
                warn(Finding("unread sheets", text))
        except CalamineError as error:
            raise ValueError(
                f"{path.name} is not an {path.suffix[1:]} workbook, or is damaged or locked ({error}). "
                "Save it as one, or as CSV."
            ) from None

    def read(self, **options: Any) -> pd.DataFrame:
        frame = self._parse(**options)
        if frame.empty or not self._ranges:
            return frame
        headed, cells = options["header"] is not None, self._sheet.to_python(skip_empty_area=False)
        # The gaps made pandas read whole numbers and booleans as floats, so the cells' own types are read too.
        parsed, typed = (
            merges.fill(each, cells, self._ranges, options["skiprows"] + headed, headed).infer_objects()
            for each in (frame, self._parse(**options | {"dtype": object}))
        )
        for j, (_, column) in enumerate(typed.items()):
            if column.dtype.kind in "bi":
                parsed.isetitem(j, column)
        return parsed

    def check(self, frame: pd.DataFrame, markers: list[str]) -> None:
        """Raise an error if gaps may really be merged cells. Unlike text, a sheet cannot have misaligned cells."""
        if self._ranges is None and len(gappy := frame.columns[frame.isna().any()]):
            raise ValueError(
                f"{self._path.name} does not say rightly which cells are merged, so the gaps in {listing(gappy)} may "
                "be such cells. Write it as .xlsx, or without merged cells (in pandas, merge_cells=False)."
            )

    def _parse(self, **options: Any) -> pd.DataFrame:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*load_merged_cells", DeprecationWarning)  # pandas does not pass it
            return pd.read_excel(self._book, self._name, **options)

    def close(self) -> None:
        self._book.close()


class Text:
    def __init__(self, path: Path, layout: Layout) -> None:
        suffix = path.suffix.lower()
        tabbed = suffix == ".txt" or {".tsv", ".tab"} & {each.lower() for each in path.suffixes[-2:]}
        usual = "\t" if tabbed and suffix != ".csv" else ","
        self._path, self._layout = path, layout
        self._quoting: Any = csv.QUOTE_NONE if layout.no_quotes else csv.QUOTE_MINIMAL
        self._separator = _SEPARATORS.get(layout.sep or "", layout.sep or usual)

    def read(self, **options: Any) -> pd.DataFrame:
        name, encoding = self._path.name, self._layout.encoding
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", pd.errors.ParserWarning)
                return pd.read_csv(
                    self._path,
                    sep=self._separator,
                    encoding=encoding,
                    index_col=False,
                    skipinitialspace=True,
                    quoting=self._quoting,
                    low_memory=False,
                    **options,
                )
        except UnicodeError:
            raise ValueError(f"{name} is not {encoding} text. Give its --encoding, such as cp1252 or utf-16.") from None
        except LookupError:
            raise ValueError(f"--encoding: {encoding!r} is not a known encoding.") from None
        except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
            detail = str(error).strip().removeprefix("Error tokenizing data. C error: ")
            if "out of memory" in detail:
                raise MemoryError from None
            if "EOF inside string" in detail:
                raise ValueError(f"{name} has a quote that is never closed: {detail}. {_QUOTE_ADVICE}") from None
            detail = "The rows have more fields than the first line" if isinstance(error, Warning) else detail
            raise ValueError(
                f"{name} does not split into equal rows at {self._separator!r}. {detail}. {LAYOUT_ADVICE} "
                "Decimal commas also need --decimal."
            ) from None
        except pd.errors.EmptyDataError:
            raise ValueError(f"{name} holds no table. Check the file, and --skip-rows.") from None
        except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError) as error:
            raise ValueError(
                f"{name} is cut short, damaged, or not compressed as its name says ({error}). Copy it again."
            ) from None

    def check(self, frame: pd.DataFrame, markers: list[str]) -> None:
        """Raise an error for stray quotes and short rows, which pandas accepts.

        `frame` is the table that pandas read, less the rows and columns that hold only `markers` of missing values.
        """
        self._refuse_swallowed_rows(frame)
        if frame.iloc[:, -1].hasnans:  # pandas pads a short row in silence
            self._refuse_short_rows(frame, set(markers))

    def _refuse_short_rows(self, frame: pd.DataFrame, markers: set[str]) -> None:
        layout, spaced = self._layout, self._separator == _SPACES
        csv.field_size_limit(2**31 - 1)
        with closing(self._lines()) as written:
            lines = (line.strip().replace("\t", " ") for line in written) if spaced else written
            reader = csv.reader(
                lines, delimiter=" " if spaced else self._separator, skipinitialspace=True, quoting=self._quoting
            )
            filled = (
                row for row in islice(reader, layout.skip_rows, None) if not markers.issuperset(map(str.strip, row))
            )
            first = 0 if layout.no_header or layout.names else 1
            rows = [(len(row), reader.line_num) for row in islice(filled, first, first + len(frame))]
        width = max(frame.shape[1], median_low([count for count, _ in rows] or [0]))  # rows may end in a separator
        padded = frame.iloc[:, -1].isna()
        if short := [row for row, blank in zip(rows, padded, strict=False) if blank and row[0] < width]:
            raise ValueError(
                f"{self._path.name} has too few fields in {len(short)} row{'s' * (len(short) > 1)}: line {short[0][1]} "
                f"has {short[0][0]}, not {width}. Its cells may be in the wrong columns, or the file cut short. "
                "Complete it with separators, or skip lines below the table (--skip-footer)."
            )

    def _lines(self) -> Generator[str, None, None]:
        """Read the lines as one column, so that pandas decompresses and decodes them as it did the table."""
        with pd.read_csv(
            self._path,
            sep="\0",
            names=[0],
            usecols=[0],
            encoding=self._layout.encoding,
            quoting=csv.QUOTE_NONE,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            chunksize=_LINES_AT_ONCE,
        ) as chunks:
            for chunk in chunks:
                yield from chunk[0]

    def _refuse_swallowed_rows(self, frame: pd.DataFrame) -> None:
        """Raise an error if two stray quotes have joined several rows into one cell.

        Such a cell is recognised by having at least a whole row's separators for each of its line breaks.
        """
        separator = r"[ \t]+" if self._separator == _SPACES else f"[{self._separator}]"
        for name, column in frame.select_dtypes(exclude="number").items():
            cells = to_text(column.dropna())
            cells = cells[cells.str.contains("[\r\n]")]
            breaks = cells.str.count("[\r\n]+")
            if len(wrong := breaks[cells.str.count(separator) >= breaks * (frame.shape[1] - 1)]):
                raise ValueError(
                    f"A stray quote in row {wrong.index[0] + 1} of {self._path.name}, column {name!r}, joins "
                    f"{wrong.iloc[0] + 1} rows into one. {_QUOTE_ADVICE}"
                )

    def close(self) -> None:
        """Each reading opens and closes the file itself."""
