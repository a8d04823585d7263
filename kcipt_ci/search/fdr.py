"""The share of false edges.

If a pair is not adjacent, one of its tests has a true null, so the largest of its p-values is a p-value for "no edge"
(Tsamardinos and Brown 2008). Benjamini and Hochberg's procedure on those, over all m candidate pairs, gives

    q₍ᵢ₎ = min over j ≥ i of m p₍ⱼ₎ / j.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.stats import false_discovery_control

from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.problem import Outcome, Problem
from kcipt_ci.search.runner import test_of
from kcipt_ci.search.skeleton.levels import Skeleton


def qvalues(outcome: Outcome) -> dict[Pair, float]:
    """Return a q-value for each edge that was tested. A pair that was separated counts with p = 1."""
    tested = [outcome.results[test].pvalue for test in outcome.deciding.values()]
    pvalues = np.pad(tested, (0, candidates(outcome) - len(tested)), constant_values=1)
    return dict(zip(outcome.deciding, np.atleast_1d(false_discovery_control(pvalues)).tolist(), strict=False))


def candidates(outcome: Outcome) -> int:
    return len(outcome.candidates | outcome.graph.links)


def control(search: Callable[[Problem, float], Outcome], problem: Problem, alpha: float, fdr: float) -> Outcome:
    """Search at ever lower levels, from `alpha`, until every edge has q ≤ fdr.

    Deleting the other edges instead would leave marks that rest on them, and pairs with no separating set.
    """
    while True:
        outcome = search(problem, alpha)
        found = qvalues(outcome).values()
        if (passed := sum(q <= fdr for q in found)) == len(found) or not outcome.is_finished:
            return outcome
        alpha = min(fdr * max(passed, 1) / candidates(outcome), float(np.nextafter(alpha, 0)))
        problem = replace(problem, apart={**problem.apart, **outcome.skeleton.separators})


def keep_apart(problem: Problem, log: Log, skeleton: Skeleton) -> None:
    """Remove the links that an earlier search at a higher alpha separated, since their p-values exceed this alpha too.

    This search might not find those separations itself. Once a lower alpha has removed a weak parent, no test
    conditions on that parent, and a proxy for it would be linked to the child in its place.
    """
    experiments = problem.knowledge.experiments
    implicit = {experiments.context} if experiments else set()
    back = sorted(skeleton.links & problem.apart.keys())
    tests = [test_of(*link, set(given) - implicit) for link in back for given in sorted(problem.apart[link])]
    log.run(tests, "earlier separations")
    for test in tests:
        skeleton.separate(*test)
