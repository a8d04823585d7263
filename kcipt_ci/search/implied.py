"""The independences that a user's DAG implies, one for each missing edge (Shipley 2000)."""

import networkx as nx
import pandas as pd

from kcipt_ci._utils.validation import listing
from kcipt_ci.graph import convert
from kcipt_ci.graph import edges as edge_table
from kcipt_ci.graph.extension import extend
from kcipt_ci.graph.nodes import Nodes, Pair
from kcipt_ci.search.runner import Test, test_of


def tests(edges: pd.DataFrame, nodes: Nodes, variables: list[int]) -> tuple[list[Test], list[int]]:
    """Return each missing edge's test given the parents of both ends, and the nodes whose edges stayed undirected.

    Nodes that undirected edges still join count as one block. Whatever those directions, a node is independent of an
    earlier one given the parents of its block, unless that is one of them. A lagged node's parents may lie beyond the
    window, and those of the later node are enough.
    """
    graph = _directed(*_arcs_and_lines(edges, nodes), nodes)
    block = {node: members for members in nx.strongly_connected_components(graph) for node in members}
    parents = {node: {p for member in block[node] for p in graph.pred[member]} - block[node] for node in graph}
    found = [
        test_of(a, b, parents[a] | parents[b])
        for b in variables
        for a in (nodes.at(variable, lag) for lag in (0, *nodes.lags) for variable in variables)
        if a > b and a not in block[b] and a not in parents[b] and b not in parents[a]
    ]
    return found, [node for node in graph if len(block[node]) > 1]


def _arcs_and_lines(edges: pd.DataFrame, nodes: Nodes) -> tuple[nx.DiGraph, list[Pair]]:
    """Return the arrows and the undirected edges between nodes. All end in the present."""
    if len(edges) and nodes.max_lag and "lag" not in edges:
        raise ValueError("dag needs a lag on each edge of a time series. Write them as (source, target, lag).")
    edges = edges if "lag" in edges else edges.assign(lag=0)
    if beyond := set(edges["lag"]) - {0, *nodes.lags}:
        raise ValueError(
            f"dag has an edge at lag {max(beyond)}, which is not among the lags. Pass max_lag={max(beyond)}."
        )
    arcs, lines = nx.DiGraph(), []
    arcs.add_nodes_from(range(len(nodes)))
    for source, target, kind, lag in edge_table.rows(edges):
        a, b = nodes.at(nodes.names.index(source), lag), nodes.names.index(target)
        if kind == "---" and not lag:
            lines.append((a, b))
        elif kind == "-->" or (kind == "<--" and not lag):
            arcs.add_edge(*((a, b) if kind == "-->" else (b, a)))
        else:
            raise ValueError(f"dag has the edge {source!r} {kind} {target!r}, which no DAG has. Direct it, or drop it.")
    if not nx.is_directed_acyclic_graph(arcs):
        cycle = listing(nodes.name(node) for node, _ in nx.find_cycle(arcs))
        raise ValueError(f"dag has a cycle through {cycle}. Remove or reverse one of its edges.")
    return arcs, lines


def _directed(arcs: nx.DiGraph, lines: list[Pair], nodes: Nodes) -> nx.DiGraph:
    """Direct the lines without a new collider. One with a lagged parent counts too.

    In a time series there is often no such way, as when both ends of a line follow their own past. Then each line
    stays, as an arc in both directions.
    """
    if not lines:
        return arcs
    rows = [(*arc, "-->", 0) for arc in arcs.edges] + [(*line, "---", 0) for line in lines]
    both = pd.DataFrame(rows, columns=edge_table.COLUMNS)
    extended = extend(list(arcs), both)
    if not (colliders := extended.colliders):
        return extended.dag
    if not nodes.max_lag:
        raise ValueError(
            f"dag's undirected edges cannot be directed without a new collider, as at {nodes.name(colliders[0])!r}. "
            "Direct them yourself, or take the result's to_dag()."
        )
    return convert.to_networkx(list(arcs), both, lagged=False)
