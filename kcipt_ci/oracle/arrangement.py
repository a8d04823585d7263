"""Put the columns of a test in a canonical order of the rows, so that as many tests as possible can share them.

Only the query's own columns play a part, and Z takes precedence. Where Z tells the rows apart, it alone orders them.
Where rows tie in Z, X and Y each get an order of their own, in which Z's values are the same. So a column is regressed
on Z once, and a test only has to `canonical.match` the two orders.
"""

from collections.abc import Callable, Hashable
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.types import Array, Memo
from kcipt_ci.data import canonical
from kcipt_ci.data.table import Table
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.columns import Column


class Arranged(NamedTuple):
    """The columns of X, Y and Z. If Y has an order of its own, X's row i is Y's row `match[i]`."""

    x: list[Column]
    y: list[Column]
    z: list[Column]
    clusters: Clusters | None
    match: Array | None = None


class Rows:
    """The `kept` rows of a table. `content` identifies each column, and `subset` those rows among all."""

    def __init__(self, table: Table, content: Callable[[int], bytes], kept: Array, subset: bytes, memo: Memo) -> None:
        self._table, self._content, self._kept, self._subset, self._memo = table, content, kept, subset, memo

    def in_time(self, query: Query, clusters: Clusters | None) -> Arranged:
        """Leave the rows in the order given."""

        def column(j: int) -> Column:
            values, kind = self._table.values[j], self._table.categorical[j]
            return self._memo("columns", self._key(j), lambda: Column(values[self._kept], kind))

        x, y, z = (list(map(column, part)) for part in query)
        return Arranged(x, y, z, clusters)

    def arrange(self, query: Query, clusters: Clusters | None, by_strata: bool, apart: bool) -> Arranged:
        """Return the columns in their canonical order. Only with `apart` may X's order differ from Y's.

        Without `by_strata`, a Z with ties in every column counts no more than X and Y do.
        """
        x, y, z = (canonical.informative(map(self._levels, part)) for part in query)

        def together(order: Array, name: Hashable) -> Arranged:
            x, y, z = (self._columns(part, order, name) for part in query)
            return Arranged(x, y, z, clusters and Clusters(clusters.codes[order]))

        if anchor := canonical.anchor(z or x + y):
            return together(self._memo("row orders", anchor.key, lambda: canonical.order_by(anchor)), anchor.key)
        if not by_strata:
            return together(canonical.order_of(z + x + y, len(self._kept)), None)
        if clusters:
            z.append(self._memo("levels", clusters.key, lambda: canonical.Levels(clusters.codes, True)))
        z.sort(key=attrgetter("key"))
        name = len(self._kept), *(column.key for column in z)
        strata = self._memo("row orders", name, lambda: canonical.Strata(z, len(self._kept)))
        if strata.order is not None:
            return together(strata.order, name)
        of_x, of_y = ((name, *sorted(column.key for column in side)) for side in (x, y))
        a = self._memo("own orders", of_x, partial(strata.own_order, z, x)) if apart else None
        b = self._memo("own orders", of_y, partial(strata.own_order, z, y)) if a else None
        # Sides that look alike given Z could not be told apart later, when one of them is chosen to be permuted.
        if a is None or b is None or a.seed == b.seed:
            return together(strata.order_with(z, x + y), None)
        return Arranged(
            self._columns(query.x, a.order, of_x),
            self._columns(query.y, b.order, of_y),
            self._columns(query.z, a.order, name),
            clusters and Clusters(clusters.codes[a.order]),
            canonical.match(a, b),
        )

    def _key(self, j: int) -> tuple[bytes, bytes]:
        return self._content(j), self._subset

    def _levels(self, j: int) -> canonical.Levels:
        values, kind = self._table.values[j], self._table.categorical[j]
        return self._memo("levels", self._key(j), lambda: canonical.Levels(values[self._kept], kind))

    def _columns(self, part: tuple[int, ...], order: Array, name: Hashable) -> list[Column]:
        """`name` identifies the order. It is None if only this query has it."""
        table, kept, memo = self._table, self._kept, self._memo

        def build(j: int) -> Column:
            if not (levels := self._levels(j)).skew:
                return Column(table.values[j, kept[order]], table.categorical[j])
            in_order = memo("sorted columns", self._key(j), lambda: Column(table.values[j, kept[levels.order]]))
            return in_order.reordered(levels.starts[levels.level[order]])

        def key(j: int) -> Hashable:
            return (self._key(j), name) if name else (digest(table.values[j, kept[order]]), table.categorical[j])

        return [memo("columns", key(j), partial(build, j)) for j in part]
