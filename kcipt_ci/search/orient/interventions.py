"""Direct the edges at an experiment's target by whose distribution the experiment moves.

The contrast I causes its target T and nothing causes it, so I → T *-* Y is an unshielded triple (Mooij et al. 2020). If
T causes Y, then Y moves, and only sets that hold T separate it from I. If not, a set without T separates them, and
adding T joins them again. The smallest separating sets decide, since they have the most power.
"""

from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.experiments import Experiments
from kcipt_ci.graph.marks import Claim, MarkedGraph, arrowheads, directed
from kcipt_ci.graph.nodes import pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.runner import test_of
from kcipt_ci.search.skeleton.levels import Sets, Skeleton


def claims(graph: MarkedGraph, log: Log, experiments: Experiments, variables: list[int]) -> list[Claim]:
    around = {node: graph.around[node].intersection(variables) for node in graph.around}
    triples = [
        (contrast, target, other)
        for contrast, targets in experiments.contrasts.items()
        for target in targets
        for other in around[target] - targets
    ]
    sets = {pair(contrast, other): Sets([around[other]]) for contrast, _, other in triples}
    moved = Skeleton(set(sets))
    for depth in log.depths():
        if not moved.prune(log, {link: sets[link] for link in moved.links}, depth, "experiments, depth"):
            break

    # A variable that the only target's experiment clearly moves descends from it, whatever some set then shows.
    plainly = log.refuted({link: (link, ()) for link in sets}, len(sets))
    below = {(t, other) for i, t, other in triples if len(experiments.contrasts[i]) == 1 and pair(i, other) in plainly}
    found, joining = [], {}
    for contrast, target, other in triples:
        link = pair(contrast, other)
        votes = {target in given for given in moved.separators.get(link, ())}
        if votes == {True}:
            found.append(directed(target, other))
        elif votes == {False} and (target, other) not in below:
            best = log.best(link, moved.separators[link])
            joining[target, other, contrast] = test_of(*link, (*best, target))
    log.run(joining.values(), "experiments")
    found += [arrowheads(target, other) for (target, other, _), test in joining.items() if log.is_dependent(test)]

    tried = sorted((test for test in log.results if test[0] in moved.links), key=lambda t: log.results[t].pvalue)
    if stray := log.refuted({test[0]: test for test in tried}, len(sets)):
        name = log.nodes.name
        pairs = listing(sorted(f"{name(node)!r} in {name(contrast)!r}" for node, contrast in stray), quote=False)
        graph.notes.append(
            f"The listed targets do not explain why these variables move: {pairs}. Those experiments direct no edge to "
            "them. If they are targets too, add them to interventions=."
        )
    return found
