"""The compiled parts of the regression, against plain algebra."""

import numpy as np
import pytest

from benchmarks.problems import draw
from kcipt_ci import kcipt
from kcipt_ci.regression import basis, ridge, steps
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.smoother import Regression
from kcipt_ci.regression.transforms import cosines, midranks, ordered


def test_the_recurrence_gives_cosines(rng):
    uniform = rng.random(3000)
    assert cosines(uniform, 76) == pytest.approx(np.cos(np.pi * np.outer(np.arange(1, 77), uniform)), abs=1e-3)


@pytest.fixture
def fitted(rng):
    z = Variable([*map(Column, rng.normal(size=(2, 3000))), Column(rng.integers(4, size=3000), True)], 3000)
    model = ridge.Ridge(basis.Basis(z, basis.Resolution.full(3000)))
    return model, np.hstack([chunk for _, chunk in model.basis.chunks()]).astype(float)


def test_a_fit_is_the_posterior_mean(rng, fitted):
    model, functions = fitted
    targets = rng.normal(size=(2, 3000)).astype(np.float32)
    prior = rng.random(len(functions)) * (rng.random(len(functions)) < 0.7)
    fit = model.solve(targets, model.basis.inner(targets), prior)
    design = functions[prior > 0]
    inverse = np.linalg.inv(design @ design.T + np.diag(1 / prior[prior > 0]))
    assert fit.residuals == pytest.approx(targets - targets @ design.T @ inverse @ design, abs=0.02)
    assert 1 <= (fit.dof - 1) / np.trace(inverse @ design @ design.T) < 1.2


def test_the_null_mean_of_each_group_is_that_of_pure_noise(fitted):
    model, functions = fitted
    expected = np.bincount(model.groups, np.square(model.inverse @ functions).sum(1)) / ridge._PILOT_VARIANCE
    assert model._law[0, 1:] == pytest.approx(expected[1:], rel=0.05, abs=0.002)


def regress(x, *z):
    given = Variable([each if isinstance(each, Column) else Column(each) for each in z], len(x))
    return Regression(given, np.random.default_rng(0)).fit(Column(x))


def test_where_a_line_is_enough_the_fit_is_least_squares(rng):
    agree = []
    for _ in range(40):
        z = rng.uniform(size=(6, 200))
        x, design = z.sum(0) + rng.normal(size=200), np.c_[np.ones(200), z.T]
        fit, expected = regress(x, *z), x - design @ np.linalg.lstsq(design, x, rcond=None)[0]
        agree.append(fit.dof < 7.01 and abs(np.corrcoef(fit.residual, expected)[0, 1]) > 0.9999)
    assert np.mean(agree) >= 0.85
    assert regress(x + 8 * (z[0] - 0.5) ** 2, *z).line is None


@pytest.mark.parametrize("n", [300, 200_000])
def test_the_levels_of_a_category_are_fitted_at_any_size(rng, n):
    level = rng.integers(2, size=n)
    residual = regress(rng.normal(size=n) + 10 / n**0.5 * level, Column(level, True)).residual
    assert abs(np.corrcoef(residual, level)[0, 1]) * n**0.5 < 1


def steps_of(x, z):
    model = Regression(Variable(map(Column, z), len(x)), np.random.default_rng(0))
    target = (x - x.mean()).astype(np.float32)
    return *steps.fit(target, model.ridge.basis.inner(target[None]), model.ridge, model.orders, 1.0), model.ridge


def test_a_step_within_a_step_is_found(rng):
    z = rng.uniform(size=(3, 400))
    x = (z[0] > 0.4) * (1 + 2.0 * (z[1] > 0.6)) + z[2] ** 2 + 0.2 * rng.normal(size=400)
    found, _, model = steps_of(x, z)
    targets = (x - x.mean() - [found, 0 * found]).astype(np.float32)
    with_steps, without = model.pilot_residuals(targets, model.basis.inner(targets)).std(1)
    assert with_steps < 0.22 < 0.3 < without


@pytest.mark.simulation
def test_noise_has_seldom_a_step_however_many_columns_are_searched(rng):
    z = rng.normal(size=(30, 300))
    assert sum(steps_of(rng.normal(size=300), z)[1] > 0 for _ in range(30)) <= 5


def test_a_basis_that_is_not_kept_gives_the_same_test(monkeypatch):
    data = draw("smooth3", 5000, 0, 0)
    kept = kcipt(*data)
    monkeypatch.setattr(basis, "_MOST_KEPT", 0)
    assert kcipt(*data).pvalue == pytest.approx(kept.pvalue, abs=0.01)


def test_ties_follow_the_shuffle(rng):
    keys, shuffle = rng.integers(-5, 5, 1000).astype(np.float32), rng.permutation(1000)
    assert (ordered(keys, shuffle) == shuffle[keys[shuffle].argsort(kind="stable")]).all()


def test_rounding_does_not_part_equal_rows(rng):
    values = rng.integers(12, size=500).astype(float)
    exact = (values / 4 - rng.integers(3, size=500) / 7).astype(np.float32)
    rounded = exact + np.float32(2e-7) * rng.integers(2, size=500).astype(np.float32)
    assert len(np.unique(rounded)) > len(np.unique(exact))
    assert (Column(values).residual_ranks(rounded) == midranks(exact, exact.argsort())).all()
