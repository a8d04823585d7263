"""Draw a graph with matplotlib alone."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyBboxPatch, Polygon

from kcipt_ci._utils.types import Array
from kcipt_ci.graph.marks import ARROW, CIRCLE, Mark, marks_of
from kcipt_ci.report import layout

_INK, _FILL = "#25313d", "#e8f0f8"
_MARK = 8.0  # points
_MARGIN = 16.0
_MOST_INCHES = 30.0


def save(names: list[Any], edges: pd.DataFrame, path: Path) -> None:
    draw(names, edges, (), None, Figure).figure.savefig(path, dpi=130)


def draw(
    names: list[Any], edges: pd.DataFrame, lags: Sequence[int], ax: Any, new_figure: Callable[..., Any] = pyplot.figure
) -> Any:
    """Draw the summary graph, or with `lags` the graph unrolled in time."""
    scene = layout.unrolled(names, edges, lags) if lags else layout.summary(names, edges)
    paths = list(layout.curves(scene))
    if any(link[-1] for link in scene.links):
        below = (scene.centres - scene.halves)[:, 1].min() - 2 * _MARGIN
        scene.headings.append(("dashed: direction from shape", np.array([scene.centres[:, 0].mean(), below])))
    extent = np.vstack(
        [scene.centres - scene.halves, scene.centres + scene.halves, *paths, *(at for _, at in scene.headings)]
    )
    low, high = extent.min(0) - _MARGIN, extent.max(0) + _MARGIN
    if ax is None:
        inches = (high - low) / 72
        ax = new_figure(figsize=inches * min(1, _MOST_INCHES / inches.max())).add_axes((0, 0, 1, 1))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    # Boxes are in data units and text in points, so text is scaled to the room that the axes have.
    scale = (ax.get_position(original=True).size * ax.figure.get_size_inches() * 72 / (high - low)).min()
    lettering = {"ha": "center", "va": "center", "color": _INK, "parse_math": False, "usetex": False}
    for text, centre, half in zip(scene.texts, scene.centres, scene.halves, strict=True):
        style = "round,pad=0,rounding_size=5"
        ax.add_patch(FancyBboxPatch(centre - half, 2 * half[0], 2 * half[1], style, fc=_FILL, ec=_INK, lw=scale))
        ax.text(*centre, text, size=layout.FONT * scale, zorder=4, **lettering)
    for text, at in scene.headings:
        ax.text(*at, text, size=layout.FONT * scale, style="italic", **lettering)
    for (*_, kind, label, by_shape), path in zip(scene.links, paths, strict=True):
        ax.plot(*path.T, color=_INK, lw=scale, ls="--" if by_shape else "-", zorder=1)
        for mark, towards in zip(marks_of(kind), (path[::-1], path), strict=True):
            _draw_mark(ax, mark, towards, scale)
        if label:
            backing = {"fc": "white", "ec": "none", "pad": scale}
            ax.text(*path[len(path) * 2 // 5], label, size=0.85 * layout.FONT * scale, bbox=backing, **lettering)
    return ax


def _draw_mark(ax: Any, mark: Mark, path: Array, scale: float) -> None:
    """Draw a mark at the end of the path."""
    tip = path[-1]
    back = path[np.abs(np.hypot(*(path - tip).T) - _MARK).argmin()] - tip
    back = back * _MARK / (np.hypot(*back) or 1)
    if mark is CIRCLE:
        ax.add_patch(Circle(tip + 0.45 * back, 0.42 * _MARK, fc="white", ec=_INK, lw=scale, zorder=2))
    elif mark is ARROW:
        side = 0.38 * back[::-1] * [-1, 1]
        ax.add_patch(Polygon([tip, tip + back + side, tip + back - side], color=_INK, lw=scale, zorder=2))
