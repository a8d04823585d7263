"""The flexible local score: the penalised log-likelihood that parents add to a child, under the best of a few models.

For a child with a density, every model is h(y) = f(parents) + s(parents) · noise.

- h is the identity, the normal score, or a smooth monotone map that is learned.
- f is linear, plus those blocks of curves and of interactions that pay for their terms.
- log s is zero, or made of such blocks.
- The noise is Gaussian, or has whatever density it shows.

The score is n (H(h(y)) − H(noise) − mean log s) − penalty. The Jacobian of h cancels, so the scales compare. With
nothing but lines and Gaussian noise it is −(n/2) log(1 − R²) − log n a parent: BIC with a doubled penalty.

A child with few values has the likelihood of `discrete`, and a group of columns a Gaussian one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.determinism import EXACT
from kcipt_ci.regression.transforms import standardise
from kcipt_ci.search.score import discrete, transformation
from kcipt_ci.search.score.design import BLOCK, LEAST_VARIANCE, TERM, Design, nonlinear_blocks
from kcipt_ci.search.score.terms import WARP_CURVES, Terms, negentropy

# log s is fitted to log(|residual| + offset), which a residual near 0 cannot upset. The slope undoes the damping.
_SPREAD_OFFSET, _SPREAD_SLOPE = 0.2, 1.3
# A score test sees only part of a parent's gain, so it needs this share of the penalty, beyond chance.
_WORTH_TRYING = 0.5


@dataclass(frozen=True)
class Fit:
    """`noise` is that of the best model.

    For a child with a density, `form` is 0 if that is a line on the columns' own scales, 1 if it is a curve on the
    child's own scale, and 2 if it needs another scale or a varying spread.
    """

    score: float
    noise: Array
    form: int = 2

    @property
    def is_exact(self) -> bool:
        """Whether the parents leave the child no noise. It could then be solved for any of them instead."""
        return bool(self.noise.std() < EXACT)


def edge_penalty(n: int, child_width: int, parent_width: int) -> float:
    return float(np.log(n)) + TERM * (child_width * parent_width - 1)


class FlexibleScore:
    def __init__(self, terms: Mapping[int, Terms]) -> None:
        self.terms = terms
        self.n = next(iter(terms.values())).scales[0].shape[1]
        self._latest: dict[int, tuple[tuple[int, ...], Fit]] = {}
        self._scores: dict[tuple[int, ...], float] = {}

    def __call__(self, child: int, parents: Sequence[int]) -> float:
        if (key := (child, *parents)) not in self._scores:
            self._scores[key] = self._fit(child, parents).score
        return self._scores[key]

    def fit(self, child: int, parents: Sequence[int]) -> Fit:
        """Each child's latest fit is kept, since the best DAG's families are asked for again and again."""
        if child not in self._latest or self._latest[child][0] != tuple(parents):
            self._latest[child] = tuple(parents), self._fit(child, parents)
        return self._latest[child][1]

    def _fit(self, child: int, parents: Sequence[int]) -> Fit:
        return self.fit_terms(self.terms[child], [self.terms[parent] for parent in parents])

    def fit_terms(self, target: Terms, given: Sequence[Terms]) -> Fit:
        if not given:
            return Fit(0.0, target.scales[0])
        penalty = sum(edge_penalty(self.n, target.width, parent.width) for parent in given)
        design = Design([parent.scales[1] for parent in given], nonlinear_blocks(given))
        if target.warps:
            learned = transformation.best_scale(target.warps, design)
            return _fit_density(target, learned, design, Design([parent.scales[0] for parent in given]), penalty)
        if target.levels:
            gain, chances = discrete.fit(target.levels, design)
            residuals = (target.levels.codes[target.levels.of_rows] - chances.T @ target.levels.codes).T
        else:
            fitted, cost = design.select_jointly(target.scales[0])
            residuals = target.scales[0] - fitted
            covariance = residuals @ residuals.T / self.n + LEAST_VARIANCE * np.eye(target.width)
            gain = -0.5 * self.n * float(np.linalg.slogdet(covariance)[1]) - cost
        return Fit(gain - penalty, residuals)

    def gains(self, child: int, parents: Sequence[int], others: Sequence[int]) -> dict[int, float]:
        """Return a positive number for each other node that a score test of the noise shows worth trying as a parent.

        The node may act on the child alone, jointly with one parent, or on its spread.
        """
        noise, gains = standardise(self.fit(child, parents).noise), {}
        probes = np.vstack([noise, *(noise * self.terms[p].factors[0] for p in parents), standardise(np.abs(noise))])
        for node in others:
            by_degree = ((probes @ self.terms[node].factors.T) ** 2 / (2 * self.n) - TERM).cumsum(1)
            gains[node] = float(
                np.maximum(by_degree.max(1), 0).sum() - _WORTH_TRYING * np.log(self.n) - np.log(len(others))
            )
        return gains


def _fit_density(target: Terms, learned: Array, design: Design, straight: Design, penalty: float) -> Fit:
    """The residuals are those of each scale on `design`, then of the child's own scale on `straight`."""
    scales = np.vstack([*target.scales[: len(target.negentropy)], learned])
    marginals = np.append(target.negentropy, negentropy(scales[-1:]) + BLOCK + TERM * WARP_CURVES)
    fitted, costs = design.select(scales)
    residuals = np.vstack([scales - fitted, scales[:1] - straight.select(scales[:1])[0]])
    base = -np.append(costs + marginals, target.negentropy[0]) - penalty
    variances = residuals.var(1)
    scores = base + _log_likelihood(residuals, variances)
    plain = [len(scores) - 1, 0, int(scores.argmax())]
    sizes = np.log(np.abs(residuals) + _SPREAD_OFFSET * np.sqrt(variances)[:, None] + 1e-12)
    spreads, costs = design.select(sizes - sizes.mean(1, keepdims=True), free_lines=False)
    # A learned scale with a varying spread would fit almost any pair both ways round, and so direct none.
    if (varying := (costs > 0) & (np.arange(len(costs)) != len(scales) - 1)).any():
        scaled = residuals[varying] * np.exp(-_SPREAD_SLOPE * spreads[varying])
        others = (base - costs)[varying] + _log_likelihood(scaled, scaled.var(1))
        if others.max() > scores.max():
            return Fit(float(others.max()), scaled[None, others.argmax()])
    return Fit(float(scores.max()), residuals[None, plain[-1]], int((scores[plain] > scores.max() - 1e-6).argmax()))


def _log_likelihood(noises: Array, variances: Array) -> Array:
    """Return that of each sample under its own density, less that of a standard Gaussian sample.

    What an exact function leaves is rounding error, whose shape earns nothing.
    """
    of_shape = negentropy(noises, variances) * (variances > LEAST_VARIANCE)
    return np.asarray(-0.5 * noises.shape[1] * np.log(variances + LEAST_VARIANCE) + of_shape)
