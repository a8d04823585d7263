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

_MANY_VALUES = 150  # further values count for nothing, so that rounding which leaves this many changes no trait


class Traits(NamedTuple):
    """The traits of one variable. `Marginal` and `measure_traits` give their formulas."""

    dependence: float
    values: float
    density: float
    negentropy: float
    unevenness: float


class Marginal:
    """The observed values of one column."""

    def __init__(self, values: Array, categorical: bool) -> None:
        self.levels, self._counts = np.unique(values[~np.isnan(values)], return_counts=True)
        self.is_fine = not categorical and len(self.levels) > FEW_LEVELS

    @property
    def values(self) -> float:
        """min(k, 150) / 150, for k distinct values."""
        return min(len(self.levels) / _MANY_VALUES, 1.0)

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
    density is 1 if the score gives the variable one. The negentropy is then log(1 + 10 J), for J nats a row.
    """
    lines = {node: terms[node].scales[1] for node in marginals}
    found = {}
    for node, columns in marginals.items():
        own, n = lines[node], lines[node].shape[1]
        products = (own @ other.T / n for other in lines.values())
        correlations = (abs(each.item()) if each.size == 1 else np.linalg.norm(each, 2) for each in products)
        found[node] = Traits(
            dependence=float(np.log(sum(correlations))),
            values=float(np.mean([column.values for column in columns])),
            density=float(terms[node].warps is not None),
            negentropy=float(np.log1p(10 * terms[node].negentropy[0] / n)),
            unevenness=float(np.mean([column.unevenness for column in columns])),
        )
    return found
