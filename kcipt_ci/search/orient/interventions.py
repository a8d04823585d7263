"""Direct the edges at an experiment's target by whose distribution the experiment moves.

The contrast I causes its target T and nothing causes it, so I → T *-* Y is an unshielded triple (Mooij et al. 2020). If
T causes Y, then Y moves, and only sets that hold T separate it from I. If not, a set without T separates them, and
adding T joins them again. The smallest separating sets decide, since they have the most power.

A knockout or a large shift *displaces* its target: T all but determines I, so no set may hold it. Then T causes Y if Y
moves and no other target can account for that. If Y does not move, matching the rows on T stands in for adding T.
"""

from collections.abc import Hashable, Iterable

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.experiments import Experiments
from kcipt_ci.graph.marks import Claim, MarkedGraph, arrowheads, directed
from kcipt_ci.graph.nodes import Nodes, Pair, pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.runner import test_of
from kcipt_ci.search.skeleton import budget
from kcipt_ci.search.skeleton.levels import Sets, Skeleton
from kcipt_ci.search.skeleton.screened import Screen

_STAGE = "experiments, depth"


def claims(graph: MarkedGraph, log: Log, experiments: Experiments, variables: list[int], screen: Screen) -> list[Claim]:
    around = {node: graph.around[node].intersection(variables) for node in graph.around}
    triples = [
        (contrast, target, other)
        for contrast, targets in experiments.contrasts.items()
        for target in targets
        for other in around[target] - targets
    ]
    displaced = {
        pair(contrast, other): {node for node in around[other] if (contrast, node) in experiments.matched}
        for contrast, _, other in triples
    }
    sets = {link: Sets([around[other] - displaced[link]]) for i, _, other in triples for link in [pair(i, other)]}
    moved = Skeleton(set(sets))
    budget.prune(moved, log, lambda: {link: sets[link] for link in moved.links}, screen, _STAGE, every_set=True)
    tried = sorted((test for test in log.results if test[0] in moved.links), key=lambda t: log.results[t].pvalue)
    unexplained = log.clearly_dependent({test[0]: test for test in tried}, len(sets))

    # If an experiment has one target and clearly moves a variable, that variable is a descendant of the target, even if
    # some set without the target separates it from the contrast.
    plainly = log.clearly_dependent({link: (link, ()) for link in sets}, len(sets))
    below = {(t, other) for i, t, other in triples if len(experiments.contrasts[i]) == 1 and pair(i, other) in plainly}
    found, joining = [], {}
    for contrast, target, other in triples:
        link = pair(contrast, other)
        votes = {target in given for given in moved.separators.get(link, ())}
        alone = len(experiments.contrasts[contrast]) == 1
        if votes == {True} or (displaced[link] == {target} and link in (plainly if alone else unexplained)):
            found.append(directed(target, other))
        elif votes == {False} and (target, other) not in below:
            best, matched = log.best(link, moved.separators[link]), experiments.matched.get((contrast, target))
            test = test_of(*link, (*best, target)) if matched is None else test_of(matched, other, best)
            joining[target, other, contrast] = test
    log.run(joining.values(), "experiments")
    found += [arrowheads(target, other) for (target, other, _), test in joining.items() if log.is_dependent(test)]

    if moved.screened:
        text = (
            "These variables had too many conditioning sets to try in these experiments, so only the likeliest were "
            f"tested: {_describe(log.nodes, moved.screened)}. Their arrows by intervention are therefore less sure."
        )
        graph.notes.append(Finding("crowded", text, _moved(log.nodes, moved.screened)))
    if stray := [link for link in unexplained if not displaced[link]]:
        text = (
            f"The listed targets do not explain why these variables move: {_describe(log.nodes, stray)}. Those "
            "experiments direct no edge to them. If they are targets too, add them to interventions=."
        )
        graph.notes.append(Finding("unlisted target", text, _moved(log.nodes, stray), ["interventions"]))
    if shared := [link for link in unexplained if len(displaced[link]) > 1]:
        text = (
            "These variables move, but each neighbours several targets that are set far from their usual values: "
            f"{_describe(log.nodes, shared)}. Those experiments cannot tell which target is the cause. One that acts "
            "on a single target would."
        )
        graph.notes.append(Finding("several targets", text, _moved(log.nodes, shared)))
    return found


def _moved(nodes: Nodes, links: Iterable[Pair]) -> list[Hashable]:
    return nodes.names_in([node] for node, _ in links)


def _describe(nodes: Nodes, links: Iterable[Pair]) -> str:
    return listing(sorted(f"{nodes.name(node)!r} in {nodes.name(contrast)!r}" for node, contrast in links), quote=False)
