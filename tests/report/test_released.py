"""Files of format 1, as releases wrote them. Never edit or rewrite them.

Commit e6dafef wrote those in `released`, and the other commits those in their own folders. Each `graph` is of
`table.csv`, and so is `hidden`. `knowledge` and `series` are of the `study.csv` beside them.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import networkx as nx
import pandas as pd
import pydot
import pytest

from kcipt_ci import KCIPTWarning, Result, discover, load
from kcipt_ci.api.discovery import record_of
from kcipt_ci.cli import main
from kcipt_ci.graph.knowledge import Background
from kcipt_ci.oracle.store import Store
from kcipt_ci.report import migration

RELEASED = Path(__file__).parents[1] / "released"
LATER = RELEASED / "9fcf29f"
WEIGHED = RELEASED / "a634269"
TABLE = pd.read_csv(RELEASED / "table.csv")


@pytest.fixture(scope="module")
def found():
    return discover(TABLE, algorithm="pc")


def test_the_cache_opens_whole_and_takes_new_results(tmp_path):
    path = shutil.copy(RELEASED / "cache.sqlite", tmp_path)
    with closing(sqlite3.connect(path)) as db:
        keys = [key for (key,) in db.execute("SELECT key FROM results")]
    discover(TABLE, cache_path=path, rng=1)
    tests = json.loads((RELEASED / "graph.json").read_text("utf-8"))["tests"]
    assert sorted(Store(path).get(key).pvalue for key in keys) == sorted(test["pvalue"] for test in tests)


def test_a_flag_in_the_cache_survives(tmp_path):
    with closing(sqlite3.connect(tmp_path / "saved")) as db:
        db.executescript((RELEASED / "flagged_cache.sql").read_text())
    assert Store(tmp_path / "saved").get(b"key") == Result(0.5, 0.25, 0.125, 100, "misfit")


def read_json(path):
    document = json.loads(path.read_text("utf-8"))
    fields = [
        [key for key in document[name][0] if key not in ("shortcut_rows", "regression", "inflation")]
        for name in ("edges", "separations", "tests")
    ]
    edges = [[edge[name] for name in ("source", "target", "kind", "lag")] for edge in document["edges"]]
    return [document[name] for name in ("format_version", "algorithm", "alpha", "notes", "nodes")], fields, edges


READERS = {
    "json": read_json,
    "csv": lambda path: pd.read_csv(path).drop(columns="pvalue").to_dict(),
    "graphml": lambda path: [(a, b, data | {"pvalue": 0}) for a, b, data in nx.read_graphml(path).edges(data=True)],
    "dot": lambda path: pydot.graph_from_dot_data(path.read_text("utf-8"))[0].to_string(),
}


@pytest.mark.parametrize("suffix", READERS)
def test_a_reader_of_the_released_file_gets_the_same_from_todays(found, tmp_path, suffix):
    found.save(tmp_path / f"graph.{suffix}")
    released = READERS[suffix](RELEASED / f"graph.{suffix}")
    assert "größe" in str(released) and released == READERS[suffix](tmp_path / f"graph.{suffix}")


def test_a_result_of_the_shortcut_survives_in_the_cache(tmp_path):
    path = shutil.copy(LATER / "cache.sqlite", tmp_path)
    with closing(sqlite3.connect(path)) as db:
        ((key,),) = db.execute("SELECT key FROM results")
    assert Store(path).get(key) == Result(
        0.5207817679287907, 2.0748783061356952e-45, 0.0057566777302223955, 3000, "", 1000
    )


@pytest.mark.parametrize("path", [LATER / "graph.json", *sorted(WEIGHED.glob("*.json"))], ids=lambda path: path.stem)
def test_evidence_and_provenance_open_whole_and_export_as_they_did(path, tmp_path):
    found, document = load(path), json.loads(path.read_bytes())
    for name in document["schema"]:
        rows = json.dumps(getattr(found, name).to_dict("records"))
        assert json.loads(rows, parse_constant=lambda _: None) == document[name]
    found.save(tmp_path / "graph.json")
    saved = json.loads((tmp_path / "graph.json").read_bytes())
    for old, new in zip(document.pop("effects", []), saved.get("effects", []), strict=True):
        assert old.items() <= new.items() and f"{old['title']}: {old['size']}" in str(found)
    assert {key: saved[key] for key in document} == document and str(load(tmp_path / "graph.json")) == str(found)
    for other in (path.with_suffix(suffix) for suffix in (".csv", ".dot", ".graphml")):
        if other.exists():
            found.save(tmp_path / other.name)
            assert READERS[other.suffix[1:]](tmp_path / other.name) == READERS[other.suffix[1:]](other)


@pytest.mark.parametrize("suffix", ["json", "csv", "graphml", "dot", "dagitty"])
def test_a_graph_with_probabilities_is_read_as_a_graph(suffix, capsys):
    assert main(["compare", str(WEIGHED / "graph.json"), str(WEIGHED / f"graph.{suffix}")]) == 0
    assert dict(map(str.split, capsys.readouterr().out.splitlines()))["shd"] == "0"


def test_the_cache_of_a_hybrid_opens_whole(tmp_path):
    path = shutil.copy(WEIGHED / "cache.sqlite", tmp_path)
    with closing(sqlite3.connect(path)) as db:
        keys = [key for (key,) in db.execute("SELECT key FROM results")]
    assert set(load(WEIGHED / "graph.json").tests.pvalue) <= {Store(path).get(key).pvalue for key in keys}


@pytest.mark.filterwarnings("ignore:Constant", "ignore:Time column")
def test_the_knowledge_and_the_reading_of_an_earlier_file_come_from_its_provenance():
    table = pd.read_csv(WEIGHED / "study.csv")
    found, series = load(WEIGHED / "knowledge.json"), load(WEIGHED / "series.json")
    assert record_of(found).knowledge == Background(
        (("site",), ("t",), ("y",)), ("site",), (("t", "y", 0),), (("k", "y", 0),)
    )
    assert [(note.kind, note[:8]) for note in found.notes] == [("unknown", "Constant")] and record_of(series).same_time
    options = {"tiers": ["site", "t", "y"], "categorical": "site", "cluster": "ward", "rng": 3}
    again = discover(table[["ward", "site", "t", "y", "k"]], **options)
    assert found.effect("t", "y", table).table.equals(again.effect("t", "y").table)
    again = discover(table[["day", "t", "later"]], max_lag=1, time="day", trend=True, same_time=True, alpha=0.01)
    assert series.effect("t", "later", table).table.equals(again.effect("t", "later").table)


def test_edges_saved_under_a_new_index_get_their_own_evidence():
    whole, filtered = load(LATER / "graph.json"), load(LATER / "filtered.json")
    assert filtered.evidence.equals(whole.evidence.iloc[[2, 0]].reset_index(drop=True))


def test_a_series_of_the_first_release_opens():
    found, document = load(RELEASED / "series.json"), json.loads((RELEASED / "series.json").read_bytes())
    assert len(found.edges) == len(document["edges"]) and found.graph.has_edge(2, 0, 2)
    assert found.tests.given.map(len).sum() == sum(len(test["given"]) for test in document["tests"])


def test_a_cycle_that_the_first_release_drew_opens_with_a_warning(tmp_path):
    with pytest.warns(KCIPTWarning, match="cycle through"):
        found = load(RELEASED / "cycle.json")
    for name in ("g.json", "g.svg"):
        found.save(tmp_path / name)
    with pytest.warns(KCIPTWarning, match="cycle through"):
        assert load(tmp_path / "g.json").edges.equals(found.edges) and len(found.edges) == 8
    with pytest.raises(ValueError, match="to_dag cannot use this graph: its arrows form a cycle"):
        found.to_dag()


@pytest.mark.parametrize("required", [{"('t', 'y')": {}}, [["1:00:00", "y"]]], ids=["networkx's edges", "a timedelta"])
def test_knowledge_that_the_provenance_garbled_does_not_keep_a_file_from_opening(tmp_path, required):
    document = json.loads((WEIGHED / "knowledge.json").read_bytes())
    document["about"]["provenance"]["arguments"]["required"] = required
    (tmp_path / "g.json").write_text(json.dumps(document))
    assert str(load(tmp_path / "g.json")) == str(load(WEIGHED / "knowledge.json"))


def test_a_column_named_nan_in_an_earlier_file_is_no_option_that_was_left_out():
    about = json.loads((WEIGHED / "knowledge.json").read_bytes())["about"]
    assert migration.from_provenance(about, [*about["names"], float("nan")])["reading"].labels == {"cluster": "ward"}
