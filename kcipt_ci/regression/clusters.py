"""Rows that are independent only between clusters."""

import numpy as np

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.types import Array


class Clusters:
    """A partition of the rows.

    Attributes
    ----------
    codes
        Each row's cluster, numbered in order of appearance, so that labels play no part.
    first, sizes
        Each cluster's first row, and its number of rows.
    mates
        The mean number of other rows in a row's cluster: Σ m(m − 1) / n.
    """

    def __init__(self, labels: Array) -> None:
        _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
        self.codes = first.argsort().argsort()[codes]
        self.first = np.sort(first)
        self.sizes = np.bincount(self.codes)
        self.mates = float(self.sizes @ (self.sizes - 1) / len(codes))
        self.key = digest(self.codes)

    def __len__(self) -> int:
        return len(self.sizes)

    def sums(self, features: Array, rows: slice = slice(None)) -> Array:
        """Return each feature's sum in each cluster. The features may be of some `rows` only."""
        return np.array([np.bincount(self.codes[rows], each, len(self)) for each in features]).reshape(-1, len(self))

    def correlation(self, features: Array) -> Array:
        """Return each centred feature's intraclass correlation, in [0, 1]: that of two rows of one cluster.

        A cluster is weighted by its number of rows and not of pairs, so that one large cluster cannot dominate.
        """
        squares = self.sums(features**2)
        products = (self.sums(features) ** 2 - squares) @ (1 / np.maximum(self.sizes - 1, 1))
        return np.asarray(np.clip(products / (squares @ (self.sizes > 1) + 1e-30), 0, 1))

    def is_constant(self, values: Array) -> bool:
        """Return whether the values vary only between clusters."""
        return bool((values == values[self.first][self.codes]).all())

    def are_identified_by(self, values: Array) -> bool:
        """Return whether a category's codes say which cluster a row is in."""
        cluster_of = np.zeros(int(values.max()) + 1, np.intp)
        cluster_of[values.astype(np.intp)] = self.codes
        return bool((cluster_of[values.astype(np.intp)] == self.codes).all())
