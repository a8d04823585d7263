"""Put a user's rows in time: which run each belongs to, and at which step."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import position
from kcipt_ci.data import calendar
from kcipt_ci.data.encoding import as_frame
from kcipt_ci.data.foreign import to_cells, to_pandas
from kcipt_ci.data.table import check_size
from kcipt_ci.exceptions import InputError

# A context needs this many rows per level on average. With fewer, removing the levels' means would remove most of the
# variation in the series.
LEAST_ROWS_A_LEVEL = 3


@dataclass(frozen=True)
class Timeline:
    """One entry for each row, with the rows sorted by run and then by time.

    Attributes
    ----------
    run, level
        Codes from 0 of the row's run, and of its level of the context. Without a context all are at level 0.
    steps, clock
        As in `calendar.Grid`.
    wanted
        Whether the row may be a target.
    """

    run: Array
    steps: Array
    clock: Array
    level: Array
    wanted: Array

    def earlier(self, lag: int) -> Array:
        """Return the row that lies `lag` steps before each in its run, or -1."""
        place = self.run * (np.ptp(self.steps) + lag + 1) + self.steps
        found = np.searchsorted(place, place - lag)
        return np.where(place[found] == place - lag, found, -1)

    def changes(self, series: Array) -> Array:
        """Return how often each of the `series`, which are rows, differs from its value one step earlier."""
        last = self.earlier(1)
        return np.asarray(np.sum(np.abs(series - series[:, last])[:, last >= 0] > 0, 1))


class Axis(NamedTuple):
    """Where a timeline came from.

    Attributes
    ----------
    columns
        The columns that serve as `time`, `runs`, `context` and `mask`, whether they were named or found.
    has_timestamps
        Whether the steps come from timestamps. Otherwise the rows were counted.
    strays
        The timestamps of the rows that lay off the grid, and were left out.
    wanted
        Whether each row may be a target, in the order in which the rows came.
    context
        Each row's level of the context as it came, in the order of the timeline.
    periods
        The lengths, in steps, of the calendar's cycles.
    """

    columns: Mapping[str, Hashable]
    has_timestamps: bool
    strays: pd.Index
    wanted: Array
    context: "pd.Series | None"
    periods: tuple[float, ...]

    @property
    def time(self) -> Hashable | None:
        return self.columns.get("time")

    @property
    def label(self) -> str:
        return _label(self.time)


def read(
    data: Any, time: Hashable | None, runs: Hashable | None, context: Hashable | None = None, mask: Any = None
) -> tuple[pd.DataFrame, Timeline, Axis]:
    """Return the variables, their timeline and its source. The columns that the arguments name are not variables."""
    frames, mask = as_frames(data), to_cells(mask)
    if any(set(frame.columns) != set(frames[0].columns) for frame in frames):
        raise ValueError("The runs have different columns. Give every run the same ones.")
    frame, names = pd.concat(frames), tuple(frames[0].columns)
    check_size(len(frame), 1)
    dated = [name for name, column in frame.items() if holds_dates(column) and name not in (runs, context)]
    named = {"time": dated[0] if time is None and len(dated) == 1 else time, "runs": runs, "context": context}
    if not isinstance(mask, list | tuple) and np.ndim(mask) == 0:  # a column's name, rather than the booleans
        named["mask"] = mask
    keys = {role: names[position(names, name, role)] for role, name in named.items() if name is not None}
    # Codes are multiplied by counts of rows and of steps, so they need 64 bits even where the default integer has 32.
    run = np.repeat(np.arange(len(frames), dtype=np.int64), list(map(len, frames)))
    if "runs" in keys:
        run = pd.factorize(run * len(frame) + _codes(frame[keys["runs"]], "runs"))[0]
    elif frame.index.nlevels > 1 and "time" not in keys and holds_dates(frame.index.get_level_values(-1)):
        run = pd.factorize(run * len(frame) + pd.factorize(frame.index.droplevel(-1))[0])[0]  # as in (unit, date)
    level = _levels(frame[keys["context"]]) if "context" in keys else np.zeros_like(run)
    wanted = _wanted(frame[keys["mask"]] if "mask" in keys else mask, frame)
    rows = np.argsort(run, kind="stable")
    labels = frame[keys["context"]].iloc[rows] if "context" in keys else None
    frame = frame.iloc[rows].set_index(keys["time"]) if "time" in keys else frame.iloc[rows]
    frame = frame.drop(columns=list(keys.values()), errors="ignore")
    run, grid = run[rows], _grid(frame.index, run[rows], keys.get("time"))
    counted = np.arange(len(run), dtype=np.int64) - np.searchsorted(run, run)
    steps, clock, strays, periods = grid or calendar.Grid(counted, counted, np.zeros(len(run), bool))
    timeline = Timeline(*(each[~strays] for each in (run, steps, clock, level[rows], wanted[rows])))
    labels = None if labels is None else labels[~strays]
    return frame[~strays], timeline, Axis(keys, grid is not None, frame.index[strays], wanted, labels, periods)


def as_frames(data: Any) -> list[pd.DataFrame]:
    """Return the table as a list of one, or each table of a list of runs."""
    data = [to_pandas(each) for each in data] if isinstance(data, list | tuple) else data
    return [as_frame(each) for each in data] if _is_list_of(data, 2) else [as_frame(data)]


def _is_list_of(data: Any, dimensions: int) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0 and np.ndim(data[0]) == dimensions


def holds_dates(column: pd.Series | pd.Index) -> bool:
    return types.infer_dtype(column) in ("datetime64", "datetime", "date", "period")


def _codes(column: pd.Series, argument: str) -> Array:
    if column.isna().any():
        raise ValueError(f"{argument}: column {column.name!r} has missing cells. Say where each row belongs.")
    return np.asarray(pd.factorize(column)[0])


def _levels(column: pd.Series) -> Array:
    level = _codes(column, "context")
    if (count := level.max() + 1) * LEAST_ROWS_A_LEVEL > len(level):
        raise InputError(
            f"context: column {column.name!r} has {count} different values in {len(level)} rows. With lags it must "
            "label units, sites or regimes. For a change with time, use trend=True or season=.",
            "trend",
            "season",
        )
    return level


def _wanted(mask: Any, frame: pd.DataFrame) -> Array:
    if mask is None:
        return np.ones(len(frame), bool)
    # A Series that has the table's own row labels is aligned by label. Any other mask is matched by position.
    labelled = isinstance(mask, pd.Series) and frame.index.is_unique and mask.index.is_unique
    if labelled and len(mask) == len(frame) and frame.index.isin(mask.index).all():
        mask = mask.reindex(frame.index)
    values = np.concatenate(mask) if _is_list_of(mask, 1) else np.asarray(mask)
    if values.shape != (len(frame),):
        raise ValueError(f"mask must have one boolean for each of the {len(frame)} rows; its shape is {values.shape}.")
    if not (valid := pd.Series(values).isin([0, 1, False, True])).all():
        raise ValueError(
            f"mask must hold only True (a target) and False, or 1 and 0; got {values[~valid].tolist()[0]!r}."
        )
    return values.astype(bool)


def _label(time: Hashable | None) -> str:
    return "The index" if time is None else f"Time column {time!r}"


def _grid(index: pd.Index, run: Array, time: Hashable | None) -> calendar.Grid | None:
    """Return where the rows lie in time, or None if the index holds no timestamps."""
    label, within = _label(time), np.diff(run) == 0
    if time is None and index.nlevels > 1 and holds_dates(index.get_level_values(-1)):
        index = index.get_level_values(-1)
    stamps = calendar.parse(index)
    if time is None and (stamps is None or types.is_numeric_dtype(stamps)):
        counts = (
            stamps is not None and not stamps.hasnans and (types.is_integer_dtype(stamps) or calendar.are_years(stamps))
        )
        if not counts or (np.diff(calendar.ticks(stamps))[within] <= 0).any():
            return None
    if stamps is None:
        other = index[pd.to_datetime(index.astype(str), format="ISO8601", errors="coerce", utc=True).isna().argmax()]
        raise InputError(
            f"{label} must hold numbers or ISO 8601 dates (2024-01-31); it holds {other!r}. "
            "Drop that row if it is no time, or convert the column with pandas.to_datetime, giving its format.",
            "time_format",
        )
    if stamps.hasnans:
        raise ValueError(f"{label} has missing timestamps. Fill them in, or drop those rows.")
    if (wrong := within & ((moves := np.diff(calendar.ticks(stamps))) <= 0)).any():
        at = int(wrong.argmax())
        fault = "repeats a timestamp" if moves[at] == 0 else "is not sorted"
        raise InputError(
            f"{label} {fault}: {index[at + 1]} follows {index[at]}. Sort the rows by time, oldest first, and keep one "
            "per timestamp, or, if they come from several runs or subjects, name that column (runs=).",
            "runs",
        )
    numbers_rows = time is None and types.is_integer_dtype(stamps) and np.ptp(calendar.ticks(stamps)) == len(stamps) - 1
    if numbers_rows and stamps.is_unique and (moves[within] > 1).any():
        return None  # the runs take turns
    return calendar.grid(_as_dates(stamps), run, label)


def _as_dates(stamps: pd.Index) -> pd.Index:
    """Read whole numbers as dates if all are valid as YYYYMMDD or YYYYMM, and they jump as such dates do."""
    if types.is_integer_dtype(stamps) and np.abs(np.diff(stamps)).max() > 60:
        for layout, scale in (("%Y%m%d", 10_000), ("%Y%m", 100)):
            if 1700 * scale < stamps.min() and stamps.max() < 2200 * scale:
                dates = calendar.to_dates(stamps.astype(str), layout)
                return stamps if dates is None else dates
    return stamps
