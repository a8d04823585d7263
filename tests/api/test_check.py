"""`check`, and the commands that take a graph."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.PC import pc

from benchmarks import soundness
from benchmarks.problems import autoregressive
from kcipt_ci import KCIPTWarning, Oracle, check, discover
from kcipt_ci.cli import main
from kcipt_ci.graph.diagram import Diagram
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.search import implied

TRUE = [("a", "c"), ("b", "c"), ("c", "d")]


def test_a_true_dag_holds_in_every_form(fork):
    found, oracle = discover(fork), Oracle(fork)
    checked = check(fork, TRUE)
    tests = checked.tests
    assert checked.holds and set(zip(tests.x, tests.y, tests.given, strict=True)) == {
        ("a", "b", ()),
        ("a", "d", ("c",)),
        ("b", "d", ("c",)),
    }
    assert all(row.pvalue == oracle(row.x, row.y, row.given) for row in tests.itertuples())
    assert tests.adjusted_pvalue.tolist() == pytest.approx((tests.pvalue * [3, 2, 1]).cummax().clip(upper=1).tolist())
    for dag in (nx.DiGraph(TRUE), found, found.to_matrix(), found.edges, iter(TRUE)):
        assert check(fork, dag).tests.equals(tests)


def test_the_missing_edge_is_named(fork):
    checked = check(fork, [("b", "c"), ("c", "d")])
    assert not checked.holds and not checked and "a and c given b" in str(checked)
    assert checked.tests.query("contradicted")[["x", "y", "sign"]].to_numpy().tolist() == [["a", "c", 1]]


def test_undirected_edges_make_no_collider(chain):
    found = discover(chain)
    assert check(chain, found).holds and check(chain, found.graph).holds
    assert not check(chain, [("a", "b"), ("c", "b")]).holds


def test_a_time_series(rng):
    x, y = rng.normal(size=(2, 402))
    table = pd.DataFrame({"x": x[2:], "y": x[:-2] + y[2:]})
    assert check(table, [("x", "y", 2)]).holds
    failed = check(table, [("x", "y", 1)], max_lag=2).tests.query("contradicted")
    assert failed[["x", "y", "lag"]].to_numpy().tolist() == [["x", "y", 2]]


@pytest.mark.parametrize("seed", range(8))
def test_an_undirected_edge_makes_no_collider_with_the_past(seed):
    rng = np.random.default_rng(seed)
    x = autoregressive(rng, 400, [0.7])[:, 0]
    table = pd.DataFrame({"x": x, "y": x + rng.normal(size=400)})
    dag = pd.DataFrame([("x", "x", "-->", 1), ("x", "y", "---", 0)], columns=["source", "target", "kind", "lag"])
    checked = check(table, dag, alpha=0.01)
    assert checked.holds and checked.tests.equals(check(table, [("x", "x", 1), ("x", "y", 0)], alpha=0.01).tests)


def test_an_undirected_edge_that_must_collide_with_the_past_is_tested_for_both_directions(rng):
    x, y, w = autoregressive(rng, 500, [0.6, 0, 0]).T
    for t in range(1, 500):
        y[t] += 0.5 * y[t - 1] + x[t]
    rows = [("x", "x", "-->", 1), ("y", "y", "-->", 1), ("x", "y", "---", 0)]
    dag = pd.DataFrame(rows, columns=["source", "target", "kind", "lag"])
    with pytest.warns(KCIPTWarning, match="only what holds for all directions"):
        assert check({"x": x, "y": y, "w": w}, dag, alpha=0.01).holds
        failed = check({"x": x, "y": y, "w": w + np.roll(y, 1)}, dag, alpha=0.01).tests.query("contradicted")
    assert ["y", "w", 1] in failed[["x", "y", "lag"]].to_numpy().tolist()


def test_what_any_dag_of_a_series_with_undirected_edges_implies_is_true():
    """Any of the edges within a step may be left undirected, even where that hides a collider with the past."""
    for seed in range(60):
        rng = np.random.default_rng(seed)
        dag, names, max_lag = soundness.random_series(rng, False)
        links = [(a, b, "-->", lag) for (a, lag), (b, later) in dag.edges if not later]
        rows = [(a, b, "---" if not lag and rng.random() < 0.5 else kind, lag) for a, b, kind, lag in links]
        nodes = Nodes(tuple(names), (), 0, max_lag)
        tests, open_ends = implied.tests(Diagram(nodes.names, tuple(rows)), nodes, names)
        for (a, b), given in tests if open_ends else ():
            assert nx.is_d_separator(dag, nodes.label(a), nodes.label(b), set(map(nodes.label, given)))


def test_a_column_named_like_a_lagged_node_is_no_lag(chain):
    table = chain.set_axis(["x(t-1)", "x", "y"], axis=1)
    assert check(table, pc(table.to_numpy(), node_names=list(table), show_progress=False)).holds


def test_what_cannot_be_tested_is_not_held_against_the_dag(fork):
    with pytest.warns(KCIPTWarning, match="untested: 'a'–'b'"):
        checked = check(fork[["a", "b"]].assign(a=fork.a[:200], b=fork.b[195:]), [])
    assert checked.holds and np.isnan(checked.tests.pvalue.item())
    with pytest.warns(KCIPTWarning, match="no data could contradict"):
        check(fork[["a", "c"]], [("a", "c")])


def test_bad_graphs(fork):
    for dag, message in [
        ([*TRUE, ("d", "a")], "cycle through"),
        ([("a", "e")], "'e'"),
        (discover(fork, algorithm="fci"), "PAG"),
        (nx.cycle_graph("abcd"), "new collider"),
        ([("a", "b", 1), ("a", "c")], "every edge a lag"),
        (["a -> b"], "must be .source, target. pairs"),
    ]:
        with pytest.raises(ValueError, match=f"^dag.*{message}"):
            check(fork, dag)


def test_the_check_command(fork, tmp_path, capsys):
    data, found = str(tmp_path / "data.csv"), discover(fork)
    fork.to_csv(data, index=False)
    found.to_matrix().to_csv(tmp_path / "matrix.csv")
    found.save(tmp_path / "edges.csv")
    found.save(tmp_path / "edges.graphml")
    for name in ("matrix.csv", "edges.csv", "edges.graphml"):
        assert main(["check", data, str(tmp_path / name)]) == 0 and "0 of the 3" in capsys.readouterr().out
    assert main(["check", data, "--edge", "a", "c", "--edge", "b", "c"]) == 0
    assert "is rejected" in capsys.readouterr().out and main(["check", data]) == 2
    assert main(["discover", data, "--fdr", "0.05", "--target", "d"]) == 0
    assert "fdr 0.05 (alpha 0.05): 1 edges at d" in capsys.readouterr().out


def test_the_lags_of_a_dag_make_the_command_read_a_series(rng, tmp_path, capsys):
    x, noise = rng.normal(size=(2, 200))
    days = pd.date_range("2024-01-01", periods=200).strftime("%d.%m.%Y")
    pd.DataFrame({"day": days, "x": x, "y": np.roll(x, 1) + noise}).to_csv(data := tmp_path / "data.csv", index=False)
    assert main(["check", str(data), "--edge", "x", "y", "1", "--time", "day", "--time-format", "%d.%m.%Y"]) == 0
    assert "is not rejected" in capsys.readouterr().out


def test_the_commands_on_a_saved_result(fork, tmp_path, capsys):
    data, saved, truth = (str(tmp_path / name) for name in ("data.csv", "graph.json", "truth.csv"))
    fork.to_csv(data, index=False)
    discover(fork).save(saved)
    pd.DataFrame(TRUE, columns=["source", "target"]).to_csv(truth, index=False)
    for arguments, text in [
        (["check", data, saved], "is not rejected"),
        (["compare", saved, truth], "arrow_recall     1\nclass_shd        0"),
        (["adjust", saved, "a", "d"], "No adjustment is needed"),
        (["adjust", saved, "d", "a"], "Adjust for:\n  c"),
        (["adjust", saved, "d", "c"], "No set is valid"),
        (["matrix", saved], ",a,b,c,d\na,0,0,1,0\n"),
    ]:
        assert main(arguments) == 0 and text in capsys.readouterr().out
