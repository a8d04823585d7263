"""The causal order that a linear model with non-Gaussian noise implies, as in DirectLiNGAM (Shimizu et al. 2011).

Where strong effects nearly cancel, a Gaussian score prefers a sparser DAG in another order, and no small move of the
search leads back to the true order.
"""

from collections.abc import Mapping

import networkx as nx
import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.transforms import standardise
from kcipt_ci.search.score.terms import Terms

_CLEAR = 2.0  # standard errors from which a correlation is regressed out


def order(terms: Mapping[int, Terms], candidates: nx.Graph) -> list[int]:
    """Return a causal order, by repeatedly taking the most exogenous node and regressing it out of the rest.

    The most exogenous node is the one with the least evidence that its remaining neighbours in `candidates` cause it.
    Nodes without a density come first.
    """
    found = [node for node, each in terms.items() if not each.warps]
    left = {node: each.scales[0][0] for node, each in terms.items() if each.warps}
    stale, ratios = set(left), dict[tuple[int, int], float]()
    while left:
        against = dict.fromkeys(left, 0.0)
        for a, b in candidates.edges:
            if a in left and b in left:
                if a in stale or b in stale:
                    ratios[a, b] = _log_ratio(left[a], left[b])
                against[b if ratios[a, b] > 0 else a] += ratios[a, b] ** 2
        found.append(min(against, key=against.__getitem__))
        first = left.pop(found[-1])
        stale = {node for node, values in left.items() if abs(values @ first) > _CLEAR * len(first) ** 0.5}
        left |= {node: standardise(_residual(left[node], first)) for node in stale}
    return found


def _log_ratio(a: Array, b: Array) -> float:
    """Return the log-likelihood per row of a → b less that of b → a: J(a) + J(b | a) − J(b) − J(a | b).

    The negentropy is J(u) ≈ 79.047 (E log cosh u − 0.37457)² + 7.4129 (E u exp(−u²/2))² (Hyvärinen 1998).
    """
    u = standardise(np.array([a, _residual(b, a), b, _residual(a, b)], np.float32))
    size = np.abs(u)
    tails = (size + np.log(1 + np.exp(-2 * size))).mean(1, float) - np.log(2)  # log cosh u
    skew = (u * np.exp(-u * u / 2)).mean(1, float)
    return float((79.047 * (tails - 0.37457) ** 2 + 7.4129 * skew**2) @ [1, 1, -1, -1])


def _residual(values: Array, given: Array) -> Array:
    return np.asarray(values - values @ given / len(given) * given)
