"""What is left of the series once some components are out, and the test of whether there is one more.

Each test is of what some functions of time add to a series' autoregression. Autocorrelation (the series' "memory") can
mimic every component, so none is tested without allowing for it.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from kcipt_ci._utils.types import Array
from kcipt_ci.data import components
from kcipt_ci.data.autoregression import residuals, standardised
from kcipt_ci.data.components import Components
from kcipt_ci.data.past import Past
from kcipt_ci.data.table import some_rows
from kcipt_ci.data.timeline import Timeline

_LEVEL = 0.002  # the significance level of each check, for all the series together
_LEAST_ROWS, _MOST_ROWS = 30, 20_000
_ORDER = 2  # of the autoregression: enough for a damped oscillation
# Short series underestimate their memory, which doubles a statistic at this many rows. Critical values rise to match.
_FEW_ROWS = 50
_ROUNDING = 1e-9  # as a share of a series' variance


class Series(NamedTuple):
    """The values of series `number` at some `rows` of one `stretch` of the timeline, and the `past` of each."""

    number: int
    now: Array
    past: Array
    rows: Array
    stretch: Array

    def at(self, terms: Array) -> Array:
        """Return the columns for these rows, of `terms` that have one for each row of the stretch."""
        return np.asarray(terms[:, self.stretch.searchsorted(self.rows)])


class Remainder:
    """`values` has a row for each series, `series` those that can be tested, and `level` is that of one test."""

    def __init__(self, series: Array, owners: Array, timeline: Timeline, parts: Components) -> None:
        self.raw, self.values = series, components.without(series, owners, timeline, parts)
        self.timeline, self.parts = timeline, parts
        self._standard = standardised(self.values) + 0 * self.values  # missing cells stay missing
        self._sources = np.array([timeline.earlier(lag) for lag in range(_ORDER + 1)])
        self.series = [each for rows in components.stretches(timeline) for each in self.within(rows)]
        self.level = _LEVEL / max(len(self.series), 1)

    def within(self, stretch: Array) -> list[Series]:
        sources, found = self._sources[:, stretch], []
        for number, values in enumerate(self._standard):
            window = np.where(sources >= 0, values[sources], np.nan)
            whole = np.flatnonzero(np.isfinite(window).all(0))
            whole = whole[some_rows(len(whole), _MOST_ROWS)]
            if len(whole) >= _LEAST_ROWS and np.ptp(window[0, whole]):
                found.append(Series(number, window[0, whole], window[1:, whole], stretch[whole], stretch))
        return found

    @cached_property
    def past(self) -> Past:
        return Past(self.values, self.timeline, self.parts.seasons)

    def unexplained(self, number: int) -> float:
        """Return the variance of a series that its parents leave, with their squares and products."""
        fit = self.past.fit(number)
        return np.nan if fit is None else fit.unexplained() * float(np.nanvar(self.values[number]))

    def critical(self, series: Series, freedom: Array | int, tries: int = 1) -> Array:
        """Return the `gain` that terms with so many degrees of freedom exceed only by chance, at the `level`."""
        return np.asarray(scipy.special.chdtri(freedom, self.level / tries) * (1 + _FEW_ROWS / len(series.rows)))

    def given_parents(self, series: Series, terms: Array) -> Series:
        """Return the series with its parents, among all the series and lags, as its past.

        A component that only passes for one, such as a slow cause's effect or a chaotic oscillation, adds nothing to
        them. They are chosen given its `terms`, so that no series is chosen merely for sharing the component.
        """
        held = np.zeros((len(terms), len(self.timeline.run)))
        held[:, series.stretch] = terms
        fit = self.past.fit(series.number, held, series.stretch)
        return series if fit is None else series._replace(now=fit.now, past=fit.terms, rows=fit.rows)


def squares(values: Array, *regressors: Array) -> float:
    return float(np.sum(residuals(values[None], np.vstack(regressors)) ** 2) + _ROUNDING * len(values))


def gain(series: Series, terms: Array) -> float:
    """Return the F statistic of the `terms` given the past, times their number. It is about χ² if they add nothing."""
    free = len(series.rows) - len(series.past) - len(terms) - 1
    return free * (squares(series.now, series.past) / squares(series.now, series.past, series.at(terms)) - 1)
