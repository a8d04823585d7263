"""Ridge regression with one prior variance per group of basis functions, estimated from each target.

With B the basis (functions × observations) and g(j) the group of function j, the model is

    t = Bᵀβ + ε,    ε ~ N(0, σ²I),    βⱼ ~ N(0, σ² τ[g(j)]),

and the fit is the posterior mean β = (BBᵀ + diag(1/τ))⁻¹ Bt. The linear terms are hardly penalised.

The other variance components τ are empirical-Bayes estimates. A pilot fit with every τ = τ₀ gives coefficients b, and
each group the sum of squares S = Σ bⱼ² / (τ₀σ²). With M = I − (τ₀BBᵀ + I)⁻¹, pure noise gives S the mean tr(M − M²)
over the group, and a common τ adds (τ/τ₀) tr(M²). Solving for τ, with a soft threshold, gives

    τ = u τ₀ (S − null mean − null SD)₊ / tr(M²).

The factor u undersmooths: what two fits both miss passes for dependence, whereas the noise that they absorb only costs
degrees of freedom. A group with τ = 0 drops out.

With clusters whose noise has the intraclass correlation ρ, a coefficient bⱼ = Σᵢ aᵢtᵢ has its usual variance times

    dⱼ = 1 + ρ (κⱼ − 1),    κⱼ = Σ_clusters (Σᵢ aᵢ)² / Σᵢ aᵢ²,

where κ is the cluster's size for a function that is constant within clusters, and about 1 for one that varies freely.
So a group must stand out against the noise σ²d, and a function costs d degrees of freedom. The loss stays least
squares: generalised least squares would estimate the mean given the whole cluster's Z (Pepe and Anderson 1994).
"""

from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import chdtrc

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression.basis import Basis
from kcipt_ci.regression.cholesky import factorise, solve
from kcipt_ci.regression.clusters import Clusters

_PILOT_VARIANCE = 0.3  # τ₀. More lets the pilot follow a rougher target, and makes the sums of squares noisier
_UNDERSMOOTHING = 3.0  # u. More lowers the bias and costs power
# Overestimating σ² underestimates every group's τ. So σ² is estimated again from each fit's residuals, as long as it
# falls below `_NOISE_DROP` times its last value, in up to `_MOST_FITS` fits. More fits follow a target with little
# noise more closely, and cost time.
_NOISE_DROP, _MOST_FITS = 0.8, 5
_MOST_DOF = 0.5  # share of the observations that a fit may use up, so that the residuals keep some information
# The penalties are multiplied by this until the fit is within `_MOST_DOF`. A smaller factor overshoots less, and takes
# more factorisations.
_PENALTY_STEP = 4
# This share of the Gram matrix's diagonal is added to it, to outweigh single-precision rounding. Rare levels and skewed
# counts give sums of many equal terms, whose errors do not cancel. If a factorisation shows that, the share is raised.
_JITTER, _JITTER_STEP = 1e-5, 10
_LEAST_NOISE = 1e-6  # share of a target's variance below which single precision cannot tell the noise's


class RidgeFit(NamedTuple):
    """The residuals, the degrees of freedom spent, and each function's τ."""

    residuals: Array
    dof: float
    prior: Array


def inverse_root(gram: Array, penalty: float, jitter: float = _JITTER) -> Array:
    """Return the inverse of the lower Cholesky factor of gram + penalty × I."""
    penalised = gram.copy()
    penalised.flat[:: len(gram) + 1] = gram.diagonal() * (1 + jitter) + penalty
    factor, failed = lapack.dpotrf(penalised.T, lower=1, overwrite_a=1)
    if failed:
        return inverse_root(gram, penalty, jitter * _JITTER_STEP)
    return np.asarray(lapack.dtrtri(factor, lower=1, overwrite_c=1)[0])


class Ridge:
    """A basis with all that its fits share: the Gram matrix BBᵀ and the pilot fit. `mates` is each function's κ − 1."""

    def __init__(self, basis: Basis, clusters: Clusters | None = None) -> None:
        self.basis, self.groups, self.n, self.clusters = basis, basis.groups, basis.n, clusters
        self.gram = basis.gram()
        root = inverse_root(self.gram, 1 / _PILOT_VARIANCE)
        self.inverse = root.T @ root
        penalties = 1 / _PILOT_VARIANCE + _JITTER * self.gram.diagonal()
        self._law = _law_of_squares(self.inverse, penalties, self.groups)
        self.pilot_residual_dof = max(self.n - 1 - float(np.sum(2 * self._law[0] + self._law[2])), 1.0)
        self.mates = self._mates(clusters) if clusters else np.zeros(len(basis))

    def _mates(self, clusters: Clusters) -> Array:
        """Return each function's κ − 1, with κ pooled over the functions of its group.

        The weights a that give the pilot's coefficients are the rows of `inverse` × B.
        """
        sums = reduce(np.add, (clusters.sums(chunk, rows) for rows, chunk in self.basis.chunks()))
        of_clusters, of_rows = (
            np.bincount(self.groups, (self.inverse @ part * self.inverse).sum(1)) for part in (sums @ sums.T, self.gram)
        )
        return np.asarray(np.clip(of_clusters / (of_rows + 1e-30) - 1, 0, clusters.mates)[self.groups])

    def pilot_residuals(self, targets: Array, cross: Array) -> Array:
        return np.asarray(targets - self.basis.combine(cross @ self.inverse))

    def pilot_errors(self, totals: Array | float, cross: Array, pilot: Array) -> Array:
        """Return the pilot's residual sums of squares, from tᵀt, Bt and its coefficients."""
        explained = (pilot * (cross + pilot / _PILOT_VARIANCE)).sum(1)
        return np.asarray(np.maximum(totals - explained, _LEAST_NOISE * totals + 1e-30))

    def curvature(self, residual: Array, dof: float) -> float:
        """Return a p-value for the hypothesis that the residual e of a line with so many `dof` holds no curve.

        The score statistic for a group's τ = 0 is ‖Be‖²/σ² over its functions. Each curved group's is referred to the
        scaled χ² with its mean and variance, and the least p-value gets Bonferroni's correction.
        """
        squares = self.basis.inner(residual[None])[0] ** 2 * (self.n - dof) / (residual @ residual + 1e-30)
        means, variances = self._law_of_scores
        pvalues = chdtrc(2 * means**2 / variances, 2 * means / variances * np.bincount(self.groups, squares))
        curved = pvalues[self.basis.curved_groups]
        return float(np.min(len(curved) * curved, initial=1))

    @cached_property
    def _law_of_scores(self) -> tuple[Array, Array]:
        """Return the null mean tr G and variance 2 tr G² of each group's score statistic.

        G is the Gram matrix of the group's functions, once the linear terms and the indicators are regressed out of
        them.
        """
        straight = self.groups < self.basis.curved_groups.start
        along = inverse_root(self.gram[straight][:, straight], 1 / _PILOT_VARIANCE) @ self.gram[straight]
        left = (self.gram - along.T @ along) * (self.groups == self.groups[:, None])
        means, squares = (np.bincount(self.groups, each) for each in (left.diagonal(), np.square(left).sum(1)))
        return np.maximum(means, 1e-15), 2 * squares + 1e-30

    def fit(self, targets: Array, cross: Array | None = None, straight: bool = False) -> RidgeFit:
        """Regress centred `targets`, which share their variance components.

        `cross` is Bt, if it is known. A `straight` fit leaves the curves out.
        """
        left = targets = np.ascontiguousarray(targets, np.float32)
        cross = self.basis.inner(targets) if cross is None else cross
        pilot, totals = cross @ self.inverse, _squares(targets) + 1e-30
        # The pilot follows the clusters' own effects, so what it leaves says nothing of their noise.
        noise = totals / self.n if self.clusters else self.pilot_errors(totals, cross, pilot) / self.pilot_residual_dof
        for _ in range(_MOST_FITS):
            rho = self.clusters.correlation(left) if self.clusters else np.zeros(len(left))
            prior = _UNDERSMOOTHING * _prior(pilot, noise, rho.astype(float), self.mates, self.groups, self._law)
            prior[self.basis.is_linear] = _PILOT_VARIANCE
            if straight:
                prior[self.groups >= self.basis.curved_groups.start] = 0
            fit = self.solve(targets, cross, prior, float(rho.max()))
            before, left = noise, fit.residuals
            noise = np.maximum(_squares(left) / (self.n - fit.dof), _LEAST_NOISE * totals / self.n)
            if (noise > _NOISE_DROP * before).all():
                break
        return fit

    def solve(self, targets: Array, cross: Array, prior: Array, rho: float = 0.0) -> RidgeFit:
        """Fit under the `prior` variances. `rho` is the noise's intraclass correlation."""
        of_mean = 1 + rho * self.clusters.mates if self.clusters else 1.0
        coefficients, dof = _posterior(self.gram, cross, prior, of_mean, 1 + rho * self.mates, _MOST_DOF * self.n)
        fitted = self.basis.combine(coefficients)
        return RidgeFit(np.subtract(targets, fitted, out=fitted), dof, prior)


@compiled("f4[:, :]")
def _squares(features: Array) -> Array:
    totals = np.empty(len(features))
    for k in range(len(features)):
        total = 0.0
        for i in range(features.shape[1]):
            total += np.float64(features[k, i]) ** 2
        totals[k] = total
    return totals


@compiled("f8[:, :], f8[:], f8[:], f8[:], i8[:], f8[:, :]")
def _prior(pilot: Array, noise: Array, rho: Array, mates: Array, groups: Array, law: Array) -> Array:
    """Return each function's τ/u by the module's formula, from the mean over the targets of its b²/σ²d."""
    sums, prior = np.zeros(law.shape[1]), np.empty(len(groups))
    for t in range(len(pilot)):
        for j in range(len(groups)):
            sums[groups[j]] += pilot[t, j] ** 2 / (noise[t] * (1 + rho[t] * mates[j]) * len(pilot) * _PILOT_VARIANCE)
    for j, g in enumerate(groups):
        excess = max(sums[g] - law[0, g] - law[1, g] / len(pilot) ** 0.5, 0.0)
        prior[j] = _PILOT_VARIANCE * excess / law[2, g]
    return prior


@compiled("f8[:, :], f8[:], i8[:]")
def _law_of_squares(inverse: Array, penalties: Array, groups: Array) -> Array:
    """Return each group's null mean and null SD of S, and its tr(M²).

    M = I − inverse × diag(penalties) counts the jitter, which in collinear functions would otherwise pass for noise.
    """
    count = groups[-1] + 1
    trace, within, law = np.zeros(count), np.zeros(count), np.zeros((3, count))
    for j in range(len(groups)):
        mean = own = whole = 0.0
        for k in range(len(groups)):
            entry = (j == k) - inverse[j, k] * penalties[k]
            mean += entry * inverse[j, k]
            own += entry * entry * (groups[j] == groups[k])
            whole += entry * entry
        trace[groups[j]] += 1 - inverse[j, j] * penalties[j]
        within[groups[j]] += own
        law[0, groups[j]] += mean / _PILOT_VARIANCE
        law[2, groups[j]] += whole
    for g in range(count):
        law[0, g] = max(law[0, g], 1e-12)
        law[1, g] = (2 * within[g]) ** 0.5 * law[0, g] / max(trace[g], 1e-12) + 1e-12
        law[2, g] += 1e-30
    return law


@compiled("f8[:, :], f8[:, :], f8[:], f8, f8[:], f8")
def _posterior(
    gram: Array, cross: Array, prior: Array, cost_of_mean: float, costs: Array, most_dof: float
) -> tuple[Array, float]:
    """Return β for each target, by Cholesky's method, and the degrees of freedom.

    The `costs` are the degrees of freedom that the mean and each function take up.
    """
    kept = np.flatnonzero(prior)
    count, inflation, jitter = len(kept), 1.0, _JITTER
    root, own = np.empty((count, count)), np.empty(count)
    while True:
        for a in range(count):
            for b in range(a):
                root[a, b] = gram[kept[a], kept[b]]
            root[a, a] = gram[kept[a], kept[a]] * (1 + jitter) + inflation / prior[kept[a]]
        factorise(root, count, 0.0)
        dof = min(cost_of_mean, most_dof / 2)  # one cluster may hold most of the rows, and must leave room for the rest
        for a in range(count):
            share = 1 - inflation / prior[kept[a]] / root[a, a] ** 2
            if share < -1e-9:  # which only rounding can make it
                jitter *= _JITTER_STEP
                break
            dof += share * costs[kept[a]]  # sums to a close upper bound on the hat matrix's trace
        else:
            if not dof > most_dof:
                break
            inflation *= _PENALTY_STEP
    coefficients = np.zeros(cross.shape, np.float32)
    for t in range(len(cross)):
        for a in range(count):
            own[a] = cross[t, kept[a]]
        solution = solve(root, own)
        for a in range(count):
            coefficients[t, kept[a]] = solution[a]
    return coefficients, dof
