"""The marks of the search with hidden causes.

A mark is drawn only if the fitted mixed graph has it, and the search found no graph of nearly the same score that
changes it. A Markov equivalent graph could still change it, so each mark also needs a reason: a collider, a rule, a
shape, or a margin that the score would not give if an equivalent graph lacked the mark.
"""

from collections.abc import Collection
from itertools import starmap

from kcipt_ci.graph.marks import ARROW, Claim, End, MarkedGraph, arrowheads
from kcipt_ci.graph.nodes import Arc, pair
from kcipt_ci.search.hidden import FittedMixedGraph
from kcipt_ci.search.orient import confounding, likely, weigh

# Nats by which a ↔ b must beat both arcs, if no collider shows it. An arc that fits only with a cancelling edge loses
# log n, less the cost of ↔ and whatever that edge gains by chance, so a much larger margin would find few.
_SHARED_MARGIN = 4.0
_TAIL_FROM = 0.85  # the least probability that a tail's end is the cause, if one of the two is
# With less trust in the score's model than this, as on most measured tables, the rules draw tails only from the marks
# of knowledge and experiments. Tails that follow from the data's marks are then often reversed, or due only to a hidden
# cause.
_LEAST_TRUST = 0.4
# With fewer rows than this, most edges that are fitted as ↔ are true arcs that look confounded by chance. Such an edge
# then gets only the arrowhead that the score supports more strongly.
_LEAST_ROWS = 500


def orient(graph: MarkedGraph, mixed: FittedMixedGraph, by_experiments: list[Claim]) -> None:
    """Draw the likely marks of the fitted mixed graph, by the steps of `likely`, and weigh each edge."""
    confirmation, preferred = likely.start(graph, mixed.fitted, mixed, by_experiments)
    # A rule may give a → b a tail only if b is fitted clearly better on a itself than on a's noise, as for a ↔ b.
    direct = {arc for arc in preferred if mixed.loss_as_shared(*arc) >= mixed.by_chance}

    def draw(on: MarkedGraph, arcs: set[Arc], heads: set[End], by_rule: set[Arc], by_shape: Collection[Arc]) -> None:
        confirmation.draw(on, arcs, heads, by_rule & direct, by_shape)
        clear = {end for end in heads if mixed.loss_as_arc(*end) >= _SHARED_MARGIN}
        on.settle(starmap(arrowheads, [end for end in clear if end[::-1] in clear]), "score")

    ends = (end for link in mixed.shared for end in (link, link[::-1]))
    heads = {(a, b) for a, b in ends if a not in mixed.graph.ancestors(b) and mixed.loss_as_arc(a, b) > 0}
    draw(draft := graph.draft(), preferred, heads, preferred, preferred)
    heads = {end for end in heads if draft.mark(*end) is ARROW}
    # An edge that is fitted as ↔ but shows only one arrowhead is weighed as an arc.
    halves = {(b, a): min(mixed.loss_as_arc(a, b), mixed.by_chance) for a, b in heads if (b, a) not in heads}
    chosen, trust = likely.weigh_links(graph, confirmation, mixed.margins | halves, draft)
    ruled_out = {end for end in graph.ends() if graph.is_known(*end) and graph.mark(*end) is ARROW}
    graph.chances |= {pair(a, b): float(b < a) for a, b in ruled_out}
    chosen |= {(b, a) for a, b in ruled_out if graph.chance(b, a) >= weigh.ARROW_FROM}

    arcs = chosen & preferred
    causes = {arc for arc in arcs if graph.chance(*arc) >= _TAIL_FROM}
    # A likely cause gets no arrowhead, unless it is likely only because the other end cannot be the cause.
    heads -= {(a, b) for a, b in chosen if graph.is_open(b, a)}
    heads = {(a, b) for a, b in heads if draft.mark(b, a) is ARROW or (b, a) in chosen}
    if mixed.score.n < _LEAST_ROWS:
        heads -= {(a, b) for a, b in heads if (b, a) in heads and mixed.loss_as_arc(a, b) <= mixed.loss_as_arc(b, a)}
    by_rule = causes
    if trust < _LEAST_TRUST:  # so far the graph has only the marks of knowledge and experiments
        confirmation.draw_by_rules(graph, arcs, causes & direct, "rule")
        by_rule = set()
    draw(graph, arcs, heads, by_rule, causes)
    graph.settle((arrowheads(b, a) for a, b in arcs), "score")
    confirmation.draw_by_rules(graph, arcs, by_rule & direct, "score")
    graph.chances |= likely.disputed(graph)
    graph.hidden_chances = confounding.chances(graph, mixed)
