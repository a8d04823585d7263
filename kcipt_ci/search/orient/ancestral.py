"""The marks of the search with hidden causes.

Each is a mark of the fitted mixed graph, and no other graph of nearly the same score changes it. An equivalent graph
could still change it, so each also needs a reason: a collider, a rule, a shape, or a margin that no equivalent graph
leaves.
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
# Beyond this doubt in the score's model, as on most measured tables, no rule draws a tail from what the data showed.
# Such tails are often reversed, or only the trace of a hidden cause.
_MOST_DOUBT = 0.25
# With fewer rows, most ↔ are true causes that chance makes look so, and they get only the surer arrowhead.
_LEAST_ROWS = 500
_SHAPE_SHARE = 0.5  # of the margin that confirms a shape, which must come from shape alone


def orient(graph: MarkedGraph, mixed: FittedMixedGraph, by_tests: Skeleton, by_experiments: list[Claim]) -> None:
    """As in the hybrid, a draft shows which arcs are confirmed, and only those that are then likely are drawn."""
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
    # An arrowhead does not stand at a likely cause, unless it is likely only because the other end cannot be one.
    heads -= {(a, b) for a, b in likely if graph.is_open(b, a)}
    heads = {(a, b) for a, b in heads if draft.mark(b, a) is ARROW or (b, a) in likely}
    if mixed.score.n < _LEAST_ROWS:
        heads -= {(a, b) for a, b in heads if (b, a) in heads and mixed.loss_as_arc(a, b) <= mixed.loss_as_arc(b, a)}
    by_rule = causes
    if doubt > _MOST_DOUBT:  # only the marks of knowledge and experiments, which are all so far, are sure enough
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
        self.colliders = {(a, b, c) for a, b, c in triples if self._tested.hold(a, c, b) is False}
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
        """Draw what is confirmed of the arrowheads of `arcs`, and of the shared `heads`.

        The last two arguments are the arcs that may get a tail in each way.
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
        """One of the `causes` gets a tail only if its effect follows all of it clearly better than its noise."""
        mixed, marks = self._mixed, Claim()
        for a, b in arcs:
            has_tail = (a, b) in causes and mixed.loss_as_shared(a, b) >= mixed.by_chance
            marks |= directed(a, b) if has_tail else arrowheads(b, a)
        fci.orient(graph, self._tested, basis, marks)

    def _has_shape(self, a: int, b: int) -> bool:
        """A collider at b gives a → b a margin even if a ↔ b, so a share of it must come from shape alone."""
        if (a, b) not in self._shapes:
            mixed, terms = self._mixed, self._mixed.fitted.dag.score.terms
            self._shapes[a, b] = False
            if shape.is_testable(terms[a], terms[b]):
                margin = min(mixed.margins[a, b], mixed.asymmetry(a, b) / _SHAPE_SHARE)
                self._shapes[a, b] = shape.is_confirmed(a, b, margin, mixed.family(b), terms[a], mixed.fitted.sample)
        return self._shapes[a, b]
