"""Timestamps as whole steps of a calendar: equal durations, business days, months, or parts of a month or a year."""

import datetime
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import rounding
from kcipt_ci.exceptions import InputError

_JITTER = 0.05  # of a step: how far a timestamp may lie off the grid
_MOST_STRAYS = 0.01  # share of the timestamps that may lie further off
_MOST_HOLIDAYS = 0.1  # if more than this share of the weekdays are missing, they count as gaps and not as holidays
_LONGEST_CLOSURE = 5  # the most consecutive weekdays that can be holidays
_LEAST_WEEKDAYS = 10  # with fewer rows, the weekends could be absent by chance
FIRST_YEAR, LAST_YEAR, _YEAR = 1500, 2200, 365.25
_STEPS_IN_A_YEAR = (4, 12, 24, 52, _YEAR / 7, 365, _YEAR)  # of decimal years that may have been rounded
_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)?\s*(?:Z|[+-]\d\d(?::?\d\d)?)$")  # from UTC, after a time of day


class Grid(NamedTuple):
    """Where each row lies in time.

    Attributes
    ----------
    steps
        Each row's time in the steps that lags are measured in. Holidays are not counted.
    clock
        Each row's time with the holidays counted, as trends and seasons need it.
    strays
        Marks the rows that lie off the grid.
    periods
        The lengths on the clock of a day, a week and a year, as far as the timestamps tell them.
    """

    steps: Array
    clock: Array
    strays: Array
    periods: tuple[float, ...] = ()


def parse(index: pd.Index) -> pd.Index | None:
    """Return the index as numbers, dates, periods or durations, or None if it holds none of them."""
    if index.nlevels > 1:
        return None
    if not _is_parsed(index):
        index = pd.Index(index.astype(object)).infer_objects()
    if _is_parsed(index):
        return index
    if types.infer_dtype(index) == "decimal":
        return index.astype(float)
    if not all(isinstance(stamp, str | datetime.date) for stamp in index.dropna()):
        return None
    return to_dates(index, "ISO8601")


def _is_parsed(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex) or types.is_numeric_dtype(index)


def to_dates(stamps: pd.Index, layout: str) -> pd.DatetimeIndex | None:
    """Parse dates in the format `layout`, or return None if they do not follow it.

    Dates with a UTC offset are converted to UTC, unless all have the same local time of day. Those keep their local
    time, so that daylight saving time does not make their steps unequal.
    """
    try:
        dates = pd.DatetimeIndex(pd.to_datetime(stamps, format=layout, utc=True))
    except (ValueError, TypeError):
        return None
    local = [_OFFSET.sub(r"\1", str(stamp)) for stamp in stamps]
    wall = pd.DatetimeIndex(pd.to_datetime(local, format=layout.removesuffix("%z").strip(), errors="coerce", utc=True))
    return (wall if not wall.hasnans and len(set(wall.time)) == 1 else dates).tz_localize(None)


def ticks(stamps: pd.Index) -> Array:
    """Return parsed timestamps as numbers that rise with time."""
    if isinstance(stamps, pd.PeriodIndex):
        return np.asarray(stamps.asi8 - stamps.asi8.min(), float)
    if isinstance(stamps, pd.DatetimeIndex) and stamps.max().year - stamps.min().year > 290:
        stamps = stamps.as_unit("us")  # a difference in nanoseconds overflows at 292 years
    if isinstance(stamps, pd.DatetimeIndex | pd.TimedeltaIndex):
        return np.asarray((stamps - stamps.min()).total_seconds())
    values = stamps.to_numpy()
    if values.dtype.kind == "i":  # the span of narrow integers may not fit their type
        values = values.astype(np.int64)
    return np.asarray(values - values.min(), float)


def grid(stamps: pd.Index, run: Array, label: str) -> Grid:
    """Fit the calendar that leaves the fewest gaps and strays. The rows are sorted by `run`, and then by time."""
    within = np.diff(run) == 0
    fits = [_fit(each, within) for each in _readings(stamps)]

    def faults(fit: Grid) -> tuple[Any, ...]:
        return fit.strays.mean() > _MOST_STRAYS, fit.strays.sum() + np.sum(np.diff(fit.steps)[within] != 1)

    best = min(fits, key=faults)
    if best.strays.mean() > _MOST_STRAYS:
        at, gaps = int(fits[0].strays.argmax()), np.diff(ticks(stamps))
        raise InputError(
            f"{label} is irregular: from {stamps[at - 1]} to {stamps[at]} is {gaps[at - 1] / _usual(gaps[within]):.3g} "
            f"times the usual step, and {best.strays.sum()} timestamps lie off the grid. A lag needs equal steps, so "
            "resample the series first, or, if the rows come from several runs or subjects, name that column (runs=).",
            "runs",
        )
    if (weekdays := _weekdays(stamps)) is not None and _has_only_holidays(weekdays, within):
        # A day on which any run has a row is no holiday, so a run that lacks it has a gap.
        days, day = np.unique(weekdays, return_inverse=True)
        steps = np.cumsum(np.r_[0, np.where(np.diff(days) > _LONGEST_CLOSURE + 1, np.diff(days), 1)])
        best = Grid(steps[day], weekdays, np.zeros(len(run), bool))
    return best._replace(periods=_periods(stamps, best.clock, within & ~best.strays[1:] & ~best.strays[:-1]))


def are_years(stamps: pd.Index) -> bool:
    """Return whether these are numbers that can be years, with or without fractions."""
    return bool(types.is_numeric_dtype(stamps) and stamps.min() >= FIRST_YEAR and stamps.max() <= LAST_YEAR)


def _periods(stamps: pd.Index, clock: Array, pairs: Array) -> tuple[float, ...]:
    """`pairs` marks the adjacent rows from which the length of a step is measured."""
    stamps = stamps.to_timestamp() if isinstance(stamps, pd.PeriodIndex) else stamps
    if not pairs.any() or (types.is_numeric_dtype(stamps) and not are_years(stamps)):
        return ()
    days = np.diff(ticks(stamps))[pairs] * (_YEAR if types.is_numeric_dtype(stamps) else 1 / 86400)
    lengths = days / np.diff(clock)[pairs].clip(1)
    periods = np.array([1, 7, _YEAR]) * np.diff(clock)[pairs].sum() / days.sum()
    # Months and business days differ in length, and yet a whole number of them make a year or a week.
    is_whole = np.abs(periods - periods.round()) < (0.12 if np.ptp(lengths) > 1e-6 * lengths.max() else 1e-6)
    return tuple(each for each in np.where(is_whole, periods.round(), periods.round(4)).tolist() if each >= 2)


def _usual(gaps: Array) -> float:
    return float(np.quantile(gaps[gaps > 0], 0.5, method="lower")) if (gaps > 0).any() else 1.0


def _fit(times: Array, within: Array) -> Grid:
    """Place the times on a grid of equal steps. `within` says which pairs of adjacent rows belong to one run.

    Each row is measured from the last row that was on the grid. So one stray timestamp does not put the later ones off
    the grid, and a clock may drift slowly.
    """
    usual = _usual(np.diff(times)[within])
    places, starts = np.asarray(times / usual, float), np.r_[True, ~within]
    gaps = np.diff(places, prepend=places[0])
    moves, strays = np.rint(gaps), np.zeros(len(times), bool)

    def is_whole(gap: Any) -> Any:
        return np.abs(gap - np.maximum(np.rint(gap), 1)) <= _JITTER

    settled = -1
    for row in np.flatnonzero(~is_whole(gaps) & ~starts).tolist():
        if row <= settled:
            continue
        after = row + 1 < len(times) and not starts[row + 1]
        strays[row], moves[row] = True, 0
        if after:  # the next row is back on the grid, or else starts a new one after a gap
            gap, settled = places[row + 1] - places[row - 1], row + 1
            moves[row + 1] = np.rint(gap) if is_whole(gap) else max(np.rint(gap), 2)
    steps = np.cumsum(moves).astype(np.int64)
    return Grid(steps, steps, strays)


def _readings(stamps: pd.Index) -> Iterator[Array]:
    """Yield the timestamps as numbers on each calendar that they may follow."""
    yield ticks(stamps)
    if types.is_float_dtype(stamps) and are_years(stamps):
        years = stamps.to_numpy(float)
        for count in _STEPS_IN_A_YEAR:
            places = years * count - np.angle(np.exp(2j * np.pi * years * count).sum()) / (2 * np.pi)
            if np.ptp(places - places.round()) <= rounding(years) * count + _JITTER < 0.7:
                yield places.round()
    if not isinstance(stamps, pd.DatetimeIndex):
        return
    wall = stamps.tz_localize(None)
    yield ticks(wall)  # days are equal on the wall clock, when daylight saving time begins or ends
    if (weekdays := _weekdays(stamps)) is not None:
        yield weekdays
    day, month = wall.day.to_numpy(), (12 * wall.year + wall.month).to_numpy()
    days = _usual(np.diff(ticks(wall))) / 86400
    if days >= 27:  # monthly data may be stamped on any day of the month, such as its last business day
        yield month
    elif 13 <= days <= 17:  # half months, stamped at their starts (1 and 15) or later (1 and 16, 15 and the last)
        yield from (2 * month + (day >= 15), 2 * month + (day >= 16))
    elif 9 <= days <= 11:  # dekads: ten-day periods, three to a month, of which the third runs to the month's end
        yield 3 * month + np.minimum((day - 1) // 10, 2)
    if 2 <= days < 27 and days % 1 == 0:  # composites that start afresh each year, as MODIS's of 8 and 16 days do
        yield np.ceil(365 / days) * wall.year.to_numpy() + (wall.day_of_year.to_numpy() - 1) / days


def _weekdays(stamps: pd.Index) -> Array | None:
    """Return each stamp as a count of business days, or None unless the stamps are days that skip a weekend.

    The weekend may be any one or two days of the week.
    """
    if isinstance(stamps, pd.PeriodIndex) and stamps.freqstr == "D":
        stamps = stamps.to_timestamp()
    if not isinstance(stamps, pd.DatetimeIndex) or len(stamps) < _LEAST_WEEKDAYS:
        return None
    days = stamps.tz_localize(None).to_numpy().astype("datetime64[D]")
    worked = np.isin(range(7), stamps.day_of_week)
    if not 5 <= worked.sum() <= 6 or np.mean(np.diff(days).astype(int) == 0) > _MOST_STRAYS:
        return None
    return np.asarray(np.busday_count(days.min(), days, weekmask=worked.tolist()))


def _has_only_holidays(weekdays: Array, within: Array) -> bool:
    gaps = np.diff(weekdays)[within]
    short = gaps[gaps <= _LONGEST_CLOSURE + 1]
    return bool(len(short) and gaps.min() > 0 and np.sum(short - 1) <= _MOST_HOLIDAYS * np.sum(short))
