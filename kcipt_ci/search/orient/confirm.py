"""Confirm by tests the arcs that a hybrid's score prefers: as colliders, by the rules, or by their shape."""

from collections.abc import Collection

from kcipt_ci.graph.marks import Basis, Claim, End, MarkedGraph, arrowheads, directed
from kcipt_ci.graph.nodes import Arc
from kcipt_ci.search.fitted import FittedDag
from kcipt_ci.search.orient import fci, meek, shape
from kcipt_ci.search.orient.triples import Model, TestedTriples


class Confirmation:
    """Draws those marks of the model's graph that tests bear out."""

    def __init__(self, graph: MarkedGraph, fitted: FittedDag, model: Model) -> None:
        self.fitted, self.model, self.triples = fitted, model, TestedTriples(graph, fitted, model)
        self._shapes: dict[Arc, bool] = {}

    def draw(
        self,
        graph: MarkedGraph,
        arcs: Collection[Arc],
        heads: Collection[End] = (),
        by_rule: Collection[Arc] = (),
        by_shape: Collection[Arc] = (),
    ) -> None:
        """Draw the arrowheads of those `arcs` that a collider, a rule or their shape confirms.

        The rest is for a graph with hidden causes, where an arrowhead implies no tail. A collider may also draw the
        `heads` of ↔ edges. The arcs in `by_rule` may get a tail from a rule, and those in `by_shape` from their shape.
        """
        met = ((b, end) for a, b, c in self.triples.colliders for end in (a, c))
        graph.settle((arrowheads(b, a) for b, a in met if (b, a) in heads or (a, b) in arcs), "collider")
        self.draw_by_rules(graph, arcs, by_rule, "rule")
        shapes = [arc for arc in sorted(arcs) if graph.is_open(*arc) and self._has_shape(*arc)]
        graph.settle((_claim(arc, by_shape) for arc in shapes), "shape")
        self.draw_by_rules(graph, arcs, by_rule, "shape")  # what follows from a shape rests on it

    def draw_by_rules(self, graph: MarkedGraph, arcs: Collection[Arc], tailed: Collection[Arc], basis: Basis) -> None:
        """Apply Meek's rules or FCI's, but let them draw only the marks of `arcs`."""
        if graph.hidden_causes:
            marks = {end: mark for arc in arcs for end, mark in _claim(arc, tailed).items()}
            fci.orient(graph, self.triples, basis, marks)
        else:
            meek.orient(graph, self.triples.passes, basis, arcs)

    def _has_shape(self, a: int, b: int) -> bool:
        if (a, b) not in self._shapes:
            model, terms = self.model, self.fitted.dag.score.terms
            self._shapes[a, b] = shape.is_testable(terms[a], terms[b]) and shape.is_confirmed(
                a, b, model.shape_margin(a, b), model.family(b), terms[a], self.fitted.sample
            )
        return self._shapes[a, b]


def _claim(arc: Arc, tailed: Collection[Arc]) -> Claim:
    return directed(*arc) if arc in tailed else arrowheads(*arc[::-1])
