"""Draw a graph with matplotlib."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyBboxPatch, Polygon

from kcipt_ci.effect import picture
from kcipt_ci.effect.diagnostics import Curve, Overlap
from kcipt_ci.graph.marks import ARROW, CIRCLE, marks_of
from kcipt_ci.record.record import Record
from kcipt_ci.report import layout, style
from kcipt_ci.report.view import WHOLE, View

_FILL = "#eef2f6"
_MARK = 8.0  # points
_MARGIN = 14.0
_MOST_INCHES = 100.0
_DPI, _MOST_PIXELS = 130, 40e6
_KEY_FONT = 8.5
_KEY_ROW = 1.6 * _KEY_FONT
_KEY_SAMPLE = 5 * _KEY_FONT  # a legend's line, with the space round it
_LITERAL = {"parse_math": False, "usetex": False}
# A fixed salt for the ids in an SVG, and no date, make every save of a picture the same bytes.
_SAVING: dict[Any, Any] = {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "kcipt_ci"}
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def render(record: Record, unrolled: bool, kind: str) -> bytes:
    return _saved(draw(record, unrolled, None, Figure).figure, kind)


def render_effect(overlaps: Sequence[Overlap], curves: Sequence[Curve], kind: str) -> bytes:
    return _saved(picture.draw(overlaps, curves, Figure).figure, kind)


def _saved(figure: Any, kind: str) -> bytes:
    """Return a picture as "png", "svg" or "pdf". In the last two, names stay text that can be searched and edited."""
    file = io.BytesIO()
    dpi = min(_DPI, np.sqrt(_MOST_PIXELS / figure.get_size_inches().prod()))
    with matplotlib.rc_context(_SAVING), warnings.catch_warnings():
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw it
        figure.savefig(file, format=kind, dpi=dpi, metadata=_NO_DATE.get(kind))
    return file.getvalue()


def draw(
    record: Record,
    unrolled: bool,
    ax: Any,
    new_figure: Callable[..., Any] = pyplot.figure,
    view: View = WHOLE,
) -> Any:
    """Draw the summary graph, or the graph `unrolled` in time."""
    order = list(record.names) if record.lags else record.sorted_names
    (names, rows), lags = view.part(order, record.evidence), record.lags if unrolled else ()
    scene = (
        layout.unrolled(names, rows, lags, view.labels)
        if lags
        else layout.summary(names, rows, view.labels, view.tiers)
    )
    low, high = layout.bounds(scene)
    entries = style.legend([row for row in rows if lags or row["source"] is not row["target"]])
    if scene.captions and not lags:
        entries += map(style.Entry, layout.caption_key(rows, scene))
    marked = (style.ROLES[role] for role in style.ROLES if role in view.roles.values())
    entries[:0] = [style.Entry(text, style.Stroke(fill, "-", 0.0), "s") for fill, text in marked]
    fills = [style.ROLES[view.roles[name]][0] if name in view.roles else _FILL for name in names]
    entry_width = max((0.58 * _KEY_FONT * len(text) + _KEY_SAMPLE for text, *_ in entries), default=1)
    columns = int(np.clip((high - low)[0] // entry_width, 1, 4))
    corner = np.array([low[0], low[1] - _MARGIN])
    if entries:
        low[1] -= _MARGIN + _KEY_ROW * np.ceil(len(entries) / columns)
        high[0] = max(high[0], low[0] + entry_width)
    low, high = low - _MARGIN, high + _MARGIN
    if ax is None:
        inches = (high - low) / 72
        ax = new_figure(figsize=inches * min(1, _MOST_INCHES / inches.max())).add_axes((0, 0, 1, 1))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    # Boxes are in data units and text in points, so text is scaled to the room that the axes have.
    room = ax.get_position(original=True).size * ax.figure.bbox.size / ax.figure.dpi * 72  # a SubFigure has these too
    scale = (room / (high - low)).min()
    lettering = {"ha": "center", "va": "center", "color": style.INK, **_LITERAL}
    for text, centre, half, owner in zip(scene.texts, scene.centres, scene.halves, scene.owners, strict=True):
        shape = "round,pad=0,rounding_size=4"
        ax.add_artist(
            FancyBboxPatch(centre - half, 2 * half[0], 2 * half[1], shape, fc=fills[owner], ec=style.INK, lw=scale)
        )
        ax.text(*centre, text, size=layout.FONT * scale, zorder=4, **lettering)
    for text, at in scene.captions:
        ax.text(*at, text, size=layout.FONT * scale, bbox={"fc": "white", "ec": "none", "pad": scale}, **lettering)
    for link in scene.links:
        _draw_link(ax, link, scale)
    if entries:
        legend = ax.legend(
            [
                _line([], each, scale, marker=marker, ms=6 * scale, mew=scale, mfc="white" if hollow else None)
                for _, each, marker, hollow in entries
            ],
            [text for text, *_ in entries],
            loc="upper left",
            bbox_to_anchor=corner,
            bbox_transform=ax.transData,
            ncols=columns,
            frameon=False,
            fontsize=_KEY_FONT * scale,
            handlelength=3,
            borderpad=0,
            borderaxespad=0,
            columnspacing=1,
            labelspacing=0.5,
        )
        for words in legend.get_texts():
            words.set(**_LITERAL)
    return ax


def _line(points: Any, stroke: style.Stroke, scale: float, **more: Any) -> Line2D:
    x, y = np.reshape(points, (-1, 2)).T
    look: dict[str, Any] = {"color": stroke.colour, "ls": stroke.dashes, "lw": stroke.width * scale}
    return Line2D(x, y, solid_capstyle="butt", zorder=1, **look, **more)


def _draw_link(ax: Any, link: layout.Link, scale: float) -> None:
    """A path is level at both ends. Its line stops where a mark begins, so that a wide one blunts no arrowhead."""
    path, colour = link.path.copy(), link.stroke.colour
    for own, end, inner, way in zip(marks_of(link.kind), (0, -1), (1, -2), (-1, 1), strict=True):
        hollow = link.leaning == way
        tip, mark = link.path[end], ARROW if hollow else own
        back = np.array([np.sign(link.path[inner, 0] - tip[0]) * _MARK, 0])
        if mark is CIRCLE:
            ax.add_artist(Circle(tip + 0.55 * back, 0.42 * _MARK, fc="white", ec=colour, lw=1.2 * scale, zorder=2))
        elif mark is ARROW:
            side = np.array([0, 2.8 + 0.5 * link.stroke.width])
            look: dict[str, Any] = {"fc": "white", "ec": colour, "lw": scale} if hollow else {"color": colour, "lw": 0}
            ax.add_artist(Polygon([tip, tip + back + side, tip + back - side], zorder=2, **look))
        path[end] += 0.9 * back * (mark in (ARROW, CIRCLE))
    ax.add_line(_line(path, link.stroke, scale))
