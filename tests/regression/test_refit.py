"""The second look at a dependence that rough confounding may explain.

Training magnifies rounding, so another processor acts like another seed. A bound here must hold for any `rng`.
"""

from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from benchmarks.problems import draw
from kcipt_ci import Oracle, kcipt
from kcipt_ci.citest import confounding
from kcipt_ci.regression import network


def without_refit(monkeypatch):
    monkeypatch.setattr(confounding.Bias, "is_worth_refitting", lambda *_: False)
    monkeypatch.setattr(confounding.Bias, "allowance", lambda *_: 1)


@pytest.mark.parametrize("activation", network._ACTIVATIONS)
def test_jacobian_matches_finite_differences(rng, activation):
    start, inputs = network._Network.initial(activation, 3, 8, rng), np.r_[rng.normal(size=(3, 20)), np.ones((1, 20))]
    weights = start.weights.astype(float)

    def outputs(shift):
        return replace(start, weights=weights + shift).forward(inputs)[0]

    expected = [(outputs(step) - outputs(-step)) / 2e-6 for step in 1e-6 * np.eye(len(weights))]
    np.testing.assert_allclose(start.forward(inputs)[1](), expected, atol=1e-4)


def test_network_learns_a_maximum_beyond_the_rows_that_trained_it(rng):
    inputs = rng.standard_normal((2, 40_000), np.float32)
    signal = inputs.max(0)
    fitted, _ = network.fit(inputs, signal + 0.3 * rng.standard_normal(40_000, np.float32), rng)
    assert np.std(fitted - signal) < 0.05


@pytest.mark.simulation
def test_a_curved_jump_is_no_dependence_in_a_large_sample():
    assert np.median([kcipt(*draw("ball3", 8000, 0, seed)).pvalue for seed in range(7)]) > 0.03


@pytest.mark.parametrize(("name", "n"), [("kink3", 1500), ("least6", 400), ("ball3", 1000), ("ridge3", 1000)])
@pytest.mark.simulation
def test_refit_restores_the_level_and_keeps_a_true_link(monkeypatch, name, n):
    def rejections(dependent, draws):
        return sum(kcipt(*draw(name, n, dependent, seed)).pvalue < 0.05 for seed in range(draws))

    assert rejections(0, 12) <= 3 <= rejections(1, 5)
    without_refit(monkeypatch)
    assert rejections(0, 12) >= 7


@pytest.mark.parametrize("name", ["inter3", "kink3", "xor2"])
@pytest.mark.simulation
def test_a_network_does_not_fit_a_true_link_away_in_a_small_sample(name):
    def pvalue(seed):
        x, y, z = draw(name, 100, 0, seed)
        shared = 0.7 * np.random.default_rng(seed).normal(size=(100, 1))
        return kcipt(x + shared, y + shared, z).pvalue

    assert sum(pvalue(seed) < 0.05 for seed in range(20)) >= 17


def test_a_refitted_result_ignores_order_units_and_the_cache(monkeypatch):
    x, y, z = draw("ball3", 1000, 0, 0)
    expected = kcipt(x, y, z)
    assert kcipt(y, x, z[:, ::-1]) == expected == Oracle(np.c_[x, y, z], cache_bytes=0).test(0, 1, [2, 3, 4])
    assert kcipt(3 - 2.54 * x, y, z * [0.3, -7, 1]).pvalue == pytest.approx(expected.pvalue, abs=1e-6)
    without_refit(monkeypatch)
    assert kcipt(x, y, z).pvalue < 0.01 < expected.pvalue


@pytest.mark.parametrize("change", ["category", "wide", "kernel"])
def test_refit_serves_other_kinds_of_test(rng, change):
    def pvalue(seed):
        x, y, z = draw("least6", 600, 0, seed)
        if change == "category":
            z = pd.DataFrame(z[:, :3]).assign(site=rng.choice(list("abc"), 600))
        x = np.c_[x, rng.normal(size=600)] if change == "wide" else x
        return kcipt(x, y, z, kernel="gaussian" if change == "kernel" else "auto").pvalue

    assert np.median([pvalue(seed) for seed in range(21)]) > 0.1


@pytest.mark.simulation
def test_smooth_confounding_trains_no_network(monkeypatch):
    monkeypatch.setattr(network, "fit", lambda *_: pytest.fail("trained"))
    assert sum(kcipt(*draw("linear5", 400, 1, seed)).pvalue < 0.05 for seed in range(10)) >= 5


def test_training_stops_once_the_error_has_settled(rng, monkeypatch):
    """Further steps would fit noise."""
    inputs = rng.standard_normal((3, 4000), np.float32)
    target = np.tanh(inputs.sum(0)) + 0.5 * rng.standard_normal(4000, np.float32)

    def passes_and_error():
        with mock.patch.object(network.lapack, "sposv", wraps=network.lapack.sposv) as solve:
            fitted, _ = network.fit(inputs, target, np.random.default_rng(0))
        return solve.call_count, np.var(fitted - np.tanh(inputs.sum(0)))

    passes, error = passes_and_error()
    monkeypatch.setattr(network, "_SETTLED", -np.inf)
    all_passes, error_after_all = passes_and_error()
    assert passes < 0.7 * all_passes and error < error_after_all
