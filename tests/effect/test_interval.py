"""Intervals and robustness, against the classical results that they reduce to."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from benchmarks.effect_worlds import sample
from kcipt_ci import KCIPTWarning
from kcipt_ci.effect import estimator, interval
from tests.effect.helpers import drawn, effect_of, is_near, kinds


def counts(events, rows, other_events, other_rows):
    y = np.r_[np.arange(rows) < events, np.arange(other_rows) < other_events]
    return pd.DataFrame({"x": np.arange(len(y)) < rows, "y": y})


@pytest.mark.parametrize("table", [(0, 30, 23, 570), (2, 40, 60, 500), (29, 30, 200, 300), (90, 300, 60, 300)])
def test_a_difference_of_risks_has_newcombes_interval(table):
    a, n, b, m = table
    (low, high), (other_low, other_high) = (
        stats.binomtest(*arm).proportion_ci(method="wilson") for arm in ((a, n), (b, m))
    )
    gap = a / n - b / m
    expected = gap, gap - np.hypot(a / n - low, other_high - b / m), gap + np.hypot(high - a / n, b / m - other_low)
    effect = effect_of(counts(*table))
    assert (effect.estimate, effect.low, effect.high) == pytest.approx(expected, abs=0.04 * (expected[2] - expected[1]))


def test_a_risk_ratio_has_the_usual_interval_and_survives_an_arm_without_events():
    effect, usual = (
        effect_of(counts(180, 600, 120, 600), scale="ratio"),
        stats.contingency.relative_risk(180, 600, 120, 600),
    )
    assert (effect.estimate, effect.low, effect.high) == pytest.approx((1.5, *usual.confidence_interval()), rel=0.01)
    effect = effect_of(counts(0, 30, 23, 570), scale="ratio")
    assert effect.estimate < 0.05 and effect.low == 0 and 2 < effect.high < 4
    effect = effect_of(counts(23, 570, 0, 30), scale="ratio")
    assert 0.25 < effect.low < 0.5 and effect.high == np.inf and "to inf)" in str(effect)


def test_a_rare_cost_that_a_small_arm_never_had_is_not_ruled_out(rng):
    table = counts(0, 30, 23, 570)
    assert effect_of(table.assign(y=table.y * rng.lognormal(5, 1, 600))).high > 0


def test_a_rare_dose_that_met_no_event_is_not_ruled_out(rng):
    table = counts(0, 36, 23, 564)
    assert effect_of(table.assign(x=table.x * rng.integers(1, 4, 600))).high > 0


def test_a_small_arm_has_about_welchs_interval(rng):
    x = np.arange(300) < 6
    y = rng.normal(size=300) * (1 + 2 * x) + 9 * x
    effect, welch = effect_of({"x": x, "y": y}), stats.ttest_ind(y[x], y[~x], equal_var=False).confidence_interval()
    assert 1 <= (effect.high - effect.low) / (welch.high - welch.low) < 1.4


def test_few_treated_clusters_widen_the_interval_or_leave_none(rng):
    site = np.arange(600) // 15
    y = rng.normal(size=40)[site] + rng.normal(size=600) / 10 + 9 * (site < 3)
    means = np.bincount(site, y) / 15
    effect = effect_of({"site": site, "x": site < 3, "y": y}, cluster="site")
    welch = stats.ttest_ind(means[:3], means[3:], equal_var=False).confidence_interval()
    assert 0.9 < (effect.high - effect.low) / (welch.high - welch.low) < 1.7
    for x in (site < 2, (site < 2) * rng.uniform(size=600)):
        effect = effect_of({"site": site, "x": x, "y": y}, cluster="site")
        assert np.isnan(effect.estimate) and "in under 3 clusters" in effect.notes[-1]


def test_imputations_that_disagree_add_rubins_variance(rng):
    x, y = 1.0 * (np.arange(2000) % 2), rng.normal(size=2000)

    def pooled(shifts):
        samples = [sample(x, y + shift * x, np.empty((2000, 0))) for shift in shifts]
        draws = [(each, *estimator.compare_levels(each, [(1, 0)], "all", 0)) for each in samples]
        return interval.estimate(draws, "difference", 2000)

    one, five = pooled([1]), pooled(shifts := [0.8, 0.9, 1, 1.1, 1.2])
    within, between = ((one.high - one.low) / 3.92) ** 2, 1.2 * np.var(shifts, ddof=1)
    margin = stats.t.ppf(0.975, 4 * (1 + within / between) ** 2) * np.sqrt(within + between)
    assert (five.estimate, five.high - five.estimate) == pytest.approx((one.estimate, margin), rel=0.01)


def test_robustness_is_cinelli_and_hazletts_in_a_straight_world(rng):
    z, u, v = rng.normal(size=(3, 4000))
    for slope in (0.2, 1):
        effect = effect_of({"z": z, "x": z + u, "y": slope * (z + u) + z + v})
        f = slope * u.std() / v.std()
        assert effect.robustness == pytest.approx((np.sqrt(f**4 + 4 * f**2) - f**2) / 2, abs=0.04)
    assert f"must explain {effect.robustness:.0%} of both" in str(effect)


def test_robustness_is_the_strength_of_a_confounder_that_made_the_whole_effect(rng):
    hidden, u, v = rng.normal(size=(3, 4000))
    assert effect_of({"x": hidden + 2 * u, "y": hidden + 2 * v}).robustness == pytest.approx(0.19, abs=0.04)


def test_without_overlap_there_is_no_number_and_the_message_says_what_can_be_had(rng):
    z, v = rng.normal(size=(2, 1000))
    x = (z > 0) & (rng.random(1000) < 0.4)
    checked = drawn({"z": z, "x": x, "y": x + z + v})
    with pytest.warns(
        KCIPTWarning, match=r"differ most in z\. .* among the treated \(among='treated'\) or in the overlap"
    ):
        effect = checked.effect("x", "y")
    assert np.isnan([effect.estimate, effect.low, effect.high, effect.robustness]).all() and effect.overlaps
    assert is_near(checked.effect("x", "y", among="treated"), 1)
    for among in ("all", "treated", "overlap"):
        site = rng.choice(list("abcd"), 1000)
        assert "No population has both" in effect_of({"z": site, "x": site < "c", "y": v}, among=among).notes[-1]


def test_a_sharp_edge_of_the_overlap_widens_the_interval(rng):
    z, w, v = rng.normal(size=(3, 1000))
    x = rng.random(1000) < expit(w)
    whole, cut = (effect_of({"z": z, "w": w, "x": each, "y": each + z + v}) for each in (x, x & (z < 1.2)))
    assert (kinds(whole), kinds(cut)) == ([], ["poor overlap"]) and cut.high - cut.low > 2 * (whole.high - whole.low)


def test_a_dose_that_the_covariates_fix_has_no_effect_to_estimate(rng):
    z, w, u, v = rng.normal(size=(4, 800))
    for x, expected in [(z + w, "no overlap"), (z + w**2 / 2, "no overlap"), (z + w + u / 4, "poor overlap")]:
        effect = effect_of({"z": z, "w": w, "x": x, "y": x + v})
        assert kinds(effect) == [expected] and np.isnan(effect.estimate) == (expected == "no overlap")


def test_rows_that_can_only_have_no_dose_leave_the_slope_in_the_overlap(rng):
    smokes, v = rng.random(800) < 0.5, rng.normal(size=800)
    table = {"smokes": smokes, "x": (x := smokes * rng.gamma(4, 4, 800)), "y": x / 5 + smokes + v}
    effect = effect_of(table)
    assert (
        np.isnan(effect.estimate)
        and "any dose but one. These data can give the effect in the overlap" in effect.notes[0]
    )
    assert is_near(effect := effect_of(table, among="overlap"), 0.2) and not kinds(effect)
