"""The dependence behind an edge, as a small SVG. A report has hundreds, for which matplotlib would take minutes."""

import html
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import LEAST_ROWS, some_rows
from kcipt_ci.graph.labels import printable
from kcipt_ci.report.layout import FONT, text_width

Column = tuple[Array, bool]  # values, and whether they are category codes
Levels = Mapping[int, str]  # the name of each code, in the order in which to show them

_MOST_POINTS = 400
_MOST_FITTED = 20_000  # rows
_MOST_BINS = 12
_LEFT, _WIDTH, _TOP, _HEIGHT = 54, 190, 6, 140
_LONGEST_NAME = 90  # a level's name is cut to this width, so that it does not crowd out the plot
_LINE = 1.15 * FONT
_SLANT = 0.71  # the sine and cosine of 45°


class _Axis(NamedTuple):
    """An axis, with the `places` of the points and labels on it from 0 to 1.

    A numeric axis has a label at each end, and `room` is 0. A categorical one has a label for each level, and `room` is
    the distance between them.
    """

    places: Array
    labels: list[tuple[float, str]]
    room: float = 0.0


def adjusted(x: Column, y: Column, others: Sequence[Column]) -> tuple[Column, Column] | None:
    """Return x and y less additive fits on the others: an added-variable plot. Categories are left as they are."""
    rows = np.flatnonzero(np.isfinite([values for values, _ in (x, y, *others)]).all(0))
    rows = rows[some_rows(len(rows), _MOST_FITTED)]
    if y[1] or not others or len(rows) < LEAST_ROWS:
        return None
    terms = [np.ones(len(rows))]
    for values, categorical in others:
        z = values[rows]
        if categorical:
            terms += [z == level for level in np.unique(z)]
        else:
            centred = z - np.median(z)
            terms += [centred / (np.abs(centred).max() or 1)]
            terms += [np.cos(k * np.pi * rankdata(z) / len(z)) for k in range(1, 5)]
    if len(rows) < 3 * len(terms):
        return None
    design, both = np.column_stack(terms), np.c_[x[0][rows], y[0][rows]]
    left = both - design @ np.linalg.lstsq(design, both, rcond=None)[0]
    return (both[:, 0] if x[1] else left[:, 0], x[1]), (left[:, 1], False)


def svg(x: Column, y: Column, x_levels: Levels | None = None, y_levels: Levels | None = None) -> str:
    """Draw a sample of the rows, and y's mean in bins of x over all of them."""
    complete = np.isfinite(x[0]) & np.isfinite(y[0])
    if not complete.any():
        return "<p>No row has both.</p>"
    across, up = _axis(x[0][complete], x[1], x_levels), _axis(y[0][complete], y[1], y_levels)
    u, v = _LEFT + _WIDTH * across.places, _TOP + _HEIGHT * (1 - up.places)
    shown = some_rows(len(u), _MOST_POINTS)
    spread = np.minimum(0.04, 0.3 * np.array([[across.room], [up.room]])) * [[_WIDTH], [_HEIGHT]]
    jitter = np.random.default_rng(0).uniform(-1, 1, (2, len(shown))) * spread
    points = "".join(f"M{a:.0f} {b:.0f}h.1" for a, b in zip(u[shown] + jitter[0], v[shown] + jitter[1], strict=True))
    count = int(np.clip(len(u) // 25, 2, _MOST_BINS))
    bins = u if across.room else np.floor((rankdata(x[0][complete]) - 1) * count / len(u))
    means = [f"{u[bins == each].mean():.1f} {v[bins == each].mean():.1f}" for each in np.unique(bins)]
    half = min(8, 0.45 * _WIDTH * across.room)
    trend = "".join(f"M{mean}m{-half:.1f} 0h{2 * half:.1f}" for mean in means) if half else "M" + "L".join(means)
    (below, left_below, bottom), (beside, left_beside) = _labels_below(across), _labels_beside(up)
    left = min(0, left_below, left_beside)
    return (
        f'<svg viewBox="{left:.0f} 0 {250 - left:.0f} {bottom:.0f}" role="img" aria-label="scatter plot">'
        f'<rect x="{_LEFT}" y="{_TOP}" width="{_WIDTH}" height="{_HEIGHT}"/><path class="points" d="{points}"/>'
        + ("" if y[1] else f'<path class="trend" d="{trend}"/>')
        + f"{below}{beside}</svg>"
    )


def _axis(values: Array, categorical: bool, levels: Levels | None) -> _Axis:
    """Place the values on an axis. Numbers are clipped at extreme quantiles, so that outliers do not squash the rest.

    An ordinal variable is shown by its `levels` too, unless its values are residuals and so no longer codes.
    """
    if categorical and not levels:
        levels = dict.fromkeys(map(int, np.unique(values)), "")
    if levels and np.isin(values, list(levels)).all():
        middles, places = (np.arange(len(levels)) + 0.5) / len(levels), np.zeros(max(levels) + 1)
        places[list(levels)] = middles
        return _Axis(places[values.astype(int)], list(zip(middles, levels.values(), strict=True)), 1 / len(levels))
    low, high = np.quantile(values, [0.002, 0.998], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    return _Axis(np.clip((values - low) / ((high - low) or 1), 0, 1), [(0, f"{low:.4g}"), (1, f"{high:.4g}")])


def _labels_below(axis: _Axis) -> tuple[str, float, float]:
    """Return the labels, and how far left and down they reach. Names slant if they do not fit side by side."""
    y, room = _TOP + _HEIGHT + 14, _WIDTH * axis.room
    labels = [(_LEFT + _WIDTH * place, name) for place, name in axis.labels]
    if all(_width(name) <= room for _, name in labels) or not room:
        anchors = ["middle"] * len(labels) if room else ["start", "end"]
        return "".join(_text(x, y, name, anchor) for (x, name), anchor in zip(labels, anchors, strict=True)), 0, y + 6
    labels = labels[:: int(np.ceil(FONT / _SLANT / room))]
    texts = "".join(_text(x, y - 4, name, "end", slanted=True) for x, name in labels)
    left = min(x - _SLANT * (_width(name) + FONT) for x, name in labels)
    return texts, left, y + 6 + _SLANT * max(_width(name) for _, name in labels)


def _labels_beside(axis: _Axis) -> tuple[str, float]:
    """Return the labels, and how far left they reach."""
    labels = axis.labels[:: int(np.ceil(_LINE / (_HEIGHT * (axis.room or 1))))]
    heights = np.clip([_HEIGHT * (1 - place) + 3.5 for place, _ in labels], 9 * (not axis.room), _HEIGHT)
    texts = "".join(_text(_LEFT - 4, _TOP + y, name, "end") for y, (_, name) in zip(heights, labels, strict=True))
    return texts, _LEFT - 4 - max(_width(name) for _, name in labels) if axis.room else 0


def _cut(name: str) -> str:
    text = " ".join(printable(name).split())
    if text_width(text) <= _LONGEST_NAME:
        return text
    cuts = (f"{text[:kept]}…{text[-kept:]}" for kept in range(10, 0, -1))  # names often differ only at their ends
    return next(cut for cut in cuts if text_width(cut) <= _LONGEST_NAME)


def _width(name: str) -> float:
    return text_width(_cut(name))


def _text(x: float, y: float, name: str, anchor: str, slanted: bool = False) -> str:
    """A name that was cut shows whole under the pointer."""
    turn = f' transform="rotate(-45 {x:.0f} {y:.0f})"' * slanted
    title = f"<title>{html.escape(printable(name))}</title>" * (_cut(name) != name)
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{turn}>{html.escape(_cut(name))}{title}</text>'
