"""Find a panel whose units take turns in the rows, but which is searched as one series.

A context may label the units of a panel or the regimes of one series, and only the values tell which. In one series, a
row is best predicted by the rows just before it. In a panel sorted by time, it is best predicted by the previous row
that has the same level of the context.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import scipy

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.types import Array
from kcipt_ci.data.autoregression import centred, residuals
from kcipt_ci.data.table import LEAST_ROWS, Table
from kcipt_ci.data.timeline import Timeline

# The significance level of each F test, for all the series together. A higher value detects panels with weaker links,
# but mistakes more regimes for units.
_LEVEL = 0.001
# If the F tests find nothing, the warning is given when at least this share of the rows return to an earlier level.
# Two units in a random order give a share of 1/2, and regimes that last four rows give 1/4.
_MANY = 1 / 3
# A series adds up to eight terms to a regression, and each term needs three rows. Series that do not fit are left out.
_ROWS_PER_SERIES = 24


def find(table: Table, timeline: Timeline, context: Hashable) -> Finding | None:
    """Return a finding if the levels of the context, within a run, look like separate series.

    It has a correction only if the regressions show them to be.
    """
    rows = np.arange(len(timeline.run))
    own = pd.Series(rows).groupby([timeline.run, timeline.level]).shift(fill_value=-1).to_numpy()
    # A panel and a single series differ only in the rows where a level comes back after another level.
    returns = rows[(own >= 0) & (own < rows - 1)]
    if len(returns) < LEAST_ROWS:
        return None
    within = pd.DataFrame(table.values.T).groupby(timeline.level).rank(pct=True)
    ranks = centred(within.fillna(0.5).to_numpy().T, timeline.level)
    ranks = ranks[np.argsort(-ranks.var(1), kind="stable")[: max(len(returns) // _ROWS_PER_SERIES, 1)]]
    values = np.vstack([ranks, centred(ranks**2, timeline.level)])  # the squares show links that are not monotone
    now, last, second = (values[:, returns - lag] for lag in range(3))
    same, after = values[:, own[returns]], values[:, own[returns] + 1]
    # The rows are a panel if the level's previous row (`same`) predicts better than the row just before (`last`), or
    # better than the row that followed it (`after`). The second comparison is for units that share their shocks, where
    # `last` predicts well too. In a single series `after` would predict better than `same`, since it is more recent.
    is_panel = np.any(_pvalues(now, same, last) < np.minimum(_pvalues(now, last, same), _LEVEL)) or np.any(
        _pvalues(now, same, last, second, after) < _LEVEL * np.minimum(_pvalues(now, after, last, same), 1)
    )
    is_series = np.any(_pvalues(now, np.vstack([last, second]), same) < _LEVEL)
    # The regressions can miss every link. In that case, warn if many lags would cross from one level to another.
    if not is_panel and (is_series or len(returns) < _MANY * len(rows)):
        return None
    text = (
        f"The levels of {context!r} take turns in the rows, as the units of a panel sorted by time do. The rows are "
        "searched as one series, so a lag reaches from one level into another, which hides links within units. If "
        f"{context!r} labels units rather than regimes of one series, name it as runs= too."
    )
    correction = Correction(f"took each level of {context!r} for a run, since they take turns in the rows as units do")
    return Finding("interleaved runs", text, [context], ["runs"], correction if is_panel else None)


def _pvalues(targets: Array, added: Array, *given: Array) -> Array:
    """Return for each target the p-value of the F test that `added` predicts it, times the number of targets."""
    before, after = (np.sum(residuals(targets, np.vstack(each)) ** 2, 1) + 1e-9 for each in (given, (*given, added)))
    free = targets.shape[1] - sum(map(len, given)) - len(added) - 1
    gains = np.maximum(before / after - 1, 0)
    return np.asarray(len(targets) * scipy.special.fdtrc(len(added), free, gains * free / len(added)))
