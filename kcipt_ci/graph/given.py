"""A graph that the user gives, checked against the table's variables, as a table of edges."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from typing import Any

import networkx as nx
import pandas as pd

from kcipt_ci._utils.validation import listing
from kcipt_ci.exceptions import InputError
from kcipt_ci.graph import forms
from kcipt_ci.graph.edges import KINDS, mirrored
from kcipt_ci.graph.matrices import Drawing, Edge
from kcipt_ci.graph.nodes import ROW_NUMBER, name_order


def as_edges(graph: Any, names: Sequence[Hashable], argument: str, *, series: bool = False) -> pd.DataFrame:
    """Return each edge once: `source`, `target`, `kind`, and `lag` if the graph has lags.

    `names` are in the table's order. Arcs both ways within one step become one undirected edge. If the table is a
    `series`, a graph without lags is a summary over them, in which arcs both ways are feedback and stay apart.
    """
    drawing = read(graph, names, argument)
    edges, unknown = drawing.edges, {name for edge in drawing.edges for name in edge[:2]} - set(names)
    refuse_unknown(unknown - drawing.latents, names, argument)
    lagged = any(edge.lag is not None for edge in edges)
    if unknown:
        edges = _among_measured(edges, names, unknown, argument)
    edges = list(dict.fromkeys(edges)) if series and not lagged else merged(edges, argument)
    table = pd.DataFrame(edges, columns=Edge._fields, dtype=object)
    return table.astype({"lag": int}) if lagged else table.drop(columns="lag")


def read(graph: Any, names: Sequence[Hashable], argument: str) -> Drawing:
    """Return the edges by name, with integer lags and valid kinds. They may be repeated, or name unknown nodes."""
    drawing = forms.read(graph, names, argument)
    edges = _with_whole_lags(drawing.edges, argument)
    if drawing.unnamed is not None:
        listed = _by_position(drawing.unnamed, names, argument)
        edges = [edge._replace(source=listed[edge.source], target=listed[edge.target]) for edge in edges]
    if strange := [edge.kind for edge in edges if edge.kind not in KINDS]:
        raise ValueError(f"{argument}: {strange[0]!r} is no kind of edge. Write it like '-->', '---' or 'o->'.")
    return drawing._replace(edges=edges, unnamed=None)


def longest_lag(graph: Any, names: Iterable[Hashable] = ()) -> int:
    """Return the longest lag of a DAG's edges, or of the rows of its matrix, where a zero claims that there is no edge.

    The answer decides how the table is read, so `names` need only be the table's columns. They tell three edges between
    numbered columns from a matrix, and a column named like "x(t-1)" or ("x", 1) from a lagged node.
    """
    drawing = forms.read(graph, tuple(names), "dag")
    return max([drawing.max_lag, *(edge.lag or 0 for edge in _with_whole_lags(drawing.edges, "dag"))])


def _with_whole_lags(edges: list[Edge], argument: str) -> list[Edge]:
    if all(edge.lag is None for edge in edges):
        return edges
    lags = pd.to_numeric(pd.Series([edge.lag for edge in edges], dtype=object), errors="coerce")
    if not ((lags >= 0) & (lags % 1 == 0)).all():
        raise ValueError(f"{argument}: give every edge a lag that is a whole number of at least 0, or give none a lag.")
    return [edge._replace(lag=int(lag)) for edge, lag in zip(edges, lags, strict=True)]


def _by_position(count: int, names: Sequence[Hashable], argument: str) -> list[Hashable]:
    listed = [name for name in names if name != ROW_NUMBER or count == len(names)]
    if count != len(listed):
        raise ValueError(
            f"{argument} has {count} nodes without the table's names, and there are {len(listed)} variables. "
            "Give one for each, in the table's order, or use a DataFrame labelled with their names."
        )
    return listed


def refuse_unknown(unknown: set[Any], names: Sequence[Hashable], argument: str, takes_latent: bool = False) -> None:
    if unknown:
        raise InputError(
            f"{argument} names columns that are not among the variables: {listing(sorted(unknown, key=name_order))}. "
            f"The variables are {listing(names)}." + " If a node is unmeasured, list it in latent=." * takes_latent,
            *["latent"] * takes_latent,
        )


def _among_measured(edges: list[Edge], names: Sequence[Hashable], latents: set[Any], argument: str) -> list[Edge]:
    """Return a DAG's MAG: two variables are adjacent unless their measured ancestors separate them."""
    dag = nx.DiGraph()
    for number, (source, target, kind, _) in enumerate(edges):
        shared = Edge, number  # a node that no column is named like
        arcs = {"-->": [(source, target)], "<--": [(target, source)], "<->": [(shared, source), (shared, target)]}
        dag.add_edges_from(arcs.get(kind, [(source, target), (target, source)]))
    if any(edge.lag is not None for edge in edges) or not nx.is_directed_acyclic_graph(dag):
        raise ValueError(
            f"{argument} has latent variables that the table lacks: {listing(sorted(latents, key=name_order))}. If a "
            "graph has lags, cycles or open edges, give only its observed variables, with '<->' for a hidden cause."
        )
    measured, found = [name for name in names if name in dag], []
    above = {name: nx.ancestors(dag, name) for name in measured}
    for a, b in combinations(measured, 2):
        if not nx.is_d_separator(dag, {a}, {b}, (above[a] | above[b]).intersection(measured) - {a, b}):
            found.append(Edge(b, a) if b in above[a] else Edge(a, b, "-->" if a in above[b] else "<->"))
    return found


def merged(edges: list[Edge], argument: str) -> list[Edge]:
    """Keep one edge for each pair and lag, written from the end that came first."""
    kinds: dict[tuple[Hashable, Hashable, int | None], set[str]] = {}
    for source, target, kind, lag in edges:
        if not lag and source != target and (target, source, lag) in kinds:
            source, target, kind = target, source, mirrored(kind)
        kinds.setdefault((source, target, lag), set()).add(kind)
    kept = []
    for (source, target, lag), found in kinds.items():
        kind, *others = ["---"] if not lag and found - {"---"} == {"-->", "<--"} else sorted(found)
        if others:
            raise ValueError(
                f"{argument} joins {source!r} and {target!r} by both {kind!r} and {others[0]!r}"
                f"{f' at lag {lag}' if lag else ''}. Give the pair one edge; a MAG keeps the directed one."
            )
        kept.append(Edge(source, target, kind, lag))
    return kept
