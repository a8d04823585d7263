"""Find faults in a series' time axis: rows that run newest first or are stacked, stray timestamps, and gaps."""

import warnings
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
from pandas.api import types

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.types import Array
from kcipt_ci.data import calendar
from kcipt_ci.data.timeline import Axis, Timeline

_LEAST_FALLS, _FALLS_PER_RISE = 2, 10


def find(frame: pd.DataFrame, timeline: Timeline, axis: Axis) -> Iterator[Finding]:
    """The arguments are as `timeline.read` returns them."""
    index, run, columns = frame.index, timeline.run, [] if axis.time is None else [axis.time]
    if axis.time is None and not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        yield from newest_first(frame, run)
    if not axis.has_timestamps:
        if pd.Series(run * len(run) + pd.factorize(index)[0]).duplicated().any():
            text = "The index repeats, as it does when runs are stacked. If they are, name their column with runs=."
            yield Finding("stacked runs", text, options=["runs"])
        if types.is_numeric_dtype(index) and _falls(index, run):
            yield Finding(
                "falling index",
                "The index falls. If the rows run newest first, every arrow is reversed: sort them, oldest first. "
                "If they are in that order, reset the index.",
            )
    if count := len(axis.strays):
        yield Finding(
            "off grid",
            f"{axis.label} has {count} timestamps off its grid, first {axis.strays[0]}. Those rows are left out, "
            "as gaps.",
            columns,
            correction=Correction(f"left out {count} rows whose timestamps are off the grid"),
        )
    if gaps := int(np.count_nonzero((np.diff(timeline.steps) > 1) & (np.diff(run) == 0))):
        yield Finding(
            "gaps",
            f"{axis.label} has {gaps} gap{'s' * (gaps > 1)}. A row is explained by its past only if none of its lags "
            "falls in a gap.",
            columns,
        )


def newest_first(frame: pd.DataFrame, run: Array) -> Iterator[Finding]:
    """Find dates or years, in the index or in a column, that fall within each run."""
    labels: list[tuple[str, list[Hashable], pd.Index]] = [("The index", [], frame.index.get_level_values(-1))]
    labels += [(f"Column {name!r}", [name], pd.Index(column)) for name, column in frame.items()]
    for label, columns, values in labels:
        is_time = not types.is_numeric_dtype(values) or _counts_time(values.dropna().to_numpy(float))
        if is_time and _falls(values, run):
            yield Finding(
                "newest first",
                f"{label} looks like times that fall, so the rows may run newest first, which would reverse every "
                "arrow. Sort them by time, oldest first. If they are sorted already, name the timestamps (time=).",
                columns,
                ["time"],
            )


def _falls(labels: pd.Index, run: Array) -> bool:
    """Return whether the labels are numbers or dates, in any common format, that fall within each run."""
    readings = [calendar.parse(labels)]
    if readings[0] is None:
        with warnings.catch_warnings(action="ignore"):
            text = labels.astype(str)
            layouts = {pd.tseries.api.guess_datetime_format(str(text[0]), dayfirst=first) for first in (False, True)}
            readings = [calendar.to_dates(text, layout) for layout in layouts - {None} or ("mixed", "%b-%y")]
    for stamps in readings:
        if stamps is not None and not types.is_bool_dtype(stamps):
            present = ~stamps.isna()
            moves = np.diff(calendar.ticks(stamps[present]))[np.diff(run[present]) == 0] if present.any() else []
            if np.sum(np.less(moves, 0)) >= max(_LEAST_FALLS, _FALLS_PER_RISE * np.sum(np.greater(moves, 0))):
                return True
    return False


def _counts_time(values: Array) -> bool:
    """Return whether the numbers look like evenly spaced times: years, YYYYMM, YYYYMMDD or seconds since 1970.

    Years may have fractions, as in 2020.25.
    """
    if not len(values) or not np.isfinite(values).all():
        return False
    low, high, whole = values.min(), values.max(), not (values % 1).any()
    gaps = np.diff(np.unique(values))
    even = len(gaps) > 0 and np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.1) > 0.6
    dated = any(low >= calendar.FIRST_YEAR * scale and high <= calendar.LAST_YEAR * scale for scale in (1, 100, 10_000))
    return bool(even and (dated or (whole and low > 1e8)))
