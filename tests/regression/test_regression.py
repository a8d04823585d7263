"""The compiled parts of the regression, against plain algebra."""

import numpy as np
import pytest

from benchmarks.problems import draw
from kcipt_ci import kcipt
from kcipt_ci.regression import basis, ridge
from kcipt_ci.regression.columns import Column, Variable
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
    targets, extension = rng.normal(size=(2, 3000)).astype(np.float32), model.extend(rng.random((3, 3000), np.float32))
    prior = rng.random(len(functions)) * (rng.random(len(functions)) < 0.7)
    fit = model.solve(targets, model.basis.inner(targets), prior, extension)
    design, variances = np.vstack([functions[prior > 0], extension.regressors]), np.r_[prior[prior > 0], [0.3] * 3]
    inverse = np.linalg.inv(design @ design.T + np.diag(1 / variances))
    assert fit.residuals == pytest.approx(targets - targets @ design.T @ inverse @ design, abs=0.02)
    assert 1 <= (fit.dof - 1) / np.trace(inverse @ design @ design.T) < 1.2


def test_the_projected_leverages_are_near_the_true_ones(fitted):
    model, functions = fitted
    exact = np.einsum("ji,ji->i", functions, model.inverse @ functions)
    assert np.std(np.log(model.leverage_share / (exact / exact.sum()))) < 0.27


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
