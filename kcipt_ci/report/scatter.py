"""The dependence behind an edge, as a small SVG. A report has hundreds, for which matplotlib would take minutes."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import LEAST_ROWS, some_rows

Column = tuple[Array, bool]  # values, and whether they are category codes

_MOST_POINTS = 400
_MOST_FITTED = 20_000  # rows
_MOST_BINS = 12
_LEFT, _WIDTH, _TOP, _HEIGHT = 54, 190, 6, 140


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


def svg(x: Column, y: Column) -> str:
    """Draw a sample of the rows, and y's mean in bins of x over all of them."""
    complete = np.isfinite(x[0]) & np.isfinite(y[0])
    if not complete.any():
        return "<p>No row has both.</p>"
    across, up = x[0][complete], y[0][complete]
    (u, x_ends), (v, y_ends) = _axis(across, x[1]), _axis(up, y[1])
    u, v = _LEFT + _WIDTH * u, _TOP + _HEIGHT * (1 - v)
    shown = some_rows(len(u), _MOST_POINTS)
    jitter = np.random.default_rng(0).uniform(-0.04, 0.04, (2, len(shown))) * [[_WIDTH * x[1]], [_HEIGHT * y[1]]]
    points = "".join(f"M{a:.0f} {b:.0f}h.1" for a, b in zip(u[shown] + jitter[0], v[shown] + jitter[1], strict=True))
    count = int(np.clip(len(u) // 25, 2, _MOST_BINS))
    bins = across if x[1] else np.floor((rankdata(across) - 1) * count / len(u))
    means = [f"{u[bins == each].mean():.1f} {v[bins == each].mean():.1f}" for each in np.unique(bins)]
    trend = "".join(f"M{mean}m-8 0h16" for mean in means) if x[1] else "M" + "L".join(means)
    bottom = _TOP + _HEIGHT
    return (
        f'<svg viewBox="0 0 250 166" role="img" aria-label="scatter plot">'
        f'<rect x="{_LEFT}" y="{_TOP}" width="{_WIDTH}" height="{_HEIGHT}"/><path class="points" d="{points}"/>'
        + ("" if y[1] else f'<path class="trend" d="{trend}"/>')
        + f'<text x="{_LEFT}" y="{bottom + 14}">{x_ends[0]}</text><g text-anchor="end">'
        f'<text x="{_LEFT + _WIDTH}" y="{bottom + 14}">{x_ends[1]}</text>'
        f'<text x="{_LEFT - 4}" y="{bottom}">{y_ends[0]}</text>'
        f'<text x="{_LEFT - 4}" y="{_TOP + 9}">{y_ends[1]}</text></g></svg>'
    )


def _axis(values: Array, categorical: bool) -> tuple[Array, tuple[str, str]]:
    """Map values onto 0 to 1, and label the ends. The farthest few stand on the frame, so as not to crush the rest."""
    if categorical:
        return (values + 0.5) / (values.max() + 1), ("levels", "")
    low, high = np.quantile(values, [0.002, 0.998], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    return np.clip((values - low) / ((high - low) or 1), 0, 1), (f"{low:.4g}", f"{high:.4g}")
