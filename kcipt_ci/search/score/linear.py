"""BIC of straight lines. It is cheap enough to look at every pair, and so finds edges that the skeleton lost."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.linalg import lapack

from kcipt_ci._utils.types import Array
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

    def __call__(self, child: int, parents: Sequence[int]) -> float:
        own = self._rows[child]
        rows = self._of(parents) + own
        root = lapack.dpotrf(self._covariance.take(rows, 0).take(rows, 1), lower=1)[0]
        penalty = sum(edge_penalty(self.n, len(own), len(self._rows[parent])) for parent in parents)
        return float(-self.n * np.log(root.diagonal()[-len(own) :]).sum() - penalty)

    def blanket(self, node: int) -> list[int]:
        """Return the node's Markov blanket, by forward selection."""
        chosen: list[int] = []
        while len(chosen) < _LARGEST_BLANKET and (gains := self.gains(node, chosen)) and max(gains.values()) > 0:
            chosen.append(max(gains, key=gains.__getitem__))
        return chosen

    def gains(self, child: int, parents: Iterable[int]) -> dict[int, float]:
        """Return what each other node would add as a parent: (n/2) Σ r², over its partial correlations r."""
        given, own, covariance = self._of(parents), self._rows[child], self._covariance
        slopes: Array = np.linalg.solve(covariance[np.ix_(given, given)], covariance[given])
        variances = covariance.diagonal() - (slopes * covariance[given]).sum(0) + _RIDGE
        squares = (covariance[own] - slopes[:, own].T @ covariance[given]) ** 2 / variances / variances[own, None]
        totals = np.bincount(self._owners, self.n / 2 * squares.sum(0))
        return {
            node: totals[node] - edge_penalty(self.n, len(own), len(rows))
            for node, rows in self._rows.items()
            if node != child and rows[0] not in given
        }

    def _of(self, nodes: Iterable[int]) -> list[int]:
        return [row for node in nodes for row in self._rows[node]]
