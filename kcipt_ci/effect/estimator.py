"""The doubly robust estimate of an effect, given covariates Z that suffice for adjustment.

Every effect compares two arms, in which each row's treatment A is set to A⁺ and to A⁻. With m(a, z) = E[Y | A = a,
Z = z], a row's weight w, and its share h in the population of interest, an arm's mean outcome is

    μ = Σ w [h m(A±, Z) + α±(A, Z) (Y − m(A, Z))] / Σ w h,

where α± satisfies E[α± f(A, Z)] = E[h f(A±, Z)] for every f. Its bias is the product of the errors in m and in α, and
both are cross-fitted. This module gives m, α and h for each kind of effect, and `interval` does the rest.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.effect import learners, nudge, riesz
from kcipt_ci.effect.selection import standardised

Among = Literal["all", "treated", "untreated", "overlap"]

# Overlap is poor if an arm has nothing like this share of the population, and there is no estimate above the second.
POOR_OVERLAP, NO_OVERLAP = 0.05, 0.2
_SURPRISE, _LEAST_SURPRISES = 0.4, 5  # how far a level must be from its chance, and in how many steps of a series
_LEAST_EXPECTED = 10  # a stretch of rows is empty only if it would hold this many members at the usual frequency
# For a slope, overlap is poor if Z leaves less than _LITTLE_LEFT of the variance of the treatment's normal scores.
# There is none if a line in Z leaves no more than rounding would, or if curves leave so little of what a line does that
# the rest may be their own error.
_LITTLE_LEFT, _LEFT_BY_ROUNDING, _LEFT_BY_CURVES = 0.1, 1e-4, 0.05


class Sample(NamedTuple):
    """Rows with a treatment and covariates. `clusters` numbers the independent units from 0.

    Attributes
    ----------
    outcome
        It is NaN where it is missing.
    recorded, guess
        1 / P(the outcome is recorded | V) where it is, and otherwise 0; and E[Y | V]. V is all that is known of a row.
    unreached
        The share of the rows that missing cells leave with no complete row like them.
    is_series
        Whether the rows follow each other in time.
    """

    treatment: Array
    outcome: Array
    covariates: Array
    clusters: Array
    weights: Array
    recorded: Array
    guess: Array
    unreached: float = 0.0
    is_series: bool = False

    def residuals(self, fitted: Array) -> Array:
        """Return Y − m, with Y replaced by guess + recorded (Y − guess), which has its mean and no gaps."""
        return np.asarray(self.guess - fitted + self.recorded * (np.nan_to_num(self.outcome) - self.guess))

    def part(self, rows: Array) -> "Sample":
        return self._replace(**{key: each[rows] for key, each in self._asdict().items() if np.ndim(each)})


class Comparison(NamedTuple):
    """The parts of one effect. `means`, `alphas` and `unseen` have the arm A⁺ first, and then A⁻.

    Attributes
    ----------
    fitted, means
        m(A, Z), and m(A±, Z).
    share, step
        h, and A⁺ − A⁻ if the effect is per unit, or else 1.
    unseen
        The share of the population that has next to no chance of being in the arm.
    is_thin
        Whether overlap is poor, though it may suffice.
    is_slope
        Whether both arms rest on the same rows.
    propensity
        For levels, the chance of the one compared, given that a row has it or the reference.
    possible
        The populations in which the arms overlap.
    slack
        For doses, each arm's standard error from each curve that α does not balance.
    """

    fitted: Array
    means: Array
    alphas: Array
    share: Array
    step: Array | float
    unseen: Array
    is_thin: bool
    is_slope: bool = False
    propensity: Array | None = None
    possible: tuple[Among, ...] = ()
    slack: Array = np.empty((2, 0))


def floor(is_member: Array, weights: Array) -> float:
    """Return the least chance of membership that is taken at face value: the frequency over max(20, √members).

    A lower floor leaves less bias, but lets a few rows dominate the estimate.
    """
    return float(np.average(is_member, weights=weights) / max(20, np.sqrt(is_member.sum())))


def is_unseen(is_member: Array, chances: Array, features: Array, weights: Array) -> Array:
    """Return the rows whose chance of membership is under the floor, or that lie in a wide stretch beyond all members.

    The stretches are at either end of each feature. They show a sharp edge, such as a contraindication, which the
    models smooth over.
    """
    members = features[is_member > 0]
    beyond = np.c_[features < members.min(0), features > members.max(0)]
    is_wide = beyond.sum(0) * is_member.mean() >= _LEAST_EXPECTED
    return np.asarray((chances < floor(is_member, weights)) | beyond[:, is_wide].any(1))


def compare_levels(sample: Sample, pairs: Sequence[tuple[float, float]], among: Among, seed: int) -> list[Comparison]:
    """Compare each pair of levels by augmented inverse probability weighting.

    With π₁ and π₀ their propensities and D₁ and D₀ their indicators, α± = D E[h | Z] / π, then calibrated. In
    the overlap, E[h | Z] = π₁ π₀ / (π₁ + π₀) (Li, Morgan and Zaslavsky 2018), and h adds its influence function.
    """
    treatment, outcome, covariates, clusters, weights, recorded, *_ = sample
    levels, folds = np.unique(treatment), learners.deal(clusters, treatment, seed)
    has = 1.0 * (treatment == levels[:, None])
    settings = [np.tile(level == levels[1:], (len(outcome), 1)) for level in levels]
    fitted, *means = learners.predict(
        np.c_[has[1:].T, covariates], outcome, folds, weights * recorded, settings, sample.is_series
    )
    chances = np.array([learners.predict(covariates, each, folds, weights)[0] for each in has[len(levels) == 2 :]])
    chances = np.r_[1 - chances, chances] if len(levels) == 2 else chances / chances.sum(0)

    def compare(arms: Array) -> Comparison:
        inside, chance = has[arms], chances[arms].clip(1e-12)
        floors, propensity = np.array([[floor(each, weights)] for each in inside]), chance[0] / chance.sum(0)
        populations = {
            "all": (np.ones(len(outcome)), 1),
            "treated": (inside[0], chance[0]),
            "untreated": (inside[1], chance[1]),
            "overlap": (inside.sum(0) * (inside[0] - propensity) ** 2, propensity * chance[1]),
        }
        is_beyond = [is_unseen(each, own, covariates, weights) for each, own in zip(inside, chance, strict=True)]
        unseen = {name: np.average(is_beyond, 1, weights * h) for name, (h, _) in populations.items()}
        if sample.is_series:  # a switch is unlikely at any one step, and yet the steps at which it is thrown tell
            unseen["overlap"] = np.full(2, 1.0 * (np.sum(populations["overlap"][0] > _SURPRISE**2) < _LEAST_SURPRISES))
        share, expected = populations[among]
        # The floor never raises a chance above E[h | Z], since the weight is then at most 1 as it is.
        alphas = inside * expected / np.maximum(chance, np.minimum(floors, expected))
        alphas = np.array([_calibrated(each, share, sample) for each in alphas])
        possible = tuple(name for name in get_args(Among) if unseen[name].max() <= NO_OVERLAP)
        is_thin = unseen[among].max() > POOR_OVERLAP
        return Comparison(
            fitted, np.take(means, arms, 0), alphas, share, 1.0, unseen[among], is_thin, False, propensity, possible
        )

    return [compare(levels.searchsorted(pair)) for pair in pairs]


def _calibrated(alpha: Array, share: Array, sample: Sample) -> Array:
    """Return α (1 + λᵀx), with the λ for which the arm has the population's size and its means of the covariates x.

    No straight error in the outcome's model can then bias the estimate. λ is shrunk by a ridge of the number of
    covariates over the arm's effective number of rows, so that a small arm is not balanced at any price.
    """
    weights, terms = sample.weights, standardised(sample.covariates)
    alpha = alpha * (weights @ share) / (weights @ alpha)
    counts = weights * alpha / (weights @ alpha)
    terms = terms - counts @ terms
    spread = terms.T * counts @ terms + np.eye(terms.shape[1]) * terms.shape[1] * (counts @ counts)
    return np.asarray(alpha * (1 + terms @ np.linalg.solve(spread, np.average(terms, 0, weights * share))))


def compare_doses(
    sample: Sample, pairs: Sequence[tuple[float, float] | None], among: Among, seed: int
) -> list[Comparison]:
    """Compare each pair of doses. None stands for one unit more, whose A⁺ and A⁻ the module `nudge` defines.

    In the overlap, a row counts by the square of e = A − E[A | Z], and the slope is Σ e (Y − m(E[A | Z], Z)) / Σ e².
    """
    treatment, outcome, covariates, clusters, weights, recorded, *_ = sample
    folds, ones = learners.deal(clusters, treatment, seed), np.ones(len(outcome))
    doses = sorted({dose for pair in pairs for dose in pair or ()})
    usual, score = (
        learners.predict(covariates, treatment, folds, weights, (), sample.is_series)[0],
        nudge.score(treatment, treatment),
    )
    rough = standardised(nudge.score(treatment, usual)[:, None])[:, 0]
    expected = score.mean() + rough * max(np.mean(rough * score), 0)  # E[t(A) | Z], as a line in t(E[A | Z])
    is_thin = bool(np.var(left := score - expected) < _LITTLE_LEFT * score.var())
    # Rows of a kind that always has the commonest dose, such as none, say nothing of any other.
    values, counts = np.unique(treatment, return_counts=True)
    is_stuck = is_unseen(treatment != values[counts.argmax()], ones, np.c_[covariates, usual], weights)
    settings = np.array([*nudge.nudged(treatment), *(dose * ones for dose in doses)])
    fitted, at_usual, *means = learners.predict(
        np.c_[treatment, covariates],
        outcome,
        folds,
        weights * recorded,
        [each[:, None] for each in (usual, *settings)],
        sample.is_series,
    )
    residuals = sample.residuals(fitted)
    rows = riesz.Rows(
        treatment, covariates, clusters, weights, usual, expected, fitted - at_usual + residuals, residuals
    )
    alphas, slack = riesz.weights(rows, settings)

    def slope() -> Comparison:
        step, stuck = settings[0] - settings[1], np.full(2, np.average(is_stuck, weights=weights))
        is_poor = is_thin or stuck[0] > POOR_OVERLAP
        found = Comparison(fitted, np.array(means[:2]), alphas[:2], ones, step, stuck, is_poor, True, slack=slack[:2])
        if among == "overlap":
            away, halves = treatment - usual, np.array([[0.5], [-0.5]]) * step.mean()
            rise = np.divide(fitted - at_usual, away, out=0 * away, where=away != 0)
            arms = fitted + halves * rise, halves * away
            found = Comparison(fitted, *arms, away**2, step.mean(), np.zeros(2), is_thin, True)
        is_fixed = is_thin and _is_fixed(sample, usual)
        return found._replace(unseen=np.ones(2)) if is_fixed else found._replace(possible=("overlap",))

    def compare(pair: tuple[float, float]) -> Comparison:
        arms = [2 + doses.index(dose) for dose in pair]
        # A row has no chance of a dose that lies further from its expected one than any row's treatment does.
        gaps = nudge.score(treatment, np.array(pair))[:, None] - expected
        at = np.array(pair)[:, None]
        is_beyond = (gaps < left.min() - 1e-9) | (gaps > left.max() + 1e-9) | (at < values[0]) | (at > values[-1])
        unseen = np.average(is_beyond | (is_stuck & (at != values[counts.argmax()])), 1, weights)
        is_poor = unseen.max() > POOR_OVERLAP
        return Comparison(fitted, np.take(means, arms, 0), alphas[arms], ones, 1.0, unseen, is_poor, slack=slack[arms])

    return [slope() if pair is None else compare(pair) for pair in pairs]


def _is_fixed(sample: Sample, usual: Array) -> bool:
    """Return whether the covariates all but fix the treatment, of which `usual` is the fitted mean."""
    terms = np.c_[np.ones(len(usual)), standardised(sample.covariates)]
    by_line = np.var(sample.treatment - terms @ np.linalg.lstsq(terms, sample.treatment, rcond=None)[0])
    by_curves = np.var(sample.treatment - usual)
    return bool(by_line < _LEFT_BY_ROUNDING * sample.treatment.var() or by_curves < _LEFT_BY_CURVES * by_line)
