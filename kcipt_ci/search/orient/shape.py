"""Confirm an arrow that rests on the shape of the data alone: that noise is independent of its cause, one way only."""

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtrc

from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array
from kcipt_ci.graph.marks import Claim, MarkedGraph, directed
from kcipt_ci.regression.transforms import normal_scores
from kcipt_ci.search.score.dag import MARGIN, Arc, Dag, Rival
from kcipt_ci.search.score.sample import Sample

_LEVEL = 0.01
# A change of shape is all that a hidden cause leaves in a flexible model's noise, and is hard to see.
_SHAPE_LEVEL = 0.05
# Where both models are wrong, as under a hidden cause, their log-likelihoods differ by chance on the order of √n (Vuong
# 1989). Each form of a model needs a share of that margin: the plainer, the less apt it is to fit by chance.
_MARGIN_PER_ROOT_ROW = 0.5
_SHARES = 0.35, 0.85, 1.15
_SCORE_CLIP = 2.5


@one_thread()
def claims(graph: MarkedGraph, dag: Dag, firm: dict[Arc, Rival], sample: Sample) -> list[Claim]:
    return [directed(*arc) for arc in firm if graph.is_open(*arc) and _is_confirmed(*arc, firm[arc], dag, sample)]


def _is_confirmed(cause: int, effect: int, rival: Rival, dag: Dag, sample: Sample) -> bool:
    """A child with few values has no noise to test, and some curve always fits it."""
    terms = dag.score.terms
    if not (terms[cause].warps and terms[effect].warps):
        return False
    forward, margin = dag.family(effect), 2 * MARGIN + _MARGIN_PER_ROOT_ROW * dag.score.n**0.5
    if forward.is_exact or rival.margin < margin * _SHARES[forward.form]:
        return False
    both = sample.measured(cause, effect)
    if not (
        sample.noise_pvalue(forward.noise[0], effect, cause) > _LEVEL
        and shape_pvalue(forward.noise[0, both], terms[cause].scales[0][0, both]) > _SHAPE_LEVEL
    ):
        return False
    # The margin has shown that no richer model saves the reverse. This shows that one of the same form truly fails.
    backward = dag.score.fit(cause, rival.parents)
    noise = backward.plainer[forward.form]
    return any(sample.noise_pvalue(noise, cause, p) * len(rival.parents) < _LEVEL for p in rival.parents) or (
        shape_pvalue(backward.noise[0, both], terms[effect].scales[0][0, both]) < _LEVEL
    )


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
