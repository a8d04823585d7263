"""The default method: KCIPT with a regression adjustment and a closed-form null.

With features F and G of X and Y, and W the symmetrised mean of the learned permutations, F(I − W)Gᵀ/n is the
difference between the embeddings of the sample and of its permuted copies. The statistic is its squared norm.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.types import Array, Memo
from kcipt_ci.citest import distortion, features, misfit, null, permutation, serial
from kcipt_ci.citest.features import Features, Layout
from kcipt_ci.citest.kernels import Kernel
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.permutation import Permutations
from kcipt_ci.citest.result import Result
from kcipt_ci.regression.columns import Variable
from kcipt_ci.regression.refit import Refit
from kcipt_ci.regression.smoother import Regression
from kcipt_ci.regression.transforms import standardise

# Shares of the level given to each block of the embedding: see `_blocks`.
_LINEAR, _SHAPE, _ONE_WAY, _RAW, _LOCAL = 0.38, 0.13, 0.18, 0.04, 0.09
_MOST_LOCAL = 144  # entries in the last block
_VARIANCE_FLOOR = 0.8  # a higher floor binds by chance on ordinary data, and costs power


@dataclass(frozen=True)
class _Side:
    """X or Y as one test sees it: its features, their mean over the permuted samples, and their memory."""

    features: Features
    permuted: Array
    memory: Array | None


def test(x: Variable, y: Variable, z: Variable, times: Array | None, options: Options, memo: Memo) -> Result:
    """Test X ⟂ Y | Z. `times` gives each row's place in time, if the rows are serially dependent."""
    targets = distortion.targets_of(x, y, options)
    given = z.key, None if times is None else digest(times)
    pairing = given, *(target.key for target in targets)
    regression = memo("regressions", z.key, lambda: Regression(z, z.generator(options.rng))) if z else None
    learned = memo("permutations", pairing, lambda: permutations(z, targets, times, options)) if z else None

    def side(variable: Variable, fit: Regression | None) -> _Side:
        key = variable.key, isinstance(fit, Refit)
        found = memo("features", (key, z.key), lambda: features.build(variable, z, fit, options))
        return memo("permuted", (key, pairing), lambda: _side(found, learned, times))

    a, b = side(x, regression), side(y, regression)
    result, before = _compare(a, b, regression, learned, times), (a.features, b.features)
    if regression and misfit.is_worth_refitting(*before, result) and (refit := Refit.of(regression, z, options.rng)):
        a, b = side(x, refit), side(y, refit)
        if misfit.is_confirmed(before, after := (a.features, b.features)):
            return _compare(a, b, refit, learned, times, bool(result.flag) or misfit.may_remain(before, after))
    return result


def permutations(z: Variable, targets: list[Variable], times: Array | None, options: Options) -> Permutations:
    """Learn the permutations for one conditioning set."""
    if options.kernel_z == "auto" and options.width_z is None:
        points = standardise(z.stack(column.unit for column in z.numeric))
        kernel = Kernel(points, "gaussian", None, 0, z.stack(column.values for column in z.categorical))
    else:
        kernel = Kernel.on(z, options.kernel_z, options.width_z, options.degree)
    # K permutations add 1/K to the variance but reach further in Z. Bias grows with n, and so does power to spare.
    count = int(min(max(5600 / z.n, 5), 8 if len(z) == 1 else 14, z.n // 4))
    window = 0 if times is None else serial.window(standardise(z.stack(c.ranks for c in z.columns)), times)
    metric = distortion.metric(z, kernel, targets, options)
    partners, distorted = permutation.learn(metric, count, z.generator(options.rng), times, window)
    if options.distance != "rkhs":
        distorted = distortion.mean_distortion(kernel, np.tile(np.arange(z.n), count), partners.ravel())
    return Permutations.of(partners, float(distorted))


def _side(found: Features, learned: Permutations | None, times: Array | None) -> _Side:
    # With no Z every permutation serves, and the mean over all of them of a centred feature is zero.
    permuted = learned.mean_of(found.rows) if learned else np.zeros_like(found.rows)
    return _Side(found, permuted, None if times is None else serial.autocorrelations(found.rows, times))


def _compare(
    a: _Side, b: _Side, fit: Regression | None, learned: Permutations | None, times: Array | None, doubt: bool = False
) -> Result:
    """Test the two sides. With `doubt`, a small p-value is flagged whatever they look like."""
    n, distorted = a.permuted.shape[1], learned.distortion if learned else 0.0
    if not (a.features.layout.leads and b.features.layout.leads):
        return Result(0.0, 1.0, distorted, n, "determined")
    difference = a.features.rows @ (b.features.rows - b.permuted).T / n
    inflation = _inflation(a, b, learned.overlap if learned else 0.0, times)
    pvalue = _pvalue(a, b, inflation, fit.local if fit else np.ones((1, n), np.float32))
    result = Result(float(np.vdot(difference, difference)), pvalue, distorted, n)
    if learned is None or pvalue >= misfit.WORTH_CHECKING:
        return result
    doubt = doubt or misfit.shows(a.features, b.features, difference, learned)
    return replace(result, flag="misfit") if doubt else result


def _inflation(a: _Side, b: _Side, overlap: float, times: Array | None) -> Array:
    """Return, for each pair of features, the variance of their summed terms over the sum of their squares."""
    f, g = a.features.rows, b.features.rows
    n, dof = f.shape[1], min(a.features.dof, b.features.dof)
    # A pair of rows appears in the terms of both, and residuals that share a fit are correlated.
    inflation = (1 + overlap) / (1 + overlap / 2) * (1 + 0.5 * dof / (n - dof))
    # Two rare events that happen never to meet would show almost no variance. The floor is independence's.
    f, g = f * f, g * g
    floor = np.maximum(f.sum(1, keepdims=True) * g.sum(1) * (_VARIANCE_FLOOR / n) / (f @ g.T + 1e-20), 1)
    if times is not None and a.memory is not None and b.memory is not None:
        floor = floor * serial.long_run_factors(a.memory, b.memory, times)
    return np.asarray(inflation * floor, float)


def _pvalue(a: _Side, b: _Side, inflation: Array, weights: Array) -> float:
    """Test blocks of the embedding apart, so that a dependence in a few entries is not lost among the rest."""
    arrays = a.features.rows, a.permuted, b.features.rows, b.permuted, weights
    blocks = _blocks(a.features.layout, b.features.layout, len(weights))
    return null.combine([(share, null.tail(*null.block_moments(*arrays, block, inflation))) for share, block in blocks])


@lru_cache(maxsize=256)
def _blocks(of_x: Layout, of_y: Layout, weights: int) -> list[tuple[float, Array]]:
    """Return each block's share of the level, and its entries: a feature of X, one of Y, and a weight."""

    def kinds(layout: Layout) -> tuple[list[int], list[int], list[int]]:
        rows, end = list(range(sum(layout))), layout.leads + layout.shapes
        return rows[: layout.leads], rows[:end], rows[: layout.leads] + rows[end:]

    (x_lead, x_shape, x_raw), (y_lead, y_shape, y_raw) = kinds(of_x), kinds(of_y)
    local = range(1, weights)[: max(_MOST_LOCAL // (of_x.leads * of_y.leads), 1)]
    blocks = [
        (_LINEAR, product(x_lead, y_lead, [0])),
        (_SHAPE, product(x_shape, y_shape, [0])),
        (_ONE_WAY, product(x_raw, y_lead, [0])),  # what is left of Y is a function of X, as when X causes Y
        (_ONE_WAY, product(x_lead, y_raw, [0])),
        (_RAW, product(x_raw[: of_x.leads + 3], y_raw[: of_y.leads + 3], [0])),
        (_LOCAL, product(x_lead, y_lead, local)),  # a dependence that changes sign with Z
    ]
    return [(share, np.array(listed, np.int64)) for share, entries in blocks if (listed := list(entries))]
