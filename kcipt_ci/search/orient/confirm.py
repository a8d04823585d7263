"""Confirm by tests the arcs that the hybrid's score clearly prefers: as colliders, by the rules, or by their shape."""

from collections.abc import Collection
from itertools import combinations

from kcipt_ci.graph.marks import MarkedGraph, arrowheads, directed
from kcipt_ci.graph.nodes import Arc, pair
from kcipt_ci.search.fitted import FittedDag
from kcipt_ci.search.orient import meek, shape
from kcipt_ci.search.runner import test_of


class Confirmation:
    """Tests the DAG's unshielded triples a — b — c.

    Attributes
    ----------
    colliders
        The DAG's colliders whose ends are independent as it implies, and dependent once b is given.
    """

    def __init__(self, graph: MarkedGraph, fitted: FittedDag) -> None:
        log, variables = fitted.log, fitted.variables
        self._fitted, self._arcs, self._near = fitted, fitted.dag.arcs(), log.nodes.neighbours(fitted.links())
        self._shapes: dict[Arc, bool] = {}
        triples = [
            (a, b, c)
            for b in sorted(variables)
            for a, c in combinations(sorted(self._near[b]), 2)
            if a in variables and graph.is_unshielded(a, b, c)
        ]
        ends = {(a, c) for a, _, c in triples}
        unrelated = fitted.dag.unrelated(ends)
        tests = {link: test_of(*link, ()) for link in unrelated}
        log.run(tests.values(), "checks")
        tests |= fitted.implied(ends - unrelated)
        self._apart = {link for link, test in tests.items() if log.is_informative(test)} - log.clearly_dependent(
            tests, 1
        )
        joining = {
            (a, b, c): test_of(a, c, (*tests[a, c][1], b))
            for a, b, c in triples
            if (a, c) in self._apart
            and self._meet(a, b, c)
            and fitted.margins.keys() & {(a, b), (c, b)}
            and graph.knowledge.may_condition_on((a, c), [b])  # or else knowledge directs both edges
        }
        log.run(joining.values(), "colliders")
        self.colliders = {triple for triple, test in joining.items() if log.is_dependent(test)}

    def draw(self, graph: MarkedGraph, among: Collection[Arc]) -> None:
        """Draw those of the preferred arcs in `among` that a collider, a rule or their shape confirms."""
        graph.settle([arrowheads(b, *(m for m in (a, c) if (m, b) in among)) for a, b, c in self.colliders], "collider")
        meek.orient(graph, self._passes, "rule", among)
        graph.settle([directed(*arc) for arc in among if graph.is_open(*arc) and self._has_shape(arc)], "shape")
        meek.orient(graph, self._passes, "shape", among)  # what follows from a shape rests on it

    def _meet(self, a: int, b: int, c: int) -> bool:
        return {(a, b), (c, b)} <= self._arcs

    def _passes(self, a: int, b: int, c: int) -> bool:
        return pair(a, c) in self._apart and self._near[b] >= {a, c} and not self._meet(a, b, c)

    def _has_shape(self, arc: Arc) -> bool:
        if arc not in self._shapes:
            fitted, (cause, effect) = self._fitted, map(self._fitted.dag.score.terms.__getitem__, arc)
            self._shapes[arc] = shape.is_testable(cause, effect) and shape.is_confirmed(
                *arc, fitted.margins[arc], fitted.dag.family(arc[1]), cause, fitted.sample
            )
        return self._shapes[arc]
