"""A table of edges as networkx graphs, and against a known graph."""

from collections.abc import Hashable
from itertools import combinations
from typing import Any

import networkx as nx
import pandas as pd

from kcipt_ci._utils.validation import as_list, listing
from kcipt_ci._utils.warnings import warn
from kcipt_ci.graph.nodes import name_order

_MARKS = {"-": "tail", ">": "arrow", "<": "arrow", "o": "circle"}

Link = tuple[Hashable, Hashable, int]


def marks(kind: str) -> tuple[str, str]:
    """Return the names of the marks at the source and at the target."""
    return _MARKS[kind[0]], _MARKS[kind[-1]]


def to_networkx(names: list[Any], edges: pd.DataFrame, lagged: bool) -> nx.DiGraph:
    graph = nx.MultiDiGraph() if lagged else nx.DiGraph()
    graph.add_nodes_from(names)
    for row in edges.to_dict("records"):
        ends = row.pop("source"), row.pop("target")
        row["source_mark"], row["target_mark"] = marks(row["kind"])
        symmetric = row["source_mark"] == row["target_mark"] and not row["lag"]
        for source, target in (ends, ends[::-1])[: 1 + symmetric]:
            graph.add_edge(source, target, *([row["lag"]] if lagged else []), **row)
    return graph


def to_dag(names: list[Any], edges: pd.DataFrame) -> nx.DiGraph:
    """Direct the undirected edges without a cycle or a new collider, by removing sinks (Dor and Tarsi 1992)."""
    left, dag = to_networkx(names, edges, lagged=False), nx.DiGraph()
    dag.add_nodes_from(names)

    def harmless(sink: Hashable) -> bool:
        return all(
            left.has_edge(a, b) or left.has_edge(b, a) or not (left.has_edge(sink, a) or left.has_edge(sink, b))
            for a, b in combinations(left.pred[sink], 2)
        )

    while left:
        sinks = [node for node in left if left.succ[node].keys() <= left.pred[node].keys()]
        if not sinks:
            raise ValueError(
                "The graph has a directed cycle, so no DAG fits it. Break the cycle with tiers or forbidden."
            )
        sink = next(filter(harmless, sinks), None)
        if sink is None:
            sink = sinks[0]
            warn(f"No DAG fits the graph exactly: this one adds a collider at {sink!r}.")
        dag.add_edges_from((parent, sink) for parent in left.pred[sink])
        left.remove_node(sink)
    return dag


def compare(names: list[Any], edges: pd.DataFrame, truth: Any, lagged: bool) -> tuple[float, float, float, int]:
    known = _as_edges(truth)
    if unknown := {*known["source"], *known["target"]} - set(names):
        raise ValueError(f"truth names columns that were not searched: {listing(sorted(unknown, key=name_order))}.")
    summary = lagged and "lag" not in known
    found, true = _links(edges, summary), _links(known, summary)
    hits = len(found.keys() & true.keys())
    precision, recall = (hits / len(links) if links else 1.0 for links in (found, true))
    f1 = 2 * hits / (len(found) + len(true)) if found or true else 1.0
    return precision, recall, f1, sum(found.get(link) != true.get(link) for link in found | true)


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


def _links(edges: pd.DataFrame, summary: bool) -> dict[Link, tuple[str, str]]:
    """Return each link's marks. In a summary over lags, a link is a direction between two different variables."""
    links: dict[Link, tuple[str, str]] = {}
    for row in edges.to_dict("records"):
        source, target, lag, ends = row["source"], row["target"], row.get("lag", 0), marks(row.get("kind", "-->"))
        if summary:
            if source != target:
                links[source, target, 0] = marks("-->")
        elif lag or name_order(source) < name_order(target):
            links[source, target, lag] = ends
        else:
            links[target, source, lag] = ends[::-1]
    return links
