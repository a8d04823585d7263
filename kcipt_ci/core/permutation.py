"""Learn permutations without fixed points that minimise Tr(PD), in time and memory linear in n."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kcipt_ci.core.assignment import successive_assignments
from kcipt_ci.core.distortion import Metric
from kcipt_ci.core.types import Array

BLOCK = 64  # most rows in one exact assignment: larger blocks cut fewer neighbours apart, at a quadratic cost
_RESOLUTION = 2**16  # integer cost of a block's largest distance
_AVOID = 2**23  # dearer than any pair used in every permutation
_FORBID = 2**26  # dearer than any way round


@dataclass(frozen=True)
class Permutations:
    """K permutations of the rows, nearest first.

    Attributes
    ----------
    partners
        K × n: the row from which each row takes its Y.
    distortion
        The mean of Tr(PD)/n.
    mixing
        W, the symmetrised mean of the permutation matrices.
    overlap
        ‖W‖²/n, the share by which the permuted samples add to the statistic's variance.
    """

    partners: Array
    distortion: float
    mixing: sparse.csr_array
    overlap: float

    @classmethod
    def of(cls, partners: Array, distortion: float) -> "Permutations":
        count, n = partners.shape
        inverses = np.empty_like(partners)
        np.put_along_axis(inverses, partners, np.arange(n), axis=1)
        both = np.concatenate([partners.T, inverses.T], axis=1)
        both.sort()
        weights = np.full(both.size, 0.5 / count, np.float32)
        mixing = sparse.csr_array((weights, both.ravel(), np.arange(n + 1, dtype=np.int32) * 2 * count), shape=(n, n))
        mixing.has_sorted_indices = True
        mixing.sum_duplicates()
        return cls(partners, distortion, mixing, float(mixing.data @ mixing.data) / n)

    def mean_of(self, features: Array) -> Array:
        """Return the features averaged over the permuted samples."""
        return np.ascontiguousarray((self.mixing @ features.T).T)


def learn(
    metric: Metric, count: int, rng: np.random.Generator, times: Array | None = None, window: int = 0
) -> tuple[Array, float]:
    """Return `count` permutations, each avoiding the pairs already used, and their mean Tr(PD)/n.

    Where they can, they stay inside categories and leave alone rows within `window` of each other in `times`.
    """
    n = metric.points.shape[1]
    partners, total = np.empty((count, n), np.int32), 0.0
    # Codes are stretched so that blocks part categories first. The shuffle breaks ties blind to the order of the rows.
    for rows in _blocks(np.vstack([metric.codes * 1e6, metric.points]), rng.permutation(n)):
        distances = metric.among(rows)
        low = distances.min()
        cost = ((distances - low) * (_RESOLUTION / (distances.max() - low or 1))).astype(np.int32)
        if len(metric.codes):
            codes = metric.codes[:, rows]
            cost += ((codes[:, :, None] != codes[:, None]).mean(0) * _AVOID).astype(np.int32)
        if times is not None:
            cost[np.abs(times[rows, None] - times[rows]) <= window] += _AVOID
        np.fill_diagonal(cost, _FORBID)
        found = successive_assignments(cost, count, _RESOLUTION)
        partners[:, rows] = rows[found]
        total += distances[np.arange(len(rows)), found].sum()
    return partners, total / partners.size


def _blocks(points: Array, rows: Array) -> Iterator[Array]:
    """Halve the rows along their widest coordinate until they fit a block."""
    if len(rows) <= BLOCK:
        yield rows
        return
    cut = len(rows) // 2
    if len(points):
        local = points.take(rows, axis=1)
        centred = local - local.sum(1, keepdims=True) / len(rows)
        along = local[np.einsum("ij,ij->i", centred, centred).argmax()]
        order = along.argsort()
        rows, along = rows[order], along[order]
        if along[cut - 1] == along[cut]:
            cut = _between_ties(along, cut)
    yield from _blocks(points, rows[:cut])
    yield from _blocks(points, rows[cut:])


def _between_ties(ascending: Array, cut: int) -> int:
    """Move a cut to the nearer end of its run of equal values, unless that leaves too small a block."""
    ends = [int(ascending.searchsorted(ascending[cut], side)) for side in ("left", "right")]
    usable = [end for end in ends if BLOCK // 8 <= end <= len(ascending) - BLOCK // 8]
    return min(usable, key=lambda end: abs(end - cut), default=cut)
