"""The graph files that the command prints and reads."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kcipt_ci import check, discover
from kcipt_ci.cli import main
from kcipt_ci.graph.given import as_edges

NAMES = [
    ["x", "y"],
    ["=1+1", "'=1+1"],
    ["source", "target"],
    ["name", "lag"],
    ["format_version", "'y"],
    ["a\rb", "-c,d"],
    [-1, "-1"],
    [("x", 0), ("x", 1)],
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def output(*arguments):
        assert main(arguments) == 0
        return capsys.readouterr().out

    return output


def linked(names, lag):
    x, y = np.random.default_rng(0).normal(size=(2, 300))
    return pd.DataFrame(np.c_[x, np.roll(x, lag) + y], columns=pd.Index(names, dtype=object, tupleize_cols=False))


def read(text, name="g.csv"):
    Path(name).write_bytes(text.encode())
    return list(as_edges(name, ["a", "b"], "truth").itertuples(index=False, name=None))


@pytest.mark.parametrize("options", [{}, {"max_lag": 1}])
@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@x", "\tx", "\r=x"])
def test_a_name_in_a_matrix_is_no_formula(run, name, options):
    discover(linked([name, "y"], 0), **options).save("g.json")
    cells = {cell for row in csv.reader(io.StringIO(run("matrix", "g.json"), newline="")) for cell in row}
    assert f"'{name}" in cells and name not in cells


@pytest.mark.parametrize("options", [{}, {"lags": [2]}, {"max_lag": 2, "algorithm": "fci"}])
@pytest.mark.parametrize("names", NAMES)
def test_compare_reads_what_the_command_writes(run, names, options):
    found = discover(linked(names, 2 if options else 0), alpha=0.001, **options)
    for name in ("g.json", "g.csv", "g.graphml"):
        found.save(name)
    Path("matrix.csv").write_bytes(run("matrix", "g.json").encode())
    assert len(found.edges) == 1
    for name in ("matrix.csv", "g.csv", "g.graphml"):
        assert run("compare", "g.json", name).split()[1:8:2] == ["1", "1", "1", "0"]


@pytest.mark.parametrize("names", NAMES[:4])
def test_check_reads_the_lags_of_every_file(run, names):
    table = linked(names, 2)
    table.to_csv("t.csv", index=False)
    found = discover(table, max_lag=2, alpha=0.001)
    for name in ("g.json", "g.csv", "g.graphml"):
        found.save(name)
    Path("matrix.csv").write_bytes(run("matrix", "g.json").encode())
    expected = f"{check(table, [(*names, 2)])}\n"
    for name in ("matrix.csv", "g.csv", "g.graphml"):
        assert run("check", "t.csv", name) == expected


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffsource,target\r\n\r\na,b\r\n",
        "source,target,kind\na,b\n",
        ",source,target\n0,a,b\n",
        "source,target\n1,a,b\n",
        "a,b\n0,1\n0,0\n",
        "a,b\na,0,1\nb,0,0\n",
        "from,a,b\nb,0,0\na,0,0.5\n",
    ],
)
def test_files_of_other_programs(text):
    assert read(text) == [("a", "b", "-->")]


def test_one_edge_from_a_variable_named_target():
    Path("g.csv").write_text("source,target\ntarget,a\n")
    assert as_edges("g.csv", ["target", "a"], "truth").to_numpy().tolist() == [["target", "a", "-->"]]


def test_the_default_lag_of_graphml():
    key = '<key id="k" for="edge" attr.name="lag" attr.type="int"><default>2</default></key>'
    edges = '<edge source="a" target="b"/><edge source="b" target="a"><data key="k">1</data></edge>'
    text = f'<graphml>{key}<graph edgedefault="directed"><node id="a"/><node id="b"/>{edges}</graph></graphml>'
    assert read(text, "g.graphml") == [("a", "b", "-->", 2), ("b", "a", "-->", 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("source,target\na,b\na,b,1\n", "more cells"),
        ("source,target\na,b,1\n", "more cells"),
        ("source,target,lag\na,b,1\nb,a,\n", "every edge a lag"),
        ("name,,a,a\nlag,,0,one\n", "the lag 'one'"),
        ("name,,a,a\nlag,,0,1\nname,lag,,\na,0,0,0\n", "same labels"),
        ("name,,a,a\nlag,,0,1\n", "no rows"),
        ("from;to\n", "no rows"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("header", ["Source,Target,Kind,Lag", "source, target, kind, lag", "source,target, kind, lag "])
def test_a_table_of_edges_as_people_type_it(header, tmp_path):
    (path := tmp_path / "g.csv").write_text(f"{header}\na , b, <->, 2\n")
    assert list(as_edges(path, ["a", "b"], "truth").itertuples(index=False, name=None)) == [("a", "b", "<->", 2)]
    path.write_text("source;target\na;b\nb;a\n")
    with pytest.raises(ValueError, match=r"the columns 'source;target'.*commas"):
        as_edges(path, ["a", "b"], "truth")
