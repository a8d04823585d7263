"""The nodes of a search, and the table columns behind each."""

import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.validation import as_list, listing, position
from kcipt_ci.data.table import Table

Pair = tuple[int, int]
Arc = tuple[int, int]  # a cause, and its effect

ROW_NUMBER = "(row)"  # the name of CD-NOD's default context


def pair(a: int, b: int) -> Pair:
    return (a, b) if a < b else (b, a)


def name_order(name: Hashable) -> tuple[Any, ...]:
    return (0, name) if isinstance(name, Real) and not math.isnan(name) else (1, str(name))


@dataclass(frozen=True)
class Nodes:
    """Variables at lags 0 to `max_lag`. Variable v at lag k is node k · len(names) + v.

    Variables are ordered by their content, so that nothing a search does can depend on the order of the columns.
    `members` are their columns in a table of `width` columns, which a lagged table repeats for lag 0, for each of
    `lags` and for each `spare` lag. Tests may condition on a spare lag, but no link starts there. The `skipped` lags
    are not searched. Links at the `older` lags are sought so that tests can condition on them, and are not reported.
    `nuisance` are further columns, of no node, on which every test conditions. `baselines` pairs a variable's column
    with another such column, on which only that variable's tests condition.
    """

    names: tuple[Hashable, ...]
    members: tuple[tuple[int, ...], ...]
    width: int
    max_lag: int
    skipped: frozenset[int] = frozenset()
    spare: tuple[int, ...] = ()
    nuisance: tuple[int, ...] = ()
    older: frozenset[int] = frozenset()
    baselines: tuple[tuple[int, int], ...] = ()

    @classmethod
    def from_table(cls, table: Table, groups: Mapping[Hashable, Any] | None, max_lag: int) -> "Nodes":
        if not isinstance(groups, Mapping | None):
            raise TypeError(f"groups must map each group's name to its columns; got {groups!r}.")
        members: dict[Hashable, list[int]] = {}
        single = dict(enumerate(table.names))
        for name, columns in (groups or {}).items():
            members[name] = [position(table.names, column, "groups") for column in as_list(columns)]
            if not members[name]:
                raise ValueError(f"groups: {name!r} has no columns.")
            for j in members[name]:
                if j not in single:
                    raise ValueError(f"groups: column {table.names[j]!r} is listed twice. Put it in one group.")
                del single[j]
        for j, name in single.items():
            if members.setdefault(name, [j]) != [j]:
                raise ValueError(f"groups: {name!r} is also the name of a column outside the group. Rename the group.")
        content = {name: sorted(digest(table.values[j]) for j in columns) for name, columns in members.items()}
        names = sorted(members, key=lambda name: (content[name], name_order(name)))
        return cls(tuple(names), tuple(tuple(members[name]) for name in names), len(table.names), max_lag)

    def __len__(self) -> int:
        return len(self.names) * (self.max_lag + 1)

    @cached_property
    def lags(self) -> tuple[int, ...]:
        """The lags, from 1 up, at which links are sought."""
        return tuple(lag for lag in range(1, self.max_lag + 1) if lag not in self.skipped)

    @cached_property
    def reported(self) -> tuple[int, ...]:
        """The lags that the user asked for."""
        return tuple(lag for lag in self.lags if lag not in self.older)

    def held(self, *nodes: int) -> tuple[int, ...]:
        """Return the columns of no node on which a test of these nodes, or given them, conditions."""
        own = {j for node in nodes for j in self.members[self.variable(node)]} if self.baselines else ()
        return (*self.nuisance, *(baseline for j, baseline in self.baselines if j in own))

    def testable(self, blank: Collection[int]) -> list[int]:
        """Return the variables that have a column which is not `blank`."""
        return [variable for variable, members in enumerate(self.members) if set(members).difference(blank)]

    def has_columns(self, node: int) -> bool:
        return self.lag(node) not in self.skipped

    def find(self, name: Any, argument: str) -> int:
        """Return the variable with this name. An integer is never a position, as the order is not the table's."""
        if isinstance(name, Integral) and name not in self.names:
            raise ValueError(f"{argument}: there is no column named {name!r}. The columns are {listing(self.names)}.")
        return position(self.names, name, argument)

    def at(self, variable: int, lag: int) -> int:
        return lag * len(self.names) + variable

    def variable(self, node: int) -> int:
        return node % len(self.names)

    def lag(self, node: int) -> int:
        return node // len(self.names)

    def name(self, node: int) -> Hashable:
        return self.names[self.variable(node)]

    def label(self, node: int) -> Hashable:
        """Return the node as users see it: a name, or (name, lag) in a time series."""
        return (self.name(node), self.lag(node)) if self.max_lag else self.name(node)

    def labels(self, nodes: Iterable[int]) -> tuple[Hashable, ...]:
        """Return the labels of a conditioning set, by name."""
        return tuple(map(self.label, sorted(nodes, key=lambda node: (name_order(self.name(node)), node))))

    def columns(self, *nodes: int) -> list[int]:
        block = (0, *self.lags, *(lag for lag in self.spare if lag not in self.older)).index
        return [block(self.lag(node)) * self.width + j for node in nodes for j in self.members[self.variable(node)]]

    def latest(self, a: int, b: int) -> tuple[int, int]:
        """Shift two nodes in time so that the later one is in the present."""
        shift = min(a, b) // len(self.names) * len(self.names)
        return a - shift, b - shift

    def copies(self, ends: tuple[int, int]) -> Iterator[tuple[int, int]]:
        """Yield two nodes at every shift into the past that fits the window."""
        a, b = ends
        return ((a + shift, b + shift) for shift in range(0, len(self) - max(a, b), len(self.names)))

    def neighbours(self, links: Iterable[Pair]) -> dict[int, set[int]]:
        around: dict[int, set[int]] = {node: set() for node in range(len(self))}
        for a, b in links:
            around[a].add(b)
            around[b].add(a)
        return around

    def in_reading_order(self, link: Pair) -> list[int]:
        """Put the earlier node first, and otherwise go by name."""
        return sorted(link, key=self._reading_keys.__getitem__)

    @cached_property
    def _reading_keys(self) -> list[tuple[Any, ...]]:
        lags = range(max([self.max_lag, *self.spare]) + 1)
        return [(-lag, name_order(name)) for lag in lags for name in self.names]

    def in_table_order(self) -> tuple[Hashable, ...]:
        return tuple(self.names[v] for v in sorted(range(len(self.names)), key=lambda v: min(self.members[v])))

    def names_in(self, links: Iterable[Iterable[int]]) -> list[Hashable]:
        """Return the variables at the ends of the links, by name."""
        return sorted({self.name(node) for link in links for node in link}, key=name_order)

    def describe(self, link: Pair) -> str:
        a, b = self.in_reading_order(link)
        return f"{self.name(a)!r}–{self.name(b)!r}" + (f" at lag {self.lag(a)}" if self.lag(a) else "")
