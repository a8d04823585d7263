"""Warnings about columns that would mislead a search."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.table import LEAST_ROWS, Table

_NEARLY_EMPTY = 0.1  # share of cells present
_GLANCE = 200  # rows compared before a pair of columns is compared in full


def screen(table: Table, exempt: int | None = None, *, ordered: bool = False) -> tuple[list[int], list[str]]:
    """Return the columns that hold nothing to test, and messages.

    Column `exempt` may count the rows. With `ordered` the rows are known to follow each other in time.
    """
    faults: dict[str, list[int]] = defaultdict(list)
    for j, values in enumerate(table.values):
        present = values[~np.isnan(values)]
        if len(present) < LEAST_ROWS:
            faults["empty"].append(j)
        elif present.min() == present.max():
            faults["constant"].append(j)
        elif len(present) < _NEARLY_EMPTY * len(values):
            faults["sparse"].append(j)
        elif j != exempt and not table.categorical[j] and _counts_rows(present):
            faults["id"].append(j)
    advice = {
        "empty": f"Nearly empty, with under {LEAST_ROWS} values, so nothing can be learned: {{}}. Leave out.",
        "constant": "Constant, and so independent of everything: {}. Leave out to silence this warning.",
        "sparse": "Nearly empty, so tests will use few rows: {}. Leave out or fill in.",
        "id": "Looks like a row id or a time index: {}. Leave out, unless it is a real variable.",
    }
    messages = [advice[fault].format(listing((table.names[j] for j in found), 30)) for fault, found in faults.items()]
    blank = sorted(faults["empty"] + faults["constant"])
    messages += [
        f"Columns {table.names[i]!r} and {table.names[j]!r} are copies of each other, up to a monotone map or a "
        "renaming of levels. Given one, the other is independent of everything, which hides true edges. Keep one."
        for i, j in _copies(table, [j for j in range(len(table.names)) if j not in blank])
    ]
    return blank, [*table.notes, *messages]


def _counts_rows(values: Array) -> bool:
    """Whole numbers, all different, that are sorted or leave hardly a gap."""
    if len(values) < 2 * LEAST_ROWS or (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all() or np.ptp(values) < 1.1 * len(values))


def _copies(table: Table, positions: list[int]) -> Iterator[tuple[int, int]]:
    present = ~np.isnan(table.values)
    for i, j in combinations(positions, 2):
        as_codes = table.categorical[i] or table.categorical[j]
        for rows in (slice(_GLANCE), slice(None)):
            both = present[i, rows] & present[j, rows]
            a, b = table.values[i, rows][both], table.values[j, rows][both]
            if not _matched(a, b, as_codes):
                break
        else:
            if len(a) >= 2 * LEAST_ROWS and np.ptp(a) and np.ptp(b):
                yield i, j


def _matched(a: Array, b: Array, as_codes: bool) -> bool:
    order = a.argsort()
    rise, change = np.diff(a[order]) > 0, np.diff(b[order])
    if change[~rise].any():
        return False
    if as_codes:
        return bool(len(np.unique(b)) == min(len(b), rise.sum() + 1))
    return bool((change[rise] > 0).all() or (change[rise] < 0).all())
