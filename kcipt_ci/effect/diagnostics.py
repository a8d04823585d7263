"""What a reader of a paper checks an effect against: the overlap and the balance of two arms, or the curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.effect.estimator import Comparison, Sample

_BINS = 20
_MOST_TERMS = 25  # those that are furthest from balance are kept
_CURVE = 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95  # the quantiles of the treatment at which the curve is estimated

Numbers = tuple[float, ...]


@dataclass(frozen=True)
class Overlap:
    """Two arms of one `group`.

    Attributes
    ----------
    shares
        For each arm, the share of its rows in equal bins of the propensity from 0 to 1.
    before, after
        For each of the `terms`, the difference of the arms' means over their pooled standard deviation, without and
        with the estimate's weights.
    """

    group: str
    arms: tuple[str, ...]
    shares: tuple[Numbers, ...]
    terms: tuple[str, ...]
    before: Numbers
    after: Numbers


@dataclass(frozen=True)
class Curve:
    """In one `group`, the mean outcome and its limits if every row had each of the `doses`.

    With a `title`, it is an effect and its limits, and the `doses` are lags.
    """

    group: str
    treatment: str
    outcome: str
    doses: Numbers
    means: Numbers
    lows: Numbers
    highs: Numbers
    title: str = ""


def doses(treatment: Array) -> list[float]:
    return sorted(set(np.quantile(treatment, _CURVE, method="nearest").tolist()))


def overlap(group: str, arms: tuple[str, ...], sample: Sample, comparison: Comparison, terms: Sequence[str]) -> Overlap:
    """The `terms` name the first of the sample's covariates."""
    plain, values = (comparison.alphas != 0) * sample.weights, sample.covariates[:, : len(terms)]
    assert comparison.propensity is not None
    shares = [np.histogram(comparison.propensity, _BINS, (0, 1), weights=each / each.sum())[0] for each in plain]
    means, balanced = (each @ values / each.sum(1)[:, None] for each in (plain, comparison.alphas * sample.weights))
    variances = [np.average((values - mean) ** 2, 0, each) for mean, each in zip(means, plain, strict=True)]
    # A term that is constant within each arm is measured against its spread over both.
    spread = np.sqrt(np.where(np.sum(variances, 0) > 1e-9 * values.var(0), np.mean(variances, 0), values.var(0)))
    before, after = (
        (each[0] - each[1]) / np.where(np.ptp(values, axis=0) > 0, spread, np.inf) for each in (means, balanced)
    )
    order = np.argsort(-np.maximum(abs(before), abs(after)), kind="stable")[:_MOST_TERMS]
    first, second, *gaps = (tuple(each.round(4).tolist()) for each in (*shares, before[order], after[order]))
    return Overlap(group, arms, (first, second), tuple(terms[j] for j in order), *gaps)
