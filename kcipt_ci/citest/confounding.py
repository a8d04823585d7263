"""Judge how much of a dependence may be confounding that the regression and the permutations both missed.

If the regressions of X and Y miss the functions δₓ and δᵧ, the z-score of the dependence shifts by

    δₓ (I − W) δᵧᵀ / (σₓσᵧ√n).

The δ are unknown, so two things stand in for them. The *roughness* R is the same sum for the finest parts of what was
fitted: where a series still gains from its last terms, the terms beyond them matter too. The *neighbour score* is the
sum of one row's f times its neighbours' g, over √n. Rows share nothing but Z, so a true dependence leaves it at zero.
"""

import math
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import ndtri

from kcipt_ci._utils.types import Array
from kcipt_ci.citest.features import Features
from kcipt_ci.citest.permutation import Permutations
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.network import ROWS_PER_INPUT
from kcipt_ci.regression.ridge import Ridge
from kcipt_ci.regression.transforms import rms

# Residual confounding only makes a p-value too small, so it is looked for only below this p-value. A higher value would
# protect tests at higher significance levels, and cost time.
WORTH_CHECKING = 0.1
_NULL_SCORE = 2.0  # the z-score that chance may add to a bias
# The significance level at which `share_a_curve` rejects two linear fits. A higher one controls the type I error
# better, and costs power on linear data.
_CURVE_LEVEL = 0.08
# The neighbour score uses the nearest `_NEIGHBOURS` permutations, and counts only if its z-score exceeds
# `_SIGNIFICANT_SCORE`. The plausible bias is then `_PER_NEIGHBOUR_SCORE` times the neighbour score.
_NEIGHBOURS, _SIGNIFICANT_SCORE, _PER_NEIGHBOUR_SCORE = 3, 2.5, 6
# The share of that bias that is still plausible after a refit. A higher share flags strong true links, and a lower one
# misses confounding by a parity of many columns.
_SURVIVES_REFIT = 0.5
_ROUGH, _REACH = 0.3, 6  # if R > `_ROUGH`, a bias of up to `_REACH` × √R is plausible
# This is added to R if both fits are curved and the basis may be unable to show their roughness. That is so when Z has
# a principal component with little variance, which counts towards a refit, and when there are too few rows for a refit,
# which counts towards the "misfit" flag. The lags of a series nearly always have such a component, so a lower value
# saves many refits there, and leaves more false links in a nonlinear system.
_UNSEEN = 0.6
# The first two are the λ of `Bias.allowance`: the bias' standard deviation as a share of what was last removed, by the
# basis and by a network. The last two are caps on Δ and on the whole allowance. Raising any of the four controls the
# type I error better where there is little noise, and costs power.
_MISSED, _MISSED_BY_NETWORK, _MOST_FALL, _MOST_ALLOWANCE = 0.3, 0.12, 5, 9

Pair = tuple[Features, Features]


def share_a_curve(pair: Pair, ridge: Ridge, learned: Permutations, clusters: Clusters | None) -> bool:
    """Return whether the linear fits of X and Y both miss the same curve.

    Such a curve can be too faint to detect in either fit, and still bias the test. It is twice as strong in the sum of
    their residuals, to which a true dependence adds only noise.
    """
    if not all(side.is_line for side in pair):
        return False
    f, g = _strongest(pair)
    return (
        ridge.curvature(f / rms(f) + g / rms(g), pair[0].dof) < _CURVE_LEVEL
        or _by_neighbours(f, g, learned, clusters) > 0
    )


class Bias:
    """Estimates of the remaining bias, from the features of the `plain` regressions: those without a network."""

    def __init__(self, plain: Pair, learned: Permutations, clusters: Clusters | None) -> None:
        self._plain, self._learned, self._clusters = plain, learned, clusters
        self._roughness, self._are_curved = 0.0, False
        for a, b in product(plain[0].lack_of_fit, plain[1].lack_of_fit):
            if a.finest is not None and b.finest is not None:
                shared = np.sign(a.residual @ b.residual) * a.finest @ (b.finest - learned.mean_of(b.finest[None])[0])
                rough = float(shared) / (rms(a.residual) * rms(b.residual) * len(a.residual) ** 0.5)
                self._roughness, self._are_curved = max(self._roughness, rough), True

    def is_worth_refitting(self, pvalue: float, has_contrasts: bool) -> bool:
        """Return whether better regressions might explain the dependence away. Categories are not refitted."""
        bias = self._before_refit(may_be_unseen=has_contrasts)
        return all(side.lack_of_fit for side in self._plain) and _explains(bias, pvalue, self._plain)

    def allowance(self, refitted: Pair | None) -> float:
        """Return the factor by which the null's variance is inflated, so that the bias is treated as further noise.

        The factor is 1 + λ²R². After a refit it is 1 + λ²(R² + Δ²), where Δ is how far the refit lowered ρ√n.
        """
        if refitted is None:
            return min(1 + (_MISSED * self._roughness) ** 2, _MOST_ALLOWANCE)
        fall = min(max(_correlation_score(self._plain) - _correlation_score(refitted), 0), _MOST_FALL)
        return min(1 + (_MISSED_BY_NETWORK * math.hypot(self._roughness_beside(refitted), fall)) ** 2, _MOST_ALLOWANCE)

    def is_misfit(self, refitted: Pair | None, pvalue: float, columns: int) -> bool:
        """Return whether a plausible bias could explain the dependence.

        `pvalue` is the p-value before the allowance, and `columns` is the number of columns in Z.
        """
        if refitted is None:
            is_sparse = self._plain[0].values.shape[1] < ROWS_PER_INPUT * columns
            bias = self._before_refit(may_be_unseen=is_sparse)
        else:
            bias = max(self._roughness_beside(refitted), _SURVIVES_REFIT * self._neighbour_bias)
        return _explains(bias, pvalue, refitted or self._plain)

    def _before_refit(self, may_be_unseen: bool) -> float:
        """Return the largest plausible bias of the plain regressions, by the roughness or the neighbour score."""
        return max(_reach(self._roughness + _UNSEEN * (may_be_unseen and self._are_curved)), self._neighbour_bias)

    def _roughness_beside(self, refitted: Pair) -> float:
        """Return R in units of the noise that the refit leaves."""
        return self._roughness * math.prod(a.left / b.left for a, b in zip(self._plain, refitted, strict=True))

    @cached_property
    def _neighbour_bias(self) -> float:
        return _by_neighbours(*_strongest(self._plain), self._learned, self._clusters)


def _reach(roughness: float) -> float:
    """Return the largest bias that is plausible after the basis alone."""
    return _REACH * math.sqrt(roughness) * (roughness > _ROUGH)


def _by_neighbours(f: Array, g: Array, learned: Permutations, clusters: Clusters | None) -> float:
    """Return the bias that the neighbour score allows, or 0 if that is insignificant."""
    terms = f * learned.mean_of(g[None], _NEIGHBOURS)[0]
    terms = clusters.sums(terms[None])[0] if clusters else terms
    if not terms.sum() > _SIGNIFICANT_SCORE * math.sqrt(terms @ terms):
        return 0.0
    return _PER_NEIGHBOUR_SCORE * float(terms.sum()) / (rms(f) * rms(g) * math.sqrt(len(f)))


def _explains(bias: float, pvalue: float, pair: Pair) -> bool:
    """Return whether the bias and chance together can account for the p-value's z-score.

    A p-value understates a strong dependence in few rows, so they must account for ρ√n too. A bias under one standard
    deviation makes too few false dependences to count.
    """
    return bias > 1 and max(-float(ndtri(pvalue / 2)), _correlation_score(pair)) < _NULL_SCORE + bias


def _correlation_score(pair: Pair) -> float:
    """Return ρ√n, where ρ is the correlation of the strongest pair of first-order features."""
    f, g = _strongest(pair)
    return float(f @ g) / (rms(f) * rms(g) * math.sqrt(len(f)))


def _strongest(pair: Pair) -> tuple[Array, Array]:
    """Return the first-order features of X and Y that covary most, with the signs that make that positive."""
    f, g = (side.values[: side.layout.first] for side in pair)
    products = f @ g.T
    i, j = divmod(int(np.abs(products).argmax()), len(g))
    return f[i], g[j] * np.sign(products[i, j])
