"""Divide the rows into cells of near neighbours, as a k-d tree does."""

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array

_CATEGORY_SCALE = 1e6  # wider than any coordinate, so that cells part categories first
_WIDER = 1.0001  # a coordinate must beat an earlier one by this factor, so that rounding never chooses between them


def coordinates(points: Array, codes: Array) -> Array:
    """Return the numbers and the categories' codes as `partition` takes them."""
    return np.ascontiguousarray(np.concatenate([codes * _CATEGORY_SCALE, points]), float)


@compiled("f8[:], i8[:], i8, i8, f8, b1")
def _gather(values: Array, rows: Array, low: int, high: int, pivot: float, equal_too: bool) -> int:
    """Move the values below the pivot, with their rows, to the start of a range, and return where they end."""
    end = np.uint64(low)
    for i in range(np.uint64(low), np.uint64(high)):
        value, row = values[i], rows[i]
        values[i], rows[i] = values[end], rows[end]
        values[end], rows[end] = value, row
        end += np.uint64((value < pivot) | (equal_too & (value == pivot)))
    return np.int64(end)  # type: ignore[return-value]


@compiled("f8[:, :], i8[:], i8, i8")
def partition(points: Array, rows: Array, most: int, least: int) -> Array:
    """Reorder `rows` into cells of up to `most`, and return where the cells start and the last ends.

    Rows are halved along the coordinate in which they vary most. A cut moves to the nearer end of a run of equal
    values, unless that leaves a cell below `least`. The order of `rows` breaks other ties.
    """
    values, bounds, ends = np.zeros(len(rows)), np.zeros(len(rows) + 1, np.int64), np.empty(len(rows) + 1, np.int64)
    cells, depth, ends[0] = 0, 0, len(rows)
    while depth >= 0:
        start, end = bounds[cells], ends[depth]
        if end - start <= most:
            cells, depth = cells + 1, depth - 1
            bounds[cells] = end
            continue
        widest, spread, own = -1, 0.0, rows[start:end]
        for j in range(len(points)):
            total = squares = 0.0
            for row in own:
                offset = points[j, np.uint64(row)] - points[j, own[0]]
                total += offset
                squares += offset * offset
            if squares - total * total / len(own) > spread * _WIDER:
                widest, spread = j, squares - total * total / len(own)
        needed = (end - start + most - 1) // most
        cut = start + (end - start) * (needed // 2) // needed  # so that cells end up nearly full
        if widest >= 0:
            for i in range(start, end):
                values[i] = points[widest, rows[i]]
            low, high = start, end
            while True:  # Hoare's selection, until [below, above) are the values equal to that at the cut
                pivot = values[(low + high) // 2]
                below = _gather(values, rows, low, high, pivot, False)
                above = below if cut < below else _gather(values, rows, below, high, pivot, True)
                if below <= cut < above:
                    break
                low, high = (low, below) if cut < below else (above, high)
            if below - start >= least and (cut - below <= above - cut or end - above < least):
                cut = below
            elif end - above >= least:
                cut = above
        depth += 1
        ends[depth] = cut
    return bounds[: cells + 1]
