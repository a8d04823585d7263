"""Run the detectors of columns and rows that would mislead a search."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.table import LEAST_ROWS, Table
from kcipt_ci.detect import artefacts, copies, grouping, repeats
from kcipt_ci.exceptions import Kind

_NEARLY_EMPTY = 0.1  # share of cells present
_UNTESTABLE: tuple[Kind, ...] = ("empty", "constant")
_ADVICE = {
    "empty": f"Nearly empty, with under {LEAST_ROWS} values, so nothing can be learned: {{}}. Leave out such columns.",
    "constant": "Constant, and so independent of everything: {}. Leave out such columns to silence this warning.",
    "sparse": "Nearly empty, so tests will use few rows: {}. Leave out such columns, or fill them in.",
    "row id": "Looks like a row id or a time index: {}. Leave out such a column, unless it is a real variable.",
}


def screen(
    frame: pd.DataFrame, table: Table, exempt: int | None = None, *, ordered: bool = False, for_search: bool = False
) -> list[Finding]:
    """Return the findings about a `table`, which is the encoded `frame`.

    Column `exempt`, the context, is not reported if it looks like a row number. `ordered` says that the rows are known
    to be in time order, and turns off the checks for repeated and clustered rows. `for_search` is as in `grouping`.
    """
    faults: dict[Kind, list[int]] = defaultdict(list)
    for j, values in enumerate(table.values):
        present = values[~np.isnan(values)]
        if len(present) < LEAST_ROWS:
            faults["empty"].append(j)
        elif present.min() == present.max():
            faults["constant"].append(j)
        elif len(present) < _NEARLY_EMPTY * len(values):
            faults["sparse"].append(j)
        elif j != exempt and not table.categorical[j] and _counts_rows(present):
            faults["row id"].append(j)
    found = list(artefacts.find(frame, table))
    for kind, positions in faults.items():
        names = [table.names[j] for j in positions]
        correction = Correction(f"left {listing(names)} out of the search, as {kind}", untested=True)
        text = _ADVICE[kind].format(listing(names, 30))
        found.append(Finding(kind, text, names, ["drop"], correction if kind in _UNTESTABLE else None))
    usable = [j for j in range(len(table.names)) if not any(j in faults[kind] for kind in _UNTESTABLE)]
    counters = faults["row id"] + ([] if exempt is None or not _counts_rows(table.values[exempt]) else [exempt])
    found += copies.find(table, [j for j in usable if j not in faults["sparse"]])
    if not ordered:
        # If the context is a row number, a drift is expected and makes adjacent rows alike, so clusters are not sought.
        found += _of_rows(table, usable, counters, exempt not in counters, for_search=for_search)
    return found


def screen_rows(table: Table) -> list[Finding]:
    """Return the findings that bear on a single test of all the table's columns.

    No column is reported as a label of clusters: the test already tests it or conditions on it, so it does no harm.
    """
    return _of_rows(table, list(range(len(table.names))), [], by_label=False)


def _of_rows(
    table: Table,
    usable: list[int],
    counters: list[int],
    grouped: bool = True,
    by_label: bool = True,
    for_search: bool = False,
) -> list[Finding]:
    """Find repeated rows, or else clustered ones. Repeats look clustered too, and their finding is more exact.

    A search may be told to keep the repeats, so for it the distinct rows are still checked for clusters. Those have no
    correction, since it would lack the repeats' labels.
    """
    found = repeats.find(table, [j for j in usable if j not in counters])
    if table.clusters is not None or not grouped or (found and not for_search):
        return found
    if not (found and (fix := found[0].correction)):
        return grouping.find(table, usable, counters, by_label, for_search)
    distinct = replace(table, values=np.delete(table.values, list(fix.rows), 1))
    clustered = grouping.find(distinct, usable, counters, by_label, for_search)
    return found + [Finding(each.kind, each, each.columns, each.options) for each in clustered]


def _counts_rows(values: Array) -> bool:
    """Return whether the values look like row numbers: distinct whole numbers, sorted or nearly consecutive."""
    if len(values) < 2 * LEAST_ROWS or (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all() or np.ptp(values) < 1.1 * len(values))
