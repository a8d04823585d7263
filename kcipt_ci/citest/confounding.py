"""Judge whether a dependence may be confounding that the regression and the permutations both missed.

Three quantities decide. ρ is the largest correlation between first-order features of X and Y, so that ρ√n is their
z-score. The shared roughness R is the largest of the inner products of X's and Y's `interaction`, `reset` and
`contrast` diagnostics: a rough guide to how far a shared lack of fit can shift that z-score. The neighbour score is
the z-score of Σᵢ f(i) g(neighbours of i), which has mean zero whether or not X ⟂ Y | Z, unless f and g still depend
on Z.
"""

from itertools import product

import numpy as np
from scipy.special import ndtri

from kcipt_ci._utils.types import Array
from kcipt_ci.citest.features import Features
from kcipt_ci.citest.permutation import Permutations
from kcipt_ci.citest.result import Result
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.diagnostics import LackOfFit

WORTH_CHECKING = 0.1  # residual confounding only makes a p-value too small. Higher serves higher levels, and costs time
_NEIGHBOUR_SCORE, _UNRESOLVED = 3.0, 1.5  # lower bars flag more false rejections, and more true ones
_OWN_NEIGHBOUR_SCORE, _TWICE_ROUGH = 2.0, 4.0  # likewise
_SPARSE_ROWS = 140  # n at which the bar on roughness × distortion² is 1. Higher flags more tests of small samples
_NEIGHBOURS = 3  # permutations behind the neighbour score. More are less noisy, and too far away to share a fine error
_ROUGH = 3.0  # a lower bar on R trains more networks, which costs time
_NULL_SCORE, _SCORE_PER_ROUGHNESS = 2.5, 0.45  # bound the z-score that R can give a true null. Higher costs time
_RESET_SCALE = 1.2  # puts the two signs of roughness on one scale
_MOST_CONTRAST = 10.0  # of R. A contrast may act linearly, however strongly, so more costs time on such data
_FIRST_ORDER_SHARE = 0.6  # of the whole test's z-score, which ρ√n must reach: a network only corrects the mean
_VERY_ROUGH = 4.0  # R per unit of the whole test's z-score, when it does not
_AGREEMENT, _AGREEMENT_SHARE = 0.07, 0.6  # lower bars take more refits, which trades power for level
_SURVIVING = 0.6  # share of ρ below which what a refit leaves is flagged. Higher flags more true dependence
_MISSED, _MOST_ALLOWANCE = 0.2, 1.5  # λ, and the largest factor. Higher trades power for level after a refit

Pair = tuple[Features, Features]


def has_symptoms(x: Features, y: Features, difference: Array, learned: Permutations, clusters: Clusters | None) -> bool:
    """Return whether the test shows a symptom of residual confounding.

    Both regressions still gain from their finest functions, or both signs of roughness are strong at once. Or one
    row's X predicts its nearest neighbours' Y in the direction in which it predicts its own, or both residuals predict
    their own neighbours. Rows share nothing but Z, so a true dependence cannot do that.
    """
    for a, b in product(x.lack_of_fit, y.lack_of_fit):
        if min(a.unresolved, b.unresolved) > _UNRESOLVED or min(_aligned_roughness(a, b)) > _TWICE_ROUGH:
            return True
    first_order = difference[: x.layout.first, : y.layout.first]
    i, j = divmod(int(np.abs(first_order).argmax()), y.layout.first)
    f, g = x.values[i], y.values[j]

    def neighbour_score(own: Array, other: Array, nearest: int) -> float:
        terms = own * learned.mean_of(other[None], nearest)[0]
        terms = clusters.sums(terms[None])[0] if clusters else terms
        return float(terms.sum() / (np.sqrt(terms @ terms) or 1))

    if np.sign(first_order[i, j]) * neighbour_score(f, g, _NEIGHBOURS) > _NEIGHBOUR_SCORE:
        return True
    return all(neighbour_score(each, each, 1) > _OWN_NEIGHBOUR_SCORE for each in (f, g))


def is_too_sparse(x: Features, y: Features, result: Result) -> bool:
    """Return whether the rows are too few to rule out that X and Y share a rough function of Z.

    A small sample shows no symptom, since its neighbours are far apart and its regressions coarse. So the bar on the
    shared roughness falls with n, and as the permutations' distortion grows.
    """
    pairs = product(x.lack_of_fit, y.lack_of_fit)
    roughness = max((sum(_aligned_roughness(a, b)) for a, b in pairs), default=0)
    return (
        result.pvalue < WORTH_CHECKING
        and roughness * min(result.distortion, 1) ** 2 > (result.n_samples / _SPARSE_ROWS) ** 2
    )


def is_worth_refitting(x: Features, y: Features, result: Result) -> bool:
    """Return whether better regressions might explain the dependence away.

    Without a flag, X and Y must share enough roughness to cause it. They must share far more, flag or not, if it
    hardly shows in the residuals' own correlation.
    """
    if result.pvalue >= WORTH_CHECKING or not (x.lack_of_fit and y.lack_of_fit):  # categories are not refitted
        return False
    correlation, roughness = (
        _correlation(x, y),
        max(_shared_roughness(a, b) for a, b in product(x.lack_of_fit, y.lack_of_fit)),
    )
    score, whole_score = correlation * x.values.shape[1] ** 0.5, -float(ndtri(result.pvalue / 2))
    if score < _FIRST_ORDER_SHARE * whole_score:
        return roughness > _VERY_ROUGH * whole_score
    return bool(result.flag) or (roughness > _ROUGH and score < _NULL_SCORE + _SCORE_PER_ROUGHNESS * roughness)


def is_confirmed(before: Pair, after: Pair) -> bool:
    """Return whether two networks, one trained on X and one on Y, correct the basis in the same way.

    Where they do not, they have mostly fitted noise, and their residuals would give a weaker test. A true dependence
    makes the noise agree too, though by less than the residuals do.
    """
    bar = max(_AGREEMENT, _AGREEMENT_SHARE * _correlation(*before))
    of_x, of_y = ([s.correction for s in side.lack_of_fit if s.correction is not None] for side in after)
    return any(abs(a @ b) > bar for a, b in product(of_x, of_y))


def may_remain(before: Pair, after: Pair) -> bool:
    """Return whether the networks removed so much of the dependence that the rest may be confounding too."""
    return _correlation(*after) < _SURVIVING * _correlation(*before)


def allowance(before: Pair, after: Pair) -> float:
    """Return the factor on the null's variance that covers what the networks missed too.

    They remove most of a bias, and not all. With Δ the fall in the z-score, the rest is taken as noise of SD λΔ.
    """
    fall = max(_correlation(*before) - _correlation(*after), 0) * before[0].values.shape[1] ** 0.5
    return min(1 + (_MISSED * fall) ** 2, _MOST_ALLOWANCE)


def _shared_roughness(a: LackOfFit, b: LackOfFit) -> float:
    contrast = min(abs(float(a.contrast @ b.contrast)), _MOST_CONTRAST)
    return max(abs(float(a.interaction @ b.interaction)), _RESET_SCALE * abs(float(a.reset @ b.reset)), contrast)


def _aligned_roughness(a: LackOfFit, b: LackOfFit) -> tuple[float, float]:
    """Return the two signs of shared roughness, as far as they point the way of the residuals' own correlation."""
    sign = np.sign(a.residual @ b.residual)
    return max(float(sign * a.interaction @ b.interaction), 0), max(float(sign * a.reset @ b.reset), 0)


def _correlation(x: Features, y: Features) -> float:
    """Return the largest correlation between a residual of X and one of Y."""
    f, g = x.values[: x.layout.first], y.values[: y.layout.first]
    return float(np.abs(f @ g.T).max(initial=0) / f.shape[1])
