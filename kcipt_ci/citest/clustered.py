"""The null for rows that are independent only between clusters.

The terms of a cluster's rows are added up, and the signs flip whole clusters: the wild cluster bootstrap (Cameron,
Gelbach and Miller 2008). Cluster c of m rows has the term

    T = Σᵢ tᵢ / (1 + (m − 1) ρ_f ρ_g),

where ρ_f ρ_g, the product of the first-order features' intraclass correlations, is that of tᵢ under the null. The
divisor makes each weight the inverse of a variance, so that a few large clusters do not drown the rest.
"""

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.citest import null
from kcipt_ci.regression.clusters import Clusters


class Terms:
    """The clusters' terms T.

    The arguments are the features and weights of `null.block_cumulants`, then the clusters and ρ_f ρ_g.
    """

    def __init__(
        self, f: Array, permuted_f: Array, g: Array, permuted_g: Array, modifiers: Array, clusters: Clusters, rho: float
    ) -> None:
        self.modifiers, self.clusters = modifiers, clusters
        self.weights = 1 / (1 + (clusters.sizes - 1) * rho)
        shares = (self.weights / (self.weights @ clusters.sizes))[clusters.codes]

        def centred(features: Array) -> Array:
            """Features have mean zero over the rows, and must have it under the weights."""
            return np.asarray(features - (features @ shares)[:, None])

        self.f, self.permuted_f, self.g, self.permuted_g = map(centred, (f, permuted_f, g, permuted_g))

    def cumulants(self, entries: Array, correction: Array) -> tuple[float, float, float, float]:
        """Return `null.block_cumulants`, with one term for each cluster."""
        f, near_f, g, near_g = self.f, self.permuted_f, self.g, self.permuted_g
        rows = (self.modifiers[c] * (f[a] * g[b] - (f[a] * near_g[b] + near_f[a] * g[b]) / 2) for a, b, c in entries)
        terms = np.array([self.clusters.sums(each[None])[0] * self.weights for each in rows])
        terms = (terms / (np.abs(terms).max() or 1)).astype(np.float32)  # their fourth powers must fit single precision
        # Each term is passed as a feature of X, times a feature of Y that is 1.
        ones, alone = np.ones_like(terms[:1]), np.arange(len(terms))[:, None] * np.array([1, 0, 0], np.int64)
        of_entries = np.ascontiguousarray(correction[entries[:, 0], entries[:, 1]][:, None])
        return null.block_cumulants(terms, np.zeros_like(terms), ones, 0 * ones, ones, alone, of_entries)
