"""Target-specific regressors, for two shapes that a basis built from Z alone fits badly.

A single index is a curve in aᵀz, with a the target's least-squares direction. A change point is a step where the
pilot fit's residual shifts abruptly, along a column or along that index.
"""

import math

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression.basis import decaying_cosines
from kcipt_ci.regression.columns import FEW_LEVELS, Variable
from kcipt_ci.regression.transforms import ROWS_PER_COSINE, ordered, to_unit

_INDEX_COSINES = 8  # more follow a sharper curve, and are always paid for in degrees of freedom
_INDEX_WIDTH = 2  # in standard deviations, of the arctan that bounds the index. Wider resolves its centre less
_INDEX_RESOLUTION = 1e5  # where rows may be equal, indices closer than one over this differ by rounding alone
# Half a scan window is this × √n observations, within these limits. Wider finds smaller steps, and places them worse.
_WINDOW_SCALE, _LEAST_WINDOW, _MOST_WINDOW = 0.4, 3, 50
_SCAN_MULTIPLICITY = 4.0  # times the number of windows. Less finds smaller steps, and spends power on false ones
_FURTHER_STEP_SCORE = 2.7  # the z-score that later steps need: lower, since one step makes others likely
_STEP_HEIGHT = 6.0  # a large regressor is hardly shrunk, which suits a step that has passed a test
_MOST_STEPS = 20  # bounds the time and the degrees of freedom


class AdaptiveRegressors:
    """What the search for them needs of Z. `shuffle` orders tied observations."""

    def __init__(self, z: Variable, shuffle: Array) -> None:
        self.shuffle, self.tied = shuffle, all(column.levels < z.n for column in z.numeric)
        orders = (
            column.order if column.levels == z.n else ordered(column.ranks, shuffle)
            for column in z.numeric
            if column.levels > FEW_LEVELS
        )
        self.orders = z.stack(orders).astype(np.int32)
        self.linear = z.stack(column.winsorised for column in z.numeric).astype(np.float32, copy=False)
        self.to_index = np.linalg.inv(self.linear @ self.linear.T + np.eye(len(self.linear))).astype(np.float32)

    def of(self, target: Array, pilot_residual: Array, design_effect: float = 1.0) -> Array:
        """With clustered rows, a step must stand out against noise that is larger by the `design_effect`."""
        n, curves, orders = len(target), [], self.orders
        if (index := self._index(target)) is not None:
            uniform = to_unit(np.arctan(index / (_INDEX_WIDTH * math.sqrt(index @ index / n) or 1)))
            curves.append(decaying_cosines(uniform, min(_INDEX_COSINES, int(n / design_effect / ROWS_PER_COSINE))))
            orders = np.concatenate([orders, self._order(index)[None]], dtype=np.int32)
        return np.concatenate([*curves, _change_points(pilot_residual, orders, design_effect)])

    def _order(self, index: Array) -> Array:
        if self.tied:
            return ordered(np.rint(index * _INDEX_RESOLUTION), self.shuffle)
        return np.asarray(self.shuffle[index[self.shuffle].argsort()])

    def _index(self, target: Array) -> Array | None:
        """A single column is its own index, and is in the basis."""
        return (self.to_index @ (self.linear @ target)) @ self.linear if len(self.linear) > 1 else None


@compiled("f4[:], i4[:, :], f8")
def _change_points(residual: Array, orders: Array, design_effect: float) -> Array:
    """Return a step function wherever the residual's sums over two adjacent windows differ, along one of the orders."""
    count, n = orders.shape
    half = min(max(_LEAST_WINDOW, int(_WINDOW_SCALE * n**0.5)), _MOST_WINDOW)
    contrast, sums, squares = np.zeros((count, n), np.float32), np.zeros(n + 1), 0.0
    for i in range(n):
        squares += residual[i] ** 2 * min(design_effect, 2 * half)
    for j in range(count):
        for i in range(n):
            sums[i + 1] = sums[i] + residual[np.uint32(orders[j, i])]
        for i in range(half, n - half + 1):
            contrast[j, i] = abs(sums[i + half] - 2 * sums[i] + sums[i - half])
    # The largest of m standard normals is about √(2 log m), and the first step must beat that.
    first = np.sqrt(2 * np.log(_SCAN_MULTIPLICITY * max(count, 1) * n / half))
    steps, found = np.empty((_MOST_STEPS, n), np.float32), 0
    while found < _MOST_STEPS:
        best, order, at = (_FURTHER_STEP_SCORE if found else first) * np.sqrt(2 * half * squares / n), -1, 0
        for j in range(count):
            for i in range(n):
                if contrast[j, i] > best:
                    best, order, at = contrast[j, i], j, i
        if order < 0:
            break
        for i in range(n):
            steps[found, orders[order, i]] = _STEP_HEIGHT * (i >= at)
        for i in range(at - half, at + half):
            contrast[order, i] = 0
        found += 1
    return steps[:found]
