"""Files of format 1, written by commit e6dafef from `released/table.csv`. Never edit or rewrite them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import networkx as nx
import pandas as pd
import pydot
import pytest

from kcipt_ci import Result, discover
from kcipt_ci.oracle.store import Store

RELEASED = Path(__file__).parents[1] / "released"
TABLE = pd.read_csv(RELEASED / "table.csv")


@pytest.fixture(scope="module")
def found():
    return discover(TABLE)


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
        [key for key in document[name][0] if key != "shortcut_rows"] for name in ("edges", "separations", "tests")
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
