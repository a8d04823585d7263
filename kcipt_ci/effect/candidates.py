"""The scikit-learn models that `learners` blends."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, SplineTransformer, StandardScaler

from kcipt_ci._utils.types import Array

_PENALTIES = np.logspace(-3, 3, 13)
_KNOTS, _LANDMARKS, _TREES = 8, 120, 80  # larger values let the models fit rougher functions, but take longer
_KERNEL_SHARPNESS = 0.4  # the Gaussian kernel's γ is this divided by the number of columns


def models(features: Array, is_binary: bool) -> list[Any]:
    """Return a linear model, additive splines, a Gaussian kernel model and boosted trees, all unfitted.

    The spline and kernel models include the linear terms too.
    """
    rows, columns = features.shape
    numbers = [j for j in range(columns) if len(np.unique(features[:, j])) > 2] or [0]
    splines = make_pipeline(
        FunctionTransformer(lambda table: table[:, numbers]),
        QuantileTransformer(n_quantiles=min(_KNOTS, rows), subsample=rows),
        SplineTransformer(n_knots=_KNOTS),
    )
    kernel = make_pipeline(
        QuantileTransformer(n_quantiles=min(_KNOTS, rows), subsample=rows),
        StandardScaler(),
        Nystroem(gamma=_KERNEL_SHARPNESS / columns, n_components=min(_LANDMARKS, rows), random_state=0),
    )
    models = [
        make_pipeline(
            StandardScaler(),
            make_union("passthrough", *curves),
            LogisticRegression(max_iter=300) if is_binary else RidgeCV(_PENALTIES),
        )
        for curves in ([], [splines], [kernel])
    ]
    boosting = HistGradientBoostingClassifier if is_binary else HistGradientBoostingRegressor
    return [*models, boosting(max_iter=_TREES, max_depth=3, early_stopping=False, random_state=0)]
