"""Ridge regression with one prior variance per group of basis functions, estimated from each target."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array

_PILOT = 0.3  # prior variance of every coefficient, over the noise variance, before a target is seen
JITTER = 1e-5  # added to the Gram matrix's diagonal, as a share of it, to outweigh single-precision rounding
_MOST_DOF = 0.5  # share of the rows that a fit may use up
_IN_CACHE = 256  # rows whose basis fits the processor's cache
_CHUNK = 8192  # rows summed in single precision
# A group's estimated variance is scaled from `_DOUBTFUL` up to the caller's boost as its z-score crosses this range.
_SOME_EVIDENCE, _CLEAR_EVIDENCE = 1.0, 4.0
_DOUBTFUL = 0.5
_TOLL = 0.5  # standard deviations taken off every group's energy first, so that most idle groups drop out


def inner(a: Array, b: Array) -> Array:
    """Return a bᵀ in double precision. BLAS is quicker with the smaller matrix on the right."""
    if len(a) < len(b):
        return np.ascontiguousarray(inner(b, a).T)
    total: Array = (a[:, :_CHUNK] @ b[:, :_CHUNK].T).astype(float)
    for start in range(_CHUNK, a.shape[1], _CHUNK):
        total += a[:, start : start + _CHUNK] @ b[:, start : start + _CHUNK].T
    return total


@dataclass(frozen=True)
class Fit:
    """Residuals, the degrees of freedom spent, and the first target's sum of squares that the finest functions took."""

    residuals: Array
    dof: float
    fine_squares: float
    fine_dof: float


@dataclass(frozen=True)
class Extra:
    """Centred basis functions that serve one target, and the Gram matrix of the basis extended by them."""

    basis: Array
    gram: Array


class Ridge:
    """A basis with all that its fits share: the Gram matrix and a pilot fit under equal variances."""

    def __init__(self, basis: Array, groups: Array, fine: Array, products: int) -> None:
        self.basis, self.groups, self.fine = basis, groups, fine
        size, self.n = basis.shape
        self.gram = inner(basis, basis)
        factor = _cholesky(self.gram, np.arange(size), np.full(size, 1 / _PILOT))
        root, _ = lapack.dtrtri(factor, lower=1, overwrite_c=1)
        self.to_products = root[size - products :].copy()  # from moments to what the products add, orthonormalised
        self.inverse = root.T @ root
        # M = I − (Gram/prior + I)⁻¹ shrinks coefficients. Pure noise gives a group the energy tr(M − M²).
        shrink = self.inverse / -_PILOT
        shrink.flat[:: size + 1] += 1
        member = (groups == np.arange(groups[-1] + 1)[:, None]).astype(float)
        trace = member @ shrink.diagonal()
        squares = member @ np.square(shrink, out=shrink) @ member.T
        gain = squares.sum(1) + 1e-30
        chance = np.maximum(trace - gain, 1e-12)
        # A group's energy by chance, the standard deviation of that, and its growth with the group's variance.
        self.expected = np.array([chance, np.sqrt(2 * squares.diagonal()) * chance / (trace + 1e-30) + 1e-12, gain])
        self.free = max(self.n - 1 - float(trace.sum()), 1.0)
        root, leverage = root.astype(np.float32), np.empty(self.n, np.float32)
        for start in range(0, self.n, _IN_CACHE):
            whitened = blas.strmm(1.0, root, basis[:, start : start + _IN_CACHE].T, side=1, lower=1, trans_a=1)
            leverage[start : start + _IN_CACHE] = np.einsum("ij,ij->i", whitened, whitened)
        self.leverage_share = leverage / leverage.sum()

    def extend(self, rows: Array) -> Extra:
        rows = rows - rows.sum(1, keepdims=True) / self.n
        size = len(self.gram)
        gram = np.empty((size + len(rows),) * 2)  # only the lower triangle is read
        gram[:size, :size], gram[size:, size:] = self.gram, inner(rows, rows)
        gram[size:, :size] = inner(rows, self.basis)
        return Extra(rows, gram)

    def moments(self, target: Array) -> Array:
        """Return a target's inner products with the basis."""
        return np.asarray(inner(target[None], self.basis)[0])

    def pilot_residual(self, target: Array, moments: Array) -> Array:
        return np.asarray(target - (moments @ self.inverse).astype(np.float32) @ self.basis)

    def pilot_error(self, total: float, moments: Array) -> float:
        """Return the pilot's residual sum of squares, from a target's own and its moments."""
        return _pilot_error(total, moments, moments @ self.inverse)

    def fit(
        self, targets: Array, boost: float, extra: Extra | None = None, moments: Array | None = None, noise: float = 0.0
    ) -> Fit:
        """Regress centred `targets`, with the variances of the groups that clearly matter multiplied by `boost`.

        A test wants a lower bias than prediction does: what two fits both miss passes for dependence, whereas
        the noise that they absorb only costs degrees of freedom. `noise` is its variance, if better known than from
        the pilot fit.
        """
        targets = np.ascontiguousarray(targets, np.float32)
        size, moments = len(self.gram), inner(targets, self.basis) if moments is None else moments
        pilot, gram = moments @ self.inverse, self.gram
        prior = _variances(targets, moments, pilot, self.groups, self.expected, self.free, noise, boost)
        if extra:
            moments = np.hstack([moments, inner(targets, extra.basis)])
            prior, gram = np.concatenate([prior, np.full(len(extra.basis), _PILOT)]), extra.gram
        kept = np.flatnonzero(prior)
        penalty = 1 / prior[kept]
        while True:
            factor = _cholesky(gram, kept, penalty)
            # A close upper bound on the hat matrix's trace that needs no inverse.
            pivots = factor.diagonal() ** 2
            spent = 1 - penalty / pivots
            dof = 1 + float(spent.sum())
            if dof <= _MOST_DOF * self.n:
                break
            penalty *= 4
        weights = np.zeros(moments.shape, np.float32)
        weights[:, kept] = lapack.dpotrs(factor, moments[:, kept].T, lower=1)[0].T
        residuals = targets - weights[:, :size] @ self.basis
        if extra:
            residuals -= weights[:, size:] @ extra.basis
        fine = np.flatnonzero(self.fine[kept[kept < size]])
        return Fit(residuals, dof, float(weights[0, kept[fine]] ** 2 @ pivots[fine]), float(spent[fine].sum()))


@compiled("f8, f8[:], f8[:]")
def _pilot_error(total: float, moments: Array, weights: Array) -> float:
    left = total
    for j in range(len(weights)):
        left -= weights[j] * (moments[j] + weights[j] / _PILOT)
    return max(left, 1e-6 * total + 1e-30)


@compiled("f4[:, :], f8[:, :], f8[:, :], i8[:], f8[:, :], f8, f8, f8")
def _variances(
    targets: Array,
    moments: Array,
    weights: Array,
    groups: Array,
    expected: Array,
    free: float,
    known: float,
    boost: float,
) -> Array:
    """Match each group's energy in the pilot fit to its expectation: one scoring step on the marginal likelihood.

    `weights` are the pilot's coefficients, and `free` its residual degrees of freedom.
    """
    count, size = weights.shape
    energy = np.zeros(expected.shape[1])
    for t in range(count):
        total = 0.0
        for value in targets[t]:
            total += value * value
        noise = known or _pilot_error(total, moments[t], weights[t]) / free
        for j in range(size):
            energy[groups[j]] += weights[t, j] ** 2 / (_PILOT * noise * count)
    variances = np.zeros(size)
    for j in range(size):
        chance, spread, gain = expected[0, groups[j]], expected[1, groups[j]], expected[2, groups[j]]
        excess = max(energy[groups[j]] - chance - _TOLL * spread / np.sqrt(count), 0.0)
        belief = min(
            max((excess / spread * np.sqrt(count) - _SOME_EVIDENCE) / (_CLEAR_EVIDENCE - _SOME_EVIDENCE), 0), 1
        )
        variances[j] = _PILOT * excess / gain * (_DOUBTFUL + belief * (boost - _DOUBTFUL)) + 1e-3 * (groups[j] == 0)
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
