"""The marks of the search with hidden causes.

A mark is drawn only if the fitted mixed graph has it, and the search found no graph of nearly the same score that
changes it. A Markov equivalent graph could still change it, so each mark also needs a reason: a collider, a rule, a
shape, or a margin that the score would not give if an equivalent graph lacked the mark.
"""

from collections.abc import Collection
from itertools import combinations, starmap

from kcipt_ci.graph.marks import ARROW, Basis, Claim, End, MarkedGraph, arrowheads, directed
from kcipt_ci.graph.nodes import Arc, pair
from kcipt_ci.search.hidden import FittedMixedGraph
from kcipt_ci.search.orient import chances, confounding, fci, shape, weigh
from kcipt_ci.search.orient.triples import TestedTriples
from kcipt_ci.search.skeleton.levels import Skeleton

# Nats by which a ↔ b must beat both arcs, if no collider shows it. An arc that fits only with a cancelling edge loses
# log n, less the cost of ↔ and whatever that edge gains by chance, so a much larger margin would find few.
_SHARED_MARGIN = 4.0
_TAIL_FROM = 0.85  # the least probability that a tail's end is the cause, if one of the two is
# If the doubt in the score's model (see `weigh`) exceeds this, as on most measured tables, the rules draw tails only
# from the marks of knowledge and experiments, and not from marks that the data gave. Tails of the second kind are then
# often reversed, or due only to a hidden cause.
_MOST_DOUBT = 0.25
# With fewer rows than this, most edges that are fitted as ↔ are true arcs that look confounded by chance. Such an edge
# then gets only the arrowhead that the score supports more strongly.
_LEAST_ROWS = 500
# To confirm an arc by its shape, this share of the required margin must come from the pair's shape alone.
_SHAPE_SHARE = 0.5


def orient(graph: MarkedGraph, mixed: FittedMixedGraph, by_tests: Skeleton, by_experiments: list[Claim]) -> None:
    """Draw the marks of the fitted mixed graph, and give each edge its probabilities.

    As in the hybrid, the marks are first drawn on a draft, to learn which arcs the tests confirm. The directions are
    then weighed, and only the arcs that come out likely are drawn on `graph`.
    """
    chances.settle_experiments(graph, by_experiments, mixed.margins)
    marker, draft = _Marker(graph, mixed, by_tests), graph.draft()
    marker.draw_confirmed(draft, mixed.margins, marker.shared_ends, mixed.margins, mixed.margins)
    heads = {end for end in marker.shared_ends if draft.mark(*end) is ARROW}
    # An edge that is fitted as ↔ but shows only one arrowhead is weighed as an arc.
    margins = mixed.margins | {
        (b, a): min(mixed.loss_as_arc(a, b), mixed.by_chance) for a, b in heads if (b, a) not in heads
    }
    confirmed = {(a, b) for a, b in margins if draft.mark(b, a) is ARROW}
    graph.colliders = marker.colliders
    graph.chances, doubt = chances.weighed(graph, mixed.fitted, mixed.graph.arcs(), margins, confirmed)
    ruled_out = (end for end in graph.ends() if graph.is_known(*end) and graph.mark(*end) is ARROW)
    graph.chances |= {pair(a, b): float(b < a) for a, b in ruled_out}

    likely = {end for end in graph.ends() if graph.chance(*end) >= weigh.ARROW_FROM}
    arcs = likely & mixed.margins.keys()
    causes = {arc for arc in arcs if graph.chance(*arc) >= _TAIL_FROM}
    # A likely cause gets no arrowhead, unless it is likely only because the other end cannot be the cause.
    heads -= {(a, b) for a, b in likely if graph.is_open(b, a)}
    heads = {(a, b) for a, b in heads if draft.mark(b, a) is ARROW or (b, a) in likely}
    if mixed.score.n < _LEAST_ROWS:
        heads -= {(a, b) for a, b in heads if (b, a) in heads and mixed.loss_as_arc(a, b) <= mixed.loss_as_arc(b, a)}
    by_rule = causes
    # So far the graph has only the marks of knowledge and experiments, and only those are sure enough for the rules to
    # draw tails from.
    if doubt > _MOST_DOUBT:
        marker.draw_by_rules(graph, arcs, causes, "rule")
        by_rule = set()
    marker.draw_confirmed(graph, arcs, heads, by_rule, causes)
    graph.settle((arrowheads(b, a) for a, b in arcs), "score")
    marker.draw_by_rules(graph, arcs, by_rule, "score")
    graph.chances |= chances.disputed(graph)
    graph.hidden_chances = confounding.chances(graph, mixed)


class _Marker:
    """Draws the marks of the fitted graph.

    Attributes
    ----------
    colliders
        The unshielded colliders that the tests bear out.
    shared_ends
        The ends of the edges a ↔ b at which a tail would fit worse.
    """

    def __init__(self, graph: MarkedGraph, mixed: FittedMixedGraph, by_tests: Skeleton) -> None:
        self._mixed, self._tested = mixed, TestedTriples(graph, mixed, by_tests)
        self._shapes: dict[Arc, bool] = {}
        triples = [
            (a, b, c)
            for b, around in graph.around.items()
            for a, c in combinations(sorted(around), 2)
            if graph.is_unshielded(a, b, c)
        ]
        self._tested.survey(triples)
        self.colliders = {(a, b, c) for a, b, c in triples if self._tested.contain(a, c, b) is False}
        model = mixed.graph
        ends = (end for link in mixed.shared for end in (link, link[::-1]))
        self.shared_ends = {(a, b) for a, b in ends if a not in model.ancestors(b) and mixed.loss_as_arc(a, b) > 0}

    def draw_confirmed(
        self,
        graph: MarkedGraph,
        arcs: Collection[Arc],
        heads: set[End],
        by_rule: Collection[Arc],
        by_shape: Collection[Arc],
    ) -> None:
        """Draw the marks that colliders, rules, shapes or the margins of ↔ confirm.

        Arrowheads are drawn only at the effects of `arcs`, and at the ends of ↔ edges that are listed in `heads`. The
        arcs in `by_rule` may get a tail from a rule, and those in `by_shape` may get one from their shape.
        """
        met = ((b, end) for a, b, c in self.colliders for end in (a, c))
        graph.settle((arrowheads(b, a) for b, a in met if (b, a) in heads or (a, b) in arcs), "collider")
        self.draw_by_rules(graph, arcs, by_rule, "rule")
        shapes = [(a, b) for a, b in sorted(arcs) if graph.is_open(a, b) and self._has_shape(a, b)]
        graph.settle((directed(a, b) if (a, b) in by_shape else arrowheads(b, a) for a, b in shapes), "shape")
        self.draw_by_rules(graph, arcs, by_rule, "shape")  # what follows from a shape rests on it
        clear = {end for end in heads if self._mixed.loss_as_arc(*end) >= _SHARED_MARGIN}
        graph.settle(starmap(arrowheads, [end for end in clear if end[::-1] in clear]), "score")

    def draw_by_rules(self, graph: MarkedGraph, arcs: Collection[Arc], causes: Collection[Arc], basis: Basis) -> None:
        """Apply FCI's rules, but let them draw only the marks of `arcs`.

        An arc a → b may get a tail only if it is among the `causes`, and b is fitted clearly better on a itself than on
        a's noise, which is the model for a ↔ b.
        """
        mixed, marks = self._mixed, Claim()
        for a, b in arcs:
            has_tail = (a, b) in causes and mixed.loss_as_shared(a, b) >= mixed.by_chance
            marks |= directed(a, b) if has_tail else arrowheads(b, a)
        fci.orient(graph, self._tested, basis, marks)

    def _has_shape(self, a: int, b: int) -> bool:
        """Return whether the shape of the data confirms a → b.

        A collider at b gives a → b a margin over its reverse even if the truth is a ↔ b. So a share of the margin must
        come from the pair's shape alone.
        """
        if (a, b) not in self._shapes:
            mixed, terms = self._mixed, self._mixed.fitted.dag.score.terms
            self._shapes[a, b] = False
            if shape.is_testable(terms[a], terms[b]):
                margin = min(mixed.margins[a, b], mixed.asymmetry(a, b) / _SHAPE_SHARE)
                self._shapes[a, b] = shape.is_confirmed(a, b, margin, mixed.family(b), terms[a], mixed.fitted.sample)
        return self._shapes[a, b]
