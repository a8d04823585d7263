"""Graphs as people write them: whatever changes a graph's meaning is honoured, or refused by name."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from kcipt_ci import KCIPTWarning, check, discover
from kcipt_ci.graph import diagram, given
from kcipt_ci.graph.edges import mirrored

NAMES = list("abcd")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def confounded(rng):
    z, t, y, m = rng.normal(size=(4, 300))
    return pd.DataFrame({"z": z, "t": z + t, "y": 2 * z + t + y, "m": 2 * z + t + y + m})


def read(graph, names=NAMES):
    """Return the edges like "a-->b", each from its earlier letter, and then the latent nodes."""
    reading = given.read(graph, names, "dag")
    edges = ((a, k, b, lag) if lag or str(a) < str(b) else (b, mirrored(k), a, lag) for a, b, k, lag in reading.edges)
    return " ".join(sorted({f"{a}{k}{b}{lag or ''}" for a, k, b, lag in edges}) + sorted(reading.latents))


def graphml(body, keys="", default="directed"):
    spaces = 'xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml"'
    return f'<graphml {spaces}>{keys}<graph edgedefault="{default}">{body}</graph></graphml>'


def gml(edge="", graph="directed 1", node=""):
    return f'graph [ {graph} node [ id 0 label "a" {node} ] node [ id 1 label "b" ] edge [ source 0 target 1 {edge} ] ]'


def key(name, part, default=""):
    return f'<key id="k" for="{part}" attr.name="{name}" attr.type="string">{default}</key>'


def attributed(kind=nx.DiGraph, node=(), **edge):
    graph = kind([("a", "b", edge)])
    graph.nodes["a"].update(node)
    return graph


AB = '<edge source="a" target="b"/>'
YED = (
    '<edge source="a" target="b"><data key="k"><y:ArcEdge><y:Arrows source="{}" target="{}"/></y:ArcEdge></data></edge>'
)
HONOURED = [
    # DOT
    ("digraph { a -> b; edge [dir=back]; b -> c; c -> d [dir=forward] }", "a-->b b<--c c-->d"),
    ("digraph { subgraph s { edge [dir=none] a -> b } b -> c subgraph s { c -> d } }", "a---b b-->c c---d"),
    ('digraph { edge [dir=back] { a -> b } c -> d [dir=""] }', "a<--b c-->d"),
    ("digraph { a -> subgraph s { b -> c edge [dir=both] } -> d }", "a-->b a-->c b-->c b-->d c-->d"),
    ("digraph { a, b:p -> {c, d} }", "a-->c a-->d b-->c b-->d"),
    ("digraph { a:p, b -> c:q:n [color=red; dir=both] }", "a<->c b<->c"),
    ("digraph { a -> b [style=invis] b -> c [color=transparent] c -> d [style=dashed] }", "c-->d"),
    (
        "digraph { a -> b [dir=both arrowtail=odot] b -> c [arrowtail=odot] c -> d [arrowhead=none] }",
        "ao->b b-->c c---d",
    ),
    ("graph { a -- b [dir=forward arrowhead=vee] b -- c [arrowhead=normal] }", "a-->b b---c"),
    ("strict digraph { a -> b; a -> b [dir=back] }", "a<--b"),
    ("digraph { a -> b [key=0]; a -> b [key=0 dir=back] }", "a<--b"),
    ('/* c -> d */ DiGraph "g" { // b -> c\n# b -> d\n <a> -> "b" [label="a <-> b; #"] }', "a-->b"),
    ('digraph { 0 [label="b"] 1 [label=<<i>a</i>>] -1 [name=c] 0 -> 1 -> -1 }', "a-->c a<--b"),
    ('digraph { node [label="\\N"] a [label="Age"] a -> b }', "a-->b"),
    ('digraph { 0 [label="a(t-2)"] 0 -> b -> c }', "a-->b2 b-->c"),
    ('digraph { a -> b [lag=1] b -> c [lag=0 kind="---"] }', "a-->b1 b---c"),
    ('digraph { u [label="Unobserved Confounders", observed="no"] v [latent=false] u -> a }', "a<--u u"),
    ("digraph { a; node [observed=no]; u -> a; v [l] }", "a<--u u v"),
    # dagitty, whose own digraph has edges that DOT lacks
    ("digraph { a <- b -> c <-> d }", "a<--b b-->c c<->d"),
    ("digraph { node [shape=box] a -> b -- c }", "a-->b b---c"),
    ("dag { u [l] v [unobserved=true] a [exposure] b [o] a -> b [beta=.5] }", "a-->b u v"),
    ("a -> b, b -> {c, d}", "a-->b b-->c b-->d"),
    ("pag { a <-@ b @-@ c }", "a<-ob bo-oc"),
    ('dag { x [label="a"] x -> b }', "a-->b"),
    # GML
    (gml(), "a-->b"),
    (gml(graph=""), "a---b"),
    (gml('kind "<->" lag 2', node='observed "no"'), "a<->b2 a"),
    (gml("directed 0"), "a---b"),
    ('Creator "yFiles" Version 2.2 ' + gml('graphics [ sourceArrow "standard" ]'), "a<--b"),
    (gml('graphics [ arrow "both" ]'), "a<->b"),
    ('graph[directed 1 node[id "a" label "Age"] node[id 0 name "b"] edge[source "a" target 0]]', "a-->b"),
    # GraphML
    (graphml(AB + '<edge source="b" target="c" directed="false"/>'), "a-->b b---c"),
    (graphml(AB + '<edge source="c" target="b" directed="true"/>', default="undirected"), "a---b b<--c"),
    (
        graphml('<node id="n0"><data key="k">a</data></node><edge source="n0" target="b"/>', key("name", "node")),
        "a-->b",
    ),
    (graphml('<node id="a"/>' + AB, key("observed", "node", "<default>no</default>")), "a-->b a b"),
    (graphml(AB, key("kind", "all", "<default>&lt;-></default>")), "a<->b"),
    (graphml(YED.format("standard", "none"), '<key id="k" for="edge" yfiles.type="edgegraphics"/>'), "a<--b"),
    # Objects
    (attributed(node={"observed": "no", "s": 20}, dir='"back"'), "a<--b a"),
    (attributed(node={"latent": False}, type="bidirected"), "a<->b"),
    (attributed(style="invis"), ""),
    (pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "style": ["invis", None]}), "b-->c"),
    (nx.DiGraph([("a", "b")], edge={"dir": "back"}), "a<--b"),
    (pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "Type": ["Undirected", None]}), "a---b b-->c"),
]
REFUSED = [
    ("dag { s [selected] a -> s }", "'s' as selected"),
    ("dag { b [s] a -> b }", "'b' as selected"),
    ("digraph { s [selected=true] a -> s }", "'s' as selected"),
    (gml(node="selected 1"), "'a' as selected"),
    (attributed(node={"selected": True}), "'a' as selected"),
    ("dag { s [adjusted] a -> s }", "not among the variables"),
    ("dag { s [adjusted,latent] a -> s }", "'s' as adjusted"),
    ("dag { u [latent=false] u -> a }", "latent=false"),
    ("dag { node [latent] u -> a }", "no defaults"),
    ("dag { a -> b [latent] }", "on an edge"),
    ("dag { a -> b [dir=back] }", "has dir"),
    ("digraph { edge [dir=back] a -> b <-> c }", "has dir"),
    ("dag { a -> b [style=invis] }", "style=invis"),
    ("dag { a -> b  b -> a }", "cycle"),
    ("a -> b, c", "comma"),
    ("a, b -> c", "comma"),
    ("dag { a -> b } dag { b -> c }", "one graph"),
    ("dag { a [format_version=3] }", "newer kcipt_ci"),
    ("digraph { a -> b } digraph { b -> c }", "one graph"),
    ("digraph { a -> b } b -> c }", "one graph"),
    ("digraph {\n a -> b\n b -> [ }", "not valid DOT, at line 3"),
    ("digraph { a -> b [dir=backward] }", "dir='backward'"),
    ("digraph { a -> b [arrowhead=inv] }", "arrowhead='inv'"),
    ('digraph { a -> b [kind="-->" dir=back] }', "by its kind and '<--'"),
    ("digraph { subgraph cluster_0 { b c } a -> b [lhead=cluster_0] }", "lhead"),
    ("digraph { p [style=invis] a -> p -> {b c} }", "invisible node 'p'"),
    ("digraph { a [label=b] a -> c }", "by its label, 'b'"),
    ("digraph { 0 [label=a] 1 [label=a] 0 -> b -> 1 }", "both stand for 'a'"),
    ("digraph { u [observed=partly] u -> a }", "observed='partly'"),
    ('digraph { "a(t-1)" -> b [lag=2] }', "lag='2'"),
    (gml('kind "-->"', graph=""), "directed 1"),
    (attributed(nx.Graph, lag=1), "undirected graph"),
    (gml().replace('"b"', '"a"'), "same label"),
    (gml() + gml(), "more than one graph"),
    (gml()[:-1], "not GML"),
    (graphml(AB + '</graph><graph edgedefault="directed">'), "several graphs"),
    (graphml(f'<node id="c"><graph edgedefault="directed">{AB}</graph></node>'), "several graphs"),
    (graphml(AB)[:-1], "not valid GraphML"),
    (graphml(YED.format("none", "diamond"), '<key id="k" for="edge" yfiles.type="edgegraphics"/>'), "'diamond'"),
    ("a causes b", "no known format"),
    ("a E @1,2\nb O @2,3\n\na b" * 500, "source and target|no known format"),
    ("", "no known format"),
]


@pytest.mark.parametrize(("graph", "expected"), HONOURED, ids=range(len(HONOURED)))
def test_what_changes_the_meaning_is_honoured(graph, expected):
    assert read(graph) == expected
    if isinstance(graph, str):
        for name in ("model.txt", "model.dot", "model"):
            Path(name).write_text(graph, "utf-8-sig")
            assert read(name) == read(Path(name)) == expected


@pytest.mark.parametrize(("graph", "message"), REFUSED, ids=range(len(REFUSED)))
def test_the_rest_is_refused_by_name(graph, message, capsys):
    with pytest.raises(ValueError, match=f"(?s)^dag.*({message})"):
        diagram.read(graph, NAMES, (), None, None)
    assert not capsys.readouterr().out


def test_the_numbers_of_gml_are_not_taken_for_numbered_columns():
    assert read("\n".join(nx.generate_gml(nx.DiGraph([(2, 0), (0, 1)]))), [0, 1, 2]) == "0-->1 0<--2"


def test_a_file_that_is_missing_or_unreadable():
    Path("latin.txt").write_bytes('dag { "é" -> a }'.encode("latin-1"))
    Path("notes.txt").write_text("Nothing yet")
    for name, error, message in [
        ("g.dot", FileNotFoundError, "no file 'g.dot'"),
        (Path("g"), FileNotFoundError, "'g'"),
        ("latin.txt", ValueError, "not text in UTF-8"),
        ("notes.txt", ValueError, "no known format"),
    ]:
        with pytest.raises(error, match=message):
            read(name)


def test_graphml_names_its_own_encoding():
    nx.write_graphml(nx.DiGraph([("a", "é")]), "g.graphml", encoding="utf-16")
    assert read("g.graphml", ["a", "é"]) == "a-->é"


@pytest.mark.parametrize("suffix", ["csv", "graphml", "dot", "dagitty", "json"])
def test_check_and_compare_read_what_was_saved_under_any_name(suffix, fork):
    (found := discover(fork)).save(f"g.{suffix}")
    path = Path(f"g.{suffix}").rename("g.txt")
    assert check(fork, path, alpha=0.001).tests.equals(check(fork, found, alpha=0.001).tests)
    assert found.compare(path).shd == 0


def test_a_mag_with_an_undirected_edge_gives_no_effect(confounded):
    checked = check(confounded, "mag { z -- t -> y -> m  z -> y }", alpha=0.001)
    with pytest.warns(KCIPTWarning, match="rows were selected"):
        assert checked.holds and np.isnan(checked.effect("y", "m").estimate)


def test_an_adjusted_node_is_included_unless_it_is_excluded(confounded):
    checked = check(confounded, "dag { z [adjusted] z -> t -> y -> m  z -> y }", alpha=0.001)
    assert checked.adjustment_set("y", "m") == ["z"] and checked.adjustment_set("y", "m", exclude="z") == []
    assert checked.adjustment_set("z", "y") == []
    checked = check(confounded, "dag { y [a] z -> t -> y -> m  z -> y }", alpha=0.001)
    with pytest.warns(KCIPTWarning, match="marks 'y' as adjusted"):
        assert np.isnan(checked.effect("t", "m").estimate)
    with pytest.raises(ValueError, match=r"time series.*include="):
        check(confounded, 'dag { z [adjusted] "z(t-1)" -> t }')
