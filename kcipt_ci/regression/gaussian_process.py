"""Gaussian-process regression with one length scale per column, for the regression distances.

The model is y = f(z) + ε, with Cov(f(z), f(z′)) = s exp(−Σⱼ (zⱼ − z′ⱼ)² / 2ℓⱼ²). scikit-learn computes the posterior
mean. The search for ℓ, s and the noise is ours: theirs builds an n × n × d gradient, and is slower for it.
"""

import numpy as np
import scipy
from scipy.linalg import lapack

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.transforms import landmarks

_TUNING_ROWS = 400  # rows used to tune the length scales: each step of the search is cubic in this
_FITTING_ROWS = 2000  # rows used to fit the posterior mean
# The search is over logarithms, for z-scored data. The bounds span "irrelevant" to "interpolating", and keep the Gram
# matrix well conditioned. It starts with length scales a little over the typical distance, √d.
_LENGTH_BOUNDS, _SIGNAL_BOUNDS, _NOISE_BOUNDS = (-3.0, 8.0), (-6.0, 6.0), (-9.0, 2.0)
_LENGTH_START, _SIGNAL_START, _NOISE_START = 0.5, 0.0, -1.0
_TOLERANCE = 1e-4  # relative gain at which the search stops. It can be loose, as the fit only ranks neighbours


def posterior_mean(inputs: Array, targets: Array) -> Array:
    """Return the fit of standardised `targets` to standardised `inputs`, tuned by marginal likelihood."""
    # Imported here, because it is slow to load and the default distance never needs it.
    from sklearn.kernel_ridge import KernelRidge

    z, y = inputs.T, targets.T
    n, d = z.shape
    rows = landmarks(n, _TUNING_ROWS)
    start = np.r_[np.full(d, 0.5 * np.log(d) + _LENGTH_START), _SIGNAL_START, _NOISE_START]
    bounds = [_LENGTH_BOUNDS] * d + [_SIGNAL_BOUNDS, _NOISE_BOUNDS]
    best = scipy.optimize.minimize(
        negative_log_evidence, start, (z[rows], y[rows]), "L-BFGS-B", True, bounds=bounds, options={"ftol": _TOLERANCE}
    ).x
    scaled, rows = z / np.exp(best[:d]), landmarks(n, _FITTING_ROWS)
    # A posterior mean is a kernel ridge regression whose penalty is the noise variance over the signal's.
    model = KernelRidge(alpha=np.exp(best[-1] - best[-2]), kernel="precomputed")
    model.fit(_correlation(scaled[rows], scaled[rows]), y[rows])
    chunks = np.array_split(scaled, 1 + n // _FITTING_ROWS)
    return np.vstack([model.predict(_correlation(chunk, scaled[rows])) for chunk in chunks]).T


def negative_log_evidence(logs: Array, z: Array, y: Array) -> tuple[float, Array]:
    """Return the value and gradient at log(length scales, signal variance, noise variance)."""
    n, outputs = y.shape
    scaled, noise = z / np.exp(logs[:-2]), np.exp(logs[-1])
    signal = np.exp(logs[-2]) * _correlation(scaled, scaled)
    factor = lapack.dpotrf(signal + noise * np.eye(n), lower=1)[0]
    lower = lapack.dpotri(factor, lower=1)[0]
    inverse = lower + lower.T - np.diag(lower.diagonal())
    weights = inverse @ y
    value = 0.5 * np.vdot(y, weights) + outputs * np.log(factor.diagonal()).sum()
    # Rasmussen and Williams (2006), equation 5.9.
    by_gram = 0.5 * (outputs * inverse - weights @ weights.T)
    weighted = by_gram * signal
    by_scale = 2 * (weighted.sum(0) @ scaled**2 - (scaled * (weighted @ scaled)).sum(0))
    return float(value), np.r_[by_scale, weighted.sum(), noise * by_gram.trace()]


def _correlation(a: Array, b: Array) -> Array:
    # The cap keeps subnormal numbers, which are very slow, out of the factorisation.
    return np.asarray(np.exp(-0.5 * np.minimum(scipy.spatial.distance.cdist(a, b, "sqeuclidean"), 100)))
