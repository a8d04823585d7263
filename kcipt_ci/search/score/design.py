"""Least squares on a family's terms, keeping only the blocks that pay for themselves."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.linalg import blas, lapack

from kcipt_ci._utils.types import Array
from kcipt_ci.search.score.terms import Terms

TERM = 1.5  # nats that a further term must gain: three times what chance gives it
BLOCK = 2.0  # and nats that a block must gain besides, since one of many is apt to pay by chance
_ROWS_PER_TERM = 5  # blocks beyond this are not tried
_MOST_PRODUCTS = 100  # bounds the cost of a fit
LEAST_VARIANCE = 1e-8  # a smaller residual is rounding error, and earns no more


def nonlinear_blocks(parents: Sequence[Terms]) -> Iterator[Array]:
    """Yield the parents' curves, then their products by total degree."""
    for band in range(max(len(parent.curves) for parent in parents)):
        yield from (parent.curves[band] for parent in parents if band < len(parent.curves))
    products, factors = 0, [parent.factors for parent in parents]
    for degree in range(4):
        blocks = [block for a, b in combinations(factors, 2) if len(block := _products(a, b, degree))]
        if degree == 1:
            blocks += [a[:1] * b[:1] * c[:1] for a, b, c in combinations(factors, 3)]
        if (products := products + sum(map(len, blocks))) > _MOST_PRODUCTS:
            return
        yield from blocks


def _products(a: Array, b: Array, degree: int) -> Array:
    """Return each a[i] · b[j] with i + j = `degree`."""
    low, high = max(degree + 1 - len(b), 0), min(degree + 1, len(a))
    return np.asarray(a[low:high] * b[degree + 1 - high : degree + 1 - low][::-1])


class Design:
    """Lines, then optional blocks, each orthogonalised against all before it so that their gains add up.

    With X Xᵀ = L Lᵀ, the effects of a target y are L⁻¹ X y, and a block gains ‖its effects‖² / 2σ² nats.
    """

    def __init__(self, lines: Sequence[Array], optional: Iterable[Array] = ()) -> None:
        blocks, size, self.n = list(lines), sum(map(len, lines)), lines[0].shape[1]
        for block in optional:
            if (size := size + len(block)) * _ROWS_PER_TERM > self.n:
                break
            blocks.append(block)
        self._lines, self._sizes = len(lines), np.array(list(map(len, blocks)))
        self._starts, self._terms = self._sizes.cumsum() - self._sizes, np.vstack(blocks)
        self._terms -= self._terms.mean(1, keepdims=True)
        self._root, self._dof = self._factorise(self._terms), max(self.n - 1 - len(self._terms), 1)

    def select(self, targets: Array, free_lines: bool = True) -> tuple[Array, Array]:
        """Return each centred target's fit on the blocks that pay for it, and their cost."""
        effects = self._effects(targets)
        variances = (np.einsum("ij,ij->i", targets, targets) - (effects**2).sum(0)) / self._dof
        kept, costs = self._paying(effects**2 / np.maximum(variances, LEAST_VARIANCE), 1, free_lines)
        return self._fitted(self._root, effects * kept), costs

    def select_jointly(self, targets: Array) -> tuple[Array, float]:
        """The same for whitened targets that keep or drop a block together."""
        effects = self._effects(targets)
        covariance = self._covariance(effects)
        squares = (effects * np.linalg.solve(covariance, effects.T).T).sum(1, keepdims=True)
        kept, costs = self._paying(np.abs(squares), len(targets))
        return self._fitted(self._root, effects * kept), float(costs[0])

    def select_weighted(self, target: Array, weights: Array) -> tuple[Array, float]:
        """The same for one target whose noise has the variances 1 / weights."""
        centred = self._terms - (self._terms @ weights / weights.sum())[:, None]
        root = self._factorise(centred * np.sqrt(weights))
        effects = blas.dtrsm(1.0, root, centred @ (weights * target).T, lower=1)
        kept, costs = self._paying(effects**2, 1)
        return self._fitted(root, effects * kept), float(costs[0])

    def residual_covariance(self, targets: Array) -> Array:
        """Return what all the terms together leave of the covariance of whitened targets."""
        return self._covariance(self._effects(targets))

    def _effects(self, targets: Array) -> Array:
        return np.asarray(blas.dtrsm(1.0, self._root, self._terms @ targets.T, lower=1))

    def _covariance(self, effects: Array) -> Array:
        total = (1 + LEAST_VARIANCE) * self.n * np.eye(effects.shape[1])
        return np.asarray((total - effects.T @ effects) / self._dof)

    def _factorise(self, terms: Array) -> Array:
        gram = terms @ terms.T
        gram.flat[:: len(gram) + 1] += 1e-9 * self.n
        return np.asarray(lapack.dpotrf(gram, lower=1)[0])

    def _paying(self, squares: Array, targets: int, free_lines: bool = True) -> tuple[Array, Array]:
        costs = BLOCK + TERM * targets * self._sizes
        costs[: self._lines * free_lines] = 0
        kept = np.add.reduceat(squares, self._starts) >= 2 * costs[:, None]
        return kept.repeat(self._sizes, 0), costs @ kept

    def _fitted(self, root: Array, effects: Array) -> Array:
        return np.asarray(blas.dtrsm(1.0, root, effects, lower=1, trans_a=1).T @ self._terms)
