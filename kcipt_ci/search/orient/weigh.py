"""From the evidence on an edge to the probability of its direction, by a logistic model.

    log odds of a → b = trust · (w₁ confirmed · tanh(margin / 12) + w₂ vote) + (1 − trust) · (w₃ depth + looks)

Where the score's model fits the table, what the score prefers is nearly always right. On a measured table the model
seldom fits, and a large margin for one arc says little. What is left is where each variable stands in the DAGs that
score well, and how its values look. The looks are no law, so they never draw an arrow.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from kcipt_ci._utils.types import Array
from kcipt_ci.search.score.traits import Traits

# An arrow needs a probability of `ARROW_FROM` without the looks. Looks that oppose it count `_AGAINST` times over.
ARROW_FROM, _AGAINST = 0.62, 8

# `python -m benchmarks.calibration` fits these, and scores them with each table left out in turn.
WEIGHTS = {
    "confirmed": 7.71,
    "vote": 2.64,
    "depth": 0.44,
    "dependence": 0.92,
    "values": 1.47,
    "density": -0.60,
    "negentropy": -0.23,
    "unevenness": 0.34,
}
_WIDE_MARGIN = 12.0  # nats, or about two edges: a confirmed arc gains little from more
_PER_CONFIRMED, _PER_REJECTED = 3.0, 10.0
# In a time series the tests chose the links, so little is left that could refute the model. And the past misleads about
# a direction if a series is an average or is measured with error, which no test shows. In measured series such arrows
# are often wrong, however well the model seems to fit.
MOST_TRUST_IN_SERIES = 0.15


def trust(confirmed: int, edges: int, rejected: int, implied: int) -> float:
    """Return how well the model fits: tanh(3 s² exp(−10 r)).

    s is the share of the `edges` whose direction tests have `confirmed`, with one edge added. r is the share of the
    `implied` independences that tests have `rejected`, with ten added.
    """
    s, r = confirmed / (edges + 1), rejected / (implied + 10)
    return math.tanh(_PER_CONFIRMED * s**2 * math.exp(-_PER_REJECTED * r))


class Evidence(NamedTuple):
    """What speaks for a → b rather than b → a. Each number but the trust changes its sign with the direction.

    Attributes
    ----------
    margin
        The nats by which the best graph with a → b beats the best with b → a.
    preferred
        1 if that margin is enough for the score to prefer a → b, −1 if it prefers b → a, and otherwise 0.
    confirmed_by
        The basis on which tests bear out the direction that the score prefers, or "".
    has_shape
        Whether both ends have a density, so that their shape can be tested.
    vote
        The share of the DAGs that score nearly as well that have a → b, less the share with b → a.
    depth
        How much later b stands in those DAGs than a.
    traits
        Those of b, less those of a.
    """

    margin: float
    preferred: int
    confirmed_by: str
    has_shape: bool
    vote: float
    depth: float
    traits: Traits
    trust: float

    @property
    def signals(self) -> Array:
        """The terms of the log odds, in the order of `WEIGHTS`."""
        # The vote counts only for a preferred arc that nothing confirms, and whose shape has not failed its test.
        confirmed = math.tanh(self.margin / _WIDE_MARGIN) if self.confirmed_by else 0.0
        vote = self.vote if self.preferred and not self.confirmed_by and not self.has_shape else 0.0
        by_score, others = np.array([confirmed, vote]), np.array([self.depth, *self.traits])
        return np.concatenate([self.trust * by_score, (1 - self.trust) * others])

    def log_odds(self, weights: Array | None = None) -> tuple[float, float]:
        """Return the part that comes from the joint distribution, and the part that comes from the looks."""
        terms = self.signals * (list(WEIGHTS.values()) if weights is None else weights)
        return float(terms[: -len(self.traits)].sum()), float(terms[-len(self.traits) :].sum())

    def probability(self, weights: Array | None = None) -> float:
        return float(expit(sum(self.log_odds(weights))))

    def is_arrow(self, weights: Array | None = None) -> bool:
        joint, looks = self.log_odds(weights)
        return bool(self.preferred > 0 and expit(joint + _AGAINST * min(looks, 0)) >= ARROW_FROM)
