"""The terms of the families that have been fitted, and their inner products.

The search fits thousands of families that differ by one parent, so nearly every term, and nearly every entry of a Gram
matrix, has been computed before. Terms are kept in single precision, which halves the time of a pass over the rows.
Their inner products are summed in double precision, so that least squares is exact for the terms as they are kept.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, combinations, product
from typing import Literal, NamedTuple

import numpy as np

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.search.score.design import Design
from kcipt_ci.search.score.terms import Shape, Terms

# A design takes no further block once it would have fewer rows than this for each term.
_ROWS_PER_TERM = 5
# Products of parents' factors have at most `_DEGREES` degrees and `_MOST_PRODUCTS` terms, which bounds a fit's cost.
_DEGREES, _MOST_PRODUCTS = 4, 100
# The capacity of the pool. A full pool is emptied, and fills again.
_MOST_TERMS, _MOST_BYTES = 4096, 2**28
_DIGITS = np.array([2**40, 2**20, 1], np.int64)  # they turn the slots of a term's three factors into one key
# The rough basis has the linear terms, this many blocks of each parent's curves, and the products of the first degree.
_ROUGH_BANDS = 2

Basis = Literal["straight", "rough", "full"]  # the straight one has only the parents' own scales
_Factor = tuple[int, int]  # a parent, counted from 1, and a row of its functions. (0, 0) is the constant 1


class _Plan(NamedTuple):
    """The terms' keys are `by_parent` times the parents' first slots, plus `by_row`. `sizes` are the blocks'."""

    by_parent: Array
    by_row: Array
    sizes: Array
    most_slots: int


class Pool:
    """Builds the designs of families on n rows. A term's slot is its row in `_terms`, and in the packed `_gram`."""

    def __init__(self, n: int) -> None:
        self._n = n
        self._empty(min(_MOST_TERMS, _MOST_BYTES // (4 * n)))

    def design(self, child: Terms, parents: Sequence[Terms], basis: Basis = "full") -> Design:
        """Return the regression of the child's responses on the parents."""
        slots, gram, sizes = self.gram(child, parents, basis, len(child.responses))
        return Design(self._terms, slots[: -len(child.responses)], gram, sizes, len(parents))

    def gram(self, child: Terms, parents: Sequence[Terms], basis: Basis, responses: int) -> tuple[Array, Array, Array]:
        """Return the slots of the terms and the child's first `responses`, their Gram matrix, and the blocks' sizes."""
        plan = _plan(tuple([parent.shape for parent in parents]), self._n, basis)
        if self._count + (needed := len(child.responses) + plan.most_slots) > len(self._terms):
            self._empty(max(len(self._terms), 2 * needed))
        if child not in self._as_child:
            self._as_child[child] = self._add(child.responses)
        keys = (plan.by_parent.dot([self._first_slot(parent) for parent in parents]) + plan.by_row).tolist()
        try:
            found = list(map(self._slots.__getitem__, keys))
        except KeyError:
            found = [self._slots.get(key) or self._add_product(key) for key in keys]
        slots = np.array([*found, *self._as_child[child][:responses]], np.int64)
        return slots, _inner_products(self._terms, slots, self._gram), plan.sizes

    def _empty(self, capacity: int) -> None:
        """The arrays are new, so that a design which is still in use keeps its terms. Unused pages take no memory."""
        self._terms, self._gram = np.empty((capacity, self._n), np.float32), np.zeros(capacity * (capacity + 1) // 2)
        self._terms[0], self._count = 1, 1
        self._slots: dict[int, int] = {}
        self._as_parent: dict[Terms, int] = {}
        self._as_child: dict[Terms, range] = {}

    def _add(self, terms: Array) -> range:
        first, self._count = self._count, self._count + len(terms)
        self._terms[first : self._count] = terms
        return range(first, self._count)

    def _first_slot(self, parent: Terms) -> int:
        if parent not in self._as_parent:
            slots = self._add(np.vstack([*parent.scales, parent.factors, *parent.curves]))
            self._as_parent[parent] = slots.start
            self._slots.update((slot * int(_DIGITS[0]), slot) for slot in slots)
        return self._as_parent[parent]

    def _add_product(self, key: int) -> int:
        a, b, c = (self._terms[key // digit % _DIGITS[1]] for digit in _DIGITS)
        term = a * b * c
        self._slots[key] = self._add((term - term.sum(dtype=float) / self._n)[None]).start
        return self._slots[key]


@lru_cache(maxsize=1024)
def _plan(shapes: tuple[Shape, ...], n: int, basis: Basis) -> _Plan:
    """List the blocks: each parent's line, then the curves by band, then the products by total degree."""
    blocks: list[list[list[_Factor]]] = [
        [[(parent, row if basis == "straight" else width + row)] for row in range(width)]
        for parent, (width, _, _) in enumerate(shapes, 1)
    ]
    count = sum(map(len, blocks))
    bands, degrees = {"straight": (0, 0), "rough": (_ROUGH_BANDS, 1), "full": (None, _DEGREES)}[basis]
    for block in _curves(shapes, bands) + _products(shapes, degrees):
        if (count := count + len(block)) * _ROWS_PER_TERM > n:
            break
        blocks.append(block)
    padded = ([*term, (0, 0), (0, 0)][:3] for block in blocks for term in block)
    factors = np.fromiter(chain.from_iterable(chain.from_iterable(padded)), np.int64).reshape(-1, 3, 2)
    by_parent = _DIGITS @ (factors[..., :1] == np.arange(1, len(shapes) + 1))
    most_slots = len(factors) + sum(2 * shape.width + shape.factors + sum(shape.curves) for shape in shapes)
    return _Plan(by_parent, factors[..., 1] @ _DIGITS, np.array(list(map(len, blocks)), np.int64), most_slots)


def _curves(shapes: tuple[Shape, ...], bands: int | None) -> list[list[list[_Factor]]]:
    return [
        [[(parent, 2 * width + factors + sum(curves[:band]) + row)] for row in range(curves[band])]
        for band in range(max(len(shape.curves) for shape in shapes))[:bands]
        for parent, (width, factors, curves) in enumerate(shapes, 1)
        if band < len(curves)
    ]


def _products(shapes: tuple[Shape, ...], degrees: int) -> list[list[list[_Factor]]]:
    """A pair of parents has a block for each degree: the products of factors i and j with i + j = degree."""
    factors = [[(parent, 2 * shape.width + k) for k in range(shape.factors)] for parent, shape in enumerate(shapes, 1)]
    found: list[list[list[_Factor]]] = []
    for degree in range(degrees):
        blocks = [
            [[a[i], b[j]] for i, j in product(range(len(a)), range(len(b))) if i + j == degree]
            for a, b in combinations(factors, 2)
        ]
        if degree == 1:
            blocks += [[[a[0], b[0], c[0]]] for a, b, c in combinations(factors, 3)]
        if sum(map(len, found + blocks)) > _MOST_PRODUCTS:
            break
        found += filter(None, blocks)
    return found


@compiled("i8, i8")
def _packed(a: int, b: int) -> int:
    """Return the place of an entry of a symmetric matrix whose lower triangle is kept row after row."""
    return max(a, b) * (max(a, b) + 1) // 2 + min(a, b)


@compiled("f4[:, :], i8[:], f8[:]")
def _inner_products(terms: Array, slots: Array, known: Array) -> Array:
    """Return the Gram matrix of the terms in the `slots`. Those entries of `known` that are still 0 are filled in."""
    gram, unknown = np.empty((len(slots), len(slots))), np.empty(len(slots) + 3, np.int64)
    for j, a in enumerate(slots):
        count = 0
        for b in slots[: j + 1]:
            unknown[count] = b
            count += known[_packed(a, b)] == 0
        unknown[count : count + 3] = a
        for k in range(0, count, 4):  # four at a time, which shares the loads
            own, b, c, d, e = terms[a], unknown[k], unknown[k + 1], unknown[k + 2], unknown[k + 3]
            with_b = with_c = with_d = with_e = 0.0
            for i in range(len(own)):
                value = np.float64(own[i])
                with_b += value * terms[b, i]
                with_c += value * terms[c, i]
                with_d += value * terms[d, i]
                with_e += value * terms[e, i]
            for other, total in ((b, with_b), (c, with_c), (d, with_d), (e, with_e)):
                known[_packed(a, other)] = total
        for k in range(j + 1):
            gram[j, k] = gram[k, j] = known[_packed(a, slots[k])]
    return gram
