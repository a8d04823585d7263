"""The functions of Z on which features are regressed, in groups that share a prior variance.

With s the winsorised columns and u their smoothed probability integral transforms, the groups are: the linear terms
sⱼ; each category's indicators; the quadratics sⱼsₖ; bands of cos(πkuⱼ)/k for each column; and bands of the smoothest
products of two or three columns' cosines or indicators. This is a truncated smoothing-spline ANOVA.

A function of a small contrast between correlated columns is very rough in each of them. So principal components with
little variance count as further columns.
"""

import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.columns import FEW_LEVELS, Column, Variable
from kcipt_ci.regression.transforms import cosines, standardise

# Sizes up to `_GROWTH_FROM` observations. Larger ones leave less bias, and cost time by their square.
_COSINES_EACH, _LEAST_COSINES, _COSINES_IN_ALL = 38, 3, 114
_PRODUCTS = 70
_INDICATORS = 60
_GROWTH_FROM, _GROWTH_POWER, _MOST_GROWTH = 1000, 0.35, 2  # a series estimator's size grows about as the cube root of n
_ROWS_PER_FUNCTION = 3  # of one column's cosines, and of the products, so that a small sample is not interpolated
_MOST_QUADRATIC = 6  # columns up to which every quadratic is in the basis. Their number grows with the square
# Where a new group starts: by frequency for one column, and by summed squared frequencies for a product. More groups
# adapt better to a spectrum, and estimate each variance from fewer coefficients.
_BANDS, _PRODUCT_BANDS = (3, 8, 18, 40), (8, 30)
# Prior standard deviations, beside 1 for the slowest cosine. A larger one is shrunk less in the pilot fit.
_LINEAR_SCALE, _QUADRATIC_SCALE, _PRODUCT_SCALE, _PRODUCT_INDICATOR_SCALE = 3, 0.5, 2, 0.7
# Limits on the candidates for products, which bound the time to list them: a column's functions when there are two
# columns, several, or `_MANY_COLUMNS`; the further levels of a category; and the columns up to which triples count.
_FACTORS, _FACTORS_OF_SEVERAL, _FACTORS_OF_MANY, _MANY_COLUMNS = 14, 7, 2, 8
_FURTHER_LEVELS, _MOST_WITH_TRIPLES = 7, 5
_LEVEL_ROUGHNESS = 0.25  # added for each rarer level. Less spends more of the products on categories
_FINE = 0.67  # functions past this share of the finest of their kind feed the misfit flag. Lower raises it more often
_MINOR_VARIANCE = 0.1  # a principal component with less gets its own cosines. Higher variances the cosines more thinly
_ROTATING_VARIANCE = 0.02  # with less, products of the columns cannot resolve it, so they are taken of the components


class Basis(NamedTuple):
    """Centred functions, each one's group (0 is linear), and which are at the limit of the basis' resolution.

    The last `products` of them are products of several columns' functions.
    """

    functions: Array
    groups: Array
    fine: Array
    products: int


def build(z: Variable) -> Basis:
    n, linear = z.n, z.stack(column.winsorised for column in z.numeric)
    growth = float(np.clip((n / _GROWTH_FROM) ** _GROWTH_POWER, 1, _MOST_GROWTH))
    variances, components = _principal_components(linear)
    minor = [component for variance, component in zip(variances, components, strict=True) if variance < _MINOR_VARIANCE]
    smooth = [column for column in z.numeric if column.levels > 2] + minor
    most = n / _ROWS_PER_FUNCTION
    each = int(max(_LEAST_COSINES, min(_COSINES_EACH * growth, most, _COSINES_IN_ALL * growth / max(len(smooth), 1))))
    factors = (components if min(variances, default=1) < _ROTATING_VARIANCE else z.numeric) + z.categorical

    def groups() -> Iterator[tuple[Array, Array]]:
        """Yield each group, with its functions' fineness as a share of the finest of their kind."""
        coarse = [_LINEAR_SCALE * z.stack([*linear, *(component.winsorised for component in minor)])]
        coarse += [
            _LINEAR_SCALE * column.indicators(min(column.levels, int(_INDICATORS * growth))) for column in z.categorical
        ]
        if 0 < len(linear) <= _MOST_QUADRATIC:
            pairs = itertools.combinations_with_replacement(linear, 2)
            coarse.append(np.array([_QUADRATIC_SCALE * a * b for a, b in pairs]))
        yield from ((group, np.zeros(len(group))) for group in coarse)
        for column in smooth:
            count = min(each, column.levels - 1)
            fineness = np.arange(1, count + 1) / each * (count < column.levels - 1)
            yield from zip(
                np.split(decaying_cosines(column.uniform, count), _BANDS), np.split(fineness, _BANDS), strict=True
            )

    pieces = [piece for piece in groups() if len(piece[0])]
    singles = sum(len(group) for group, _ in pieces)
    pieces += _products(factors, int(min(most, _PRODUCTS * growth)))
    sizes, fine = [len(group) for group, _ in pieces], np.concatenate([fineness for _, fineness in pieces]) > _FINE
    basis = np.empty((sum(sizes), n), np.float32)
    for end in np.cumsum(sizes)[::-1]:
        group = pieces.pop()[0]  # freed one by one, so that a million observations never hold the basis twice
        basis[end - len(group) : end] = group
    basis -= basis.sum(1, keepdims=True) / n
    return Basis(basis, np.repeat(np.arange(len(sizes)), sizes), fine, len(basis) - singles)


def decaying_cosines(uniform: Array, count: int) -> Array:
    """Return cos(πku)/k, which under equal prior variances makes a Brownian motion."""
    waves = cosines(uniform, count)
    waves /= np.arange(1, count + 1, dtype=np.float32)[:, None]
    return waves


def contrasts(z: Variable) -> Array:
    """Return the principal components of the columns' normal scores that have little variance, as unit vectors.

    Normal scores show the contrasts of skewed columns too, which on their own scale a few large rows would hide.
    """
    scores = z.stack(column.scores for column in z.numeric if column.levels > FEW_LEVELS)
    if len(scores) < 2:
        return scores[:0]
    variances, axes = np.linalg.eigh((scores @ scores.T).astype(float) / z.n)
    minor = (variances > 1e-5) & (variances < _MINOR_VARIANCE)
    return np.asarray((axes[:, minor] / np.sqrt(z.n * variances[minor])).T.astype(np.float32) @ scores)


def _principal_components(linear: Array) -> tuple[list[float], list[Column]]:
    """Return the variances and principal components of Z's numbers, if the columns are nearly collinear."""
    if len(linear) < 2:
        return [], []
    linear = linear.astype(float)
    variances, axes = np.linalg.eigh(linear @ linear.T / linear.shape[1])
    real = np.flatnonzero(variances > 1e-10)
    if variances[real].min(initial=1) >= _MINOR_VARIANCE:
        return [], []
    return variances[real].tolist(), [Column(axes[:, j] @ linear) for j in real]


def _products(columns: list[Column], budget: int) -> Iterator[tuple[Array, Array]]:
    """Yield the smoothest products of two or three columns' functions, by order and roughness."""
    shape = tuple((min(column.levels - 1, _FACTORS), column.categorical) for column in columns)
    plan = _plan(shape, budget)
    if not plan:
        return
    tables = [
        _PRODUCT_INDICATOR_SCALE * standardise(column.indicators(count))
        if categorical
        else cosines(column.uniform, count)
        for column, (count, categorical) in zip(columns, shape, strict=True)
    ]
    table = np.vstack(tables)
    for members, scales, fineness in plan:
        product = table[members[0]] * scales[:, None]
        for factor in members[1:]:
            product *= table[factor]
        yield product, fineness


@lru_cache(maxsize=256)
def _plan(shape: tuple[tuple[int, bool], ...], budget: int) -> list[tuple[Array, Array, Array]]:
    """Return, for each group, which of the stacked functions to multiply, and the products' scales and fineness."""
    d = len(shape)
    starts = np.cumsum([0] + [count for count, _ in shape])
    highest = _FACTORS if d == 2 else _FACTORS_OF_SEVERAL if d < _MANY_COLUMNS else _FACTORS_OF_MANY
    # A level of a category is as smooth as the slowest cosine; rarer levels come later.
    choices = [
        [
            (1 + k * _LEVEL_ROUGHNESS if categorical else (k + 1) ** 2, start + k)
            for k in range(min(count, highest + _FURTHER_LEVELS * categorical))
        ]
        for start, (count, categorical) in zip(starts, shape, strict=False)
    ]
    candidates = sorted(
        (sum(roughness for roughness, _ in chosen) * order / 2, [member for _, member in chosen])
        for order in ((2, 3) if d <= _MOST_WITH_TRIPLES else (2,))
        for subset in itertools.combinations(choices, order)
        for chosen in itertools.product(*subset)
    )
    groups: dict[tuple[int, int], list[tuple[list[int], float, float]]] = {}
    for rank, (roughness, members) in enumerate(candidates[:budget]):
        band = sum(roughness > edge for edge in _PRODUCT_BANDS)
        fineness = (rank + 1) / budget * (len(candidates) > budget)
        groups.setdefault((len(members), band), []).append((members, _PRODUCT_SCALE / roughness**0.5, fineness))
    unzipped = (zip(*group, strict=True) for group in groups.values())
    return [
        (np.array(members).T, np.array(scales, np.float32), np.array(fineness))
        for members, scales, fineness in unzipped
    ]
