"""The second look at a dependence that rough confounding may explain.

Training magnifies rounding, so another processor acts like another seed. A bound here must hold for any `rng`.
"""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

from benchmarks.problems import draw
from kcipt_ci import Oracle, kcipt
from kcipt_ci.citest import confounding
from kcipt_ci.regression import elementary, network


def without_refit(monkeypatch):
    monkeypatch.setattr(confounding.Bias, "is_worth_refitting", lambda *_: False)
    monkeypatch.setattr(confounding.Bias, "allowance", lambda *_: 1)


def plain_outputs(kind, units, weights, inputs):
    """The models of the module's docstring, in double precision."""
    if kind == network._MAXIMA:
        convex, concave = 0.1 * logsumexp(weights.reshape(2, units, -1) @ inputs / 0.1, axis=1)
        return convex - concave
    first, second, last = np.split(weights, [units * len(inputs), -1 - units // 2])
    sums = first.reshape(units, -1) @ inputs
    lower = {network._SINES: np.sin(2 * sums), network._STEPS: np.tanh(3 * sums), network._SQUARES: sums**2}[kind]
    return last[:-1] @ np.tanh(3 * second.reshape(-1, units + 1) @ np.vstack([lower, inputs[-1]])) + last[-1]


@pytest.mark.parametrize("kind", [network._SINES, network._STEPS, network._SQUARES, network._MAXIMA])
def test_outputs_match_the_formula_and_slopes_match_its_finite_differences(rng, kind):
    weights = 0.3 * rng.standard_normal(2 * 8 * 4 if kind == network._MAXIMA else 8 * 4 + 4 * 9 + 5, np.float32)
    inputs = np.r_[rng.normal(size=(3, 37)), np.ones((1, 37))].astype(np.float32)
    slopes = np.full((len(weights), 37), np.nan, np.float32)

    def expected(shift):
        return plain_outputs(kind, 8, weights.astype(float) + shift, inputs)

    np.testing.assert_allclose(network._Network(kind, 8, weights).outputs(inputs, slopes), expected(0), atol=1e-4)
    differences = [(expected(step) - expected(-step)) / 2e-6 for step in 1e-6 * np.eye(len(weights))]
    np.testing.assert_allclose(slopes, differences, atol=1e-5)


def test_elementary_functions_match_numpy():
    points = np.linspace(-40, 40, 801, dtype=np.float32)
    np.testing.assert_allclose([elementary.tanh(x) for x in points], np.tanh(points), atol=2e-5)
    np.testing.assert_allclose([elementary.exp(-abs(x)) for x in points], np.exp(-abs(points)), atol=1e-5)
    found = [elementary.sine_and_cosine(x) for x in points]
    np.testing.assert_allclose(found, np.c_[np.sin(points), np.cos(points)], atol=2e-5)


def test_a_strong_link_beside_a_contrast_trains_no_network(rng, monkeypatch):
    """Its p-value alone is within the reach of a bias that the basis might hide. Its correlation is not."""
    common, a, b, u, v = rng.normal(size=(5, 120))
    z, x = np.c_[common + 0.1 * a, common + 0.1 * b], common**2 + u
    monkeypatch.setattr(network, "fit", lambda *_: pytest.fail("trained"))
    result = kcipt(x, np.abs(common) + u + 0.4 * v, z)
    assert result.regression == "curves" and 1e-11 < result.pvalue < 1e-4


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
