"""Timestamps on real calendars, and rows in the wrong order."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar

from kcipt_ci import discover
from kcipt_ci.data import timeline
from tests.helpers import read_series

N = 300
DAYS = pd.date_range("2001", periods=N)
ALL_DAYS = pd.date_range("2001", periods=6000)
TRADING = pd.bdate_range("2001", periods=N, freq=pd.offsets.CustomBusinessDay(calendar=USFederalHolidayCalendar()))


def read(stamps, **columns):
    frame = pd.DataFrame({"t": stamps, "v": np.arange(len(stamps)) % 7, **columns})
    return read_series(frame, "t", "run" if columns else None)


def with_offsets(freq):
    return [stamp.isoformat() for stamp in pd.date_range("2021-03-20", periods=N, freq=freq, tz="Europe/Berlin")]


CALENDARS = {
    "business days": pd.bdate_range("2001", periods=N),
    "holidays": TRADING,
    "Sunday to Thursday": pd.bdate_range("2001", periods=N, freq="C", weekmask="Sun Mon Tue Wed Thu"),
    **{f: pd.date_range("2001", periods=N, freq=f) for f in ("MS", "BMS", "BME", "QS", "SMS", "SME", "W", "2W", "10D")},
    "years": pd.date_range("1900", periods=N, freq="YS"),
    "1 and 16": ALL_DAYS[ALL_DAYS.day.isin([1, 16])],
    "dekads": ALL_DAYS[ALL_DAYS.day.isin([1, 11, 21])],
    "dekads' ends": ALL_DAYS[ALL_DAYS.day.isin([10, 20]) | ALL_DAYS.is_month_end],
    "eight days": ALL_DAYS[ALL_DAYS.day_of_year % 8 == 1],
    "sixteen days": ALL_DAYS[ALL_DAYS.day_of_year % 16 == 1],
    "hours with offsets": with_offsets("h"),
    "days with offsets": with_offsets("D"),
    "date objects": DAYS.date,
    "YYYYMMDD": DAYS.strftime("%Y%m%d").astype(int),
    "YYYYMM": pd.date_range("2001", periods=N, freq="MS").strftime("%Y%m").astype(int),
}


@pytest.mark.parametrize("stamps", CALENDARS.values(), ids=CALENDARS)
def test_a_calendar_is_regular_and_a_hole_in_it_is_a_gap(stamps):
    _, line, notes = read(stamps)
    assert not notes and (np.diff(line.steps) == 1).all() and len(line.steps) == len(stamps)
    _, line, notes = read(pd.Index(stamps).delete(range(100, 110)))
    assert np.flatnonzero(line.earlier(1) < 0).tolist() == [0, 100] and "1 gap." in notes[0]


def test_a_weekly_season_keeps_its_phase_over_holidays():
    assert ((read(TRADING)[1].clock - TRADING.day_of_week) % 5).nunique() == 1


def test_a_day_that_one_run_lacks_is_no_holiday():
    _, line, notes = read(TRADING.append(TRADING.delete(50)), run=np.repeat([0, 1], [N, N - 1]))
    assert np.flatnonzero(line.earlier(1) < 0).tolist() == [0, N, N + 50] and "1 gap." in notes[0]


def test_a_few_strays_are_gaps():
    stamps = pd.Series(pd.date_range("2001", periods=70_000, freq="10min"))
    stamps[[0, 500, 501, 9000]] += pd.Timedelta("3min")
    stamps[20_000.5] = stamps[20_000] + pd.Timedelta("4min")
    frame, line, notes = read(stamps.sort_index().to_numpy())
    kept = frame.index.to_numpy()
    last = line.earlier(1)
    assert "off its grid" in notes[0] and len(kept) > 69_990 and (last >= 0).sum() > 69_985
    assert (kept[last >= 0] - kept[last[last >= 0]] == np.timedelta64(10, "m")).all()


@pytest.mark.parametrize(
    "labels",
    [
        DAYS,
        DAYS.astype(str),
        DAYS.date,
        DAYS.strftime("%d.%m.%Y"),
        DAYS.strftime("%m/%d/%Y"),
        DAYS.strftime("%d %b %Y"),
        pd.period_range("1950", periods=N, freq="Q").astype(str),
        np.arange(1700, 2000),
        1950 + np.arange(N) / 4,
        1700 + np.arange(N) // 4,
    ],
)
@pytest.mark.parametrize("as_index", [True, False])
def test_newest_first_is_an_error(rng, labels, as_index):
    table = pd.DataFrame(rng.normal(size=(N, 2)))
    table = table.set_axis(labels) if as_index else table.assign(when=labels)
    with pytest.raises(ValueError, match="oldest first"):
        discover(table[::-1] if as_index else table[::-1].reset_index(drop=True), max_lag=1)


def test_labels_that_are_not_falling_times_count_the_rows(rng):
    table = pd.DataFrame({"stock": np.linspace(90, 3, N), "v": rng.normal(size=N)})
    for labels in (rng.permutation(N), [f"row {j}" for j in range(N)], DAYS.strftime("%d.%m.%Y")):
        assert read_series(table.set_axis(labels), None, None)[1].steps.tolist() == list(range(N))


def test_falling_row_numbers_are_only_a_doubt(rng):
    assert "newest first" in read_series(pd.DataFrame(rng.normal(size=(N, 2)))[::-1], None, None)[2][0]


def test_an_index_of_units_and_dates_gives_the_runs(rng):
    table = pd.DataFrame(rng.normal(size=(2 * N, 2)), pd.MultiIndex.from_product([["p", "q"], DAYS]))
    _, line, notes = read_series(table, None, None)
    assert np.flatnonzero(line.earlier(1) < 0).tolist() == [0, N] and not notes


@pytest.mark.parametrize(("steps", "places"), [(4, 2), (12, 2), (12, 8), (52, 2), (365.25, 3)])
def test_an_index_of_decimal_years_is_a_time_axis_with_gaps(rng, steps, places):
    kept = np.flatnonzero(rng.random(400) < 0.8)
    table = pd.DataFrame({"x": rng.normal(size=len(kept))}, (1950 + kept / steps).round(places))
    _, line, axis = timeline.read(table, None, None)
    assert (line.steps - line.steps[0] == kept - kept[0]).all() and axis.periods[-1] == pytest.approx(steps, abs=0.2)
