"""Cross-fitted predictions from a blend of scikit-learn's models.

No row is predicted by a model that saw it. Four models are fitted: a line, additive splines, a Gaussian kernel and
boosted trees. Their weights are the non-negative least squares fit of the target on their cross-fitted predictions,
which is known as short-stacking. So a straight relation is fitted nearly as well as by a line alone.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import some_rows

# The most rows that a model is fitted to, and the most that it predicts at once. Both limits bound the memory.
_MOST_TRAINING_ROWS, _CHUNK = 30_000, 20_000


def predict(features: Array, target: Array, folds: Array, others: Sequence[Array] = ()) -> Array:
    """Return the target's cross-fitted mean at the `features`, and then at each of the `others`.

    `folds` has each row's fold. A target of zeros and ones gets probabilities.
    """
    from kcipt_ci.effect import candidates  # loads scikit-learn

    points, is_binary = [features, *others], bool(np.isin(target, (0, 1)).all())
    centre, scale = (0.0, 1.0) if is_binary else (target.mean(), target.std() or 1.0)
    target, fits = (target - centre) / scale, np.empty((4, len(points), len(target)))
    with one_thread(), threadpool_limits(1, "openmp"), warnings.catch_warnings(action="ignore", category=UserWarning):
        for fold in np.unique(folds):
            training, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            training = training[some_rows(len(training), _MOST_TRAINING_ROWS)]
            if not features.shape[1] or np.ptp(target[training]) == 0:
                fits[:, :, held] = target[training].mean()
                continue
            for fit, model in zip(fits, candidates.models(features[training], is_binary), strict=True):
                model.fit(features[training], target[training])
                for rows in np.array_split(held, 1 + len(held) // _CHUNK):
                    stacked = np.vstack([each[rows] for each in points])
                    found = model.predict_proba(stacked)[:, 1] if is_binary else model.predict(stacked)
                    fit[:, rows] = found.reshape(len(points), -1)
    return np.asarray(centre + scale * np.tensordot(_weights(fits[:, 0], target), fits, 1))


def _weights(fits: Array, target: Array) -> Array:
    """Minimise ‖Σₖ wₖ (fitₖ − target)‖ over w ≥ 0 with Σₖ wₖ = 1, by way of one further equation for that sum."""
    errors = (fits - target).T
    errors /= np.linalg.norm(errors) or 1
    weights = nnls(np.vstack([np.linalg.qr(errors, "r"), np.ones(len(fits))]), np.eye(len(fits) + 1)[-1])[0]
    return np.asarray(weights / weights.sum())
