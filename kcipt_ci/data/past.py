"""Which of all the series' past values predict each one, by stepwise least squares.

This proposes lags and confirms components, but never decides a link.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from kcipt_ci._utils.types import Array
from kcipt_ci.data.autoregression import residuals, standardised, stepwise
from kcipt_ci.data.table import LEAST_ROWS, some_rows
from kcipt_ci.data.timeline import Timeline

_KEPT = 0.75  # the least share of the rows that must reach back to a lag, for it to be tried
_MOST_ROWS, _MOST_CELLS = 20_000, 10_000_000  # these bound the time and the memory
_CLIP = 3  # standard deviations, beyond which a square or a cube would be all outlier
_USEFUL = 3  # standard errors of a partial correlation
_POWERS, _ROWS_PER_TERM, _ROUNDING = 3, 5, 1e-9


class Fit(NamedTuple):
    """A series' values at the `rows` of the timeline, and the `terms` of its `parents`, each a (series, lag).

    The first term is its own last value. The `useful` values add to those terms, but too little to be picked.
    """

    rows: Array
    now: Array
    terms: Array
    parents: list[tuple[int, int]]
    useful: list[tuple[int, int]]

    def unexplained(self) -> float:
        """Return the share of the variance that is left by the terms, their squares and their products."""
        first, second = np.triu_indices(len(self.terms))
        terms = np.vstack([self.terms, self.terms[first] * self.terms[second]])
        terms = terms if len(self.now) >= _ROWS_PER_TERM * len(terms) else self.terms
        return float(np.sum(residuals(self.now[None], terms) ** 2) / (len(self.now) - len(terms) - 1) + _ROUNDING)


class Past:
    """The candidates are each series at each of the `lags`, and its square and its cube.

    The lags go up to 12 (n / 100)^¼ (Schwert 1989), and take in each period and the step before it.
    """

    def __init__(self, series: Array, timeline: Timeline, periods: Iterable[float] = ()) -> None:
        reach = timeline.earlier(1) >= 0
        least, sources = _KEPT * reach.sum(), {1: timeline.earlier(1)}
        seasonal = (round(period) + k for period in periods for k in (0, 1))
        for lag in sorted({*range(2, 1 + int(12 * (len(reach) / 100) ** 0.25)), *seasonal}):
            if np.sum(further := reach & ((source := timeline.earlier(lag)) >= 0)) < least:
                break
            reach, sources[lag] = further, source
        self.lags, self._series = list(sources), series
        most = min(_MOST_ROWS, max(_MOST_CELLS // (_POWERS * len(sources) * len(series)), 1000))
        self._rows = np.flatnonzero(reach)[some_rows(reach.sum(), most)]
        self._last = sources[1][self._rows]
        filled = standardised(pd.DataFrame(series.T).ffill().to_numpy().T)
        lines = np.concatenate([filled[:, source[self._rows]] for source in sources.values()])
        self._terms = np.concatenate([lines, *(lines.clip(-_CLIP, _CLIP) ** k for k in range(2, _POWERS + 1))])

    def fit(self, target: int, held: Array | None = None, among: Array | None = None) -> Fit | None:
        """Select a series' parents `among` some rows, given `held` terms with a value for each row of the timeline."""
        count, values = len(self._series), self._series[target]
        present = np.isfinite(values[self._rows] + values[self._last]) & (among is None or np.isin(self._rows, among))
        rows, terms = self._rows[present], self._terms[:, present]
        fixed = np.vstack([terms[target], *(() if held is None else held[:, rows])])
        if len(rows) < 2 * LEAST_ROWS + len(fixed):
            return None
        now = standardised(values[None])[0, rows]
        chosen = [target, *stepwise(now, fixed, terms)]
        left = standardised(
            residuals(np.vstack([now, terms[: count * len(self.lags)]]), np.vstack([fixed, terms[chosen]]))
        )
        useful = np.flatnonzero(np.abs(left[1:] @ left[0]) > _USEFUL * len(rows) ** 0.5).tolist()
        return Fit(rows, now, terms[chosen], self._places(chosen), self._places(useful))

    def _places(self, terms: list[int]) -> list[tuple[int, int]]:
        count = len(self._series)
        return list(dict.fromkeys((k % count, self.lags[k // count % len(self.lags)]) for k in terms))
