"""The contract of `kcipt`, for both methods."""

import dataclasses
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

import kcipt_ci
from benchmarks.problems import draw
from kcipt_ci import KCIPTWarning, datasets


@pytest.fixture(params=[{}, {"method": "split", "B": 5, "b": 300, "M": 300}], ids=["adjusted", "split"])
def kcipt(request):
    return partial(kcipt_ci.kcipt, **request.param)


@pytest.fixture
def xyz(rng):
    z, a, b = rng.normal(size=(3, 200, 2))
    return z + a, z + b, z


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"distance": "regression"},
        {"distance": "joint_regression"},
        {"distance": cdist},
        {"kernel": "gaussian", "kernel_z": "gaussian"},
        {"width": 1.0, "width_z": 0.7},
        {"kernel": "linear", "kernel_z": "gaussian"},
        {"kernel": "polynomial", "kernel_z": "polynomial", "degree": 1},
        {"kernel": lambda a, b: np.exp(-cdist(a, b)), "kernel_z": lambda a, b: np.exp(-cdist(a, b))},
    ],
)
def test_every_option_tells_dependence_from_confounding(kcipt, options, rng):
    z, a, b = rng.normal(size=(3, 300))
    options = options | {"B": 25} if kcipt.keywords else options  # five splits give the linear kernels little power
    assert kcipt(z + a, z + b, z, **options).pvalue > 0.01 > kcipt(z + a, z + a + 0.2 * b, z, **options).pvalue


def test_options_are_not_ignored(kcipt, xyz):
    changes = [{}, {"rng": 1}, {"distance": "regression"}, {"kernel": "linear"}, {"width": 0.5}, {"width_z": 0.2}]
    changes += [{"kernel": "polynomial"}, {"kernel": "polynomial", "degree": 3}, {"kernel_z": "linear"}]
    x, y, z = xyz
    assert len({kcipt(x, y, z.round(1), **change).statistic for change in changes}) == len(changes)


def test_a_callable_distance_sees_the_columns_as_given(kcipt, rng):
    z, seen = np.c_[rng.normal(size=80) + 100, np.ones(80), rng.normal(size=80)], []
    kcipt(*rng.normal(size=(2, 80)), z, distance=lambda a, b: seen.append(a) or cdist(a, b))
    assert seen and all((rows[:, 0] > 90).all() and (rows[:, 1] == 1).all() for rows in seen)


def test_random_distance_is_a_control(kcipt, xyz):
    with pytest.warns(KCIPTWarning, match="control"):
        assert kcipt(*xyz, distance="random").distortion > 2 * kcipt(*xyz).distortion
    assert kcipt(*xyz[:2], distance="random").distortion == 0


@pytest.mark.parametrize("distance", ["rkhs", "regression"])
def test_order_of_arguments_and_columns_changes_nothing(kcipt, xyz, distance):
    x, y, z = xyz
    assert kcipt(x, y, z, distance=distance) == kcipt(y[:, ::-1], x, z[:, ::-1], distance=distance)


@pytest.mark.parametrize("scale", [1e-150, 1e3, 1e150])
def test_units_change_nothing(kcipt, xyz, scale):
    x, y, z = xyz
    # A cycle and its reverse have the same distortion, and in the split method rounding picks between them.
    tolerance = 0.02 if kcipt.keywords else 1e-4
    assert kcipt(x * scale, y + 50, z * [scale, 1]).pvalue == pytest.approx(kcipt(x, y, z).pvalue, abs=tolerance)


@pytest.mark.parametrize("name", ["linear1", "skew3", "ties3", "counts2", "collinear3"])
@pytest.mark.parametrize("symmetric", [False, True])
def test_a_reversed_scale_changes_nothing(name, symmetric):
    x, y, z = draw(name, 200, 0, 0)
    z = z.argsort(0).argsort(0) if symmetric else z
    expected = kcipt_ci.kcipt(x, y, z)
    assert kcipt_ci.kcipt(-x, y, z) == expected == kcipt_ci.kcipt(x, -y, z * [-1, 1, -1][: z.shape[1]])


def test_constants(kcipt, xyz):
    x, y, z = xyz
    assert kcipt(np.ones(200), y, z).pvalue == 1 == kcipt(x, np.full(200, 0.1)).pvalue
    assert kcipt(x, y, np.c_[z, np.ones(200)]) == kcipt(x, y, z)
    assert kcipt(x, y, np.ones(200)) == kcipt(x, y) == kcipt(x, y, np.empty((200, 0))) == kcipt(x, y, [])


def test_result_is_frozen_and_never_zero(kcipt):
    x = np.linspace(0, 1, 600)
    result = kcipt(x, x)
    assert 0 < result.pvalue < 0.01 and result.n_samples == 600
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pvalue = 1


@given(arrays(float, st.tuples(st.integers(10, 60), st.just(4)), elements=st.floats(-1e12, 1e12)), st.booleans())
def test_any_finite_data_give_a_pvalue(data, split):
    options = {"method": "split", "B": 2, "null": "gamma"} if split else {}
    x, y, z = data[:, 0], data[:, 1], data[:, 2:] + 0.5
    assert 0 < kcipt_ci.kcipt(x, y, z, **options).pvalue <= 1


@pytest.mark.parametrize("relation", [lambda a, b: a + b, lambda a, b: 1.4 - a**2 + 0.3 * b, lambda a, b: np.exp(-a)])
def test_a_function_of_z_is_independent_of_everything(relation, rng):
    z = rng.standard_t(3, size=(300, 2))
    result = kcipt_ci.kcipt(relation(*z.T), np.sin(z).sum(1), z)
    assert (result.pvalue, result.flag) == (1, "determined")


def test_a_function_of_a_coarse_z_is_determined(rng):
    z = rng.integers(12, size=400)
    assert kcipt_ci.kcipt(*rng.normal(size=(2, 12))[:, z], z).flag == "determined"


def test_fine_dependence_between_the_variables_themselves(rng):
    """Only the block of marginal against marginal features sees this."""
    x, y = rng.random((2, 2000))
    kept = rng.random(2000) < (1 + np.cos(4 * np.pi * x) * np.cos(4 * np.pi * y)) / 2
    assert kcipt_ci.kcipt(x[kept], y[kept]).pvalue < 1e-6


def test_the_default_path_does_not_load_scikit_learn():
    code = "import sys, numpy, kcipt_ci; kcipt_ci.kcipt(*numpy.random.rand(3, 99)); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_wild_row_does_not_make_noise_look_exact(rng):
    z, noise = rng.normal(size=(2, 300))
    z[0] = 1e6
    assert kcipt_ci.kcipt(z + 0.2 * noise, noise, z).pvalue < 1e-6


def test_dependence_on_two_columns_together(rng):
    x = rng.choice([-1.0, 1.0], size=(300, 2))
    assert kcipt_ci.kcipt(x, x.prod(1) + rng.normal(size=300)).pvalue < 1e-6


def test_wide_variables(rng):
    x, z = rng.normal(size=(2, 300, 30))
    assert kcipt_ci.kcipt(x, x.sum(1), z).pvalue < 1e-3 < kcipt_ci.kcipt(x, rng.normal(size=(300, 30)), z).pvalue


def test_missing_cells_drop_their_rows(kcipt, xyz):
    x, y, z = xyz
    gappy = z.copy()
    gappy[:50, 0] = np.nan
    assert kcipt(x, y, gappy) == kcipt(x[50:], y[50:], z[50:])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y, z: (x[1:], y, z), "same number of rows"),
        (lambda x, y, z: (x, y, np.where(z > 2, np.inf, z)), "of z holds an infinite"),
        (lambda x, y, z: (x[:5], y[:5], z[:5]), "Too few rows"),
        (lambda x, y, z: (x, np.where(y > -1.5, np.nan, y), z), "Too few rows"),
        (lambda x, y, z: (z[:, 1], y, z), "x is also a column of z"),
        (lambda x, y, z: (x[:, :, None], y, z), "x must have one or two dimensions"),
        (lambda x, y, z: (x, y * 1j, z), "complex"),
        (lambda x, y, z: (x, y, np.tile(z, 51) + np.arange(102)), "limit is 100"),
    ],
)
def test_bad_data(kcipt, xyz, change, message):
    with pytest.raises(ValueError, match=message):
        kcipt(*change(*xyz))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "kci"}, "method must be one of"),
        ({"distance": "euclid"}, "distance must be one of"),
        ({"distance": lambda a, b: a}, "distance callable"),
        ({"width": -1}, "width must be a positive"),
        ({"width": 1, "kernel": "linear"}, "Gaussian kernel"),
        ({"B": 10}, "option of method='split'"),
        ({"method": "split", "B": 0}, "B must be an integer"),
        ({"method": "split", "serial": True}, "serial dependence"),
        ({"kernal": "linear"}, "Did you mean 'kernel'"),
    ],
)
def test_bad_options(xyz, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kcipt_ci.kcipt(*xyz, **options)


def test_size_limits():
    with pytest.raises(ValueError, match="method='adjusted'"):
        kcipt_ci.kcipt(np.arange(4001), np.arange(4001) % 7, method="split")
    with pytest.raises(ValueError, match="Pass a sample"):
        kcipt_ci.kcipt(*np.zeros((2, 2_000_001)))


def test_datasets_are_seeded_and_finite():
    for make in (datasets.post_nonlinear, datasets.coupled_henon):
        first, again, other = (make(50, dependent=True, rng=seed) for seed in (1, 1, 2))
        assert (first.x == again.x).all() and (first.x != other.x).any()
        assert not first.independent and make(50).independent
    assert datasets.coupled_henon(50, 0.0, dependent=True).independent
    assert all(np.isfinite(datasets.coupled_henon(50, 0.5, rng=seed).y).all() for seed in range(10))
    with pytest.raises(ValueError, match="diverged"):
        datasets.coupled_henon(50, 5.0)


def test_henon_network_follows_its_equation():
    data, truth = datasets.henon_network(50, 3, links=[(0, 1)], coupling=0.3)
    drive = (0.7 * data.m1 + 0.3 * data.m0).shift(1)
    pd.testing.assert_series_equal(data.m1[2:], (1.4 - drive**2 + 0.3 * data.m1.shift(2))[2:], check_names=False)
    assert truth[truth.source != truth.target].to_numpy().tolist() == [["m0", "m1", 1]] and len(truth) == 7
