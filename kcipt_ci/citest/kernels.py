"""Kernels on a variable: the chosen kernel on its numbers, times equality of its categories."""

import numpy as np
import scipy

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array, Pairwise
from kcipt_ci.regression.columns import Variable
from kcipt_ci.regression.transforms import landmarks, standardise

# The number of rows used for a Nyström expansion, and for the median width where speed matters. More rows are more
# exact, and slower.
_LANDMARKS = 64


def call(name: str, function: Pairwise, a: Array, b: Array) -> Array:
    """Call a user's kernel or distance on two sets of rows, and check what it returns."""
    matrix = np.array(function(a, b), float)
    if matrix.shape != (len(a), len(b)) or not np.isfinite(matrix).all():
        raise ValueError(
            f"The {name} callable must take arrays of m and k rows and return a finite m × k matrix; "
            f"for {len(a)} and {len(b)} rows it returned shape {matrix.shape} or values that are not finite."
        )
    return matrix


@compiled("f8[:, :, :], f8")
def _distances(points: Array, width: float) -> Array:
    """Return the distances within each block of points: a Gaussian kernel's, or with a width of 0 the plain ones."""
    blocks, size, dimensions = points.shape
    distances = np.empty((blocks, size, size))
    for b in range(blocks):
        for i in range(size):
            for j in range(i + 1):
                squared = 0.0
                for k in range(dimensions):
                    squared += (points[b, i, k] - points[b, j, k]) ** 2
                if width:
                    squared = 2 - 2 * np.exp(squared * (-0.5 / width**2))
                distances[b, i, j] = distances[b, j, i] = np.sqrt(squared)
    return distances


class Kernel:
    """A kernel between the observations of `points`, addressed by row number."""

    def __init__(
        self,
        points: Array,
        kind: str | Pairwise,
        width: float | None,
        degree: int,
        codes: Array | None = None,
        median_rows: int = _LANDMARKS,
    ) -> None:
        self.points = np.ascontiguousarray(points.T, float)
        self.codes = np.empty((0, len(self.points))) if codes is None else codes
        self.kind, self.degree = kind, degree
        self.width = float(width or self._median_distance(median_rows))

    @classmethod
    def on(
        cls, variable: Variable, kind: str | Pairwise, width: float | None, degree: int, median_rows: int = _LANDMARKS
    ) -> "Kernel":
        """Return the kernel on the variable's z-scored numbers and its categories."""
        points = variable.stack(column.standardised() for column in variable.numeric)
        codes = variable.stack(column.values for column in variable.categorical)
        return cls(points, kind, width, degree, codes, median_rows)

    @classmethod
    def on_ranks(cls, z: Variable) -> "Kernel":
        """Return the default method's kernel: Gaussian, on the columns' smoothed ranks."""
        points = standardise(z.stack(column.uniform for column in z.numeric).astype(float))
        return cls(points, "gaussian", None, 0, z.stack(column.values for column in z.categorical))

    def _median_distance(self, rows: int) -> float:
        """Return the median distance among up to `rows` points, without the tied pairs, which could make it 0."""
        distances = _distances(self.points[landmarks(len(self.points), rows)][None], 0.0)
        distances = np.sort(distances[distances > 0])
        return (
            float(distances[(len(distances) - 1) // 2] + distances[len(distances) // 2]) / 2 if len(distances) else 1.0
        )

    def __call__(self, rows: Array, others: Array) -> Array:
        a, b = self.points[rows], self.points[others]
        if not a.size:
            gram = np.ones((len(a), len(b)))
        elif callable(self.kind):
            gram = call("kernel", self.kind, a, b)
        elif self.kind == "linear":
            gram = a @ b.T
        elif self.kind == "polynomial":
            gram = (1 + a @ b.T) ** self.degree
        else:
            gram = np.exp(scipy.spatial.distance.cdist(a, b, "sqeuclidean") * (-0.5 / self.width**2))
        for code in self.codes:
            gram *= code[rows, None] == code[others]
        return gram

    def distances(self, blocks: Array) -> Array:
        """Return the RKHS distances ‖φ(zᵢ) − φ(zⱼ)‖ among the rows of each block."""
        if self.kind in ("auto", "gaussian"):
            distances = _distances(self.points.take(blocks, 0), self.width)
            for code in self.codes[:, blocks]:
                distances[code[:, :, None] != code[:, None]] = 2**0.5
            return distances
        grams = np.array([self(rows, rows) for rows in blocks])
        norms = grams.diagonal(0, 1, 2)
        return np.asarray(np.sqrt(np.maximum(norms[:, :, None] + norms[:, None] - 2 * grams, 0)))

    def paired_distances(self, rows: Array, partners: Array) -> Array:
        """Return the RKHS distance between each row and its partner."""
        if self.kind not in ("auto", "gaussian"):
            pairs = ((rows[at : at + 32], partners[at : at + 32]) for at in range(0, len(rows), 32))
            return np.concatenate([self.distances(np.concatenate([a, b])[None])[0].diagonal(len(a)) for a, b in pairs])
        offsets = self.points.take(rows, 0) - self.points.take(partners, 0)
        similar = np.exp(np.einsum("ij,ij->i", offsets, offsets) * (-0.5 / self.width**2))
        for code in self.codes:
            similar *= code[rows] == code[partners]
        return np.asarray(np.sqrt(2 - 2 * similar))

    def features(self, count: int) -> Array:
        """Return up to `count` leading principal components of the feature map, by Nyström's method."""
        n = len(self.points)
        # The extremes keep a rare value from being missed.
        centres = np.concatenate([landmarks(n, _LANDMARKS), self.points.argmin(0), self.points.argmax(0)])
        values, vectors = np.linalg.eigh(self(centres, centres))
        keep = values > 1e-9 * values[-1]
        mapped = self(np.arange(n), centres) @ (vectors[:, keep] / np.sqrt(values[keep]))
        mapped -= mapped.mean(0)
        values, vectors = np.linalg.eigh(mapped.T @ mapped / n)
        leading = np.flatnonzero(values > 1e-9 * values.max(initial=0))[::-1][:count]
        return np.asarray((mapped @ vectors[:, leading]).T / np.sqrt(values.max(initial=1e-300)), np.float32)
