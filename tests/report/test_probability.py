"""The probability of each direction, in the evidence and in every output."""

import networkx as nx
import numpy as np
import pandas as pd
import pydot
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from kcipt_ci import discover, load
from kcipt_ci.report import layout
from tests.report.weighed import weighed

EDGES = {"ab": 0.25, "bc": 0.625, "dc": 0.5, "ed": (0.875, "score"), "ef": (0.25, "knowledge")}


def chances(found):
    return {f"{row.source} {row.kind} {row.target}": row.direction_probability for row in found.evidence.itertuples()}


@pytest.mark.parametrize("names", ["abcdef", "fedcba"])
def test_an_open_edge_starts_at_its_likelier_cause_and_loads_back(names, tmp_path):
    found = weighed(EDGES, names=list(names))
    found.save(tmp_path / "g.json")
    for result in (found, load(tmp_path / "g.json")):
        assert chances(result) == {"b --- a": 0.75, "b --- c": 0.625, "c --- d": 0.5, "e --> d": 0.875, "e --> f": 1}


def test_an_edge_written_the_other_way_round_has_the_other_probability():
    found = weighed(EDGES)
    before = found.evidence
    found.edges = found.edges.assign(source=before.target, target=before.source)
    assert found.evidence.direction_probability.equals(1 - before.direction_probability)
    found.edges = before[["source", "target", "lag"]].assign(kind="<--")
    assert found.evidence.direction_probability.equals(before.direction_probability)


def test_frequencies_do_not_depend_on_the_way_a_subsample_leans():
    samples = [{"ab": 0.25, "bc": 0.25}, {"ab": 0.75, "bc": 0.75}, {"ab": np.nan}, {"ab": (0.9, "score")}]
    found = weighed({"ab": 0.25}, names=list("abc"), samples=samples)
    assert found.evidence[["source", "frequency", "direction_frequency"]].to_numpy().tolist() == [["b", 1, 0.75]]
    assert found.frequencies.drop(columns="lag").to_numpy().tolist() == [
        ["a", "b", "-->", 0.25],
        ["b", "a", "---", 0.75],
        ["b", "c", "---", 0.5],
    ]


def test_pc_has_a_probability_only_from_knowledge_and_time(fork):
    assert discover(fork, required=[("c", "d")], algorithm="pc").evidence.direction_probability.fillna(-1).tolist() == [
        -1,
        -1,
        1,
    ]
    series = discover({"x": fork.a[1:].to_numpy(), "y": fork.c[:-1].to_numpy()}, max_lag=1, alpha=0.001)
    assert chances(series) == {"x --> y": 1}


def turned(found):
    """Write every edge from its other end."""
    edges = found.edges
    found.edges = edges.assign(source=edges.target, target=edges.source, kind=edges.kind.replace("-->", "<--"))
    return found


EITHER_WAY = pytest.mark.parametrize("written", [lambda found: found, turned], ids=["as found", "turned"])


@EITHER_WAY
def test_print_gives_leanings_and_the_probabilities_of_arrows(written):
    lines = str(written(weighed(EDGES | {"fg": (1, "shape"), "gh": np.nan}))).splitlines()
    assert [line.partition("(+)")[2] for line in lines[1:-3]] == [
        ", leans b to a with probability 0.75",
        ", leans b to c with probability 0.62",
        ", no leaning",
        ", arrow's probability 0.88, by score **",
        ", by knowledge",
        ", arrow's probability >0.99, by shape *",
        "",
    ]
    assert lines[-2].startswith("** Rests on the weighed evidence") and lines[-1].endswith("pass it as tiers=.")


@EITHER_WAY
def test_each_arc_of_the_graph_has_its_own_probability(written, tmp_path):
    found = written(weighed(EDGES))
    found.save(tmp_path / "g.graphml")
    wanted = {"ba": 0.75, "ab": 0.25, "bc": 0.625, "cb": 0.375, "cd": 0.5, "dc": 0.5, "ed": 0.875, "ef": 1}
    for graph in (found.graph, nx.read_graphml(tmp_path / "g.graphml")):
        assert {a + b: chance for a, b, chance in graph.edges(data="direction_probability")} == wanted


def test_files_hold_the_leaning_and_an_open_edge_stays_open_in_them(tmp_path):
    found = weighed(EDGES)
    for suffix in ("csv", "graphml", "json", "dot", "html"):
        found.save(tmp_path / f"g.{suffix}")
    table = pd.read_csv(tmp_path / "g.csv")
    assert list(table) == [*found.edges, "format_version", "direction_probability"]
    assert table.direction_probability.equals(found.evidence.direction_probability)
    for suffix in ("csv", "graphml", "json"):
        assert found.compare(tmp_path / f"g.{suffix}").shd == 0
    dot = [edge.get_attributes() for edge in pydot.graph_from_dot_file(tmp_path / "g.dot")[0].get_edges()]
    assert [float(edge["direction_probability"].strip('"')) for edge in dot] == table.direction_probability.tolist()
    assert [edge["arrowhead"] for edge in dot] == ["none"] * 3 + ["normal"] * 2
    assert [edge.get("xlabel") for edge in dot] == ['"leans to a: 0.75"', '"leans to c: 0.62"', None, '"0.88"', None]
    page = (tmp_path / "g.html").read_text("utf-8")
    assert '<td data-value="0.625">0.62</td>' in page and "chance that the source is the cause" in page


@EITHER_WAY
def test_a_picture_has_a_hollow_head_at_the_likelier_effect(written):
    ax = written(weighed(EDGES)).plot(Figure().subplots())
    at = {text.get_text(): np.array(text.get_position()) for text in ax.texts}
    assert at.keys() - set("abcdef") == {"0.75", "0.62", "0.88"}
    heads = [
        (min("abcdef", key=lambda name: np.hypot(*(at[name] - head.xy[0]))), head.get_facecolor() == (1, 1, 1, 1))
        for head in ax.patches
        if isinstance(head, Polygon)
    ]
    assert sorted(heads) == [("a", True), ("c", True), ("d", False), ("f", False)]
    assert at["b"][0] < at["0.75"][0] < at["a"][0] and at["e"][0] < at["0.88"][0] < at["d"][0]
    words = {text.get_text() for text in ax.get_legend().texts}
    assert {"hollow: open, leans this way", "direction from score", "numbers: probability of direction"} < words


@EITHER_WAY
def test_the_layout_gives_up_the_weakest_leaning_of_a_cycle(written):
    found = written(weighed({"ba": 0.6, "ac": 0.9, "cb": 0.8}))
    x = layout.summary(list("abc"), layout.records(list("abc"), found.evidence)).centres[:, 0]
    assert x[0] < x[2] < x[1]


def test_a_series_has_the_probability_beside_lag_0():
    rows = [("a", "b", "-->", 1, "time", 1), ("a", "b", "-->", 0, "rule", 0.9), ("b", "b", "-->", 1, "time", 1)]
    edges = pd.DataFrame(rows, columns=["source", "target", "kind", "lag", "basis", "direction_probability"])
    scene = layout.summary(list("ab"), layout.records(list("ab"), edges))
    assert [text for text, _ in scene.captions] == ["0 (0.90), 1"] and scene.texts[1] == "b\nown lag 1"
