"""Undo the bias that centring gives to short runs.

A unit's sample mean is its true level plus the mean of its own fluctuations. Subtracting the sample mean therefore puts
each shock, with a minus sign, into the unit's earlier values. Effects then seem to act on their causes, and the more
units there are, the more significant these false links become (Nickell 1981).

To undo this, a mean of the fluctuations is added back to each unit. It is drawn from its distribution given the centred
values, under a stationary Gaussian autoregression u(t) = Σₖ Aₖ u(t−k) + ε(t). The result is then distributed like the
process without the units' levels.

What is not added back is a draw of the unit's level, on which the tests of a coarse column condition. For that it must
be distributed like the true level, so those levels get a normal prior that is fitted to all the units.
"""

import numpy as np
import pandas as pd
import scipy

from kcipt_ci._utils.types import Array
from kcipt_ci.data.autoregression import centred
from kcipt_ci.data.timeline import Timeline

_ROUNDS = 20  # of the bias correction
_HORIZON = 60  # steps over which a shock is followed
_MOST_ORDER, _ROWS_PER_TERM = 4, 10
_CLEAR = 3.0  # a slope is kept only if it lies this many standard errors from 0
_LARGEST_ROOT = 0.98  # at 1 the process would have no mean
_RIDGE = 1e-6  # keeps a covariance invertible when one series determines another


def restore_means(series: Array, fitted: Array, coarse: Array, timeline: Timeline, max_lag: int, seed: int) -> Array:
    """Return the series with a random mean added for each unit, that is, for each level of the context.

    `series` has one row per variable, and must have mean zero within each unit. `fitted` is what was taken out of it.
    """
    d, level = len(series), np.unique(timeline.level, return_inverse=True)[1]
    order = int(np.clip(len(level) // (_ROWS_PER_TERM * d), 1, min(max_lag, _MOST_ORDER)))
    sources = np.array([timeline.earlier(lag) for lag in range(order + 1)])
    whole = ((sources >= 0) & (level[sources] == level)).all(0)
    if whole.sum() - len(np.unique(level[whole])) <= d * (order + 1):
        return series
    scale = np.nanstd(series, 1, keepdims=True)
    filled = pd.DataFrame(series.T).interpolate(limit_direction="both").to_numpy().T / np.where(scale, scale, 1)
    windows, unit = np.concatenate(filled[:, sources[:, whole]].swapaxes(0, 1)), level[whole]

    def follows(lag: int) -> Array:
        """Whether each window has another of its unit `lag` steps before it."""
        earlier = timeline.earlier(lag)
        return np.asarray(((earlier >= 0) & whole[earlier] & (level[earlier] == level))[whole])

    pairs = np.array([np.sum(follows(lag) / np.bincount(unit)[unit]) for lag in range(1, _HORIZON + order + 1)])
    covariance = _stationary(*_fit(centred(windows, unit), d, len(unit) - len(np.unique(unit)), pairs))
    # By the Markov property, a run's density is the product of the densities of its windows (u(t), ..., u(t − order)),
    # divided by the densities of the parts in which consecutive windows overlap.
    count, stack = level.max() + 1, np.tile(np.eye(d), (order + 1, 1))
    precision, score = np.zeros((count, d, d)), np.zeros((count, d))
    for sign, chosen, part in ((1, np.ones(len(unit), bool), slice(None)), (-1, follows(1), slice(d, None))):
        weights = np.linalg.solve(covariance[part, part], stack[part])
        precision += sign * np.bincount(unit[chosen], minlength=count)[:, None, None] * (stack[part].T @ weights)
        np.add.at(score, unit[chosen], -sign * windows[part, chosen].T @ weights)
    precision[np.bincount(unit, minlength=count) == 0] = np.eye(d)
    if coarse.any():
        block, centres = np.ix_(np.arange(count), coarse, coarse), pd.DataFrame(fitted[coarse].T).groupby(level).mean()
        centres = ((centres - centres.mean()).fillna(0) / np.where(scale, scale, 1)[coarse].T).to_numpy()
        # The covariance of the true levels is that of their estimates, less that of the estimates' errors.
        estimates = centres - np.linalg.solve(precision, score[..., None])[:, coarse, 0]
        sizes, axes = np.linalg.eigh(estimates.T @ estimates / count - np.linalg.inv(precision)[block].mean(0))
        prior = axes / np.maximum(sizes, _RIDGE) @ axes.T
        precision[block] += prior
        score[:, coarse] += centres @ prior
    noise, root = np.random.default_rng(seed).standard_normal((count, d, 1)), np.linalg.cholesky(precision)
    means = np.linalg.solve(precision, score[..., None]) + np.linalg.solve(root.swapaxes(1, 2), noise)
    return np.asarray(series + scale * means[level, :, 0].T)


def _fit(windows: Array, d: int, free: int, pairs: Array) -> tuple[Array, Array]:
    """Return (A₁ A₂ ...) and the covariance S of ε, from windows centred within units (Bun and Carree 2005).

    Centring makes E Σₜ u(t−k) ε(t)ᵀ = −Σⱼ w(k + j) Ψⱼ S, where Ψ are the impulse responses. w(h) is `pairs[h − 1]`: the
    number of pairs of rows h steps apart, each divided by its unit's size. The normal equations are corrected for this
    bias, by iteration. Slopes that are not significant are set to 0, apart from each series' own first lag. Otherwise
    the random means would carry the errors of those slopes into the data, as false links.
    """
    now, past = windows[:d], windows[d:]
    gram, bias = past @ past.T + _RIDGE * free * np.eye(len(past)), np.zeros((len(past), d))
    inverse, shocks = np.linalg.inv(gram), np.eye(d)
    for _ in range(_ROUNDS):
        moments, slopes = past @ now.T + bias, np.zeros((d, len(past)))
        clear = (inverse @ moments) ** 2 > _CLEAR**2 * np.outer(np.diag(inverse), np.diag(shocks))
        for j, kept in enumerate((clear | np.eye(len(past), d, dtype=bool)).T):
            slopes[j, kept] = np.linalg.solve(gram[np.ix_(kept, kept)], moments[kept, j])
        root = np.abs(np.linalg.eigvals(_companion(slopes))).max()
        slopes *= np.repeat((_LARGEST_ROOT / max(root, _LARGEST_ROOT)) ** np.arange(1, len(past) // d + 1), d)
        errors = now - slopes @ past
        shocks, state, responses = errors @ errors.T / free + _RIDGE * np.eye(d), np.eye(len(past), d), []
        for _ in range(_HORIZON):
            responses.append(state[:d])
            state = np.vstack([slopes @ state, state[:-d]])
        bias = np.vstack([np.tensordot(pairs[k : k + _HORIZON], responses, 1) @ shocks for k in range(len(past) // d)])
    return slopes, shocks


def _companion(slopes: Array) -> Array:
    return np.vstack([slopes, np.eye(slopes.shape[1])[: -len(slopes)]])


def _stationary(slopes: Array, shocks: Array) -> Array:
    """Return the covariance of a window."""
    step = _companion(np.pad(slopes, ((0, 0), (0, len(slopes)))))
    covariance = scipy.linalg.solve_discrete_lyapunov(step, np.pad(shocks, (0, slopes.shape[1])))
    return np.asarray((covariance + covariance.T) / 2)
