"""Find blocks of columns that look like measures of one hidden variable, as the items of a questionnaire do.

Under one factor the correlations are rᵢⱼ = λᵢλⱼ, and no set of the columns separates two of them. A large set only
weakens their dependence until a test misses it. So which of their edges remain is chance, and so are the colliders.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.search.score.sample import Sample
from kcipt_ci.search.scoring import Scoring
from kcipt_ci.search.skeleton.levels import Skeleton

# A block needs `_LEAST_COLUMNS` columns, since a smaller one, such as a handful of risk factors, fits one factor too
# easily. Columns that share a rating scale with a number of levels in `_SCALE_LEVELS` are likely to be the items of a
# questionnaire, so `_LEAST_ITEMS` of them are enough.
_LEAST_COLUMNS, _LEAST_ITEMS, _SCALE_LEVELS = 8, 5, range(5, 12)
# The allowed range of λ², the share of a column's variance that the factor explains. A column below the range says
# little about the factor. A column above it is almost the factor itself, which is then not hidden.
_LEAST_SHARE, _MOST_SHARE = 0.16, 0.9
_MISFIT = 0.1  # the root mean square that the correlations of a column's noise may have, beyond chance
_CHANCE = 1.5  # standard errors of a correlation, each 1/√n
_ROUNDS = 25  # of principal-axis factoring


@one_thread()
def mark(skeleton: Skeleton, scoring: Scoring, nodes: Nodes, variables: list[int]) -> None:
    """Enter each block's pairs in the skeleton's `one_factor`, with a note, unless measured columns explain it.

    Measured columns explain a block if at least half of its pairs are separated by sets that contain at most one of the
    block's columns.
    """
    for block in _candidates(scoring.sample, variables) if len(variables) >= _LEAST_ITEMS else ():
        pairs = list(combinations(sorted(block), 2))
        sets = (skeleton.separators.get(link, ()) for link in pairs)
        if 2 * sum(any(len(block.intersection(given)) <= 1 for given in each) for each in sets) < len(pairs):
            skeleton.one_factor.update(pairs)
            names = nodes.names_in([block])
            text = (
                f"These {len(block)} columns look like measures of one hidden variable, as the items of a "
                f"questionnaire do: {listing(names)}. An edge between two of them may then not be causal, and a "
                "missing one may show only a lack of power, so their edges are left open. Replace them by their mean, "
                "or make them one node with groups=."
            )
            skeleton.notes.append(Finding("one factor", text, names, ["groups"]))


def _candidates(sample: Sample, variables: list[int]) -> Iterator[set[int]]:
    """Yield the blocks among all the columns, and then those among the rest that share a rating scale."""
    ordered, correlations, rows = sample.rank_correlations(variables)
    free = set(range(len(ordered)))
    for places in _blocks(correlations, rows, _LEAST_COLUMNS):
        free.difference_update(places)
        yield {ordered[i] for i in places}
    scales = defaultdict(list)
    for i in sorted(free):
        if len(levels := sample.marginals(ordered[i])[0].levels) in _SCALE_LEVELS:
            scales[tuple(levels)].append(i)
    for items in scales.values():
        for places in _blocks(correlations[np.ix_(items, items)], rows, _LEAST_ITEMS):
            yield {ordered[items[i]] for i in places}


def _blocks(correlations: Array, rows: int, least: int) -> Iterator[Array]:
    """Yield each block as indices into `correlations`, starting from the column that is related to most others."""
    related = np.abs(correlations) >= max(_LEAST_SHARE, 2 * _CHANCE / rows**0.5)
    free, untried = np.ones(len(related), bool), np.ones(len(related), bool)
    while (counts := (related & free).sum(1) * (free & untried)).max(initial=0) >= least:
        candidates = np.flatnonzero(related[counts.argmax()] & free)
        if (block := _fitting(correlations, candidates, rows, least)) is None:
            untried[candidates] = untried[counts.argmax()] = False
        else:
            free[block] = False
            yield block


def _fitting(correlations: Array, block: Array, rows: int, least: int) -> Array | None:
    """Drop the worst fitting columns until one hidden factor fits the rest. Return None if it fits too few."""
    while len(block) >= least:
        shares, misfits = _fit(correlations[np.ix_(block, block)])
        if shares.max() > _MOST_SHARE:
            return None
        if shares.min() < _LEAST_SHARE:
            block = block[shares >= _LEAST_SHARE]
        elif misfits.max() > np.hypot(_MISFIT, _CHANCE / rows**0.5):
            block = np.delete(block, misfits.argsort()[-1 - len(block) // 50 :])  # a large block sheds several
        else:
            return block
    return None


def _fit(correlations: Array) -> tuple[Array, Array]:
    """Return each column's λ², and the root mean square of (rᵢⱼ − λᵢλⱼ) / √((1 − λᵢ²)(1 − λⱼ²)) over the others."""
    between = correlations - np.diag(correlations.diagonal())
    loadings = correlations[np.square(between).sum(1).argmax()]
    for _ in range(_ROUNDS):
        moved = between @ loadings + loadings**3
        loadings = moved / np.sqrt(abs(moved @ loadings) + 1e-30)
    noise = np.sqrt(1 - np.minimum(loadings**2, _MOST_SHARE))
    left = (between - np.outer(loadings, loadings) + np.diag(loadings**2)) / np.outer(noise, noise)
    return loadings**2, np.sqrt(np.square(left).sum(1) / (len(left) - 1))
