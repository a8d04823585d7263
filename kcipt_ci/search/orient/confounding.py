"""The probability that only a hidden cause links the two ends of an edge.

    odds = ratio(what is known of the edge) · (edges that the score fits as ↔ + 1) / (other edges + 10)

So the more hidden causes a table shows, the more an edge with a circle is suspected of being one.
"""

import math

from kcipt_ci.graph.marks import ARROW, TAIL, MarkedGraph
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.hidden import FittedMixedGraph

# These ratios come from simulations. `python -m benchmarks.hidden` scores them on simulations with other seeds, and
# prints the ratios that would fit those best. "fitted" is an edge with a circle that the score fits as ↔.
RATIOS = {"-->": 0.25, "o->": 2.0, "o-o": 4.0, "fitted": 6.0, "<->": 22.0}
_PRIOR_SHARED, _PRIOR_OTHERS = 1, 10


def chances(graph: MarkedGraph, mixed: FittedMixedGraph) -> dict[Pair, float]:
    prior = prior_odds(mixed)
    odds = {link: RATIOS[state(graph, mixed, link)] * prior for link in graph.links}
    found = {link: each / (1 + each) for link, each in odds.items()}
    for a, b in graph.ends():
        if graph.is_known(a, b) and (graph.mark(a, b) is TAIL or graph.is_known(b, a)):
            found[pair(a, b)] = float(graph.mark(a, b) is graph.mark(b, a) is ARROW)
    return found | dict.fromkeys(graph.withheld, math.nan)  # the ratios are for hidden causes of single pairs


def prior_odds(mixed: FittedMixedGraph) -> float:
    return (len(mixed.shared) + _PRIOR_SHARED) / (len(mixed.links()) - len(mixed.shared) + _PRIOR_OTHERS)


def state(graph: MarkedGraph, mixed: FittedMixedGraph, link: Pair) -> str:
    kind = graph.kind(*link) or str(graph.kind(*link[::-1]))
    return "fitted" if "o" in kind and link in mixed.shared else kind
