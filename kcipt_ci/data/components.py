"""Take trends, seasons and levels out of the series.

Each series is modelled as x(t) = level(context) + trend(t) + Σₚ Σₖ (a cos + b sin)(2πkt/p) + u(t), and the search
runs on u. Least squares removes the additive part. Whatever is not additive, such as a spread that follows the season,
is left to the tests, which condition on the time, the phases of the seasons and the context.

A *coarse* column is a category, or has few values, or mostly one. Its residual would give the fitted part away, and
with it the time and the unit. So it keeps its values, and its tests condition on that part, its *baseline*.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import scipy

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.types import Array
from kcipt_ci.data import panel
from kcipt_ci.data.autoregression import centred, residuals
from kcipt_ci.data.table import FEW_LEVELS, LEAST_ROWS, Table
from kcipt_ci.data.timeline import Timeline

Trend = Literal["", "straight", "smooth"]

# More harmonics can fit a season with sharper peaks, but each costs two degrees of freedom.
_USUAL_HARMONICS, ROWS_PER_HARMONIC = 12, 20
_MOST_KNOTS = 40
_EPOCHS = 5  # the number of equal intervals into which the time is binned when the tests condition on it
_COMMON = 0.5  # a column is coarse with this share of its rows at one value
_MOST_INDICATORS = 4  # of a category's commonest levels, that stand for it
_EXPLAINED = 1e-9  # a residual below this share of the series' spread is rounding error
_BLUR = 0.2  # the shift of a z-score that noise in a baseline may cause
_SWEEPS = 20  # of centring by unit and by step in turn. A balanced panel needs one


@dataclass(frozen=True)
class Components:
    """What is taken out of the series, besides the levels of the timeline.

    Attributes
    ----------
    seasons
        Each period, with its number of harmonics.
    shifts
        The times, on the clock, at which a new level begins.
    shocks
        Whether the runs' mean at each step is taken out.
    epochs
        Whether tests condition on the time although no trend is taken out.
    spared
        The columns that keep their trend and season.
    """

    trend: Trend = ""
    seasons: Mapping[float, int] = field(default_factory=dict)
    shifts: tuple[int, ...] = ()
    shocks: bool = False
    epochs: bool = False
    spared: Collection[int] = ()

    @property
    def frequencies(self) -> Array:
        return np.unique([k / period for period, count in self.seasons.items() for k in range(1, count + 1)])

    def design(self, clock: Array) -> Array:
        """Return the functions of time, one a row."""
        steps = 1.0 * (clock >= np.array(self.shifts)[:, None])
        return np.vstack([trend_terms(clock, self.trend), waves(clock, self.frequencies), steps])


class Removed(NamedTuple):
    """The series without their components, and the `nuisance` columns on which tests condition.

    `baselines` gives, for each coarse column, the nuisance columns that only its own tests need.
    """

    table: Table
    nuisance: Table
    baselines: Mapping[int, tuple[int, ...]]


def remove(table: Table, timeline: Timeline, parts: Components, max_lag: int, seed: int) -> Removed:
    held, short_levels = _nuisance(timeline, parts), not are_long(timeline.level)
    if not (held.names or short_levels or parts.shifts or parts.shocks):
        return Removed(table, held, {})
    owners, series = as_numbers(table)
    left = without(series, owners, timeline, parts)
    is_left, coarse = np.count_nonzero(np.nan_to_num(left), 1), np.array([is_coarse(table, j) for j in owners], bool)
    if short_levels and len(owners):
        left = panel.restore_means(left, series - left, coarse, timeline, max_lag, seed)
        # A baseline must not name the unit, or a test would fit its mean again. Noise with a share h² of the series'
        # variance hides it, and shifts a z-score by about h² √n.
        noise = np.random.default_rng(seed).standard_normal(left.shape) * np.nanstd(series, 1, keepdims=True)
        left[coarse] += (_BLUR / left.shape[1] ** 0.5) ** 0.5 * noise[coarse]
    values, baselines = table.values.copy(), dict[int, tuple[int, ...]]()
    for j in np.unique(owners).tolist():
        rows = np.flatnonzero(owners == j)
        if not is_left[rows].any():
            values[j] *= 0
        elif j in parts.spared and not timeline.level.any():
            continue
        elif not coarse[rows[0]]:
            values[j] = left[rows[0]]
        else:
            # Rounding keeps the rows of one unit or phase tied. A missing cell has the baseline of the one before it.
            fitted = pd.DataFrame((series - left)[rows].T / (spread := np.nanstd(series[rows], 1))).round(9) * spread
            baselines[j] = tuple(range(len(held.names), len(held.names) + len(rows)))
            names = (*held.names, *(f"(baseline {k} of {table.names[j]})" for k in range(len(rows))))
            held = Table(
                names,
                np.vstack([held.values, fitted.ffill().bfill().to_numpy().T]),
                held.categorical + (False,) * len(rows),
            )
    return Removed(replace(table, values=values), held, baselines)


def as_numbers(table: Table) -> tuple[Array, Array]:
    """Return the varying series, with indicators for each category, and before them the column that each is from.

    They are sorted by content, so that a result is bit-identical in any order of the columns.
    """
    found = []
    for j, values in enumerate(table.values):
        codes, first, counts = np.unique(values[np.isfinite(values)], return_index=True, return_counts=True)
        commonest = codes[np.lexsort((first, -counts))][: min(len(codes) - 1, _MOST_INDICATORS)]
        if len(codes) > 1:
            found += (
                [(j, (values == code) + 0 * values) for code in commonest] if table.categorical[j] else [(j, values)]
            )
    found.sort(key=lambda each: digest(each[1]))
    return np.array([j for j, _ in found], int), np.reshape([each for _, each in found], (-1, table.values.shape[1]))


def without(series: Array, owners: Array, timeline: Timeline, parts: Components) -> Array:
    """Return what least squares leaves of each series, given the levels and the components."""
    left = series.copy()
    for rows in stretches(timeline):
        design = parts.design(timeline.clock[rows])
        for values, j in zip(left, owners, strict=True):
            values[rows] = _residual(values[rows], design[: 0 if j in parts.spared else None], timeline.level[rows])
    for values in left if parts.shocks else ():
        present = np.isfinite(values)
        for groups in (timeline.clock, timeline.level) * _SWEEPS:
            values[present] = centred(values[None, present], groups[present])[0]
    left[np.nanstd(left, 1) < _EXPLAINED * np.nanstd(series, 1)] *= 0
    return left


def stretches(timeline: Timeline) -> Iterator[Array]:
    """Yield the rows that share a trend and a season. Long runs each have their own, and short ones share them."""
    group = timeline.run if are_long(timeline.run) else np.zeros_like(timeline.run)
    return (np.flatnonzero(group == each) for each in np.unique(group))


def are_long(groups: Array) -> bool:
    """Return whether the groups have enough rows for each to get a fitted mean of its own.

    With N groups of T rows, fitting those means shifts a test's z-score by about √(N/T) (Nickell 1981). The groups are
    long if that shift is at most 1/2, or if there is only one group.
    """
    count = len(np.unique(groups))
    return 4 * count**2 <= len(groups) or count == 1


def trend_terms(clock: Array, trend: Trend) -> Array:
    """Return nothing, the time, or cubic B-splines with about n^(1/3) even intervals of at least four steps."""
    time = (clock - clock.min()) / (np.ptp(clock) or 1)
    if trend != "smooth":
        return np.asarray(2 * time - 1)[None][: bool(trend)]
    count = int(np.clip(min(len(clock) ** (1 / 3), len(np.unique(clock)) / 4), 1, _MOST_KNOTS))
    knots = np.r_[0, 0, 0, np.linspace(0, 1, count + 1), 1, 1, 1]
    return np.asarray(scipy.interpolate.BSpline.design_matrix(time, knots, 3).toarray().T)


def usual_harmonics(period: float, timeline: Timeline) -> int:
    rows = min(map(len, stretches(timeline)))
    return min(int(period / 2), int(np.clip(rows // ROWS_PER_HARMONIC, 1, _USUAL_HARMONICS)))


def waves(clock: Array, frequencies: Sequence[float] | Array) -> Array:
    """Return a cosine for each frequency, and then a sine for each."""
    angles = 2 * np.pi * (np.outer(frequencies, clock) % 1)
    return np.asarray(np.vstack([np.cos(angles), np.sin(angles)]).round(12))  # a sine at period 2 must vanish


def is_coarse(table: Table, j: int) -> bool:
    counts = np.unique(table.values[j, np.isfinite(table.values[j])], return_counts=True)[1]
    return table.categorical[j] or len(counts) <= FEW_LEVELS or counts.max() > _COMMON * counts.sum()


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


def _nuisance(timeline: Timeline, parts: Components) -> Table:
    """Return what every test conditions on.

    The context is left out if it has many levels with few rows each: a test would fit their means again, and bring back
    the bias that `panel` removes. A test that is given the exact time would mistake a persistent series' slow movements
    for a trend, so the time is binned into a few epochs.
    """
    since = timeline.clock - timeline.clock.min()
    columns: dict[Hashable, Array] = (
        {"(time)": _EPOCHS * since // (since.max() + 1)} if parts.trend or parts.epochs else {}
    )
    columns |= {f"(phase of {period:g})": timeline.clock % period for period in parts.seasons}
    numeric = len(columns)
    if timeline.level.any() and are_long(timeline.level):
        columns["(context)"] = timeline.level
    values = np.array(list(columns.values()), float).reshape(len(columns), len(timeline.clock))
    return Table(tuple(columns), values, tuple(j >= numeric for j in range(len(columns))))
