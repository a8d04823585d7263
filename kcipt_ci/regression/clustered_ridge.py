"""The ridge regression for rows that are independent only between clusters.

The noise has the variance σ² and the intraclass correlation ρ. A coefficient bⱼ = Σᵢ aᵢtᵢ then has its usual variance
times the design effect

    dⱼ = 1 + ρ (κⱼ − 1),    κⱼ = Σ_clusters (Σᵢ aᵢ)² / Σᵢ aᵢ²,

where κ is the cluster's size for a function that is constant within clusters, and about 1 for one that varies freely.
So a group of functions must stand out against the noise σ²d, and a function costs d degrees of freedom. Otherwise the
fit would follow each cluster's own effect, and leave nothing to test.

The loss stays least squares. Generalised least squares would estimate the mean given the whole cluster's Z, which is
not the mean given the row's (Pepe and Anderson 1994).
"""

from functools import reduce

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.basis import Basis
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.ridge import LEAST_NOISE, Extension, Ridge, RidgeFit

# σ² and ρ start as the target's own, and are estimated again from each fit's residuals while σ² falls below this share
# of its last value, up to so many fits. More follow a target with little noise further, and cost time.
_NOISE_DROP, _MOST_FITS = 0.8, 5


class ClusteredRidge(Ridge):
    def __init__(self, basis: Basis, clusters: Clusters) -> None:
        super().__init__(basis)
        self.clusters = clusters
        sums = reduce(np.add, (clusters.sums(chunk, rows) for rows, chunk in basis.chunks()))
        between = self.inverse @ (sums @ sums.T)
        # The pilot's coefficients have the weights a = (inverse) B. Each group's κ is pooled over its functions.
        of_clusters, of_rows = (
            np.bincount(self.groups, (part * self.inverse).sum(1)) for part in (between, self.inverse @ self.gram)
        )
        self.mates = np.clip(of_clusters / (of_rows + 1e-30) - 1, 0, clusters.mates)[self.groups]  # κ − 1

    def fit(
        self,
        targets: Array,
        undersmoothing: float,
        extension: Extension | None = None,
        cross: Array | None = None,
        noise: float = 0.0,
    ) -> RidgeFit:
        """`noise` plays no part: the pilot follows the clusters' effects, so no estimate from it can be trusted."""
        targets = np.ascontiguousarray(targets, np.float32)
        cross = self.basis.inner(targets) if cross is None else cross
        pilot, mates, total = cross @ self.inverse, self.mates, np.square(targets).mean(1)
        if extension:
            own = extension.regressors
            kappa = np.square(self.clusters.sums(own)).sum(1) / (np.square(own).sum(1) + 1e-30)
            mates = np.concatenate([mates, np.maximum(kappa - 1, 0)])
        variance, rho = total + 1e-30, self.clusters.correlation(targets)
        for _ in range(_MOST_FITS):
            scaled = pilot / np.sqrt(variance[:, None] * (1 + rho[:, None] * self.mates))
            prior = self.variance_components(targets, cross, scaled, 1.0, undersmoothing)
            costs = 1 + rho.max() * np.concatenate([[self.clusters.mates], mates])
            fit = self.solve(targets, cross, prior, extension, costs)
            before, rho = variance, self.clusters.correlation(fit.residuals)
            variance = np.maximum(np.square(fit.residuals).sum(1) / (self.n - fit.dof), LEAST_NOISE * total + 1e-30)
            if (variance > _NOISE_DROP * before).all():
                break
        return fit
