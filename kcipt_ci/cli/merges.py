"""Give every cell of a merged range the value that the sheet shows for it. A workbook stores that only in the first."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first cell and of its last, from 0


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
