"""A table of edges against a known graph."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Set
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from kcipt_ci.graph.marks import ARROW, CIRCLE, TAIL, Mark, marks_of
from kcipt_ci.graph.nodes import name_order

Link = tuple[Hashable, Hashable, int]
Links = dict[Link, tuple[Mark, Mark]]
Head = tuple[Link, int]  # an arrowhead: at the link's source (0) or its target (1)


class _Adjacencies(NamedTuple):
    precision: float
    recall: float
    f1: float
    shd: int


class Comparison(_Adjacencies):
    """A tuple of the adjacencies' precision, recall and F1, and the count of edges missing, extra or marked otherwise.

    Attributes
    ----------
    arrow_precision, arrow_recall
        The share of the drawn arrowheads that the truth has, and of the truth's that are drawn.
    class_shd
        As `shd`, but against the truth's equivalence class: 0 for its CPDAG or PAG, and for each DAG in it.
    """

    arrow_precision: float
    arrow_recall: float
    class_shd: int

    def __repr__(self) -> str:
        return f"Comparison({', '.join(f'{name}={value!r}' for name, value in (self._asdict() | vars(self)).items())})"


def compare(
    edges: pd.DataFrame, known: pd.DataFrame, lagged: bool, pattern: Callable[[Links], Links], target: Hashable | None
) -> Comparison:
    """Score the `edges` against the `known` ones. With a `target`, only the edges at it count.

    `pattern` is a function that returns a DAG's equivalence class.
    """
    summary = lagged and "lag" not in known
    found, whole = _links(edges, summary), _links(known, summary)
    true = {link: ends for link, ends in whole.items() if target is None or target in link[:2]}
    hits = len(found.keys() & true.keys())
    f1 = 2 * hits / (len(found) + len(true)) if found or true else 1.0
    shd = sum(found.get(link) != true.get(link) for link in found | true)
    result = Comparison(*_shares(found.keys(), true.keys()), f1, shd)
    result.arrow_precision, result.arrow_recall = _shares(_heads(edges, summary), _heads(known, summary, target))
    result.class_shd = shd if summary else len(found) + len(true) - 2 * hits + _misfits(found, whole, pattern(whole))
    return result


def _shares(found: Set[Any], true: Set[Any]) -> tuple[float, float]:
    hits = len(found & true)
    return hits / len(found) if found else 1.0, hits / len(true) if true else 1.0


def _heads(edges: pd.DataFrame, summary: bool, target: Hashable | None = None) -> set[Head]:
    links = _links(edges[edges["kind"].isin(["-->", "<--", "o->", "<-o", "<->"])], summary)
    return {head for head in _arrowheads(links) if target is None or target in head[0][:2]}


def _arrowheads(links: Links) -> set[Head]:
    return {(link, end) for link, ends in links.items() for end in (0, 1) if ends[end] is ARROW}


def _misfits(found: Links, true: Links, shared: Links) -> int:
    """Count the links of both graphs whose marks in `found` do not fit the truth's equivalence class, `shared`.

    Such a link lacks a mark that the whole class shares, or has an arrowhead that makes an unshielded collider which
    the class does not have.
    """
    common = {link: found[link] for link in found.keys() & true.keys()}
    into, fixed = defaultdict[Hashable, list[Head]](list), _arrowheads(shared)
    for link, end in _arrowheads(common):
        into[link[end]] += [(link, end)] * (end == 1 or not link[2])
    wrong = set()
    for heads in into.values():
        for both in combinations(heads, 2):
            (a, lag), (b, later) = sorted(((link[1 - end], link[2]) for link, end in both), key=lambda node: -node[1])
            if (a, b, lag - later) not in true and (lag > later or (b, a, 0) not in true):
                wrong |= {link for link, _ in set(both) - fixed}
    for link, ends in common.items():
        free = shared[link] == (TAIL, TAIL)
        if not free and any(mark not in (CIRCLE, drawn) for mark, drawn in zip(shared[link], ends, strict=True)):
            wrong.add(link)
    return len(wrong)


def _links(edges: pd.DataFrame, summary: bool) -> Links:
    """Return each link's marks. In a summary over lags, a link is a direction between two different variables.

    An edge within one step whose marks are equal is written from the first name, so it stands for both directions.
    Arcs both ways within one step are an undirected edge.
    """
    links: Links = {}
    for row in edges.to_dict("records"):
        source, target, lag, ends = row["source"], row["target"], row.get("lag", 0), marks_of(row["kind"])
        if summary:
            source, target = (target, source) if row["kind"] in ("<--", "<-o") else (source, target)
            for a, b in [(source, target), (target, source)][: 1 + (not lag and ends[0] is ends[1])]:
                if a != b:
                    links[a, b, 0] = TAIL, ARROW
            continue
        if not lag and name_order(source) > name_order(target):
            source, target, ends = target, source, ends[::-1]
        opposed = set(ends) == {TAIL, ARROW} and links.get((source, target, lag), ends) != ends
        links[source, target, lag] = (TAIL, TAIL) if opposed else ends
    return links
