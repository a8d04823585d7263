"""Turn rows in time order into lagged copies that never reach across a gap or from one run into another."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy.ndimage import uniform_filter1d

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing, position
from kcipt_ci.data.encoding import as_frame
from kcipt_ci.data.table import MOST_COLUMNS, Table

_LEAST_ROWS = 30  # with all their lags: fewer cannot show even one link
_JITTER = 0.05  # of a step: how far a timestamp may lie off the grid
_AUTOCORRELATED = 0.5
_DRIFT_ROWS = 25


def read(data: Any, time: Hashable | None, runs: Hashable | None) -> tuple[pd.DataFrame, Array, list[str]]:
    """Return the variables, whether each row directly follows the one before it, and messages."""
    if isinstance(data, list | tuple) and len(data) and np.ndim(data[0]) == 2:
        frames = [as_frame(run) for run in data]
        if any(set(frame.columns) != set(frames[0].columns) for frame in frames):
            raise ValueError("The runs have different columns. Give every run the same ones.")
    else:
        frames = [as_frame(data)]
    if runs is not None:
        key = frames[0].columns[position(tuple(frames[0].columns), runs, "runs")]
        if any(frame[key].isna().any() for frame in frames):
            raise ValueError(f"runs: column {key!r} has missing cells. Say which run each row belongs to.")
        frames = [run.drop(columns=[key]) for f in frames for _, run in f.groupby(key, sort=False, observed=True)]
    dated = [name for name, column in frames[0].items() if types.is_datetime64_any_dtype(column)]
    if time is not None or len(dated) == 1:
        time = dated[0] if time is None else frames[0].columns[position(tuple(frames[0].columns), time, "time")]
        frames = [frame.set_index(time) for frame in frames]
    label = "The index" if time is None else f"Time column {time!r}"
    steps = [_steps(frame.index, label, time is not None) for frame in frames]
    follows, notes = _follows(steps, [frame.index for frame in frames], label), []
    if gaps := np.count_nonzero(~follows) - len(frames):
        notes.append(
            f"{label} has {gaps} gaps. No lag reaches across one, so the rows just after them are not targets."
        )
    if time is None and any(not frame.index.is_unique for frame in frames):
        notes.append("The index repeats, as it does when runs are stacked. If they are, name their column with runs=.")
    return pd.concat(frames), follows, notes


def _steps(index: pd.Index, label: str, named: bool) -> Array:
    """Return the differences between successive timestamps. An index that is not clearly time counts the rows."""
    if not named and not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        counts = types.is_integer_dtype(index) and index.is_monotonic_increasing and index.is_unique
        return np.diff(index.to_numpy(float)) if counts else np.ones(max(len(index) - 1, 0))
    if index.hasnans:
        raise ValueError(f"{label} has missing timestamps. Fill them in, or drop those rows.")
    steps = np.diff(_ticks(index, label)).astype(float)
    if (steps <= 0).any():
        at = int((steps <= 0).argmax())
        fault = "repeats a timestamp" if steps[at] == 0 else "is not sorted"
        raise ValueError(
            f"{label} {fault}: {index[at + 1]} follows {index[at]}. Sort the rows by time and keep one per timestamp, "
            "or, if they come from several runs or subjects, name that column (runs=)."
        )
    return steps


def _ticks(index: pd.Index, label: str) -> Array:
    if types.is_numeric_dtype(index):
        return np.asarray(index)
    if isinstance(index, pd.PeriodIndex):
        return np.asarray(index.asi8)
    if isinstance(index, pd.TimedeltaIndex):
        return np.asarray(index.total_seconds())
    try:
        dates = pd.DatetimeIndex(
            index if isinstance(index, pd.DatetimeIndex) else pd.to_datetime(index, format="ISO8601")
        )
    except (ValueError, TypeError):
        raise ValueError(
            f"{label} must hold numbers or ISO 8601 dates (2024-01-31); it starts with {index[0]!r}. "
            "Convert it with pandas.to_datetime, giving its format."
        ) from None
    if len(set(dates.time)) == 1:  # calendar steps, which vary in length
        if dates.day.nunique() == 1 or dates.is_month_end.all():
            return np.asarray((12 * dates.year + dates.month) * 30.0 * 86400)
        dates = dates.tz_localize(None)
    return np.asarray((dates - dates[0]).total_seconds())


def _follows(steps: list[Array], stamps: list[pd.Index], label: str) -> Array:
    every = np.concatenate(steps)
    usual = np.quantile(every, 0.5, method="lower") if len(every) else 1.0
    follows = []
    for run, index in zip(steps, stamps, strict=True):
        multiples = np.maximum(np.rint(run / usual), 1)
        if (off := np.abs(run / usual - multiples) > _JITTER).any():
            at = int(off.argmax())
            raise ValueError(
                f"{label} is irregular: from {index[at]} to {index[at + 1]} is {run[at] / usual:.3g} times the usual "
                "step. A lag needs equal steps, so resample the series first."
            )
        follows.append(np.concatenate([[False], multiples == 1])[: len(index)])
    return np.concatenate(follows)


def lagged(table: Table, follows: Array, max_lag: int) -> Table:
    """Return the table's columns at lag 0, then at lag 1 and so on, for the rows that have all their lags."""
    if (width := len(table.names) * (max_lag + 1)) > MOST_COLUMNS:
        raise ValueError(f"max_lag={max_lag} makes {width:,} columns, and the limit is {MOST_COLUMNS:,}. Lower it.")
    rows = np.arange(len(follows))
    rows = rows[rows - np.maximum.accumulate(np.where(follows, 0, rows)) >= max_lag]
    if len(rows) < _LEAST_ROWS:
        raise ValueError(
            f"The series is too short for max_lag={max_lag}: only {len(rows)} rows have all their lags without a gap, "
            f"and {_LEAST_ROWS} are needed. Lower max_lag, or give longer runs."
        )
    names = tuple((name, lag) for lag in range(max_lag + 1) for name in table.names)
    values = np.concatenate([table.values[:, rows - lag] for lag in range(max_lag + 1)])
    return Table(names, values, table.categorical * (max_lag + 1))


def autocorrelation_notes(table: Table, context: int | None) -> list[str]:
    """Warn of rows that look like a time series. A column that is merely sorted does no harm, nor does a slow drift
    if there is a `context` column to explain it.
    """
    names = []
    for j, column in enumerate(table.values):
        values = column[~np.isnan(column)]
        steps = np.diff(values)
        if j != context and not table.categorical[j] and (steps > 0).any() and (steps < 0).any():
            ranks = pd.Series(values).rank().to_numpy()
            ranks = ranks - (ranks.mean() if context is None else uniform_filter1d(ranks, _DRIFT_ROWS))
            if abs(ranks[1:] @ ranks[:-1]) > (ranks @ ranks) * max(_AUTOCORRELATED, 4 / len(ranks) ** 0.5):
                names.append(table.names[j])
    advice = (
        f"Strongly autocorrelated from row to row: {listing(names)}. If the rows are a time series, pass max_lag= "
        "or serial=True, or p-values will be too small. If they are only sorted or grouped, ignore this."
    )
    return [advice] if names else []
