"""The hybrid's second half: weigh each edge's directions, and draw the likely ones."""

from itertools import groupby, starmap

from kcipt_ci.graph.marks import Claim, MarkedGraph, directed
from kcipt_ci.search.fitted import FittedDag
from kcipt_ci.search.orient import chances, weigh
from kcipt_ci.search.orient.confirm import Confirmation


def orient(graph: MarkedGraph, fitted: FittedDag, by_experiments: list[Claim]) -> None:
    """Give each edge the probability of its direction, and draw the likely arrows.

    Each arrow gets the basis that assumes least. The marks are first drawn on a draft, to learn which arcs the tests
    confirm, and then again on `graph` for the likely arcs alone, so that no rule rests on an arrow that is not drawn.
    """
    chances.settle_experiments(graph, by_experiments, fitted.margins)
    confirmation, draft = Confirmation(graph, fitted), graph.draft()
    confirmation.draw(draft, fitted.margins)
    graph.colliders |= confirmation.colliders
    graph.chances, _ = chances.weighed(
        graph, fitted, fitted.dag.arcs(), fitted.margins, set(draft.arcs()), fitted.confounded
    )

    likely = [arc for arc in graph.ends() if graph.is_open(*arc) and graph.chance(*arc) >= weigh.ARROW_FROM]
    confirmation.draw(graph, fitted.margins.keys() & likely)
    # The likeliest arcs are drawn first, so that if some would form a cycle, only the least likely of them stays open.
    likely.sort(key=lambda arc: graph.chance(*arc), reverse=True)
    for _, arcs in groupby(likely, lambda arc: graph.chance(*arc)):
        left = {arc for arc in arcs if graph.is_open(*arc)}
        graph.settle(starmap(directed, left & fitted.margins.keys()), "score")
        graph.settle(starmap(directed, left - fitted.margins.keys()), "pattern")
    graph.chances |= chances.disputed(graph)
    graph.confounded = {link for link in fitted.confounded if graph.is_open(*link)}
