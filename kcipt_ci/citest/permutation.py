"""Learn permutations without fixed points that minimise Tr(PD), in time and memory linear in n."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.citest.assignment import BLOCK, successive_assignments
from kcipt_ci.citest.distortion import Metric
from kcipt_ci.citest.partition import CATEGORY_SCALE, partition
from kcipt_ci.regression.clusters import Clusters

_LEAST_BLOCK = BLOCK // 8  # a smaller block keeps more ties together, and must reuse its pairs
_CROWD = BLOCK // 8  # rows of one cluster in a block. More pair nearer rows, and each cluster with fewer others


@dataclass(frozen=True)
class Permutations:
    """K permutations of the rows, nearest first. W is the symmetrised mean of their matrices.

    Attributes
    ----------
    partners
        K × n: the row from which each row takes its Y.
    distortion
        The mean of Tr(PD)/n.
    squared_norm
        ‖W‖²/n in the Frobenius norm, the share by which the permuted samples add to the statistic's variance. With
        clusters it is that of W summed over each pair of clusters, if that is larger.
    """

    partners: Array
    distortion: float
    squared_norm: float

    @classmethod
    def of(cls, partners: Array, distortion: float, clusters: Clusters | None = None) -> "Permutations":
        squared_norm = _squared_norm(partners)
        if clusters:
            own, other = np.tile(clusters.codes, len(partners)), clusters.codes[partners.ravel()]
            pairs = np.concatenate([own * len(clusters) + other, other * len(clusters) + own])
            weights = np.unique(pairs, return_counts=True)[1] / (2 * len(partners))
            squared_norm = max(squared_norm, float(weights @ weights / (clusters.sizes @ clusters.sizes)))
        return cls(partners, distortion, squared_norm)

    def mean_of(self, features: Array, nearest: int | None = None) -> Array:
        """Return the features averaged over the permuted samples, or over the `nearest` few: their product with W."""
        return _mix(features, self.partners[:nearest])


@compiled("i4[:, :]")
def _squared_norm(partners: Array) -> float:
    count, n = partners.shape
    shared = 0
    for first in partners:
        for second in partners:
            for i in range(n):
                shared += (first[i] == second[i]) + (second[np.uint32(first[i])] == i)
    return float(shared / (2 * count**2 * n))


@compiled("f4[:, :], i4[:, :]")
def _mix(features: Array, partners: Array) -> Array:
    mixed, weight = np.zeros_like(features), np.float32(0.5 / len(partners))
    for a in range(len(features)):
        for partner in partners:
            for i in range(len(partner)):
                j = np.uint32(partner[i])
                mixed[a, i] += weight * features[a, j]
                mixed[a, j] += weight * features[a, i]
    return mixed


def learn(
    metric: Metric,
    count: int,
    rng: np.random.Generator,
    times: Array | None = None,
    window: int = 0,
    clusters: Clusters | None = None,
) -> tuple[Array, float]:
    """Return `count` permutations, each avoiding the pairs already used, and their mean Tr(PD)/n.

    Where they can, they stay inside categories and leave alone rows within `window` of each other in `times`, or in
    one of the `clusters`. Such rows share more than Z, so swapping them would hide a dependence.
    """
    n = metric.points.shape[1]
    partners, total = np.empty((count, n), np.int32), 0.0
    # The shuffle breaks ties blind to the order of the rows.
    points = np.ascontiguousarray(np.vstack([metric.codes * CATEGORY_SCALE, metric.points]), float)
    blocks = _blocks(points, rng.permutation(n))
    for rows in _uncrowded(blocks, points, clusters, rng) if clusters else blocks:
        avoid = np.zeros((len(rows), len(rows)) if len(metric.codes) or times is not None or clusters else (0, 0))
        for code in metric.codes:
            avoid += (code[rows, None] != code[rows]) / len(metric.codes)
        if times is not None:
            avoid += np.abs(times[rows, None] - times[rows]) <= window
        if clusters:
            avoid += clusters.codes[rows, None] == clusters.codes[rows]
        found, distance = successive_assignments(np.ascontiguousarray(metric.among(rows)), avoid, count)
        partners[:, rows] = rows[found]
        total += distance
    return partners, total / partners.size


def _blocks(points: Array, rows: Array) -> list[Array]:
    return [rows[start:end] for start, end in pairwise(partition(points, rows, BLOCK, _LEAST_BLOCK).tolist())]


def _uncrowded(blocks: list[Array], points: Array, clusters: Clusters, rng: np.random.Generator) -> list[Array]:
    """Return blocks in which rows can find partners in other clusters.

    Where Z is alike within a cluster, its rows fill a block. The rows are then dealt out into layers, each with a few
    rows of every cluster, and each layer is divided into blocks of its own.
    """
    n = len(clusters.codes)
    together = sum(np.square(np.unique(clusters.codes[rows], return_counts=True)[1]).sum() for rows in blocks) / n
    if together <= _CROWD:
        return blocks
    rows = rng.permutation(n)
    rows = rows[clusters.codes[rows].argsort(kind="stable")]
    layers = max(min(math.ceil((1 + clusters.mates) / _CROWD), n // BLOCK), 1)
    return [block for layer in range(layers) for block in _blocks(points, rng.permutation(rows[layer::layers]))]
