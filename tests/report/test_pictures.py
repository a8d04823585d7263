"""Pictures of made-up graphs: no search is needed to draw one."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from kcipt_ci.report import layout, plot


def made_up(nodes, edges, max_lag=0):
    """Every kind of mark, with cycles, isolated nodes, and labels of many widths."""
    rng = np.random.default_rng(nodes)
    names = ["long name " * rng.integers(4) + str(i) for i in range(nodes)]
    links = {}
    for lag in rng.integers(max_lag + 1, size=edges):
        a, b = rng.choice(nodes, 2, replace=bool(lag))
        links[(a, b, lag) if lag else frozenset((a, b))] = names[a], names[b], int(lag)
    kinds = rng.choice(["-->", "-->", "o->", "o-o", "<->"], len(links))
    rows = zip(links.values(), kinds, strict=True)
    return names, [{"source": a, "target": b, "lag": lag, "kind": kind, "basis": ""} for (a, b, lag), kind in rows]


def dense(path):
    return (path[:-1] + np.linspace(0, 1, 40)[:, None, None] * np.diff(path, axis=0)).reshape(-1, 2)


@pytest.mark.parametrize(
    ("nodes", "edges", "max_lag", "unrolled"),
    [(2, 0, 0, 0), (6, 40, 0, 0), (40, 55, 0, 0), (100, 130, 0, 0), (8, 30, 3, 0), (6, 25, 3, 1), (2, 0, 1, 1)],
)
def test_no_edge_meets_a_box_and_each_joins_its_own(nodes, edges, max_lag, unrolled):
    names, rows = made_up(nodes, edges, max_lag)
    scene = layout.unrolled(names, rows, range(1, max_lag + 1)) if unrolled else layout.summary(names, rows)
    centres, halves = scene.centres, scene.halves
    assert len(centres) == nodes * (1 + max_lag * unrolled)
    assert all(
        (abs(centres[a] - centres[b]) > halves[a] + halves[b]).any() for a, b in combinations(range(len(centres)), 2)
    )
    name = [" ".join(text.split("\nown lag")[0].split()) for text in scene.texts]
    drawn = set()
    for link in scene.links:
        assert not (abs(dense(link.path)[:, None] - centres) < halves - 0.01).all(2).any()
        (a,), (b,) = (np.flatnonzero((abs(end - centres) < halves + 0.01).all(1)) for end in link.path[[0, -1]])
        drawn.add((name[a], name[b], link.kind))
    shown = [row for row in rows if unrolled or row["source"] != row["target"]]
    assert drawn == {(row["source"], row["target"], row["kind"]) for row in shown}
    ends = np.reshape([link.path[[0, -1]] for link in scene.links], (-1, 2))
    assert len(np.unique(ends.round(), axis=0)) == len(ends), "two marks in one place"


def test_causes_stand_left_of_their_effects():
    names, rows = made_up(40, 55)
    rows = [row | {"kind": "-->"} for row in rows if row["source"] < row["target"]]
    assert {link.path[0, 0] < link.path[-1, 0] for link in layout.summary(names, rows).links} == {True}


def test_evidence_shows_and_the_legend_explains_it():
    edges = pd.DataFrame(
        {
            "source": list("abcde"),
            "target": list("bcdef"),
            "kind": "-->",
            "lag": 0,
            "basis": ["rule", "shape", "rule", "shape", "knowledge"],
            "sign": [1, -1, 0, 1, np.nan],
            "strength": [0.9, 0.5, 0.2, 0.1, np.nan],
            "qvalue": [0, 0, 0.2, 0, np.nan],
            "direction_frequency": [1, 1, 1, 0.1, 1],
        }
    )
    ax = plot.draw(list("abcdef"), edges, (), None, Figure)
    assert [line.get_linestyle() for line in ax.lines] == ["-", "--", ":", "-.", "-"]
    assert (np.diff([line.get_linewidth() for line in ax.lines[:4]]) < 0).all()
    legend = ax.get_legend()
    key = {text.get_text(): line.get_color() for text, line in zip(legend.texts, legend.get_lines(), strict=True)}
    colours = [line.get_color() for line in ax.lines]
    assert colours[:4] == [key[text] for text in ("positive", "negative", "not monotone", "positive")]
    assert len(set(colours)) == 4 and {"direction from shape", "strength 0.5"} < set(key)
    ax.figure.draw_without_rendering()
    box = legend.get_window_extent()
    assert ax.figure.bbox.count_contains(box.corners()) == 4
    assert not any(box.overlaps(patch.get_window_extent()) for patch in ax.patches)


def test_an_svg_is_valid_and_its_names_are_text():
    names = ["a\x01", "<b>&温度", 1, "1"]
    edges = pd.DataFrame([(1, "1", "-->", 0, "")], columns=["source", "target", "kind", "lag", "basis"])
    texts = set(ElementTree.fromstring(plot.render(names, edges, (), "svg")).itertext())
    assert {"a\\x01", "<b>&温度", "1 (int)", "1"} < texts
