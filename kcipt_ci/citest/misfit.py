"""Judge whether a dependence may be confounding that the regression and the permutations both missed."""

from itertools import product

import numpy as np
from scipy.special import ndtri

from kcipt_ci._utils.types import Array
from kcipt_ci.citest.features import Features
from kcipt_ci.citest.permutation import Permutations
from kcipt_ci.citest.result import Result
from kcipt_ci.regression.smoother import Strain

WORTH_CHECKING = 0.1  # a misfit only makes a p-value too small
_NEIGHBOUR_SCORE, _UNRESOLVED = 3.0, 1.5  # lower bars flag more false rejections, and more true ones
_ROUGH = 3.0  # a lower bar trains more networks, which costs time
_CHANCE_SCORE, _SCORE_PER_ROUGHNESS = 2.5, 0.45  # bound the z-score that a misfit can give a true null
_CURVE_SCALE = 1.2  # puts the two signs of roughness on one scale
_CLOSE = 0.85  # only a misfit that neighbours can see makes residuals correlate more
_LEAD_SHARE = 0.6  # of the test's z-score, which the residuals' own must reach
_VERY_ROUGH = 4.0  # per unit of the test's z-score, when it does not
_AGREEMENT, _AGREEMENT_SHARE = 0.07, 0.6  # lower bars take more refits, which trades power for level
_SURVIVING = 0.6  # share of the residuals' correlation

Pair = tuple[Features, Features]


def shows(x: Features, y: Features, difference: Array, learned: Permutations) -> bool:
    """Return whether the test shows a symptom of misfit.

    Either both regressions still gain from their finest functions, or one row's X predicts its nearest neighbours' Y
    in the direction in which it predicts its own. Rows share nothing but Z, so a true dependence cannot do that.
    """
    if any(min(a.unresolved, b.unresolved) > _UNRESOLVED for a, b in product(x.strains, y.strains)):
        return True
    leads = difference[: x.layout.leads, : y.layout.leads]
    i, j = divmod(int(np.abs(leads).argmax()), y.layout.leads)
    terms = x.rows[i] * learned.mean_of(y.rows[j : j + 1], nearest=3)[0]
    return bool(np.sign(leads[i, j]) * terms.sum() > _NEIGHBOUR_SCORE * np.sqrt(terms @ terms))


def is_worth_refitting(x: Features, y: Features, result: Result) -> bool:
    """Return whether better regressions might explain the dependence away.

    Without a flag, X and Y must share enough roughness to cause it. They must share far more, flag or not, if it
    hardly shows in the residuals' own correlation.
    """
    if result.pvalue >= WORTH_CHECKING or not (x.strains and y.strains):  # categories are not refitted
        return False
    correlation, roughness = _correlation(x, y), max(_shared_roughness(a, b) for a, b in product(x.strains, y.strains))
    score, whole_score = correlation * x.rows.shape[1] ** 0.5, -float(ndtri(result.pvalue / 2))
    if score < _LEAD_SHARE * whole_score:
        return roughness > _VERY_ROUGH * whole_score
    return bool(result.flag) or (
        roughness > _ROUGH and correlation < _CLOSE and score < _CHANCE_SCORE + _SCORE_PER_ROUGHNESS * roughness
    )


def is_confirmed(before: Pair, after: Pair) -> bool:
    """Return whether two networks, one trained on X and one on Y, correct the basis in the same way.

    Where they do not, they have mostly fitted noise, and their residuals would give a weaker test. A true dependence
    makes the noise agree too, though by less than the residuals do.
    """
    bar = max(_AGREEMENT, _AGREEMENT_SHARE * _correlation(*before))
    of_x, of_y = ([s.correction for s in side.strains if s.correction is not None] for side in after)
    return any(abs(a @ b) > bar for a, b in product(of_x, of_y))


def may_remain(before: Pair, after: Pair) -> bool:
    """Return whether the networks removed so much of the dependence that the rest may be confounding too."""
    return _correlation(*after) < _SURVIVING * _correlation(*before)


def _shared_roughness(a: Strain, b: Strain) -> float:
    return float(max(abs(a.interaction @ b.interaction), _CURVE_SCALE * abs(a.curve @ b.curve)))


def _correlation(x: Features, y: Features) -> float:
    """Return the largest correlation between a residual of X and one of Y."""
    f, g = x.rows[: x.layout.leads], y.rows[: y.layout.leads]
    return float(np.abs(f @ g.T).max(initial=0) / f.shape[1])
