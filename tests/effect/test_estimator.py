"""The estimator against known answers. Each bound is three standard errors, which is 0.77 of an interval's width."""

import networkx as nx
import numpy as np
import pytest
from scipy.special import expit

from benchmarks.effect_worlds import World
from kcipt_ci.effect import estimator, learners, nudge
from kcipt_ci.effect.estimator import Sample


def estimate_slope(a, y, z, clusters=None):
    return estimator.estimate_slope(Sample(a, y, z, np.arange(len(a)) if clusters is None else clusters), 0)


def is_near(found, truth):
    return abs(found.estimate - truth) < 0.77 * (found.high - found.low)


def test_on_straight_data_it_is_nearly_least_squares(rng):
    z, (u, v) = rng.normal(size=(800, 3)), rng.normal(size=(2, 800))
    a = z.sum(1) + u
    y = 0.7 * a - 2 * z.sum(1) + v
    found, slope = estimate_slope(a, y, z), np.linalg.lstsq(np.c_[a, z, np.ones(800)], y, rcond=None)[0][0]
    assert found.estimate == pytest.approx(slope, abs=0.025) and not found.has_poor_overlap
    assert found.high - found.low == pytest.approx(2 * 1.96 / 800**0.5, rel=0.2)


def test_curved_confounding_is_removed(rng):
    z, (u, v) = rng.normal(size=(1500, 2)), rng.normal(size=(2, 1500))
    shared = z[:, 0] * z[:, 1] + np.cos(2 * z[:, 0])
    a, y = shared + u, 0.5 * (shared + u) + 2 * shared + v
    assert is_near(estimate_slope(a, y, z), 0.5) and np.polyfit(a, y, 1)[0] > 1.4


def test_a_count_is_moved_by_whole_units(rng):
    z = rng.normal(size=1500)
    a = 1.0 * rng.poisson(np.exp(z / 2 + 1))
    truth = (np.sqrt(a + 1) - np.sqrt(np.maximum(a - 1, 0))).sum() / (1 + (a > 0)).sum()
    assert is_near(estimate_slope(a, np.sqrt(a) + z**2 + 0.3 * rng.normal(size=1500), z[:, None]), truth)


def test_a_curved_effect_is_its_average_slope_and_not_that_of_a_line(rng):
    a = rng.choice([-2.0, 2.0], 2000) + rng.normal(size=2000) / 2
    y = np.tanh(3 * a) + 0.2 * rng.normal(size=2000)
    assert abs(estimate_slope(a, y, np.empty((2000, 0))).estimate) < 0.05 < 0.4 < np.polyfit(a, y, 1)[0]


@pytest.mark.parametrize("treatment", ["number", "levels"])
@pytest.mark.parametrize("broken", ["outcome", "treatment"])
def test_one_right_model_is_enough(treatment, broken, rng, monkeypatch):
    def predict(features, target, folds, others=(), right=learners.predict):
        is_broken = (broken == "outcome") == bool(others)
        return (
            right(0 * features, target, folds, [0 * o for o in others])
            if is_broken
            else right(features, target, folds, others)
        )

    monkeypatch.setattr(learners, "predict", predict)
    z, (u, v) = rng.normal(size=(3000, 1)), rng.normal(size=(2, 3000))
    a = z[:, 0] + u if treatment == "number" else 1.0 * (rng.random(3000) < expit(z[:, 0]))
    assert estimate_slope(a, a + 2 * z[:, 0] + v, z).estimate == pytest.approx(1, abs=0.2)


def test_each_level_is_compared_over_all_rows_though_its_effect_varies(rng):
    z = rng.normal(size=2500)
    a = np.digitize(z + 1.5 * rng.normal(size=2500), [-0.8, 0.8]).astype(float)
    y = np.choose(a.astype(int), [0, 1 + 2 * z, -2 + 3 * z]) + z**2 + rng.normal(size=2500)
    one, two = estimator.estimate_levels(Sample(a, y, z[:, None], np.arange(2500)), [1, 2], 0, 0)
    assert is_near(one, 1 + 2 * z.mean()) and is_near(two, -2 + 3 * z.mean()) and two.high - two.low < 0.6


def test_units_carry_over(rng):
    z, (u, v) = rng.normal(size=(300, 1)), rng.normal(size=(2, 300))
    a, y = z[:, 0] + u, z[:, 0] + np.tanh(u) + v
    plain, scaled = estimate_slope(a, y, z), estimate_slope(1e4 * a + 7, 1e-3 * y - 2, 1e6 * z)
    assert np.multiply(scaled[:3], 1e7) == pytest.approx(plain[:3], abs=0.005)
    two = 1.0 * (a > 0)
    assert 5 * estimate_slope(3 + 5 * two, y, z).estimate == pytest.approx(estimate_slope(two, y, z).estimate)


def test_copies_of_a_row_in_its_cluster_add_no_precision(rng):
    a, v = rng.normal(size=(2, 150))
    rows, none = np.repeat(np.arange(150), 6), np.empty((900, 0))
    alone, copied = estimate_slope(a, a + v, none[:150]), estimate_slope(a[rows], (a + v)[rows], none, rows)
    assert copied.high - copied.low == pytest.approx(alone.high - alone.low, rel=0.2)


@pytest.mark.parametrize("cut", [False, True])
def test_poor_overlap_is_noticed(cut, rng):
    z, (u, v) = rng.normal(size=(500, 1)), rng.normal(size=(2, 500))
    treatments = (z[:, 0] + noise * u for noise in (0.15, 1.5))
    assert [estimate_slope(1.0 * (a > 0) if cut else a, a + v, z).has_poor_overlap for a in treatments] == [True, False]


@pytest.mark.parametrize("law", ["normal", "lognormal", "zeros", "poisson"])
def test_a_nudge_stays_within_the_data(law, rng):
    a = {"zeros": rng.normal(size=500).clip(0), "poisson": rng.poisson(1.0, 500) * 1.0}.get(law)
    a = getattr(rng, law)(size=500) if a is None else a
    higher, lower = nudge.nudged(a)
    assert np.isin([higher, lower], a).all() and (lower <= a + 1e-9).all() and (a <= higher + 1e-9).all()
    assert np.mean(higher > lower) > 0.98


def test_the_benchmarks_true_effect_in_a_linear_world_is_that_of_least_squares():
    world = World("gaussian", 0, n=20_000, d=6)
    for x, y in nx.transitive_closure(world.dag).edges:
        design = world.table[[x, *world.optimal_set(x, y)]]
        assert world.effect(x, y) == pytest.approx(np.linalg.lstsq(design, world.table[y], rcond=None)[0][0], abs=0.03)
