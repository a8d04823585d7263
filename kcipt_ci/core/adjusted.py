"""The default method: KCIPT with a regression adjustment and a closed-form null.

With features F and G of X and Y, and W the symmetrised mean of the learned permutations, F(I − W)Gᵀ/n is the
difference between the embeddings of the sample and of its permuted copies. The statistic is its squared norm.
"""

from dataclasses import dataclass

import numpy as np

from kcipt_ci.core import distortion, features, null, permutation, serial
from kcipt_ci.core.columns import Variable, digest
from kcipt_ci.core.features import Features
from kcipt_ci.core.kernels import Kernel
from kcipt_ci.core.options import Options
from kcipt_ci.core.permutation import Permutations
from kcipt_ci.core.regression import Regression
from kcipt_ci.core.transforms import standardise
from kcipt_ci.core.types import Array, Memo, Result

# Shares of the level given to each block of the embedding: see `_pvalue`.
_LINEAR, _SHAPE, _ONE_WAY, _RAW, _LOCAL = 0.33, 0.14, 0.17, 0.07, 0.12
_VARIANCE_FLOOR = 0.8
_MISFIT_SCORE = 4.0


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
    regression = memo("regressions", z.key, lambda: Regression(z)) if z else None
    learned = memo("permutations", pairing, lambda: permutations(z, targets, times, options)) if z else None

    def side(variable: Variable) -> _Side:
        found = memo("features", (variable.key, z.key), lambda: features.build(variable, z, regression, options))
        return memo("permuted", (variable.key, pairing), lambda: _side(found, learned, times))

    a, b = side(x), side(y)
    distorted = learned.distortion if learned else 0.0
    if not (a.features.leads and b.features.leads):
        return Result(0.0, 1.0, distorted, z.n, "determined")
    difference = a.features.rows @ (b.features.rows - b.permuted).T / z.n
    inflation = _inflation(a, b, learned.overlap if learned else 0.0, times)
    pvalue = _pvalue(a, b, inflation, regression.local if regression else None)
    return Result(float(np.vdot(difference, difference)), pvalue, distorted, z.n, "")


def permutations(z: Variable, targets: list[Variable], times: Array | None, options: Options) -> Permutations:
    """Learn the permutations for one conditioning set."""
    if options.kernel_z == "auto" and options.width_z is None:
        points = standardise(z.stack(column.unit for column in z.numeric))
        kernel = Kernel(points, "gaussian", None, 0, z.stack(column.values for column in z.categorical))
    else:
        kernel = Kernel.on(z, options.kernel_z, options.width_z, options.degree)
    # K permutations add 1/K to the variance but reach further in Z. Bias grows with n, and so does power to spare.
    count = int(min(max(6000 / z.n, 5), 8 if len(z) == 1 else 14, z.n // 4))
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


def _inflation(a: _Side, b: _Side, overlap: float, times: Array | None) -> Array:
    """Return, for each pair of features, the variance of their summed terms over the sum of their squares."""
    f, g = a.features.rows, b.features.rows
    n, dof = f.shape[1], min(a.features.dof, b.features.dof)
    # A pair of rows appears in the terms of both, and residuals that share a fit are correlated.
    inflation = (1 + overlap) / (1 + overlap / 2) * (1 + 0.5 * dof / (n - dof))
    # Two rare events that happen never to meet would show almost no variance. The floor is that of independent features.
    f, g = f * f, g * g
    floor = np.maximum(_VARIANCE_FLOOR * np.outer(f.sum(1), g.sum(1)) / n / (f @ g.T + 1e-20), 1)
    if times is not None and a.memory is not None and b.memory is not None:
        floor = floor * serial.long_run_factors(a.memory, b.memory, times)
    return np.asarray(inflation * floor, float)


def _pvalue(a: _Side, b: _Side, inflation: Array, local: Array | None) -> float:
    """Test blocks of the embedding apart, so that a dependence in a few terms is not lost among the rest."""

    def terms(i: Array, j: Array) -> tuple[Array, Array]:
        """Return each row's share of the block's entries, and the entries' inflation."""
        f, g = a.features.rows[i, None], b.features.rows[j]
        shares = f * (g - 0.5 * b.permuted[j]) - 0.5 * a.permuted[i, None] * g
        return shares.reshape(len(i) * len(j), -1), inflation[i][:, j].ravel()

    (x_lead, x_shape, x_raw), (y_lead, y_shape, y_raw) = _kinds(a.features), _kinds(b.features)
    linear, of_linear = terms(x_lead, y_lead)
    blocks = [
        (_LINEAR, x_lead, y_lead),
        (_SHAPE, x_shape, y_shape),
        (_ONE_WAY, x_raw, y_lead),  # what is left of Y is a function of X, as when X causes Y
        (_ONE_WAY, x_lead, y_raw),
        (_RAW, x_raw[: len(x_lead) + 3], y_raw[: len(y_lead) + 3]),
    ]
    pvalues = [(share, null.sign_flip_tail(*terms(i, j))) for share, i, j in blocks]
    if local is not None:  # a dependence that changes sign with Z
        local = local[: max(144 // len(linear), 1)]
        products = (linear[:, None] * local).reshape(-1, linear.shape[1])
        pvalues.append((_LOCAL, null.sign_flip_tail(products, np.repeat(of_linear, len(local)))))
    return null.combine(pvalues)


def _kinds(found: Features) -> tuple[Array, Array, Array]:
    """Return the row numbers of the leads, of the leads and shapes, and of the leads and raw features."""
    rows, end = np.arange(len(found.rows)), found.leads + found.shapes
    return rows[: found.leads], rows[:end], np.concatenate([rows[: found.leads], rows[end:]])
