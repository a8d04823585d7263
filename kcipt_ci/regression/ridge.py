"""Ridge regression with one prior variance per group of basis functions, estimated from each target.

With B the basis (functions × observations) and g(j) the group of function j, the model is

    t = Bᵀβ + ε,    ε ~ N(0, σ²I),    βⱼ ~ N(0, σ² τ[g(j)]),

and the fit is the posterior mean β = (BBᵀ + diag(1/τ))⁻¹ Bt.

The variance components τ are empirical-Bayes estimates. A pilot fit with every τ = τ₀ gives coefficients b, and each
group the sum of squares S = Σ bⱼ² / (τ₀σ²). With M = I − (τ₀BBᵀ + I)⁻¹, pure noise gives S the mean tr(M − M²) over
the group, and a common τ adds (τ/τ₀) tr(M²). Solving for τ, with a soft threshold, gives

    τ = u τ₀ (S − null mean − threshold × null SD)₊ / tr(M²),

where u ramps up to the caller's undersmoothing factor as S becomes significant. A group with τ = 0 drops out.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array

_PILOT_VARIANCE = 0.3  # τ₀. More lets the pilot follow a rougher target, and makes the sums of squares noisier
_LEAST_LINEAR_VARIANCE = 1e-3  # keeps the linear group, so that a fit is never empty
_SOFT_THRESHOLD = 0.5  # in null SDs. More drops more idle groups, which saves time, and more weak ones, which adds bias
# As a group's z-score crosses this range, u rises from `_RAMP_FLOOR`. An earlier ramp undersmooths noise as well.
_RAMP_START, _RAMP_END = 1.0, 4.0
_RAMP_FLOOR = 0.5
_MOST_DOF = 0.5  # share of the observations that a fit may use up, so that the residuals keep some information
_PENALTY_STEP = 4  # by which penalties grow until that holds. Less overshoots less, and takes more factorisations
JITTER = 1e-5  # added to the Gram matrix's diagonal, as a share of it, to outweigh single-precision rounding
LEAST_NOISE = 1e-6  # share of a target's variance below which single precision cannot tell the noise's
_IN_CACHE = 256  # observations whose basis fits the processor's cache
_CHUNK = 8192  # observations summed in single precision


def inner(a: Array, b: Array) -> Array:
    """Return a bᵀ in double precision. BLAS is quicker with the smaller matrix on the right."""
    if len(a) < len(b):
        return np.ascontiguousarray(inner(b, a).T)
    total: Array = (a[:, :_CHUNK] @ b[:, :_CHUNK].T).astype(float)
    for start in range(_CHUNK, a.shape[1], _CHUNK):
        total += a[:, start : start + _CHUNK] @ b[:, start : start + _CHUNK].T
    return total


@dataclass(frozen=True)
class RidgeFit:
    """Residuals and the degrees of freedom spent; and the finest functions' part of those, for the first target."""

    residuals: Array
    dof: float
    fine_squares: float
    fine_dof: float


@dataclass(frozen=True)
class Extension:
    """Centred regressors that serve one target, and the Gram matrix of the basis extended by them."""

    regressors: Array
    gram: Array


class Ridge:
    """A basis with all that its fits share: the Gram matrix BBᵀ and the pilot fit."""

    def __init__(self, basis: Array, groups: Array, fine: Array, products: int) -> None:
        self.basis, self.groups, self.fine = basis, groups, fine
        size, self.n = basis.shape
        self.gram = inner(basis, basis)
        factor = _cholesky(self.gram, np.arange(size), np.full(size, 1 / _PILOT_VARIANCE))
        root, _ = lapack.dtrtri(factor, lower=1, overwrite_c=1)
        self.to_products = root[size - products :].copy()  # from Bt to what the product terms add, orthonormalised
        self.inverse = root.T @ root
        shrink = self.inverse / -_PILOT_VARIANCE  # becomes M
        shrink.flat[:: size + 1] += 1
        member = (groups == np.arange(groups[-1] + 1)[:, None]).astype(float)
        trace = member @ shrink.diagonal()
        squares = member @ np.square(shrink, out=shrink) @ member.T
        slope = squares.sum(1) + 1e-30
        null_mean = np.maximum(trace - slope, 1e-12)
        null_sd = np.sqrt(2 * squares.diagonal()) * null_mean / (trace + 1e-30) + 1e-12
        self.law_of_squares = np.array([null_mean, null_sd, slope])
        self.pilot_residual_dof = max(self.n - 1 - float(trace.sum()), 1.0)
        root, leverage = root.astype(np.float32), np.empty(self.n, np.float32)
        for start in range(0, self.n, _IN_CACHE):
            whitened = blas.strmm(1.0, root, basis[:, start : start + _IN_CACHE].T, side=1, lower=1, trans_a=1)
            leverage[start : start + _IN_CACHE] = np.einsum("ij,ij->i", whitened, whitened)
        self.leverage_share = leverage / leverage.sum()

    def extend(self, regressors: Array) -> Extension:
        regressors = regressors - regressors.sum(1, keepdims=True) / self.n
        size = len(self.gram)
        gram = np.empty((size + len(regressors),) * 2)  # only the lower triangle is read
        gram[:size, :size], gram[size:, size:] = self.gram, inner(regressors, regressors)
        gram[size:, :size] = inner(regressors, self.basis)
        return Extension(regressors, gram)

    def cross_products(self, target: Array) -> Array:
        """Return Bt."""
        return np.asarray(inner(target[None], self.basis)[0])

    def pilot_residual(self, target: Array, cross: Array) -> Array:
        return np.asarray(target - (cross @ self.inverse).astype(np.float32) @ self.basis)

    def pilot_error(self, total: float, cross: Array) -> float:
        """Return the pilot's residual sum of squares, from tᵀt and Bt."""
        return _pilot_error(total, cross, cross @ self.inverse)

    def fit(
        self,
        targets: Array,
        undersmoothing: float,
        extension: Extension | None = None,
        cross: Array | None = None,
        noise: float = 0.0,
    ) -> RidgeFit:
        """Regress centred `targets`, which share their variance components.

        A test wants a lower bias than prediction does: what two fits both miss passes for dependence, whereas
        the noise that they absorb only costs degrees of freedom. `noise` is σ², if better known than from the pilot.
        """
        targets = np.ascontiguousarray(targets, np.float32)
        cross = inner(targets, self.basis) if cross is None else cross
        prior = self.variance_components(targets, cross, cross @ self.inverse, noise, undersmoothing)
        return self.solve(targets, cross, prior, extension)

    def variance_components(self, targets: Array, cross: Array, pilot: Array, noise: float, factor: float) -> Array:
        """Return each function's τ, from the pilot's coefficients and the undersmoothing factor."""
        return _variance_components(
            targets, cross, pilot, self.groups, self.law_of_squares, self.pilot_residual_dof, noise, factor
        )

    def solve(
        self, targets: Array, cross: Array, prior: Array, extension: Extension | None, costs: Array | None = None
    ) -> RidgeFit:
        """Fit under the basis' `prior` variances.

        `costs` are the degrees of freedom that the mean and then each function take up, if not 1.
        """
        size, gram = len(self.gram), self.gram
        if extension:
            cross = np.hstack([cross, inner(targets, extension.regressors)])
            prior, gram = np.concatenate([prior, np.full(len(extension.regressors), _PILOT_VARIANCE)]), extension.gram
            if costs is not None:  # these priors are fixed, and not estimated against the noise
                prior[size:] /= costs[1 + size :]
        kept = np.flatnonzero(prior)
        # One cluster may hold most of the rows, so the mean's cost is bounded to leave room for the rest.
        of_mean = 1.0 if costs is None else min(float(costs[0]), _MOST_DOF * self.n / 2)
        penalty = 1 / prior[kept]
        while True:
            factor = _cholesky(gram, kept, penalty)
            # A close upper bound on the hat matrix's trace that needs no inverse.
            pivots = factor.diagonal() ** 2
            spent = 1 - penalty / pivots
            dof = of_mean + float(spent.sum() if costs is None else spent @ costs[1 + kept])
            if dof <= _MOST_DOF * self.n:
                break
            penalty *= _PENALTY_STEP
        coefficients = np.zeros(cross.shape, np.float32)
        coefficients[:, kept] = lapack.dpotrs(factor, cross[:, kept].T, lower=1)[0].T
        residuals = targets - coefficients[:, :size] @ self.basis
        if extension:
            residuals -= coefficients[:, size:] @ extension.regressors
        fine = np.flatnonzero(self.fine[kept[kept < size]])
        return RidgeFit(
            residuals, dof, float(coefficients[0, kept[fine]] ** 2 @ pivots[fine]), float(spent[fine].sum())
        )


@compiled("f8, f8[:], f8[:]")
def _pilot_error(total: float, cross: Array, pilot: Array) -> float:
    left = total
    for j in range(len(pilot)):
        left -= pilot[j] * (cross[j] + pilot[j] / _PILOT_VARIANCE)
    return max(left, LEAST_NOISE * total + 1e-30)


@compiled("f4[:, :], f8[:, :], f8[:, :], i8[:], f8[:, :], f8, f8, f8")
def _variance_components(
    targets: Array,
    cross: Array,
    pilot: Array,
    groups: Array,
    law_of_squares: Array,
    residual_dof: float,
    known_noise: float,
    undersmoothing: float,
) -> Array:
    """Return each function's τ, by the module's formula, from the `pilot`'s coefficients. S is a mean over targets."""
    count, size = pilot.shape
    squares = np.zeros(law_of_squares.shape[1])
    for t in range(count):
        total = 0.0
        for value in targets[t]:
            total += value * value
        noise = known_noise or _pilot_error(total, cross[t], pilot[t]) / residual_dof
        for j in range(size):
            squares[groups[j]] += pilot[t, j] ** 2 / (_PILOT_VARIANCE * noise * count)
    variances = np.zeros(size)
    for j in range(size):
        group = groups[j]
        null_mean, null_sd, slope = law_of_squares[0, group], law_of_squares[1, group], law_of_squares[2, group]
        excess = max(squares[group] - null_mean - _SOFT_THRESHOLD * null_sd / np.sqrt(count), 0.0)
        ramp = min(max((excess / null_sd * np.sqrt(count) - _RAMP_START) / (_RAMP_END - _RAMP_START), 0), 1)
        factor = _RAMP_FLOOR + ramp * (undersmoothing - _RAMP_FLOOR)
        variances[j] = _PILOT_VARIANCE * excess / slope * factor + _LEAST_LINEAR_VARIANCE * (group == 0)
    return variances


@compiled("f8[:, :], i8[:], f8[:]")
def _penalised(gram: Array, kept: Array, penalty: Array) -> Array:
    """Return the lower triangle of the kept rows and columns plus diag(penalty), in LAPACK's order."""
    upper = np.zeros((len(kept), len(kept)))
    for a in range(len(kept)):
        for b in range(a):
            upper[b, a] = gram[kept[a], kept[b]]
        upper[a, a] = gram[kept[a], kept[a]] * (1 + JITTER) + penalty[a]
    return upper.T


def _cholesky(gram: Array, kept: Array, penalty: Array) -> Array:
    factor, failed = lapack.dpotrf(_penalised(gram, kept, penalty), lower=1, clean=0, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("The regression on Z is numerically singular. Please report this, with the data.")
    return np.asarray(factor)
