"""The share of false edges.

If a pair is not adjacent, one of its tests has a true null, so the largest of its p-values is a p-value for "no edge"
(Tsamardinos and Brown 2008). Benjamini and Hochberg's procedure on those, over all m candidate pairs, gives

    q₍ᵢ₎ = min over j ≥ i of m p₍ⱼ₎ / j.
"""

import numpy as np

from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.problem import Outcome


def qvalues(outcome: Outcome) -> dict[Pair, float]:
    """Return a q-value for each edge that was tested. A pair that was separated counts with p = 1."""
    pvalues = {link: outcome.results[test].pvalue for link, test in outcome.deciding.items()}
    links = sorted(pvalues, key=pvalues.__getitem__)
    ratios = np.array([pvalues[link] for link in links]) * candidates(outcome) / np.arange(1, len(links) + 1)
    return dict(zip(links, np.minimum.accumulate(ratios[::-1])[::-1].clip(max=1).tolist(), strict=True))


def candidates(outcome: Outcome) -> int:
    return len(outcome.candidates | outcome.graph.links)


def stricter_level(outcome: Outcome, fdr: float) -> float | None:
    """Return the level at which to search again, which is below the last one, or None if every edge has q ≤ fdr.

    Deleting the other edges would leave marks that rest on them, and pairs with no separating set.
    """
    found = qvalues(outcome).values()
    passed = sum(q <= fdr for q in found)
    if passed == len(found):
        return None
    return min(fdr * max(passed, 1) / candidates(outcome), float(np.nextafter(outcome.alpha, 0)))
