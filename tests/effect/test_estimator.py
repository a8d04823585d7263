"""The estimator against known answers. Each bound is three standard errors, which is 0.77 of an interval's width."""

import networkx as nx
import numpy as np
import pytest
from scipy.special import expit

from benchmarks.effect_worlds import World, sample, slope
from kcipt_ci.effect import estimator, interval, learners, nudge
from tests.effect.helpers import is_near


def contrasts(a, y, z, pairs=((1, 0),)):
    rows = sample(a, y, z)
    found = estimator.compare_levels(rows, pairs, "all", 0)
    return [interval.estimate([(rows, each)], "difference", len(a)) for each in found]


def test_on_straight_data_it_is_nearly_least_squares(rng):
    z, (u, v) = rng.normal(size=(800, 3)), rng.normal(size=(2, 800))
    a = z.sum(1) + u
    y = 0.7 * a - 2 * z.sum(1) + v
    found, line = slope(a, y, z), np.linalg.lstsq(np.c_[a, z, np.ones(800)], y, rcond=None)[0][0]
    assert found.estimate == pytest.approx(line, abs=0.025)
    assert found.high - found.low == pytest.approx(2 * 1.96 / 800**0.5, rel=0.2)


def test_curved_confounding_is_removed(rng):
    z, (u, v) = rng.normal(size=(1500, 2)), rng.normal(size=(2, 1500))
    shared = z[:, 0] * z[:, 1] + np.cos(2 * z[:, 0])
    a, y = shared + u, 0.5 * (shared + u) + 2 * shared + v
    assert is_near(slope(a, y, z), 0.5) and np.polyfit(a, y, 1)[0] > 1.4


def test_a_count_is_moved_by_whole_units(rng):
    z = rng.normal(size=1500)
    a = 1.0 * rng.poisson(np.exp(z / 2 + 1))
    truth = (np.sqrt(a + 1) - np.sqrt(np.maximum(a - 1, 0))).sum() / (1 + (a > 0)).sum()
    assert is_near(slope(a, np.sqrt(a) + z**2 + 0.3 * rng.normal(size=1500), z[:, None]), truth)


def test_a_curved_effect_is_its_average_slope_and_not_that_of_a_line(rng):
    a = rng.choice([-2.0, 2.0], 2000) + rng.normal(size=2000) / 2
    y = np.tanh(3 * a) + 0.2 * rng.normal(size=2000)
    assert abs(slope(a, y, np.empty((2000, 0))).estimate) < 0.05 < 0.4 < np.polyfit(a, y, 1)[0]


@pytest.mark.parametrize("treatment", ["number", "levels"])
@pytest.mark.parametrize("broken", ["outcome", "treatment"])
def test_one_right_model_is_enough(treatment, broken, rng, monkeypatch):
    def predict(features, target, folds, weights, others=(), may_be_line=False, right=learners.predict):
        if (broken == "outcome") == bool(len(others)):
            features, others = 0 * features, [0 * each for each in others]
        return right(features, target, folds, weights, others)

    monkeypatch.setattr(learners, "predict", predict)
    z, (u, v) = rng.normal(size=(3000, 1)), rng.normal(size=(2, 3000))
    curve = abs(z[:, 0]) - 0.8  # the weights balance straight terms whatever the models say
    a = curve + u if treatment == "number" else 1.0 * (rng.random(3000) < expit(1.5 * curve))
    found = slope(a, a + 2 * curve + v, z) if treatment == "number" else contrasts(a, a + 2 * curve + v, z)[0]
    assert found.estimate == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("treatment", ["number", "levels"])
def test_straight_confounding_is_removed_though_both_models_are_wrong(treatment, rng, monkeypatch):
    def predict(features, target, folds, weights, others=(), may_be_line=False):
        return np.full((1 + len(others), len(target)), target.mean())

    monkeypatch.setattr(learners, "predict", predict)
    z, (u, v) = rng.normal(size=(3000, 1)), rng.normal(size=(2, 3000))
    a = z[:, 0] + u if treatment == "number" else 1.0 * (z[:, 0] + 2 * u > 0)
    found = slope(a, a + 2 * z[:, 0] + v, z) if treatment == "number" else contrasts(a, a + 2 * z[:, 0] + v, z)[0]
    assert found.estimate == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_ridge_is_that_of_scikit_learn(weighted, rng):
    from sklearn.linear_model import RidgeCV

    z, weights = rng.normal(size=(80, 30)), rng.uniform(0.5, 1.5, 80) if weighted else None
    y = z[:, :5].sum(1) + 2 * rng.normal(size=80)
    (ours := learners._Ridge()).fit(z, y, weights)
    assert ours.predict(z) == pytest.approx(RidgeCV(learners._PENALTIES).fit(z, y, weights).predict(z))


def test_each_level_is_compared_over_all_rows_though_its_effect_varies(rng):
    z = rng.normal(size=2500)
    a = np.digitize(z + 1.5 * rng.normal(size=2500), [-0.8, 0.8]).astype(float)
    y = np.choose(a.astype(int), [0, 1 + 2 * z, -2 + 3 * z]) + z**2 + rng.normal(size=2500)
    one, two = contrasts(a, y, z[:, None], [(1, 0), (2, 0)])
    assert is_near(one, 1 + 2 * z.mean()) and is_near(two, -2 + 3 * z.mean()) and two.high - two.low < 0.6


def test_units_carry_over(rng):
    z, (u, v) = rng.normal(size=(300, 1)), rng.normal(size=(2, 300))
    a, y = z[:, 0] + u, z[:, 0] + np.tanh(u) + v
    plain, scaled = slope(a, y, z), slope(1e4 * a + 7, 1e-3 * y - 2, 1e6 * z)
    assert np.multiply(scaled[:3], 1e7) == pytest.approx(plain[:3], abs=0.005)


def test_copies_of_a_row_in_its_cluster_add_no_precision(rng):
    a, v = rng.normal(size=(2, 150))
    rows, none = np.repeat(np.arange(150), 6), np.empty((900, 0))
    alone, copied = slope(a, a + v, none[:150]), slope(a[rows], (a + v)[rows], none, rows)
    assert copied.high - copied.low == pytest.approx(alone.high - alone.low, rel=0.2)


@pytest.mark.parametrize("law", ["normal", "lognormal", "zeros", "poisson"])
def test_a_nudge_stays_within_the_data(law, rng):
    a = {"zeros": rng.normal(size=500).clip(0), "poisson": rng.poisson(1.0, 500) * 1.0}.get(law)
    a = getattr(rng, law)(size=500) if a is None else a
    higher, lower = nudge.nudged(a)
    assert np.isin([higher, lower], a).all() and (lower <= a + 1e-9).all() and (a <= higher + 1e-9).all()
    assert np.mean(higher > lower) > 0.98


def test_values_that_few_rows_have_do_not_ruin_a_straight_slope(rng):
    exact = rng.gamma(4, 5, 1500)
    a = np.where(rng.random(1500) < 0.9, 10 * np.round(exact / 10), exact.round())
    found = slope(a, a / 10 + rng.normal(size=1500), np.empty((1500, 0)))
    assert (
        np.mean(np.isin(a, nudge.nudged(a)[0][a == 20])) < 0.01
        and is_near(found, 0.1)
        and found.high - found.low < 0.15
    )


def test_the_interval_is_the_wider_the_more_the_link_is_curved(rng):
    a, v = rng.uniform(-1, 1, 800), rng.normal(size=800)
    line, curve = (slope(a, each + v, np.empty((800, 0))) for each in (a, np.sin(6 * a)))
    least_squares, (higher, lower) = 3.92 / a.std() / 800**0.5, nudge.nudged(a)
    assert line.high - line.low < 1.5 * least_squares < curve.high - curve.low
    assert is_near(curve, np.mean(np.sin(6 * higher) - np.sin(6 * lower)) / np.mean(higher - lower))


def test_the_benchmarks_true_effect_in_a_linear_world_is_that_of_least_squares():
    world = World("gaussian", 0, n=20_000, d=6)
    for x, y in nx.transitive_closure(world.dag).edges:
        design = world.table[[x, *world.optimal_set(x, y)]]
        assert world.effect(x, y) == pytest.approx(np.linalg.lstsq(design, world.table[y], rcond=None)[0][0], abs=0.03)
