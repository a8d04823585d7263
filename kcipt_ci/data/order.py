"""Recognise rows that run newest first, which would reverse every arrow."""

import warnings

import numpy as np
import pandas as pd
from pandas.api import types

from kcipt_ci._utils.types import Array
from kcipt_ci.data import calendar

_LEAST_FALLS, _FALLS_PER_RISE = 2, 10


def check(frame: pd.DataFrame, run: Array) -> None:
    """Refuse rows without timestamps if dates or years, in the index or in a column, fall within each run."""
    labels = {"The index": frame.index.get_level_values(-1)}
    labels |= {f"Column {name!r}": pd.Index(column) for name, column in frame.items()}
    for label, values in labels.items():
        if (not types.is_numeric_dtype(values) or _counts_time(values.dropna().to_numpy(float))) and falls(values, run):
            raise ValueError(
                f"{label} looks like times that fall, so the rows may run newest first, which would reverse every "
                "arrow. Sort them by time, oldest first. If they are sorted already, name the timestamps (time=)."
            )


def falls(labels: pd.Index, run: Array) -> bool:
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
    dated = any(low >= 1500 * scale and high <= 2200 * scale for scale in (1, 100, 10_000))
    return bool(even and (dated or (whole and low > 1e8)))
