"""Seeded checks of level and power. Each bound on a level is three standard errors above 0.05."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

from benchmarks import ablation, figures
from benchmarks.problems import autoregressive, draw
from benchmarks.trials import forget
from kcipt_ci import KCIPTWarning, kcipt
from kcipt_ci.citest import dispatch
from kcipt_ci.citest.options import Options

pytestmark = pytest.mark.simulation


def rejected(problems, **options):
    return np.mean([kcipt(*problem, **options).pvalue < 0.05 for problem in problems])


def test_level_holds_under_strong_confounding():
    names = ("linear5", "smooth3", "inter3", "wiggly1", "wiggly2", "hetero1", "heavy2", "step3", "counts2", "skew3")
    rates = {
        name: rejected(draw(name, 400, 0, s) for s in range(1000 * i, 1000 * i + 120))
        for i, name in enumerate(names, 1)
    }
    assert max(rates.values()) <= 0.11, rates
    assert 0.03 <= np.mean(list(rates.values())) <= 0.07


def test_the_permutations_alone_cancel_confounding(monkeypatch):
    monkeypatch.setattr("kcipt_ci.citest.adjusted.Regression", lambda *_: None)
    problems = [draw("linear1", 400, 0, seed) for seed in range(120)]
    assert rejected(problems) <= 0.11
    with pytest.warns(KCIPTWarning, match="control"):
        assert rejected(problems[:10], distance="random") == 1


def test_under_a_random_distance_the_regression_still_conditions():
    with pytest.warns(KCIPTWarning, match="control"):
        null, alternative = (
            rejected((draw("linear1", 400, dependent, seed) for seed in range(draws)), distance="random")
            for dependent, draws in ((0, 120), (1, 25))
        )
    assert null <= 0.11 and alternative >= 0.75


@pytest.mark.parametrize(("name", "n", "draws"), [("smooth1", 50, 200), ("mixed2", 50, 200), ("wiggly2", 3000, 40)])
def test_level_holds_at_other_sizes(name, n, draws):
    assert rejected(draw(name, n, 0, seed) for seed in range(draws)) <= 0.05 + 3 * np.sqrt(0.0475 / draws)


@pytest.mark.parametrize("name", ["linear1", "wiggly2", "flip3", "scale2", "henon0.1", "mediator1"])
def test_power(name):
    assert rejected(draw(name, 400, 1, seed) for seed in range(60)) >= 0.75


@pytest.mark.parametrize("levels", [2, 3, 12, 1000])
@pytest.mark.parametrize("as_category", [False, True])
def test_a_coarse_or_irrelevant_z_costs_no_power(rng, levels, as_category):
    for strength in (0, 0, 1):
        z, (a, b) = rng.integers(min(levels, 40) if as_category else levels, size=400), rng.normal(size=(2, 400))
        shift = strength * z / levels
        assert kcipt(a + shift, a + b + shift, pd.Categorical(z) if as_category else z).pvalue < 1e-10


def test_level_holds_given_a_twelve_level_category(rng):
    def problem():
        level = rng.integers(12, size=300)
        mean = 3 * rng.normal(size=12)[level]
        return mean + rng.normal(size=300), mean + rng.normal(size=300), np.array(list("qwertyuiopas"))[level]

    assert rejected(problem() for _ in range(200)) <= 0.095


def test_level_and_power_between_categories(rng):
    def problem(shared):
        z, noise = rng.normal(size=400), rng.gumbel(size=(2, 400, 4))
        x, y = (np.outer(z, range(4)) + each for each in (noise[0], noise[1] + shared * noise[0]))
        return pd.Categorical(x.argmax(1)), pd.Categorical(y.argmax(1)), z

    assert rejected(problem(0) for _ in range(120)) <= 0.11
    assert rejected(problem(1) for _ in range(10)) == 1


def test_null_pvalues_are_about_uniform():
    pvalues = [kcipt(*draw("smooth1", 200, 0, seed)).pvalue for seed in range(400)]
    assert kstest(pvalues, "uniform").pvalue > 0.001 and max(pvalues) > 0.94


def test_many_levels(rng):
    x, other = rng.integers(30, size=(2, 600))
    assert kcipt(*map(pd.Categorical, (x, np.where(other < 10, x, other))), other % 2).pvalue < 0.001


@pytest.mark.parametrize("columns", [0, 2])
def test_each_subject_having_its_own_level_is_always_found(rng, columns):
    subject = np.repeat(np.arange(40), 8)

    def problem(spread):
        z = rng.normal(size=(320, columns))
        measure = spread * rng.normal(size=40)[subject] + z.sum(1) + rng.normal(size=320)
        return pd.Categorical(subject), measure, z if columns else None

    assert max(kcipt(*problem(0.8)).pvalue for _ in range(30)) < 1e-3
    assert rejected(problem(0) for _ in range(120)) <= 0.11


@pytest.mark.parametrize(("n", "columns"), [(100, 3), (200, 12)])
def test_a_weak_linear_link_is_found_nearly_as_often_as_by_a_partial_correlation(rng, n, columns):
    """Fisher's z finds about 0.79 of these at 0.01."""

    def pvalue():
        z, (a, b), r = rng.normal(size=(n, columns)) + rng.normal(size=(n, 1)), rng.normal(size=(2, n)), 3.4 / n**0.5
        return kcipt(*(z @ rng.normal(size=columns) / 2 + e for e in (a, r * a + (1 - r * r) ** 0.5 * b)), z).pvalue

    assert np.mean([pvalue() < 0.01 for _ in range(200)]) >= 0.58


def test_a_curve_too_faint_for_either_line_is_seen_in_both(rng, monkeypatch):
    def problem():
        z = rng.normal(size=(200, 6))
        curve = 0.25 * (z**2).sum(1) / 12**0.5
        return *(z.sum(1) + curve + rng.normal(size=(2, 200))), z

    problems = [problem() for _ in range(200)]
    checked = rejected(problems)
    monkeypatch.setattr("kcipt_ci.citest.confounding.share_a_curve", lambda *_: False)
    assert checked <= 0.095 and rejected(problems) >= checked + 0.03


def test_a_faint_curve_along_a_contrast_of_correlated_columns_does_not_pass_for_a_line():
    assert rejected(draw("contrast4", 400, 0, seed) for seed in range(200)) <= 0.096


def test_the_allowance_holds_the_level_with_almost_no_noise(monkeypatch):
    def rate():
        draws = (ablation.draw("low noise", 0, seed) for seed in range(80))
        return np.mean([dispatch.run(*each, None, Options(), forget).pvalue < 0.05 for each in draws])

    allowed = rate()
    monkeypatch.setattr("kcipt_ci.citest.confounding._MOST_ALLOWANCE", 1)
    assert allowed <= 0.125 and rate() >= allowed + 0.05


def test_a_strong_link_in_few_rows_is_no_misfit():
    """Heavy tails and a shared curve leave some doubt, but no bias could be as large as this dependence."""

    def flag(seed):
        rng = np.random.default_rng(seed)
        z, (a, b) = rng.standard_t(4, (150, 4)), rng.standard_t(4, (2, 150))
        shared = np.tanh(z).sum(1) + np.abs(z[:, 0])
        return kcipt(shared + a, shared + 2 * a + b, z).flag

    assert sum(flag(seed) == "misfit" for seed in range(30)) <= 3


def test_two_rare_events_that_go_together_are_found():
    assert rejected(draw("rare2", 400, 1, seed) for seed in range(100)) >= 0.55


def test_rare_events_that_never_meet_are_not_dependent(rng):
    assert rejected(rng.random((2, 1500)) < 0.01 for _ in range(120)) <= 0.11


def test_serial_null(rng):
    series = [autoregressive(rng, 400, [0.9, 0.9]).T for _ in range(120)]
    with pytest.warns(KCIPTWarning, match="serial=True"):
        assert rejected(series) > 0.4
    assert rejected(series, serial=True) <= 0.10
    assert rejected(((a, a + b) for a, b in series[:20]), serial=True) >= 0.9


def test_split_level_and_power():
    options = {"method": "split", "B": 10, "null": "gamma"}
    assert rejected((draw("pnl1", 100, 0, seed) for seed in range(120)), **options) <= 0.11
    assert rejected((draw("pnl1", 400, 1, seed) for seed in range(10)), **options) >= 0.7


def test_misfit_flag_fires_where_the_level_fails_and_not_on_true_dependence():
    def flagged(name, dependent):
        return np.mean([kcipt(*draw(name, 400, dependent, seed)).flag == "misfit" for seed in range(20)])

    assert flagged("ripple2", 0) >= 0.5 and flagged("xor4", 0) >= 0.9
    assert flagged("linear1", 1) <= 0.05 and flagged("smooth3", 1) <= 0.05


def test_ordering_of_the_distances():
    def distortion(distance, d):
        return np.mean([figures.first_column_distortion(distance, 200, d, seed) for seed in range(3)])

    assert distortion("rkhs", 1) < distortion("regression", 1) + 1e-9 < distortion("random", 1)
    assert distortion("regression", 10) < distortion("rkhs", 10) < distortion("random", 10)
