"""Algorithm 1 of Doran, Muandet, Zhang and Schölkopf (2014), as published."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy.linalg import blas
from scipy.special import gammaincc

from kcipt_ci._utils.types import Array, Memo
from kcipt_ci.citest import distortion
from kcipt_ci.citest.kernels import Kernel
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.result import SMALLEST_PVALUE, Result
from kcipt_ci.regression.columns import Variable

MOST_ROWS = 4000  # the method holds several n × n matrices
_DRAWS_AT_ONCE = 2000
_TIE = 1e-5  # relative: a draw this close to the statistic equals it, up to single-precision rounding


@dataclass(frozen=True)
class Splits:
    """B random splits. Row k lists the first half, then the second; `donors` says where each takes its Y from."""

    rows: Array
    donors: Array
    distortion: float


def test(x: Variable, y: Variable, z: Variable, options: Options, memo: Memo) -> Result:
    """Test X ⟂ Y | Z by permuting Y."""
    n, half = z.n, z.n // 2
    kernel_z = Kernel.on(z, options.kernel_z, options.width_z, options.degree, n)
    targets = distortion.targets_of(x, y, options) if z else []
    key = n, z.key, *(target.key for target in targets)
    splits = memo("permutations", key, lambda: learn_splits(z, kernel_z, targets, options))
    everything = np.arange(n)
    of_x, of_y = (_kernel(variable, options)(everything, everything) for variable in (x, y))
    of_xz = of_x * kernel_z(everything, everything)
    grams = (
        of_xz.take(rows, 0).take(rows, 1) * of_y.take(donors, 0).take(donors, 1)
        for rows, donors in zip(splits.rows, splits.donors, strict=True)
    )
    if options.null == "gamma":
        statistics, means, variances = np.array([(mmd(gram), *null_moments(gram)) for gram in grams]).T
        statistic, mean, variance = statistics.mean(), means.mean(), variances.mean() / options.B
        pvalue = gammaincc(mean**2 / variance, max(statistic, 0) * mean / variance) if variance > 0 else 1.0
    else:
        # Each split lists its rows in a random order of its own, so one table of signs serves them all.
        signs = memo("signs", half, lambda: draw_signs(half, options.b, np.random.default_rng([options.rng, half])))
        rng, statistic, outer = z.generator(options.rng + 1), 0.0, np.zeros(options.M)
        for gram in grams:
            statistic += mmd(gram) / options.B
            outer += inner_null(gram, signs)[rng.integers(options.b, size=options.M)] / options.B
        pvalue = (1 + np.count_nonzero(outer >= statistic * (1 - _TIE))) / (1 + options.M)
    return Result(float(statistic), max(float(pvalue), SMALLEST_PVALUE), splits.distortion, n, regression="none")


def _kernel(variable: Variable, options: Options) -> Kernel:
    """Return the kernel on X or Y. With the median width, its columns keep their relative scales, as in the paper.

    Z's columns are always z-scored: a confounder in small units would otherwise be left out of the conditioning.
    """
    if options.width is None and options.kernel in ("auto", "gaussian"):
        points = variable.stack(column.values for column in variable.numeric)
        points = np.ldexp(points, -np.frexp(np.abs(points).max(initial=0))[1])  # exact, and keeps squares in range
        codes = variable.stack(column.values for column in variable.categorical)
        return Kernel(points, "gaussian", None, 0, codes, variable.n)
    return Kernel.on(variable, options.kernel, options.width, options.degree)


def learn_splits(z: Variable, kernel: Kernel, targets: list[Variable], options: Options) -> Splits:
    """Split the rows B times, and learn a permutation of each second half. If n is odd, each split omits one row."""
    half, rng = z.n // 2, z.generator(options.rng)
    metric = distortion.metric(z, kernel, targets, options)
    rows = np.array([rng.permutation(z.n)[: 2 * half] for _ in range(options.B)])
    donors = rows.copy()
    for second in donors[:, half:]:
        cost = metric.among(second[None])[0]
        cost += (metric.codes[:, second, None] != metric.codes[:, None, second]).sum(0) * half * cost.max()
        second[:] = second[best_permutation(cost if cost.any() else rng.random(cost.shape))]
    return Splits(rows, donors, float(kernel.paired_distances(rows[:, half:].ravel(), donors[:, half:].ravel()).mean()))


def best_permutation(distances: Array) -> Array:
    """Return the permutation without fixed points that minimises Tr(PD)."""
    return np.asarray(scipy.optimize.linear_sum_assignment(distances + np.diag(np.full(len(distances), np.inf)))[1])


def mmd(gram: Array) -> float:
    """Return the biased squared MMD between the first and second halves of the rows."""
    weights = np.repeat([2.0, -2.0], len(gram) // 2) / len(gram)
    return float(weights @ gram @ weights)


def draw_signs(half: int, count: int, rng: np.random.Generator) -> Array:
    """Return `count` random splits into equal halves, as rows of ±1."""
    return rng.permuted(np.tile(np.repeat(np.array([1, -1], np.int8), half), (count, 1)), axis=1)


def inner_null(gram: Array, signs: Array) -> Array:
    """Return the MMD of every split in `signs`: sᵀKs, by a product with one triangle of K."""
    triangle = _centred(gram).astype(np.float32)
    triangle.flat[:: len(gram) + 1] /= 2
    draws = []
    for start in range(0, len(signs), _DRAWS_AT_ONCE):
        block = signs[start : start + _DRAWS_AT_ONCE].astype(np.float32).T
        draws.append(np.einsum("ij,ij->j", blas.strmm(1.0, triangle.T, block), block))
    return np.asarray(np.concatenate(draws) * (8 / len(gram) ** 2))


def null_moments(gram: Array) -> tuple[float, float]:
    """Return the exact mean and variance of the MMD over all splits into equal halves."""
    n, centred = len(gram), _centred(gram)
    trace, on = centred.trace(), centred.diagonal() @ centred.diagonal()
    off = np.vdot(centred, centred) - on
    # Sums of KᵢⱼKₖₗ over off-diagonal pairs that share two, one and no indices; the rows of K sum to zero.
    two, one = 2 * off, 4 * (on - off)
    second = two - one / (n - 1) + 3 * (trace**2 - two - one) / ((n - 1) * (n - 3))
    return 4 * trace / (n * (n - 1)), 16 * (second - (trace / (n - 1)) ** 2) / n**4


def _centred(gram: Array) -> Array:
    """Centring changes no MMD between equal halves, and spares the sums from cancellation."""
    means = gram.mean(0)
    return np.asarray(gram - means - (means - means.mean())[:, None])
