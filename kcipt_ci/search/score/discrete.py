"""The likelihood of a child with few values: log P(level k | parents) = aₖ + sₖ · θ(parents) − normaliser.

sₖ is the level's value, or its whitened indicators if the levels have no order. For two levels this is logistic
regression, and for ordered ones the adjacent-category logit.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression.cells import codes
from kcipt_ci.regression.cholesky import factorise, solve
from kcipt_ci.regression.elementary import exp
from kcipt_ci.search.score.design import BLOCK, TERM, Design
from kcipt_ci.search.score.terms import Levels

# Least squares is reweighted at most `_REWEIGHTINGS` times, and only while the last fit gained `_WORTH_REWEIGHTING`
# nats over those before it.
_REWEIGHTINGS, _WORTH_REWEIGHTING = 2, 3.0
# Newton's method takes at most `_STEPS` steps, and halves each at most `_HALVINGS` times. It stops once the gain that
# it predicts is below `_CONVERGED` nats.
_STEPS, _HALVINGS, _CONVERGED = 12, 40, 0.05


def fit(levels: Levels, design: Design) -> tuple[float, Array]:
    """Return the penalised log-likelihood over that of the child alone, and the codes less their expected values."""
    coded, counts = levels.codes[levels.of_rows].T, np.bincount(levels.of_rows)
    fitted, within, cost = design.select_jointly()
    # Linear discriminant analysis gives θ up to a factor. With one code, reweighted least squares then refines it.
    theta, at = np.linalg.inv(within) @ fitted, np.append(np.log(counts), 0.0)
    best = -np.inf, coded
    for left in range(_REWEIGHTINGS * (len(coded) == 1), -1, -1):
        gain, chances = _calibrate((levels.codes @ theta).astype(np.float32), levels.of_rows, at)
        mean, before = levels.codes.T @ chances, best[0]
        best = max(best, (gain - cost, coded - mean), key=lambda each: each[0])
        if not left or gain - cost < before + _WORTH_REWEIGHTING:
            break
        variance = np.maximum(levels.codes.T**2 @ chances - mean**2, 0)[0] + 1e-6
        working = at[-1] * theta + (coded - mean) / variance
        theta, cost = design.select_weighted(working[0].astype(np.float32), variance.astype(np.float32))
        # The new θ is centred, so the weighted mean that it leaves out is added to the intercepts.
        at[:-1] += levels.codes[:, 0] * ((working - theta)[0] @ variance / variance.sum())
        at[-1] = 1
    return best


def tabulate(levels: Levels, parents: Sequence[Levels], free: int) -> tuple[float, Array]:
    """Like `fit`, for a full table of probabilities: Σ Nⱼₖ log(Nⱼₖ / Nⱼ) over the cells j of the parents' levels.

    Each of its (cells − 1)(levels − 1) parameters costs as much as a term, but for the `free` ones of the linear model.
    """
    cells, width = codes((parent.of_rows for parent in parents), len(levels.of_rows)), len(levels.codes)
    counts = np.bincount(cells * width + levels.of_rows, minlength=(cells.max() + 1) * width).reshape(-1, width)
    shares, totals = counts / counts.sum(1, keepdims=True), counts.sum(0)
    gain = xlogy(counts, shares).sum() - xlogy(totals, totals / len(cells)).sum()
    cost = BLOCK + TERM * max((len(counts) - 1) * (width - 1) - free, 0)
    return float(gain - cost), (levels.codes[levels.of_rows] - (shares @ levels.codes)[cells]).T


@compiled("f4[:, :], i8[:], f8[:], f4[:, :]")
def _log_likelihood(slopes: Array, of_rows: Array, at: Array, chances: Array) -> float:
    """Return the log-likelihood of the logits aₖ + c · slopes, where `at` = (a, c).

    `chances` is filled with the probability of each level in each row.
    """
    count, n = slopes.shape
    top, totals, total, product = np.full(n, -np.inf, np.float32), np.zeros(n, np.float32), 0.0, 1.0
    for k in range(count):
        intercept, factor = np.float32(at[k]), np.float32(at[count])
        for i in range(n):
            chances[k, i] = logit = intercept + factor * slopes[k, i]
            top[i] = logit if logit > top[i] else top[i]
    for i in range(n):
        total += chances[of_rows[i], i] - top[i]
    for k in range(count):
        for i in range(n):
            chances[k, i] = odds = exp(chances[k, i] - top[i])
            totals[i] += odds
    for i in range(n):
        product *= totals[i]
        if product > 1e200:  # one logarithm serves many rows
            total, product = total - np.log(product), 1.0
        totals[i] = np.float32(1) / totals[i]
    for k in range(count):
        for i in range(n):
            chances[k, i] *= totals[i]
    return float(total - np.log(product))


@compiled("f4[:, :], i8[:], f4[:, :]")
def _derivatives(slopes: Array, of_rows: Array, chances: Array) -> tuple[Array, Array]:
    """Return the gradient of the log-likelihood in (a, c), and its information matrix."""
    count, n = slopes.shape
    gradient, information, mean = np.zeros(count + 1), np.zeros((count + 1, count + 1)), np.zeros(n, np.float32)
    for k in range(count):
        for i in range(n):
            mean[i] += chances[k, i] * slopes[k, i]
    for i in range(n):
        gradient[of_rows[i]] += 1
        gradient[count] += slopes[of_rows[i], i] - mean[i]
    for k in range(count):
        expected = first = second = np.float32(0)
        for i in range(n):
            offset = slopes[k, i] - mean[i]
            expected += chances[k, i]
            first += chances[k, i] * offset
            second += chances[k, i] * offset * offset
        gradient[k] -= expected
        information[k, count] = information[count, k] = first
        information[count, count] += second
        for m in range(k):
            both = np.float32(0)
            for i in range(n):
                both += chances[k, i] * chances[m, i]
            information[k, m] = information[m, k] = -both
            information[k, k] += both
            information[m, m] += both
    for k in range(count + 1):  # a shift of all the intercepts changes nothing, and so needs a ridge
        information[k, k] += 1e-5 * information[k, k] + 1e-6
    return gradient, information


@compiled("f4[:, :], i8[:], f8[:]")
def _calibrate(slopes: Array, of_rows: Array, at: Array) -> tuple[float, Array]:
    """Move `at` to the best intercepts and factor on θ. Return the gain in log-likelihood, and the probabilities."""
    chances, counts, alone = np.empty_like(slopes), np.zeros(len(slopes)), 0.0
    for level in of_rows:
        counts[level] += 1
    for count in counts:
        alone += count * np.log(count / len(of_rows))
    likelihood = _log_likelihood(slopes, of_rows, at, chances)
    if likelihood < alone:  # the start is worse than none
        for k in range(len(at)):
            at[k] = np.log(counts[k]) if k < len(counts) else 0
        likelihood = _log_likelihood(slopes, of_rows, at, chances)
    for _ in range(_STEPS):
        gradient, information = _derivatives(slopes, of_rows, chances)
        factorise(information, len(at), 1e-30)
        step, to_gain = solve(information, gradient), 0.0
        for k in range(len(at)):
            to_gain += gradient[k] * step[k]
        if not to_gain >= _CONVERGED:
            break
        before = likelihood
        for halving in range(_HALVINGS):  # take the step, then take back half of what was taken until it gains
            for k in range(len(at)):
                at[k] += -step[k] * 0.5**halving if halving else step[k]
            likelihood = _log_likelihood(slopes, of_rows, at, chances)
            if likelihood >= before - _CONVERGED:
                break
    return likelihood - alone, chances
