"""Marks that are known before any test: from the order of time, and from the user."""

from kcipt_ci._utils.findings import Finding
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import MarkedGraph, arrowheads, directed
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.orient.paths import against_tiers


def known_graph(knowledge: Knowledge, links: set[Pair], follows_paths: bool = True) -> MarkedGraph:
    """Return the links, and those from the context to the experiments' targets, with the marks that are known."""
    experiments = knowledge.experiments
    targeted = [(experiments.context, target) for target in experiments.targets] if experiments else []
    graph = MarkedGraph(knowledge.nodes, links | {pair(*arc) for arc in targeted}, knowledge.hidden_causes, knowledge)
    graph.settle((directed(*arc) for arc in targeted), "intervention")
    orient(graph, knowledge, follows_paths)
    return graph


def orient(graph: MarkedGraph, knowledge: Knowledge, follows_paths: bool = True) -> None:
    """Set the marks that follow from time and from the user's knowledge.

    If a → b is ruled out, the edge gets only an arrowhead at a, which leaves room for a ↔ b where hidden causes are
    allowed. A mark that keeps a path out of an earlier tier rests on other edges, and is set only with `follows_paths`.
    """
    lag = graph.nodes.lag
    graph.settle((directed(a, b) for a, b in graph.ends() if knowledge.requires(a, b)), "knowledge")
    outward = (end for end in graph.ends() if knowledge.is_exogenous(end[0]) and not knowledge.is_exogenous(end[1]))
    graph.settle((directed(*end) for end in outward if not knowledge.forbids(*end)), "knowledge")
    graph.settle((arrowheads(a, b) for a, b in graph.ends() if lag(a) < lag(b)), "time")
    if experiments := knowledge.experiments:  # the experimenter sets the context, so not even a hidden cause acts on it
        moved = (node for node in graph.around[experiments.context] if not knowledge.is_exogenous(node))
        graph.settle((directed(experiments.context, node) for node in moved), "knowledge")
    graph.settle((arrowheads(a, b) for a, b in graph.ends() if knowledge.forbids(a, b)), "knowledge")
    if not follows_paths:
        return
    while graph.settle([arrowheads(*end) for end in against_tiers(graph, lambda a, b, c: False)], "knowledge"):
        pass
    if path := knowledge.describe_paths_back(graph.arcs()):
        text = (
            f"These edges lead from a later tier to an earlier one, and time leaves them no other direction: {path}. "
            "Tiers hold at every lag. Check them, or use forbidden= to rule out only some lags."
        )
        leads_back = knowledge.leads_back(graph.arcs())
        backward = [arc for arc in graph.arcs() if leads_back(*arc)]
        graph.notes.append(Finding("against knowledge", text, graph.nodes.names_in(backward), ["tiers", "forbidden"]))
