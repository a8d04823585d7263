"""The report's part on time series: each series with what was removed from it, and each link's strength by lag."""

import html
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.record.doubts import figure
from kcipt_ci.record.reading import Data
from kcipt_ci.report import style

_LEFT, _WIDTH, _TOP, _HEIGHT = 60, 420, 5, 70


def series(data: Data | None, label: Mapping[Hashable, str]) -> Iterator[str]:
    """`label` has each series' name as HTML."""
    if data is None:
        yield "<p>This result was opened from a file, which holds no series to plot.</p>"
        return
    for name, text in label.items():
        places, measured, removed, searched = data.history(name)
        panels = [
            (
                _svg(places, measured, removed),
                "As measured" + ", and its trend, season or level" * (removed is not None),
            )
        ]
        panels += [(_svg(places, searched), "As searched")] if searched is not None else []
        figures = "".join(f"<figure>{svg}<figcaption>{caption}</figcaption></figure>" for svg, caption in panels)
        yield f'<section class="series"><h3>{text}</h3>{figures}</section>'


def _svg(places: Array, values: Array, fitted: Array | None = None) -> str:
    if not np.isfinite(values).any():
        return "<p>It has no values.</p>"
    lines = {"measured": values} | ({} if fitted is None else {"fitted": fitted})
    low, high = np.nanmin(list(lines.values())), np.nanmax(list(lines.values()))
    paths = "".join(
        f'<path class="{kind}" d="{_path(places, _TOP + _HEIGHT * (high - each) / (high - low or 1))}"/>'
        for kind, each in lines.items()
    )
    ticks = (
        f'<text x="{_LEFT - 4}" y="{y}" text-anchor="end">{at:.4g}</text>'
        for y, at in ((_TOP + 8, high), (_TOP + _HEIGHT, low))
    )
    return (
        f'<svg viewBox="0 0 {_LEFT + _WIDTH + 2} {_HEIGHT + 2 * _TOP}" role="img" aria-label="time series">'
        f'<rect x="{_LEFT}" y="{_TOP}" width="{_WIDTH}" height="{_HEIGHT}"/>{paths}{"".join(ticks)}</svg>'
    )


def _path(places: Array, heights: Array) -> str:
    """Join the rows in turn, but not across a gap. Rows that share a pixel are drawn as their range."""
    places, heights = places[np.isfinite(heights)], heights[np.isfinite(heights)]
    across = _LEFT + _WIDTH * places / max(places.max(), 1)
    starts = np.flatnonzero(np.diff(across.round(), prepend=-1))
    is_apart = np.diff(places, prepend=-np.inf) > max(1, places.max() / _WIDTH)
    tops, bottoms = (each.reduceat(heights, starts) for each in (np.minimum, np.maximum))
    points = zip(is_apart[starts], across[starts], tops, bottoms, strict=True)
    return "".join(f"{'M' if apart else 'L'}{x:.1f} {top:.1f}V{bottom:.1f}" for apart, x, top, bottom in points)


def strengths(edges: list[dict[str, Any]], lags: Sequence[int], label: Mapping[Hashable, str]) -> str:
    """Return a table with a row for each linked pair, in the table's order, and a column for each lag."""
    place, cells = {id(name): i for i, name in enumerate(label)}, defaultdict[tuple[int, int], dict[int, str]](dict)
    for edge in edges:
        cells[place[id(edge["source"])], place[id(edge["target"])]][edge["lag"]] = _strength(edge)
    names, steps = list(label.values()), sorted({*lags, *(edge["lag"] for edge in edges)})
    rows = ["".join(f'<th scope="col">{text}</th>' for text in ("source", "target", *(f"lag {k}" for k in steps)))]
    for (a, b), own in sorted(cells.items()):
        rows.append("".join(f"<td>{cell}</td>" for cell in (names[a], names[b], *(own.get(k, "") for k in steps))))
    return f'<div class="wide"><table id="lags"><tr>{"</tr><tr>".join(rows)}</tr></table></div>'


def _strength(edge: Mapping[str, Any]) -> str:
    strength, kind = figure(edge, "strength"), f" <code>{html.escape(edge['kind'])}</code>" * (edge["kind"] != "-->")
    if np.isnan(strength):
        return f"not measured{kind}"
    bar = f'<div style="background: {style.stroke(edge).colour}; width: {strength:.0%}"></div>'
    return f"{style.sign_text(edge)}{strength:.2f}{kind}{bar}"
