"""Allowances for rows that follow each other in time."""

import numpy as np
import scipy

from kcipt_ci._utils.types import Array

_MOST_LAGS, _ROWS_PER_LAG = 1000, 4  # a bound on the time, and Box and Jenkins' rule of at most n/4 lags
_SIGNIFICANT = 2  # standard errors of a white series' autocorrelation: the usual 5% band
# The autocorrelation function is cut off at the first run of this many insignificant lags. A longer run would keep more
# seasonal peaks, and more noise.
_QUIET_LAGS = 3
# The size of the correction for the downward bias of sample autocorrelations. A larger one controls the type I error
# better in persistent series, and costs power.
_SHORTFALL = 6
# Observations are not permuted across lags whose autocorrelation exceeds `_ALIKE`. That window is at least
# `_LEAST_WINDOW` lags, but at most 1/`_WINDOWS` of the series. A wider window pairs observations that are further apart
# in Z.
_ALIKE, _LEAST_WINDOW, _WINDOWS = 0.2, 3, 20


def autocorrelations(features: Array, times: Array) -> Array:
    """Return each feature's autocorrelation at lags 1, 2, ..., truncated to zero from where it is insignificant."""
    n = len(times)
    lags = max(min(n // _ROWS_PER_LAG, _MOST_LAGS), _QUIET_LAGS)
    spaced = np.zeros((len(features), times[-1] - times[0] + 1), np.float32)
    spaced[:, times - times[0]] = features
    size = scipy.fft.next_fast_len(spaced.shape[1] + lags, real=True)
    covariances = scipy.fft.irfft(np.abs(scipy.fft.rfft(spaced, size)) ** 2, size)[:, : lags + 1]
    correlations = covariances[:, 1:] / (covariances[:, :1] + 1e-30)
    quiet = np.pad(
        np.abs(correlations) < _SIGNIFICANT / np.sqrt(n), ((0, 0), (0, _QUIET_LAGS - 1)), constant_values=True
    )
    ended = np.logical_and.reduce([quiet[:, k : k + lags] for k in range(_QUIET_LAGS)])
    return np.asarray(correlations * ~np.logical_or.accumulate(ended, axis=1))


def long_run_factors(of_x: Array, of_y: Array, times: Array) -> Array:
    """Return, for each pair of features, the long-run variance of their product over its variance.

    This is Bartlett's formula, 1 + 2 Σₖ ρₓ(k) ρᵧ(k). It is far less noisy than a variance from blocks of the products,
    and a true dependence does not inflate it. Missing rows shrink each of the two autocorrelations by the share of rows
    present, but shrink the number of pairs by that share only once, so the sum is divided by it.
    """
    n = len(times)
    present = n / (times[-1] - times[0] + 1)
    factors = np.maximum(1 + 2 * of_x @ of_y.T / present, 1)
    # Autocorrelations of a centred, finite series fall short, by more the more persistent it is.
    return np.asarray(factors * (1 + _SHORTFALL * (factors - 1) / n))


def window(z: Array, times: Array) -> int:
    """Return the gap in time within which rows are too alike to be permuted with each other."""
    lags = int((np.abs(autocorrelations(z, times)) > _ALIKE).sum(1).max())
    return min(max(lags, _LEAST_WINDOW), max(len(times) // _WINDOWS, 1))
