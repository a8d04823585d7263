"""Learn permutations without fixed points that minimise Tr(PD), in time and memory linear in n."""

import math
from dataclasses import dataclass

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.citest.assignment import BLOCK, successive_assignments
from kcipt_ci.citest.distortion import Metric
from kcipt_ci.citest.partition import coordinates, partition
from kcipt_ci.regression.clusters import Clusters

# The fewest rows that a block may be left with in order to keep tied rows together. A lower limit keeps more ties
# together, but a small block has to reuse its pairs.
_LEAST_BLOCK = BLOCK // 8
_FEW = 5  # up to this many permutations, blocks of half the size are enough, and take half the time
_BATCH = 32  # blocks whose distances are held at once
# About how many rows of one cluster a block may hold. With more, partners are nearer in Z, but each cluster is paired
# with fewer other clusters.
_CROWD = BLOCK // 8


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
    def from_partners(cls, partners: Array, distortion: float, clusters: Clusters | None = None) -> "Permutations":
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
        for k in range(len(partners)):
            for i in range(partners.shape[1]):
                j = np.uint32(partners[k, i])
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

    Where possible, a permutation pairs only rows of the same category, and does not pair rows that are within `window`
    of each other in `times` or in the same cluster. Such rows share more than Z, so swapping them would hide a
    dependence.
    """
    n = metric.points.shape[1]
    partners, total = np.empty((count, n), np.int32), 0.0
    points = coordinates(metric.points, metric.codes)
    # A permutation takes two partners from every row. Clusters and times rule out more, so they get the larger block.
    most = BLOCK // 2 if count <= _FEW and times is None and not clusters else BLOCK
    shuffle = rng.permutation(n).astype(np.int64)  # it breaks ties blind to the table's order
    rows, bounds = _blocks(points, [shuffle], most)
    if clusters and _is_crowded(rows, bounds, clusters):
        rows, bounds = _blocks(points, _layers(clusters, rng), most)
    for first in range(0, len(bounds) - 1, _BATCH):
        starts, ends = bounds[:-1][first : first + _BATCH, None], bounds[1:][first : first + _BATCH, None]
        sizes = (ends - starts)[:, 0]
        blocks = rows[np.minimum(starts + np.arange(sizes.max()), ends - 1)]  # a short block repeats its last row
        avoid = _avoided(blocks, metric.codes, times, window, clusters)
        total += successive_assignments(np.ascontiguousarray(metric.among(blocks)), avoid, blocks, sizes, partners)
    return partners, total / partners.size


def _avoided(blocks: Array, codes: Array, times: Array | None, window: int, clusters: Clusters | None) -> Array:
    """Return how strongly each pair in each block is to be avoided, or nothing if none is."""
    a, b = blocks[:, :, None], blocks[:, None]
    reasons = [(code[a] != code[b]) / len(codes) for code in codes]
    reasons += [] if times is None else [np.abs(times[a] - times[b]) <= window]
    reasons += [clusters.codes[a] == clusters.codes[b]] if clusters else []
    return np.asarray(np.sum(reasons, 0, float)) if reasons else np.empty((0, 0, 0))


def _blocks(points: Array, layers: list[Array], most: int) -> tuple[Array, Array]:
    """Return the rows of all the layers, block after block, and where the blocks start and the last ends."""
    bounds = [np.zeros(1, np.int64)]
    for rows in layers:
        bounds.append(bounds[-1][-1] + partition(points, rows, most, _LEAST_BLOCK)[1:])
    return np.concatenate(layers), np.concatenate(bounds)


def _is_crowded(rows: Array, bounds: Array, clusters: Clusters) -> bool:
    """Return whether the blocks hold too many rows of the same cluster.

    Where Z is alike within a cluster, the cluster's rows fill a block, and find no partners in other clusters.
    """
    block = np.repeat(np.arange(len(bounds) - 1, dtype=np.int64), np.diff(bounds))
    together = np.unique(block * len(clusters) + clusters.codes[rows], return_counts=True)[1]
    return bool(together @ together > _CROWD * len(rows))


def _layers(clusters: Clusters, rng: np.random.Generator) -> list[Array]:
    """Deal the rows out into layers, each with a few rows of every cluster."""
    n = len(clusters.codes)
    rows = rng.permutation(n).astype(np.int64)
    rows = rows[clusters.codes[rows].argsort(kind="stable")]
    layers = max(min(math.ceil((1 + clusters.mates) / _CROWD), n // BLOCK), 1)
    return [rng.permutation(rows[layer::layers]) for layer in range(layers)]
