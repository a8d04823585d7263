"""A table of edges against a known graph."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import networkx as nx
import pandas as pd

from kcipt_ci._utils.validation import as_list, listing
from kcipt_ci.graph.marks import Mark, marks_of
from kcipt_ci.graph.nodes import name_order

Link = tuple[Hashable, Hashable, int]


class Comparison(NamedTuple):
    """Precision, recall and F1 of the adjacencies, and the count of edges missing, extra or marked differently."""

    precision: float
    recall: float
    f1: float
    shd: int


def compare(names: list[Any], edges: pd.DataFrame, truth: Any, lagged: bool) -> Comparison:
    known = _as_edges(truth)
    if unknown := {*known["source"], *known["target"]} - set(names):
        raise ValueError(f"truth names columns that were not searched: {listing(sorted(unknown, key=name_order))}.")
    summary = lagged and "lag" not in known
    found, true = _links(edges, summary), _links(known, summary)
    hits = len(found.keys() & true.keys())
    precision, recall = (hits / len(links) if links else 1.0 for links in (found, true))
    f1 = 2 * hits / (len(found) + len(true)) if found or true else 1.0
    return Comparison(precision, recall, f1, sum(found.get(link) != true.get(link) for link in found | true))


def _as_edges(truth: Any) -> pd.DataFrame:
    if isinstance(truth, nx.Graph):
        kind = {} if truth.is_directed() else {"kind": "---"}
        truth = pd.DataFrame([{"source": a, "target": b, **kind, **data} for a, b, data in truth.edges(data=True)])
    elif not isinstance(truth, pd.DataFrame):
        truth = pd.DataFrame([dict(zip(("source", "target", "lag"), as_list(e), strict=False)) for e in as_list(truth)])
    if not len(truth):
        return pd.DataFrame(columns=["source", "target"])
    if not {"source", "target"} <= set(truth.columns):
        raise ValueError("truth must be a networkx graph, (source, target) pairs, or a table with those two columns.")
    return truth


def _links(edges: pd.DataFrame, summary: bool) -> dict[Link, tuple[Mark, Mark]]:
    """Return each link's marks. In a summary over lags, a link is a direction between two different variables.

    An edge within one step whose marks are equal is written from the first name, so it stands for both directions.
    """
    links: dict[Link, tuple[Mark, Mark]] = {}
    for row in edges.to_dict("records"):
        source, target, lag, ends = row["source"], row["target"], row.get("lag", 0), marks_of(row.get("kind", "-->"))
        if summary:
            for a, b in [(source, target), (target, source)][: 1 + (not lag and ends[0] is ends[1])]:
                links |= {(a, b, 0): marks_of("-->")} if a != b else {}
        elif lag or name_order(source) < name_order(target):
            links[source, target, lag] = ends
        else:
            links[target, source, lag] = ends[::-1]
    return links
