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

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.determinism import EXACT
from kcipt_ci.regression.transforms import standardise
from kcipt_ci.search.score import discrete, transformation
from kcipt_ci.search.score.design import BLOCK, LEAST_VARIANCE, TERM, Design, gaussian_gain
from kcipt_ci.search.score.pool import Pool
from kcipt_ci.search.score.terms import FACTORS, WARP_CURVES, Terms, Warps, variance_and_negentropy

# log s is fitted to log(|residual| + offset), so that a residual near 0 is no outlier. The offset is `_SPREAD_OFFSET`
# standard deviations. It flattens the fit, which is multiplied by `_SPREAD_SLOPE` to make up for that.
_SPREAD_OFFSET, _SPREAD_SLOPE = 0.2, 1.3
# A score test sees only part of a parent's gain. So a node is worth trying as a parent if its gain, beyond what chance
# gives, exceeds this share of the penalty for an edge.
_WORTH_TRYING = 0.5
_SAME = 1e-3  # nats within which two forms of a model differ by rounding alone


@dataclass(frozen=True)
class Fit:
    """The score of a family's best model, and the noise that this model leaves.

    For a child with a density, `form` is 0 if the model is linear on the columns' own scales, 1 if it is a curve on the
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
    return math.log(n) + TERM * (child_width * parent_width - 1)


class FlexibleScore:
    """`check_time` is called before each fit, and may raise an error to end the search."""

    def __init__(self, terms: Mapping[int, Terms], check_time: Callable[[], None] = lambda: None) -> None:
        self.terms, self._check_time = terms, check_time
        self.n = next(iter(terms.values())).scales[0].shape[1]
        self.pool = Pool(self.n)
        self._latest: dict[int, tuple[tuple[int, ...], Fit]] = {}
        self._scores: dict[tuple[int, ...], float] = {}
        self._rough: dict[tuple[int, ...], float] = {}

    def __call__(self, child: int, parents: Sequence[int]) -> float:
        if (key := (child, *parents)) not in self._scores:
            self._scores[key] = self._fit(child, parents).score
        return self._scores[key]

    def rough(self, child: int, parents: Sequence[int]) -> float:
        """Return the score with Gaussian noise, a constant spread and a few curves. It needs no pass over the rows.

        A node that does not vary has no terms. It explains nothing, and nothing explains it.
        """
        if (key := (child, *parents)) not in self._rough:
            self._check_time()
            given = [self.terms[parent] for parent in parents if parent in self.terms]
            self._rough[key] = self._rough_fit(self.terms[child], given) if given and child in self.terms else 0.0
        return self._rough[key]

    def _rough_fit(self, target: Terms, given: Sequence[Terms]) -> float:
        """A child with a density is explained on the better of its scales."""
        responses = len(target.negentropy) if target.warps else len(target.responses)
        _, gram, sizes = self.pool.gram(target, given, "rough", responses)
        gain = gaussian_gain(gram, sizes, len(given), self.n, 1 if target.warps else responses)
        return gain - self._penalty(target, given)

    def _penalty(self, target: Terms, given: Sequence[Terms]) -> float:
        return sum(edge_penalty(self.n, target.width, parent.width) for parent in given)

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
        self._check_time()
        penalty, design = self._penalty(target, given), self.pool.design(target, given)
        if target.warps:
            return _fit_density(target, target.warps, design, self.pool.design(target, given, "straight"), penalty)
        if target.levels:
            gain, residuals = discrete.fit(target.levels, design)
            if all(parent.levels for parent in given):
                free = target.width * sum(parent.width for parent in given)
                table = discrete.tabulate(target.levels, [parent.levels for parent in given if parent.levels], free)
                gain, residuals = max((gain, residuals), table, key=lambda each: each[0])
        else:
            fitted, covariance, cost = design.select_jointly()
            gain, residuals = -0.5 * self.n * float(np.linalg.slogdet(covariance)[1]) - cost, target.scales[0] - fitted
        return Fit(gain - penalty, residuals)

    def gains(self, child: int, parents: Sequence[int], others: Sequence[int]) -> dict[int, float]:
        """Return a positive number for each other node that a score test of the noise shows worth trying as a parent.

        The node may act on the child alone, jointly with one parent, or on its spread.
        """
        noise = standardise(self.fit(child, parents).noise)
        probes = np.vstack([noise, *(noise * self.terms[p].factors[0] for p in parents), standardise(np.abs(noise))])
        products = (probes @ self._factors.T).reshape(len(probes), -1, FACTORS)
        by_degree = (products**2 / (2 * self.n) - TERM).cumsum(2)
        totals = np.maximum(by_degree.max(2), 0).sum(0) - _WORTH_TRYING * np.log(self.n) - np.log(len(others) or 1)
        gains = dict(zip(self.terms, totals.tolist(), strict=True))
        return {node: gains[node] for node in others}

    @cached_property
    def _factors(self) -> Array:
        """The `Terms.factors` of every node, each padded with rows of zeros to `FACTORS` rows."""
        return np.vstack(
            [np.pad(each.factors, ((0, FACTORS - len(each.factors)), (0, 0))) for each in self.terms.values()]
        )


def _fit_density(target: Terms, warps: Warps, design: Design, straight: Design, penalty: float) -> Fit:
    """Return the best fit of a child that has a density.

    The models are compared in this order: each fixed scale of the child and then the learned scale, all regressed on
    `design`, and last the child's own scale regressed on the linear design `straight`. All but the learned scale are
    then tried with a varying spread as well.
    """
    theta = transformation.best_scale(design.covariance[1:, 1:].copy(), *warps)
    mixtures = np.eye(len(target.negentropy) + 1, len(target.responses))  # of the responses, one for each scale
    mixtures[-1, 0], mixtures[-1, 1:] = 0, theta / math.sqrt(theta @ theta)
    scales = mixtures.astype(np.float32) @ target.responses
    fitted, costs = design.select(mixtures @ design.effects, (mixtures @ design.covariance * mixtures).sum(1))
    line = straight.select(straight.effects[:1], straight.covariance[0, :1])[0]
    samples = np.concatenate([scales - fitted, scales[:1] - line, scales[-1:]])
    residuals, (variances, of_shapes) = samples[:-1], variance_and_negentropy(samples)
    marginals = np.array([*target.negentropy, of_shapes[-1] + BLOCK + TERM * WARP_CURVES, target.negentropy[0]])
    base = -marginals - penalty
    base[:-1] -= costs
    scores = base + _log_likelihood(design.n, variances[:-1], of_shapes[:-1])
    best = int(scores.argmax())
    form = 0 if scores[-1] > scores[best] - _SAME else 1 if scores[0] > scores[best] - _SAME else 2

    # A learned scale with a varying spread would fit almost any pair both ways round, and so direct none.
    fixed = [*range(len(target.negentropy)), -1]
    offsets = (_SPREAD_OFFSET * np.sqrt(variances[:-1][fixed]) + 1e-12).astype(np.float32)
    sizes = np.log(np.abs(residuals[fixed]) + offsets[:, None])
    sizes -= sizes.sum(1, keepdims=True) / design.n
    spreads, costs = design.select_for(sizes, free_lines=False)
    if costs.any():
        scaled = residuals[fixed] * np.exp(-_SPREAD_SLOPE * spreads)
        others = base[fixed] - costs + _log_likelihood(design.n, *variance_and_negentropy(scaled))
        others[costs == 0] = -np.inf
        if others.max() > scores[best]:
            return Fit(float(others.max()), scaled[None, others.argmax()].astype(float))
    return Fit(float(scores[best]), residuals[None, best].astype(float), form)


def _log_likelihood(n: int, variances: Array, negentropies: Array) -> Array:
    """Return the log-likelihood of each sample under its own density, less that of a standard Gaussian sample.

    The residuals of an exact function are rounding error, so their negentropy is not counted.
    """
    return np.asarray(-0.5 * n * np.log(variances + LEAST_VARIANCE) + negentropies * (variances > LEAST_VARIANCE))
