"""Draw the overlap and the balance behind an effect, or its curve, with matplotlib."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kcipt_ci.effect.diagnostics import Curve, Overlap
from kcipt_ci.graph.labels import printable

_BLUE, _ORANGE, _GREY = "#0072b2", "#e69f00", "#7b8794"
_BALANCED = 0.1  # the standardised difference below which a covariate is commonly called balanced
_INCHES_PER_TERM, _LONGEST_LABEL = 0.2, 40


def draw(overlaps: Sequence[Overlap], curves: Sequence[Curve], new_figure: Callable[..., Any]) -> Any:
    """Return the first axes of a new figure, which has a row of two for each of the `overlaps`."""
    if not (overlaps or curves):
        raise ValueError("This effect has nothing to draw: it has no estimate, or no dose is within most rows' reach.")
    if curves:
        titles = list(dict.fromkeys(each.title for each in curves))
        figure = new_figure(figsize=(2 + 4 * len(titles), 3.8), layout="constrained")
        for ax, title in zip(figure.subplots(1, len(titles), squeeze=False)[0], titles, strict=True):
            _curves(ax, [each for each in curves if each.title == title])
    else:
        heights = [max(2.8, 1.2 + _INCHES_PER_TERM * len(each.terms)) for each in overlaps]
        figure = new_figure(figsize=(9.5, sum(heights)), layout="constrained")
        rows = figure.subplots(len(overlaps), 2, squeeze=False, height_ratios=heights)
        for (left, right), each in zip(rows, overlaps, strict=True):
            _propensities(left, each)
            _balance(right, each)
    for text in figure.findobj(lambda artist: hasattr(artist, "set_parse_math")):
        text.set(parse_math=text.get_text().startswith(r"$\mathdefault"), usetex=False)  # a name may hold dollar signs
    return figure.axes[0]


def _label(text: str) -> str:
    text, half = " ".join(printable(text).split()), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[-half:]}"


def _propensities(ax: Any, overlap: Overlap) -> None:
    edges = np.linspace(0, 1, len(overlap.shares[0]) + 1)
    steps = [
        ax.stairs(shares, edges, fill=True, alpha=0.55, color=colour)
        for shares, colour in zip(overlap.shares, (_BLUE, _ORANGE), strict=True)
    ]
    ax.set(xlim=(0, 1), xlabel=f"Probability of {_label(overlap.arms[0])}", ylabel="Share of the arm's rows")
    ax.set_title("Overlap" + f", {_label(overlap.group)}" * bool(overlap.group))
    _legend(ax, steps, overlap.arms)


def _balance(ax: Any, overlap: Overlap) -> None:
    ax.set_title("Balance")
    if not overlap.terms:
        ax.text(0.5, 0.5, "Nothing is adjusted for.", ha="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])
        return
    rows = range(len(overlap.terms))
    ax.axvspan(-_BALANCED, _BALANCED, color=_GREY, alpha=0.15, linewidth=0)
    ax.axvline(0, color=_GREY, linewidth=0.8)
    points = ax.plot(overlap.before, rows, "o", color=_GREY, fillstyle="none") + ax.plot(
        overlap.after, rows, "o", color=_BLUE
    )
    ax.set_yticks(rows, list(map(_label, overlap.terms)))
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Standardised difference of the arms' means")
    _legend(ax, points, ["As they came", "Weighted"])


def _curves(ax: Any, curves: Sequence[Curve]) -> None:
    lines = []
    for each in curves:
        lines += ax.plot(each.doses, each.means, "o-")
        ax.fill_between(each.doses, each.lows, each.highs, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
    ax.set(xlabel=_label(curves[0].treatment), ylabel=_label(curves[0].outcome))
    ax.set_title(f"{curves[0].title or 'The mean if every row had that dose'}, with 95% intervals", fontsize="medium")
    if curves[0].title:
        ax.axhline(curves[0].title.startswith("Ratio"), color=_GREY, linewidth=0.8)
        ax.locator_params("x", integer=True)
    if curves[0].group:
        _legend(ax, lines, [each.group for each in curves])


def _legend(ax: Any, artists: Sequence[Any], labels: Sequence[str]) -> None:
    """The space keeps matplotlib from dropping a label that starts with an underscore."""
    ax.legend(artists, [f" {_label(each)}" for each in labels], fontsize="small")
