"""What a variable's own values say about its place in the causal order of a measured table.

Causes such as sex, age or a setting of the design tend to have few values, spread evenly. Effects tend to have many
values, thin out towards a tail, and be correlated with much else. No trait depends on a column's name, units or sign.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import FEW_LEVELS
from kcipt_ci.search.score.terms import Terms

# Repeats are counted among at most this many rows, so that a longer table does not look coarser.
_ROWS = 500
_ROUNDED = 0.25  # the share of repeats at which a table's numbers count as wholly rounded


class Traits(NamedTuple):
    """The traits of one variable. `Marginal` and `measure_traits` give their formulas."""

    dependence: float
    repeats: float
    negentropy: float
    unevenness: float


class Marginal:
    """The observed values of one column."""

    def __init__(self, values: Array, categorical: bool) -> None:
        self.levels, self._counts = np.unique(values[~np.isnan(values)], return_counts=True)
        self.is_fine = not categorical and len(self.levels) > FEW_LEVELS

    @property
    def repeats(self) -> float:
        """The expected share of repeats among m of the n rows: 1 − Σ (1 − (1 − m/n)^count) / m."""
        n = self._counts.sum()
        m = min(_ROWS, n)
        return float(1 - (1 - (1 - m / n) ** self._counts).sum() / m) if len(self._counts) < n else 0.0

    @property
    def unevenness(self) -> float:
        """1 − H / log k, for the entropy H of the shares at k levels.

        A fine column (a numeric one with over `FEW_LEVELS` values) is first binned linearly onto k evenly spaced
        points.
        """
        counts = self._counts
        if self.is_fine:
            places = (self.levels - self.levels[0]) / np.ptp(self.levels) * (FEW_LEVELS - 1)
            counts = np.maximum(1 - np.abs(places - np.arange(FEW_LEVELS)[:, None]), 0) @ counts
        return float(1 - entr(counts / counts.sum()).sum() / np.log(len(counts)))


def measure_traits(terms: Mapping[int, Terms], marginals: Mapping[int, Sequence[Marginal]]) -> dict[int, Traits]:
    """Return each variable's traits. A group has the mean of its columns'.

    The dependence is log Σ r, over the largest canonical correlation r with each variable, itself included. The
    negentropy is log(1 + 10 J), for J nats a row; a variable without a density has none.
    """
    lines = {node: terms[node].scales[1] for node in marginals}
    found = {}
    for node, columns in marginals.items():
        own, n = lines[node], lines[node].shape[1]
        products = (own @ other.T / n for other in lines.values())
        correlations = (abs(each.item()) if each.size == 1 else np.linalg.norm(each, 2) for each in products)
        found[node] = Traits(
            dependence=float(np.log(sum(correlations))),
            repeats=float(np.mean([column.repeats for column in columns])),
            negentropy=float(np.log1p(10 * terms[node].negentropy[0] / n)),
            unevenness=float(np.mean([column.unevenness for column in columns])),
        )
    return found


def rounding(marginals: Mapping[int, Sequence[Marginal]]) -> float:
    """Return 0 if the fine columns repeat no value, as in a simulation, and 1 if they repeat many or there is none."""
    repeats = [column.repeats for columns in marginals.values() for column in columns if column.is_fine]
    return min(float(np.mean(repeats)) / _ROUNDED, 1.0) if repeats else 1.0
