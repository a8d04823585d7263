"""An edge's p-value, strength and q-value agree with its tests and with each other."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import series_worlds
from benchmarks.problems import random_dag
from kcipt_ci import Oracle, discover, load
from tests.helpers import lagged, measure, skeleton

pytestmark = pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")


def edge(table, a, b):
    return table[table.source.isin([a, b]) & table.target.isin([a, b])].squeeze()


@pytest.fixture
def cancelling(rng):
    """a → b → c ← a, where the two paths cancel, and d → c."""
    a, b, c, d = rng.normal(size=(4, 600))
    return pd.DataFrame({"a": a, "b": a + b, "c": b + d + 0.5 * c, "d": d})


def test_a_restored_edge_shows_the_test_that_it_failed_and_the_one_that_it_passed(cancelling, tmp_path):
    found, oracle = discover(cancelling, algorithm="hybrid"), Oracle(cancelling)
    restored = found.evidence.dropna(subset="restored_pvalue").squeeze()
    assert {restored.source, restored.target} == {"a", "c"}
    assert restored.pvalue == oracle("a", "c") == edge(found.scores, "a", "c").pvalue > 0.05
    assert restored.restored_pvalue == oracle("a", "c", ["b", "d"]) < restored.qvalue < 1e-6
    assert f"p = {restored.pvalue:.2g}, restored at p = {restored.restored_pvalue:.2g}" in str(found)
    found.save(tmp_path / "graph.json")
    assert str(load(tmp_path / "graph.json")) == str(found)
    assert skeleton(discover(cancelling, algorithm="hybrid", fdr=0.05)) == skeleton(found)


@pytest.mark.parametrize("algorithm", ["pc", "fci", "hybrid", "hybrid-fci"])
def test_an_edge_has_the_largest_pvalue_of_its_tests(algorithm):
    found = discover(random_dag(2, 200, 8, 4)[0], algorithm=algorithm)
    largest = found.tests.groupby(
        [found.tests[["x", "y"]].min(axis=1), found.tests[["x", "y"]].max(axis=1)]
    ).pvalue.max()
    for row in found.evidence.itertuples():
        assert row.pvalue == largest[min(row.source, row.target), max(row.source, row.target)]
        assert (row.pvalue > 0.05) == (row.restored_pvalue <= 0.05)


def test_a_required_link_that_failed_its_tests_does_not_claim_to_have_had_none(rng):
    found = discover(pd.DataFrame(rng.normal(size=(200, 2)), columns=["x", "y"]), max_lag=1, required=[("x", "y", 1)])
    row = edge(found.evidence, "x", "y")
    assert row.pvalue > 0.05 and np.isnan(row.restored_pvalue) and "not tested" not in str(found)


def test_other_possible_causes_that_hide_a_link_do_not_set_its_strength(rng):
    """Given c and d, which are said to cause b, a is all but known. A search of depth 1 keeps its link with b."""
    a, b, c, d, e = rng.normal(size=(5, 500))
    table = pd.DataFrame({"a": a, "b": a + b, "c": a + e + 0.01 * c, "d": a - e + 0.01 * d})
    found = discover(table, algorithm="pc", max_depth=1, required=[("c", "b"), ("d", "b")])
    row, own = edge(found.evidence, "a", "b"), found.tests.query("x == 'a' and y == 'b'")
    (given,) = own.given[own.pvalue == row.pvalue]
    assert measure(table.a, table.b, table.c, table.d).strength < 0.08 and row.pvalue < 1e-5
    assert row.strength == measure(table.a, table.b, *(table[name] for name in given)).strength > 0.4 and row.sign == 1


@pytest.mark.parametrize(("world", "seed"), [(series_worlds.persistent, 2), (series_worlds.noisy_henon, 1)])
def test_fdr_adds_no_link_to_a_series(world, seed):
    table, _, options = series_worlds.draw(world, seed, 300)
    plain, found = (discover(table, fdr=fdr, **{"max_lag": 3} | options) for fdr in (None, 0.05))
    assert lagged(found) < lagged(plain) and (found.evidence.qvalue <= 0.05).all()
    assert len(found.scores) == len(plain.scores) and (found.separations.pvalue > found.alpha).all()


@pytest.mark.parametrize("seed", range(6))
def test_fdr_lets_the_score_restore_no_pair_that_was_separated(seed):
    table = pd.DataFrame(random_dag(seed, 200, 10, 4)[0], columns=list("abcdefghij"))
    plain, found = (discover(table, algorithm="hybrid", fdr=fdr) for fdr in (None, 0.02))
    assert skeleton(found).isdisjoint(map(frozenset, plain.separations[["x", "y"]].to_numpy()))


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
@pytest.mark.parametrize("pooled", [False, True])
def test_fdr_adds_no_edge_to_a_table(algorithm, pooled):
    table = pd.DataFrame(random_dag(8, 200, 10, 4)[0], columns=list("abcdefghij"))
    table, options = (table.assign(site=np.arange(200) % 2 == 0), {"context": "site"}) if pooled else (table, {})
    plain, found = (discover(table, algorithm=algorithm, fdr=fdr, **options) for fdr in (None, 0.02))
    assert skeleton(found) <= skeleton(plain) and found.alpha < 0.05
    assert (found.separations.pvalue > found.alpha).all()
