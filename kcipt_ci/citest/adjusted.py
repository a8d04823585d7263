"""The default method: KCIPT with a regression adjustment and a closed-form null.

F and G are the adjusted `features` of X and Y, and W is the symmetrised mean of the learned permutations' matrices.

    Δ = F(I − W)Gᵀ/n

is the embedding of the sample less that of its permuted copies, and `Result.statistic` is ‖Δ‖², a squared MMD. If the
regressions leave the functions δₓ and δᵧ of Z in the features, Δ has the bias δₓ(I − W)δᵧᵀ/n, which is small if either
the regressions or the permutations are good. nΔ[a, b] is the sum over observations of

    tᵢ[a, b] = F[a, i] G[b, i] − (F[a, i] (GW)[b, i] + (FW)[a, i] G[b, i]) / 2.

The p-value does not come from ‖Δ‖². Blocks of these terms are each tested against the sign-flip `null`, and the blocks'
p-values are combined.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import product

import numpy as np

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array, Memo
from kcipt_ci.citest import clustered, confounding, derived, distortion, features, null, permutation, serial
from kcipt_ci.citest.features import Features, Layout
from kcipt_ci.citest.kernels import Kernel
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.permutation import Permutations
from kcipt_ci.citest.result import Result
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.columns import Variable
from kcipt_ci.regression.refit import Refit
from kcipt_ci.regression.smoother import Regression
from kcipt_ci.regression.transforms import standardise

# Shares of the level given to the blocks of the embedding, in the order of `_blocks`. Each buys power against its own
# kind of dependence at the others' cost.
_FIRST, _HIGHER, _ONE_WAY, _MARGINAL, _MODIFIED = 0.38, 0.13, 0.18, 0.04, 0.09
_PAIRED_MARGINALS = 3  # of each side, in the marginal block. More dilute it
_MOST_MODIFIED = 144  # entries in the last block. Its time grows with their square
_VARIANCE_FLOOR = 0.8  # share of the variance under independence. A higher floor binds by chance, and costs power
_DOF_SHARE = 0.5  # of the usual dof/(n − dof), which holds in full only for two equal projections. More costs power
# K permutations add about 1/K to the variance but reach further in Z. Bias grows with n, and so does power to spare,
# so K is `_PAIRS`/n within these limits. With one column the regression leaves finer errors, which need nearer pairs.
_PAIRS, _LEAST_PERMUTATIONS, _MOST_PERMUTATIONS, _MOST_FOR_ONE_COLUMN = 5600, 5, 14, 8
_ROWS_PER_PERMUTATION = 4  # each takes two partners from every row, and should find them in the nearer half


@dataclass(frozen=True)
class _Side:
    """X or Y as one test sees it: its features, their mean over the permuted samples, and their autocorrelations."""

    features: Features
    permuted: Array
    autocorrelations: Array | None


def test(
    x: Variable,
    y: Variable,
    z: Variable,
    times: Array | None,
    options: Options,
    memo: Memo,
    clusters: Clusters | None = None,
) -> Result:
    """Test X ⟂ Y | Z. `times` gives each row's place in time, if the rows are serially dependent."""
    targets = distortion.targets_of(x, y, options)
    # Where Z names the cluster, a cluster's own effect is confounding like any other, and only the null allows for it.
    apart = None if clusters is None or any(clusters.are_told_by(c.values) for c in z.categorical) else clusters
    given = z.key, apart and apart.key
    pairing = given, None if times is None else digest(times), *(target.key for target in targets)
    regression = shared_regression(z, options.rng, apart, memo)
    learned = memo("permutations", pairing, lambda: permutations(z, targets, times, options, apart)) if z else None

    def side(variable: Variable, refit: Refit | None = None) -> _Side:
        key = variable.key, refit is not None
        found = memo("features", (key, given), lambda: features.build(variable, z, regression, options, refit))
        return memo("permuted", (key, pairing), lambda: _side(found, learned, times))

    a, b = side(x), side(y)
    result, before = _compare(a, b, regression, learned, times, clusters), (a.features, b.features)
    if not regression or result.flag == "determined":
        return result
    # A series' search takes the flag for a system without noise, and asks for it by testing a column against itself.
    only_exact = times is not None or x.key == y.key
    structure = math.inf if only_exact else derived.local_error((x, y), before, z, result, given, memo)
    if structure < derived.NOISELESS:
        return Result(0.0, 1.0, result.distortion, z.n, "determined")
    if structure < derived.STRUCTURED and result.pvalue < confounding.WORTH_CHECKING:
        result = replace(result, flag="misfit")
    if confounding.is_worth_refitting(*before, result) and (
        refit := Refit.of(regression, a.features.lack_of_fit + b.features.lack_of_fit, z, options.rng)
    ):
        a, b = side(x, refit), side(y, refit)
        if confounding.is_confirmed(before, after := (a.features, b.features)):
            suspect = bool(result.flag) or confounding.may_remain(before, after)
            result = _compare(a, b, regression, learned, times, clusters, suspect, confounding.allowance(before, after))
    if confounding.is_too_sparse(*before, result):
        result = replace(result, flag="misfit")
    return result if only_exact else derived.flag_if_blind(*before, result)


def shared_regression(z: Variable, seed: int, clusters: Clusters | None, memo: Memo) -> Regression | None:
    key = z.key, clusters and clusters.key
    return memo("regressions", key, lambda: Regression(z, z.generator(seed), clusters)) if z else None


def permutations(
    z: Variable, targets: list[Variable], times: Array | None, options: Options, clusters: Clusters | None = None
) -> Permutations:
    """Learn the permutations for one conditioning set."""
    if options.kernel_z == "auto" and options.width_z is None:
        kernel = Kernel.on_ranks(z)
    else:
        kernel = Kernel.on(z, options.kernel_z, options.width_z, options.degree)
    count = _permutation_count(z)
    window = 0 if times is None else serial.window(standardise(z.stack(c.ranks for c in z.columns)), times)
    metric = distortion.metric(z, kernel, targets, options)
    partners, distorted = permutation.learn(metric, count, z.generator(options.rng), times, window, clusters)
    if options.distance != "rkhs":
        distorted = kernel.paired_distances(np.tile(np.arange(z.n), count), partners.ravel()).mean()
    return Permutations.of(partners, float(distorted), clusters)


def _permutation_count(z: Variable) -> int:
    most = _MOST_FOR_ONE_COLUMN if len(z) == 1 else _MOST_PERMUTATIONS
    return int(min(max(_PAIRS / z.n, _LEAST_PERMUTATIONS), most, z.n // _ROWS_PER_PERMUTATION))


def _side(found: Features, learned: Permutations | None, times: Array | None) -> _Side:
    # With no Z every permutation serves, and the mean over all of them of a centred feature is zero.
    permuted = learned.mean_of(found.values) if learned else np.zeros_like(found.values)
    return _Side(found, permuted, None if times is None else serial.autocorrelations(found.values, times))


def _compare(
    a: _Side,
    b: _Side,
    fit: Regression | None,
    learned: Permutations | None,
    times: Array | None,
    clusters: Clusters | None,
    suspect: bool = False,
    allowance: float = 1.0,
) -> Result:
    """Test the two sides. With `suspect`, a small p-value is flagged whatever they look like.

    `allowance` multiplies the null's variance.
    """
    n, distorted = a.permuted.shape[1], learned.distortion if learned else 0.0
    if not (a.features.layout.first and b.features.layout.first):
        return Result(0.0, 1.0, distorted, n, "determined")
    difference, correction = _embedding(a.features.values, b.features.values, b.permuted, _VARIANCE_FLOOR)
    squared_norm, dof = learned.squared_norm if learned else 0.0, min(a.features.dof, b.features.dof)
    # The variance of summed terms over the sum of their squares: a pair of rows appears in the terms of both, and
    # residuals that share a fit are correlated.
    correction *= allowance * (1 + squared_norm) / (1 + squared_norm / 2) * (1 + _DOF_SHARE * dof / (n - dof))
    if times is not None and a.autocorrelations is not None and b.autocorrelations is not None:
        correction *= serial.long_run_factors(a.autocorrelations, b.autocorrelations, times)
    pvalue = _pvalue(a, b, correction, fit.modifiers if fit else _ones(n), clusters)
    result = Result(float(np.vdot(difference, difference)), pvalue, distorted, n)
    if learned is None or pvalue >= confounding.WORTH_CHECKING:
        return result
    suspect = suspect or confounding.has_symptoms(a.features, b.features, difference, learned, clusters)
    return replace(result, flag="misfit") if suspect else result


@lru_cache(maxsize=1)
def _ones(n: int) -> Array:
    return np.ones((1, n), np.float32)


@compiled("f4[:, :], f4[:, :], f4[:, :], f8")
def _embedding(f: Array, g: Array, permuted_g: Array, floor: float) -> tuple[Array, Array]:
    """Return Δ, and the factor that lifts each entry's variance to a `floor` times what independence would give.

    Two rare events that happen never to meet would otherwise show almost no variance.
    """
    n, difference, factor = f.shape[1], np.empty((len(f), len(g))), np.empty((len(f), len(g)))
    of_f, moved = np.empty(len(f)), np.empty(n, np.float32)
    for a in range(len(f)):
        squares = np.float32(0)
        for i in range(n):
            squares += f[a, i] * f[a, i]
        of_f[a] = squares
    for b in range(len(g)):
        of_g = np.float32(0)
        for i in range(n):
            moved[i] = g[b, i] - permuted_g[b, i]
            of_g += g[b, i] * g[b, i]
        for a in range(len(f)):
            total = of_both = np.float32(0)
            for i in range(n):
                total += f[a, i] * moved[i]
                of_both += (f[a, i] * g[b, i]) * (f[a, i] * g[b, i])
            difference[a, b], factor[a, b] = total / n, max(floor / n * of_f[a] * of_g / (of_both + 1e-20), 1.0)
    return difference, factor


def _pvalue(a: _Side, b: _Side, correction: Array, modifiers: Array, clusters: Clusters | None) -> float:
    """Test blocks of the embedding apart, so that a dependence in a few entries is not lost among the rest."""
    arrays = a.features.values, a.permuted, b.features.values, b.permuted, modifiers
    blocks = _blocks(a.features.layout, b.features.layout, len(modifiers))
    if clusters:
        of_x, of_y = (clusters.correlation(s.features.values[: s.features.layout.first]).mean() for s in (a, b))
        cumulants = clustered.Terms(*arrays, clusters, float(of_x * of_y)).cumulants
    else:
        cumulants = partial(null.block_cumulants, *arrays)
    return null.combine([(share, null.tail(*cumulants(block, correction))) for share, block in blocks])


@lru_cache(maxsize=256)
def _blocks(of_x: Layout, of_y: Layout, modifiers: int) -> list[tuple[float, Array]]:
    """Return each block's share of the level, and its entries: a feature of X, one of Y, and an effect modifier."""

    def kinds(layout: Layout) -> tuple[list[int], list[int], list[int]]:
        """The first-order features, alone and with each other kind."""
        every, end = list(range(sum(layout))), layout.first + layout.higher
        return every[: layout.first], every[:end], every[: layout.first] + every[end:]

    (x_first, x_higher, x_marginal), (y_first, y_higher, y_marginal) = kinds(of_x), kinds(of_y)
    x_few, y_few = x_marginal[: of_x.first + _PAIRED_MARGINALS], y_marginal[: of_y.first + _PAIRED_MARGINALS]
    varying = range(1, modifiers)[: max(_MOST_MODIFIED // (of_x.first * of_y.first), 1)]
    blocks = [
        (_FIRST, product(x_first, y_first, [0])),  # the generalised covariance measure (GCM)
        (_HIGHER, product(x_higher, y_higher, [0])),
        (_ONE_WAY, product(x_marginal, y_first, [0])),  # what is left of Y is a function of X, as when X causes Y
        (_ONE_WAY, product(x_first, y_marginal, [0])),
        (_MARGINAL, product(x_few, y_few, [0])),
        (_MODIFIED, product(x_first, y_first, varying)),  # the weighted GCM: a dependence that changes sign with Z
    ]
    return [(share, np.array(listed, np.int64)) for share, entries in blocks if share and (listed := list(entries))]
