"""How an edge's evidence shows in a picture, and the legend that says so."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from kcipt_ci.graph.edges import direction
from kcipt_ci.graph.labels import probability
from kcipt_ci.record.doubts import figure, weaknesses

INK = "#25313d"
# Okabe and Ito's blue and vermilion, which every common kind of colour blindness tells apart.
# Sign 0 is for a link that is not monotonic or has no clear slope, or that ends at a group or at a category of three or
# more levels.
SIGNS = {1: ("#0072b2", "positive"), -1: ("#d55e00", "negative"), 0: ("#777777", "no clear sign")}
ROLES = {  # the fill of a box, and the legend's words for it
    "treatment": ("#f7e98e", "treatment"),
    "outcome": ("#9fdcc8", "outcome"),
    "adjusted": ("#e3c5d7", "adjusted for"),
}
_FITTED = ("shape", "score", "pattern")  # the bases that assume more than independences do


class Stroke(NamedTuple):
    colour: str
    dashes: str
    width: float


class Entry(NamedTuple):
    """An entry of the legend. Without a stroke it is words alone."""

    text: str
    stroke: Stroke = Stroke(INK, "-", 0.0)
    marker: str = ""
    hollow: bool = False


def _width(strength: float) -> float:
    return 1.0 if np.isnan(strength) else 0.7 + 3.3 * strength


def cautions(edge: Mapping[str, Any]) -> list[str]:
    return weaknesses(edge) + ["in doubt, see the warnings"] * bool(edge.get("doubt"))


def levels(edges: list[dict[str, Any]]) -> dict[Hashable, str]:
    """Return the level that signs refer to, for each two-level category at which one of these edges has a sign."""
    return {
        edge[end]: level
        for edge in edges
        for end in ("source", "target")
        if abs(figure(edge, "sign")) == 1 and isinstance(level := edge.get(f"{end}_level"), str) and level
    }


def probability_text(edge: Mapping[Any, Any]) -> str:
    """Return the probability of an arrow or a leaning. It is blank if it is unknown, or if the arrow is certain."""
    way, chance, is_open = direction(edge)
    certain = chance == 1 and not is_open and edge.get("basis") in ("knowledge", "time")
    return "" if not way or np.isnan(chance) or certain else probability(min(chance, 0.999))  # data give no certainty


def sign_text(edge: Mapping[str, Any]) -> str:
    return {1.0: "+", -1.0: "−"}.get(figure(edge, "sign"), "")


def stroke(edge: Mapping[str, Any]) -> Stroke:
    sign = figure(edge, "sign")
    dashes = [["-", ":"], ["--", "-."]][edge["basis"] in _FITTED][bool(cautions(edge))]
    return Stroke(INK if np.isnan(sign) else SIGNS[int(sign)][0], dashes, _width(figure(edge, "strength")))


def legend(edges: list[dict[str, Any]]) -> list[Entry]:
    """Return an entry for each thing that these edges show."""
    plain, strokes, kinds = Stroke(INK, "-", 1.0), list(map(stroke, edges)), {edge["kind"] for edge in edges}
    leanings = {direction(edge).leans for edge in edges if edge["kind"] == "---"}
    entries = [Entry("arrow: cause to effect", plain, ">")] * ("-->" in kinds)
    entries += [Entry("hollow: open, leans this way", plain, ">", hollow=True)] * (True in leanings)
    entries += [Entry("no arrow: direction open", plain)] * (False in leanings)
    if "<->" in kinds:
        entries.append(Entry("↔ hidden common cause"))
    if any("o" in kind for kind in kinds):
        entries.append(Entry("circle: a tail or an arrowhead", plain, "o", hollow=True))
    colours = {each.colour for each in strokes}
    entries += [Entry(text, Stroke(colour, "-", 2.0)) for colour, text in SIGNS.values() if colour in colours]
    if levels(edges):
        entries.append(Entry("signs refer to the level after ="))
    if not np.isnan([figure(edge, "strength") for edge in edges]).all():
        entries += [Entry(f"strength {level}", Stroke(INK, "-", _width(level))) for level in (0.1, 0.5, 0.9)]
    why = " or ".join(sorted({each for edge in edges for each in cautions(edge)}, reverse=True))
    fitted = " or ".join(basis for basis in _FITTED if any(edge["basis"] == basis for edge in edges))
    styles = {"--": f"direction from {fitted}", ":": f"unsure: {why}", "-.": f"from {fitted}, unsure: {why}"}
    used = {each.dashes for each in strokes}
    return entries + [Entry(text, Stroke(INK, dashes, 1.4)) for dashes, text in styles.items() if dashes in used]
