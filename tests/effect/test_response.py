"""Effects in time series: impulse responses, links within one step, and slopes that differ by context."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from kcipt_ci import KCIPTWarning, check, discover, load
from tests.effect.helpers import is_near, kinds, quietly

DAG = [("x", "x", 1), ("x", "y", 1), ("y", "y", 1)]
RESPONSE = lfilter([0, 0.5], [1, -0.4], 0.6 ** np.arange(6))


def driven(rng, n=500):
    x = lfilter([1], [1, -0.6], rng.normal(size=n))
    return pd.DataFrame({"x": x, "y": lfilter([1], [1, -0.4], 0.5 * np.r_[0, x[:-1]] + rng.normal(size=n))})


def least_squares(table, lag):
    """Return the local projection's slope and its standard error."""
    rows = np.c_[table.y.shift(-lag), table.x, table.shift(), table.y, np.ones(len(table))][1:-lag]
    slopes, squares, *_ = np.linalg.lstsq(rows[:, 1:], rows[:, 0], rcond=None)
    return slopes[0], np.sqrt(squares[0] / (len(rows) - 5) * np.linalg.inv(rows[:, 1:].T @ rows[:, 1:])[0, 0])


def test_an_impulse_response_is_that_of_least_squares_under_any_seed(rng):
    table = driven(rng)
    first, second = (
        discover(table, max_lag=1, alpha=0.001, rng=seed).effect("x", "y", lag=range(6)) for seed in (0, 1)
    )
    slopes, errors = np.transpose([least_squares(table, lag) for lag in range(1, 6)])
    assert list(first.estimate.index) == list(range(6)) and is_near(first, RESPONSE) and not first.notes
    assert (abs(first.estimate[1:] - slopes) < errors / 2).all() and np.allclose(
        first.estimate, second.estimate, 0, 0.01
    )
    assert np.mean((first.high - first.low)[1:] / (2 * 1.96 * errors)) == pytest.approx(1, abs=0.2)
    assert np.allclose(first.cumulative.estimate, first.estimate.cumsum())
    assert "on y at lags 0 to 5: in sum" in str(first) and "\n  lag 5: " in str(first)


@pytest.mark.simulation
def test_the_sum_is_covered_by_an_interval_that_allows_for_the_correlation_of_its_terms(rng):
    sums = [
        quietly(check(driven(rng, 300), DAG, alpha=1e-6).effect, "x", "y", lag=range(1, 5)).cumulative
        for _ in range(30)
    ]
    estimate, low, high = np.transpose([each.iloc[-1] for each in sums])
    assert np.mean((low < RESPONSE[:5].sum()) & (RESPONSE[:5].sum() < high)) >= 0.85
    assert np.mean(high - low) / (2 * 1.96 * estimate.std()) == pytest.approx(1, abs=0.3)


def test_a_response_is_drawn_saved_and_warned_of_once(rng, tmp_path):
    table = driven(rng).assign(w=rng.normal(size=500))
    found = discover(table, max_lag=1, alpha=0.001)
    with pytest.warns(KCIPTWarning, match="no path.* at lags 1, 3") as caught:
        found.effect("w", "y", lag=[3, 1])
    effect = found.effect("x", "y", lag=range(1, 4))
    each, summed = effect.plot().figure.axes
    assert len(caught) == 1 and np.allclose(each.lines[0].get_xydata(), np.c_[1:4, effect.estimate])
    assert np.allclose(summed.lines[0].get_ydata(), effect.cumulative.estimate)
    found.save(tmp_path / "g.json")
    load(tmp_path / "g.json").save(tmp_path / "g.html")
    assert "on y at lags 1 to 3: in sum" in (tmp_path / "g.html").read_text("utf-8")
    for lags, message in (([], "empty list"), ([1, -1], "Each lag must be an integer")):
        with pytest.raises(ValueError, match=message):
            found.effect("x", "y", lag=lags)


@pytest.mark.parametrize("same_time", [None, False])
def test_a_mediator_within_the_step_does_not_halve_the_effect(rng, same_time):
    x = lfilter([1], [1, -0.5], rng.normal(size=1000))
    m = x + rng.normal(size=1000)
    table = pd.DataFrame({"x": x, "m": m, "y": 0.5 * np.roll(x + m, 1) + rng.normal(size=1000)})
    effect = quietly(discover(table, max_lag=1, alpha=0.001, same_time=same_time).effect, "x", "y", lag=1)
    # The same rows would arise if m were the cause, read with error. So only the tiers make the direction sure.
    assert effect.low < 1 < effect.high and "open edges" in kinds(effect)
    assert same_time is False or abs(effect.estimate - 1) < 0.1
    ordered = discover(table, max_lag=1, alpha=0.001, same_time=same_time, tiers=["x", ["m", "y"]])
    assert is_near(ordered.effect("x", "y", lag=1), 1)


@pytest.mark.parametrize(("later", "differs"), [(-0.8, True), (0.3, True), (0.8, False)])
def test_a_slope_that_differs_by_context_is_reported(rng, later, differs):
    x, noise = rng.normal(size=(2, 800))
    era = np.repeat(["old", "new"], 400)
    table = pd.DataFrame({"x": x, "y": np.where(era == "old", 0.8, later) * np.roll(x, 1) + noise, "era": era})
    found = quietly(discover, table, max_lag=1, alpha=0.001, context="era")
    assert list(found.evidence.doubt) == ["differs by context" * differs]
    assert ["at old" in note and "at new" in note for note in found.notes] == [True] * differs
    effect, each = quietly(found.effect, "x", "y"), found.effect("x", "y", by="era")
    assert ("mean of levels" in kinds(effect)) == ("only their mean" in str(effect)) == differs
    assert is_near(each, pd.Series({"old": 0.8, "new": later})) and (each.difference_pvalue < 0.01) == differs
