"""The subsamples behind edge frequencies."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.problems import autoregressive
from kcipt_ci import KCIPTWarning, Oracle, discover
from kcipt_ci.api.bootstrap import subsamples
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.study import prepare
from tests.helpers import lagged


def drawn(table, **options):
    return list(subsamples(prepare(table, Spec.from_keywords({"bootstrap": 20, **options}, {}))))


def test_frequencies(fork):
    found = discover(fork, bootstrap=10)
    assert found.edges.frequency.tolist() == [1, 1, 1]
    assert found.frequencies.query("source == 'a' and target == 'd'").frequency.sum() <= 0.3


def test_subsamples_differ(rng):
    """An edge that the whole table only just shows is lost in some subsamples."""
    a, b = rng.normal(size=(2, 200))
    table = pd.DataFrame({"a": a, "b": b + 0.25 * a})
    found = discover(table, alpha=10 * Oracle(table)("a", "b"), bootstrap=20, algorithm="pc")
    assert 0 < found.edges.frequency.item() < 1


@pytest.mark.parametrize(("count", "taken"), [(10, 6), (12, 8), (30, 19)])
def test_clusters_are_taken_whole_and_never_all(rng, count, taken):
    school = rng.permutation(np.arange(8 * count) % count)
    table = pd.DataFrame({"label": school, "noise": rng.normal(size=8 * count), "school": school})
    study = prepare(table, Spec.from_keywords({"bootstrap": 20, "cluster": "school"}, {}))
    samples, school = list(subsamples(study)), study.table.values[0].astype(int)  # the study has its own order
    for rows in samples:
        assert sorted(np.bincount(school[rows], minlength=count)) == [0] * (count - taken) + [8] * taken
    assert len({rows.tobytes() for rows in samples}) > 15


def test_a_marginal_edge_between_ten_clusters_is_not_in_every_subsample(rng):
    school = np.repeat(np.arange(10), 20)
    a, b = rng.normal(size=(2, 200)) + rng.normal(size=(2, 10))[:, school]
    table = pd.DataFrame({"a": a, "b": b + 0.3 * a, "school": school})
    alpha = 1.1 * Oracle(table, cluster="school")("a", "b")
    with pytest.warns(KCIPTWarning, match="only 6 of the 10 clusters"):
        found = discover(table, cluster="school", alpha=alpha, algorithm="pc", bootstrap=20)
    assert found.edges.frequency.item() < 0.8


def test_subsamples_are_tested_by_cluster_too(rng):
    """The two share no cause. Taken row by row, their clusters' levels would link them in most subsamples."""
    school = np.repeat(np.arange(25), 40)
    table = pd.DataFrame(0.3 * rng.normal(size=(1000, 2)) + rng.normal(size=(25, 2))[school]).assign(school=school)
    assert discover(table, cluster="school", alpha=0.01, bootstrap=10).frequencies.frequency.sum() <= 0.2


def test_too_few_rows_are_refused(rng):
    with pytest.raises(ValueError, match="bootstrap: a subsample has only 8 of the 12 rows"):
        discover(rng.normal(size=(12, 2)), bootstrap=5)


def test_a_series_is_subsampled_in_stretches(rng):
    x = autoregressive(rng, 401, [0.6])[:, 0]
    table = pd.DataFrame({"x": x[1:], "y": x[:-1] + rng.normal(size=400)})
    samples = drawn(table, max_lag=1)
    assert all(len(rows) == 252 and np.count_nonzero(np.diff(rows) > 1) <= 1 for rows in samples)
    assert len({rows.tobytes() for rows in samples}) > 15
    found = discover(table, max_lag=1, alpha=0.01, bootstrap=4)
    assert lagged(found) == {("x", "x", 1), ("x", "y", 1)} and found.edges.frequency.tolist() == [1, 1]
