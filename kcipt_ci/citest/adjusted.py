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
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import product

import numpy as np

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array, Memo
from kcipt_ci.citest import clustered, confounding, derived, distortion, features, null, permutation, serial
from kcipt_ci.citest.confounding import WORTH_CHECKING
from kcipt_ci.citest.features import NARROW, Features, Layout
from kcipt_ci.citest.kernels import Kernel
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.permutation import Permutations
from kcipt_ci.citest.result import Fit, Result
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.refit import Refit
from kcipt_ci.regression.smoother import ColumnFit, Regression
from kcipt_ci.regression.transforms import standardise

# Each block's weight in the combined p-value, in the order of `_blocks`. A larger share gives more power against that
# block's kind of dependence, and less against the others. If X and Y are both linear in Z, a link between them is
# likely to be linear too, so the second set favours the first-order block.
_SHARES, _SHARES_FOR_LINES = (0.42, 0.12, 0.15, 0.15, 0.08, 0.08), (0.75, 0.1, 0.04, 0.04, 0.05, 0.02)
# The marginal block is used only if Z leaves more than this share of the standard deviation of X or of Y. With less,
# what both regressions miss of the marginal features passes for a dependence.
_LEFT_FOR_MARGINAL = 0.7
# The number of each side's marginal features in the marginal block. More would spread its power over more entries.
_PAIRED_MARGINALS = 3
_MOST_ENTRIES = 144  # in the first-order and effect-modifier blocks. A block's time grows with their square
# An entry's variance is at least this share of its variance under independence. A higher floor would often apply by
# chance, which costs power.
_VARIANCE_FLOOR = 0.8
# K permutations add about 1/K to the variance, but a larger K pairs rows that are further apart in Z. A larger sample
# has more bias and more power to spare, so K falls with n: it is `_PAIRS`/n within these limits.
_PAIRS, _LEAST_PERMUTATIONS, _MOST_PERMUTATIONS = 5600, 5, 14
# If both fits are lines, only this share of the permuted copies use learned permutations, and the rest random ones.
# That keeps half of the protection against confounding, for a quarter of the variance that the permutations add.
_LEARNED_FOR_LINES = 0.5
# K is at most n/4, because each permutation uses up two partners of every row, and these should all come from the
# nearer half of the rows.
_ROWS_PER_PERMUTATION = 4


@dataclass(frozen=True)
class _Side:
    """X or Y as one test sees it: its features, their mean over the permuted samples, and their autocorrelations."""

    features: Features
    permuted: Array
    autocorrelations: Array | None


@dataclass(frozen=True)
class _Comparison:
    """The features on the same rows and in their `own` orders, ‖Δ‖², and each block's share of the level with its
    `null.block_cumulants`.
    """

    pair: confounding.Pair
    own: confounding.Pair
    statistic: float
    blocks: list[tuple[float, tuple[float, float, float, float]]]

    @cached_property
    def pvalue(self) -> float:
        return null.combine([(share, null.tail(*cumulants)) for share, cumulants in self.blocks])

    def allowing(self, factor: float) -> float:
        """Return the p-value under a null whose variance is larger by the `factor`, along the dependence.

        A block's other ν − 1 degrees of freedom keep their mean, κ₁ − κ₁/ν with ν = 2κ₁²/κ₂.
        """
        if factor == 1:
            return self.pvalue
        pvalues = []
        for share, (statistic, mean, variance, third) in self.blocks:
            others = max(mean - variance / (2 * mean), 0) if mean else 0
            pvalues.append(
                (share, null.tail(min(others + (statistic - others) / factor, statistic), mean, variance, third))
            )
        return null.combine(pvalues)


class _Setting:
    """What a test needs beside the fits of X and Y: the regression on Z and the permutations, both None without Z."""

    def __init__(
        self,
        sides: tuple[Variable, Variable],
        z: Variable,
        times: Array | None,
        options: Options,
        memo: Memo,
        clusters: Clusters | None,
        match: Array | None,
    ) -> None:
        self.sides, self.z, self.times, self.match = sides, z, times, match
        self.options, self.memo, self.clusters = options, memo, clusters
        # If a category in Z identifies the cluster, the cluster's effect is confounding like any other. The regression
        # and the permutations then ignore the clusters, and only the null allows for them.
        apart = (
            None if clusters is None or any(clusters.are_identified_by(c.values) for c in z.categorical) else clusters
        )
        targets = distortion.targets_of(*sides, options)
        self.given = z.key, apart and apart.key
        self._pairing = self.given, None if times is None else digest(times), *(target.key for target in targets)
        self.regression = shared_regression(z, options.rng, apart, memo)
        learn = partial(permutations, z, targets, times, options, apart)
        self.learned = memo("permutations", self._pairing, learn) if z else None

    def compare(self, effort: str, fit: Callable[[Column], ColumnFit] | None) -> _Comparison | None:
        """Compare X and Y after a `fit` of each column. Return None if Z determines X or Y.

        `effort` names the kind of fit in the cache's keys.
        """

        def features_of(variable: Variable) -> Features:
            build = partial(features.build, variable, self.z, self.regression, fit, self.options)
            return self.memo("features", (variable.key, effort, self.given), build)

        def side(variable: Variable, found: Features) -> _Side:
            # With no Z every permutation serves, and the mean over all of them of a centred feature is zero.
            permuted = self.learned.mean_of(found.values) if self.learned else np.zeros_like(found.values)
            if self.times is None:
                return _Side(found, permuted, None)
            build = partial(serial.autocorrelations, found.values, self.times)
            return _Side(found, permuted, self.memo("autocorrelations", (variable.key, effort, self._pairing), build))

        (x, y), (f, g) = self.sides, map(features_of, self.sides)
        a, b = side(x, f), side(y, g if self.match is None else g.take(self.match))
        return _compare(a, b, (f, g), self.regression, self.learned, self.times, self.clusters)


def test(
    x: Variable,
    y: Variable,
    z: Variable,
    times: Array | None,
    options: Options,
    memo: Memo,
    clusters: Clusters | None = None,
    match: Array | None = None,
) -> Result:
    """Test X ⟂ Y | Z. `times` gives each row's place in time, if the rows are serially dependent.

    `match` is as in `dispatch.run`.
    """
    setting = _Setting((x, y), z, times, options, memo, clusters, match)
    regression, learned = setting.regression, setting.learned
    distorted = learned.distortion if learned else 0.0
    determined = Result(0.0, 1.0, distorted, z.n, "determined")

    # Fit lines where they are adequate, and curves otherwise.
    if not (found := setting.compare("simplest", regression.fit if regression else None)):
        return determined
    if not (regression and learned):
        return Result(found.statistic, found.pvalue, distorted, z.n, regression="none")
    if found.pvalue < WORTH_CHECKING and confounding.share_a_curve(found.pair, regression.ridge, learned, clusters):
        found = setting.compare("curved", partial(regression.fit, may_be_line=False)) or found
    plain = found.pair

    # The time-series search takes "determined" to mean that the system has no noise, and probes for that by testing a
    # column against itself. So in serial tests and in such probes, only an exact function of Z gets the flag.
    only_exact = times is not None or x.key == y.key
    local_error = (
        math.inf if only_exact else derived.local_error((x, y), found.own, z, found.pvalue, setting.given, memo)
    )
    if local_error < derived.NOISELESS:
        return determined

    # Refit with neural networks, if a better regression might explain the dependence away.
    bias, refitted = confounding.Bias(plain, learned, clusters), None
    if found.pvalue < WORTH_CHECKING and bias.is_worth_refitting(found.pvalue, regression.ridge.basis.has_contrasts):
        residuals = [each.residual for side in plain for each in side.lack_of_fit]
        if refit := Refit.prepare(regression, residuals, z, options.rng):
            if not (found := setting.compare("network", refit.fit)):
                return determined
            refitted = found.pair

    # The p-value allows for the bias that may remain.
    pvalue = found.allowing(inflation := bias.allowance(refitted))
    misfit = pvalue < WORTH_CHECKING and (
        local_error < derived.STRUCTURED or bias.is_misfit(refitted, found.pvalue, len(z))
    )
    fit: Fit = "networks" if refitted else "lines" if all(side.is_line for side in plain) else "curves"
    result = Result(found.statistic, pvalue, distorted, z.n, "misfit" if misfit else "", 0, fit, inflation)
    return result if only_exact else derived.flag_if_blind(*plain, result)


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
    count = int(min(max(_PAIRS / z.n, _LEAST_PERMUTATIONS), _MOST_PERMUTATIONS, z.n // _ROWS_PER_PERMUTATION))
    window = 0 if times is None else serial.window(standardise(z.stack(c.ranks for c in z.columns)), times)
    metric = distortion.metric(z, kernel, targets, options)
    partners, distorted = permutation.learn(metric, count, z.generator(options.rng), times, window, clusters)
    if options.distance != "rkhs":
        distorted = kernel.paired_distances(np.tile(np.arange(z.n), count), partners.ravel()).mean()
    return Permutations.from_partners(partners, float(distorted), clusters)


def _compare(
    a: _Side,
    b: _Side,
    own: confounding.Pair,
    fit: Regression | None,
    learned: Permutations | None,
    times: Array | None,
    clusters: Clusters | None,
) -> _Comparison | None:
    """Test blocks of the embedding apart, so that a dependence in a few entries is not lost among the rest.

    Return None if Z determines a side.
    """
    (f, g), n = (a.features, b.features), a.permuted.shape[1]
    if not (f.layout.first and g.layout.first):
        return None
    # If the linear fits are right, any permutation is valid. So some of the copies count as permuted at random, and
    # since their mean is zero, that only scales W.
    are_lines = f.is_line and g.is_line
    scale = _LEARNED_FOR_LINES if are_lines else 1
    near_f, near_g = (scale * a.permuted, scale * b.permuted) if are_lines else (a.permuted, b.permuted)
    difference, correction = _embedding(f.values, g.values, near_g, _VARIANCE_FLOOR)
    # The variance of the terms' sum exceeds the sum of their squares for two reasons: a pair of rows appears in the
    # terms of both, and residuals that share a fit are correlated.
    squared_norm = scale**2 * learned.squared_norm if learned else 0.0
    correction *= (1 + squared_norm) / (1 + squared_norm / 2) * n / (n - min(f.dof, g.dof))
    if times is not None and a.autocorrelations is not None and b.autocorrelations is not None:
        correction *= serial.long_run_factors(a.autocorrelations, b.autocorrelations, times)
    modifiers = fit.modifiers if fit else _ones(n)
    arrays = f.values, near_f, g.values, near_g, modifiers
    if clusters:
        of_x, of_y = (clusters.correlation(side.values[: side.layout.first]).mean() for side in (f, g))
        cumulants = clustered.Terms(*arrays, clusters, float(of_x * of_y)).cumulants
    else:
        cumulants = partial(null.block_cumulants, *arrays)
    entries = _blocks(f.layout, g.layout, len(modifiers), max(f.left, g.left) > _LEFT_FOR_MARGINAL)
    shares = zip(_SHARES_FOR_LINES if are_lines else _SHARES, entries, strict=True)
    blocks = [(share, cumulants(block, correction)) for share, block in shares if len(block)]
    return _Comparison((f, g), own, float(np.vdot(difference, difference)), blocks)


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


@lru_cache(maxsize=256)
def _blocks(of_x: Layout, of_y: Layout, modifiers: int, marginal: bool) -> list[Array]:
    """Return each block's entries: a feature of X, one of Y, and an effect modifier."""

    def kinds(layout: Layout) -> tuple[list[int], list[int], list[int]]:
        """The leading first-order features, alone and with each other kind."""
        every, end = list(range(sum(layout))), layout.first + layout.higher
        first = every[: min(layout.first, NARROW.first)]
        return first, first + every[layout.first : end], first + every[end:]

    (x_first, x_higher, x_marginal), (y_first, y_higher, y_marginal) = kinds(of_x), kinds(of_y)
    x_most, y_most = (
        range(of_x.first)[: _MOST_ENTRIES // len(y_first)],
        range(of_y.first)[: _MOST_ENTRIES // len(x_first)],
    )
    x_few, y_few = x_marginal[: len(x_first) + _PAIRED_MARGINALS], y_marginal[: len(y_first) + _PAIRED_MARGINALS]
    varying = range(1, modifiers)[: _MOST_ENTRIES // (len(x_first) * len(y_first))]
    blocks = [
        product(x_most, y_most, [0]),  # the generalised covariance measure (GCM)
        product(x_higher, y_higher, [0]),
        product(x_marginal, y_first, [0]),  # what is left of Y is a function of X, as when X causes Y
        product(x_first, y_marginal, [0]),
        product(x_first, y_first, varying),  # the weighted GCM: a dependence that changes sign with Z
        product(x_few, y_few, [0] * marginal),  # a fine dependence, as between two causes given their effect
    ]
    return [np.array(list(entries), np.int64) for entries in blocks]
