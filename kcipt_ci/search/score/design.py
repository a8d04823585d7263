"""Least squares on a family's terms, keeping only the blocks of terms that pay: whose gain covers their penalty."""

import numpy as np
from scipy.linalg import blas, lapack

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression import products
from kcipt_ci.regression.cholesky import factorise

TERM = 1.5  # nats that a further term must gain: three times what chance gives it
# A block of k terms must gain `BLOCK` + k · `TERM` nats, since one of many blocks is apt to pay by chance.
BLOCK = 2.0
LEAST_VARIANCE = 1e-8  # a smaller residual is rounding error, and earns no more
# Added to the diagonal of a Gram matrix, as a share of it, to outweigh rounding in double and in single precision.
_JITTER, _SINGLE_JITTER = 1e-9, 1e-5


class Design:
    """A design matrix whose blocks are each orthogonalised against all earlier ones, so that their gains add up.

    The terms X are the rows of `pool` in the `slots`. They come in blocks of the given `sizes`. The first `lines`
    blocks are the parents' linear terms, and the others are optional. `gram` holds the inner products of the terms and
    then of the child's responses.

    With X Xᵀ = L Lᵀ, the effects of a target y are L⁻¹ X y, and a block gains ‖its effects‖² / 2σ² nats.

    Attributes
    ----------
    effects
        The effects L⁻¹ X y of each response y, one a row.
    covariance
        The residual covariance of the responses, given all the terms.
    """

    def __init__(self, pool: Array, slots: Array, gram: Array, sizes: Array, lines: int) -> None:
        self._pool, self._slots, self._sizes, self._lines = pool, slots, sizes, lines
        self.n, count = pool.shape[1], len(slots)
        self._dof = max(self.n - 1 - count, 1)
        diagonal = gram.reshape(-1)[:: len(gram) + 1]
        diagonal[:count] += _JITTER * self.n
        diagonal[count:] += LEAST_VARIANCE * self.n
        self._root = lapack.dpotrf(gram[:count, :count].T, lower=1, clean=0)[0]
        self.effects = _solved(self._root, gram[count:, :count])
        self.covariance = (gram[count:, count:] - self.effects @ self.effects.T) / self._dof

    def select(self, effects: Array, variances: Array, free_lines: bool = True) -> tuple[Array, Array]:
        """Return each target's fitted values on the blocks that pay for it, and the cost of those blocks.

        `variances` are the targets' residual variances. With `free_lines`, the linear blocks cost nothing.
        """
        squares = effects**2 / np.maximum(variances, LEAST_VARIANCE)[:, None]
        kept, costs = _paying(squares, self._sizes, 1, self._lines * free_lines)
        return self._fitted(self._root, effects * kept), costs

    def select_for(self, targets: Array, free_lines: bool = True) -> tuple[Array, Array]:
        """Like `select`, for centred targets that are not among the responses."""
        effects = _solved(self._root, products.inner(self._pool, self._slots, targets))
        left = np.einsum("ij,ij->i", targets, targets) - np.einsum("ij,ij->i", effects, effects)
        return self.select(effects, left / self._dof, free_lines)

    def select_jointly(self) -> tuple[Array, Array, float]:
        """Like `select`, for all the responses, which keep or drop each block together.

        Return the fitted values, the residual covariance and the cost.
        """
        squares = (self.effects * np.linalg.solve(self.covariance, self.effects)).sum(0, keepdims=True)
        kept, costs = _paying(np.abs(squares), self._sizes, len(self.effects), self._lines)
        dropped = self.effects * ~kept
        covariance = (self.covariance * self._dof + dropped @ dropped.T) / self.n
        return self._fitted(self._root, self.effects * kept), covariance, float(costs[0])

    def select_weighted(self, target: Array, weights: Array) -> tuple[Array, float]:
        """Like `select`, for one target whose noise has the variances 1 / weights."""
        scaled = _centred_and_scaled(self._pool, self._slots, weights)
        gram = blas.ssyrk(1.0, scaled.T, trans=1, lower=1).astype(float)
        gram.flat[:: len(gram) + 1] = gram.diagonal() * (1 + _SINGLE_JITTER) + _JITTER * self.n
        root = lapack.dpotrf(gram, lower=1, clean=0, overwrite_a=1)[0]
        effects = _solved(root, (scaled @ (np.sqrt(weights) * target))[None])
        kept, costs = _paying(effects**2, self._sizes, 1, self._lines)
        return self._fitted(root, effects * kept), float(costs[0])

    def _fitted(self, root: Array, effects: Array) -> Array:
        return products.combination(self._pool, self._slots, _solved(root, effects, transposed=True))


def _solved(root: Array, rows: Array, transposed: bool = False) -> Array:
    """Return L⁻¹ or L⁻ᵀ times each of the rows."""
    return np.asarray(blas.dtrsm(1.0, root, rows.T, lower=1, trans_a=transposed).T)


@compiled("f8[:, :], i8[:], i8, i8")
def _paying(squares: Array, sizes: Array, targets: int, free: int) -> tuple[Array, Array]:
    """Return, for each row of squared effects, which terms are in a block that pays, and what those blocks cost.

    The first `free` blocks cost nothing, and the cost of the others counts each term `targets` times, once for each
    target that shares the block.
    """
    kept, costs = np.empty(squares.shape, np.bool_), np.zeros(len(squares))
    for t in range(len(squares)):
        start = 0
        for block, size in enumerate(sizes):
            gain, cost = 0.0, 0.0 if block < free else BLOCK + TERM * targets * size
            for j in range(start, start + size):
                gain += squares[t, j] / 2
            for j in range(start, start + size):
                kept[t, j] = gain >= cost
            costs[t] += cost * (gain >= cost)
            start += size
    return kept, costs


@compiled("f8[:, :], i8[:], i8, i8, i8")
def gaussian_gain(gram: Array, sizes: Array, lines: int, n: int, together: int) -> float:
    """Return −(n/2) Σ log(1 − R²) over the blocks that pay, less their cost, from the Gram matrix alone.

    The arguments are as for a `Design`, and `gram` is overwritten. The responses are scored in consecutive groups of
    `together`, and the best group's gain is returned.
    """
    count, best = sizes.sum(), -np.inf
    factorise(gram, count, _JITTER * n)  # this leaves each response's effects in its row
    for first in range(count, len(gram), together):
        squares, gain = np.zeros((1, count)), 0.0
        for j in range(first, first + together):
            left = gram[j, j]
            for k in range(count):
                left -= gram[j, k] ** 2
            for k in range(count):
                squares[0, k] += gram[j, k] ** 2 * max(n - 1 - count, 1) / max(left, LEAST_VARIANCE * n)
        kept, costs = _paying(squares, sizes, together, lines)
        for j in range(first, first + together):
            left = gram[j, j]
            for k in range(count):
                left -= gram[j, k] ** 2 * kept[0, k]
            gain -= n / 2 * np.log(max(left, 0) / n + LEAST_VARIANCE)
        best = max(best, gain - costs[0])
    return best


@compiled("f4[:, :], i8[:], f4[:]")
def _centred_and_scaled(pool: Array, slots: Array, weights: Array) -> Array:
    """Return each term less its weighted mean, times the roots of the weights."""
    scaled, roots, total = np.empty((len(slots), len(weights)), np.float32), np.sqrt(weights), weights.sum()
    for j in range(len(slots)):
        term, row, mean = pool[slots[j]], scaled[j], np.float32(0)
        for i in range(len(weights)):
            mean += term[i] * weights[i]
        mean /= total
        for i in range(len(weights)):
            row[i] = (term[i] - mean) * roots[i]
    return scaled
