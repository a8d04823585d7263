"""The four rules of Meek (1995), which with the colliders direct every edge that all the fitting DAGs share.

Each takes an open edge a — b and says whether it must be a → b. Where the paper asks that two nodes be nonadjacent, the
tests must also have shown that the triple is no collider. A fifth rule directs an edge whose reverse would lead to an
earlier tier.
"""

from collections.abc import Iterable
from itertools import combinations

from kcipt_ci.graph.marks import Basis, End, MarkedGraph, Passes, directed
from kcipt_ci.search.orient.paths import against_tiers


def _rule_1(graph: MarkedGraph, passes: Passes, a: int, b: int) -> bool:
    """c → a — b."""
    return any(passes(c, a, b) for c in graph.parents(a))


def _rule_2(graph: MarkedGraph, passes: Passes, a: int, b: int) -> bool:
    """a → c → b."""
    return any(a in graph.parents(c) for c in graph.parents(b))


def _rule_3(graph: MarkedGraph, passes: Passes, a: int, b: int) -> bool:
    """c — a — d, and c → b ← d."""
    return any(passes(c, a, d) for c, d in combinations(graph.parents(b) & graph.around[a], 2))


def _rule_4(graph: MarkedGraph, passes: Passes, a: int, b: int) -> bool:
    """c — a — b, and c → d → b."""
    return any(passes(c, a, b) for d in graph.parents(b) for c in graph.parents(d) & graph.around[a])


def orient(graph: MarkedGraph, passes: Passes, basis: Basis = "rule", among: Iterable[End] | None = None) -> None:
    """Apply the rules until none fires. With `among`, only those arcs may be drawn."""
    arcs = list(graph.ends() if among is None else among)

    def follows(a: int, b: int) -> bool:
        return graph.is_open(a, b) and any(rule(graph, passes, a, b) for rule in (_rule_1, _rule_2, _rule_3, _rule_4))

    while True:
        ruled_out = set(against_tiers(graph, passes))
        if not graph.settle([directed(a, b) for a, b in arcs if (b, a) in ruled_out or follows(a, b)], basis):
            return
