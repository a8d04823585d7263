"""Marks that are known before any test: from the order of time, and from the user."""

from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import MarkedGraph, arrowheads, directed
from kcipt_ci.search.orient.paths import against_tiers


def orient(graph: MarkedGraph, knowledge: Knowledge) -> None:
    """A direction that is ruled out gives an arrowhead, which leaves room for a hidden common cause if any may be."""
    lag = graph.nodes.lag
    graph.settle((directed(a, b) for a, b in graph.ends() if knowledge.requires(a, b)), "knowledge")
    outward = (end for end in graph.ends() if knowledge.is_exogenous(end[0]) and not knowledge.is_exogenous(end[1]))
    graph.settle((directed(*end) for end in outward if not knowledge.forbids(*end)), "knowledge")
    graph.settle((arrowheads(a, b) for a, b in graph.ends() if lag(a) < lag(b)), "time")
    if experiments := knowledge.experiments:  # the experimenter sets the context, so not even a hidden cause acts on it
        moved = (node for node in graph.around[experiments.context] if not knowledge.is_exogenous(node))
        graph.settle((directed(experiments.context, node) for node in moved), "knowledge")
    graph.settle((arrowheads(a, b) for a, b in graph.ends() if knowledge.forbids(a, b)), "knowledge")
    while graph.settle([arrowheads(*end) for end in against_tiers(graph, lambda a, b, c: False)], "knowledge"):
        pass
    if path := knowledge.describe_paths_back(graph.arcs()):
        graph.notes.append(
            f"These edges lead from a later tier to an earlier one, and time leaves them no other direction: {path}. "
            "Tiers hold at every lag. Check them, or use forbidden= to rule out only some lags."
        )
