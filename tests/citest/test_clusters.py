"""Rows that are independent only between clusters."""

import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from causallearn.utils.cit import CIT

from benchmarks.rows import clustered
from kcipt_ci import KCIPTWarning, Oracle, kcipt, register
from kcipt_ci.adapters import pgmpy
from kcipt_ci.citest import adjusted
from kcipt_ci.citest.clustered import Terms
from kcipt_ci.citest.options import Options
from kcipt_ci.data.clusters import split_off
from kcipt_ci.data.encoding import as_table
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.oracle.workers import Workers
from kcipt_ci.regression.clusters import Clusters
from tests.helpers import variable
from tests.workers import real_workers

QUERY = Query.from_columns([0], [1], [2])


@pytest.fixture
def pupils():
    x, y, z, school = clustered("20 × 30", "Z of clusters", 0, 0)
    return pd.DataFrame({"x": x, "school": school, "y": y, "z": z[:, 0]})


def table_of(pupils):
    frame, codes = split_off(pupils, "school")
    return replace(as_table(frame), clusters=codes)


@pytest.mark.parametrize(
    ("design", "levels"),
    [("20 × 30", "no Z"), ("20 × 30", "Z of clusters"), ("150 × 4", "Z of both"), ("40 unequal", "no Z")],
)
@pytest.mark.simulation
def test_level_holds_with_more_power_than_one_row_of_each(design, levels):
    null = [kcipt(*p[:3], cluster=p[3]).pvalue for p in (clustered(design, levels, 0, seed) for seed in range(120))]
    assert np.mean(np.less(null, 0.05)) <= 0.11  # three standard errors above 0.05
    gain = 0
    for x, y, z, labels in (clustered(design, levels, 1, seed) for seed in range(20)):
        first = np.unique(labels, return_index=True)[1]
        gain += (kcipt(x, y, z, cluster=labels).pvalue < 0.05) - (kcipt(x[first], y[first], z[first]).pvalue < 0.05)
    assert gain >= 4


def test_the_null_is_that_of_flipping_whole_clusters(rng):
    labels = np.repeat(np.arange(8), [1, 2, 3, 4, 5, 1, 2, 6])
    f, g = (each - each.mean(1, keepdims=True) for each in rng.normal(size=(2, 2, 24)))
    terms = Terms(f, 0 * f, g, 0 * g, np.ones((1, 24)), Clusters(labels), 0.0)
    found = terms.cumulants(np.array([[0, 0, 0], [1, 1, 0]]), np.ones((2, 2)))
    draws = np.array([np.square((f * g) @ np.array(signs)[labels]).sum() for signs in product((1, -1), repeat=8)])
    expected = draws[0], draws.mean(), draws.var(), np.mean((draws - draws.mean()) ** 3)
    scale = (found[1] / expected[1]) ** np.array([1, 1, 2, 3])
    assert found == pytest.approx(expected * scale, rel=1e-4)


@pytest.mark.parametrize("size", [4, 100])
def test_permutations_pair_rows_of_different_clusters(rng, size):
    labels = np.repeat(np.arange(12), size)
    learned = adjusted.permutations(variable(rng.normal(size=12)[labels]), [], None, Options(), Clusters(labels))
    assert (np.sort(learned.partners) == np.arange(len(labels))).all()
    assert (labels[learned.partners] != labels).all()


def test_columns_of_the_clusters_are_tested_on_one_row_each(rng):
    x, y, z = rng.normal(size=(3, 60))
    labels = np.repeat(np.arange(60), rng.integers(1, 9, 60))
    found = kcipt(x[labels], y[labels], z[labels], cluster=labels)
    assert found == replace(kcipt(x, y, z), n_samples=len(labels))
    assert kcipt(x, y, z, cluster=np.arange(60)) == kcipt(x, y, z)


def test_a_z_that_names_the_clusters_is_conditioned_on(rng):
    labels = np.repeat(np.arange(30), 20)
    x, y = 3 * rng.normal(size=30)[labels] + rng.normal(size=(2, 600))
    assert kcipt(x, y, cluster=labels).pvalue < 0.01 < kcipt(x, y, pd.Categorical(labels), cluster=labels).pvalue


def test_every_face_gives_one_pvalue_whatever_the_labels(pupils):
    names, bare = "school " + (99 - pupils.school).astype(str), pupils.drop(columns="school")
    expected = kcipt(pupils.x, pupils.y, pupils.z, cluster=pupils.school).pvalue
    oracle = Oracle(pupils.assign(school=names), cluster="school", categorical="school")
    assert oracle("y", "x", "z") == oracle(0, 2, 3) == pickle.loads(pickle.dumps(oracle))(0, 2, 3) == expected
    assert CIT(bare.to_numpy(), register(), cluster=names)(0, 1, [2]) == expected
    for test in (pgmpy.KCIPT(pupils, cluster="school"), pgmpy.KCIPT(bare, cluster=names)):
        test("x", "y", ["z"])
        assert test.p_value_ == expected
    assert list(bare) == ["x", "y", "z"]


def test_caches_tell_clusterings_apart(pupils, tmp_path):
    table = table_of(pupils)
    tables = table, replace(table, clusters=None), replace(table, clusters=table.clusters // 2)
    expected = [Engine(each, Options()).result(QUERY) for each in tables]
    shared = Engine(table, Options(), cache_path=tmp_path / "saved")
    assert [shared.on(each).result(QUERY) for each in tables] == expected and len(set(expected)) == 3
    assert [Engine(each, Options(), cache_path=tmp_path / "saved").saved(QUERY) for each in tables] == expected


def test_subsets_gaps_and_workers_keep_the_clusters(pupils):
    kept = pupils[(pupils.school != 3) & (pupils.index % 7 > 0)]
    expected = kcipt(kept.x, kept.y, kept.z, cluster=kept.school)
    assert kcipt(pupils.x.where(pupils.index.isin(kept.index)), pupils.y, pupils.z, cluster=pupils.school) == expected
    engine = Engine(table_of(pupils), Options(), rows=kept.index.to_numpy())
    with real_workers(), Workers(engine.table, 2) as workers:
        assert dict(workers.tester(engine).answer([QUERY]))[QUERY] == engine.result(QUERY) == expected


def test_bad_clusters(pupils):
    x, y, school = pupils.x, pupils.y, pupils.school
    for call, message in [
        (lambda: kcipt(x, y, cluster=school % 5), "too few clusters: 5"),
        (lambda: kcipt(x, y, cluster=school[:500]), "each of the 600 rows"),
        (lambda: kcipt(x, y, cluster="school"), "one label for each row"),
        (lambda: kcipt(x, y, cluster=school, method="split"), "split.*cluster="),
        (lambda: kcipt(x.where(school < 4), y, cluster=school), "Too few rows or clusters"),
        (lambda: Oracle(pupils.assign(school=school.mask(school == 1)), cluster="school"), "'school' has 30 missing"),
        (lambda: Oracle(pupils, cluster="shcool"), "cluster.*Did you mean 'school'"),
        (lambda: Oracle(pupils, cluster="school")("x", "y", "school"), "given.*labels the clusters"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="name one column"):
        Oracle(pupils, cluster=school)
    with pytest.raises(TypeError, match="labels themselves"):
        CIT(pupils.to_numpy(), register(), cluster=1)


@pytest.mark.parametrize("design", ["20 × 30", "150 × 4", "300 × 2"])
def test_rows_that_look_clustered_warn(design):
    x, y, z, labels = clustered(design, "Z of both", 0, 0)
    with pytest.warns(KCIPTWarning, match="adjacent.*cluster="):
        kcipt(x, y, z)
    with pytest.warns(KCIPTWarning, match="equal 'id'.*cluster="):
        Oracle(pd.DataFrame({"x": x, "y": y, "id": labels}).sample(frac=1, random_state=0))
