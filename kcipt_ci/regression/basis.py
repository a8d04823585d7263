"""The functions of Z on which features are regressed, in groups that share a prior variance."""

import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.regression.transforms import cosines, standardise

# Sizes up to 1,000 rows. Larger ones leave less bias, and cost time by their square.
_COSINES_EACH = 38
_COSINES_IN_ALL = 114
_PRODUCTS = 70
_MOST_QUADRATIC = 6  # columns up to which every quadratic is in the basis
_INDICATORS = 60
_BANDS = (3, 8, 18, 40)  # frequencies at which a column's cosines start a new group
_PRODUCT_BANDS = (8, 30)  # the same for the summed squared frequencies of a product
_FACTORS = 14  # most functions of one column that enter products
_FINE = 0.67  # functions past this share of the finest of their kind feed the misfit flag
_THIN = 0.1  # a principal component with less variance gets its own cosines
_VERY_THIN = 0.02  # with less, products of the columns cannot resolve it, so they are taken of the components


class Basis(NamedTuple):
    """Centred functions, each one's group (0 is linear), and which are at the limit of the basis' resolution.

    The last `products` of them are products of several columns' functions.
    """

    functions: Array
    groups: Array
    fine: Array
    products: int


def build(z: Variable) -> Basis:
    n, linear = z.n, z.stack(column.tame for column in z.numeric)
    growth = float(np.clip((n / 1000) ** 0.35, 1, 2))
    spreads, components = _thin_components(linear)
    thin = [component for spread, component in zip(spreads, components, strict=True) if spread < _THIN]
    smooth = [column for column in z.numeric if column.levels > 2] + thin
    each = int(max(3, min(_COSINES_EACH * growth, n / 3, _COSINES_IN_ALL * growth / max(len(smooth), 1))))
    factors = (components if min(spreads, default=1) < _VERY_THIN else z.numeric) + z.categorical

    def groups() -> Iterator[tuple[Array, Array]]:
        """Yield each group, with its functions' fineness as a share of the finest of their kind."""
        coarse = [3 * z.stack([*linear, *(component.tame for component in thin)])]
        coarse += [3 * column.indicators(min(column.levels, int(_INDICATORS * growth))) for column in z.categorical]
        if 0 < len(linear) <= _MOST_QUADRATIC:
            coarse.append(np.array([0.5 * a * b for a, b in itertools.combinations_with_replacement(linear, 2)]))
        yield from ((group, np.zeros(len(group))) for group in coarse)
        for column in smooth:
            count = min(each, column.levels - 1)
            fineness = np.arange(1, count + 1) / each * (count < column.levels - 1)
            yield from zip(
                np.split(decaying_cosines(column.unit, count), _BANDS), np.split(fineness, _BANDS), strict=True
            )

    pieces = [piece for piece in groups() if len(piece[0])]
    singles = sum(len(group) for group, _ in pieces)
    pieces += _products(factors, int(min(n / 3, _PRODUCTS * growth)))
    sizes, fine = [len(group) for group, _ in pieces], np.concatenate([fineness for _, fineness in pieces]) > _FINE
    basis = np.empty((sum(sizes), n), np.float32)
    for end in np.cumsum(sizes)[::-1]:
        group = pieces.pop()[0]  # freed one by one, so that a million rows never hold the basis twice
        basis[end - len(group) : end] = group
    basis -= basis.sum(1, keepdims=True) / n
    return Basis(basis, np.repeat(np.arange(len(sizes)), sizes), fine, len(basis) - singles)


def decaying_cosines(unit: Array, count: int) -> Array:
    """Return cos(πku)/k, which under equal prior variances makes a Brownian motion."""
    waves = cosines(unit, count)
    waves /= np.arange(1, count + 1, dtype=np.float32)[:, None]
    return waves


def _thin_components(linear: Array) -> tuple[list[float], list[Column]]:
    """Return the variances and principal components of Z's numbers, if the columns are nearly collinear."""
    if len(linear) < 2:
        return [], []
    linear = linear.astype(float)
    spreads, axes = np.linalg.eigh(linear @ linear.T / linear.shape[1])
    real = np.flatnonzero(spreads > 1e-10)
    if spreads[real].min(initial=1) >= _THIN:
        return [], []
    return spreads[real].tolist(), [Column(axes[:, j] @ linear) for j in real]


def _products(columns: list[Column], budget: int) -> Iterator[tuple[Array, Array]]:
    """Yield the smoothest products of two or three columns' functions, by order and roughness."""
    shape = tuple((min(column.levels - 1, _FACTORS), column.categorical) for column in columns)
    plan = _plan(shape, budget)
    if not plan:
        return
    tables = [
        0.7 * standardise(column.indicators(count)) if categorical else cosines(column.unit, count)
        for column, (count, categorical) in zip(columns, shape, strict=True)
    ]
    table = np.vstack(tables)
    for rows, scales, fineness in plan:
        product = table[rows[0]] * scales[:, None]
        for factor in rows[1:]:
            product *= table[factor]
        yield product, fineness


@lru_cache(maxsize=256)
def _plan(shape: tuple[tuple[int, bool], ...], budget: int) -> list[tuple[Array, Array, Array]]:
    """Return, for each group, which rows of the stacked tables to multiply, and the products' scales and fineness."""
    d = len(shape)
    starts = np.cumsum([0] + [count for count, _ in shape])
    highest = _FACTORS if d == 2 else 7 if d < 8 else 2
    # A level of a category is as smooth as the slowest cosine; rarer levels come later.
    choices = [
        [(1 + k / 4 if categorical else (k + 1) ** 2, start + k) for k in range(min(count, highest + 7 * categorical))]
        for start, (count, categorical) in zip(starts, shape, strict=False)
    ]
    candidates = sorted(
        (sum(roughness for roughness, _ in chosen) * order / 2, [row for _, row in chosen])
        for order in ((2, 3) if d <= 5 else (2,))
        for subset in itertools.combinations(choices, order)
        for chosen in itertools.product(*subset)
    )
    groups: dict[tuple[int, int], list[tuple[list[int], float, float]]] = {}
    for rank, (roughness, rows) in enumerate(candidates[:budget]):
        band = sum(roughness > edge for edge in _PRODUCT_BANDS)
        fineness = (rank + 1) / budget * (len(candidates) > budget)
        groups.setdefault((len(rows), band), []).append((rows, 2 / roughness**0.5, fineness))
    unzipped = (zip(*group, strict=True) for group in groups.values())
    return [(np.array(rows).T, np.array(scales, np.float32), np.array(fineness)) for rows, scales, fineness in unzipped]
