"""What "one unit more" of a numeric treatment means."""

import numpy as np
from scipy.special import ndtr, ndtri

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import FEW_LEVELS
from kcipt_ci.regression.transforms import bulk

# A step is the range from the 5% to the 95% quantile divided by this, so a quarter of a normal standard deviation.
_STEPS_IN_BULK = 13
# The longest step, in normal scores. A longer step weighs the rows more equally, but relies more on the outcome model.
_LONGEST_STEP = 0.5


def nudged(treatment: Array) -> tuple[Array, Array]:
    """Return A⁺ and A⁻: for each row, the observed values that lie a small step above and below its treatment.

    If the treatment has few distinct values, these are the next higher and the next lower value.

    Otherwise the step is the same for every row, but shorter where it would pass over too many rows, or leave the data.
    """
    values, place = np.unique(treatment, return_inverse=True)
    if len(values) <= FEW_LEVELS:
        return values[np.minimum(place + 1, len(values) - 1)], values[np.maximum(place - 1, 0)]
    ascending, n = np.sort(treatment), len(treatment)
    step = max(np.ptp(bulk(ascending)) / _STEPS_IN_BULK, np.median(np.diff(values)))
    highest, lowest = (
        np.interp(ndtr(score(treatment, treatment, ties) + reach) * n - 0.5, np.arange(n), ascending)
        for ties, reach in ((1, _LONGEST_STEP), (0, -_LONGEST_STEP))
    )
    aims = np.minimum(treatment + step, highest), np.maximum(treatment - step, lowest)
    higher, lower = values[((values[1:] + values[:-1]) / 2).searchsorted(aims)]
    return higher, lower


def score(treatment: Array, at: Array, ties: float = 0.5) -> Array:
    """Return the normal score t of each value in `at`, by its rank in `treatment`.

    `ties` is the share of the equal values that count as lying below it.
    """
    values, counts = np.unique(treatment, return_counts=True)
    return np.asarray(ndtri(np.interp(at, values, counts.cumsum() - 0.5 - (1 - ties) * (counts - 1)) / len(treatment)))
