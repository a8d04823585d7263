"""A canonical order for a table's rows, so that nothing computed from them depends on the order in which they came.

The order is a function of the columns' ranks and of which cells share a category. So it ignores the order of the
columns, their units, origins and signs, and the names of levels. It looks random: rows that are alike in some columns
are in no order of the others, which keeps noise that is drawn by position independent of the data.

Each level of each column gets a hash, its *colour*, and a row's colour is the sum of its cells'. Levels that their own
column cannot tell apart, such as two equally common categories or the two ends of a symmetric scale, are told apart by
the colours of their rows. This is the colour refinement of Weisfeiler and Leman.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from heapq import nlargest
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import Table

_MOST_ROUNDS = 8  # of refinement. More tell apart levels that differ only through a longer chain of shared rows
_SAME_SKEW = 1e-6  # skews that are closer than this may be equal but for rounding
# `order_by` multiplies a skew by this to get an integer seed. With a larger factor, rounding would more often change
# the seed.
_SEEDS = 10_000


def skew(ascending: Array) -> float:
    """Return how far the mean lies above the median, in half ranges. What rounding could cause counts as zero."""
    mirrored = (ascending + ascending[::-1]) / (ascending[-1] - ascending[0] or 1)
    return round(float(mirrored.mean() - mirrored[len(mirrored) // 2]), 9)


class Levels:
    """Which rows share a value in one column. The missing cells are a level of their own, the last.

    Attributes
    ----------
    level, count
        Each row's level, and the number of levels. A numeric column's levels rise with its values, or fall if it is
        skewed to the left.
    order, starts
        The rows by level, and where each level starts among them.
    skew
        The size of the skew. It is 0 for categories.
    colours
        A hash for each level, of what the column alone says of it.
    key
        Identifies the content, so that a repeated column counts once.
    tiebreak
        Identifies the values, in any order of the rows.
    """

    def __init__(self, values: Array, categorical: bool) -> None:
        values = np.asarray(values, float) + 0.0
        present = np.count_nonzero(~np.isnan(values))
        self.order = values.argsort()
        ascending = values[self.order[:present]]
        lean = 0.0 if categorical or not present else skew(ascending)
        if lean < 0:
            ascending, self.order[:present] = 0.0 - ascending[::-1], self.order[:present][::-1]
        is_first = np.zeros(len(values), bool)
        is_first[1:present] = ascending[1:] != ascending[:-1]
        is_first[:1] = is_first[present : present + 1] = True
        self.starts, self.level = np.flatnonzero(is_first), np.empty(len(values), np.int32)
        self.level[self.order] = np.cumsum(is_first) - 1
        self.count, self.skew = len(self.starts), abs(lean)

        sizes, places = np.diff(self.starts, append=len(values)), np.arange(1, self.count + 1)
        self._categorical, self._measured = categorical, (last := self.count - (present < len(values)))
        if categorical:
            places[:] = 0
        elif not lean:
            places = np.minimum(places, last + 1 - places)
        places[last:] = -1
        colours = _mix(_mix(places.astype(np.uint64)) + sizes.astype(np.uint64))
        self.colours = _mix(colours + _mix(colours.sum(keepdims=True)))

        partition = np.minimum.reduceat(self.order, self.starts)[self.level] if categorical else values
        self.key = digest(partition, bytes([categorical]))
        self.tiebreak = b"" if categorical else digest(ascending)

    @property
    def is_distinct(self) -> bool:
        """Whether no two rows share a level."""
        return self.count == len(self.level)

    def directed(self, colours: Array) -> Array:
        """Return colours that tell all mirror-image levels of a symmetric scale apart, if `colours` tell any apart."""
        if self._categorical or self.skew or (colours[: self._measured] == colours[: self._measured][::-1]).all():
            return colours
        return _mix(colours + self.places(colours).astype(np.uint64))

    def places(self, colours: Array) -> Array:
        """Number the levels. The colours decide the order of categories, and the direction of a symmetric scale."""
        if self._categorical:
            return np.asarray(colours.argsort().argsort())
        places, up = np.arange(self.count), colours[: self._measured]
        first = (up != up[::-1]).argmax()
        if not self.skew and up[first] > up[-1 - first]:
            places[: self._measured] = places[: self._measured][::-1]
        return places


def informative(columns: Iterable[Levels]) -> list[Levels]:
    """Leave out constants and repeats, as a test does."""
    return list({column.key: column for column in columns if column.count > 1}.values())


def anchor(columns: Iterable[Levels]) -> Levels | None:
    """Return the column that orders the rows alone, if there is one: the most skewed of those without ties.

    Sets of columns with the same anchor have the same order of rows, and so can share their work.
    """
    found = nlargest(2, (column for column in columns if column.is_distinct), key=attrgetter("skew"))
    skews = [column.skew for column in found] + [0.0, 0.0]
    return found[0] if skews[0] > skews[1] + _SAME_SKEW else None


def order_by(column: Levels) -> Array:
    """Return the canonical order of the rows, given their `anchor`.

    The anchor's ranks are 1 to n in every sample, so a fixed seed would give every sample the same shuffle of them. The
    seed is therefore taken from the anchor's skew.
    """
    return np.random.default_rng(int(column.skew * _SEEDS)).permutation(column.order)


class OwnOrder(NamedTuple):
    """The canonical order of the rows by Z and by one side of a test. Rows that are equal in both are of one *kind*.

    Attributes
    ----------
    kind
        Each row's kind.
    slots
        The places in the `order`, sorted by the kind of row that they hold.
    seed
        A hash of all the rows.
    """

    order: Array
    kind: Array
    slots: Array
    seed: int


def match(a: OwnOrder, b: OwnOrder) -> Array:
    """Return, for each place in a's order, the place in b's order that holds the same row, or one of its kind.

    Which of its kind's places a row takes must not depend on where it stood in the table. So the rows are listed by
    their two kinds and shuffled, and each then takes the next free place in either order. The seeds must differ.
    """
    rows = np.lexsort((a.kind, b.kind) if a.seed < b.seed else (b.kind, a.kind))[_shuffle(len(a.order))]
    in_b, found = np.empty_like(rows), np.empty_like(rows)
    in_b[b.kind[rows].argsort(kind="stable")] = b.slots
    found[a.slots] = in_b[a.kind[rows].argsort(kind="stable")]
    return found


class Strata:
    """A partial order of the rows by some columns, such as Z. Other columns break its ties.

    `order` is the canonical order of the rows if no two are alike in the first columns, and otherwise None. If they
    tell all their own levels apart, the strata are *settled*: their values come in the same order whatever the other
    columns hold, so work on them can be shared.
    """

    def __init__(self, columns: list[Levels], n: int) -> None:
        self.n, self.colours = n, _refined(columns, [column.colours for column in columns])
        kinds, self.rank = _kinds(_of_rows(columns, self.colours, n))
        self.order = self.rank.argsort()[_shuffle(n)] if len(kinds) == n else None
        self.is_settled = _count(self.colours) == sum(column.count for column in columns)

    def own_order(self, columns: list[Levels], side: list[Levels]) -> OwnOrder | None:
        """Like `order_with`. Return None if the rows have a symmetry, which only the other side might break."""
        every = columns + side
        colours = _refined(every, self._colours_with(side))
        if not self.is_settled or _count(colours) < sum(column.count for column in every):
            return None
        kinds, kind = _kinds(_of_rows(every, colours, self.n))
        order = self._in_strata(_shuffled(kind, seed := int(_mix(kinds)[kind].sum())))
        return OwnOrder(order.astype(np.int32), kind, kind[order].argsort(kind="stable").astype(np.int32), seed)

    def order_with(self, columns: list[Levels], others: list[Levels]) -> Array:
        """Return the canonical order of the rows, from the strata's own `columns` and the `others`."""
        every = columns + others
        colours = _distinct(every, self._colours_with(others))
        of_rows = _of_rows(every, colours, self.n)
        rows = _shuffled(of_rows, int(_mix(of_rows).sum()))
        if not self.is_settled:
            for j in sorted(range(len(columns)), key=lambda j: (self.colours[j].sum(), colours[j].sum())):
                rows = rows[columns[j].places(colours[j])[columns[j].level[rows]].argsort(kind="stable")]
        return self._in_strata(rows)

    def _colours_with(self, others: list[Levels]) -> list[Array]:
        return [*map(_mix, self.colours), *(column.colours for column in others)]

    def _in_strata(self, rows: Array) -> Array:
        return np.asarray(rows[self.rank[rows].argsort(kind="stable")][_shuffle(self.n)])


def _kinds(of_rows: Array) -> tuple[Array, Array]:
    kinds, kind = np.unique(of_rows, return_inverse=True)
    return kinds, kind.astype(np.min_scalar_type(len(kinds)))  # a narrow type sorts in linear time


def _shuffled(kinds: Array, seed: int) -> Array:
    """Sorting leaves equal rows side by side, so they are shuffled again, with a `seed` taken from all the cells."""
    return np.asarray(kinds.argsort(kind="stable")[np.random.default_rng(seed).permutation(len(kinds))])


def order_of(columns: list[Levels], n: int) -> Array:
    """Return a canonical order of the rows that treats all the columns alike."""
    return Strata([], n).order_with([], columns)


def sort(table: Table) -> tuple[Table, Array]:
    """Return the table with its rows in their canonical order, and where each came from.

    Categories and clusters are numbered afresh in order of appearance.
    """
    if found := anchor(map(Levels, table.values, table.categorical)):
        rows = order_by(found)
    else:
        labels = [] if table.clusters is None else [Levels(table.clusters, True)]
        columns = informative([*map(Levels, table.values, table.categorical), *labels])
        rows = order_of(columns, table.values.shape[1])
    values = np.ascontiguousarray(table.values[:, rows])
    for j in np.flatnonzero(table.categorical):
        present = ~np.isnan(values[j])
        values[j, present] = _by_appearance(values[j, present])
    clusters = None if table.clusters is None else _by_appearance(table.clusters[rows])
    return replace(table, values=values, clusters=clusters), rows


def _by_appearance(labels: Array) -> Array:
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[codes], np.int64)


def _distinct(columns: Sequence[Levels], colours: list[Array]) -> list[Array]:
    """Give every level of every column a colour of its own.

    Levels that refinement leaves alike are, but for contrived designs, exchanged by a symmetry of the table. Any choice
    between them then gives the same table. So ties are broken in one column at a time, by the present order of its
    levels, and the colours are refined again.
    """
    colours, levels = _refined(columns, colours), sum(column.count for column in columns)
    waiting = list(range(len(columns)))
    while waiting and _count(colours) < levels:
        kinds, counts = np.unique(np.concatenate(colours), return_counts=True)
        waiting = [j for j in waiting if (counts[kinds.searchsorted(colours[j])] > 1).any()] or waiting
        j = min(waiting, key=lambda j: (columns[j].count, colours[j].sum(), columns[j].tiebreak))
        waiting.remove(j)
        places = colours[j].argsort(kind="stable").argsort().astype(np.uint64) + np.uint64(len(waiting) << 32)
        colours[j] = _mix(colours[j] + _mix(places))
        colours = _refined(columns, colours)
    return colours


def _refined(columns: Sequence[Levels], colours: list[Array]) -> list[Array]:
    """Add to each level's colour those of its rows and of its whole column, for as long as that parts any levels."""
    count, levels = _count(colours), sum(column.count for column in columns)
    if count == levels:
        return colours
    copies = _copies(columns)
    for _ in range(_MOST_ROUNDS):
        of_rows = _mix(_of_rows(columns, colours, len(copies)) + copies)
        colours = [
            column.directed(_mix(own + np.add.reduceat(of_rows[column.order], column.starts)))
            for column, own in zip(columns, colours, strict=True)
        ]
        colours = [_mix(own + _mix(own.sum(keepdims=True))) for own in colours]
        before, count = count, _count(colours)
        if count in (before, levels):
            break
    return colours


def _copies(columns: Sequence[Levels]) -> Array:
    """Return how often each row occurs. If every column is balanced, nothing else tells the levels apart."""
    labels = np.zeros(len(columns[0].level), np.uint64)
    if any(column.is_distinct for column in columns):
        return labels
    for column in columns:
        labels = _mix(labels + column.level.astype(np.uint64))
    _, kind, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return np.asarray(counts[kind], np.uint64)


def _count(colours: list[Array]) -> int:
    if not colours:
        return 0
    ascending = np.sort(np.concatenate(colours))
    return 1 + int(np.count_nonzero(ascending[1:] != ascending[:-1]))


def _of_rows(columns: Sequence[Levels], colours: Sequence[Array], n: int) -> Array:
    total = np.zeros(n, np.uint64)
    for column, own in zip(columns, colours, strict=True):
        total += own[column.level]
    return total


def _mix(numbers: Array) -> Array:
    """Hash each 64-bit integer, by the SplitMix64 of Steele, Lea and Flood (2014)."""
    mixed = numbers + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))


@lru_cache(maxsize=4)
def _shuffle(n: int) -> Array:
    return np.random.default_rng(n).permutation(n)
