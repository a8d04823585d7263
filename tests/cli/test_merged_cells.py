"""A merged cell holds its value in every row and column that it covers."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

from kcipt_ci import KCIPTWarning
from kcipt_ci.cli import reading
from kcipt_ci.record.reading import Layout


@pytest.fixture(params=["t.xlsx", "t.xls"])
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


def test_an_ods_warns_only_if_it_has_merged_cells(tmp_path):
    table, path = pd.DataFrame({"site": list("AABB"), "t": [1, 2, 1, 2], "x": [1, None, 3, 4]}), tmp_path / "t.ods"
    table.to_excel(str(path), index=False)
    assert reading.read(path, Layout()).x.count() == 3
    table.set_index(["site", "t"]).to_excel(str(path))
    with pytest.warns(KCIPTWarning, match=r"merged cells.*'site'.*\.xlsx"):
        reading.read(path, Layout())
