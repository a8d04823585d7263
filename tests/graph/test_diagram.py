"""One's own diagram: unmeasured nodes, related covariates, and graphs as text."""

from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks import brute_force, soundness
from kcipt_ci import KCIPTWarning, check, discover, load
from kcipt_ci.graph.diagram import Diagram
from kcipt_ci.graph.given import as_edges
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.search import implied
from tests.helpers import perfect


def read(graph, names="abcd"):
    return set(as_edges(graph, list(names), "truth").itertuples(index=False, name=None))


def implied_by(names, edges, max_lag=0, related=()):
    hidden, nodes = tuple({end for edge in edges for end in edge[:2]} - set(names)), Nodes(tuple(names), (), 0, max_lag)
    tests, _ = implied.tests(Diagram(nodes.names, tuple(edges), hidden, related), nodes, list(range(len(names))))
    return {tuple(map(nodes.label, link)): set(map(nodes.label, given)) for link, given in tests}


@pytest.fixture
def confounded(rng):
    """z → x → y → w, and a hidden cause of x and y."""
    u, z, x, y, w = rng.normal(size=(5, 500))
    return pd.DataFrame({"z": z, "x": z + u + x, "y": z + 3 * u + x + y, "w": z + 3 * u + x + y + 2 * w})


def test_exactly_the_pairs_that_can_be_separated_are_tested():
    for seed in range(60):
        dag, names, _ = soundness.random_table(np.random.default_rng(seed), True)
        tests = implied_by(names, [(a, b, "-->", 0) for a, b in dag.edges])
        assert tests.keys() == brute_force.separators(dag, names).keys()
        assert all(nx.is_d_separator(dag, a, b, given) and given <= set(names) for (a, b), given in tests.items())


def test_what_a_series_with_unmeasured_nodes_implies_holds_in_its_whole_past():
    count = 0
    for seed in range(40):
        window, names, max_lag = soundness.random_series(np.random.default_rng(seed), True)
        links = [(a, b, "-->", lag) for (a, lag), (b, later) in window.edges if not later]
        dag = nx.DiGraph(((a, lag + back), (b, back)) for a, b, _, lag in links for back in range(12))
        dag.add_nodes_from((name, back) for name in names for back in range(12))
        tests = implied_by(names, links, max_lag)
        count += len(tests)
        assert all(nx.is_d_separator(dag, a, b, given) for (a, b), given in tests.items())
    assert count > 200


def test_a_common_cause_beyond_the_window_still_joins_a_pair():
    edges = [(a, b, "-->", 1) for a, b in ("UU", "Ux", "UV", "VW", "Wy")]
    assert not implied_by("xy", edges, 1) and implied_by("xy", edges[1:2] + edges[3:], 1)


def test_what_is_tested_beside_related_variables_holds_however_they_are_related():
    count = 0
    for seed in range(80):
        rng = np.random.default_rng(seed)
        dag, names, _ = soundness.random_table(rng, False)
        related = tuple(rng.choice(names, 3, replace=False).tolist())
        tests = implied_by(names, [(a, b, "-->", 0) for a, b in dag.edges], related=(related,))
        for a, b in combinations(related, 2):
            dag.add_edges_from([((a, b), a), ((a, b), b)] * int(rng.integers(2)))
            dag.add_edges_from([(a, b)] * (not nx.has_path(dag, b, a)))
        count += len(tests)
        assert all(nx.is_d_separator(dag, a, b, given) for (a, b), given in tests.items())
    assert count > 100


def test_related_covariates_are_not_held_against_the_dag_and_still_adjust(rng):
    u, a, b, c, x, y = rng.normal(size=(6, 400))
    table = pd.DataFrame({"a": u + a, "b": u + b, "c": u + a + c, "x": 2 * u + a + b + x})
    table["y"] = table.x + table.b + table.c + y
    dag = [("a", "x"), ("b", "x"), ("b", "y"), ("c", "y"), ("x", "y")]
    rejected, checked = check(table, dag), check(table, dag, related=["a", "b", "c"])
    assert checked.holds and checked.tests[["x", "y"]].sum(axis=1).sort_values().tolist() == ["ay", "cx"]
    assert checked.adjustment_set("x", "y") == ["b", "c"]
    with pytest.warns(KCIPTWarning, match="data contradict the DAG"):
        assert rejected.adjustment_set("x", "y") == ["b"]
    with pytest.warns(KCIPTWarning, match="no estimate.*is unmeasured"):
        assert np.isnan(checked.effect("a", "y").estimate)


@pytest.mark.parametrize(
    ("dag", "latent"),
    [
        ("dag { u [latent] z -> x -> y -> w  u -> x  u -> y }", None),
        ("z -> x -> y -> w; x <-> y", None),
        ([("z", "x"), ("x", "y"), ("y", "w"), ("x", "<->", "y")], None),
        ([("z", "x"), ("x", "y"), ("y", "w"), ("u", "x"), ("u", "y")], "u"),
    ],
)
def test_a_hidden_cause_in_each_form(dag, latent, confounded):
    checked = check(confounded, dag, latent=latent)
    assert checked.holds and checked.tests[["x", "y"]].sum(axis=1).sort_values().tolist() == ["wx", "wz"]
    assert checked.adjustment_set("z", "y") == []
    with pytest.warns(KCIPTWarning, match="a path through a hidden cause stays open"):
        assert checked.adjustment_set("x", "y") is None


def test_a_node_that_is_no_column_is_unmeasured_only_if_it_cannot_be_a_slip(confounded):
    dag = [("z", "x"), ("x", "y"), ("y", "w")]
    assert not check(confounded, dag).holds
    with pytest.warns(KCIPTWarning, match="'u' are not in the table, so they are taken as unmeasured"):
        assert check(confounded, [*dag, ("u", "x"), ("u", "y")]).holds
    for slip in ([*dag, ("X", "w")], [("Z", "x"), ("Z", "y"), *dag[1:]]):
        with pytest.raises(ValueError, match=r"not among the variables.*latent="):
            check(confounded, slip)
    with pytest.raises(ValueError, match="latent: 'z' is a column"):
        check(confounded, dag, latent="z")


def test_an_arrow_of_a_mag_may_be_confounded(confounded):
    table = confounded[["x", "y", "w"]]
    assert check(table, "dag { x -> y -> w }").adjustment_set("x", "y") == []
    with pytest.warns(KCIPTWarning, match="hidden common cause"):
        assert check(table, "mag { x -> y -> w }").adjustment_set("x", "y") is None


def test_dagittys_language():
    text = 'dag {\nbb="-3,-0.5,2,1.2"\na [exposure,pos="-2.2,1.5"]\n"long name" [outcome]\n{a b}->c<-d [pos="0,1"];\n'
    text += 'a -- b  d<->"long name" }'
    arrows = {(name, "c", "-->") for name in "ab"} | {("c", "d", "<--")}
    assert read(text, [*"abcd", "long name"]) == arrows | {("a", "b", "---"), ("d", "long name", "<->")}
    assert read("dag { 0 -> 1 }", [0, 1]) == {(0, 1, "-->")}
    assert read("digraph G { node [shape=box]; a -> b // why\n c -> d [dir=back] }") == {
        ("a", "b", "-->"),
        ("c", "d", "<--"),
    }
    for text, message in [("dag { a -> b", "ends too early"), ("dag {\n a => b }", "line 2"), ("dag { }", "no node")]:
        with pytest.raises(ValueError, match=message):
            read(text)


def test_a_dag_with_latent_nodes_is_compared_as_its_mag():
    assert read("dag { u [latent] a -> b -> c  u -> {b c} }") == {(a, b, "-->") for a, b in ("ab", "bc", "ac")}
    assert perfect("ab Ub Uc dc", "fci").compare("dag { U [latent] a -> b <- U -> c <- d }").f1 == 1


@pytest.mark.parametrize("suffix", ["dagitty", "dot"])
@pytest.mark.parametrize("names", [list("abcd"), ['say "a"', "b\\", "é\n->", "{"], [1, "1", 2.5, ("d", 1)]], ids=str)
@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_a_saved_graph_reads_back(suffix, names, algorithm, fork, tmp_path):
    found = discover(fork.set_axis(pd.Index(names, tupleize_cols=False), axis=1), algorithm=algorithm)
    found.edges.loc[0, "kind"] = "---" if algorithm == "pc" else "<->"
    found.save(path := tmp_path / f"g.{suffix}")
    expected = set(found.edges[["source", "target", "kind"]].itertuples(index=False, name=None))
    assert read(path, names) == read(path.read_text("utf-8"), names) == expected and found.compare(str(path)).shd == 0


@pytest.mark.parametrize("suffix", ["dagitty", "dot"])
def test_a_saved_series_keeps_its_lags(suffix, rng, tmp_path):
    x, y, w = rng.normal(size=(3, 300))
    table = pd.DataFrame({"x": x, "y": np.roll(x, 2) + y, "w": np.roll(x, 2) + y + w})
    discover(table, max_lag=2, same_time=True, alpha=0.001).save(path := tmp_path / f"g.{suffix}")
    assert read(path, table) == {("x", "y", "-->", 2), ("y", "w", "-->", 0)} and check(table, path).holds


def test_a_files_name_is_not_taken_for_a_graph(fork, tmp_path):
    discover(fork).save(path := str(tmp_path / "a->b.json"))
    assert check(fork, path, alpha=0.001).holds


def test_dot_files_of_the_releases_open():
    for path in (Path(__file__).parents[1] / "released").rglob("graph.dot"):
        saved = load(path.with_suffix(".json"))
        assert len(saved.edges) and saved.compare(path).shd == 0


def test_tigramites_array():
    graph = np.full((3, 3, 3), "", "U3")
    graph[0, 1, 2], graph[1, 2, 0], graph[2, 1, 0], graph[0, 2, 0], graph[2, 0, 0] = "-->", "<--", "-->", "o-o", "o-o"
    assert read(graph, "abc") == {("a", "b", "-->", 2), ("b", "c", "<--", 0), ("a", "c", "---", 0)}
    graph[0, 0, 1] = "o->"
    assert {("a", "a", "o->", 1), ("a", "c", "o-o", 0)} < read(graph, "abc")
    assert read(np.full((2, 2, 2), ""), "ab") == set()
