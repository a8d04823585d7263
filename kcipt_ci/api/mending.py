"""Correct the cells and the rows that would mislead a search or an effect, or refuse them."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.types import Array
from kcipt_ci.api.spec import Spec
from kcipt_ci.data import clusters
from kcipt_ci.data.encoding import as_table
from kcipt_ci.data.table import Table
from kcipt_ci.detect import outcomes
from kcipt_ci.detect.screening import screen
from kcipt_ci.exceptions import InputError


class Mended(NamedTuple):
    """The corrected `frame` and its encoded `table`, the position of each row in the user's table, and the findings."""

    frame: pd.DataFrame
    table: Table
    rows: Array
    notes: list[Finding]


def mend(
    frame: pd.DataFrame, categorical: list[Hashable], spec: Spec, labels: Array | None = None, exempt: int | None = None
) -> Mended:
    """Apply the corrections kind by kind, and screen the table again after each, since one fault can hide another.

    `labels` are the codes of the clusters that the user gave, and `exempt` is as for `screen`.
    """

    def screened() -> tuple[Table, list[Finding]]:
        table = replace(as_table(frame, categorical), clusters=labels)
        return table, screen(frame, table, exempt, ordered=spec.lagged or spec.test.serial, for_search=True)

    rows, done, (table, notes) = np.arange(len(frame)), list[Finding](), screened()
    for kind in (kind for kind in outcomes.MENDED if kind not in spec.taken_as_is):
        if not (found := [each for each in notes if each.kind == kind]):
            continue
        kept, frame = np.ones(len(frame), bool), frame.copy()
        way_out = f"If the table is right as it stands, pass as_is={kind!r} to discover or check."
        for finding in found:
            fix = finding.correction
            # A series cannot lose a row, and the split method has no null for clusters.
            if fix is None or (fix.rows and spec.lagged) or (fix.clusters is not None and spec.test.method == "split"):
                raise InputError(f"{finding} {way_out}", *finding.options, "as_is")
            for j in map(table.names.index, finding.columns if fix.cells else ()):
                frame.isetitem(j, _replaced(frame.iloc[:, j], None if table.categorical[j] else table.values[j], fix))
            kept[list(fix.rows)], labels = False, labels if fix.clusters is None else fix.clusters
            text = f"Corrected: {fix.text}. {way_out}"
            done.append(Finding(kind, text, finding.columns, ["as_is"], Correction(fix.text)))
        frame, rows, labels = frame[kept], rows[kept], None if labels is None else clusters.codes(labels[kept])
        table, notes = screened()
    return Mended(frame, table, rows, done + [each for each in notes if each.kind not in outcomes.MENDED])


def _replaced(cells: pd.Series, numbers: Array | None, fix: Correction) -> pd.Series:
    """A column of numbers is matched by its `numbers`, since its cells may be text or have single precision."""
    for old, new in fix.cells.items():
        cells = cells.mask(cells.isin([old]), new) if numbers is None else cells.mask(numbers == old)
    return cells
