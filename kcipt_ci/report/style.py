"""How an edge's evidence shows in a picture, and the legend that says so."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

INK = "#25313d"
# Okabe and Ito's blue and vermilion, which every common kind of colour blindness tells apart.
# Sign 0 is a link that turns or has no clear slope, or one at a group or at a category of three or more levels.
SIGNS = {1: ("#0072b2", "positive"), -1: ("#d55e00", "negative"), 0: ("#777777", "no clear sign")}
_MOST_Q = 0.05
_LEAST_FREQUENCY = 0.5
_NEEDS_NO_TEST = ("knowledge", "intervention")
_KINDS = {
    "-->": (">", "arrow: cause to effect"),
    "---": ("", "no arrow: direction open"),
}


class Stroke(NamedTuple):
    colour: str
    dashes: str
    width: float


BLANK = Stroke(INK, "-", 0.0)  # for an entry of the legend that is words alone


def _number(edge: Mapping[str, Any], column: str) -> float:
    """A result from an earlier release, or an edge that was never tested, lacks some evidence."""
    return np.nan if pd.isna(edge.get(column)) else float(edge[column])


def _width(strength: float) -> float:
    return 1.0 if np.isnan(strength) else 0.7 + 3.3 * strength


def _doubts(edge: Mapping[str, Any]) -> list[str]:
    rare = any(_number(edge, column) < _LEAST_FREQUENCY for column in edge if column.endswith("frequency"))
    doubts = {
        f"q > {_MOST_Q}": _number(edge, "qvalue") > _MOST_Q,
        "in under half of subsamples": rare,
        "no test judged it": "pvalue" in edge and pd.isna(edge["pvalue"]) and edge["basis"] not in _NEEDS_NO_TEST,
    }
    return [text for text, holds in doubts.items() if holds]


def levels(edges: list[dict[str, Any]]) -> dict[Hashable, str]:
    """Return the level that signs refer to, for each two-level category at which one of these edges has a sign."""
    return {
        edge[end]: level
        for edge in edges
        for end in ("source", "target")
        if abs(_number(edge, "sign")) == 1 and isinstance(level := edge.get(f"{end}_level"), str) and level
    }


def stroke(edge: Mapping[str, Any]) -> Stroke:
    sign = _number(edge, "sign")
    dashes = [["-", ":"], ["--", "-."]][edge["basis"] == "shape"][bool(_doubts(edge))]
    return Stroke(INK if np.isnan(sign) else SIGNS[int(sign)][0], dashes, _width(_number(edge, "strength")))


def legend(edges: list[dict[str, Any]]) -> list[tuple[str, Stroke, str]]:
    """Return a text, a stroke and a marker for each thing that these edges show."""
    plain, strokes, kinds = Stroke(INK, "-", 1.0), list(map(stroke, edges)), {edge["kind"] for edge in edges}
    entries = [(text, plain, marker) for kind, (marker, text) in _KINDS.items() if kind in kinds]
    if "<->" in kinds:
        entries.append(("↔ hidden common cause", BLANK, ""))
    if any("o" in kind for kind in kinds):
        entries.append(("circle: a tail or an arrowhead", plain, "o"))
    colours = {each.colour for each in strokes}
    entries += [(text, Stroke(colour, "-", 2.0), "") for colour, text in SIGNS.values() if colour in colours]
    if levels(edges):
        entries.append(("signs refer to the level after =", BLANK, ""))
    if not np.isnan([_number(edge, "strength") for edge in edges]).all():
        entries += [(f"strength {level}", Stroke(INK, "-", _width(level)), "") for level in (0.1, 0.5, 0.9)]
    doubts = " or ".join(sorted({doubt for edge in edges for doubt in _doubts(edge)}, reverse=True))
    styles = {"--": "direction from shape", ":": f"in doubt: {doubts}", "-.": f"from shape, in doubt: {doubts}"}
    used = {each.dashes for each in strokes}
    return entries + [(text, Stroke(INK, dashes, 1.4), "") for dashes, text in styles.items() if dashes in used]
