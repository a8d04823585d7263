"""`adjustment_set`, `to_matrix`, `to_dag` and `compare`."""

import pickle
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from benchmarks import soundness
from benchmarks.adjustment import KINDS, adjustment_faults, perfect_result
from kcipt_ci import KCIPTWarning, discover

TRUE = [("a", "c"), ("b", "c"), ("c", "d")]


def perfect(arcs, algorithm="pc", **knowledge):
    dag = nx.DiGraph(map(tuple, arcs.split()))
    return perfect_result(dag, sorted(filter(str.islower, dag)), algorithm, **knowledge)


@pytest.mark.parametrize("kind", KINDS)
def test_adjustment_sets_against_brute_force(kind):
    _, given, invalid, refused = np.sum([adjustment_faults(kind, seed) for seed in range(6)], 0)
    assert given and not invalid and (not refused or kind in ("extra arrows", "undecided triples"))


def test_adjustment_sets_and_the_reasons_for_none():
    assert perfect("ix zx zy xm my").adjustment_set("x", "y") == ["z"]
    assert perfect("ix jx zx zy xy", "fci").adjustment_set("x", "y") == ["z"]
    for found, reason in [
        (perfect("xm my"), "'x' and 'm' is not directed"),
        (perfect("xy", "fci", required=[("x", "y")]), "hidden common cause"),
        (perfect("yx ix"), "'x' does not cause 'y'"),
    ]:
        with pytest.warns(KCIPTWarning, match=reason):
            assert found.adjustment_set("x", "y") is None
    with pytest.raises(ValueError, match="outcome: there is no column 'q'"):
        perfect("xy").adjustment_set("x", "q")


def test_the_table_s_order_is_kept(fork):
    found = discover(fork[list("dbca")])
    matrix = found.to_matrix()
    assert list(matrix) == list(matrix.index) == list(found.graph) == list(found.to_dag()) == list("dbca")
    assert matrix.to_numpy().tolist() == [[0, 0, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 1, 0]]


def test_to_dag_names_the_directions_it_picks():
    with pytest.warns(KCIPTWarning, match="'b' → 'a'.*Effects") as caught:
        dag = perfect("ab bc").to_dag()
    assert len(dag.edges) == 2 and all(f"{a!r} → {b!r}" in str(caught[0].message) for a, b in dag.edges)


def test_compare_takes_every_form(fork):
    found = discover(fork)
    frame = nx.to_pandas_adjacency(nx.DiGraph(TRUE), list(fork))
    array = frame.to_numpy()
    forms = [frame, frame[::-1], frame.reset_index(drop=True), array, array > 0, -0.7 * array, array.tolist()]
    for truth in [*forms, csr_array(array), pd.DataFrame(array), found, found.to_causal_learn()]:
        assert found.compare(truth) == (1, 1, 1, 0)
    assert found.compare(found.to_causal_learn().graph).shd == 0 and found.compare(array.T).shd == 3
    for truth, message in [(array[:3, :3], "3 nodes"), (array * np.nan, "missing"), (frame[:3], "same labels")]:
        with pytest.raises(ValueError, match=message):
            found.compare(truth)


def test_a_matrix_of_numbered_columns_is_no_list_of_edges(chain):
    found, matrix = discover(chain.to_numpy()), np.eye(3, k=1, dtype=int)
    for truth in (matrix, matrix.tolist(), [(0, 1), (1, 2)], np.array([[0, 1], [1, 2]]), [(0, 1, 0), (1, 2, 0)]):
        assert found.compare(truth) == (1, 1, 1, 2) and found.compare(truth).class_shd == 0


@pytest.mark.parametrize("options", [{}, {"algorithm": "fci"}, {"max_lag": 2}, {"max_lag": 1, "algorithm": "fci"}])
def test_a_result_equals_its_own_conversions(chain, options):
    found = discover(chain.assign(d=chain.a.shift(fill_value=0) + chain.c[::-1].to_numpy() / 4), **options)
    for truth in (found, found.graph, found.to_matrix(), found.to_causal_learn()):
        assert found.compare(truth) == (1, 1, 1, 0)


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
            assert replace(found, edges=found.edges.assign(kind=opened)).compare(dag).class_shd == 1
