"""The options of `plot` for a paper's figure."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from kcipt_ci import discover
from kcipt_ci.report import layout, style
from tests.helpers import perfect
from tests.report.test_pictures import dense, made_up


def boxes(found, **options):
    """Return each box's place and fill by its text, and the legend's words."""
    ax = found.plot(Figure().subplots(), **options)
    fills = [to_hex(patch.get_facecolor()) for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    drawn = {text.get_text(): (text.get_position()[0], fill) for text, fill in zip(ax.texts, fills, strict=False)}
    return drawn, [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(("nodes", "edges", "max_lag"), [(2, 0, 0), (5, 1, 0), (6, 40, 0), (25, 35, 0), (8, 20, 2)])
@pytest.mark.parametrize("count", [1, 3])
def test_each_tier_has_one_column_and_no_edge_meets_a_box(nodes, edges, max_lag, count):
    """The made-up edges run against the tiers too, and some variables have no tier."""
    names, rows = made_up(nodes, edges, max_lag)
    tiers = [tier for k in range(count) if (tier := names[k :: count + 1 - (nodes == 2)])]
    scene = layout.summary(names, rows, tiers=tiers)
    centres, halves = scene.centres, scene.halves
    x = {names[owner]: centre[0] for owner, centre in zip(scene.owners, centres, strict=True)}
    assert len(x) == nodes and all(len({x[name] for name in tier}) == 1 for tier in tiers)
    assert (np.diff([x[tier[0]] for tier in tiers]) > 0).all()
    assert all((abs(centres[a] - centres[b]) > halves[a] + halves[b]).any() for a, b in combinations(range(nodes), 2))
    drawn = set()
    for link in scene.links:
        assert not (abs(dense(link.path)[:, None] - centres) < halves - 0.01).all(2).any()
        (a,), (b,) = (np.flatnonzero((abs(end - centres) < halves + 0.01).all(1)) for end in link.path[[0, -1]])
        drawn.add((names[scene.owners[a]], names[scene.owners[b]], link.kind))
    assert drawn == {(row["source"], row["target"], row["kind"]) for row in rows if row["source"] != row["target"]}


def test_the_tiers_of_the_search(fork):
    drawn, _ = boxes(discover(fork, tiers=[["a", "b"], ["c", "d"]]), tiers=True)
    assert drawn["a"][0] == drawn["b"][0] < drawn["c"][0] == drawn["d"][0]
    with pytest.raises(ValueError, match="tiers=True needs a search with tiers"):
        boxes(discover(fork), tiers=True)


def test_labels_a_part_and_the_marks():
    found = perfect("ix zx zy xy yw wv")
    assert boxes(found, around="w", labels={"w": "$5\nwage"})[0].keys() == {"y", "$5\nwage", "v"}
    drawn, legend = boxes(found, around="v", treatment="x", outcome="y")
    fills = {role: fill for role, (fill, _) in style.ROLES.items()}
    assert [drawn[name][1] for name in "xyz"] == list(fills.values()) and drawn["w"][1] not in fills.values()
    assert drawn["i"][1] == fills["adjusted"] and legend[:3] == ["treatment", "outcome", "adjusted for"]
    drawn, _ = boxes(found, around="v", treatment="x", outcome="y", adjusted=["z"])
    assert "i" not in drawn and drawn["z"][1] == fills["adjusted"]
    for option in ("around", "treatment", "tiers"):
        with pytest.raises(ValueError, match=f"{option}: there is no column 'q'"):
            boxes(found, **{option: "q"})
