"""Find trends and level shifts, and in a panel the levels of its units and the shocks that they share."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from kcipt_ci._utils.types import Array
from kcipt_ci.data.autoregression import centred, residuals, standardised
from kcipt_ci.data.components import Components, trend_terms
from kcipt_ci.detect.remainder import Remainder, Series, gain, squares

_STEP_TRIES = 30  # trying every position of a level shift counts as this many independent tests
# Each term of a trend that is fitted to a random walk of n rows gains about this much, and lowers its autocorrelation
# by about this much over n.
_WALK = 6.5
_NEAR = 6  # steps, by which a shift's estimated time may be off
FEW_CHANGES = 5  # a column with no more, or with no more than one a run, is a switch
_SWITCH_LAGS = 12
_LEAST_RUNS = 5  # at each step, on average: with fewer, their mean is too much of each
_CURVED = 0.01  # the level at which a trend is taken to be curved
_OWN = 0.01  # a series with less than this share of its variance beside a component is that component


class _Drift(NamedTuple):
    """A trend's `terms`, or with several `tries` those of a level shift `at` some time."""

    score: float
    series: Series
    terms: Array
    tries: int
    at: int


def trend(left: Remainder) -> tuple[Components, list[int]] | None:
    """Return the components with the trend or the level shift that explains most, and the series that show it."""
    clock, parts, switches, found = left.timeline.clock, left.parts, _switches(left), []
    for series in (each for each in left.series if np.ptp(clock[each.rows]) >= 4):
        time, n = clock[series.stretch], len(series.rows)
        series = _given_switch(series, switches, line := trend_terms(time, "straight"))
        at = _best_shift(series, clock[series.rows])
        shapes = [] if parts.trend else [line, line ** [[1], [2], [3]], trend_terms(time, "smooth")]
        for shift, terms, tries in (*((0, each, 1) for each in shapes), (at, 1.0 * (time >= at)[None], _STEP_TRIES)):
            if _drifts(left, series, terms, tries):
                score = n * np.log1p(gain(series, terms) / n) - len(terms) * np.log(n) - 2 * np.log(tries)  # as in BIC
                found.append(_Drift(score, series, terms, tries, shift))
    for best in sorted(found, key=lambda each: -each.score):
        if _drifts(left, left.given_parents(best.series, best.terms), best.terms, best.tries):
            shown = [
                each.series.number for each in found if each.tries == best.tries and abs(each.at - best.at) < _NEAR
            ]
            if best.tries > 1:
                return replace(parts, shifts=(*parts.shifts, best.at)), shown
            return replace(parts, trend="smooth" if _is_curved(left) else "straight"), shown
    return None


def _is_curved(left: Remainder) -> bool:
    """Return whether splines add to a line in the series together. What they all miss would link them."""
    total = freedom = 0.0
    for series in left.series:
        line, curves = (trend_terms(left.timeline.clock[series.stretch], kind) for kind in ("straight", "smooth"))
        total += gain(series._replace(past=np.vstack([series.past, series.at(line)])), curves)
        freedom += len(curves)
    return bool(total > scipy.special.chdtri(freedom, _CURVED))


def _best_shift(series: Series, clock: Array) -> int:
    """Return the time at which a new level most reduces the sum of squares.

    A step's gain is the squared sum of the residuals up to it, divided by the residual sum of squares of the step's
    indicator on the autoregression's regressors.
    """
    n, order = len(clock), clock.argsort(kind="stable")
    basis = np.linalg.qr(np.vstack([np.ones(n), series.past]).T)[0]
    sums = np.cumsum(np.c_[residuals(series.now[None], series.past)[0], basis][order], 0)
    gains = sums[:, 0] ** 2 / np.maximum(np.arange(1, n + 1) - np.sum(sums[:, 1:] ** 2, 1), 1e-9)
    return int(clock[order[n // 20 + gains[n // 20 : -1 - n // 20].argmax()]]) + 1


def _switches(left: Remainder) -> Array:
    """Return the series that seldom change, each at several lags."""
    line = left.timeline
    rare = standardised(left.raw[line.changes(left.raw) <= max(FEW_CHANGES, len(np.unique(line.run)))])
    sources = (line.earlier(lag) for lag in range(_SWITCH_LAGS if len(rare) else 1))
    return np.vstack([np.where(source >= 0, rare[:, source], rare) for source in sources])


def _given_switch(series: Series, switches: Array, line: Array) -> Series:
    """Add to the past the switch that explains most, unless a `line` explains more. Its effect is no drift."""
    terms = np.vstack([series.now, series.at(line), switches[:, series.rows]])
    left = residuals(terms, series.past)
    best = 1 + np.argmax((left[1:] @ left[0]) ** 2 / (np.sum(left[1:] ** 2, 1) + 1e-9))
    return series if best == 1 else series._replace(past=np.vstack([series.past, terms[best]]))


def _drifts(left: Remainder, series: Series, terms: Array, tries: int) -> bool:
    """Return whether the `terms` add more than they would to a series with this much memory and no trend.

    As a series nears a random walk, the gain's null distribution approaches that of Dickey and Fuller (1981), and for a
    step that of Zivot and Andrews (1992). So the critical value rises with the autocorrelation that the terms leave.
    A trend that explains under 1/√n of the variance moves no test by a standard error, and is ignored.
    """
    n, count = len(series.rows), len(terms)
    now, last = residuals(np.array([series.now, series.past[0]]), series.at(terms))
    if np.var(now) > (1 - n**-0.5) * np.var(series.now):
        return False
    memory = np.clip(now @ last / (last @ last or 1) + _WALK * (count + 1) / n, 0, 1)
    critical = left.critical(series, count, tries)
    return bool(gain(series, terms) > critical + memory**4 * max(critical, 1.5 * _WALK * (count + 1)))


def levels(left: Remainder) -> list[int]:
    """Return the series whose runs differ in level, by two tests whose false alarms differ.

    The first tests whether the runs' means differ. Short, persistent runs can make it reject falsely. The second tests
    whether a run's mean so far predicts its next value. Any series with a long memory can make that one reject falsely.
    """
    found = []
    for series in left.within(np.arange(len(left.timeline.run))):
        run, oldest = left.timeline.run[series.rows], pd.Series(series.past[-1])
        series = _beside(left, series, centred(_at(left, series), run))
        so_far = np.zeros((1, len(series.stretch)))
        so_far[0, series.rows] = oldest.groupby(run).cumsum() / (oldest.groupby(run).cumcount() + 1)
        if max(_between(series, run), scipy.special.chdtrc(1, max(gain(series, so_far), 0))) < left.level:
            found.append(series.number)
    return found


def shocks(left: Remainder) -> list[int]:
    """Return the series whose runs rise and fall at the same steps."""
    clock = left.timeline.clock
    if len(clock) < _LEAST_RUNS * len(np.unique(clock)):
        return []
    every = ((each, clock[each.rows]) for each in left.within(np.arange(len(clock))))
    every = ((_beside(left, each, centred(_at(left, each), time)), time) for each, time in every)
    return [each.number for each, time in every if _between(each, time) < left.level]


def _between(series: Series, groups: Array) -> float:
    """Return the p-value of the F test that the groups' means differ, given an autoregression within them."""
    count = len(np.unique(groups))
    if count < 2 or (free := len(groups) - count - len(series.past)) < 1:
        return 1.0
    within = centred(np.vstack([series.now, series.past]), groups)
    ratio = squares(series.now, series.past) / (squares(within[0], within[1:]) + 1e-9 * len(groups))
    return float(scipy.special.fdtrc(count - 1, free, max(ratio - 1, 0) * free / (count - 1)))


def _at(left: Remainder, series: Series, lag: int = 0) -> Array:
    return standardised(left.values[:, left.timeline.earlier(lag)[series.rows]])


def _beside(left: Remainder, series: Series, rest: Array) -> Series:
    """Add to the past those series of which a component leaves no `rest`, since removing it would hide their effect."""
    if not (whole := np.var(rest, 1) < _OWN).any():
        return series
    return series._replace(past=np.vstack([series.past, *(_at(left, series, lag)[whole] for lag in range(3))]))
