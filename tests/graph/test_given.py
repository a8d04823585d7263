"""Graphs that users give, in every form."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from causallearn.search.ConstraintBased.PC import pc
from scipy.sparse import csr_array

from kcipt_ci import check, discover
from kcipt_ci.graph import convert
from kcipt_ci.graph.given import as_edges, longest_lag

TRUE = [("a", "c"), ("b", "c"), ("c", "d")]
NUMBERED = [(0, 2), (1, 2), (2, 3)]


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


def read(graph, names="abcd", **options):
    return list(as_edges(graph, list(names), "truth", **options).itertuples(index=False, name=None))


def test_arcs_both_ways_are_one_undirected_edge(chain):
    found, pairs = discover(chain), [("a", "b"), ("b", "a"), ("b", "c"), ("c", "b"), ("a", "b")]
    table = pd.DataFrame({"source": [*"aabc"], "target": [*"bbcb"], "kind": ["-->", "<--", None, None]})
    for graph in (pairs, nx.MultiDiGraph(pairs), table, found.graph, found.to_matrix(), found.to_causal_learn()):
        assert [edge[:3] for edge in read(graph)] == [("a", "b", "---"), ("b", "c", "---")]
        assert found.compare(graph).shd == 0 and check(chain, graph).tests.equals(check(chain, found).tests)


def test_feedback_over_time_is_no_undirected_edge():
    assert read([("a", "b", 1), ("b", "a", 1), ("a", "b", 0), ("b", "a", 0)], series=True) == [
        ("a", "b", "-->", 1),
        ("b", "a", "-->", 1),
        ("a", "b", "---", 0),
    ]
    for summary in ([("a", "b"), ("b", "a"), ("a", "b")], 1 - np.eye(2)):
        assert read(summary, "ab", series=True) == [("a", "b", "-->"), ("b", "a", "-->")]


def test_two_different_edges_of_one_pair_are_refused():
    table = pd.DataFrame({"source": ["a", "b"], "target": ["b", "a"], "kind": ["o->", "<-o"]})
    assert read(table) == [("a", "b", "o->")]
    with pytest.raises(ValueError, match=r"^truth joins 'a' and 'b' by both '<-o' and 'o->'"):
        read(table.assign(kind="o->"))


def test_default_names_of_causal_learn_in_another_order(fork):
    table = fork.set_axis(["X3", "X1", "X4", "X2"], axis=1)
    ordered = table.sort_index(axis=1)
    found, found_in_order = discover(table), discover(ordered)

    def theirs(data, **options):
        return pc(data.to_numpy(), show_progress=False, **options)

    for use in (found.compare, lambda graph: check(table, graph)):
        with pytest.raises(ValueError, match=r"default names X1 to X4.*node_names=list\(table.columns\)"):
            use(theirs(table))
    for truth in (theirs(table, node_names=list(table)), found.to_causal_learn(), found_in_order.to_causal_learn()):
        assert found.compare(truth) == (1, 1, 1, 0)
    assert found_in_order.compare(theirs(ordered)) == (1, 1, 1, 0)
    for names in ("abcd", ["X0", "X1", "X2", "X3"]):
        assert {edge[:2] for edge in read(theirs(fork), names)} == {(names[a], names[b]) for a, b in NUMBERED}


def test_renamed_nodes_of_causal_learn_go_by_their_new_names(fork):
    graph = discover(fork).to_causal_learn()
    for node, name in zip(graph.get_nodes(), "dbca", strict=True):
        node.set_name(name)
    assert {edge[:2] for edge in read(graph)} == {("d", "c"), ("b", "c"), ("c", "a")}


@pytest.mark.parametrize("names", [["x", "x(t-1)"], [1, "1"]])
def test_names_with_one_text_stay_apart_in_causal_learn(names):
    edges = pd.DataFrame([(*names, "-->", 0), (*names[::-1], "-->", 1)], columns=["source", "target", "kind", "lag"])
    graph = convert.to_causal_learn(names, edges, 1, is_pag=False)
    assert len(set(graph.get_node_names())) == 4 and read(graph, names) == list(edges.itertuples(index=False))


def test_check_finds_the_lags_in_every_form(rng):
    x, y = rng.normal(size=(2, 402))
    table = pd.DataFrame({"x": x[2:], "y": x[:-2] + y[2:]})
    found, cube = discover(table, max_lag=2, alpha=0.001), np.zeros((2, 2, 3))
    cube[0, 1, 2] = 1
    plain = found.to_causal_learn()
    for node in plain.get_nodes():
        node.remove_attribute(convert.NODE_ATTRIBUTE)
    forms = [[["x", "y", 2]], np.array([["x", "y", 2]]), cube, cube.tolist(), found.to_matrix(), found.graph]
    expected = check(table, [("x", "y", 2)]).tests
    for dag in (*forms, found.to_causal_learn(), plain, pl.from_pandas(found.edges)):
        assert longest_lag(dag) == longest_lag(dag, ["day", "x", "y"]) == 2
        assert check(table, dag).tests.equals(expected)
    failed = check(table, 0 * cube).tests.query("contradicted")
    assert failed[["x", "y", "lag"]].to_numpy().tolist() == [["x", "y", 2]]


@pytest.mark.parametrize("names", [(), (0, 1, 2), (0, 1, 2, 3)])
def test_three_numbered_edges_have_lags_and_a_matrix_has_none(names):
    links = [(0, 1, 1), (1, 2, 3), (2, 2, 1)]
    for dag in (links, [list(link) for link in links], np.array(links)):
        assert longest_lag(dag, names) == 3
    for matrix in (np.eye(3, k=1), np.eye(3, k=1, dtype=int).tolist(), [[0, 2, 0], [0, 0, 2], [0, 0, 0]]):
        assert longest_lag(matrix, names) == 0 and read(matrix, range(3)) == [(0, 1, "-->"), (1, 2, "-->")]


def test_the_names_tell_a_column_from_a_lagged_node(chain):
    names = ["x(t-1)", "x", "y"]
    theirs = pc(chain.to_numpy(), node_names=names, show_progress=False)
    assert (longest_lag(theirs), longest_lag(theirs, names)) == (1, 0)
    assert read(theirs, names) == [("x(t-1)", "x", "---"), ("x", "y", "---")]
    assert longest_lag(discover(chain.set_axis(names, axis=1)).to_causal_learn()) == 0
    pairs = pd.MultiIndex.from_tuples([("x", 0), ("x", 1)])
    matrix = pd.DataFrame(np.eye(2, k=-1), pairs, pairs)
    assert (longest_lag(matrix), longest_lag(matrix, pairs)) == (1, 0)


def test_a_lagged_matrix_of_arrowheads_alone():
    edges = pd.DataFrame([("a", "b", "<->", 1)], columns=["source", "target", "kind", "lag"])
    assert read(convert.to_matrix("ab", edges, [1], is_pag=True)) == [("a", "b", "<->", 1)]


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pa.table, pa.RecordBatch.from_pydict])
def test_polars_and_arrow_tables(make):
    columns = {"target": ["b", "c"], "source": ["a", "b"], "kind": [None, "o->"], "lag": [2, 0]}
    assert read(make(columns)) == [("a", "b", "-->", 2), ("b", "c", "o->", 0)] and longest_lag(make(columns)) == 2
    assert read(make({"b": [0, 1], "a": [0, 0]})) == [("a", "b", "-->")]


def test_categories_and_bad_cells():
    table = pl.DataFrame({"source": ["a"], "target": ["b"], "kind": [None]}).cast(pl.String).cast(pl.Categorical)
    assert read(table) == [("a", "b", "-->")]
    for graph, message in [(np.full((4, 4, 2), "-->"), "a number in every cell"), (np.zeros((4, 3, 2)), "the shape")]:
        with pytest.raises(ValueError, match=f"^truth.*{message}"):
            read(graph)
