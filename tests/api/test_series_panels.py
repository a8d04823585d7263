"""Panels whose units take turns in the rows, whose columns do not vary within units, or whose runs are short."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from kcipt_ci import KCIPTWarning, discover
from kcipt_ci.data import components, timeline
from kcipt_ci.data.autoregression import centred
from kcipt_ci.data.components import Components
from kcipt_ci.data.encoding import as_table
from kcipt_ci.detect import interleaving, stationarity
from tests.helpers import corrections, lagged

ROWS = np.arange(600)
LINKS = {("x", "x", 1), ("y", "y", 1), ("x", "y", 1)}
TURNS = {
    "two": ROWS % 2,
    "five": ROWS % 5,
    "many": ROWS % 40,
    "uneven": np.random.default_rng(1).integers(5, size=600),
    "unequal": np.random.default_rng(1).choice(2, 600, p=[0.85, 0.15]),
}


def series(rng, n):
    x, noise = lfilter([1], [1, -0.5], rng.normal(size=(2, n)))
    return np.c_[x, noise + lfilter([0, 0.6], [1, -0.5], x)]


def panel(rng, site, draw=series):
    values = np.zeros((len(site), 2))
    for each in np.unique(site):
        values[site == each] = draw(rng, np.sum(site == each)) + 2 * rng.normal(size=2)
    return pd.DataFrame(values, columns=["x", "y"]).assign(site=site)


def looks_like_a_panel(table):
    frame, line, _ = timeline.read(table, None, None, "site")
    return bool(interleaving.find(as_table(frame), line, "site"))


@pytest.mark.parametrize("turns", TURNS)
def test_a_panel_sorted_by_time_is_taken_as_runs_unless_it_has_one_clock(rng, turns):
    table = panel(rng, TURNS[turns])
    found = discover(table, max_lag=1, alpha=0.001, context="site")
    assert lagged(found) == LINKS and "took each level of 'site' for a run" in corrections(found)["runs"]
    assert found.tests.equals(discover(table, max_lag=1, alpha=0.001, context="site", runs="site").tests)
    with pytest.warns(KCIPTWarning) as caught:
        discover(table.assign(t=ROWS), max_lag=1, max_depth=0, context="site", time="t")
    assert any("'site' take turns" in str(each.message) and "runs=" in str(each.message) for each in caught)
    for stamps in (table.groupby("site").cumcount(), rng.uniform(1, 2, 600).cumsum()):
        with pytest.raises(ValueError, match="runs="):
            discover(table.assign(t=stamps), max_lag=1, context="site", time="t")


def test_a_panel_with_shared_shocks_or_with_no_linear_link(rng):
    table = panel(rng, ROWS % 20)
    table[["x", "y"]] += 2 * rng.normal(size=(30, 2))[ROWS // 20]
    assert looks_like_a_panel(table) and looks_like_a_panel(table.assign(year=ROWS // 20))
    assert looks_like_a_panel(panel(rng, ROWS % 5, lambda rng, n: rng.normal(size=(n, 2))))


@pytest.mark.parametrize("regime", [*TURNS.values(), ROWS // 12 % 2, ROWS // 200], ids=[*TURNS, "days", "eras"])
def test_regimes_of_one_series_are_no_panel(rng, regime):
    table = pd.DataFrame(series(rng, 600) + 2 * (regime[:, None] % 3), columns=["x", "y"]).assign(site=regime)
    assert not looks_like_a_panel(table)


def test_day_and_night_keep_their_links(rng):
    table = pd.DataFrame(series(rng, 600) + 3 * (ROWS[:, None] % 2), columns=["x", "y"]).assign(night=ROWS % 2)
    assert lagged(discover(table, max_lag=1, alpha=0.001, context="night")) == LINKS


@pytest.mark.parametrize("units", [6, 60])
def test_a_column_that_is_constant_within_units_is_named(rng, units):
    site = ROWS * units // 600
    table = panel(rng, site).assign(size=rng.normal(size=units)[site], kind=np.array(["a", "b"])[site % 2])
    table.loc[::7, "size"] = np.nan
    with pytest.warns(KCIPTWarning) as caught:
        found = discover(table, max_lag=1, alpha=0.001, same_time=True, runs="site", context="site")
    assert any("Constant within each level of 'site': 'size', 'kind'" in str(each.message) for each in caught)
    assert lagged(found) == LINKS and {"size", "kind"} <= set(found.graph)


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_age_beside_such_a_column_leaves_no_untested_edge(rng):
    site = ROWS // 10
    table = panel(rng, site).assign(age=rng.integers(20, 60, 60)[site] + ROWS % 10, size=rng.normal(size=60)[site])
    options = {"max_lag": 1, "same_time": True, "runs": "site", "context": "site", "time": "t"}
    assert discover(table.assign(t=ROWS % 10), **options).edges.pvalue.notna().all()
    notes = discover(table.assign(t=ROWS % 10), trend=True, **options).notes
    assert any("Nothing but a trend or a season: 'age'" in note for note in notes)


WAVES = np.arange(8)


@pytest.mark.parametrize(
    ("shared", "shocks"),
    [(WAVES / 2, False), (WAVES**2 / 16, False), (2.0 * (WAVES == 4), True), (np.sin(WAVES * 2 * np.pi / 3), True)],
    ids=["line", "curve", "shock", "wave"],
)
def test_what_units_share_in_eight_waves_is_a_trend_or_else_shocks_and_no_season(rng, shared, shocks):
    values = lfilter([1], [1, -0.4], rng.normal(size=(300, 8))) + shared
    table = pd.DataFrame({"x": values.ravel(), "t": np.tile(WAVES, 300), "unit": np.arange(2400) // 8})
    frame, line, _ = timeline.read(table, "t", "unit")
    parts = stationarity.find(as_table(frame), line, Components(), {"trend", "season"}, ()).parts
    assert not parts.seasons and parts.shocks == shocks and (shocks or parts.epochs)


def test_short_runs_lose_the_bias_of_centring(rng):
    """Centred runs of 8 steps have a slope near 0.5 − 1.5 / 7 (Nickell 1981)."""
    unit = np.arange(8000) // 8
    values = lfilter([1], [1, -0.5], rng.normal(size=8000)) + 5 * rng.normal(size=1000)[unit]
    frame, line, _ = timeline.read(pd.DataFrame({"x": values, "unit": unit}), None, "unit", "unit")
    last = line.earlier(1)
    ours = components.remove(as_table(frame), line, Components(), 1, 0).table.values[0]
    slopes = [np.polyfit(x[last[last >= 0]], x[last >= 0], 1)[0] for x in (ours, centred(values[None], unit)[0])]
    assert slopes[0] == pytest.approx(0.5, abs=0.04) and slopes[1] < 0.3


@pytest.mark.parametrize("options", [{}, {"context": "unit"}])
@pytest.mark.parametrize("sides", [(0, 1), ("heads", "tails")])
def test_a_coin_in_a_short_panel_has_no_memory_and_keeps_its_effect(rng, sides, options):
    unit = np.arange(1200) // 6
    toss = 1 * (rng.random(1200) < rng.uniform(0.3, 0.7, 200)[unit])
    y = np.roll(toss, 1) + rng.normal(size=1200) + 2 * rng.normal(size=200)[unit]
    table = pd.DataFrame({"coin": np.take(sides, toss), "y": y, "unit": unit})
    assert lagged(discover(table, max_lag=1, runs="unit", alpha=0.001, **options)) == {("coin", "y", 1)}
