"""A result is a value, and every view of it follows its edges."""

import gc
import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from kcipt_ci import KCIPTWarning, discover, load
from kcipt_ci.citest import dispatch
from kcipt_ci.oracle.cache import Cache
from kcipt_ci.oracle.engine import Engine
from tests.workers import real_workers


@pytest.fixture
def found(fork):
    """Each of its three edges has evidence unlike the others': a → c (+), b → c (−), c → d."""
    return discover(fork.assign(b=-fork.b), bootstrap=2)


def by_edge(table):
    """NaN is replaced, as it does not equal itself."""
    return {(row["source"], row["target"]): row for row in table.fillna(-9).to_dict("records")}


def assigning(change):
    return lambda found: setattr(found, "edges", change(found.edges))


EDITS = {
    "sorted": (assigning(lambda edges: edges.sort_values("source", ascending=False, ignore_index=True)), "cba"),
    "filtered": (assigning(lambda edges: edges[1:].reset_index(drop=True)), "bc"),
    "relabelled": (assigning(lambda edges: edges[::-2].set_axis(["k", "k"])), "ca"),
    "through the evidence": (lambda found: setattr(found, "evidence", found.evidence[1:].reset_index(drop=True)), "bc"),
    "emptied": (assigning(lambda edges: edges[:0]), ""),
}


@pytest.mark.parametrize(("edit", "sources"), EDITS.values(), ids=EDITS)
def test_every_view_follows_the_edges_by_key(found, tmp_path, edit, sources):
    own, lines = by_edge(found.evidence), dict(zip("abc", str(found).splitlines()[1:], strict=True))
    assert len(found.graph.edges) == 3
    edit(found)
    kept = {(source, target): row for (source, target), row in own.items() if source in sources}
    found.save(tmp_path / "g.json")
    for result in (found, load(tmp_path / "g.json")):
        assert by_edge(result.evidence) == kept and result.evidence.index.equals(result.edges.index)
        assert [line.partition(" with ")[0] for line in str(result).splitlines()[1:]] == [
            lines[source] for source in sources
        ]
        result.save(tmp_path / "g.graphml")
        assert set(result.graph.edges) == set(nx.read_graphml(tmp_path / "g.graphml").edges) == kept.keys()


@pytest.mark.parametrize("tables", [["edges"], ["edges", "evidence"]])
def test_a_row_deleted_from_the_json(found, tmp_path, tables):
    own = by_edge(found.evidence)
    found.edges = found.edges[::-1]
    found.save(path := tmp_path / "g.json")
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document | {name: document[name][1:] for name in tables}))
    assert by_edge(load(path).evidence) == {edge: own[edge] for edge in [("b", "c"), ("a", "c")]}


def test_edges_that_are_put_back_have_their_evidence_again(found):
    whole, evidence = found.edges, found.evidence
    found.edges = whole[evidence.sign > 0]
    found.edges = found.edges[found.evidence.basis == "rule"]
    assert found.evidence.source.tolist() == ["c"]
    found.edges = whole
    assert found.evidence.equals(evidence)


def test_the_lags_of_one_pair_and_its_two_directions_are_different_edges(rng):
    x, y = rng.normal(size=(2, 600))
    for t in range(2, 600):
        x[t], y[t] = x[t] + 0.35 * y[t - 1], y[t] + 0.8 * x[t - 1] - 0.5 * x[t - 2]
    found = discover({"x": x, "y": y}, max_lag=2, alpha=0.001)
    evidence = found.evidence
    found.edges = found.edges[::-1].reset_index(drop=True)
    assert evidence.sign.tolist() == [1, -1, 1] and found.evidence.equals(evidence[::-1].reset_index(drop=True))


@pytest.mark.parametrize("turned", [["d", "c", "-->"], ["c", "d", "<--"]])
def test_an_edited_edge_loses_the_evidence_for_its_marks_and_an_added_one_has_none(found, turned, tmp_path):
    before = found.evidence.iloc[2]
    assert found.graph.has_edge("c", "d")
    found.edges.loc[2, ["source", "target", "kind"]] = turned
    assert not found.graph.has_edge("c", "d") and found.evidence.basis[2] == ""
    added = pd.DataFrame([{"source": "a", "target": "b", "kind": "-->", "lag": 0}])
    found.edges = pd.concat([found.edges, added], ignore_index=True)
    found.save(tmp_path / "g.json")
    found.save(tmp_path / "g.html")
    for result in (found, load(tmp_path / "g.json")):
        edited, new = result.evidence.iloc[2], result.evidence.iloc[3]
        assert (edited.strength, edited.basis, new.basis) == (before.strength, "", "")
        assert np.isnan([edited.direction_frequency, new.strength, new.sign, new.qvalue]).all()
        assert set(result.to_dag().edges) == {("a", "c"), ("b", "c"), ("d", "c"), ("a", "b")}
        assert str(result).endswith("a --> b  not tested")


def test_a_cycle_made_by_hand_is_named(found, tmp_path):
    found.edges.loc[1, ["source", "target"]] = ["d", "a"]
    for use in (found.to_dag, lambda: found.adjustment_set("a", "d")):
        with pytest.raises(ValueError, match="cycle through 'a', 'c', 'd'"):
            use()
    with pytest.warns(KCIPTWarning, match="load will refuse.*cycle"):
        found.save(tmp_path / "g.json")


def test_what_a_user_adds_to_a_view_stays(found):
    found.graph.nodes["a"]["colour"] = "red"
    found.evidence["comment"] = "mine"
    assert found.graph.nodes["a"] == {"colour": "red"} and "comment" in found.evidence


@pytest.mark.parametrize("options", [{"algorithm": "hybrid", "bootstrap": 1}, {"max_lag": 1}])
def test_a_result_keeps_its_tests_and_no_engine(fork, options, monkeypatch):
    def engines():
        gc.collect()
        return sum(isinstance(each, Engine | Cache) for each in gc.get_objects())

    before = engines()
    with real_workers():
        shared = discover(fork, n_jobs=2, **options)
    found = discover(fork, **options)
    assert engines() <= before and shared.edges.equals(found.edges)
    monkeypatch.setattr(dispatch, "run", lambda *_: pytest.fail("a test ran again"))
    assert pickle.loads(pickle.dumps(found)).with_alpha(0.05).evidence.equals(found.evidence)


def test_another_alpha_finds_the_cache_from_another_folder(chain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = discover(chain, cache_path="saved")
    (other := tmp_path / "other").mkdir()
    monkeypatch.chdir(other)
    found.with_alpha(0.9)
    assert not list(other.iterdir())
