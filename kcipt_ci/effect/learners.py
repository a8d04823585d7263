"""Cross-fitted predictions from a blend of scikit-learn's models.

No row is predicted by a model that saw its target. The models are a constant, a line, a line whose slopes vary with
the treatment, additive splines, a Gaussian kernel and boosted trees. Their weights are the non-negative least squares
fit of the target on their cross-fitted predictions, which is known as short-stacking. So a straight relation is fitted
nearly as well as by a line alone.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import lsq_linear
from threadpoolctl import threadpool_limits

from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import some_rows

FOLDS = 5
# The most rows that a model is fitted to, and the most that it predicts at once. Both limits bound the memory.
_MOST_TRAINING_ROWS, _CHUNK = 30_000, 5_000
_PENALTIES = np.logspace(-3, 3, 13)
_KNOTS, _LANDMARKS = 8, 120  # larger values let the models fit rougher functions, but take longer
_BOOSTING = {"max_iter": 50, "learning_rate": 0.16, "max_depth": 3, "early_stopping": False, "random_state": 0}
_CLEARLY, _ROWS_PER_SLOPE = 2, 10  # standard errors of a gain in squared error, and the rows that least squares needs
_MOST_PRODUCTS = 400  # this bounds the time
_ROWS_PER_BIN = 16  # the trees see a column in bins of this many rows, and in at most 255 of them
_KERNEL_SHARPNESS = 0.4  # the Gaussian kernel's γ is this divided by the number of columns


def deal(clusters: Array, strata: Array, seed: int) -> Array:
    """Return each row's fold. Clusters stay whole, and are dealt out in the order of their mean of `strata`."""
    _, unit = np.unique(clusters, return_inverse=True)
    means = np.bincount(unit, strata) / np.bincount(unit)
    order = np.lexsort([np.random.default_rng(seed).permutation(len(means)), means])
    return np.asarray(order.argsort()[unit] % FOLDS)


def predict(
    features: Array,
    target: Array,
    folds: Array,
    weights: Array,
    others: Sequence[Array] = (),
    may_be_line: bool = False,
) -> Array:
    """Return the target's cross-fitted mean at the `features`, and then with each of `others` as the first columns.

    A row of weight 0 is only predicted, and its target may be NaN. A target of zeros and ones gets probabilities.
    If the mean `may_be_line`, and the blend does not clearly beat a line, it is the least squares fit to all the rows.
    A series needs that: its folds are stretches of time, and a fit to the other stretches has to extrapolate.
    """
    known = weights > 0
    is_binary, weights = bool(np.isin(target[known], (0, 1)).all()), weights / weights[known].mean()
    centre, scale = (0.0, 1.0) if is_binary else (target[known].mean(), target[known].std() or 1.0)
    target, starts = (target - centre) / scale, [features[:, :0], *others]
    with one_thread(), threadpool_limits(1, "openmp"), warnings.catch_warnings(action="ignore", category=UserWarning):
        models = _models(features[some_rows(len(features), _MOST_TRAINING_ROWS)], is_binary, starts[-1].shape[1])
        fits = np.empty((1 + len(models), len(starts), len(target)))
        for fold in np.unique(folds):
            training, held = np.flatnonzero((folds != fold) & known), np.flatnonzero(folds == fold)
            training = training[some_rows(len(training), _MOST_TRAINING_ROWS)]
            seen, weight = target[training], weights[training]
            fits[:, :, held] = np.average(seen, weights=weight)
            for fit, (expand, model) in zip(fits, models if np.ptp(seen) else (), strict=False):
                model.fit(expand(features[training]), seen, sample_weight=weight if np.ptp(weight) else None)
                for rows in np.array_split(held, 1 + len(starts) * len(held) // _CHUNK):
                    at = expand(np.vstack([np.c_[each[rows], features[rows, each.shape[1] :]] for each in starts]))
                    found = model.predict_proba(at)[:, 1] if is_binary else model.predict(at)
                    fit[:, rows] = found.reshape(len(starts), -1)
    errors = (fits[:, 0, known] - target[known]) * np.sqrt(weights[known])
    shares = _blend(errors.T)
    if may_be_line and models and not is_binary and _is_line_enough(errors[0], shares @ errors, features.shape[1]):
        standard, root = _standardiser(features), np.sqrt(weights[known])
        terms = [np.c_[np.ones(len(target)), standard(np.c_[each, features[:, each.shape[1] :]])] for each in starts]
        slopes = np.linalg.lstsq(terms[0][known] * root[:, None], target[known] * root, rcond=1e-9)[0]
        return np.asarray(centre + scale * (terms @ slopes))
    return np.asarray(centre + scale * np.tensordot(shares, fits, 1))


def _is_line_enough(by_line: Array, by_blend: Array, columns: int) -> bool:
    gains = by_line**2 - by_blend**2
    return len(gains) >= _ROWS_PER_SLOPE * columns and gains.mean() <= _CLEARLY * gains.std() / len(gains) ** 0.5 + 1e-9


def _blend(errors: Array) -> Array:
    """Minimise ‖Σₖ wₖ errorₖ‖ over w ≥ 0 with Σₖ wₖ = 1, by way of one further equation for that sum."""
    root = np.linalg.qr(errors / (np.linalg.norm(errors) or 1), "r")
    # In SciPy 1.12, nnls can fail to converge when two models agree.
    equations = np.vstack([root, np.ones(errors.shape[1])])
    weights = lsq_linear(equations, np.eye(len(equations))[-1], (0, np.inf), "bvls").x
    return np.asarray(weights / weights.sum())


def _models(features: Array, is_binary: bool, crossed: int) -> list[tuple[Callable[[Array], Array], Any]]:
    """Return unfitted models, each after the function that makes its terms. The curved ones have the line's too.

    In one line, the slopes vary with the first `crossed` columns, which are the treatment's.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor  # slow to load
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import SplineTransformer

    rows, columns = features.shape
    if not columns:
        return []
    knots = [np.unique(each) for each in np.quantile(features, np.linspace(0, 1, _KNOTS), axis=0).T]
    numbers = [j for j in range(columns) if len(np.unique(features[:, j])) > 2] or [0]

    def ranks(table: Array) -> Array:
        return np.array([np.interp(x, at, np.linspace(0, 1, len(at))) for x, at in zip(table.T, knots, strict=True)]).T

    def products(table: Array) -> Array:
        terms = line(table)
        return np.hstack([terms, *(terms[:, [j]] * terms[:, crossed:] / 2 for j in range(crossed))])

    line, even = _standardiser(features), _standardiser(ranks(features))
    splines = SplineTransformer(n_knots=_KNOTS).fit(ranks(features)[:, numbers])
    kernel = Nystroem(gamma=_KERNEL_SHARPNESS / columns, n_components=min(_LANDMARKS, rows), random_state=0)
    kernel.fit(even(ranks(features)))
    expansions = [
        line,
        lambda table: np.c_[line(table), splines.transform(ranks(table)[:, numbers])],
        lambda table: np.c_[line(table), kernel.transform(even(ranks(table)))],
    ]
    if 0 < crossed * (columns - crossed) <= _MOST_PRODUCTS:
        expansions.append(products)
    boosting = HistGradientBoostingClassifier if is_binary else HistGradientBoostingRegressor
    return [
        *((each, LogisticRegression(max_iter=300) if is_binary else _Ridge()) for each in expansions),
        (lambda table: np.ceil(ranks(table) * np.clip(rows // _ROWS_PER_BIN, 32, 254)), boosting(**_BOOSTING)),
    ]


class _Ridge:
    """Ridge regression with the penalty of least leave-one-out error. It is RidgeCV's fit, in a fifth of the time."""

    def fit(self, terms: Array, target: Array, sample_weight: Array | None) -> None:
        weights = np.ones(len(target)) if sample_weight is None else sample_weight
        self._centre, self._mean = (np.average(each, 0, weights) for each in (terms, target))
        terms, target = (terms - self._centre) * np.sqrt(weights)[:, None], (target - self._mean) * np.sqrt(weights)
        variances, axes = np.linalg.eigh(terms.T @ terms)
        scores, inverses = terms @ axes, 1 / (variances[:, None] + _PENALTIES)
        slopes, leverages = (
            (target @ scores)[:, None] * inverses,
            scores**2 @ inverses + weights[:, None] / sum(weights),
        )
        errors = (target[:, None] - scores @ slopes) / (1 - leverages)
        self._slopes = axes @ slopes[:, np.sum(errors**2, 0).argmin()]

    def predict(self, terms: Array) -> Array:
        return np.asarray(self._mean + (terms - self._centre) @ self._slopes)


def _standardiser(table: Array) -> Callable[[Array], Array]:
    centre, scale = table.mean(0), np.where(np.ptp(table, axis=0) > 0, table.std(0), 1)
    return lambda other: (other - centre) / scale
