import json
from itertools import combinations

import networkx as nx
import pandas as pd
import pydot
import pytest
from matplotlib import pyplot
from matplotlib.patches import Circle, FancyBboxPatch, Polygon

from kcipt_ci import datasets, discover

NAMES = ['=SUM("a") $x^$', "back\\ <&> 'b'", "温度: °C", "A VERY LONG NAME OF A COLUMN, WITH WIDE WORDS"]
pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


@pytest.fixture
def found(fork):
    yield discover(fork.set_axis(NAMES, axis=1), algorithm="fci")
    pyplot.close("all")


def saved(found, path):
    found.save(path)
    return path


def test_csv_holds_no_formula(found, tmp_path):
    table = pd.read_csv(saved(found, tmp_path / "g.csv"))
    assert set(table.source) == {"'" + NAMES[0], *NAMES[1:3]} and set(table.format_version) == {1}
    assert table.kind.tolist() == found.edges.kind.tolist()


def test_json(found, tmp_path):
    document = json.loads(saved(found, tmp_path / "g.json").read_text("utf-8"))
    assert document["format_version"] == 1 and set(document["nodes"]) == set(NAMES)
    assert document["edges"] == found.edges.to_dict("records") and len(document["tests"]) == len(found.tests)


def test_graphml(found, tmp_path):
    graph = nx.read_graphml(saved(found, tmp_path / "g.graphml"))
    assert dict(graph.edges) == dict(found.graph.edges) and graph.graph["format_version"] == 1


def test_dot(found, tmp_path):
    (graph,) = pydot.graph_from_dot_data(saved(found, tmp_path / "g.dot").read_text("utf-8"))
    marks = {
        json.loads(edge.get_source()): (edge.get("arrowtail"), edge.get("arrowhead")) for edge in graph.get_edges()
    }
    assert marks == {NAMES[0]: ("odot", "normal"), NAMES[1]: ("odot", "normal"), NAMES[2]: ("none", "normal")}


def test_bad_path(found, tmp_path):
    with pytest.raises(ValueError, match="graphml"):
        found.save(tmp_path / "g.doc")


@pytest.mark.parametrize("own_axes", [False, True])
def test_plot_has_the_marks_and_its_labels_fit(found, own_axes):
    ax = found.plot(pyplot.subplots(figsize=(3, 2))[1] if own_axes else None)
    ax.figure.canvas.draw()
    boxes, circles, arrows = (
        [p for p in ax.patches if isinstance(p, kind)] for kind in (FancyBboxPatch, Circle, Polygon)
    )
    extents = {
        text.get_text().replace("\n", " "): box.get_window_extent() for text, box in zip(ax.texts, boxes, strict=True)
    }

    def nearest(mark):
        return min(NAMES, key=lambda name: not extents[name].padded(10).overlaps(mark.get_window_extent()))

    assert sorted(map(nearest, circles)) == sorted(NAMES[:2])
    assert sorted(map(nearest, arrows)) == sorted([NAMES[2], NAMES[2], NAMES[3]])
    for text, box in zip(ax.texts, extents.values(), strict=True):
        assert box.count_contains(text.get_window_extent().corners()) == 4
    assert not any(a.overlaps(b) for a, b in combinations(extents.values(), 2))


def test_time_series_output(tmp_path):
    found = discover(datasets.henon_network(300, 2, links=[(0, 1)]).data, max_lag=2)
    assert {text.get_text() for text in found.plot().texts} == {"m0\nown lag 1, 2", "m1\nown lag 1, 2", "1"}
    assert len(found.plot(unrolled=True).lines) == 3 * 2 + 2
    assert nx.read_graphml(saved(found, tmp_path / "g.graphml")).number_of_edges() == 5
    assert saved(found, tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")
    assert "m0(t-1) --> m1" in map(str, found.to_causal_learn().get_graph_edges())
    pyplot.close("all")
