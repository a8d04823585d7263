"""The functions of Z on which features are regressed, in groups that share a prior variance.

With s the winsorised columns and u their smoothed probability integral transforms, the groups are: the linear terms
sⱼ; each category's indicators; the quadratics sⱼsₖ; bands of cos(πkuⱼ)/k for each column; and bands of the smoothest
products of two or three columns' cosines or indicators. This is a truncated smoothing-spline ANOVA.

A function of a small contrast between correlated columns is very rough in each of them. So principal components with
little variance count as further columns, and the products are then taken of all the components.
"""

import itertools
import math
import threading
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression import products
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.transforms import cosines

_LEAST_COSINES = 3
_GROWTH_FROM, _GROWTH_POWER, _MOST_GROWTH = 1000, 0.35, 2  # a series estimator's size grows about as the cube root of n
# A column gets at most one cosine for this many rows, and the basis at most one product, so that a small sample is not
# interpolated.
_ROWS_PER_FUNCTION = 3
_MOST_QUADRATIC = 6  # columns up to which every quadratic is in the basis. Their number grows with the square
# Where a new group starts: by frequency for one column, and by summed squared frequencies for a product. More groups
# adapt better to a spectrum, and estimate each variance from fewer coefficients.
_BANDS, _PRODUCT_BANDS = (3, 8, 18, 40), (8, 30)
# Prior standard deviations, beside 1 for the slowest cosine. A larger one is shrunk less in the pilot fit.
_LINEAR_SCALE, _INDICATOR_SCALE, _QUADRATIC_SCALE, _PRODUCT_SCALE, _PRODUCT_INDICATOR_SCALE = 10, 3, 0.5, 2, 0.7
# Limits on the candidates for products, which bound the time to list them. A column offers `_FACTORS` functions if
# there are two columns, `_FACTORS_OF_SEVERAL` if there are more, and `_FACTORS_OF_MANY` from `_MANY_COLUMNS` on. A
# category may offer `_FURTHER_LEVELS` more, up to `_FACTORS`. Products of three are tried with up to
# `_MOST_WITH_TRIPLES` columns.
_FACTORS, _FACTORS_OF_SEVERAL, _FACTORS_OF_MANY, _MANY_COLUMNS = 14, 7, 2, 8
_FURTHER_LEVELS, _MOST_WITH_TRIPLES = 7, 5
# In choosing products, each level of a category counts as this much rougher than the next commoner one. A smaller value
# spends more of the products on categories.
_LEVEL_ROUGHNESS = 0.25
# A principal component with less variance than this gets cosines of its own. A higher threshold shares the cosines
# among more columns, so that each gets fewer.
_MINOR_VARIANCE = 0.1
_CHUNK = 2048  # observations that are made, and summed in single precision, at a time
# The largest basis that is kept in memory, in functions × observations. A larger one is made anew for each use, which
# takes about twice as long.
_MOST_KEPT = 2**25
# B is most of a regression's memory, and is quick to make. So only the latest few bases keep it.
_MOST_IN_USE = 3
_in_use: "WeakKeyDictionary[Basis, list[tuple[slice, Array]]]" = WeakKeyDictionary()
_turn = threading.Lock()


class Resolution(NamedTuple):
    """The most functions of each kind. More functions leave less bias, and the time grows with their number squared."""

    cosines_each: float
    cosines_in_all: float
    products: float
    indicators: float

    @classmethod
    def full(cls, n: int) -> "Resolution":
        growth = min(max((n / _GROWTH_FROM) ** _GROWTH_POWER, 1), _MOST_GROWTH)
        return cls(*(growth * count for count in _FULL))


_FULL = Resolution(cosines_each=38, cosines_in_all=114, products=70, indicators=60)  # up to `_GROWTH_FROM` rows


class _Plan(NamedTuple):
    """Each function is its `scale` times the product of three rows of a table, of which row 0 is all ones."""

    members: Array
    scales: Array
    groups: Array
    is_fine: Array


class Basis:
    """The centred functions B.

    Attributes
    ----------
    groups
        Each function's group. The linear terms and the indicators come first, and then the `curved_groups`.
    is_linear, is_fine
        Whether it is a linear term, and whether it is in the finer half of a series that is cut short.
    has_contrasts
        Whether Z has a principal component with little variance.
    """

    def __init__(self, z: Variable, resolution: Resolution) -> None:
        self.n, most = z.n, z.n / _ROWS_PER_FUNCTION
        minor, rotated = _principal_components(z)
        self._linear = z.numeric + minor
        smooth = [column for column in self._linear if column.levels > 2]
        each = int(
            max(_LEAST_COSINES, min(resolution.cosines_each, most, resolution.cosines_in_all / (len(smooth) or 1)))
        )
        factors = (rotated or z.numeric) + z.categorical
        self._categories = [(column, min(column.levels, int(resolution.indicators))) for column in z.categorical]
        self._smooth = [(column, min(each, column.levels - 1)) for column in smooth]
        self._factors = [(column, _factor_count(column, len(factors))) for column in factors if len(factors) > 1]
        self._plan = _plan(
            (len(z.numeric), len(minor)),
            tuple(count for _, count in self._categories),
            tuple((count, count < column.levels - 1) for column, count in self._smooth),
            tuple((count, column.categorical) for column, count in self._factors),
            int(min(most, resolution.products)),
        )
        self.groups, self.is_fine = self._plan.groups, self._plan.is_fine
        self.curved_groups = slice(bool(self._linear) + len(self._categories), None)
        self._every = np.arange(len(self), dtype=np.int64)
        self.is_linear, self.has_contrasts = self._every < len(self._linear), bool(minor)
        self._means = np.zeros(len(self), np.float32)
        sums = [chunk @ np.ones(chunk.shape[1], np.float32) for _, chunk in self.chunks()]
        self._means = (np.sum(sums, 0, float) / self.n).astype(np.float32)
        for _, chunk in _in_use.get(self, ()):
            chunk -= self._means[:, None]

    def __len__(self) -> int:
        return len(self.groups)

    def chunks(self) -> Iterable[tuple[slice, Array]]:
        """Return runs of observations, each with its part of B."""
        if kept := _in_use.get(self):
            return kept
        runs = (slice(start, min(start + _CHUNK, self.n)) for start in range(0, self.n, _CHUNK))
        chunks = ((rows, _multiply(self._table(rows), *self._plan[:2], self._means)) for rows in runs)
        if len(self) * self.n > _MOST_KEPT:
            return chunks
        with _turn:
            for older in list(_in_use)[: 1 - _MOST_IN_USE]:
                del _in_use[older]
            _in_use[self] = kept = list(chunks)
        return kept

    def gram(self) -> Array:
        """Return BBᵀ."""
        total = np.zeros((len(self), len(self)))
        for _, chunk in self.chunks():
            total += chunk @ chunk.T
        return total

    def inner(self, features: Array) -> Array:
        """Return features × Bᵀ in double precision."""
        total = np.zeros((len(features), len(self)))
        for rows, chunk in self.chunks():
            if len(features) <= products.FEW:
                total += products.inner(chunk, self._every, np.ascontiguousarray(features[:, rows], np.float32))
            else:
                total += (chunk @ features[:, rows].T).T  # BLAS is quicker with the smaller matrix on the right
        return total

    def combine(self, coefficients: Array) -> Array:
        """Return coefficients × B."""
        fitted = np.empty((len(coefficients), self.n), np.float32)
        for rows, chunk in self.chunks():
            if len(coefficients) <= products.FEW:
                fitted[:, rows] = products.combination(chunk, self._every, np.ascontiguousarray(coefficients, float))
            else:
                np.matmul(np.asarray(coefficients, np.float32), chunk, out=fitted[:, rows])
        return fitted

    def _table(self, rows: slice) -> Array:
        """Return the factors of all functions, in the order that `_plan` numbers them."""
        counted = self._categories + self._smooth + self._factors
        at = 1 + len(self._linear)
        table = np.empty((at + sum(count for _, count in counted), rows.stop - rows.start), np.float32)
        table[0] = 1
        for j, column in enumerate(self._linear, 1):
            table[j] = column.winsorised[rows]
        for j, (column, count) in enumerate(counted):
            part, at = table[at : at + count], at + count
            if not column.categorical:
                cosines(column.uniform[rows], count, part)
                continue
            part[:] = column.values[rows] == np.arange(count)[:, None]
            if j >= len(self._categories):  # a factor is standardised
                shares = column.shares[:count, None]
                part[:] = (part - shares) * (_PRODUCT_INDICATOR_SCALE / np.sqrt(shares * (1 - shares)))
        return table


@compiled("f4[:, :], i8[:, :], f4[:], f4[:]")
def _multiply(table: Array, members: Array, scales: Array, means: Array) -> Array:
    functions = np.empty((len(members), table.shape[1]), np.float32)
    for j in range(len(members)):
        a, b, c, scale, mean = table[members[j, 0]], table[members[j, 1]], table[members[j, 2]], scales[j], means[j]
        for i in range(table.shape[1]):
            functions[j, i] = scale * a[i] * b[i] * c[i]
        for i in range(table.shape[1]):  # on its own, so that it rounds as it does in a basis that is centred later
            functions[j, i] -= mean
    return functions


def _factor_count(column: Column, columns: int) -> int:
    """Return how many of the column's functions may enter products, when there are so many `columns`."""
    highest = _FACTORS if columns == 2 else _FACTORS_OF_SEVERAL if columns < _MANY_COLUMNS else _FACTORS_OF_MANY
    return min(column.levels - 1, _FACTORS, highest + _FURTHER_LEVELS * column.categorical)


def _principal_components(z: Variable) -> tuple[list[Column], list[Column]]:
    """Return the minor principal components of Z's numbers; and, if there are any, all of its components."""
    if len(z.numeric) < 2:
        return [], []
    linear = np.array([column.winsorised for column in z.numeric], float)
    variances, axes = np.linalg.eigh(linear @ linear.T / z.n)
    is_real = variances > 1e-10
    minor = np.count_nonzero(variances[is_real] < _MINOR_VARIANCE)  # they come first
    components = [Column(axis @ linear) for axis in axes.T[is_real]] if minor else []
    return components[:minor], components


_Function = tuple[Sequence[int], float, bool]  # its factors' rows in the table, its scale and whether it is fine


@lru_cache(maxsize=256)
def _plan(
    linear: tuple[int, int],
    categories: tuple[int, ...],
    smooth: tuple[tuple[int, bool], ...],
    factors: tuple[tuple[int, bool], ...],
    budget: int,
) -> _Plan:
    """List the basis functions, given how many functions each column contributes.

    `linear` counts Z's numbers and its minor components, and `categories` each category's indicators. `smooth` has each
    column's number of cosines, and whether that cuts its series short. `factors` has each column's number of functions
    for products, and whether it is a category. `budget` is the most products.
    """
    row = itertools.count(1)
    groups: list[list[_Function]] = [[([next(row)], _LINEAR_SCALE, False) for _ in range(sum(linear))]]
    groups += [[([next(row)], _INDICATOR_SCALE, False) for _ in range(count)] for count in categories]
    if linear[0] <= _MOST_QUADRATIC:
        pairs = itertools.combinations_with_replacement(range(1, 1 + linear[0]), 2)
        groups.append([(pair, _QUADRATIC_SCALE, False) for pair in pairs])
    for count, truncated in smooth:
        waves: list[_Function] = [([next(row)], 1 / k, truncated and 2 * k > count) for k in range(1, count + 1)]
        groups += [waves[low:high] for low, high in itertools.pairwise((0, *_BANDS, None))]
    first = next(row)
    groups += [
        [([first + k for k in ks], scale, fine) for ks, scale, fine in group] for group in _products(factors, budget)
    ]
    groups = [group for group in groups if group]
    members, scales, is_fine = zip(*itertools.chain(*groups), strict=True)
    return _Plan(
        np.array([[*each, 0, 0][:3] for each in members], np.int64),
        np.array(scales, np.float32),
        np.repeat(np.arange(len(groups), dtype=np.int64), list(map(len, groups))),
        np.array(is_fine),
    )


@lru_cache(maxsize=256)
def _products(shape: tuple[tuple[int, bool], ...], budget: int) -> list[list[_Function]]:
    """Return the smoothest products of two or three columns' functions, grouped by order and roughness.

    The factors' rows are counted from the first of them.
    """
    d = len(shape)
    starts = itertools.accumulate((count for count, _ in shape), initial=0)
    # A level of a category is as smooth as the slowest cosine; rarer levels come later.
    choices = [
        [(1 + k * _LEVEL_ROUGHNESS if categorical else (k + 1) ** 2, start + k) for k in range(count)]
        for start, (count, categorical) in zip(starts, shape, strict=False)
    ]
    candidates: list[tuple[float, list[int]]] = []
    for first, second in itertools.combinations(choices, 2):
        candidates += [(a + b, [i, j]) for a, i in first for b, j in second]
    # A triple that is rougher than `budget` of the pairs cannot be chosen. Each factor's roughness is at least 1.
    limit = sorted(candidates)[budget][0] if len(candidates) > budget else math.inf
    smooth = [[(a, i) for a, i in each if (a + 2) * 3 / 2 <= limit] for each in choices]
    for first, second, third in itertools.combinations(smooth, 3) if d <= _MOST_WITH_TRIPLES else ():
        candidates += [((a + b + c) * 3 / 2, [i, j, k]) for a, i in first for b, j in second for c, k in third]
    candidates.sort()
    groups: dict[tuple[int, int], list[_Function]] = {}
    for rank, (roughness, members) in enumerate(candidates[:budget]):
        band = sum(roughness > edge for edge in _PRODUCT_BANDS)
        is_fine = len(candidates) > budget and 2 * (rank + 1) > budget
        groups.setdefault((len(members), band), []).append((members, _PRODUCT_SCALE / roughness**0.5, is_fine))
    return list(groups.values())
