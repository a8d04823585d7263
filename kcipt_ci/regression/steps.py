"""Steps in a column's regression, which smooth functions only blur.

A step is the indicator s of the rows below a cut in one column of Z: of all rows, or of those on one side of an earlier
step, as in a tree of depth two. With e the pilot fit's residual, the score for its height is sᵀe, so the best cut is
where e's cumulative sum peaks. With H the pilot's hat matrix and r = (I − H)s, the score's variance is Σᵢ rᵢ²σᵢ².
Steps are taken one by one while their z-score is large, and their heights are fitted together with the pilot.
"""

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression.ridge import Ridge

# The z-score that the first step needs, and the lower one that later steps need, since one step makes others likely.
# Lower thresholds find smaller steps, and spend power on false ones. With m times `_CUTS` possible cuts, where m > 1,
# the square of each threshold grows by 2 log m.
_FIRST_SCORE, _LATER_SCORE, _CUTS = 3.5, 2.7, 800
# Bounds on the time: the most steps in all, the most searches for cuts, and the cuts kept from each search.
_MOST_STEPS, _ROUNDS, _CANDIDATES = 20, 6, 24
# The score of a step over all rows is multiplied by this, so that rounding never decides between that step and an
# equivalent one within a region.
_PREFERRED = 1.001


def fit(target: Array, cross: Array, ridge: Ridge, orders: Array, design_effect: float) -> tuple[Array, int]:
    """Return the centred sum of the steps, and their number.

    `cross` is Bt, and `orders` has the rows sorted by each column. With clustered rows, a step must stand out against
    noise that is larger by the `design_effect`.
    """
    if not len(orders):
        return np.zeros_like(target), 0
    residual, total = ridge.pilot_residuals(target[None], cross)[0], np.zeros_like(target)
    regions = [np.ones(len(target), bool)]
    taken: list[tuple[Array, Array]] = []
    first, later = np.sqrt(np.square([_FIRST_SCORE, _LATER_SCORE]) + 2 * np.log(max(orders.size / _CUTS, 1)))
    for _ in range(_ROUNDS):
        below, is_whole = _candidates(residual, orders, np.array(regions))
        steps = below - below.mean(1, keepdims=True, dtype=np.float32)
        rough, before = ridge.pilot_residuals(steps, ridge.basis.inner(steps)), len(taken)
        for earlier in taken:
            _orthogonalise(steps, rough, *earlier)
        while len(taken) < min(_MOST_STEPS, ridge.pilot_residual_dof / 2):
            noise = residual @ residual / (ridge.pilot_residual_dof - len(taken))
            scores = _scores(steps, rough, residual, noise) * np.where(is_whole, _PREFERRED, 1) / design_effect**0.5
            best = scores.argmax()
            if scores[best] < (later if taken else first) or not (norm := rough[best] @ steps[best]) > 0:
                break
            taken.append((step := steps[best] / norm**0.5, left := rough[best] / norm**0.5))
            height = step @ residual
            total, residual = total + height * step, residual - height * left
            _orthogonalise(steps, rough, step, left)
            regions += [below[best], ~below[best]] * int(is_whole[best])
        if len(taken) == before:
            break
    return total, len(taken)


@compiled("f4[:, :], f4[:, :], f4[:], f8")
def _scores(steps: Array, rough: Array, residual: Array, noise: float) -> Array:
    """Return each step's z-score. Its variance Σᵢ rᵢ²σᵢ² is the larger of those with σᵢ² = `noise` and σᵢ² = eᵢ²."""
    scores = np.empty(len(steps))
    for k in range(len(steps)):
        score = plain = robust = np.float32(0)
        for i in range(len(residual)):
            score += steps[k, i] * residual[i]
            plain += rough[k, i] * rough[k, i]
            robust += (rough[k, i] * residual[i]) * (rough[k, i] * residual[i])
        scores[k] = abs(score) / np.sqrt(max(noise * (plain + 1e-3), robust) + 1e-30)
    return scores


@compiled("f4[:, :], f4[:, :], f4[:], f4[:]")
def _orthogonalise(steps: Array, rough: Array, step: Array, left: Array) -> None:
    """Remove a `step` from the `steps` in place, under the inner product aᵀ(I − H)b.

    `rough` holds r = (I − H)s for each of the `steps`, and is updated too. `left` is the r of `step`.
    """
    for k in range(len(steps)):
        share = np.float32(0)
        for i in range(len(step)):
            share += rough[k, i] * step[i]
        for i in range(len(step)):
            steps[k, i] -= share * step[i]
            rough[k, i] -= share * left[i]


def _candidates(residual: Array, orders: Array, regions: Array) -> tuple[Array, Array]:
    """Return the most promising steps, and whether each is of the first region, which is all rows."""
    peaks, cuts = _peaks(residual, orders, regions)
    best = np.argsort(-peaks / np.sqrt(regions.sum(1, keepdims=True) + 1), None, "stable")[:_CANDIDATES]
    region, column = np.unravel_index(best, peaks.shape)
    below = regions[region]
    for step, order, cut in zip(below, orders[column], cuts[region, column], strict=True):
        step[order[cut + 1 :]] = False
    return below, region == 0


@compiled("f4[:], i4[:, :], b1[:, :]")
def _peaks(residual: Array, orders: Array, regions: Array) -> tuple[Array, Array]:
    """Return, for each region and order, the largest size of the residual's cumulative sum, and where it is reached."""
    peaks, cuts = np.zeros((len(regions), len(orders))), np.zeros((len(regions), len(orders)), np.int64)
    for r in range(len(regions)):
        inside = residual * regions[r]
        for j in range(len(orders)):
            total = 0.0
            for i in range(orders.shape[1]):
                total += inside[np.uint32(orders[j, i])]
                if abs(total) > peaks[r, j]:
                    peaks[r, j], cuts[r, j] = abs(total), i
    return peaks, cuts
