"""causal-learn's skeleton search and orientation rules, called one by one so that knowledge is applied soundly."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from causallearn.graph.Endpoint import Endpoint
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphClass import CausalGraph
from causallearn.graph.GraphNode import GraphNode
from causallearn.search.ConstraintBased import FCI
from causallearn.utils.PCUtils import Meek, SkeletonDiscovery, UCSepset

from kcipt_ci._utils.types import Array
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.log import Skeleton, Test, test_of

# In a matrix of marks, entry [a, b] is the mark at a's end of the edge between a and b.
TAIL, ARROW, CIRCLE = Endpoint.TAIL.value, Endpoint.ARROW.value, Endpoint.CIRCLE.value


def graph_of(marks: Array, names: list[str] | None = None) -> Any:
    graph = GeneralGraph([GraphNode(name) for name in names or map(str, range(len(marks)))])
    graph.graph = marks.copy()
    graph.reconstitute_dpath(graph.get_graph_edges())
    return graph


class _Verdicts:
    """Stands in for a test whose answers are already known."""

    method = "kcipt"

    def __init__(self, separates: Callable[[Test], bool]) -> None:
        self._separates = separates

    def __call__(self, a: int, b: int, given: tuple[int, ...]) -> float:
        return float(self._separates(test_of(int(a), int(b), map(int, given))))


class _Rules:
    """Knowledge in the form that causal-learn's rules ask for it."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge

    def is_forbidden(self, source: Any, target: Any) -> bool:
        return self._knowledge.forbids(int(source.get_name()), int(target.get_name()))

    def is_required(self, source: Any, target: Any) -> bool:
        return self._knowledge.requires(int(source.get_name()), int(target.get_name()))


def stable_skeleton(count: int, separates: Callable[[Test], bool], max_depth: int | None) -> set[Pair]:
    found = SkeletonDiscovery.skeleton_discovery(
        np.empty((0, count)), 0.5, _Verdicts(separates), show_progress=False, max_k=max_depth
    )
    return {(int(a), int(b)) for a, b in np.argwhere(np.triu(found.G.graph))}


def colliders(skeleton: Skeleton, count: int) -> list[tuple[int, int, int]]:
    """Return each unshielded a — b — c where a and c were separated without b. Knowledge alone never makes one."""
    return [
        (a, b, c)
        for b, around in enumerate(skeleton.neighbours(count))
        for a, c in combinations(sorted(around), 2)
        if (a, c) not in skeleton.links and all(b not in given for given in skeleton.separators.get((a, c), [(b,)]))
    ]


def orient_pc(skeleton: Skeleton, knowledge: Knowledge, strength: Callable[[Pair], float]) -> tuple[Array, set[Pair]]:
    """Return a CPDAG's marks, and the edges that colliders claim in both directions.

    Of colliders that disagree, the one whose ends are separated with the greater `strength` is kept.
    """
    count = len(knowledge.nodes)
    marks = _marks(skeleton, knowledge, TAIL)
    claimed: set[Pair] = set()
    contested: set[Pair] = set()
    middles: dict[Pair, set[int]] = {}
    for a, b, c in sorted(colliders(skeleton, count), key=lambda triple: -strength((triple[0], triple[2]))):
        if ARROW in (marks[a, b], marks[c, b]):
            continue
        if clashes := {pair(end, b) for end in (a, c) if (b, end) in claimed}:
            contested |= clashes
        else:
            claimed |= {(a, b), (c, b)}
            middles.setdefault((a, c), set()).add(b)
    found, around = CausalGraph(0), skeleton.neighbours(count)
    found.G, found.sepset = graph_of(marks), np.empty((count, count), object)
    for a, c in combinations(range(count), 2):
        found.sepset[a, c] = [tuple((around[a] & around[c]) - middles.get((a, c), set()))]
    rules = _Rules(knowledge)
    return Meek.meek(UCSepset.uc_sepset(found, 2, rules), rules).G.graph, contested


def orient_fci(skeleton: Skeleton, knowledge: Knowledge) -> Array:
    """Return a PAG's marks, assuming no selection bias, so that rules 5 to 7 have no part."""
    count = len(knowledge.nodes)
    known = _marks(skeleton, knowledge, CIRCLE)
    separators = {}
    for a, b in combinations(range(count), 2):
        if (a, b) not in skeleton.links:
            sets = skeleton.separators.get((a, b), [tuple(range(count))])
            separators[a, b] = separators[b, a] = {node for given in sets for node in given}
    graph = graph_of(known)
    FCI.rule0(graph, graph.nodes, separators, None, False)
    graph = graph_of(np.where(known == CIRCLE, graph.graph, known))
    changed = True
    while changed:
        changed = FCI.rulesR1R2cycle(graph, None, False)
        changed = FCI.ruleR3(graph, separators, None, changed)
        # A test that never separates makes rule 4 go by the separating sets, as in Zhang (2008).
        changed = FCI.ruleR4B(graph, -1, None, lambda *_: 0.0, 0.5, separators, changed, None)
        changed = FCI.rule10(graph, FCI.rule9(graph, graph.nodes, FCI.rule8(graph, graph.nodes, changed)))
    return np.asarray(graph.graph)


def _marks(skeleton: Skeleton, knowledge: Knowledge, unknown: int) -> Array:
    """A forbidden direction sets only an arrowhead, since a hidden common cause is still possible."""
    marks = np.zeros((len(knowledge.nodes),) * 2, int)
    for link in skeleton.links:
        for a, b in (link, link[::-1]):
            into_a = knowledge.forbids(a, b) or knowledge.requires(b, a)
            marks[a, b] = ARROW if into_a else TAIL if knowledge.requires(a, b) else unknown
    return marks
