"""The scores of `compare`."""

import pickle

import numpy as np
import pytest

from benchmarks import soundness
from benchmarks.adjustment import perfect_result
from kcipt_ci import discover
from tests.helpers import perfect, with_edges


def test_arrows_and_the_equivalence_class():
    score = pickle.loads(pickle.dumps(perfect("ab cb").compare([("a", "b"), ("b", "c")])))
    assert (*score, score.arrow_precision, score.arrow_recall, score.class_shd) == (1, 1, 1, 1, 0.5, 0.5, 2)
    assert perfect("ab bc", required=[("c", "b")]).compare([("a", "b"), ("b", "c")]).class_shd == 0
    assert perfect("ab bc").compare([("a", "b"), ("c", "b")]).class_shd == 2


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_a_perfect_search_is_at_distance_0_and_a_lost_mark_at_1(algorithm):
    for seed in range(25):
        dag, names, _ = soundness.random_table(np.random.default_rng(seed), False)
        found = perfect_result(dag, names, algorithm)
        assert found.compare(dag).class_shd == 0
        for row in found.edges.index[found.edges.kind.str.endswith(">")][:1]:
            opened = found.edges.kind.mask(found.edges.index == row, "---" if algorithm == "pc" else "o-o")
            assert with_edges(found, found.edges.assign(kind=opened)).compare(dag).class_shd == 1


def test_arcs_both_ways_in_a_summary_of_a_series_are_feedback(rng):
    x, y = rng.normal(size=(2, 500))
    for t in range(1, 500):
        x[t], y[t] = x[t] + 0.5 * y[t - 1], y[t] + 0.5 * x[t - 1]
    score = discover({"x": x, "y": y}, max_lag=1, alpha=0.001).compare([("x", "y"), ("y", "x")])
    assert (*score, score.arrow_precision, score.arrow_recall) == (1, 1, 1, 0, 1, 1)


def test_the_class_of_a_series_keeps_the_edges_that_the_past_directs():
    for seed in range(40):
        dag, names, max_lag = soundness.random_series(np.random.default_rng(seed), False)
        truth = [(a, b, lag) for (a, lag), (b, later) in dag.edges if not later]
        found = perfect_result(dag, names, "pc", max_lag)
        assert found.compare(truth).class_shd == 0
        for row in found.edges.query("lag == 0 and kind == '-->'").index[:1]:
            found.edges.loc[row, "kind"] = "---"
            assert found.compare(truth).class_shd == 1
