"""Recognise a column that is a function of Z, exactly or nearly.

What a regression leaves of such a column is rounding and approximation error. That is itself a function of Z, so it
would pass for a dependence on anything else that Z determines.
"""

import itertools
import math

import numpy as np
import scipy

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import FEW_LEVELS
from kcipt_ci.regression import cells
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.transforms import bulk, landmarks, rms

# Shares of a column's standard deviation. A residual below `EXACT` is what single precision leaves of an exact fit.
# The regression winsorises and shrinks, so it can leave up to `_MAYBE_EXACT` of an exact polynomial. Below that share
# the column is checked for being one, and a higher limit costs time.
EXACT, _MAYBE_EXACT = 3e-4, 0.3
_MOST_WITH_PRODUCTS = 12  # columns of Z up to which products are tried. The time grows with their sixth power
_ROWS_PER_TERM = 8  # an exact fit needs one row for each term; the other rows guard against ties
_CHECKED_ROWS, _BANDED_ROWS = 20_000, 2000  # they bound the time
# The linear programme of `_is_banded` runs only if the regression leaves under `_MAYBE_BANDED` of the column's standard
# deviation, and ordering the rows by their fit puts at most the share `_MOST_MISPLACED` in the wrong level. Higher
# limits cost time.
_MAYBE_BANDED, _MOST_MISPLACED = 0.65, 0.1
# A column is nearly determined if its regression leaves less than this share of its standard deviation. A regression
# rounds off the jumps of a discrete column, and so leaves more of it. With higher shares a search keeps the edges of
# rougher functions, but also false edges of columns that merely have little noise.
_NEARLY, _NEARLY_IF_DISCRETE = 0.1, 0.25
_ROWS_PER_LEVEL = 4  # a numeric column with this many rows per value may be an id. Duplicated rows give fewer
# A column counts as a lookup only if the chance of its being constant in its cells by luck is below exp(−`_SURPRISE`).
_SURPRISE = 15
# Local polynomials: their degrees by the number of columns, the neighbours for each term, and the rows predicted. More
# of any is more exact, and slower.
_DEGREES, _NEIGHBOURS_PER_TERM, _PREDICTED_ROWS = {1: (3,), 2: (2, 3), 3: (2, 3), 4: (2, 3), 5: (2,), 6: (2,)}, 2, 48
_CATEGORY_SCALE = 1e3  # in standard deviations, so that neighbours share their categories


def is_determined(column: Column, residual: Array, z: Variable) -> bool:
    """Return whether Z determines the column, given what its regression left."""
    size = rms(residual)
    if size < EXACT or (size < _MAYBE_EXACT and _is_polynomial(column, z)):
        return True
    return column.levels <= FEW_LEVELS and size < _MAYBE_BANDED and _is_banded(column, residual, z)


def is_nearly_determined(column: Column, left: float) -> bool:
    """`left` is the share of the column's standard deviation that its regression leaves."""
    return left < (_NEARLY_IF_DISCRETE if cells.is_discrete(column) else _NEARLY)


class Lookups:
    """Finds the columns that are constant wherever Z's heavily tied columns are, or on ranges of one of Z's numbers.

    An example of the first is a person's sex given their id, which has too many levels for the regression. The second
    is a threshold or a rounding, whose jumps the regression blurs. If the column were independent of Z, each further
    row of a cell or a range would match with a chance of Σ p², where p are the shares of the column's levels. The rows
    of one cluster count once.
    """

    def __init__(self, z: Variable, clusters: Clusters | None) -> None:
        tied = [each.level for each in z.columns if each.categorical or each.levels * _ROWS_PER_LEVEL <= z.n]
        self._numbers, self._cells = z.numeric, []
        for cell in tied + ([cells.codes(tied, z.n)] if len(tied) > 1 else []):
            count = int(cell.max()) + 1
            units = len(np.unique(clusters.codes * count + cell)) if clusters else z.n
            self._cells += [(cell, count, units - count)] * (units >= 2 * count)

    def __contains__(self, column: Column) -> bool:
        surprise = -math.log(column.shares @ column.shares)
        for each in self._numbers:
            if (each.levels - column.levels) * surprise > _SURPRISE:
                changes = np.count_nonzero(np.diff(column.level[each.order]))
                if changes == column.levels - 1 and cells.is_constant(column.level, each.level):
                    return True
        return any(
            column.levels <= count and repeats * surprise > _SURPRISE and cells.is_constant(column.level, cell)
            for cell, count, repeats in self._cells
        )


def local_error(column: Column, residual: Array, z: Variable) -> float:
    """Return the typical error of predicting a row from its neighbours alone, over the regression's typical residual.

    Noise makes this about 2, since a local polynomial has few rows. It is far below 1 if the residual is itself a
    function of Z, whatever the function: medians pass over the few rows beside a kink or a jump. It is infinite where
    that cannot be told.
    """
    degrees = _DEGREES.get(len(z.numeric))
    if not degrees or column.levels <= FEW_LEVELS:
        return math.inf
    # Each distinct value counts once, so that a floor at which the column often sits does not pass for a function.
    rows = np.unique(column.level, return_index=True)[1][landmarks(column.levels, _PREDICTED_ROWS)]
    points = z.stack(
        [*(each.standardised() for each in z.numeric), *(_CATEGORY_SCALE * c.values for c in z.categorical)]
    ).T
    tree, target, errors = scipy.spatial.KDTree(points), column.standardised(), [math.inf]
    for degree in degrees:
        terms = [
            list(t)
            for k in range(degree + 1)
            for t in itertools.combinations_with_replacement(range(len(z.numeric)), k)
        ]
        if _ROWS_PER_TERM * len(terms) <= z.n:
            distances, near = tree.query(points[rows], _NEIGHBOURS_PER_TERM * len(terms) + 1)
            if np.median(distances[:, 1]) == 0:  # rows are duplicated, and a duplicate would predict even the noise
                break
            near = near[:, 1:]
            offsets = (points[near] - points[rows, None]) / (distances[:, -1:, None] + 1e-30)
            design = np.stack([offsets[..., term].prod(-1) for term in terms], -1)
            gram = design.transpose(0, 2, 1) @ design + 1e-10 * np.eye(len(terms))
            centred = (target[near] - target[near[:, :1]])[..., None]
            predicted = np.linalg.solve(gram, design.transpose(0, 2, 1) @ centred)[:, 0, 0] + target[near[:, 0]]
            errors.append(_on_target_scales(column, target, rows, predicted))
    return min(errors) / (float(np.median(np.abs(residual[rows]))) or 1e-30)


def _on_target_scales(column: Column, values: Array, rows: Array, predicted: Array) -> float:
    """Return the median error of `predicted`, on whichever of the regression's two scales it is larger."""
    order = values.argsort()
    return max(
        float(np.median(np.abs(np.interp(predicted, values[order], scale[order]) - scale[rows])))
        for scale in (column.winsorised, column.scores)
    )


def _is_polynomial(column: Column, z: Variable) -> bool:
    """Return whether the column is linear or quadratic in Z, as sums, differences, products and many maps are."""
    target, linear = column.standardised(), z.stack(each.standardised() for each in z.numeric)
    pairs = list(itertools.combinations_with_replacement(range(len(linear)), 2))
    if len(linear) > _MOST_WITH_PRODUCTS or 1 + len(linear) + len(pairs) > z.n // 2:
        pairs = []

    def design(rows: Array) -> Array:
        part = linear[:, rows]
        return np.array([np.ones(len(rows)), *part, *(part[i] * part[j] for i, j in pairs)]).T

    terms = 1 + len(linear) + len(pairs)
    few, many = landmarks(z.n, _ROWS_PER_TERM * terms), landmarks(z.n, _CHECKED_ROWS)
    weights = np.linalg.lstsq(design(few), target[few], rcond=None)[0]
    # One wild row can inflate the standard deviation until ordinary noise looks like none, so the bulk sets the scale.
    scale = min(np.ptp(bulk(target[column.order])) or 1, 1)
    return terms <= z.n // 2 and bool(np.std(target[many] - design(many) @ weights) < EXACT * scale)


def _is_banded(column: Column, residual: Array, z: Variable) -> bool:
    """Return whether the levels are the bands of a linear score of Z, whose oblique jumps the regression blurs.

    That asks for w and cuts c with wᵀz ≥ c[l − 1] + 1 and wᵀz ≤ c[l] − 1 in each row of level l: a linear programme.
    """
    rows, scales = (
        landmarks(z.n, _BANDED_ROWS),
        [each for each in z.columns if each.levels == 2 or not each.categorical],
    )
    level, cuts = column.level[rows], np.eye(column.levels - 1)
    by_fit = level[(column.winsorised - residual)[rows].argsort()]
    too_few = len(rows) - np.bincount(level).max() < _ROWS_PER_TERM * (len(scales) + len(cuts))  # chance would do it
    if too_few or np.mean(by_fit != np.sort(level)) > _MOST_MISPLACED:
        return False
    points, above, below = z.stack(each.standardised() for each in scales).T[rows], level > 0, level < len(cuts)
    bounds = np.block([[-points[above], cuts[level[above] - 1]], [points[below], -cuts[level[below]]]])
    found = scipy.optimize.linprog(np.zeros(bounds.shape[1]), bounds, -np.ones(len(bounds)), bounds=(None, None))
    return bool(found.success)
