"""Ridge regression with one prior variance per group of basis functions, estimated from each target."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from kcipt_ci.core.types import Array

_PILOT = 0.3  # prior variance of every coefficient, over the noise variance, before a target is seen
_JITTER = 1e-5  # added to the Gram matrix's diagonal, as a share of it, to outweigh single-precision rounding
_MOST_DOF = 0.5  # share of the rows that a fit may use up
_CHUNK = 8192  # rows summed in single precision
# A group's estimated variance is scaled from `_DOUBTFUL` up to the caller's boost as its z-score crosses this range.
_EVIDENCE = (1.0, 4.0)
_DOUBTFUL = 0.5


def inner(a: Array, b: Array) -> Array:
    """Return a bᵀ in double precision."""
    total = np.zeros((len(a), len(b)))
    for start in range(0, a.shape[1], _CHUNK):
        total += a[:, start : start + _CHUNK] @ b[:, start : start + _CHUNK].T
    return total


@dataclass(frozen=True)
class Fit:
    """Residuals, and the degrees of freedom spent on them."""

    residuals: Array
    dof: float


@dataclass(frozen=True)
class Extra:
    """Centred basis functions that serve one target, and the Gram matrix of the basis extended by them."""

    basis: Array
    gram: Array


class Ridge:
    """A basis with all that its fits share: the Gram matrix and a pilot fit under equal variances."""

    def __init__(self, basis: Array, groups: Array) -> None:
        self.basis, self.groups = basis, groups
        size, self.n = basis.shape
        self.gram = inner(basis, basis)
        root = lapack.dtrtri(_cholesky(self.gram.copy(), np.full(size, 1 / _PILOT)), lower=1, overwrite_c=1)[0]
        self.inverse = root.T @ root
        # M = I − (Gram/prior + I)⁻¹ shrinks coefficients. Pure noise gives a group the energy tr(M − M²).
        shrink = np.eye(size) - self.inverse / _PILOT
        member = (groups == np.arange(groups[-1] + 1)[:, None]).astype(float)
        squares = member @ shrink**2 @ member.T
        trace = member @ shrink.diagonal()
        self.member, self.pilot_dof = member, float(trace.sum()) + 1
        self.gain = squares.sum(1) + 1e-30
        self.chance = np.maximum(trace - self.gain, 1e-12)
        self.spread = np.sqrt(2 * squares.diagonal()) * self.chance / (trace + 1e-30) + 1e-12
        root, leverage = root.astype(np.float32), np.empty(self.n, np.float32)
        for start in range(0, self.n, _CHUNK):
            whitened = blas.strmm(1.0, root, basis[:, start : start + _CHUNK].T, side=1, lower=1, trans_a=1)
            leverage[start : start + _CHUNK] = np.einsum("ij,ij->i", whitened, whitened)
        self.leverage_share = leverage / leverage.sum()

    def extend(self, rows: Array) -> Extra:
        rows = rows - rows.sum(1, keepdims=True) / self.n
        size = len(self.gram)
        gram = np.empty((size + len(rows),) * 2)
        gram[:size, :size], gram[size:, size:] = self.gram, inner(rows, rows)
        gram[size:, :size] = inner(rows, self.basis)
        gram[:size, size:] = gram[size:, :size].T
        return Extra(rows, gram)

    def pilot_residuals(self, targets: Array) -> Array:
        return np.asarray(targets - (inner(targets, self.basis) @ self.inverse).astype(np.float32) @ self.basis)

    def fit(self, targets: Array, boost: float, extra: Extra | None = None) -> Fit:
        """Regress centred `targets`, with the variances of the groups that clearly matter multiplied by `boost`.

        A test wants a lower bias than prediction does: what two fits both miss passes for dependence, whereas
        the noise that they absorb only costs degrees of freedom.
        """
        size, moments = len(self.gram), inner(targets, self.basis)
        prior, gram = self._variances(targets, moments, boost)[self.groups], self.gram
        if extra:
            moments = np.hstack([moments, inner(targets, extra.basis)])
            prior, gram = np.concatenate([prior, np.full(len(extra.basis), _PILOT)]), extra.gram
        kept = np.flatnonzero(prior)
        penalty = 1 / prior[kept]
        while True:
            factor = _cholesky(gram.take(kept, 0).take(kept, 1), penalty)
            # A close upper bound on the hat matrix's trace that needs no inverse.
            dof = 1 + len(kept) - float((penalty / factor.diagonal() ** 2).sum())
            if dof <= _MOST_DOF * self.n:
                break
            penalty *= 4
        weights = np.zeros(moments.shape, np.float32)
        weights[:, kept] = lapack.dpotrs(factor, moments[:, kept].T, lower=1)[0].T
        residuals = targets - weights[:, :size] @ self.basis
        if extra:
            residuals -= weights[:, size:] @ extra.basis
        return Fit(residuals, dof)

    def _variances(self, targets: Array, moments: Array, boost: float) -> Array:
        """Match each group's energy in the pilot fit to its expectation: one scoring step on the evidence."""
        weights = moments @ self.inverse
        energy, total = weights**2 / _PILOT, np.einsum("ij,ij->i", targets, targets)
        left = np.maximum(total - (weights * moments).sum(1) - energy.sum(1), 1e-6 * total + 1e-30)
        noise = left / max(self.n - self.pilot_dof, 1)
        excess = self.member @ (1 / noise @ energy) / len(targets) - self.chance
        scale = np.interp(excess / self.spread * len(targets) ** 0.5, _EVIDENCE, (_DOUBTFUL, boost))
        variances = _PILOT * np.maximum(excess, 0) / self.gain * scale
        variances[0] += 1e-3
        return np.asarray(variances)


def _cholesky(gram: Array, penalty: Array) -> Array:
    """Return the lower factor of gram + diag(penalty), overwriting `gram`."""
    gram.flat[:: len(gram) + 1] = gram.diagonal() * (1 + _JITTER) + penalty
    factor, failed = lapack.dpotrf(gram.T, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("The regression on Z is numerically singular. Please report this, with the data.")
    return np.asarray(factor)
