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

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression.basis import Basis
from kcipt_ci.regression.transforms import subtract_product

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
_FINE = 0.67  # functions past this share of the finest of their kind feed the misfit flag. Lower raises it more often
_DIRECTIONS = 32  # onto which a leverage is projected. Its relative error is under √(2 / this), and more cost time
_CHUNK = 8192  # observations summed in single precision
_SINGULAR = "The regression on Z is numerically singular. Please report this, with the data."


def inner(a: Array, b: Array) -> Array:
    """Return a bᵀ in double precision."""
    total: Array = (a[:, :_CHUNK] @ b[:, :_CHUNK].T).astype(float)
    for start in range(_CHUNK, a.shape[1], _CHUNK):
        total += a[:, start : start + _CHUNK] @ b[:, start : start + _CHUNK].T
    return total


class RidgeFit(NamedTuple):
    """Residuals and the degrees of freedom spent; and the finest functions' part of those, for the first target."""

    residuals: Array
    dof: float
    fine_squares: float
    fine_dof: float


class Extension(NamedTuple):
    """Centred regressors that serve one target, and the rows that they add to the Gram matrix."""

    regressors: Array
    border: Array


def inverse_root(gram: Array, penalty: float) -> Array:
    """Return the inverse of the lower Cholesky factor of gram + penalty × I."""
    penalised = gram.copy()
    penalised.flat[:: len(gram) + 1] = gram.diagonal() * (1 + JITTER) + penalty
    factor, failed = lapack.dpotrf(penalised.T, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError(_SINGULAR)
    return np.asarray(lapack.dtrtri(factor, lower=1, overwrite_c=1)[0])


@lru_cache(maxsize=64)
def _directions(size: int) -> Array:
    """Return fixed random directions. A vector's length along them is about in proportion to its own."""
    return np.linalg.qr(np.random.default_rng(0).standard_normal((size, _DIRECTIONS)))[0].T


class Ridge:
    """A basis with all that its fits share: the Gram matrix BBᵀ and the pilot fit."""

    def __init__(self, basis: Basis) -> None:
        self.basis, self.groups, self.fine = basis, basis.groups, basis.fineness > _FINE
        size, self.n = len(basis), basis.n
        self.gram = basis.gram()
        root = inverse_root(self.gram, 1 / _PILOT_VARIANCE)
        self.to_products = root[size - basis.products :].copy()  # from Bt to what the products add, orthonormalised
        self.inverse = root.T @ root
        self.law_of_squares, trace = _law_of_squares(self.inverse, self.groups)
        self.pilot_residual_dof = max(self.n - 1 - trace, 1.0)
        # hᵢ = ‖root × bᵢ‖²
        projection, leverage = (_directions(size) @ root).astype(np.float32), np.empty(self.n, np.float32)
        for rows, chunk in basis.chunks():
            whitened = projection @ chunk
            leverage[rows] = np.einsum("ij,ij->j", whitened, whitened)
        self.leverage_share = leverage / leverage.sum()

    def extend(self, regressors: Array) -> Extension:
        """The regressors are centred in place."""
        regressors -= regressors.sum(1, keepdims=True) / self.n
        return Extension(regressors, np.concatenate([self.basis.inner(regressors), inner(regressors, regressors)], 1))

    def cross_products(self, target: Array) -> Array:
        """Return Bt."""
        return np.asarray(self.basis.inner(target[None])[0])

    def pilot_residual(self, target: Array, cross: Array) -> Array:
        return np.asarray(target - self.basis.combine((cross @ self.inverse)[None])[0])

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
        cross = self.basis.inner(targets) if cross is None else cross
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
        size, border = len(self.gram), self.gram[:0]
        if extension:
            cross, border = np.concatenate([cross, inner(targets, extension.regressors)], 1), extension.border
        costs = np.ones(1 + cross.shape[1]) if costs is None else costs
        coefficients, dof, *fine = _posterior(self.gram, border, cross, prior, costs, self.fine, _MOST_DOF * self.n)
        if not dof >= 0:
            raise np.linalg.LinAlgError(_SINGULAR)
        fitted = self.basis.combine(coefficients[:, :size])
        residuals = np.subtract(targets, fitted, out=fitted)
        if extension:
            residuals = subtract_product(residuals, coefficients[:, size:], extension.regressors)
        return RidgeFit(residuals, dof, *fine)


@compiled("f8[:, :], i8[:]")
def _law_of_squares(inverse: Array, groups: Array) -> tuple[Array, float]:
    """Return each group's null mean and null SD of S, and its tr(M²); and tr(M)."""
    size, count = len(groups), groups[-1] + 1
    trace, within, slope, law = np.zeros(count), np.zeros(count), np.zeros(count), np.empty((3, count))
    for j in range(size):
        whole = own = 0.0
        for k in range(size):
            square = ((j == k) - inverse[j, k] * (1 / _PILOT_VARIANCE)) ** 2
            whole += square
            own += square * (groups[j] == groups[k])
        trace[groups[j]] += 1 - inverse[j, j] / _PILOT_VARIANCE
        within[groups[j]] += own
        slope[groups[j]] += whole
    total = 0.0
    for g in range(count):
        law[0, g] = max(trace[g] - slope[g], 1e-12)
        law[1, g] = (2 * within[g]) ** 0.5 * law[0, g] / (trace[g] + 1e-30) + 1e-12
        law[2, g] = slope[g] + 1e-30
        total += trace[g]
    return law, total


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


@compiled("f8[:], f8[:], i8")
def _dot(a: Array, b: Array, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += a[k] * b[k]
    return total


@compiled("f8[:, :], f8[:, :], f8[:, :], f8[:], f8[:], b1[:], f8")
def _posterior(
    gram: Array, border: Array, cross: Array, prior: Array, costs: Array, fine: Array, most_dof: float
) -> tuple[Array, float, float, float]:
    """Return β for each target, by Cholesky's method, and then the rest of a `RidgeFit`. A failure gives NaN."""
    size, kept, penalty, count = len(gram), np.empty(cross.shape[1], np.int64), np.empty(cross.shape[1]), 0
    for j in range(cross.shape[1]):
        # An extension's priors are fixed, and not estimated against the noise, so its costs scale them.
        variance = prior[j] if j < size else _PILOT_VARIANCE / costs[1 + j]
        if variance:
            kept[count], penalty[count] = j, 1 / variance
            count += 1
    factor, spent, solution = np.empty((count, count)), np.empty(count), np.empty(count)
    while True:
        dof = min(costs[0], most_dof / 2)  # one cluster may hold most of the rows, and must leave room for the rest
        for a in range(count):
            entries, row = gram[kept[a]] if kept[a] < size else border[kept[a] - size], factor[a]
            for b in range(a):
                row[b] = (entries[kept[b]] - _dot(row, factor[b], b)) * factor[b, b]
            pivot = entries[kept[a]] * (1 + JITTER) + penalty[a] - _dot(row, row, a)
            row[a] = 1 / np.sqrt(pivot)  # the diagonal is held inverted
            spent[a] = 1 - penalty[a] * row[a] ** 2  # sums to a close upper bound on the hat matrix's trace
            dof += spent[a] * costs[1 + kept[a]]
        if not dof > most_dof:
            break
        for a in range(count):
            penalty[a] *= _PENALTY_STEP
    coefficients, fine_squares, fine_dof = np.zeros(cross.shape, np.float32), 0.0, 0.0
    for t in range(len(cross)):
        for a in range(count):
            solution[a] = (cross[t, kept[a]] - _dot(factor[a], solution, a)) * factor[a, a]
        for a in range(count - 1, -1, -1):
            coefficients[t, kept[a]] = value = solution[a] * factor[a, a]
            for b in range(a):
                solution[b] -= value * factor[a, b]
    for a in range(count):
        if kept[a] < size and fine[kept[a]]:
            fine_squares += (coefficients[0, kept[a]] / factor[a, a]) ** 2
            fine_dof += spent[a]
    return coefficients, dof, fine_squares, fine_dof
