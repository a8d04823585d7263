"""Choose among more covariates than the rows can bear.

Leaving one out biases an effect by the product of its links to the treatment and to the outcome, so it is kept if
either link shows (Belloni, Chernozhukov and Hansen 2014). No level of significance applies: all that fit are kept.
"""

import warnings
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

import numpy as np

from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array, T
from kcipt_ci.data.table import some_rows

_ROWS_PER_TERM = 5
_MOST_TERMS, _MOST_ROWS = 200, 20_000  # these bound the time


def choose(candidates: Mapping[T, Array], held: Sequence[Array], targets: Sequence[Array], rows: int) -> list[T]:
    """Return the candidates to keep beside the `held` terms, which take their turns in each target's lasso path.

    Each target is held fixed for those after it, or noise that happened to follow both would be the first to be kept.
    Every array has a row for each observation and a column for each term. `rows` is how many a model will be fitted to.
    """
    from sklearn.linear_model import lars_path  # slow to load

    room = min(rows // _ROWS_PER_TERM, _MOST_TERMS) - sum(each.shape[1] for each in held)
    owners = [key for key, terms in candidates.items() for _ in terms.T]
    if len(owners) <= max(room, 0):
        return list(candidates)
    used = some_rows(len(targets[0]), _MOST_ROWS)
    fixed = np.c_[np.ones(len(used)), *(standardised(each[used]) for each in held)]
    paths = []
    with one_thread(), warnings.catch_warnings(action="ignore"):
        terms = np.hstack([standardised(each[used]) for each in candidates.values()])
        for aims in (standardised(each[used]) for each in targets):
            rest, left = (each - fixed @ np.linalg.lstsq(fixed, each, rcond=None)[0] for each in (terms, aims))
            paths += [[owners[j] for j in lars_path(rest, aim, max_iter=max(room, 0))[1]] for aim in left.T]
            fixed = np.c_[fixed, aims]
    chosen = set()
    for key in dict.fromkeys(chain.from_iterable(zip_longest(*paths))):
        if key in candidates and candidates[key].shape[1] <= room:
            chosen.add(key)
            room -= candidates[key].shape[1]
    return [key for key in candidates if key in chosen]


def standardised(terms: Array) -> Array:
    """Return each column with a mean of 0 and a variance of 1, and with 0 in its missing cells."""
    gaps = np.isnan(terms)
    centred = np.where(gaps, 0, terms - np.nansum(terms, 0) / np.maximum(np.sum(~gaps, 0), 1))
    return np.asarray(centred / np.where(np.ptp(centred, axis=0) > 0, centred.std(0), np.inf))
