"""A merged cell holds its value in every row and column that it covers."""

from itertools import groupby

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from odf import opendocument, table

from kcipt_ci.cli import reading
from kcipt_ci.record.reading import Layout


def write_ods(path, rows, ranges):
    """Write as LibreOffice does, with covered cells, and with each run of equal cells or rows as one element."""

    def attributes(i, j):
        value = rows[i][j] if j < len(rows[i]) else None
        kind = {str: "string", bool: "boolean"}.get(type(value), "float")
        found = {} if value is None else {"valuetype": kind, f"{kind}value".removeprefix("float"): value}
        for top, bottom, left, right in ranges:
            if (i, j) == (top, left):
                return found | {"numberrowsspanned": bottom - top + 1, "numbercolumnsspanned": right - left + 1}
            if top <= i <= bottom and left <= j <= right:
                return None
        return found

    sheet, width = table.Table(name="data"), max(map(len, rows))
    for cells, equal in groupby([attributes(i, j) for j in range(width)] for i in range(len(rows))):
        sheet.addElement(row := table.TableRow(numberrowsrepeated=len(list(equal))))
        for cell, same in groupby(cells):
            element = table.CoveredTableCell if cell is None else table.TableCell
            row.addElement(element(numbercolumnsrepeated=len(list(same)), **cell or {}))
    book = opendocument.OpenDocumentSpreadsheet()
    book.spreadsheet.addElement(sheet)
    book.save(str(path))


@pytest.fixture(params=["t.xlsx", "t.xls", "t.ods"])
def read(request, tmp_path):
    """Write rows, merge ranges of (first row, last row, first column, last column), and read them back."""
    path = tmp_path / request.param

    def read(rows, ranges, **layout):
        if path.suffix == ".xlsx":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            for top, bottom, left, right in ranges:
                book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
            book.save(path)
        elif path.suffix == ".ods":
            write_ods(path, rows, ranges)
        else:
            sheet = (book := xlwt.Workbook()).add_sheet("data", cell_overwrite_ok=True)
            for i, row in enumerate(rows):
                for j, cell in enumerate(row):
                    sheet.write(i, j, cell)
            for each in ranges:
                sheet.merge(*each)
            book.save(path)
        return reading.read(path, Layout(**layout))

    return read


def assert_holds(frame, **columns):
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), pd.DataFrame(columns))


def test_values_keep_their_types_and_gaps_stay(read):
    rows = [["site", "year", "ok", "x", "y"], ["A", 2020, True, 1.5, None], [None, None, None, 2.5, None]]
    rows += [["B", 2021, False, 3.5, 4.5]]
    frame = read(rows, [(1, 2, 0, 0), (1, 2, 1, 1), (1, 2, 2, 2), (1, 1, 3, 4)])
    ok, x, y = [True, True, False], [1.5, 2.5, 3.5], [1.5, np.nan, 4.5]
    assert_holds(frame, site=["A", "A", "B"], year=[2020, 2020, 2021], ok=ok, x=x, y=y)


def test_a_title_two_header_rows_a_margin_and_a_note(read):
    rows = [["Trial"], ["site", "Blood", None], [None, "x", "y"], ["A", 1, 2], [None, 3, 4], ["Source: us"], []]
    rows = [[], *([None, *row] for row in rows)]
    ranges = [(1, 1, 1, 3), (2, 3, 1, 1), (2, 2, 2, 3), (4, 5, 1, 1), (6, 7, 1, 3)]
    assert_holds(read(rows, ranges, skip_rows=3, skip_footer=1), site=["A", "A"], x=[1, 3], y=[2, 4])
    assert read(rows, ranges, skip_rows=3).x.count() == 2
    with pytest.raises(ValueError, match="--skip-rows"):
        read(rows, ranges, skip_rows=1)


def test_without_a_header_a_range_may_start_in_the_skipped_rows(read):
    rows = [["A", 1], [None, 2], ["B", 3], [None, 4]]
    frame = read(rows, [(0, 1, 0, 0), (2, 3, 0, 0)], skip_rows=1, no_header=True)
    assert_holds(frame, X1=["A", "B", "B"], X2=[2, 3, 4])


def test_a_record_drawn_two_rows_high_and_a_column_two_wide_count_once(read):
    rows = [["x", None, "y"], [1.5, None, 2.5], [], [3.5, None, 4.5]]
    frame = read(rows, [(0, 0, 0, 1), (1, 2, 0, 1), (1, 2, 2, 2), (3, 3, 0, 1)])
    assert_holds(frame, x=[1.5, 3.5], y=[2.5, 4.5])


def test_a_merged_marker_or_level_na(read):
    rows = [["region", "x", "y"], ["NA", "*", 1], [None, None, 2], ["EU", 1.5, 3]]
    frame = read(rows, [(1, 2, 0, 0), (1, 2, 1, 1)], categorical=["region"], missing=["*"])
    assert_holds(frame, region=["NA", "NA", "EU"], x=[np.nan, np.nan, 1.5], y=[1, 2, 3])


def test_ranges_after_repeated_rows_and_cells(read):
    rows = [list("wxyz"), *[[1, 1, 2, None]] * 3, [3, 3, 4, 5], [6, 6, 7, None]]
    frame = read(rows, [(1, 1, 2, 3), (2, 2, 2, 3), (3, 3, 2, 3), (4, 5, 3, 3)])
    assert_holds(frame, w=[1, 1, 1, 3, 6], x=[1, 1, 1, 3, 6], y=[2, 2, 2, 4, 7], z=[2, 2, 2, 5, 5])


def test_the_wrong_ranges_that_pandas_writes_in_an_ods_are_refused(tmp_path):
    merged, path = pd.DataFrame({"site": list("AABB"), "t": [1, 2, 1, 2], "x": [1, None, 3, 4]}), tmp_path / "t.ods"
    with pd.ExcelWriter(str(path)) as book:
        merged.set_index(["site", "t"]).to_excel(book, sheet_name="merged")
        merged.set_index(["site", "t"]).to_excel(book, sheet_name="plain", merge_cells=False)
    assert_holds(reading.read(path, Layout(sheet="plain")), **merged)
    with pytest.raises(ValueError, match=r"which cells are merged.*'site'.*merge_cells=False"):
        reading.read(path, Layout(sheet="merged"))
