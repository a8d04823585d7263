from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from kcipt_ci.citest import adjusted, split
from kcipt_ci.citest.assignment import successive_assignments
from kcipt_ci.citest.kernels import Kernel
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.partition import partition
from kcipt_ci.regression.columns import Column, Variable
from tests.helpers import variable

SEEDS = st.integers(0, 10**6)


def learn(z, times=None, **options):
    return adjusted.permutations(z, [], times, Options(**options))


def assign(distances, count):
    n = len(distances)
    partners = np.empty((count, n), np.int32)
    blocks, sizes = np.arange(n)[None], np.array([n])
    return partners, successive_assignments(distances[None], np.empty((0, 0, 0)), blocks, sizes, partners)


def gaussian(a):
    return np.exp(-cdist(a, a, "sqeuclidean") / 2)


@given(SEEDS, st.integers(2, 7))
def test_both_solvers_match_brute_force(seed, n):
    z = np.random.default_rng(seed).normal(size=(n, 2))
    distances, rows = np.sqrt(2 - 2 * gaussian(z)), np.arange(n)
    best = min(distances[rows, p].sum() for p in permutations(rows) if (rows != p).all())
    for found in (split.best_permutation(distances), assign(distances, 1)[0][0]):
        assert sorted(found) == list(rows) and (found != rows).all()
        assert distances[rows, found].sum() == pytest.approx(best, abs=1e-3)


@given(SEEDS, st.integers(20, 64), st.booleans())
def test_each_later_permutation_is_optimal_given_those_before(seed, n, tied):
    z = np.random.default_rng(seed).normal(size=(n, 2))
    distances, rows = cdist(z.round(), z.round()) if tied else cdist(z, z), np.arange(n)
    found, total = assign(distances, 8)
    assert total == pytest.approx(distances[rows, found].sum())
    cost = distances + np.diag(np.full(n, 1e6))
    for partner in found:
        assert cost[rows, partner].sum() == pytest.approx(cost[linear_sum_assignment(cost)].sum(), abs=0.02)
        used = np.eye(n, dtype=bool)[partner]
        cost += (used | used.T) * distances.max()


def test_blocks_give_derangements_near_the_global_optimum(rng):
    z = variable(rng.normal(size=(600, 2)))
    learned, rows = learn(z, kernel_z="gaussian"), np.arange(600)
    distances = Kernel.on(z, "gaussian", None, 0).distances(rows[None])[0]
    assert (np.sort(learned.partners) == rows).all() and (learned.partners != rows).all()
    assert learned.distortion == pytest.approx(distances[rows, learned.partners].mean())
    assert distances[rows, learned.partners[0]].sum() < 1.2 * distances[rows, split.best_permutation(distances)].sum()
    half = np.eye(600)[learned.partners].mean(0) / 2
    assert learned.squared_norm == pytest.approx(((half + half.T) ** 2).sum() / 600)


def test_permutations_stay_inside_categories(rng):
    codes = rng.integers(12, size=500)
    partners = learn(Variable([Column(codes, True), Column(rng.normal(size=500))], 500)).partners
    assert (codes[partners] == codes).all()


def test_heavy_ties_give_no_distortion_and_do_not_follow_the_row_order(rng):
    learned = learn(variable(np.repeat([0.0, 1, 2], 10_000)))
    assert learned.distortion == 0
    assert np.median(np.abs(learned.partners - np.arange(30_000))) > 1000


def test_rows_close_in_time_are_not_permuted(rng):
    z, times = variable(np.sin(np.arange(600) / 8) + 0.01 * rng.normal(size=600)), np.arange(600)
    assert np.abs(learn(z).partners - times).min() == 1
    assert np.abs(learn(z, times).partners - times).min() > 3


@given(SEEDS, st.integers(10, 80))
def test_a_permutation_preserves_mean_and_variance(seed, n):
    y, z = np.random.default_rng(seed).normal(size=(2, n, 3))
    for partner in learn(variable(z)).partners:
        np.testing.assert_allclose(y[partner].mean(0), y.mean(0), atol=1e-12)
        np.testing.assert_allclose(np.cov(y[partner].T), np.cov(y.T), atol=1e-12)


@given(SEEDS, st.integers(10, 80))
def test_distortion_bounds_the_mmd(seed, n):
    noise, z = np.random.default_rng(seed).normal(size=(2, n, 2))
    y, given, rows = z + 0.3 * noise, variable(z), np.arange(n)
    of_y, of_z = gaussian(y), Kernel.on(given, "gaussian", None, 0)(rows, rows)
    learned = learn(given, kernel_z="gaussian")
    mmds = [np.sqrt(((of_y + of_y[p][:, p] - 2 * of_y[p]) * of_z).mean()) for p in learned.partners]
    assert 0 < np.mean(mmds) <= learned.distortion


@given(SEEDS, st.integers(1, 300), st.integers(4, 64), st.booleans())
def test_cells_are_boxes_that_hold_every_row_once(seed, n, most, tied):
    points, rows = np.random.default_rng(seed).normal(size=(2, n)), np.arange(n)
    points = points.round() if tied else points
    cells = np.split(rows, partition(points, rows, most, 2)[1:-1])
    assert sorted(rows) == list(range(n)) and all(min(n, 2) <= len(cell) <= most for cell in cells)
    for a, b in combinations([points[:, cell] for cell in cells], 2):
        assert (a.max(1) <= b.min(1)).any() or (b.max(1) <= a.min(1)).any()
