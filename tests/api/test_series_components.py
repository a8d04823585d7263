"""Trends, seasons and levels are found, removed and named, and what only looks like one is left alone."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from benchmarks.problems import autoregressive
from kcipt_ci import KCIPTWarning, check, datasets, discover, load
from kcipt_ci.api.discovery import record_of
from kcipt_ci.data import timeline
from kcipt_ci.data.components import Components
from kcipt_ci.data.encoding import as_table
from kcipt_ci.detect import stationarity
from tests.effect.helpers import is_near, kinds, quietly
from tests.helpers import corrections, cross, lagged, linked

T = np.arange(480)[:, None]
SHARED = {
    "trend": (12 * np.sin(T / 150 + np.arange(4) / 3), {"trend": True}, "a smooth trend"),
    "season": (2 * np.sin(T * np.pi / 6 + np.arange(4)), {"season": 12}, "a season of 12 steps"),
    "seasons": (2 * np.sin(T * 2 * np.pi / 30.44) + 3.0 * (T % 7 == 0), {"season": [7, 30.44]}, "a season of 30."),
    "shift": (4.0 * (T >= 200), {"context": "regime"}, "a level shift 200 steps after the start"),
    "units": (3 * np.sin(T // 20 * 7.0), {"context": "unit"}, "the level of each run"),
}
pytestmark = pytest.mark.filterwarnings("ignore:Confounding too rough.*'x'–'x' at lag 1.$")  # a flag that chance raises


def spoilt(rng, name):
    table = linked(rng) + SHARED[name][0]
    table.loc[rng.random(480) < 0.03, "x"] = np.nan
    return (table.assign(unit=T // 20), {"runs": "unit"}) if name == "units" else (table, {})


def parts_of(table, runs=None):
    frame, line, axis = timeline.read(table, None, runs)
    return stationarity.find(as_table(frame), line, Components(), {"context", "trend", "season"}, axis.periods)


@pytest.mark.parametrize("name", SHARED)
def test_a_shared_component_is_removed_and_named(rng, name, tmp_path):
    table, runs = spoilt(rng, name)
    found, words = discover(table, max_lag=2, alpha=0.002, **runs), f"Corrected: removed {SHARED[name][2]}"
    assert cross(found) == {("x", "y", 1)} and words in str(found) and not found.notes
    assert discover(table[table.columns[::-1]], max_lag=2, alpha=0.002, **runs).tests.equals(found.tests)
    found.save(tmp_path / "g.json")
    opened, effect = load(tmp_path / "g.json"), quietly(found.effect, "x", "y")
    assert words in str(opened) and is_near(effect, 0.4) and kinds(effect) == ["short runs"] * bool(runs)
    assert quietly(opened.effect, "x", "y", table).estimate == effect.estimate
    verdict = check(table, [(each, each, 1) for each in "xywv"] + [("x", "y", 1)], alpha=0.002, **runs)
    assert verdict and words in str(verdict)


@pytest.mark.parametrize("name", SHARED)
def test_its_option_removes_it_too(rng, name):
    table, runs = spoilt(rng, name)
    table = table.assign(regime=np.where(T[:, 0] >= 200, "new", "old")) if name == "shift" else table
    found = discover(table, max_lag=2, alpha=0.002, **runs, **SHARED[name][1])
    assert cross(found) == {("x", "y", 1)} and set(found.graph) == set("xywv") and not corrections(found)


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
@pytest.mark.parametrize("name", SHARED)
def test_an_option_that_is_off_wins(rng, name):
    table, runs = spoilt(rng, name)
    found = discover(table, max_lag=1, alpha=0.002, trend=False, season=False, context=False, **runs)
    assert corrections(found).keys() <= {"older lags"} and not (
        record_of(found).reading.trend or record_of(found).reading.season
    )


def test_a_season_that_is_left_out_of_the_option_is_warned_of(rng):
    with pytest.warns(KCIPTWarning) as caught:
        discover(spoilt(rng, "seasons")[0], max_lag=1, max_depth=0, season=7)
    assert any("A cycle of 30." in str(each.message) for each in caught)


def test_a_flag_of_working_days_is_not_told_to_pass_the_period_that_was_passed(rng):
    table = linked(rng).assign(work=1 * ((T % 7 < 5) & (rng.random((480, 1)) > 0.05)))
    assert not discover(table, max_lag=1, season=7, alpha=0.002).notes


def test_the_calendar_offers_a_year_of_which_there_are_only_two(rng):
    days = pd.date_range("2020", periods=730)
    table = autoregressive(rng, 730, [0.5] * 3) + 3 * np.sin(np.arange(730)[:, None] * 2 * np.pi / 365.25 + [0, 1, 2])
    assert list(parts_of(pd.DataFrame(table, days)).parts.seasons) == [365.25]
    weeks = pd.date_range("2020", periods=400, freq="B")
    table = autoregressive(rng, 400, [0.5] * 2) + 1.0 * (weeks.day_of_week.to_numpy()[:, None] == 0)
    assert list(parts_of(pd.DataFrame(table, weeks)).parts.seasons) == [5]


def test_a_shared_seasonal_spread_links_nothing(rng):
    table = rng.normal(size=(480, 3)) * np.exp(np.sin(T * np.pi / 6))
    assert not cross(discover(table, max_lag=1, same_time=True, season=12, alpha=0.002))


@pytest.mark.parametrize("runs", [None, "unit"])
@pytest.mark.simulation
def test_stationary_series_are_seldom_corrected(rng, runs):
    tables = (pd.DataFrame(autoregressive(rng, 480, [0, 0.5, 0.9, 0.97])) for _ in range(30))
    assert sum(bool(parts_of(each.assign(unit=T // 20) if runs else each, runs).notes) for each in tables) <= 3


def oscillations(rng):
    return lfilter([1], [1, -1.6, 0.9], rng.normal(size=(400, 3)), axis=0)


def slow_effect(rng):
    x, noise = autoregressive(rng, 400, [0.98, 0.3]).T
    return np.c_[x, noise + lfilter([0, 0.1], [1, -0.9], x)]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=(400, 3)).cumsum(0),
        lambda rng: datasets.henon_network(400, 3, rng=rng.integers(1000)).data,
        oscillations,
        slow_effect,
    ],
    ids=["walks", "chaos", "oscillations", "slow effect"],
)
@pytest.mark.simulation
def test_dynamics_are_seldom_taken_for_a_component(rng, draw):
    assert sum(bool(parts_of(pd.DataFrame(draw(rng))).notes) for _ in range(20)) <= 2


def test_a_lone_trend_stays_in_its_series(rng):
    table = linked(rng).assign(w=lambda table: table.w + T[:, 0] / 60)
    found = discover(table, max_lag=1, alpha=0.002)
    assert cross(found) == {("x", "y", 1)} and corrections(found)["trend"].columns == ("w",)
    assert "held the time fixed" in str(found)


@pytest.mark.parametrize("options", [{}, {"trend": True}])
def test_a_switch_beside_a_trend_keeps_its_effect(rng, options):
    t = np.arange(600)
    on = 1 * (rng.random(600) < 0.1 + 0.8 * t / 600)
    table = pd.DataFrame({"on": on, "sales": 2 * np.roll(on, 1) + t / 60 + rng.normal(size=600)})
    found = discover(table, max_lag=2, alpha=0.002, **options)
    effect = found.effect("on", "sales")
    assert lagged(found) == {("on", "sales", 1)} and is_near(effect, 2) and effect.high - effect.low < 0.6


@pytest.mark.parametrize("size", [1, 3, 8])
def test_a_switch_that_is_thrown_once_keeps_its_effect_and_is_warned_of(rng, size):
    table = linked(rng)[["x", "y"]].assign(law=1 * (T >= 300))
    with pytest.warns(KCIPTWarning) as caught:
        found = discover(table.assign(y=table.y + size * table.law), max_lag=1, alpha=0.01)
    assert ("few changes", ("law",)) in [(each.message.kind, each.message.columns) for each in caught]
    assert found.graph.has_edge("law", "y") and not corrections(found)
