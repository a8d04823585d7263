import pickle
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks.problems import random_dag
from kcipt_ci import Discovery, KCIPTWarning, Oracle, discover
from tests.helpers import FORK, edges, skeleton, with_edges
from tests.workers import real_workers


def test_edges_graph_and_evidence(fork, capsys):
    found, oracle = discover(fork), Oracle(fork)
    assert capsys.readouterr() == ("", "")
    assert edges(found) == FORK and list(found.edges) == ["source", "target", "kind", "lag", "pvalue"]
    assert found.graph.edges["a", "c"]["target_mark"] == "arrow" and not found.graph.has_edge("c", "a")
    assert all(row.pvalue == oracle(row.x, row.y, row.given) for row in found.tests.itertuples())
    assert found.edges.pvalue.iloc[0] == found.tests.query("x == 'a' and y == 'c'").pvalue.max()
    separations = found.separations.set_index(["x", "y"])
    assert separations.given.to_dict() == {("a", "b"): (), ("a", "d"): ("c",), ("b", "d"): ("c",)}
    assert (separations.pvalue > 0.05).all() and "a --> c" in repr(found)


def test_fci_is_silent_and_keeps_its_depth(fork, capsys):
    found = discover(fork, algorithm="fci", alpha=np.float64(0.05), max_depth=1)
    assert edges(found) == {("a", "o->", "c"), ("b", "o->", "c"), ("c", "-->", "d")}
    assert found.tests.given.map(len).max() == 1 and not capsys.readouterr().out


def test_cdnod(chain):
    domain = np.repeat(["x", "y"], 150)
    shifted = chain.add(2.0 * (domain == "y"), axis=0)
    found = discover(shifted.assign(site=domain), algorithm="cdnod", context="site")
    assert edges(found) == {("site", "-->", "a"), ("a", "-->", "b"), ("b", "-->", "c")}
    assert ("(row)", "-->", "a") in edges(discover(shifted, algorithm="cdnod"))


def test_split_and_its_refusal(chain):
    found = discover(chain, method="split", B=10, null="gamma", alpha=0.01, algorithm="pc")
    assert edges(found) == {("a", "---", "b"), ("b", "---", "c")} and found.graph.has_edge("b", "a")
    with pytest.raises(ValueError, match="smallest possible p-value"):
        discover(chain, method="split", M=99, alpha=0.001, algorithm="pc")


def test_progress_shows_the_depth_and_the_tests_left(fork, capsys):
    discover(fork, progress=True, algorithm="pc")
    out, err = capsys.readouterr()
    assert not out and "depth 1" in err and "tests left" in err


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_column_order_changes_nothing(algorithm, rng):
    table = pd.DataFrame(random_dag(3, 150, 8, 3.5)[0], columns=list("abcdefgh"))
    first, second = (discover(t, algorithm=algorithm, alpha=0.2) for t in (table, table[rng.permutation(list(table))]))
    assert first.edges.equals(second.edges) and first.tests.equals(second.tests)


@pytest.mark.parametrize("value", [1.0, "same", np.nan])
def test_a_blank_column_is_isolated(fork, value):
    with pytest.warns(KCIPTWarning, match="'k'"):
        found = discover(fork.assign(k=value))
    assert edges(found) == FORK and found.graph.degree("k") == 0


def test_a_copy_or_a_sum_hides_no_edge(fork):
    with pytest.warns(KCIPTWarning) as caught:
        found = discover(fork.assign(twin=fork.c**3))
    assert "'c' and 'twin' are copies" in str(caught[0].message)
    assert skeleton(found) >= {frozenset((a, b)) for a, _, b in FORK}
    with pytest.warns(KCIPTWarning) as caught:
        assert frozenset("cd") in skeleton(discover(fork.assign(total=fork.c + fork.a)))
    assert any("exact functions" in str(warning.message) for warning in caught)


def test_too_few_rows_keep_the_edge(fork):
    apart = fork[["a", "b"]].assign(a=fork.a[:200], b=fork.b[195:])
    with pytest.warns(KCIPTWarning, match="too few rows.*'a'–'b'"):
        found = discover(apart)
    assert found.edges.pvalue.isna().tolist() == [True] and found.tests.n_samples.tolist() == [5]


def test_a_column_that_deletion_makes_constant_removes_no_edge(fork):
    table = fork[["c", "d"]].assign(c=fork.c > 0, d=fork.d.where(fork.c > 0))
    with pytest.warns(KCIPTWarning, match="constant where others are present|is missing depends") as caught:
        assert len(discover(table).edges) == 1
    assert any("constant where others are present" in str(warning.message) for warning in caught)


def test_the_default_is_the_hybrid(fork):
    assert discover(fork).evidence.equals(discover(fork, algorithm="hybrid").evidence)


def test_a_forbidden_pair_makes_no_collider(chain):
    forbidden, expected = [("a", "c"), ("c", "a")], {("a", "---", "b"), ("b", "---", "c")}
    assert edges(discover(chain, forbidden=forbidden, algorithm="pc")) == expected
    with pytest.warns(KCIPTWarning, match="forbidden both ways: 'a'–'c'"):
        assert edges(discover(chain.assign(c=chain.c + chain.a), forbidden=forbidden, algorithm="pc")) == expected


def test_every_mark_has_its_basis(fork, chain):
    found = discover(fork)
    assert found.evidence[list(found.edges)].equals(found.edges)
    assert found.evidence.basis.tolist() == ["collider", "collider", "rule"] and "by collider" in str(found)
    assert discover(chain).evidence.basis.tolist() == ["", ""]
    assert discover(chain, required=[("a", "b")]).evidence.basis.tolist() == ["knowledge", "rule"]


def test_the_result_is_a_value(fork):
    found = discover(fork)
    copy = with_edges(found, found.edges[:1])
    assert isinstance(copy, Discovery) and list(copy.graph.edges) == [("a", "c")]
    assert pickle.loads(pickle.dumps(found)).with_alpha(0.01).edges.equals(found.edges)


def test_conflicting_colliders_warn(rng):
    hidden, a, b, c, d = rng.normal(size=(5, 400))
    with pytest.warns(KCIPTWarning, match="disagree on the direction.*'b'–'c'"):
        found = discover(
            {"a": a, "b": a + hidden + b / 2, "c": d / 2 + hidden + c / 2, "d": d}, alpha=0.01, algorithm="pc"
        )
    assert ("b", "---", "c") in edges(found)


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_a_required_edge_is_kept(fork, algorithm):
    assert ("b", "-->", "a") in edges(discover(fork, algorithm=algorithm, required=[("b", "a")]))


def test_tiers(chain):
    tiers = [["a"], ["b", "c"]]
    assert edges(discover(chain, tiers=tiers)) == {("a", "-->", "b"), ("b", "-->", "c")}
    assert edges(discover(chain, tiers=tiers, algorithm="fci")) == {("a", "o->", "b"), ("b", "-->", "c")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tiers": [["a"], ["bee"]]}, "tiers: there is no column 'bee'"),
        ({"required": [(0, 1)]}, "no column named 0"),
        ({"forbidden": ("a", "b")}, "list of .source, target. pairs"),
        ({"tiers": [["a"], ["a"]]}, "two tiers"),
        ({"required": [("a", "a")]}, "itself"),
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "contradicts"),
        ({"required": [("b", "a")], "tiers": [["a"], ["b"]]}, "contradicts"),
        ({"required": [("c", "b"), ("b", "a")], "tiers": [["a"], ["c"]]}, "cycle"),
        ({"algorithm": "ges"}, "algorithm must be"),
        ({"alpha": 5}, "alpha must be"),
        ({"max_depth": -1}, "max_depth must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"time": "a"}, "Pass max_lag"),
        ({"groups": {"g": ["a", "b"], "h": ["b"]}}, "listed twice"),
    ],
)
def test_bad_arguments(chain, options, message):
    with pytest.raises(ValueError, match=message):
        discover(chain, **options)


def test_groups(fork):
    assert edges(discover(fork, groups={"in": ["a", "b"]}, algorithm="pc")) == {("c", "---", "in"), ("c", "---", "d")}


def test_compare(fork, chain):
    found = discover(fork)
    assert found.compare(nx.DiGraph([("a", "c"), ("b", "c"), ("c", "d")])) == (1, 1, 1, 0)
    assert found.compare([("c", "a"), ("b", "c"), ("a", "d"), ("b", "d")]) == pytest.approx((2 / 3, 1 / 2, 4 / 7, 4))
    assert discover(chain).compare(discover(chain).graph).shd == 0
    with pytest.raises(ValueError, match="'e'"):
        found.compare([("a", "e")])


def test_workers_give_the_serial_result(fork, tmp_path):
    for options in ({"bootstrap": 2}, {"max_lag": 1, "same_time": True}):
        serial = discover(fork, **options)
        with real_workers():
            parallel = discover(fork, n_jobs=2, cache_path=tmp_path / "saved", **options)
        assert serial.edges.equals(parallel.edges) and serial.tests.equals(parallel.tests)


@pytest.mark.parametrize("algorithm", ["pc", "hybrid", "hybrid-fci"])
def test_clusters_make_no_false_edge_and_are_subsampled_whole(rng, algorithm):
    school = np.repeat(np.arange(30), 12)
    a, b, c = rng.normal(size=(3, 360)) + 2 * rng.normal(size=(3, 30))[:, school]
    table = pd.DataFrame({"a": a, "b": b, "c": c, "d": c + rng.normal(size=360)})
    with warnings.catch_warnings(action="ignore"):
        assert len(discover(table, algorithm="pc", as_is="clustered rows").edges) > 1
    found = discover(table.assign(school=school), algorithm=algorithm, cluster="school", bootstrap=2)
    assert skeleton(found) == {frozenset("cd")} and found.edges.frequency.tolist() == [1]
