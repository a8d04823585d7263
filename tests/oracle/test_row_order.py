"""Where rows have no order, the order in which they come changes nothing."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from kcipt_ci import Oracle, discover, kcipt
from kcipt_ci.citest import dispatch
from kcipt_ci.data import canonical
from kcipt_ci.data.table import Table
from kcipt_ci.regression.columns import Column

pytestmark = pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")


def messy(n=240):
    """Every kind of column, among them those whose levels only the other columns can tell apart."""
    rng = np.random.default_rng(0)
    e = rng.normal(size=(8, n))
    arm, dose = rng.permutation(n) % 4, rng.permutation(n) % 3
    smooth = e[0] + 0.5 * dose
    return pd.DataFrame(
        {
            "arm": np.array(list("pqrs"))[arm],
            "dose": dose,
            "smooth": smooth,
            "skewed": np.exp(0.5 * smooth + 0.5 * e[1]),
            "rank": (smooth + e[2]).argsort().argsort() / n,
            "other_rank": (arm + e[3]).argsort().argsort() / n,
            "rounded": np.round(arm % 2 + e[4]),
            "half": (dose + e[5]).argsort().argsort() < n // 2,
            "gappy": np.where(e[6] > 1, np.nan, np.round(smooth + e[7], 1)),
            "many": (rng.permutation(n) % 20).astype(str),
            "ward": rng.permutation(n) % 40,
        }
    )


def shuffled(table, seed=1):
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)


def queries(names, count):
    rng = np.random.default_rng(2)
    for i in range(count):
        x, other, y, *z = rng.permutation(names).tolist()
        yield [x, other] if i % 7 == 0 else x, y, z[: i % 4]


@pytest.mark.parametrize(
    "options",
    [{}, {"cluster": "ward"}, {"kernel": "gaussian"}, {"method": "split", "B": 2, "null": "gamma"}],
    ids=str,
)
def test_no_result_depends_on_the_order_of_the_rows(options):
    table = messy()
    oracles = [Oracle(each, **options) for each in (table, shuffled(table), table.sort_values(["half", "rounded"]))]
    for query in queries(list(table.columns[:-1]), 30 if options else 120):
        assert len({oracle.test(*query) for oracle in oracles}) == 1, query


def test_nor_does_a_shortcut():
    table = messy(2400)
    for z in ("smooth", "rounded", "arm"):
        first, second = (kcipt(t.skewed, t.skewed + 3 * t.other_rank, t[z]) for t in (table, shuffled(table)))
        assert first == second and first.shortcut_rows


def test_the_order_ignores_other_columns_names_units_and_signs():
    table = messy().drop(columns="ward")
    other = shuffled(table).assign(arm=lambda t: t.arm.map(dict(zip("pqrs", "zxwy", strict=True))))
    other = other.assign(dose=-other.dose, rank=-other["rank"], gappy=-4 * other.gappy, skewed=other.skewed / 8)
    oracle = Oracle(table)
    for x, y, z in queries(list(table), 60):
        assert kcipt(other[y], other[x], other[z[::-1]]).pvalue == pytest.approx(oracle(x, y, z), rel=1e-3), (x, y, z)


@pytest.mark.parametrize("name", ["skewed", "smooth", "rounded"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_reordered_column_is_the_one_that_its_values_would_make(name, sign):
    values, rows = sign * messy()[name].to_numpy(), np.random.default_rng(0).permutation(240)
    column = Column(values).reordered(rows)
    found, expected = vars(column) | {"order": column.order}, vars(Column(values[rows]))
    assert found.keys() == expected.keys()
    for attribute, value in expected.items():
        assert found[attribute] == (value if isinstance(value, bytes) else pytest.approx(value, abs=1e-6)), attribute


def test_rows_in_time_order_keep_it():
    x, y = np.random.default_rng(0).normal(size=(2, 300)).cumsum(1)
    rows = np.random.default_rng(1).permutation(300)
    assert kcipt(x[rows], y[rows], serial=True).pvalue < 1e-6 < kcipt(x, y, serial=True).pvalue


def test_tests_given_a_tied_set_still_share_its_permutations():
    for z in ("rounded", "arm", ["skewed", "rounded"], ["gappy", "rounded"]):
        oracle = Oracle(messy())
        for x, y in (("smooth", "half"), ("rank", "half"), ("rank", "other_rank")):
            oracle(x, y, z)
        assert oracle.cache_info().permutation_misses == 1


@pytest.mark.parametrize("z", ["rounded", ["gappy", "rounded"]], ids=str)
def test_a_column_is_fitted_once_for_a_tied_set(z):
    oracle = Oracle(messy().round(1))
    for x, y in combinations(("smooth", "skewed", "rank", "other_rank"), 2):
        oracle(x, y, z)
    assert oracle.cache_info().feature_hits >= 2 * 6 - 4


@pytest.mark.parametrize("levels", [3, 20, 10_000])
def test_two_orders_are_matched_to_the_rows_of_the_table(levels, rng):
    cells = np.array([rng.geometric(0.3, 500), *rng.geometric(1 / levels, (2, 500))], float)
    z, x, y = (canonical.Levels(each, False) for each in cells)
    strata = canonical.Strata([z], 500)
    a, b = strata.own_order([z], [x]), strata.own_order([z], [y])
    match = canonical.match(a, b)
    assert sorted(match) == list(range(500)) and (canonical.match(b, a)[match] == np.arange(500)).all()
    assert sorted(zip(*cells[:2, a.order], cells[2, b.order][match], strict=True)) == sorted(zip(*cells, strict=True))


@pytest.mark.parametrize("n", [300, 1000, 2400])
@pytest.mark.parametrize("coarsen", [np.asarray, np.sign])
def test_a_link_is_seen_among_rows_that_tie(n, coarsen, rng):
    """With a wrong match, Y would be shuffled within the strata. The sizes reach each form of the test."""
    z, x, noise = rng.geometric(0.5, n).clip(0, 5), *rng.normal(size=(2, n))
    x, y = coarsen(x + z / 2 - 1), coarsen(x + noise - z / 3)
    for shortcut in (False, True):
        found = kcipt(x, y, z, shortcut=shortcut)
        assert found.pvalue < 1e-6 and bool(found.shortcut_rows) == (shortcut and n > 500)


@pytest.mark.parametrize("tied", [False, True])
def test_the_splits_of_z_vary_from_sample_to_sample(tied, monkeypatch):
    """Given one set of splits, the split method's level is anywhere from 0 to 0.2."""
    seen, run, rng = set(), dispatch.run, np.random.default_rng(0)
    monkeypatch.setattr(dispatch, "run", lambda x, y, z, *rest: seen.add(z[0].rank_hash) or run(x, y, z, *rest))
    for x, y, z in rng.normal(size=(20, 3, 40)):
        kcipt(x, y, z.argsort() < 15 if tied else z, method="split", B=1, null="gamma")
    assert len(seen) >= 18


@pytest.mark.parametrize("categorical", [False, True])
def test_a_symmetric_design_has_one_order(categorical):
    values = np.array(list(product(range(2), range(3), range(3), range(4))) * 2, float).T
    rng = np.random.default_rng(0)
    tables = (Table(tuple("abcd"), values[:, rng.permutation(144)], (categorical,) * 4) for _ in range(5))
    assert len({canonical.sort(table)[0].values.tobytes() for table in tables}) == 1


def test_rows_alike_in_z_are_in_no_order_of_x():
    """Noise that is drawn by position would otherwise be the same function of X in every sample."""
    rng, agreeing = np.random.default_rng(0), []
    z = canonical.Levels(np.arange(400) < 150, False)
    strata = canonical.Strata([z], 400)
    values = np.arange(400) % 3 == 0
    for _ in range(20):
        x, y = values, rng.random(400) < 0.3
        agreeing.append(x[strata.order_with([z], [canonical.Levels(each, False) for each in (x, y)])])
    correlations = np.corrcoef(agreeing)[np.triu_indices(20, 1)]
    assert np.quantile(np.abs(correlations), 0.9) < 0.12


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "hybrid", "bootstrap": 2},
        {"algorithm": "hybrid-fci", "cluster": "ward", "bootstrap": 2},
        {"algorithm": "hybrid", "cluster": "ward", "bootstrap": 2},
        {"algorithm": "hybrid", "context": "arm", "interventions": {"q": ["rounded"], "s": ["rounded"]}},
        {"algorithm": "pc", "bootstrap": 2},
        {"algorithm": "fci"},
    ],
    ids=str,
)
def test_no_graph_depends_on_the_order_of_the_rows(options):
    table = messy()[["arm", "dose", "smooth", "skewed", "rounded", "half", "gappy", *["ward"] * ("cluster" in options)]]
    first, second = (discover(each, **options) for each in (table, shuffled(table)))
    assert len(first.edges) > 2
    for name in ("evidence", "tests", "frequencies"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


def test_a_search_runs_the_tests_that_an_oracle_would():
    table = messy()[["arm", "dose", "smooth", "rounded", "half", "gappy"]]
    oracle = Oracle(table)
    for test in discover(table, algorithm="pc").tests.itertuples():
        assert oracle(test.x, test.y, list(test.given)) == test.pvalue
