"""BIC of linear models. It is cheap enough to look at every pair, and so finds edges that the skeleton lost."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression.cholesky import factorise
from kcipt_ci.search.score.local import edge_penalty
from kcipt_ci.search.score.terms import Terms

_LARGEST_BLANKET = 20  # a move of the search costs the square of a node's candidates
_RIDGE = 1e-8  # keeps a copied column from making the covariance singular


class LinearScore:
    """`scale` is 0 for the columns' own scales, and 1 for their normal scores."""

    def __init__(self, terms: Mapping[int, Terms], scale: int) -> None:
        rows = np.vstack([each.scales[scale] for each in terms.values()])
        self.n = rows.shape[1]
        self._covariance = rows @ rows.T / self.n + _RIDGE * np.eye(len(rows))
        self._owners = np.repeat(list(terms), [each.width for each in terms.values()])
        self._rows = {node: np.flatnonzero(self._owners == node).tolist() for node in terms}
        by_width = {
            width: {parent: edge_penalty(self.n, width, each.width) for parent, each in terms.items()}
            for width in {each.width for each in terms.values()}
        }
        self._penalties = {child: by_width[each.width] for child, each in terms.items()}

    def __call__(self, child: int, parents: Sequence[int]) -> float:
        own, penalties = self._rows[child], self._penalties[child]
        rows = np.array(self._of(parents) + own, np.int64)
        penalty = sum([penalties[parent] for parent in parents])
        return float(-self.n / 2 * _log_variance(self._covariance, rows, len(own)) - penalty)

    def blanket(self, node: int) -> list[int]:
        """Return the node's Markov blanket, by forward selection."""
        chosen: list[int] = []
        while len(chosen) < _LARGEST_BLANKET and (gains := self.gains(node, chosen)) and max(gains.values()) > 0:
            chosen.append(max(gains, key=gains.__getitem__))
        return chosen

    def gains(self, child: int, parents: Sequence[int]) -> dict[int, float]:
        """Return what each other node would add as a parent: (n/2) Σ r², over its partial correlations r."""
        given, own = np.array(self._of(parents), np.int64), np.array(self._rows[child], np.int64)
        squares = _squared_partial_correlations(self._covariance, given, own)
        totals = np.bincount(self._owners, self.n / 2 * squares).tolist()
        penalties = self._penalties[child].items()
        return {node: totals[node] - penalty for node, penalty in penalties if node != child and node not in parents}

    def _of(self, nodes: Iterable[int]) -> list[int]:
        return [row for node in nodes for row in self._rows[node]]


@compiled("f8[:, :], i8[:], i8")
def _log_variance(covariance: Array, rows: Array, last: int) -> float:
    """Return the log-determinant of the covariance of the `last` few `rows` given the others, by Cholesky's method."""
    root, total = np.empty((len(rows), len(rows))), 0.0
    for j in range(len(rows)):
        for k in range(j + 1):
            root[j, k] = covariance[rows[j], rows[k]]
    factorise(root, len(rows), 0.0)
    for j in range(len(rows) - last, len(rows)):
        total += 2 * np.log(root[j, j])
    return total


@compiled("f8[:, :], i8[:], i8[:]")
def _squared_partial_correlations(covariance: Array, given: Array, own: Array) -> Array:
    """Return Σ r² for each row, over its partial correlations r with the `own` rows.

    With L Lᵀ the covariance of the `given` rows and A = Σ[:, given] L⁻ᵀ, the partial covariance is Σ − AAᵀ.
    """
    count, width = len(covariance), len(given)
    stacked, variances, squares = np.empty((width + count, width)), np.empty(count), np.zeros(count)
    for j in range(len(stacked)):
        for k in range(width):
            stacked[j, k] = covariance[given[j] if j < width else j - width, given[k]]
    factorise(stacked, width, 0.0)
    along = stacked[width:]
    for i in range(count):
        variances[i] = covariance[i, i] + _RIDGE
        for k in range(width):
            variances[i] -= along[i, k] ** 2
    for row in own:
        for i in range(count):
            partial = covariance[row, i]
            for k in range(width):
                partial -= along[row, k] * along[i, k]
            squares[i] += partial**2 / (variances[i] * variances[row])
    return squares
