"""The test when X, Y and Z are all discrete.

Rows with equal Z form a stratum, and every permutation within strata has no distortion. So none need be learned, there
is nothing to regress away, and the null is the permutations' own. With N the table of X against Y in a stratum and E
its mean over the permutations, the blocks of the embedding are

    strata      G = 2 Σ_strata Σ_cells N log(N / E)       any dependence, however it changes between strata
    pooled      ‖U Σ_strata (N − E) Vᵀ‖²                  one that the strata share, as in Cochran–Mantel–Haenszel
    trend       its first entry alone                     a monotone one, if X or Y is ordered

where U and V hold standardised indicators, or smooth functions of an ordered column's ranks. The textbook χ² law of G
fails when cells are rare. Here each block is referred to the χ² that has the first three cumulants of its values in
permuted tables, which are drawn by Patefield's (1981) algorithm.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.citest import null
from kcipt_ci.regression import cells
from kcipt_ci.regression.columns import Variable
from kcipt_ci.regression.transforms import rank_features, standardise

# G's weight in the combined p-value. With `_STRATA`, the combination loses under 0.05 of the power that G has alone.
# `_STRATA_ON_SCALES` applies if X and Y are both numbers with `_LONG_SCALE` levels or more. The dependence of such
# measurements is mostly smooth, and G spreads it over too many cells.
_STRATA, _STRATA_ON_SCALES, _LONG_SCALE = 0.8, 0.3, 5
# The trend block's share of the weight that G leaves. A larger share finds a monotone dependence more often, and a
# curved one less often.
_TREND = 0.6
# The number of functions of an ordered column in the pooled block. More would spread its power over more entries.
_SMOOTH = 3
_MOST_POOLED = 12  # commonest levels of a category in that block, which bounds its time
# The number of permuted samples is `_WORK` over the number of cells, within these limits. More samples give a steadier
# p-value, and cost time.
_WORK, _LEAST_DRAWS, _MOST_DRAWS = 60_000, 400, 2000
# `_FIRST_DRAWS` samples are tried first, and are enough unless the blocks' smallest p-value is in the range
# `_BORDERLINE`. A wider range costs time.
_FIRST_DRAWS, _BORDERLINE = 100, (1e-12, 0.2)
_MOST_CELLS = 200_000  # in the strata's tables together, which bounds a test's time to seconds
_TIE = 1e-9  # relative: a draw this close to the statistic equals it


def suits(x: Variable, y: Variable, z: Variable) -> bool:
    return len(x) == len(y) == 1 and all(map(cells.is_discrete, x.columns + y.columns + z.columns))


class Tables:
    """The tables of X against Y, in the strata where both vary. No other stratum changes under a permutation.

    If they are `too_large`, there are no `counts` and they cannot be tested.
    """

    def __init__(self, x: Variable, y: Variable, stratum: Array, match: Array | None = None) -> None:
        self.x, self.y = x, y
        (first,), (second,) = x.columns, y.columns
        of_y = second.level if match is None else second.level[match]
        both = self._varies(first.level, stratum) & self._varies(of_y, stratum)
        shape, rows = (int(both.sum()), first.levels, second.levels), both[stratum]
        self.too_large = math.prod(shape) > _MOST_CELLS
        if not self.too_large:
            at = (np.cumsum(both) - 1)[stratum[rows]], first.level[rows], of_y[rows]
            self.counts = np.bincount(np.ravel_multi_index(at, shape), minlength=math.prod(shape)).reshape(shape)

    @staticmethod
    def _varies(level: Array, stratum: Array) -> Array:
        one = np.empty(stratum.max() + 1, level.dtype)
        one[stratum] = level
        return np.bincount(stratum, level != one[stratum]) > 0

    def test(self, seed: int) -> tuple[float, list[tuple[float, float]]]:
        """Return the squared MMD, and each block's share of the level and its p-value. G comes first."""
        counts, n = self.counts, self.x.n
        (first,), (second,) = self.x.columns, self.y.columns
        on_scales = all(not c.categorical and c.levels >= _LONG_SCALE for c in (first, second))
        share = _STRATA_ON_SCALES if on_scales else _STRATA
        if not len(counts):
            return 0.0, [(share, 1.0), (1 - share, 1.0)]
        of_x, of_y, u, v = counts.sum(2), counts.sum(1), _scores(self.x), _scores(self.y)
        mean = u @ ((of_x / of_x.sum(1, keepdims=True)).T @ of_y) @ v.T
        logarithms = _logarithms(int(of_x.sum(1).max()).bit_length())
        start = int(Variable([first, second], n).generator(seed).integers(2**63))
        for draws in (_FIRST_DRAWS, min(max(_WORK // counts.size, _LEAST_DRAWS), _MOST_DRAWS)):
            log_sums, pooled = _draw(counts, of_x, of_y, u, v, *logarithms, draws, start)
            pooled -= mean
            squares = pooled**2 / (np.square(pooled[1:]).mean(0) + _TIE)
            blocks = [(share, log_sums), (1 - share, squares.sum((1, 2)))]
            if any(not column.categorical and column.levels > 2 for column in (first, second)):
                trend = squares[:, : len(u) if first.categorical else 1, : len(v) if second.categorical else 1]
                blocks[1:] = [((1 - share) * _TREND, trend.sum((1, 2))), ((1 - share) * (1 - _TREND), blocks[1][1])]
            tails = [(weight, _tail(each[0], each[1:])) for weight, each in blocks]
            if not _BORDERLINE[0] < min(pvalue for _, pvalue in tails) < _BORDERLINE[1]:
                break
        return float(np.vdot(pooled[0], pooled[0])) / n**2, tails


def _scores(variable: Variable) -> Array:
    """Return U: each feature's value at each level."""
    (column,) = variable.columns
    if column.categorical:
        features = column.indicators(min(column.levels, _MOST_POOLED) if column.levels > 2 else 1)
    else:
        features = rank_features(column.ranks, min(column.levels - 1, _SMOOTH))
    row_of = np.empty(column.levels, np.intp)
    row_of[column.level] = np.arange(variable.n)
    return np.ascontiguousarray(standardise(features.astype(float))[:, row_of])


def _tail(statistic: float, draws: Array) -> float:
    """Return the tail probability of the χ² that is fitted to the draws.

    That can be too small, as when the null has few values. So the result is at least the draws' own mid-p-value less
    one standard error.
    """
    centred, statistic = draws - draws.mean(), statistic - draws.mean()
    tie = _TIE * max(np.abs(draws).max(), 1)
    reached = float(np.mean(centred > statistic + tie) + np.mean(centred >= statistic - tie)) / 2  # the mid-p-value
    variance = float(centred @ centred) / len(draws)
    if variance <= tie**2:
        return 1.0 if statistic <= tie else 1 / (1 + len(draws))
    fitted = null.tail(statistic, 0.0, variance, float(np.mean(centred**3)))
    return max(fitted, reached - math.sqrt(reached * (1 - reached) / len(draws)))


@lru_cache(maxsize=4)
def _logarithms(bits: int) -> tuple[Array, Array]:
    """Return log k! and k log k, for k below 2^bits."""
    k = np.arange(2**bits)
    return gammaln(k + 1), k * np.log(np.maximum(k, 1))


@compiled("i8, i8, i8, f8, f8[:]")
def _hypergeometric(good: int, total: int, taken: int, uniform: float, log_factorial: Array) -> int:
    """Return the good items among those taken, by inverting the distribution outwards from its mode."""
    bad, log = total - good, log_factorial
    least, most = max(taken - bad, 0), min(good, taken)
    if least == most:
        return least
    low = high = (taken + 1) * (good + 1) // (total + 2)
    ways = log[good] - log[low] - log[good - low] + log[bad] - log[taken - low] - log[bad - taken + low]
    down = up = math.exp(ways - log[total] + log[taken] + log[total - taken])
    uniform -= up
    found = low
    while uniform > 0 and (low > least or high < most):
        if high < most:
            up *= (good - high) * (taken - high) / ((high + 1) * (bad - taken + high + 1))
            high += 1
            uniform, found = uniform - up, high
        if uniform > 0 and low > least:
            down *= low * (bad - taken + low) / ((good - low + 1) * (taken - low + 1))
            low -= 1
            uniform, found = uniform - down, low
    return found


# `scipy.stats.random_table` draws from the same law, but takes one stratum at a time and returns every table. It takes
# about three times as long, which makes a whole discrete search 1.1 to 1.9 times as slow.
@compiled("i8[:, :, :], i8[:, :], i8[:, :], f8[:, :], f8[:, :], f8[:], f8[:], i8, i8")
def _draw(
    counts: Array,
    of_x: Array,
    of_y: Array,
    u: Array,
    v: Array,
    log_factorial: Array,
    k_log_k: Array,
    draws: int,
    seed: int,
) -> tuple[Array, Array]:
    """Return Σ N log N, which is G/2 plus a constant, and U (Σ N) Vᵀ: for the sample, then for each permuted copy.

    `of_x` and `of_y` are the margins of the `counts`.
    """
    strata, rows, columns = counts.shape
    left, summed = np.empty(columns, np.int64), np.empty((rows, columns))
    log_sums, pooled, state = np.zeros(draws + 1), np.zeros((draws + 1, len(u), len(v))), np.uint64(seed)
    for draw in range(draws + 1):
        summed[:] = 0
        for s in range(strata):
            remaining = 0
            for b in range(columns):
                left[b] = of_y[s, b]
                remaining += left[b]
            for a in range(rows):
                wanted, pool = of_x[s, a], remaining
                remaining -= wanted
                for b in range(columns):
                    if wanted == 0:
                        break
                    # Knuth's linear congruential generator: Numba's own has one state for all of a thread's callers.
                    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                    uniform = (state >> np.uint64(11)) / 2.0**53
                    count = _hypergeometric(left[b], pool, wanted, uniform, log_factorial) if draw else counts[s, a, b]
                    pool, wanted = pool - left[b], wanted - count
                    left[b] -= count
                    log_sums[draw] += k_log_k[count]
                    summed[a, b] += count
        for a in range(rows):
            for j in range(len(v)):
                along = 0.0
                for b in range(columns):
                    along += summed[a, b] * v[j, b]
                for i in range(len(u)):
                    pooled[draw, i, j] += u[i, a] * along
    return log_sums, pooled
