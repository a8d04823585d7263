"""Lagged copies of a table's columns, which never reach into a gap or from one run into another."""

from collections.abc import Sequence

import numpy as np

from kcipt_ci.data.table import MOST_COLUMNS, Table
from kcipt_ci.data.timeline import Timeline
from kcipt_ci.exceptions import InputError

_LEAST_ROWS = 30  # the fewest rows that must have all their lags. With fewer, not even one link could be detected


def check_width(columns: int, lags: int) -> None:
    if (width := columns * (lags + 1)) > MOST_COLUMNS:
        raise InputError(
            f"{lags} lags of {columns} columns make {width:,}, and the limit is {MOST_COLUMNS:,}. "
            "Lower max_lag, or list only the lags that matter (lags=).",
            "max_lag",
            "lags",
        )


def lagged(table: Table, timeline: Timeline, lags: Sequence[int], copied: Sequence[int], nuisance: Table) -> Table:
    """Return the columns at lag 0, at each of the `copied` lags, and then the `nuisance` columns.

    A row is kept if the mask allows it and none of its `lags` falls in a gap or before its run. The other `copied`
    lags remove no rows, so their columns may have missing cells.
    """
    blocks = (0, *copied)
    sources = np.array([timeline.earlier(lag) for lag in blocks])
    rows = np.flatnonzero(timeline.wanted & (sources[np.isin(blocks, lags)] >= 0).all(0))
    if len(rows) < _LEAST_ROWS:
        asked = f"max_lag={lags[-1]}" if lags[-1] == len(lags) else f"lags={list(lags)}"
        masked = not timeline.wanted.all()
        raise ValueError(
            f"The series is too short for {asked}: only {len(rows)} rows{' in the mask' * masked} have all their lags "
            f"without a gap, and {_LEAST_ROWS} are needed. Use shorter lags, or give longer runs"
            f"{' or a wider mask' * masked}."
        )
    copies = [np.where(source >= 0, table.values[:, source], np.nan) for source in sources[:, rows]]
    return Table(
        (*((name, lag) for lag in blocks for name in table.names), *nuisance.names),
        np.concatenate([*copies, nuisance.values[:, rows]]),
        table.categorical * len(blocks) + nuisance.categorical,
    )
