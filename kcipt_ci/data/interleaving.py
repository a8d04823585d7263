"""Warn of a panel whose units take turns in the rows, but which is searched as one series.

A context may label units, or the regimes of one series, and only the values tell which. In a series, a row follows from
the rows just before it. In a panel sorted by time, it follows from the last row at its own level.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import scipy

from kcipt_ci._utils.types import Array
from kcipt_ci.data.autoregression import centred, residuals
from kcipt_ci.data.table import LEAST_ROWS, Table
from kcipt_ci.data.timeline import Timeline

_LEVEL = 0.001  # of each F test, for all the series together. Higher warns of weaker panels, and of more regimes
_MANY = 1 / 3  # share of the rows. Two units in a random order give a half, and regimes that last four rows a quarter
_ROWS_PER_SERIES = 24  # three for each of its terms in a regression. Series beyond that number are left out


def notes(table: Table, timeline: Timeline, context: Hashable) -> list[str]:
    """Return a warning if the levels of the context, within a run, look like separate series."""
    rows = np.arange(len(timeline.run))
    own = pd.Series(rows).groupby([timeline.run, timeline.level]).shift(fill_value=-1).to_numpy()
    # The two readings differ only where a level comes back after another.
    returns = rows[(own >= 0) & (own < rows - 1)]
    if len(returns) < LEAST_ROWS:
        return []
    within = pd.DataFrame(table.values.T).groupby(timeline.level).rank(pct=True)
    ranks = centred(within.fillna(0.5).to_numpy().T, timeline.level)
    ranks = ranks[np.argsort(-ranks.var(1), kind="stable")[: max(len(returns) // _ROWS_PER_SERIES, 1)]]
    values = np.vstack([ranks, centred(ranks**2, timeline.level)])  # the squares show links that are not monotone
    now, last, second = (values[:, returns - lag] for lag in range(3))
    same, after = values[:, own[returns]], values[:, own[returns] + 1]
    # The level's last row must beat the row before. Or else it must beat the row that came after itself: where units
    # share their shocks the row before predicts well too, but in one series the later of two rows is the better.
    is_panel = np.any(_pvalues(now, same, last) < np.minimum(_pvalues(now, last, same), _LEVEL)) or np.any(
        _pvalues(now, same, last, second, after) < _LEVEL * np.minimum(_pvalues(now, after, last, same), 1)
    )
    is_series = np.any(_pvalues(now, np.vstack([last, second]), same) < _LEVEL)
    # These fits can miss every link. It is then reason enough that many lags cross from one level to another.
    if not is_panel and (is_series or len(returns) < _MANY * len(rows)):
        return []
    return [
        f"The levels of {context!r} take turns in the rows, as the units of a panel sorted by time do. The rows are "
        "searched as one series, so a lag reaches from one level into another, which hides links within units. If "
        f"{context!r} labels units rather than regimes of one series, name it as runs= too."
    ]


def _pvalues(targets: Array, added: Array, *given: Array) -> Array:
    """Return for each target the p-value of the F test that `added` predicts it, times the number of targets."""
    before, after = (np.sum(residuals(targets, np.vstack(each)) ** 2, 1) + 1e-9 for each in (given, (*given, added)))
    free = targets.shape[1] - sum(map(len, given)) - len(added) - 1
    gains = np.maximum(before / after - 1, 0)
    return np.asarray(len(targets) * scipy.special.fdtrc(len(added), free, gains * free / len(added)))
