"""A user's own causal diagram, which may have unmeasured nodes."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import networkx as nx

from kcipt_ci._utils.findings import Finding, warn
from kcipt_ci._utils.validation import as_list, listing, position
from kcipt_ci.exceptions import InputError
from kcipt_ci.graph import given
from kcipt_ci.graph.edges import Edge
from kcipt_ci.graph.matrices import Drawing
from kcipt_ci.graph.nodes import name_order


@dataclass(frozen=True)
class Diagram:
    """Its `edges` are arrows, undirected edges and `<->`, among the table's `names` and the `unmeasured` nodes.

    Attributes
    ----------
    related
        Sets of variables that may cause each other in any way, and share hidden causes.
    is_ancestral
        Whether it is a MAG, in which an arrow may have a hidden cause beside it.
    adjusted
        The variables that it marks to be adjusted for.
    """

    names: tuple[Hashable, ...]
    edges: tuple[Edge, ...]
    unmeasured: tuple[Hashable, ...] = ()
    related: tuple[tuple[Hashable, ...], ...] = ()
    is_ancestral: bool = False
    adjusted: tuple[Hashable, ...] = ()

    def with_hidden_nodes(self) -> "Diagram":
        """Return it with an unmeasured parent in place of each `<->`."""
        edges, hidden = [edge for edge in self.edges if edge[2] != "<->"], []
        for a, b, _, lag in (edge for edge in self.edges if edge[2] == "<->"):
            hidden.append(name := f"the common cause of {a} and {b}" + f" at lag {lag}" * bool(lag))
            edges += [(name, a, "-->", 0), (name, b, "-->", lag)]
        return replace(self, edges=tuple(edges), unmeasured=(*self.unmeasured, *hidden))

    def related_pairs(self) -> Iterator[tuple[Hashable, Hashable]]:
        """Yield the pairs of each related set."""
        return (pair for members in self.related for pair in combinations(members, 2))

    def related_causes(self) -> dict[Hashable, tuple[Hashable, ...]]:
        """Return an unmeasured parent for each related set."""
        return {f"the common cause of {listing(each, len(each), quote=False)} (related)": each for each in self.related}


def read(graph: Any, names: Sequence[Hashable], lags: Sequence[int], latent: Any, related: Any) -> Diagram:
    """Check the arguments of `check` against the table's variables and the `lags` that are searched."""
    drawing, latent = given.read(graph, names, "dag"), as_list(latent)
    if measured := [name for name in latent if name in names]:
        raise ValueError(f"latent: {measured[0]!r} is a column of the table. Drop the column, or do not list it.")
    unknown = {end for edge in drawing.edges for end in edge[:2]} - set(names)
    undeclared = unknown - drawing.latents - set(latent)
    if undeclared and not _are_plainly_unmeasured(undeclared, drawing, names):
        given.refuse_unknown(undeclared, names, "dag", takes_latent=True)
    if undeclared:
        named = sorted(undeclared, key=name_order)
        text = (
            f"dag's nodes {listing(named)} are not in the table, so they are taken as unmeasured. Say so with latent=."
        )
        warn(Finding("unmeasured nodes", text, named, ["latent"]))
    if drawing.edges and lags and drawing.edges[0].lag is None:
        raise ValueError("dag needs a lag on each edge of a time series. Write them as (source, target, lag).")
    # A pair may have both an arrow and a hidden cause.
    parts = ([edge for edge in drawing.edges if (edge.kind == "<->") is both] for both in (False, True))
    edges = [_checked(*edge[:3], edge.lag or 0, lags) for part in parts for edge in given.merged(part, "dag")]
    arcs = nx.DiGraph((a, b) for a, b, kind, lag in edges if kind == "-->" and not lag)
    for a, b, kind, lag in drawing.edges if drawing.has_feedback else ():  # before arcs both ways were merged
        arcs.add_edges_from({"-->": [(a, b)], "<--": [(b, a)]}.get(kind, []) * (not lag))
    if not nx.is_directed_acyclic_graph(arcs):
        cycle = listing(name for name, _ in nx.find_cycle(arcs))
        raise ValueError(f"dag has a cycle through {cycle}. Remove or reverse one of its edges.")
    unmeasured, adjusted = tuple(sorted(unknown, key=name_order)), _adjusted(drawing, names, lags)
    return Diagram(tuple(names), tuple(edges), unmeasured, _sets(related, names), drawing.is_ancestral, adjusted)


def _adjusted(drawing: Drawing, names: Sequence[Hashable], lags: Sequence[int]) -> tuple[Hashable, ...]:
    adjusted = tuple(sorted(drawing.adjusted, key=name_order))
    if lacking := [name for name in adjusted if name not in names]:
        raise ValueError(
            f"dag marks {lacking[0]!r} as adjusted, and it is not among the variables. Add its column, or remove the "
            "mark. If the rows were selected by it, kcipt_ci cannot allow for that."
        )
    if adjusted and lags:
        raise ValueError(
            f"dag marks {adjusted[0]!r} as adjusted, and in a time series the lags to adjust at depend on the effect. "
            "Remove the mark, and give (name, lag) to effect as include=."
        )
    return adjusted


def _are_plainly_unmeasured(nodes: set[Hashable], drawing: Drawing, names: Sequence[Hashable]) -> bool:
    """Return whether nodes that the table lacks can be taken as unmeasured, and not as misspelt columns.

    They can if each is a common cause, and the graph names every column as well.
    """
    arcs = nx.DiGraph(edge[:2] for edge in drawing.edges)
    return all(arcs.out_degree(node) > 1 for node in nodes) and all(name in arcs for name in names)


def _checked(source: Hashable, target: Hashable, kind: str, lag: int, lags: Sequence[int]) -> Edge:
    if lag not in (0, *lags):
        raise InputError(f"dag has an edge at lag {lag}, which is not among the lags. Pass max_lag={lag}.", "max_lag")
    if kind == "<--" and not lag:
        return target, source, "-->", lag
    if kind not in ("-->", "<->") and (kind != "---" or lag):
        raise ValueError(f"dag has the edge {source!r} {kind} {target!r}, which no DAG has. Direct it, or drop it.")
    return source, target, kind, lag


def _sets(related: Any, names: Sequence[Hashable]) -> tuple[tuple[Hashable, ...], ...]:
    """Return `related` as sets of two or more variables. A flat list of names stands for a single set."""
    items = as_list(related)
    if all(isinstance(item, Hashable) and (item in names or as_list(item) == [item]) for item in items):
        items = [items]
    sets = ([names[position(names, name, "related")] for name in as_list(each)] for each in items)
    return tuple(tuple(dict.fromkeys(each)) for each in sets if len(set(each)) > 1)
