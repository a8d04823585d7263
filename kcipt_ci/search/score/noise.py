"""The local score of a mixed graph, in which a node may follow another's noise instead of its value.

If a → b, then b follows all of a. If a ↔ b, then b follows only the part of a that a's other causes leave:

    a = f(parents of a) + noise of a        b = g(parents of b, noise of a) + noise of b

Each noise is a function of earlier nodes alone, so the product of the families' likelihoods is a density, and it
compares with that of any DAG. In a linear Gaussian model this is the Cholesky factorisation of the errors' covariance.
"""

import weakref
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.graph.mixed import MixedGraph
from kcipt_ci.regression.columns import Column
from kcipt_ci.regression.transforms import standardise
from kcipt_ci.search.score.local import Fit, FlexibleScore
from kcipt_ci.search.score.terms import Terms, whiten

# The latest fits and the latest noises' terms each have a cache of `_KEPT_BYTES`, which holds at least `_LEAST_KEPT`
# entries. An entry that has been evicted is computed again if it is needed.
_KEPT_BYTES, _LEAST_KEPT = 2**26, 20
_BYTES_PER_ROW = 16, 250  # of a fit, and of terms


class Family(NamedTuple):
    """A child, its parents, and the families whose noise it follows."""

    child: int
    parents: tuple[int, ...]
    noises: tuple["Family", ...] = ()


class NoiseScore:
    """`fit` returns the fit of a family, and `noise` what it leaves of the child, as terms that can explain a node."""

    def __init__(self, score: FlexibleScore) -> None:
        self.n, self._score = score.n, score
        self._scores: dict[Family, float] = {}
        fits, noises = (max(int(_KEPT_BYTES / (size * self.n)), _LEAST_KEPT) for size in _BYTES_PER_ROW)
        owner: Any = weakref.proxy(self)  # bound methods would make a cycle, which keeps the caches until a collection
        self.fit = lru_cache(fits)(partial(NoiseScore._new_fit, owner))
        self.noise = lru_cache(noises)(partial(NoiseScore._new_noise, owner))

    def family(self, graph: MixedGraph, child: int) -> Family:
        """Return the child's family. A ↔ source with no sources of its own equals its noise, so counts as a parent."""
        sources = graph.sources[child]
        shared = [source for source in sources if sources[source] and graph.sources[source]]
        parents = tuple(source for source in sources if source not in shared)
        return Family(child, parents, tuple(self.family(graph, source) for source in shared))

    def __call__(self, family: Family) -> float:
        if not family.noises:
            return self._score(family.child, family.parents)
        if family not in self._scores:
            self._scores[family] = self.fit(family).score
        return self._scores[family]

    def probes(self, family: Family) -> Array:
        """Return the noise and its absolute value, standardised. The probes of independent noises are uncorrelated."""
        noise = self.fit(family).noise[0]
        return standardise(np.array([noise, np.abs(noise)]))

    def asymmetry(self, graph: MixedGraph, a: int, b: int) -> float:
        """Return the nats by which the fit of r on a beats that of a on r, for b's residual r given its other sources.

        The two ways tie in a linear Gaussian model, whatever the rest of the graph. So this is evidence of shape alone.
        """
        cause, effect = self._score.terms[a], self.noise(self.family(graph.without(a, b), b))
        return self._score.fit_terms(effect, [cause]).score - self._score.fit_terms(cause, [effect]).score

    def _given(self, family: Family) -> list[Terms]:
        return [*(self._score.terms[parent] for parent in family.parents), *map(self.noise, family.noises)]

    def _new_fit(self, family: Family) -> Fit:
        return self._score.fit_terms(self._score.terms[family.child], self._given(family))

    def _new_noise(self, family: Family) -> Terms:
        """Return the terms of the family's noise, with which it can explain another node.

        A child that is an exact function of its sources has no noise, so its own terms are returned. For a discrete
        child, curves of the residual could reconstruct the child itself. So the residuals of the child's own curves are
        used instead.
        """
        own, given, fit = self._score.terms[family.child], self._given(family), self.fit(family)
        if not given or fit.is_exact:
            return own
        if own.warps:
            return Terms([Column(fit.noise[0])], np.random.default_rng(0))
        design = self._score.pool.design(own, given)
        left = (block - design.select_for(block.astype(np.float32))[0] for block in own.curves)
        return own.as_parent(whiten(fit.noise), [block for block in map(whiten, left) if len(block)])
