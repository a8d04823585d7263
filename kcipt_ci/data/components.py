"""Take trends, seasons and levels out of the series.

Each series is modelled as x(t) = level(context) + spline(t) + Σₚ Σₖ (a cos + b sin)(2πkt/p) + u(t), and the search
runs on u. Least squares removes the additive part. Whatever is not additive, such as a spread that follows the season,
is left to the tests, which condition on the time, the phases of the seasons and the context.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import scipy

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.types import Array
from kcipt_ci.data import panel
from kcipt_ci.data.autoregression import centred, residuals
from kcipt_ci.data.table import LEAST_ROWS, Table
from kcipt_ci.data.timeline import Timeline

# More harmonics can fit a season with sharper peaks, but each costs two degrees of freedom.
_MOST_HARMONICS, _ROWS_PER_HARMONIC = 12, 20
_MOST_KNOTS = 40
_EPOCHS = 5  # the number of equal intervals into which the time is binned when the tests condition on it
# A column with at most this many distinct values keeps its components, since its residuals would reveal the time, and
# the tests allow for them by conditioning. This does not apply if the context has many levels with few rows each.
_COARSE = 10
_EXPLAINED = 1e-9  # a residual below this share of the series' spread is rounding error


def remove(
    table: Table, timeline: Timeline, trend: bool, periods: Sequence[float], max_lag: int, seed: int
) -> tuple[Table, Table]:
    """Return the series without their components, and the nuisance columns on which every test must condition."""
    short_levels = not are_long(timeline.level)
    chosen = [
        j
        for j, values in enumerate(table.values)
        if not table.categorical[j] and len(np.unique(values[np.isfinite(values)])) > (1 if short_levels else _COARSE)
    ]
    held = _nuisance(timeline, trend, periods, all_fitted=len(chosen) == len(table.names))
    if not chosen or not (held.names or short_levels):
        return table, held
    chosen.sort(key=lambda j: digest(table.values[j]))  # so that the result is bit-identical in any column order
    series = table.values[chosen]
    # Long runs each have a trend and a season of their own. Short ones share them.
    group = timeline.run if are_long(timeline.run) else np.zeros_like(timeline.run)
    for rows in (np.flatnonzero(group == each) for each in np.unique(group)):
        design = np.vstack(
            [splines(timeline.clock[rows])[: None if trend else 0], waves(timeline.clock[rows], periods)]
        )
        for values in series:
            values[rows] = _residual(values[rows], design, timeline.level[rows])
    series[np.nanstd(series, 1) < _EXPLAINED * np.nanstd(table.values[chosen], 1)] *= 0
    values = table.values.copy()
    values[chosen] = panel.restore_means(series, timeline, max_lag, seed) if short_levels else series
    return replace(table, values=values), held


def are_long(groups: Array) -> bool:
    """Return whether the groups have enough rows for each to get a fitted mean of its own.

    With N groups of T rows, fitting those means shifts a test's z-score by about √(N/T) (Nickell 1981). The groups are
    long if that shift is at most 1/2, or if there is only one group.
    """
    count = len(np.unique(groups))
    return 4 * count**2 <= len(groups) or count == 1


def splines(clock: Array) -> Array:
    """Return cubic B-splines with about n^(1/3) even intervals, and no more than one for every four time steps."""
    count = int(np.clip(min(len(clock) ** (1 / 3), len(np.unique(clock)) / 4), 1, _MOST_KNOTS))
    knots = np.r_[0, 0, 0, np.linspace(0, 1, count + 1), 1, 1, 1]
    splines = scipy.interpolate.BSpline.design_matrix((clock - clock.min()) / (np.ptp(clock) or 1), knots, 3)
    return np.asarray(splines.toarray().T)


def waves(clock: Array, periods: Sequence[float]) -> Array:
    """Return the cosines and sines of each period's first harmonics."""
    most = np.clip(len(clock) // _ROWS_PER_HARMONIC, 1, _MOST_HARMONICS)
    frequencies = np.unique([k / period for period in periods for k in range(1, min(int(period / 2), most) + 1)])
    angles = 2 * np.pi * (np.outer(frequencies, clock) % 1)
    return np.asarray(np.vstack([np.cos(angles), np.sin(angles)]).round(12))  # a sine at period 2 must vanish


def _residual(values: Array, design: Array, level: Array) -> Array:
    """Return the residuals of `values` on the `design` and on an indicator of each level.

    Centring both within the levels is the same as fitting those indicators (Frisch and Waugh 1933).
    """
    present, left = np.isfinite(values), values.copy()
    if present.any():
        within = centred(np.vstack([values, design])[:, present], level[present])
        fits = len(design) and present.sum() >= LEAST_ROWS + len(design)
        left[present] = residuals(within[:1], within[1:])[0] if fits else within[0]
    return left


def _nuisance(timeline: Timeline, trend: bool, periods: Sequence[float], all_fitted: bool) -> Table:
    """Return what every test conditions on.

    The context is left out if it has many levels with few rows each: a test would fit their means again, and bring back
    the bias that `panel` removes. A test that is given the exact time would mistake a persistent series' slow movements
    for a trend, so the time is binned into a few epochs if the splines have been fitted to every column (`all_fitted`).
    """
    since = timeline.clock - timeline.clock.min()
    time = _EPOCHS * since // (since.max() + 1) if all_fitted else since
    columns: dict[Hashable, Array] = {"(time)": time} if trend else {}
    columns |= {f"(phase of {period:g})": timeline.clock % period for period in periods}
    numeric = len(columns)
    if timeline.level.any() and are_long(timeline.level):
        columns["(context)"] = timeline.level
    values = np.array(list(columns.values()), float).reshape(len(columns), len(timeline.clock))
    return Table(tuple(columns), values, tuple(j >= numeric for j in range(len(columns))))
