"""Tests condition on as much of the past as a series needs, whatever lags are drawn."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from kcipt_ci import discover, load
from tests.effect.helpers import is_near
from tests.helpers import corrections, cross, lagged, linked


@pytest.fixture
def echo(rng):
    """x repeats itself after five steps and acts on y after four. So y(t−1) holds x(t−5), and predicts x(t)."""
    x = lfilter([1], [1, 0, 0, 0, 0, -0.7], rng.normal(size=600))
    return pd.DataFrame({"x": x, "y": np.roll(x, 4) + 0.5 * rng.normal(size=600)})


@pytest.mark.parametrize("algorithm", [None, "pc", "fci"])
def test_a_short_max_lag_reverses_no_arrow(echo, algorithm, tmp_path):
    assert echo.x.corr(echo.y.shift()) > 0.5
    found = discover(echo, max_lag=2, alpha=0.002, algorithm=algorithm)
    assert not lagged(found) and found.scores.lag.max() == 2
    assert corrections(found)["older lags"].endswith("x --> x (lag 5), x --> y (lag 4)")
    found.save(tmp_path / "g.json")
    assert str(load(tmp_path / "g.json")) == str(found)


def test_an_effect_follows_the_links_that_are_not_drawn(echo, tmp_path):
    found = discover(echo, max_lag=2, alpha=0.002)
    found.save(tmp_path / "g.json")
    effect = found.effect("x", "y")
    assert "at lag 4" in effect.title and is_near(effect, 1) and effect.high - effect.low < 0.2
    assert load(tmp_path / "g.json").effect("x", "y", echo).estimate == effect.estimate


def test_auto_takes_the_longest_lag_that_predicts(echo, rng):
    found = discover(echo, max_lag="auto", alpha=0.002)
    assert lagged(found) == {("x", "x", 5), ("x", "y", 4)} and "Corrected: took max_lag=5" in str(found)
    assert "took max_lag=1" in str(discover(rng.normal(size=(300, 3)), max_lag="auto", alpha=0.002))
    assert cross(discover(linked(rng, lag=7), max_lag="auto", alpha=0.002)) == {("x", "y", 7)}


def test_a_lag_that_its_neighbour_cancels_is_kept(rng):
    """y is a curve in x(t−1) − 0.7 x(t−2), which is x's own noise. So x(t−2) alone is independent of y."""
    news, noise = rng.normal(size=(2, 800))
    table = {"x": lfilter([1], [1, -0.7], news), "y": np.roll(news + 0.5 * news**2, 1) + 0.5 * noise}
    assert cross(discover(table, max_lag=2, alpha=0.002)) == {("x", "y", 1), ("x", "y", 2)}


def test_the_result_of_one_series_opens(echo, tmp_path):
    discover(echo[["x"]], max_lag="auto", alpha=0.002).save(tmp_path / "g.json")
    assert lagged(load(tmp_path / "g.json")) == {("x", "x", 5)}
