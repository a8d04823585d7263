"""Least squares looks at a series, for what its graph does not show: a slope that varies, or a link within one step."""

from collections.abc import Collection, Hashable, Iterable

import numpy as np
from scipy.special import chdtrc

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.autoregression import residuals, standardised
from kcipt_ci.effect.estimand import text
from kcipt_ci.effect.observations import Observations
from kcipt_ci.effect.window import Place

_LEAST_ROWS, _ROWS_PER_TERM = 20, 5  # of a level, for it to have a slope of its own
_DIFFERS = 0.005  # the level at which slopes are said to differ, for all the links together
_LINKED = 2  # standard errors of a correlation


def _terms(data: Observations, places: Iterable[Place]) -> Array:
    """Return the places' terms, one a row, in the rows that may be targets."""
    rows = data.wanted()
    return np.vstack([np.empty((0, rows.sum())), *(data.terms(place, rows).to_numpy().T for place in places)])


def slopes_by_context(data: Observations, cause: Place, effect: Place, held: Collection[Place], tests: int = 1) -> str:
    """Return the slope at each level of the context, the extremes first, or nothing unless they clearly differ.

    Cochran's Q = Σ (bₖ − b̄)² / vₖ is χ², with b̄ the mean weighted by 1 / v. Each variance v allows for unequal noise.
    """
    if data.context is None or len(ends := _terms(data, [cause, effect])) != 2:
        return ""
    values, levels, fits = np.vstack([ends, _terms(data, held)]), data.context.to_numpy()[data.wanted()], []
    is_whole, (of_cause, of_effect) = np.isfinite(values).all(0), map(np.nanvar, ends)
    for level in data.context.unique():
        own = values[:, (levels == level) & is_whole]
        if (n := own.shape[1]) >= max(_LEAST_ROWS, _ROWS_PER_TERM * len(own)):
            x, y = residuals(own[:2], own[2:])
            if x @ x > 1e-9 * n * of_cause:
                errors = y - (slope := x @ y / (x @ x)) * x
                variance = max(np.sum((x * errors) ** 2) / (x @ x), np.mean(errors**2), 1e-12 * of_effect) / (x @ x)
                fits.append((slope, variance * n / (n - len(own) - 2), level))
    if len(fits) < 2:
        return ""
    slopes, weights = np.array([(slope, 1 / variance) for slope, variance, _ in fits]).T
    if chdtrc(len(fits) - 1, weights @ (slopes - np.average(slopes, weights=weights)) ** 2) > _DIFFERS / tests:
        return ""
    fits.sort(key=lambda fit: fit[0])
    return listing([f"{slope:+.2g} at {text(level)}" for slope, _, level in (fits[-1], *fits[:-1])], 4, quote=False)


def moving_with(data: Observations, name: Hashable, lags: Collection[int]) -> list[Hashable]:
    """Return the series whose news, or the size of it, is correlated with this one's in the same step."""
    names, n = data.nodes.names, int(data.wanted().sum())
    past = standardised(_terms(data, ((each, lag) for lag in lags for each in names)))
    past = past[: n // _ROWS_PER_TERM]

    def news(each: Hashable) -> Array:
        left = residuals(standardised(_terms(data, [(each, 0)])), past)
        return standardised(np.vstack([left, np.abs(left)]))

    own = news(name)
    return [each for each in names if each != name and np.abs(own @ news(each).T).max(initial=0) > _LINKED * n**0.5]
