"""Give every cell of a merged range the value that the sheet shows for it. A workbook stores that only in the first."""

import zipfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first cell and of its last, from 0
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def in_ods(path: Path, sheet: str) -> list[Range] | None:
    """Return the merged ranges of a sheet in an OpenDocument file, the one format in which calamine finds none.

    Return None if they span more cells than are marked as covered. pandas writes such ranges, with wrong sizes.
    """
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    if b"-spanned" not in content:  # this spares most files the parsing
        return []

    def count(element: ElementTree.Element, what: str) -> int:
        return max(int(element.get(f"{_TABLE}number-{what}", 1)), 1)

    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    ranges, top, unmarked = [], 0, 0
    for row in next(table for table in tables if table.get(f"{_TABLE}name") == sheet).iter(f"{_TABLE}table-row"):
        rows, left = range(top, top + count(row, "rows-repeated")), 0
        for cell in row:
            columns = range(left, left + count(cell, "columns-repeated"))
            down, across = count(cell, "rows-spanned") - 1, count(cell, "columns-spanned") - 1
            if down or across:
                ranges += [((i, j), (i + down, j + across)) for i, j in product(rows, columns)]
            is_covered = cell.tag == f"{_TABLE}covered-table-cell"
            unmarked += len(rows) * len(columns) * ((down + 1) * (across + 1) - 1 - is_covered)
            left = columns.stop
        top = rows.stop
    return None if unmarked > 0 else ranges


def fill(frame: pd.DataFrame, cells: list[list[Any]], ranges: Sequence[Range], top: int, headed: bool) -> pd.DataFrame:
    """Return `frame` with the merged `ranges` filled in.

    `frame` holds the sheet's `cells` from row `top` down. If `headed`, its column names come from the row above. Rows
    and columns that store no value of their own stay empty, so a record merged over two rows is not duplicated.
    """
    names, values, present = list(frame.columns), frame.to_numpy(object, copy=True), frame.notna().to_numpy()
    stored = (
        pd.DataFrame(cells[top : top + len(frame)]).reindex(columns=range(len(names)), fill_value="") != ""
    ).values
    used_rows, used_columns, changed = stored.any(1), stored.any(0), set()
    for (row, column), (last_row, last_column) in ranges:
        if row >= len(cells) or column >= len(names) or last_row < top - headed or row >= top + len(frame):
            continue
        value = cells[row][column]
        if headed and row < top:  # in a header of two rows, a name that is merged over both
            if row < top - 1 and column == last_column and value != "":
                names[column] = value
            continue
        if row >= top:
            value = values[row - top, column]
            if last_column > column and isinstance(value, str) and present[row - top].sum() == 1:
                continue  # a caption or a note across the table
        rows = [i for i in range(max(row - top, 0), min(last_row + 1 - top, len(frame))) if used_rows[i]]
        for j in range(column, min(last_column + 1, len(names))):
            if used_columns[j]:
                values[rows, j] = value
                changed.add(j)
    frame = frame.set_axis(names, axis=1)
    for j in changed:
        frame.isetitem(j, pd.Series(values[:, j], frame.index, dtype=object))
    return frame
