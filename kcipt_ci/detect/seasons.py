"""Find a season's period: one that the calendar offers, or else that of a line in the spectrum."""

from collections.abc import Collection, Iterator

import numpy as np
import scipy

from kcipt_ci._utils.types import Array
from kcipt_ci.data.autoregression import autocorrelation, centred
from kcipt_ci.data.components import ROWS_PER_HARMONIC, waves
from kcipt_ci.detect.remainder import Remainder, Series, gain

# The candidates without dates: a year of quarters, months, weeks or days, a week of days, and a day of hours or half
# hours. One that is found tells the calendar, and so the further candidates.
_USUAL = {4: (), 12: (), 52.1786: (), 365.25: (7,), 7: (365.25,), 24: (168, 8766), 48: (336, 17532)}
_LEAST_CYCLES = 1.9  # with fewer, a season cannot be told from a trend
_MOST_HARMONICS = 48
_PER_HARMONIC = 6  # the χ² on two degrees of freedom that a harmonic must add, on average, to be kept
_SHORTEST = 2.5  # steps: a series that merely alternates does so by its own feedback
# A cycle is a season if the share _STEADY of its power stays in phase across _SEGMENTS equal stretches of time.
_SEGMENTS, _STEADY = 6, 0.7
_MOST_SPAN = 20  # with more time steps than this for each row, there are too many gaps to estimate a spectrum
_NEIGHBOURS = 12  # frequencies on each side of a peak that give its background
_FINER = 8  # frequencies at which the spectrum is read, for each independent one


def find(left: Remainder, calendar: Collection[float]) -> tuple[float, int, list[int]] | None:
    """Return the period that explains most, its number of harmonics, and the series that show it."""
    lines = {period for each in left.series if (period := _line(each, left))}
    usual = next((_USUAL[period] for period in left.parts.seasons if period in _USUAL), _USUAL)
    known = {*(calendar or usual), *map(round, lines)}
    found = []
    for period in (known | lines) - set(left.parts.seasons):
        if shown := list(_showing(left, period, len(known | lines))):
            # A period that was fitted must do clearly better than one that is known, or a whole number.
            score = sum(each[0] for each in shown) - (period not in known) * np.log(len(left.timeline.run)) * 2
            found.append((score, period, sorted(shown, key=lambda each: -each[0])))
    for _, period, shown in sorted(found, key=lambda each: (-each[0], each[1])):
        for _, count, series in shown:
            terms = waves(left.timeline.clock[series.stretch], _frequencies(left, period, count))
            if gain(left.given_parents(series, terms), terms) > left.critical(series, len(terms)):
                return float(period), max(each[1] for each in shown), [each[2].number for each in shown]
    return None


def _frequencies(left: Remainder, period: float, count: int) -> Array:
    """Return the period's first harmonics, but for those that cannot be told from one that has been removed."""
    own, removed = np.arange(1, count + 1) / period, left.parts.frequencies
    return np.asarray(own[(np.abs(own[:, None] - removed) * np.ptp(left.timeline.clock) > 0.5).all(1)])


def _showing(left: Remainder, period: float, tries: int) -> Iterator[tuple[float, int, Series]]:
    """Yield the series that show the period, each after its penalised gain and its best number of harmonics."""
    for series in left.series:
        clock, n = left.timeline.clock[series.rows], len(series.rows)
        most = min(int(period / 2), max(n // ROWS_PER_HARMONIC, 2), _MOST_HARMONICS)
        if np.ptp(clock) < _LEAST_CYCLES * period or not len(frequencies := _frequencies(left, period, most)):
            continue
        # In the Cholesky factor of these terms, the last row has what each adds to those before it.
        time = (clock - clock.mean()) / np.ptp(clock)
        pairs = waves(clock, frequencies).reshape(2, -1, n).swapaxes(0, 1).reshape(-1, n)
        terms = np.vstack([np.ones(n), time, time**2, series.past, pairs, series.now])
        parts = np.linalg.cholesky(terms @ terms.T + 1e-9 * n * np.eye(len(terms)))[-1, -1 - len(pairs) :] ** 2
        counts, rest = np.arange(1, len(frequencies) + 1), np.cumsum(parts[::-1])[::-1]
        gains = (n - len(series.past) - 3 - 2 * counts) * np.log(rest[0] / rest[2::2])
        best = int(np.argmax(net := gains - _PER_HARMONIC * counts))
        if gains[best] > left.critical(series, 2 * counts[best], tries * counts[best]):
            yield net[best], round(frequencies[best] * period), series


def _line(series: Series, left: Remainder) -> float:
    """Return the period of a line in the spectrum that stands far above the frequencies on both sides, or 0."""
    run, clock = left.timeline.run[series.rows], left.timeline.clock[series.rows]
    clock = clock - clock.min()
    if not 4 * _NEIGHBOURS <= (span := clock.max() + 1) <= _MOST_SPAN * len(clock):
        return 0.0
    # Quasi-differences, x(t) − ρ x(t−1), flatten the spectrum. The runs are summed, so a shared season stands out.
    values = centred((series.now - np.clip(autocorrelation(series.now), 0, 1) * series.past[0])[None], run)[0]
    fine = np.abs(scipy.fft.rfft(np.bincount(clock, values), _FINER * span)) ** 2
    power, peaks = fine[::_FINER], scipy.ndimage.maximum_filter1d(fine, _FINER + 1)[::_FINER]
    side = np.r_[np.ones(_NEIGHBOURS), np.zeros(5), np.ones(_NEIGHBOURS)] / (2 * _NEIGHBOURS)
    ratios = peaks / (scipy.ndimage.convolve1d(power, side, mode="mirror") + 1e-30)
    ratios[:3] = 0  # under three cycles are a trend

    def weakness(cycles: float) -> float:
        return -float(abs(values @ np.exp(2j * np.pi * clock * cycles / span)))

    # Each ratio is F(2, 4 · neighbours) under a smooth spectrum. The lowest line is the fundamental.
    for line in np.flatnonzero(scipy.special.fdtrc(2, 4 * _NEIGHBOURS, ratios) < left.level / len(power)):
        period = span / scipy.optimize.minimize_scalar(weakness, bounds=(line - 0.6, line + 0.6)).x
        if period >= _SHORTEST and _is_steady(values, clock, period):
            return float(f"{period:.6g}")
    return 0.0


def _is_steady(values: Array, clock: Array, period: float) -> bool:
    """Return whether the cycle keeps its phase over time. A season does, but an autoregressive oscillation does not."""
    terms, segment = values * np.exp(2j * np.pi * clock / period), _SEGMENTS * clock // (clock.max() + 1)
    sums, sizes = np.bincount(segment, terms.real) + 1j * np.bincount(segment, terms.imag), np.bincount(segment)
    return bool(abs(sums.sum()) ** 2 / len(values) > _STEADY * np.sum(np.abs(sums) ** 2 / np.maximum(sizes, 1)))
