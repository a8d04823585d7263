"""Allowances for rows that follow each other in time."""

import numpy as np
import scipy

from kcipt_ci._utils.types import Array

_MOST_LAGS = 1000
_QUIET_LAGS = 3  # so many insignificant autocorrelations in a row end a series' memory
_LEAST_WINDOW = 3


def autocorrelations(rows: Array, times: Array) -> Array:
    """Return each row's autocorrelation at lags 1, 2, ..., set to zero from where its memory ends."""
    n = len(times)
    lags = max(min(n // 4, _MOST_LAGS), _QUIET_LAGS)
    spaced = np.zeros((len(rows), times[-1] - times[0] + 1), np.float32)
    spaced[:, times - times[0]] = rows
    size = scipy.fft.next_fast_len(spaced.shape[1] + lags, real=True)
    covariances = scipy.fft.irfft(np.abs(scipy.fft.rfft(spaced, size)) ** 2, size)[:, : lags + 1]
    correlations = covariances[:, 1:] / (covariances[:, :1] + 1e-30)
    quiet = np.pad(np.abs(correlations) < 2 / np.sqrt(n), ((0, 0), (0, _QUIET_LAGS - 1)), constant_values=True)
    ended = np.logical_and.reduce([quiet[:, k : k + lags] for k in range(_QUIET_LAGS)])
    return np.asarray(correlations * ~np.logical_or.accumulate(ended, axis=1))


def long_run_factors(of_x: Array, of_y: Array, times: Array) -> Array:
    """Return, for each pair of features, the long-run variance of their product over its variance.

    This is Bartlett's formula, 1 + 2 Σₖ ρₓ(k) ρᵧ(k). It is far less noisy than a variance from blocks of the products,
    and a true dependence does not inflate it. Missing rows thin out both autocorrelations, but the pairs only once.
    """
    n = len(times)
    present = n / (times[-1] - times[0] + 1)
    factors = np.maximum(1 + 2 * of_x @ of_y.T / present, 1)
    # Autocorrelations of a centred, finite series fall short, by more the longer its memory.
    return np.asarray(factors * (1 + 6 * (factors - 1) / n))


def window(z_rows: Array, times: Array) -> int:
    """Return the gap in time within which rows are too alike to be permuted with each other."""
    memory = int((np.abs(autocorrelations(z_rows, times)) > 0.2).sum(1).max())
    return min(max(memory, _LEAST_WINDOW), max(len(times) // 20, 1))
