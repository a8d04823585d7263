"""Confirm an arrow that rests on the shape of the data alone: that noise is independent of its cause."""

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtrc

from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array
from kcipt_ci.regression.transforms import normal_scores
from kcipt_ci.search.score.dag import MARGIN
from kcipt_ci.search.score.local import Fit
from kcipt_ci.search.score.sample import Sample
from kcipt_ci.search.score.terms import Terms, negentropy

_LEVEL = 0.01
# The level of `shape_pvalue`. It is higher than `_LEVEL` because the only trace of a hidden cause in a flexible model's
# noise is that the noise's skew or tails vary with the parent, which is hard to detect.
_SHAPE_LEVEL = 0.05
# Where both models are wrong, as under a hidden cause, their log-likelihoods differ by chance on the order of √n (Vuong
# 1989). The required margin grows on that scale, and is multiplied by the entry of `_SHARES` for the model's
# `Fit.form`. A simpler form needs less, since it is less apt to fit by chance.
_MARGIN_PER_ROOT_ROW = 0.5
_SHARES = 0.35, 0.85, 1.15
_SCORE_CLIP = 2.5


def is_testable(cause: Terms, effect: Terms) -> bool:
    """Return whether both variables have a density, without which no shape can be confirmed.

    One of the two directions would have a child with few values, which has no noise to test, and which some curve
    always fits.
    """
    return bool(cause.warps and effect.warps)


@one_thread()
def is_confirmed(cause: int, effect: int, margin: float, fit: Fit, terms: Terms, sample: Sample) -> bool:
    """Return whether a testable arc wins by enough, and leaves noise that is independent of the cause.

    `fit` is that of the effect on its parents, and `terms` are those of the cause.
    """
    if fit.is_exact or margin < _least_margin(fit):
        return False
    both = sample.measured(cause, effect)
    return (
        shape_pvalue(fit.noise[0, both], terms.scales[0][0, both]) > _SHAPE_LEVEL
        and sample.noise_pvalue(fit.noise[0], effect, cause) > _LEVEL
    )


def _least_margin(fit: Fit) -> float:
    """Return the margin, in nats, that an arc needs for its shape to be confirmed.

    A model with a transformed scale or a varying spread, together with a free density of the noise, can mimic a model
    in the reverse direction that the score does not include. So the margin of this most flexible form must also exceed
    the negentropy of its noise, which is what the free density adds to the score.
    """
    by_chance = _SHARES[fit.form] * (2 * MARGIN + _MARGIN_PER_ROOT_ROW * fit.noise.shape[1] ** 0.5)
    return float(max(by_chance, negentropy(fit.noise)[0] if fit.form == len(_SHARES) - 1 else 0))


def shape_pvalue(noise: Array, parent: Array) -> float:
    """Neyman's smooth test that the noise's skew and tails do not vary with the parent: n ΣΣ corr(φⱼ, ψₖ)² ~ χ²₆.

    ψ are cubics in the parent's normal score. φ are quartics in a bounded map of the noise, chosen so that
    E φ′(noise) = E φ′(noise) · noise = 0. Then an error in the fitted mean or spread does not pass for such a change.
    """
    low, middle, high = np.quantile(noise, [0.16, 0.5, 0.84])
    noise, powers = (noise - middle) / (high - low or 1), np.arange(1, 5)[:, None]
    bounded = np.tanh(noise)
    slopes = powers * bounded ** (powers - 1) * (1 - bounded**2)
    phi = null_space(np.array([slopes.mean(1), (slopes * noise).mean(1)])).T @ bounded**powers
    psi = normal_scores(parent.argsort().argsort()).clip(-_SCORE_CLIP, _SCORE_CLIP) ** powers[:3]
    phi, psi = (np.linalg.qr((rows - rows.mean(1, keepdims=True)).T)[0] for rows in (phi, psi))
    correlations = phi.T @ psi
    return float(chdtrc(correlations.size, len(noise) * (correlations**2).sum()))
