"""A perfect test, against which the searches are checked."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import networkx as nx

from kcipt_ci.citest.result import SMALLEST_PVALUE, Result
from kcipt_ci.oracle.protocol import Query

_SEPARATED, _CONNECTED = (Result(0.0, pvalue, 0.0, 0) for pvalue in (1.0, SMALLEST_PVALUE))


class DSeparation:
    """Answers by d-separation in `dag`. Column j is the node `columns[j]`, and all other nodes are hidden.

    networkx's own test checks the whole graph for cycles in every call, which would be most of a search's time.
    """

    def __init__(self, dag: nx.DiGraph, columns: Sequence[Hashable]) -> None:
        self._columns = columns
        self._parents = {node: set(dag.pred[node]) for node in dag}
        self._children = {node: set(dag.succ[node]) for node in dag}

    def answer(self, queries: Iterable[Query]) -> Iterator[tuple[Query, Result]]:
        for query in queries:
            x, y, z = ({self._columns[j] for j in part} for part in query)
            yield query, _SEPARATED if self.separates(x, y, z) else _CONNECTED

    def separates(self, x: set[Hashable], y: set[Hashable], z: set[Hashable]) -> bool:
        """Return whether `z` d-separates `x` from `y`, by the Bayes-ball algorithm (Shachter 1998).

        A node in `z` sends a ball that came from a parent back to its parents, and stops a ball that came from a child.
        """
        rising, falling = set(x), set[Hashable]()
        risen, fallen = set(x), set[Hashable]()
        while rising or falling:
            if not (y.isdisjoint(rising) and y.isdisjoint(falling)):
                return False
            up, down = (rising - z) | (falling & z), (rising | falling) - z
            rising = set().union(*(self._parents[node] for node in up)) - risen
            falling = set().union(*(self._children[node] for node in down)) - fallen
            risen |= rising
            fallen |= falling
        return True
