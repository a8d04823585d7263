"""The DAGs that imply the same independences as a given one."""

from collections.abc import Iterable

import networkx as nx


def reversible(dag: nx.DiGraph, exogenous: Iterable[int] = ()) -> nx.Graph:
    """Return the open edges of the CPDAG: those that some equivalent DAG has the other way round (Chickering 1995).

    The edges out of the `exogenous` nodes, such as past values, are fixed. Making each such node a collider of two
    further nodes, −1 and −2, has that effect.
    """
    dag = nx.compose(dag, nx.DiGraph([(parent, node) for node in exogenous for parent in (-1, -2)]))
    place = {node: i for i, node in enumerate(nx.topological_sort(dag))}
    compelled: dict[int, set[int]] = {}
    lines = nx.Graph()
    for node in place:
        parents = compelled[node] = set(dag.pred[node])
        if parents:
            last = max(parents, key=place.__getitem__)
            if compelled[last] <= parents and parents - {last} <= set(dag.pred[last]):
                compelled[node] = compelled[last]
                lines.add_edges_from((parent, node) for parent in sorted(parents - compelled[last]))
    return lines


def order_with(dag: nx.DiGraph, lines: nx.Graph, source: int, target: int) -> list[int]:
    """Return an order of an equivalent DAG in which the reversible edge runs from `source` to `target`.

    Maximum cardinality search directs a component of the reversible edges with no cycle and no new collider.
    """
    visited = {source: 0, target: 1}
    left = sorted(nx.node_connected_component(lines, source) - visited.keys())
    while left:
        node = max(left, key=lambda node: len(visited.keys() & lines[node]))
        visited[node] = len(visited)
        left.remove(node)
    other = nx.DiGraph(sorted(arc, key=visited.__getitem__) if visited.keys() >= set(arc) else arc for arc in dag.edges)
    other.add_nodes_from(dag)
    return list(nx.topological_sort(other))
