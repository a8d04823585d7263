"""Find trends, seasons, level shifts and offsets between units, which make false links between series.

Each check is an F test of what some functions of time add to the series' own autoregression. Autocorrelation (the
series' "memory") can mimic all of these components, so none is tested without allowing for it.
"""

from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.autoregression import autocorrelation, centred, correlation, residuals
from kcipt_ci.data.components import splines
from kcipt_ci.data.table import Table
from kcipt_ci.data.timeline import Timeline

_LEVEL = 0.005  # the significance level of each check, for all the series together
_LEAST_ROWS = 30
_ORDER = 2  # of the autoregression: enough for a damped oscillation
_SLOW_STEPS = 12  # the span of the moving average
_STEP_TRIES = 30  # trying every position of a level shift counts as this many independent tests
# Short series underestimate their memory, which doubles a statistic at this many rows. Critical values rise to match.
_FEW_ROWS = 50
_SAME_PERIOD = 1.06  # two estimated periods are reported as one if their ratio is at most this
# After k splines are removed from a random walk of n rows, its autocorrelation ρ gives an n (1 − ρ) / k of about half
# this value. A series that exceeds the value is taken to have a trend.
_WALK = 13
_SHORTEST = 2.5  # the shortest period reported, in steps: a series that merely alternates does so by its own feedback
_LEAST_SHARE = 0.05  # a trend or shift that explains a smaller share of the variance makes few links, and is ignored
# A cycle is a season if the share _STEADY of its power stays in phase across _SEGMENTS equal stretches of time.
_SEGMENTS, _STEADY = 6, 0.7
_MOST_SPAN = 20  # with more time steps than this for each row, there are too many gaps to estimate a spectrum
# In short runs, a spectral peak at up to this many cycles over the whole span is taken for a trend. A curved trend
# peaks near 1 cycle, and a season of period 4 in a panel of 8 time steps peaks at 1.5.
_TREND_CYCLES = 1.25
_REPEATED = 0.5  # a cycle must have this correlation with itself one period later. A single shock has about 0
_NEIGHBOURS = 12  # frequencies on each side of a peak that give its background


class _Series(NamedTuple):
    """A column's present values, the `past` of each, and their `rows` in the timeline."""

    now: Array
    past: Array
    rows: Array


def find(table: Table, timeline: Timeline, trend: bool, seasonal: bool, context: bool) -> Iterator[Finding]:
    """The components that the user allowed for have already been removed from `table`."""
    series = {name: each for j, name in enumerate(table.names) if (each := _series(table, j, timeline))}
    level = _LEVEL / max(len(series), 1)
    offset = [] if context else [name for name, each in series.items() if _offset_pvalue(each, timeline) < level]
    if offset:
        yield Finding(
            "unit levels",
            f"The runs differ in level in {listing(offset, 30)}, which can link series that are unrelated. "
            "Name the column that tells the units apart as context= too.",
            offset,
            ["context"],
        )
    # Offsets would pass for a drift between runs that lie at different times.
    drifting = [name for name, each in series.items() if name not in offset and _drifts(each, timeline, level)]
    if drifting and not trend:
        yield Finding(
            "trend",
            f"A trend or a level shift in {listing(drifting, 30)} can link series that are unrelated. Pass trend=True "
            "for a smooth trend, or context= with a column of regimes for a shift. A random walk needs neither.",
            drifting,
            ["trend", "context"],
            Correction("removed a smooth trend from each series", options={"trend": True}),
        )
    elif drifting:
        yield Finding(
            "level shift",
            f"A level shift remains in {listing(drifting, 30)} beside the smooth trend, and can link series that are "
            "unrelated. Pass context= with a column of regimes.",
            drifting,
            ["context"],
        )
    shared: dict[Hashable, float] = {n: p for n, each in series.items() if (p := _period(each, timeline, level))}
    if shocked := [name for name, period in shared.items() if np.isinf(period)]:
        yield Finding(
            "common shocks",
            f"The runs rise and fall at the same steps in {listing(shocked, 30)}, which can link series that are "
            "unrelated. Subtract each step's mean over the runs, or leave out columns that depend on the time alone.",
            shocked,
        )
    if cycles := {name: period for name, period in shared.items() if name not in shocked}:
        found = np.sort(list(cycles.values()))
        alike = np.split(found, 1 + np.flatnonzero(found[1:] > _SAME_PERIOD * found[:-1]))
        periods = listing((f"{np.median(each):.{3 + (each[0] > 999)}g}" for each in alike), 4, quote=False)
        # An estimated period drifts out of phase with the true one, so it is offered as no correction.
        yield Finding(
            "season",
            f"A cycle of about {periods} steps {'remains' if seasonal else 'shows'} in {listing(cycles, 30)}. A season "
            "can link series that are unrelated: pass its exact period, or several, as season=.",
            cycles,
            ["season"],
        )


def fixed_by_level(table: Table, timeline: Timeline, blank: Collection[int], context: Hashable) -> Iterator[Finding]:
    """Find the columns, besides the `blank` ones, that have one value at each level of the context."""
    if names := _fixed(table, timeline, blank):
        yield Finding(
            "fixed by level",
            f"Constant within each level of {context!r}: {listing(names, 30)}. The effects of such a column cannot be "
            "told from the levels that context= removes, so it gets no edges even if it is a cause. Leave it out, or "
            "study it in a table with one row per level.",
            names,
            ["drop", "context"],
            Correction(f"left {listing(names)} out of the search, as constant within each level", untested=True),
        )


def fixed_by_time(table: Table, timeline: Timeline, blank: Collection[int]) -> Iterator[Finding]:
    """Find the columns, besides the `blank` ones, of which removing the trend and the season has left nothing."""
    if names := _fixed(table, timeline, blank):
        yield Finding(
            "fixed by time",
            f"Nothing but a trend or a season: {listing(names, 30)}. The effects of such a column cannot be told from "
            "those of time, so it gets no edges even if it is a cause. Leave it out.",
            names,
            ["drop"],
            Correction(f"left {listing(names)} out of the search, as nothing but a trend or a season", untested=True),
        )


def _fixed(table: Table, timeline: Timeline, blank: Collection[int]) -> list[Hashable]:
    by_level = pd.DataFrame(table.values.T).groupby(timeline.level)
    return [table.names[j] for j in np.flatnonzero(~(by_level.max() > by_level.min()).any()) if j not in blank]


def _series(table: Table, j: int, timeline: Timeline) -> _Series | None:
    values = table.values[j]
    if table.categorical[j] or np.isfinite(values).sum() < _LEAST_ROWS:
        return None
    # Normal scores keep the F tests' level under heavy tails and skew.
    values = scipy.special.ndtri(pd.Series(values).rank().to_numpy() / (np.isfinite(values).sum() + 1))
    sources = np.array([timeline.earlier(lag) for lag in range(_ORDER + 1)])
    window = np.where(sources >= 0, values[sources], np.nan)
    rows = np.flatnonzero(np.isfinite(window).all(0))
    if len(rows) < _LEAST_ROWS or not np.ptp(window[0, rows]):
        return None
    return _Series(window[0, rows], window[1:, rows], rows)


def _squares(values: Array, regressors: Array) -> float:
    return float(np.sum(residuals(values[None], regressors) ** 2)) + 1e-12 * len(values)


def _offset_pvalue(series: _Series, timeline: Timeline) -> float:
    """Test whether the runs differ in level. Return the larger p-value of two tests, whose false alarms differ.

    The first tests whether the runs' means differ, given an autoregression fitted within the runs. Short, persistent
    runs can make it reject falsely. The second tests whether a run's mean so far predicts its next value. Any series
    with a long memory can make that one reject falsely.
    """
    run, n = timeline.run[series.rows], len(series.rows)
    count = len(np.unique(run))
    if count < 2 or (free := n - count - len(series.past)) < 1:
        return 1.0
    pooled, within = _squares(series.now, series.past), centred(np.vstack([series.now, series.past]), run)
    between = max(pooled / _squares(within[0], within[1:]) - 1, 0) * free / (count - 1)
    lags, oldest = series.past, pd.Series(series.past[-1]).groupby(run)
    so_far = (oldest.cumsum() / (oldest.cumcount() + 1)).to_numpy()
    gain = max(_squares(series.now, lags) / _squares(series.now, np.vstack([lags, so_far])) - 1, 0) * (n - _ORDER - 2)
    return float(max(scipy.special.fdtrc(count - 1, free, between), scipy.special.chdtrc(1, gain)))


def _drifts(series: _Series, timeline: Timeline, level: float) -> bool:
    """Return whether the series has a trend or a level shift, by testing a line, a cubic and the best single step.

    As a series nears a random walk, the statistics' null distributions approach those of Dickey and Fuller (1981), and
    for a step that of Zivot and Andrews (1992). So the critical values rise, to about theirs, with the autocorrelation
    that remains once the line, cubic or step is removed.
    """
    clock, n = timeline.clock[series.rows], len(series.rows)
    if np.ptp(clock) < 4:
        return False
    if _is_mostly_smooth(series, clock):
        return True
    time = 2 * (clock - clock.min()) / np.ptp(clock) - 1
    # A moving average stands for a slow part of the memory, as when a noisy series follows a persistent one.
    slow = pd.Series(series.past[-1]).groupby(timeline.run[series.rows]).ewm(span=_SLOW_STEPS).mean().to_numpy()
    series = series._replace(past=np.vstack([series.past, slow]))
    order, before = clock.argsort(kind="stable"), _squares(series.now, series.past)
    # Find the step that most reduces the sum of squares. A step's gain is the squared sum of the residuals up to it,
    # divided by the residual sum of squares of the step's indicator on the autoregression's regressors.
    basis = np.linalg.qr(np.vstack([np.ones(n), series.past]).T)[0]
    sums = np.cumsum(np.c_[residuals(series.now[None], series.past)[0], basis][order], 0)
    gains = sums[:, 0] ** 2 / np.maximum(np.arange(1, n + 1) - np.sum(sums[:, 1:] ** 2, 1), 1e-9)
    step = clock <= clock[order[n // 20 + gains[n // 20 : -1 - n // 20].argmax()]]
    for shapes, tries in (
        (time[None], 1),
        (np.array([time, time**2, time**3]), 1),
        (step[None].astype(float), _STEP_TRIES),
    ):
        gain = (n - _ORDER - 4) * (before / _squares(series.now, np.vstack([series.past, shapes])) - 1)
        left = residuals(np.vstack([series.now, series.past]), shapes)
        memory = np.clip(np.linalg.lstsq(left[1:].T, left[0], rcond=None)[0].sum(), 0, 1)
        sizeable = np.var(left[0]) < (1 - _LEAST_SHARE) * np.var(series.now)
        if sizeable and gain > scipy.special.chdtri(len(shapes), level / tries) * (1 + memory**4 + _FEW_ROWS / n):
            return True
    return False


def _is_mostly_smooth(series: _Series, clock: Array) -> bool:
    """Return whether splines explain most of the series, and leave less autocorrelation than in a random walk.

    This finds strong trends of any shape, which the F tests can miss because an autoregression can follow them too.
    """
    shapes = splines(clock)
    now, last = residuals(np.array([series.now, series.past[0]]), shapes)
    return bool(np.var(now) < np.var(series.now) / 2 and len(now) * (1 - correlation(now, last)) > _WALK * len(shapes))


def _period(series: _Series, timeline: Timeline, level: float) -> float:
    """Return the period of a line in the spectrum that stands far above the frequencies on both sides, or 0.

    The period is infinite if short runs rise and fall together in a pattern that does not repeat.
    """
    run, clock = timeline.run[series.rows], timeline.clock[series.rows]
    clock = clock - clock.min()
    if (span := clock.max() + 1) > _MOST_SPAN * len(clock):
        return 0.0
    # Quasi-differences, x(t) − ρ x(t−1), flatten the spectrum. The runs are summed, so a shared season stands out.
    memory = np.clip(autocorrelation(series.now), 0, 1)
    values = centred((series.now - memory * series.past[0])[None], run)[0]
    if span < 4 * _NEIGHBOURS:  # too few frequencies for a background, so a peak is compared with the total variance
        # Over so few steps a trend leaks into every frequency. So a linear trend is removed, and a peak at the lowest
        # frequencies is taken for a curved trend.
        level_off = residuals(values[None], centred(clock[None].astype(float), run))[0]
        power = np.abs(scipy.fft.rfft(np.bincount(clock, level_off), 8 * span)) ** 2 / (values @ values + 1e-30)
        peak = power[: int(8 * span / _SHORTEST)].argmax()
        if peak <= _TREND_CYCLES * 8 or len(clock) <= 4 * span or power[peak] <= 3 * np.log(span / level):
            return 0.0
        return float(8 * span / peak) if _repeats(series, run, clock, round(8 * span / peak)) else np.inf
    fine = np.abs(scipy.fft.rfft(np.bincount(clock, values), 8 * span)) ** 2
    power = fine[::8]
    peaks = scipy.ndimage.maximum_filter1d(fine, 9)[::8]
    side = np.r_[np.ones(_NEIGHBOURS), np.zeros(5), np.ones(_NEIGHBOURS)] / (2 * _NEIGHBOURS)
    ratios = peaks / (scipy.ndimage.convolve1d(power, side, mode="mirror") + 1e-30)
    ratios[:3] = 0  # under three cycles are a trend
    # Each ratio is F(2, 4 · neighbours) under a smooth spectrum, and a peak is the best of about two.
    lines = np.flatnonzero(scipy.special.fdtrc(2, 4 * _NEIGHBOURS, ratios) < level / (2 * len(power)))
    for start in 8 * lines - 4:  # the lowest line is the fundamental
        period = 8 * span / (start + fine[start : start + 9].argmax())
        if period >= _SHORTEST and _is_steady(values, clock, period):
            return float(period)
    return 0.0


def _repeats(series: _Series, run: Array, clock: Array, period: int) -> bool:
    """Return whether the runs' mean at each step, less its trend, comes back after a period."""
    now, time = centred(np.array([series.now, clock]), run)
    means = np.bincount(clock, residuals(now[None], time[None])[0]) / np.maximum(np.bincount(clock), 1)
    early, late = means[:-period], means[period:]
    return bool(early @ late > _REPEATED * (early @ early + late @ late) / 2)


def _is_steady(values: Array, clock: Array, period: float) -> bool:
    """Return whether the cycle keeps its phase over time. A season does, but an autoregressive oscillation does not."""
    terms, segment = values * np.exp(2j * np.pi * clock / period), _SEGMENTS * clock // (clock.max() + 1)
    sums, sizes = np.bincount(segment, terms.real) + 1j * np.bincount(segment, terms.imag), np.bincount(segment)
    return bool(abs(sums.sum()) ** 2 / len(values) > _STEADY * np.sum(np.abs(sums) ** 2 / np.maximum(sizes, 1)))
