"""The table of edges, which is the form of a graph outside a search: `source`, `target`, `kind` and `lag`."""

import math
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import networkx as nx
import pandas as pd

from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.marks import ARROW, TAIL, Mark, marks_of

COLUMNS = ["source", "target", "kind", "lag"]
KINDS = frozenset(f"{left}-{right}" for left in "-<o" for right in "->o")
NAME_COLUMNS = ("source", "target", "x", "y")  # in any table of a result
PROBABILITY = "direction_probability"  # that the source is the cause
HIDDEN = "hidden_cause_probability"  # that neither end is the cause; only if the search weighs hidden causes
PROBABILITIES = (PROBABILITY, HIDDEN)
_EVEN = 0.01  # an open edge has no leaning if the probabilities of its two directions differ by at most this

Edge = tuple[Hashable, Hashable, str, int]
Key = frozenset[tuple[Hashable, int]]


def rows(edges: pd.DataFrame) -> Iterator[Edge]:
    return zip(*(edges[column].tolist() for column in COLUMNS), strict=True)


def marks(edge: Edge) -> dict[tuple[Hashable, int], Mark]:
    """Return the mark at each end, which is a name and a lag. It is the same whichever way the edge is written."""
    source, target, kind, lag = edge
    return dict(zip(((source, lag), (target, 0)), marks_of(kind), strict=True))


def mirrored(kind: str) -> str:
    """Return the kind as it is written from the other end."""
    return kind[::-1].translate(str.maketrans("<>", "><"))


def key(edge: Edge) -> Key:
    """Return the edge's two ends, which identify it whatever its marks and its position in the table."""
    return frozenset(marks(edge))


class Direction(NamedTuple):
    """The way that an arrow points, or that an open edge leans, and the probability of that way, which may be NaN.

    An open edge has equal marks at its ends, and leans in its likelier direction if it has one. `way` is 1 from the
    source to the target, −1 the other way, and 0 for neither.
    """

    way: int
    probability: float
    is_open: bool

    @property
    def leans(self) -> bool:
        return self.is_open and bool(self.way)

    @property
    def precedence(self) -> tuple[bool, float]:
        """Sorts arrows first, then leanings from the most confident down, and then the rest."""
        return self.is_open, -self.probability if self.leans else 0.0


def direction(row: Mapping[Any, Any]) -> Direction:
    """Read a row of the edges or of their evidence."""
    chance = math.nan if pd.isna(row.get(PROBABILITY)) else float(row[PROBABILITY])
    (first, second), reverse = marks_of(row["kind"]), reverse_probability(row)
    if first is not second:
        way = 1 if first is TAIL or second is ARROW else -1
    elif first is ARROW:
        way = 0
    else:
        way = (chance > reverse + _EVEN) - (chance < reverse - _EVEN)
    return Direction(way, reverse if way < 0 else chance, first is second)


def reverse_probability(row: Mapping[Any, Any]) -> float:
    """Return the probability that the target is the cause, or NaN."""
    if pd.isna(row.get(PROBABILITY)):
        return math.nan
    return max(1 - float(row[PROBABILITY]) - (0 if pd.isna(row.get(HIDDEN)) else float(row[HIDDEN])), 0.0)


def frame(cells: Sequence[Sequence[Any]], columns: Sequence[str], index: Any = None) -> pd.DataFrame:
    """Return a table whose names stay as they are. In a mixed column, pandas would turn None into NaN or 1 into 1.0."""
    table = pd.DataFrame(cells, index, list(columns))
    for j, column in enumerate(columns):
        if column in NAME_COLUMNS:
            names = [row[j] for row in cells]
            if table[column].hasnans or len(set(map(type, names))) > 1:
                table[column] = pd.Series(names, table.index, object)
    return table


def fault(edges: pd.DataFrame, names: Collection[Hashable], lags: Collection[int]) -> str | None:
    """Say why these are not the edges of a graph on the `names`, if they are not. `cycle` looks for cycles."""
    known, seen = set(names), set[Key]()
    for edge in rows(edges):
        source, target, kind, lag = edge
        if unknown := [name for name in (source, target) if name not in known]:
            return f"its edges name {listing(unknown)}, which its nodes lack"
        if kind not in KINDS:
            return f"{kind!r} is no kind of edge"
        text = f"the edge {source!r} {kind} {target!r}"
        if lag not in (0, *lags):
            return f"{text} has lag {lag}, which was not searched"
        if len(key(edge)) == 1:
            return f"{text} joins a variable to itself"
        if key(edge) in seen:
            return f"{text} is listed twice"
        seen.add(key(edge))
    return None


def cycle(edges: pd.DataFrame) -> str | None:
    """Name the variables of a directed cycle, if there is one."""
    arcs = nx.DiGraph()
    for edge in rows(edges):
        ends = {mark: end for end, mark in marks(edge).items()}
        if ends.keys() == {TAIL, ARROW}:
            arcs.add_edge(ends[TAIL], ends[ARROW])
    if nx.is_directed_acyclic_graph(arcs):
        return None
    return f"its arrows form a cycle through {listing(name for (name, _), _ in nx.find_cycle(arcs))}"
