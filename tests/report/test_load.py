"""Saved results open again, and saving never costs a file."""

import argparse
import csv
import datetime
import errno
import json
import os
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pydot
import pytest

from kcipt_ci import datasets, discover
from kcipt_ci.api.discovery import load, record_of
from kcipt_ci.cli import show
from tests.helpers import with_edges

RELEASED = Path(__file__).parents[1] / "released"
TABLE = pd.read_csv(RELEASED / "table.csv")
DAY = pd.Timestamp("2020-01-01")


def named(*names):
    return TABLE.set_axis(pd.Index(names, object, tupleize_cols=False), axis=1)


def reopened(found, tmp_path):
    found.save(tmp_path / "g.json")
    json.loads((tmp_path / "g.json").read_bytes(), parse_constant=pytest.fail)
    return load(tmp_path / "g.json")


SEARCHES = {
    "odd names": lambda: discover(named(("z", 2), 1, "1", "\x00\r"), required=[(1, "1")], bootstrap=2),
    "null names": lambda: discover(named(None, np.nan, "nan", np.inf)),
    "dates": lambda: discover(
        TABLE.set_axis(pd.date_range("2020", periods=4, tz="UTC"), axis=1), max_lag=1, lags=[0, 1]
    ),
    "a date and its text": lambda: discover(named(DAY, str(DAY), ("t", DAY), DAY.date()), target=("t", DAY)),
    "spans": lambda: discover(named(pd.Period("2020Q1"), pd.Timedelta(1, "h"), pd.Interval(0, 1.5), b"\xff")),
    "clocks": lambda: discover(
        named(datetime.time(9), datetime.datetime(2020, 1, 2, 3), pd.Interval(DAY, DAY + pd.Timedelta(1, "D")), True)
    ),
    "a level that is a date": lambda: discover(
        TABLE.assign(arm=np.where(TABLE.index % 2, DAY, "none")), context="arm", interventions={DAY: ["a"]}
    ),
    "numbered": lambda: discover(TABLE.to_numpy(), algorithm="fci", tiers=[np.arange(2), {2, 3}]),
    "no edges": lambda: discover(TABLE[["a", "=b"]], kernel=np.inner),
    "experiments": lambda: discover(
        TABLE.assign(a=TABLE.a + 3 * (TABLE.index % 2), arm=TABLE.index % 2),
        context="arm",
        interventions={1: ["a"]},
        groups={"pair": ["c", "größe"]},
    ),
    "drift": lambda: discover(TABLE.assign(a=TABLE.a + 0.6 * (TABLE.index > 75)), algorithm="cdnod"),
    "series": lambda: discover(datasets.henon_network(200, 2).data, lags=[2], mask=np.arange(200) < 150),
}


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")  # some give notes, which must come back too
@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_a_result_comes_back_whole(search, tmp_path):
    found = search()
    again = reopened(found, tmp_path)
    for name, value in vars(record_of(found)).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(again, name), getattr(found, name), check_exact=True)
        else:
            assert getattr(record_of(again), name) == value, name
    assert [(each.kind, each.columns) for each in again.notes] == [(each.kind, each.columns) for each in found.notes]
    assert str(again) == str(found) and again.compare(found.edges).shd == 0
    found.save(tmp_path / "g.html")
    assert (tmp_path / "g.html").read_text("utf-8").count('<section id="edge') == len(found.edges)
    with pytest.raises(ValueError, match="holds no data"):
        again.with_alpha(0.01)


def test_filtered_edges_keep_their_own_evidence(tmp_path):
    found = discover(TABLE)
    again = reopened(with_edges(found, found.edges[2:]), tmp_path)
    assert again.evidence.basis.tolist() == ["rule"]
    none = with_edges(found, found.edges[:0])
    assert "0 edges" in str(none) and "nan" not in str(none)
    none.save(tmp_path / "none.html")


def test_a_file_records_how_it_was_made(tmp_path):
    tiers = [["a", "=b"], ["c"]]
    found = discover(TABLE, tiers=tiers, rng=7)
    tiers.clear()
    made = record_of(reopened(found, tmp_path)).provenance
    assert made["arguments"]["tiers"] == [["a", "=b"], ["c"]] and made["options"]["rng"] == 7
    assert made["versions"]["pandas"] == pd.__version__
    others = [TABLE.iloc[:, ::-1], TABLE.replace(0.19, 0.2), named("=b", "a", "c", "größe")]
    hashes = [record_of(discover(table, max_depth=0)).provenance["table_hash"] for table in others]
    assert [each == made["table_hash"] for each in hashes] == [True, False, False]


def test_format_1_opens_whole_and_exports_as_it_did(tmp_path):
    found, document = load(RELEASED / "graph.json"), json.loads((RELEASED / "graph.json").read_bytes())
    assert found.edges.to_dict("records") == document["edges"] and len(found.tests) == len(document["tests"])
    assert found.separations.given.tolist() == [(), ("c",), ("c",)] and found.scores.kept.tolist() == [1, 1, 1, 0, 0, 0]
    assert "150 rows" in str(found) and found.compare([("a", "c"), ("=b", "c"), ("c", "größe")]).shd == 0
    for suffix in ("csv", "dot", "html"):
        found.save(tmp_path / f"graph.{suffix}")
    assert all((tmp_path / name).read_bytes() == (RELEASED / name).read_bytes() for name in ("graph.csv", "graph.dot"))
    assert "holds no data" in (tmp_path / "graph.html").read_text("utf-8")
    assert reopened(found, tmp_path).evidence.equals(found.evidence)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:900], "cut short"),
        (lambda text: "[1]", "not a result"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "newer"),
        (lambda text: text.replace('"tests"', '"other"'), "damaged: 'tests' is missing"),
        (lambda text: text.replace('"target": "c"', '"target": "q"'), "damaged: its edges name 'q'"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, spoil, message):
    (tmp_path / "g.json").write_text(spoil((RELEASED / "graph.json").read_text("utf-8")), "utf-8")
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "g.json")


def edited(document, place, value):
    *parents, last = (int(step) if step.isdecimal() else step for step in place.split("."))
    inner = document = json.loads(document)
    for step in parents:
        inner = inner[step]
    inner[last] = value
    return json.dumps(document)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("edges.0.lag", 2, "'=b' --> 'c' has lag 2, which was not searched"),
        ("edges.0.lag", -1, r"edges\[0\].lag must be bigger"),
        ("edges.0.lag", None, r"edges\[0\].lag must be integer"),
        ("edges.0.kind", None, r"edges\[0\].kind must be string"),
        ("edges.0.kind", "->", r"edges\[0\].kind must match"),
        ("edges.0.source", None, "its edges name None"),
        ("edges.0.source", "c", "joins a variable to itself"),
        ("edges.0.source", "a", "'a' --> 'c' is listed twice"),
        ("edges.0", {"source": "größe", "target": "a", "kind": "-->", "lag": 0}, "cycle through"),
        ("edges.0", {"source": "a", "target": "=b", "lag": 0}, r"'kind' is missing from edges\[0\]"),
        ("edges.0.pvalue", "small", r"edges\[0\].pvalue must be number"),
        ("evidence.1.sign", 2, r"evidence\[1\].sign must be one of"),
        ("evidence.1.basis", None, r"evidence\[1\].basis must be string"),
        ("tests.0.given", None, r"tests\[0\].given must be array"),
        ("alpha", None, "alpha must be number"),
        ("notes", None, "notes must be array"),
        ("nodes.0", "a", "the name 'a' is repeated"),
        ("about.names.1", "a", "the name 'a' is repeated"),
        ("about.max_lag", 3, "its max_lag is 3"),
        ("about.target", "q", "its target 'q'"),
        ("about.algorithm", "fci", "differ from those under 'about'"),
        ("algorithm", "ges", "needs a newer"),
        ("schema.edges.columns", {}, "'source' is missing from schema.edges.columns"),
    ],
)
def test_an_edit_that_breaks_the_file_is_named_as_it_opens(tmp_path, place, value, message):
    (tmp_path / "g.json").write_text(edited((RELEASED / "9fcf29f" / "graph.json").read_bytes(), place, value))
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "g.json")


def test_odd_names_stay_apart_in_valid_files(tmp_path):
    found = discover(named(1, "1", "a\rb", "\x01"), required=[(1, "a\rb")])
    for suffix in ("csv", "dot", "graphml"):
        found.save(tmp_path / f"g.{suffix}")
    edges = {("1 (int)", "a\rb"), ("1", "a\rb"), ("a\rb", "\\x01")}
    with (tmp_path / "g.csv").open(newline="") as file:
        assert {(row["source"], row["target"]) for row in csv.DictReader(file)} == edges
    assert set(nx.read_graphml(tmp_path / "g.graphml").edges) == edges
    assert b">NaN<" in (tmp_path / "g.graphml").read_bytes()
    (graph,) = pydot.graph_from_dot_file(tmp_path / "g.dot")
    assert {(json.loads(edge.get_source()), json.loads(edge.get_destination())) for edge in graph.get_edges()} == edges


def test_a_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "g.json").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*unchanged"):
        load(RELEASED / "graph.json").save(path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_saving_keeps_links_and_permissions_and_spares_a_cache(tmp_path):
    found = discover(TABLE, cache_path=tmp_path / "cache.json")
    with pytest.raises(ValueError, match="is a cache"):
        found.save(tmp_path / "cache.json")
    (real := tmp_path / "real.dot").touch(0o600)
    (tmp_path / "link.dot").symlink_to(real)
    found.save(tmp_path / "link.dot")
    assert real.read_bytes().startswith(b"digraph") and real.stat().st_mode & 0o777 == 0o600


def test_the_show_command(tmp_path, capsys, monkeypatch):
    def run(*arguments):
        show.add_flags(parser := argparse.ArgumentParser())
        show.run(parser.parse_args(arguments))
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    discover(TABLE.to_numpy()).save("g.json")
    assert "2 --> 3" in run("g.json", "-o", "g.dot") and '"2" -> "3"' in Path("g.dot").read_text()
    with pytest.raises(ValueError, match="overwrite the input"):
        run("g.json", "-o", "g.json")
    with pytest.raises(ValueError, match="needs a time series"):
        run("g.json", "--unrolled")
