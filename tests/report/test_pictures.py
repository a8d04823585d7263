"""Pictures of made-up graphs: no search is needed to draw one."""

from itertools import combinations, pairwise, permutations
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


def arrows(pairs, **more):
    return [{"source": a, "target": b, "kind": "-->", "lag": 0, "basis": ""} | more for a, b in pairs]


def crossings(scene):
    """Count how often one curve changes sides of another, as a reader would."""
    x = np.arange(*(corner[0] for corner in layout.bounds(scene)), 2.0)
    y = np.array([np.interp(x, *link.path.T, left=np.nan, right=np.nan) for link in scene.links])
    above = np.sign(y[:, None] - y)
    return (above[..., 1:] * above[..., :-1] < 0).sum() // 2


def shuffled(pairs, rng):
    names = sorted({name for pair in pairs for name in pair})
    return [names[i] for i in rng.permutation(len(names))], arrows(pairs[i] for i in rng.permutation(len(pairs)))


def test_trees_and_grids_are_drawn_without_a_crossing(rng):
    tree = [(int(rng.integers(child)), child) for child in range(1, 60)]
    grid = [((i, j), (i + di, j + 1 - di)) for i in range(5) for j in range(5) for di in (0, 1)]
    for pairs in (tree, [pair[::-1] for pair in tree], grid):
        assert crossings(layout.summary(*shuffled(pairs, rng))) == 0


def test_crossings_are_near_the_fewest_that_two_columns_allow(rng):
    def fewest(pairs):
        a, b = np.transpose(pairs)
        ranks = np.array(list(permutations(range(5))))
        left, right = (np.sign(ranks[:, end, None] - ranks[:, None, end]) for end in (a, b - 5))
        return (left[:, None] * right < 0).sum((2, 3)).min() // 2

    graphs = [[(i // 5, 5 + i % 5) for i in rng.choice(25, 12, replace=False).tolist()] for _ in range(12)]
    least = sum(map(fewest, graphs))
    assert 0 < least <= sum(crossings(layout.summary(*shuffled(pairs, rng))) for pairs in graphs) <= 1.1 * least


def test_a_late_cause_stands_next_to_its_effect():
    x = dict(zip("abcdz", layout.summary(list("abcdz"), arrows([*pairwise("abcd"), "zd"])).centres[:, 0], strict=True))
    assert x["a"] < x["b"] < x["c"] == x["z"] < x["d"]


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
