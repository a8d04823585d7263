"""Missing cells that the recorded columns explain. In each case the complete rows alone would mislead."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from kcipt_ci import KCIPTWarning, check, discover
from kcipt_ci.effect import missing
from tests.effect.helpers import effect_of, is_near, kinds, quietly

N = 3000


def holes(rng, values, chance):
    return np.where(rng.random(len(values)) < chance, np.nan, values)


@pytest.fixture
def table(rng):
    """x adds 1 + z to y, so 1 on average."""
    z, v = rng.normal(size=(2, N))
    x = 1.0 * (rng.random(N) < expit(z / 2))
    return pd.DataFrame({"z": z, "x": x, "y": x * (1 + z) + z + v})


@pytest.mark.parametrize(("column", "cause"), [("y", "z"), ("x", "y"), ("z", "y")])
def test_each_of_the_three_may_be_missing(table, column, cause, rng):
    table[column] = holes(rng, table[column], 0.85 * expit(1.5 * table[cause] - 1))
    effect = effect_of(table)
    assert is_near(effect, 1) and not is_near(effect_of(table.dropna()), 1) and kinds(effect) == ["incomplete rows"]
    assert effect.table.n_samples[0] == len(table.dropna()) and "of the rows are incomplete" in str(effect)


def test_a_mediator_explains_a_missing_outcome_and_a_flag_for_it_is_ignored(rng):
    x, u, v = rng.normal(size=(3, N))
    m = (x > 0) + u
    y = holes(rng, m + v / 2, expit(2.5 * m - 4))
    table = pd.DataFrame({"x": x > 0, "m": m, "y": y, "status": np.where(np.isnan(y), "left", "stayed")})
    assert is_near(effect_of(table, after=["m", "status"]), 1)
    assert not is_near(effect_of(table, after=["m", "status"], exclude="m"), 1)


def test_a_curved_confounder_is_weighted_for_and_not_imputed(rng):
    z, u, v = rng.normal(size=(3, 1000))
    assert is_near(effect_of({"z": holes(rng, z, 0.35), "x": z**2 + u, "y": 2 * z**2 + u + v}), 1)


def test_scattered_gaps_in_many_covariates_cost_few_rows_but_some_precision(rng):
    z, (u, v) = rng.normal(size=(500, 8)), rng.normal(size=(2, 500))
    whole = pd.DataFrame(z).add_prefix("z").assign(x=z.sum(1) / 3 + u, y=z.sum(1) / 1.5 + u + v)
    gappy = whole.mask(np.c_[rng.random(z.shape) < 0.3, np.zeros((500, 2), bool)])
    effect, full = effect_of(gappy), effect_of(whole)
    assert (
        len(gappy.dropna()) < 40
        and is_near(effect, 1)
        and 1.2 < (effect.high - effect.low) / (full.high - full.low) < 3
    )


def test_imputations_keep_the_values_and_the_links_of_a_column(rng):
    z, u = rng.normal(size=(2, N))
    truth = {"z": z, "count": np.round(2 * z + u), "flag": 1.0 * (z + 2 * np.roll(u, 1) > 0)}
    terms = {key: (each if key == "z" else holes(rng, each, expit(z - 1)))[:, None] for key, each in truth.items()}
    for key, each in missing._imputed(terms, rng).items():
        seen = ~np.isnan(terms[key])
        assert (each[seen] == terms[key][seen]).all() and np.isin(each, terms[key]).all()
        assert each.mean() == pytest.approx(truth[key].mean(), abs=0.04)
        assert np.corrcoef(z, each[:, 0])[0, 1] == pytest.approx(np.corrcoef(z, truth[key])[0, 1], abs=0.03)


def test_an_outcome_that_a_kind_of_row_never_has_gives_no_number(table):
    effect = effect_of(table.assign(y=table.y.mask(table.z > 0.3)))
    assert np.isnan(effect.estimate) and "'y' is next to never recorded" in effect.notes[-1]


def test_rows_are_counted_as_lost_at_every_lag(rng):
    """Under a tenth of the steps are missing, but a row needs three."""
    x, y = rng.normal(size=(2, 1000))
    for t in range(2, 1000):
        x[t] += 0.4 * x[t - 1]
        y[t] += 0.4 * y[t - 1] + 0.5 * x[t - 1]
    gap = rng.random(1000) < 0.07
    series = pd.DataFrame({"x": x, "y": y}).mask(np.c_[gap, gap])
    with pytest.warns(KCIPTWarning, match="(19|2.)% of the rows lack a cell, or a step at some lag"):
        assert is_near(quietly(discover, series, max_lag=1, alpha=0.001).effect("x", "y"), 0.5)
    dated = series.set_axis(pd.date_range("2020", periods=1000)).dropna()
    with pytest.warns(KCIPTWarning, match="1.% of the rows lack"):
        quietly(check, dated, [("x", "x", 1), ("x", "y", 1), ("y", "y", 1)], alpha=0.001).effect(
            "x", "y", include=("y", 2)
        )
