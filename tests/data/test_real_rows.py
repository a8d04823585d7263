"""Repeated rows, derived columns, sparse categories and missing cells that depend on the data."""

import warnings
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy
from scipy.stats import hypergeom

from benchmarks import networks, rows
from benchmarks.problems import draw, random_dag
from kcipt_ci import KCIPTWarning, Oracle, discover, kcipt
from kcipt_ci.citest import stratified
from kcipt_ci.citest.options import Options
from kcipt_ci.data.encoding import as_table
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query
from tests.helpers import screened, skeleton


def messages(data, **keywords):
    return screened(data, **keywords)


def test_repeated_rows_are_counted(fork, rng):
    resampled, answers = fork.sample(frac=1, replace=True, random_state=0), rng.integers(5, size=(300, 12))
    for table in (resampled, pd.concat([fork, fork]), pd.concat([fork.round(1)] * 2), np.tile(answers, (2, 1))):
        (message,) = messages(table)
        assert message.startswith(f"{pd.DataFrame(table).duplicated().sum()} of the") and "cluster=" in message
    with pytest.warns(KCIPTWarning, match="repeat an earlier row"):
        kcipt(resampled.a, resampled.b > 0)
    assert (
        Oracle(resampled.reset_index(), cluster="index")("a", "b")
        == kcipt(*resampled.drop_duplicates().T.values[:2]).pvalue
    )


def test_a_survey_weight_makes_no_repeats(rng):
    stratum = rng.integers(40, size=2000)
    answers = {f"q{levels}": pd.Categorical(rng.integers(levels, size=2000)) for levels in (2, 4, 6)}
    table = pd.DataFrame(answers).assign(weight=rng.uniform(1, 9, 40)[stratum], region=pd.Categorical(stratum % 10))
    assert table.duplicated().sum() > 500 and not any("Drop the repeats" in each for each in messages(table))
    assert any("Drop the repeats" in each for each in messages(pd.concat([table, table])))


def test_a_balanced_design_makes_no_repeats(rng):
    assert messages(rng.permutation([(dose, hour) for dose in range(6) for hour in range(5)] * 4)) == []


def test_ordinary_tables_are_quiet(rng):
    data = random_dag(0, 3000, 4)[0]
    by_first, floored = data[data[:, 0].argsort()], np.maximum(data, 0)
    age = rng.integers(20, 80, 3000)
    for table in (data.round(), data.round(1), data[:, :2].round(2), by_first, by_first[:, 1:], floored):
        assert messages(table) == []
    assert messages(np.c_[age, data + age[:, None] / 10]) == []
    assert messages(np.tile(rng.integers(4, size=(200, 8)), (2, 1)), categorical=range(8)) == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda t: np.round(1.8 * t.c + 32, 1), "'k' is a function of 'c'"),
        (lambda t: t.c > 1, "'k' is a function of 'c'"),
        (lambda t: pd.cut(t.c, 4).astype(str), "'k' is a function of 'c'"),
        (lambda t: t.c + 0.01 * np.sin(t.index), "'c', 'k' are nearly copies"),
        (lambda t: (t.c + 0.01 * np.sin(t.index)).mask(t.index % 3 > 0), "'c', 'k' are nearly copies"),
        (lambda t: np.round(t.a - 2 * t.d, 2), "'a', 'd', 'k' are tied"),
    ],
)
def test_derived_columns_are_named(fork, make, message):
    (found,) = messages(fork.assign(k=make(fork)))
    assert message in found


def test_a_near_copy_is_found_in_a_table_wider_than_long(rng):
    data = rng.normal(size=(50, 60))
    data[:, 7] = data[:, 40] + 0.02 * rng.normal(size=50)
    assert ["Columns 7, 40 are nearly copies" in message for message in messages(data)] == [True]


@pytest.mark.parametrize("name", rows.DERIVED)
def test_a_derived_column_keeps_its_edge(name):
    with warnings.catch_warnings(action="ignore", category=KCIPTWarning):
        assert {"x", "y"} in skeleton(discover(rows.derived(name, 0)))


@pytest.mark.parametrize("cuts", [[0.3], [-1, 0, 1]])
@pytest.mark.parametrize("n", [300, 3000])
def test_the_bands_of_a_score_are_determined_unless_it_has_noise(cuts, n, rng):
    z, (u, v) = rng.normal(size=(n, 3)), rng.normal(size=(2, n))
    exact, noisy = (np.digitize(z @ [1, -1, 0.5] + noise * u, cuts) for noise in (0, 0.5))
    with warnings.catch_warnings(action="ignore", category=KCIPTWarning):
        assert kcipt(exact, exact + v, z).flag == "determined" and kcipt(noisy, noisy + v / 2, z).pvalue < 0.01


def test_a_misfit_does_not_hide_that_a_column_is_derived():
    table = pd.DataFrame(rows.derived("norm", 4))
    assert kcipt(table.x, table.y, table[["a", "b", "c"]]).flag == "determined"


def test_an_id_with_many_levels_determines_its_attributes(rng):
    g = np.repeat(np.arange(100), 6)
    t = g % 2
    for given in (pd.Categorical(g), pd.DataFrame({"g": g, "w": rng.normal(size=600)})):
        result = kcipt(t, 2 * t + rng.normal(size=600), given)
        assert (result.pvalue, result.flag) == (1, "determined")


@pytest.mark.parametrize("d", [1, 2])
def test_two_exact_functions_of_z_are_not_dependent(rng, d):
    z = rng.normal(size=(400, d))
    result = kcipt(np.abs(z.sum(1) - 0.3), np.exp(z[:, 0]) * np.cos(z[:, -1]), z)
    assert (result.pvalue, result.flag) == (1, "determined")


@pytest.mark.simulation
def test_little_noise_is_not_taken_for_none(rng):
    assert all(kcipt(*draw("tight2", 400, 0, seed)).flag != "determined" for seed in range(10))
    z, noise, other = rng.normal(size=(3, 400))
    engine = Engine(as_table(np.c_[np.sin(z) + 0.01 * noise, z + other, z]), Options())
    assert engine.result(Query.from_columns([0], [1], [2])).flag == "determined"
    assert (
        engine.result(Query.from_columns([0], [0], [2])).flag != "determined"
    )  # how a series' search asks for exactness


def test_permuted_tables_have_the_law_of_brute_force():
    x, y = np.array([0, 0, 0, 1, 1, 2, 2]), np.array([0, 0, 1, 1, 1, 1, 2])
    tables = np.array([np.bincount(3 * x + each, minlength=9) for each in permutations(y)])
    exact, identity = xlogy(tables, tables).sum(1), np.eye(3)
    counts = tables[0].reshape(1, 3, 3)
    drawn, summed = stratified._draw(
        counts, counts.sum(2), counts.sum(1), identity, identity, *stratified._logarithms(3), 20_000, 1
    )
    assert drawn[0] == pytest.approx(exact[0]) and summed[1:].mean(0).ravel() == pytest.approx(tables.mean(0), abs=0.02)
    for value in np.unique(exact.round(6)):
        assert np.isclose(drawn[1:], value).mean() == pytest.approx(np.isclose(exact, value).mean(), abs=0.012)
    logarithms = stratified._logarithms(10)[0]
    counts = [stratified._hypergeometric(300, 1000, 40, u, logarithms) for u in (np.arange(5000) + 0.5) / 5000]
    assert np.bincount(counts, minlength=41) / 5000 == pytest.approx(hypergeom.pmf(range(41), 1000, 300, 40), abs=3e-4)


@pytest.mark.parametrize("name", ["rare levels", "many strata", "tiny strata"])
def test_sparse_categories_have_the_level_and_the_g_tests_power(rng, name):
    null, alternative = ([networks.table(name, 0, k, s) for s in range(count)] for k, count in ((0, 120), (1, 150)))

    def rejected(problems):
        return np.mean([kcipt(*map(pd.Categorical, problem)).pvalue < 0.05 for problem in problems])

    assert rejected(null) <= 0.11
    assert (
        rejected(alternative) >= np.mean([networks.g_test(*problem, rng, 99) <= 0.05 for problem in alternative]) - 0.05
    )


def test_a_discrete_test_ignores_names_order_and_sign():
    x, y, z = networks.table("dense", 0, 1, 0)
    assert kcipt(x, y, np.c_[z % 2, z // 2]) == kcipt(5 - y, 2 * x, np.c_[z // 2, -(z % 2)])
    assert kcipt(*map(pd.Categorical, (x, y, z))) == kcipt(*(np.array(list("qwer"))[each] for each in (y, x, z)))


@pytest.mark.parametrize("name", ["contrast4", "gap4", "ridge3"])
@pytest.mark.simulation
def test_level_holds_on_contrasts_and_ridges(name):
    assert sum(kcipt(*draw(name, 400, 0, seed)).pvalue < 0.05 for seed in range(30)) <= 5


@pytest.mark.parametrize(("name", "n"), [("checker2", 400), ("least6", 100), ("xor4", 400)])
@pytest.mark.simulation
def test_false_rejections_are_flagged(name, n):
    results = [kcipt(*draw(name, n, 0, seed)) for seed in range(20)]
    flags = [result.flag == "misfit" for result in results if result.pvalue < 0.05]
    assert len(flags) >= 5 and np.mean(flags) >= 0.8


def test_missingness_that_depends_on_a_common_effect_warns_in_a_single_test(rng):
    x, y, c, u, v = rng.normal(size=(5, 800))
    whole = pd.DataFrame({"x": x, "y": y, "c": x + y + 0.5 * c, "u": u, "v": u + v})
    selected, at_random = (whole.assign(y=whole.y.mask(gone)) for gone in (whole.c > 0.5, rng.random(800) < 0.4))
    for test in (lambda: kcipt(selected.x, selected.y), lambda: Oracle(selected)("x", "y")):
        with pytest.warns(KCIPTWarning, match="'y' is missing depends on 'x'"):
            assert test()
    assert Oracle(at_random)("y", "c") < 0.05
