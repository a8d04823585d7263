"""Pictures of made-up graphs: no search is needed to draw one."""

import os
import pickle
import subprocess
import sys
from itertools import combinations, pairwise, permutations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from kcipt_ci.report import layout, plot
from tests.helpers import made_up_record

# With no dtype, pandas infers one for the edges' ends, and may turn None into NaN or NaT.
ODD_NAMES = [
    (["a", None, "b"], None),
    ([1, None, 2], None),
    (["a", float("nan"), 2.5], None),
    ([pd.Timestamp("2020-01-01"), None, pd.Timestamp("2021-01-01")], None),
    ([("a", 1), ("a", float("nan")), ("a", None)], None),
    ([None, float("nan"), "a"], object),
    ([pd.NA, pd.NaT, "a"], object),
]


def draw(names, edges, lags, *more):
    return plot.draw(made_up_record(names, edges, lags), bool(lags), *more)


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
    ax = draw(list("abcdef"), edges, (), None, Figure)
    assert [line.get_linestyle() for line in ax.lines] == ["-", "--", ":", "-.", "-"]
    assert (np.diff([line.get_linewidth() for line in ax.lines[:4]]) < 0).all()
    legend = ax.get_legend()
    key = {text.get_text(): line.get_color() for text, line in zip(legend.texts, legend.get_lines(), strict=True)}
    colours = [line.get_color() for line in ax.lines]
    assert colours[:4] == [key[text] for text in ("positive", "negative", "no clear sign", "positive")]
    assert len(set(colours)) == 4 and {"direction from shape", "strength 0.5"} < set(key)
    ax.figure.draw_without_rendering()
    box = legend.get_window_extent()
    assert ax.figure.bbox.count_contains(box.corners()) == 4
    assert not any(box.overlaps(patch.get_window_extent()) for patch in ax.patches)


def test_an_svg_is_valid_and_its_names_are_text():
    names = ["a\x01", "<b>&温度", 1, "1"]
    edges = pd.DataFrame([(1, "1", "-->", 0, "")], columns=["source", "target", "kind", "lag", "basis"])
    texts = set(ElementTree.fromstring(plot.render(made_up_record(names, edges), False, "svg")).itertext())
    assert {"a\\x01", "<b>&温度", "1 (int)", "1"} < texts


def words(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def assert_all_fits(ax):
    """Each text lies in its box, and the legend lies in the axes and clear of the boxes."""
    ax.figure.figure.draw_without_rendering()
    boxes = [patch.get_window_extent() for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    for box, text in zip(boxes, ax.texts, strict=False):
        assert box.count_contains(text.get_window_extent().corners()) == 4
    legend = ax.get_legend().get_window_extent()
    assert ax.bbox.count_contains(legend.corners()) == 4 and not legend.count_overlaps(boxes)


@pytest.mark.parametrize("engine", [None, "constrained"])
@pytest.mark.parametrize("depth", [1, 2])
def test_a_subfigure_is_drawn_in_like_a_figure_of_its_size(depth, engine):
    names, edges = ["a long cause", "b", "c"], pd.DataFrame(arrows([("a long cause", "b"), "bc"]))
    part = Figure(figsize=(3 * 2**depth, 2), dpi=150, layout=engine)
    for _ in range(depth):
        part = part.subfigures(1, 2)[1]
    ax = draw(names, edges, (), part.subplots())
    alone = draw(names, edges, (), Figure(figsize=(3, 2)).subplots())
    assert ax.texts[0].get_size() == pytest.approx(alone.texts[0].get_size())
    assert_all_fits(ax)


@pytest.mark.parametrize(
    ("basis", "dashes"), [("knowledge", "-"), ("intervention", "-"), ("", ":"), ("collider", ":"), ("shape", "-.")]
)
def test_an_edge_that_no_test_judged_is_unsure(basis, dashes):
    edges = pd.DataFrame(arrows(["ab"], pvalue=np.nan, basis=basis) + arrows(["bc"], pvalue=0.001))
    ax = draw(list("abc"), edges, (), None, Figure)
    assert [line.get_linestyle() for line in ax.lines] == [dashes, "-"]
    assert any(text.endswith("unsure: no test judged it") for text in words(ax)) == (dashes != "-")
    assert_all_fits(ax)


@pytest.mark.parametrize("lags", [(), (1,)])
@pytest.mark.parametrize("level", ["Yes", r"$\nosuch$ & <b>", "WHO grade " * 12 + "IV"])
def test_a_box_names_the_level_that_signs_refer_to(level, lags):
    rows = arrows(["ab"], sign=1, source_level=level, target_level="")
    rows += arrows(["bc"], sign=-1, source_level="", target_level="dead")
    rows += arrows(["bd"], sign=0, source_level="", target_level="unsigned") + arrows(["ad"])
    ax = draw(list("abcd"), pd.DataFrame(rows), lags, None, Figure)
    assert {f"a = {level}", "b", "c = dead", "d"} <= {" ".join(text.get_text().split()) for text in ax.texts}
    assert "signs refer to the level after =" in words(ax)
    assert_all_fits(ax)
    blank = pd.DataFrame(rows).assign(source_level="", target_level="")
    assert "signs refer to the level after =" not in words(draw(list("abcd"), blank, lags, None, Figure))


@pytest.mark.parametrize("lags", [(), (1,)])
@pytest.mark.parametrize(("names", "dtype"), ODD_NAMES, ids=str)
def test_odd_names_keep_their_edges(names, lags, dtype):
    edges = pd.DataFrame(arrows(pairwise(pickle.loads(pickle.dumps(names)))), dtype=dtype)  # a NaN becomes another
    ax = draw(names, edges, lags, None, Figure)
    boxes = sorted((text for text in ax.texts if text.get_text()[:1] != "t"), key=lambda text: text.get_position())
    assert {text.get_text() for text in boxes} == set(map(str, names)) and len(ax.lines) == 2 * (1 + len(lags))
    assert lags or [text.get_text() for text in boxes] == list(map(str, names))


def test_a_missing_name_s_own_lag_is_no_edge_for_the_legend():
    edges = pd.DataFrame(arrows([(np.nan, np.nan)], lag=1, sign=1))
    ax = draw([np.nan], edges, (), None, Figure)
    assert [text.get_text() for text in ax.texts] == ["nan\nown lag 1"] and ax.get_legend() is None


def test_an_edge_added_by_hand_needs_no_evidence_and_no_lag():
    edges = pd.DataFrame([*arrows(["ab"], lag=2, pvalue=0.01, sign=1), {"source": "b", "target": "c", "kind": "-->"}])
    ax = draw(list("abc"), edges, (), None, Figure)
    assert [text.get_text() for text in ax.texts] == ["a", "b", "c", "2", "0"]
    assert [line.get_linestyle() for line in ax.lines] == ["-", ":"]


SAVES = """
import sys
import numpy as np
import pandas as pd
from kcipt_ci import discover

a, b, c, d = np.random.default_rng(2).normal(size=(4, 200))
table = pd.DataFrame({"rain": a, "sun": b, "crop": a + b + c, "price": a + b + c + d, "wet": np.where(a > 0, "y", "n")})
found = discover(table, max_depth=1, forbidden={("price", "rain"), ("price", "sun"), ("crop", "sun")})
for name in ("first", "second"):
    for suffix in ("png", "svg", "pdf", "html"):
        found.save(f"{sys.argv[1]}/{name}.{suffix}")
"""


def test_every_save_gives_the_same_bytes(tmp_path):
    for seed in "12":
        (tmp_path / seed).mkdir()
        changed = {"PYTHONHASHSEED": seed, "SOURCE_DATE_EPOCH": seed + "0" * 9}  # matplotlib takes that for the time
        subprocess.run([sys.executable, "-c", SAVES, tmp_path / seed], env=os.environ | changed, check=True)
    for suffix in ("png", "svg", "pdf", "html"):
        saved = [path.read_bytes() for path in tmp_path.glob(f"*/*.{suffix}")]
        assert (len(saved), len(set(saved))) == (4, 1), suffix


def test_series_have_one_arrow_for_each_pair_and_keep_the_tables_order():
    edges = pd.DataFrame({"source": "z", "target": "a", "kind": "-->", "lag": [1, 2, 4], "basis": "time"})
    record = made_up_record(["z", "m", "a"], edges.assign(sign=[1, -1, 1], strength=[0.2, 0.6, 0.1]), range(1, 5))
    ax = plot.draw(record, False, None, Figure)
    assert len(ax.lines) == 1 and "1+, 2−, 4+" in [text.get_text() for text in ax.texts]
    heights = {text.get_text(): text.get_position()[1] for text in plot.draw(record, True, None, Figure).texts}
    assert heights["z"] > heights["m"] > heights["a"]
