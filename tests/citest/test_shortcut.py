"""The shortcut may confirm a dependence, and nothing else."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.problems import HOSTILE, ROUGH, draw, random_dag
from benchmarks.trials import forget
from kcipt_ci import Oracle, discover, kcipt
from kcipt_ci.citest import shortcut
from kcipt_ci.cli import main
from tests.helpers import edges, measure, skeleton, variable


def linked(n, slope, seed=0):
    z, a, b = np.random.default_rng(seed).normal(size=(3, n))
    return np.sin(z) + a, z**2 + slope * a + b, z


@pytest.mark.parametrize(
    ("n", "slope", "rows"),
    [(400, 1, 0), (1500, 1, 1500), (30_000, 1, 1000), (30_000, 0.14, 4000), (30_000, 0.06, 30_000), (30_000, 0, 0)],
)
def test_it_takes_the_rows_that_the_dependence_needs(n, slope, rows):
    result, full = (kcipt(*linked(n, slope), shortcut=allowed) for allowed in (True, False))
    assert (result.shortcut_rows, result.n_samples, full.shortcut_rows) == (rows, n, 0)
    assert max(result.pvalue, full.pvalue) <= shortcut.LEVEL if rows else result == full


@pytest.mark.parametrize("name", [*ROUGH, *HOSTILE, "wiggly1", "wiggly2", "ratio4", "smooth3"])
def test_confounding_that_the_coarse_regression_misses_is_not_settled(name):
    for seed in range(3):
        x, y, z = (variable(part) for part in draw(name, 1000, 0, seed))
        assert shortcut.test(x, y, z, 0, forget) is None


@pytest.mark.parametrize(("ids", "each"), [(150, 6), (3000, 4)])
def test_the_effect_of_a_numeric_id_is_not_settled(rng, ids, each):
    unit = np.repeat(np.arange(ids), each)
    x, y = rng.normal(size=ids)[unit] + rng.normal(size=(2, ids * each))
    assert kcipt(x, y, np.c_[unit, rng.normal(size=len(unit))]).shortcut_rows == 0


def test_rounded_and_categorical_columns_are_served(rng):
    x, y, z = linked(5000, 1)
    given = pd.DataFrame({"z": z.round(2), "w": rng.normal(size=5000), "kind": rng.choice(list("abc"), 5000)})
    assert kcipt(x, y, given).shortcut_rows and kcipt(pd.Categorical(x > 0), y.round(), given).shortcut_rows


@pytest.mark.filterwarnings("ignore:.*[Aa]djacent rows")
def test_order_units_and_sorting_change_no_verdict():
    x, y, z = linked(6000, 1)
    result = kcipt(x, y, np.c_[z, z**3 + x[::-1]])
    assert result.shortcut_rows == 1000 and result == kcipt(y, x, np.c_[z**3 + x[::-1], z])
    assert np.log(kcipt(-3 * x + 5, y, np.c_[z, z**3 + x[::-1]] / 7).pvalue) == pytest.approx(
        np.log(result.pvalue), 1e-3
    )
    order = x.argsort()
    assert kcipt(x[order], y[order], z[order]).shortcut_rows == 1000


def test_a_chosen_kernel_is_honoured():
    assert kcipt(*linked(1000, 1), kernel="linear").shortcut_rows == 0


@pytest.fixture(scope="module")
def data():
    return random_dag(1, 2500, 7)[0]


def test_a_search_says_what_ran_and_finds_the_same_graph(data):
    found, full = discover(data, algorithm="pc"), discover(data, shortcut=False, algorithm="pc")
    settled, oracle = found.tests[found.tests.shortcut_rows > 0], Oracle(data)
    assert len(settled) > len(found.tests) / 4 and settled.pvalue.max() <= shortcut.LEVEL
    assert all(oracle(row.x, row.y, row.given) == row.pvalue for row in found.tests.itertuples())
    assert edges(found) == edges(full) and not full.tests.shortcut_rows.any()


def test_below_its_level_only_the_full_test_runs(data):
    found = discover(data).with_alpha(1e-30)
    assert not found.tests.shortcut_rows.any()
    assert skeleton(found) == skeleton(discover(data, alpha=1e-30, shortcut=False))


def test_a_saved_result_keeps_its_rows(data, tmp_path):
    first = discover(data, cache_path=tmp_path / "saved")
    assert first.tests.shortcut_rows.any() and discover(data, cache_path=tmp_path / "saved").tests.equals(first.tests)


@pytest.mark.parametrize("n", [1000, 20_000])
def test_the_coarse_strength_is_the_partial_correlation(n):
    assert measure(*linked(n, 0.75)) == pytest.approx((0.6, 1), abs=0.04)


def test_the_command_says_when_it_was_taken(tmp_path, capsys):
    pd.DataFrame(dict(zip("xyz", linked(600, 1), strict=True))).to_csv(path := tmp_path / "t.csv", index=False)
    for flags, taken in (([], True), (["--no-shortcut"], False)):
        assert main(["test", str(path), "x", "y", "--given", "z", *flags]) == 0
        assert ("shortcut_rows 600" in capsys.readouterr().out) == taken
