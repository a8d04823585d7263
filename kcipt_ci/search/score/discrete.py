"""The likelihood of a child with few values: log P(level k | parents) = aₖ + sₖ · θ(parents) − normaliser.

sₖ is the level's value, or its whitened indicators if the levels have no order. For two levels this is logistic
regression, and for ordered ones the adjacent-category logit.
"""

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.search.score.design import LEAST_VARIANCE, Design
from kcipt_ci.search.score.terms import Levels

_REWEIGHTINGS = 2
_STEPS, _CONVERGED = 12, 0.05  # of Newton's method; nats still to gain


def fit(levels: Levels, design: Design) -> tuple[float, Array]:
    """Return the penalised log-likelihood over that of the child alone, and each level's probability in each row."""
    coded = levels.codes[levels.of_rows].T
    fitted, cost = design.select_jointly(coded)
    # Linear discriminant analysis gives θ up to a factor. With one code, reweighted least squares then refines it.
    within = (1 + LEAST_VARIANCE) * np.eye(len(coded)) - fitted @ fitted.T / design.n
    gain, chances, theta = _calibrate(levels, np.linalg.solve(within, fitted))
    best = gain - cost, chances
    for _ in range(_REWEIGHTINGS * (len(coded) == 1)):
        mean = levels.codes.T @ chances
        variance = (levels.codes.T**2 @ chances - mean**2)[0] + 1e-6
        theta, cost = design.select_weighted(theta + (coded - mean) / variance, variance)
        gain, chances, theta = _calibrate(levels, theta)
        best = max(best, (gain - cost, chances), key=lambda each: each[0])
    return best


def _calibrate(levels: Levels, theta: Array) -> tuple[float, Array, Array]:
    """Fit the intercepts and a factor on θ. Return the gain in log-likelihood, the probabilities and the scaled θ."""
    slopes, counts = levels.codes @ theta, np.bincount(levels.of_rows)
    observed = np.append(counts, slopes[levels.of_rows, np.arange(slopes.shape[1])].sum())

    def evaluate(at: Array) -> tuple[float, Array]:
        logits = at[:-1, None] + at[-1] * slopes
        top = logits.max(0)
        odds = np.exp(logits - top)
        totals = odds.sum(0)
        return float(observed @ at - top.sum() - np.log(totals).sum()), odds / totals

    at = np.append(np.log(counts), 0.0)
    alone, chances = likelihood, _ = evaluate(at)
    for _ in range(_STEPS):
        tilted = chances * slopes
        means = np.vstack([chances, tilted.sum(0)])
        information = np.diag(np.append(chances.sum(1), np.vdot(tilted, slopes)) + 1e-6) - means @ means.T
        information[-1, :-1] = information[:-1, -1] = information[-1, :-1] + tilted.sum(1)
        gradient = observed - means.sum(1)
        step = np.linalg.solve(information, gradient)
        if gradient @ step < _CONVERGED:
            break
        while (trial := evaluate(at + step))[0] < likelihood - _CONVERGED:
            step /= 2
        at, (likelihood, chances) = at + step, trial
    return likelihood - alone, chances, at[-1] * theta
