"""The distances D between rows whose sum along a permutation, Tr(PD), is to be minimised."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from kcipt_ci._utils.types import Array
from kcipt_ci.citest import kernels
from kcipt_ci.citest.options import Options
from kcipt_ci.regression.columns import Variable
from kcipt_ci.regression.gaussian_process import posterior_mean
from kcipt_ci.regression.transforms import landmarks, standardise

_LEVELS = 20  # of a categorical column, for the Gaussian process. Each adds a length scale to tune
# A user's distance has no coordinates, so each row's distances to this many rows serve as its coordinates. With more,
# the rows of a block are closer together.
_PIVOTS = 8


@dataclass(frozen=True)
class Metric:
    """A distance between rows.

    Attributes
    ----------
    among
        Takes a matrix of row numbers, and gives the matrix of distances among the rows on each of its lines.
    points
        Coordinates in which near rows are near under `among`.
    codes
        Categories that a permutation should not cross.
    """

    among: Callable[[Array], Array]
    points: Array
    codes: Array


def targets_of(x: Variable, y: Variable, options: Options) -> list[Variable]:
    """Return the variables, beyond Z, on which the distance depends. Y is the permuted side."""
    return [y] if options.distance == "regression" else [x, y] if options.distance == "joint_regression" else []


def metric(z: Variable, kernel: kernels.Kernel, targets: list[Variable], options: Options) -> Metric:
    """Return the distance that the options ask for. `kernel` is the one on Z."""
    distance, nothing = options.distance, np.empty((0, z.n))
    if not z or distance == "random":
        return Metric(_each(lambda rows: np.zeros((len(rows), len(rows)))), nothing, nothing)
    if distance == "rkhs":
        return Metric(kernel.distances, kernel.points.T, kernel.codes)
    if callable(distance):
        raw = z.stack(column.values for column in z.columns).T
        pivots = kernels.call("distance", distance, raw[landmarks(z.n, _PIVOTS)], raw)
        return Metric(_each(lambda rows: kernels.call("distance", distance, raw[rows], raw[rows])), pivots, nothing)
    fit = posterior_mean(_design(z), np.vstack([_design(target) for target in targets]))
    return Metric(_each(lambda rows: scipy.spatial.distance.cdist(fit[:, rows].T, fit[:, rows].T)), fit, kernel.codes)


def _each(among: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda blocks: np.array([among(rows) for rows in blocks])


def _design(variable: Variable) -> Array:
    inputs = [column.standardised() for column in variable.numeric]
    for column in variable.categorical:
        inputs.extend(standardise(column.indicators(min(column.levels, _LEVELS))))
    return variable.stack(inputs).astype(float)
