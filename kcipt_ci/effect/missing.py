"""Allow for missing cells, on the assumption that the recorded ones explain which are missing.

Weighting the complete rows needs no model of the missing values, but loses the other rows. Imputing keeps them, but
its model is a line. So the treatment and the confounders are weighted for, unless too few rows would be left, and the
other covariates are imputed. The outcome has both: its mean given the other columns, corrected by weighted residuals.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import some_rows
from kcipt_ci.effect import estimator, learners
from kcipt_ci.effect.selection import standardised

LEAST_RECORDED = 0.5  # a variable with a smaller share of its cells is never imputed for adjustment
# The share of the rows that weighting must leave, for a confounder and for any other covariate.
_LEFT_BY_CONFOUNDER, _LEFT_BY_OTHER = 1 / 3, 0.9
_LEAST_GAPS = 5  # fewer say nothing of why cells are missing
_ROWS_PER_PRODUCT = 10
_DRAWS, _ROUNDS, _MOST_ROWS = 5, 10, 5_000  # the imputations, the rounds of each, and the rows that a line is fitted to

Terms = Mapping[Any, Array]  # for each variable, a row for each observation and a column for each term


class Completion(NamedTuple):
    """The `rows` that are kept. All else is given for every row, and is as in `estimator.Sample`.

    `draws` has the terms of each imputation, and its guess at the outcome. `unreached` is by variable.
    """

    rows: Array
    weights: Array
    recorded: Array
    draws: list[tuple[Terms, Array]]
    unreached: dict[Any, float]


def gaps(terms: Array) -> Array:
    return np.asarray(np.isnan(terms).any(1))


def to_weigh(terms: Terms, vital: Sequence[Any], confounders: Collection[Any], others: Collection[Any]) -> list[Any]:
    """Return the variables in which a row must be complete, in the order in which they are weighted for."""
    chosen = list(vital)
    kept = ~np.any([gaps(terms[key]) for key in vital], 0)
    whole = kept.sum()
    for keys, least in ((confounders, _LEFT_BY_CONFOUNDER), (others, _LEFT_BY_OTHER)):
        for key in sorted(keys, key=lambda key: gaps(terms[key]).sum()):
            has = ~gaps(terms[key])
            if np.sum(kept & has) >= min(least * whole, kept.sum()) or has.mean() < LEAST_RECORDED:
                chosen.append(key)
                kept = kept & has
    return sorted((key for key in chosen if gaps(terms[key]).any()), key=lambda key: gaps(terms[key]).sum())


def complete(terms: Terms, weighed: list[Any], outcome: Any, weights: Array, folds: Array, seed: int) -> Completion:
    """Weigh the rows that have all the `weighed` variables, and impute the rest of the `terms`.

    A row's chance of being complete is the product, over those variables, of its chance of having one given all that
    are not weighted for later.
    """
    rng, absent = np.random.default_rng(seed), {key: gaps(each) for key, each in terms.items()}
    is_drawn = any(absent[key].any() for key in terms if key != outcome and key not in weighed)
    filled = [_imputed(terms, rng) if is_drawn else terms for _ in range(_DRAWS if is_drawn else 1)]
    known = filled[0] if is_drawn or not (weighed and absent[outcome].any()) else _imputed(terms, rng)
    rows, inverses, unreached = np.ones(len(weights), bool), [], {}
    for k, key in enumerate([*weighed, outcome]):
        has, lost = ~absent[key], rows & absent[key]
        inverse = 1.0 * has
        if lost.sum() >= _LEAST_GAPS:
            # A variable that is mostly missing together with this one cannot say why, and its draws might show it.
            causes = [known[each] for each in terms if each not in weighed[k:] and absent[each][lost].mean() <= 0.5]
            features = np.hstack([np.empty((len(rows), 0)), *causes])[rows]
            chance = learners.predict(features, inverse[rows], folds[rows], weights[rows])[0]
            is_unseen = estimator.is_unseen(has[rows], chance, features, weights[rows])
            unreached[key] = float(np.average(is_unseen, weights=weights[rows]))
            inverse[rows] /= np.maximum(chance, estimator.floor(has[rows], weights[rows]))
            inverse /= np.average(inverse[rows], weights=weights[rows])
        if key != outcome:
            rows, weights = rows & has, weights * inverse
        inverses.append(inverse)

    def guess(draw: Terms) -> Array:
        found = np.zeros(len(rows))
        if absent[outcome][rows].any():
            features = np.hstack([each[rows] for key, each in draw.items() if key != outcome])
            found[rows] = learners.predict(
                features, terms[outcome][rows, 0], folds[rows], (weights * ~absent[outcome])[rows]
            )[0]
        return found

    return Completion(rows, weights, inverses[-1], [(draw, guess(draw)) for draw in filled], unreached)


def _imputed(terms: Terms, rng: np.random.Generator) -> Terms:
    """Draw the missing cells by chained equations, each a line in all the other variables on a Bayesian bootstrap.

    If the first term is a level of the treatment, and the rows suffice, the line differs by it. A draw is moved to the
    nearest value that was seen. For a term of two values, the line is its probability.
    """
    table = np.hstack(list(terms.values()))
    owner = np.repeat(np.arange(len(terms)), [each.shape[1] for each in terms.values()])
    absent, scaled, table = np.isnan(table), standardised(table), table.copy()
    has_arms = len(np.unique(table[~absent[:, 0], 0])) == 2
    with one_thread():
        for j in np.tile(np.flatnonzero(absent.any(0)), _ROUNDS):
            seen, others = np.flatnonzero(~absent[:, j]), owner != owner[j]
            values, first = np.unique(scaled[seen, j], return_index=True)
            used = seen[some_rows(len(seen), _MOST_ROWS)]
            is_crossed = has_arms and owner[j] > 0 and len(used) >= _ROWS_PER_PRODUCT * len(owner)
            design, new = (
                np.c_[np.ones(len(each)), each[:, others], each[:, :1] * each[:, others & (owner > 0) & is_crossed]]
                for each in (scaled[used], scaled[absent[:, j]])
            )
            weighted = design.T * rng.exponential(size=len(used))
            slopes = np.linalg.solve(weighted @ design + np.eye(design.shape[1]), weighted @ scaled[used, j])
            errors = (scaled[used, j] - design @ slopes) * np.sqrt(len(used) / max(len(used) - len(slopes), 1))
            noise = (
                np.ptp(values) * rng.uniform(-0.5, 0.5, len(new)) if len(values) == 2 else rng.choice(errors, len(new))
            )
            nearest = ((values[1:] + values[:-1]) / 2).searchsorted(new @ slopes + noise)
            scaled[absent[:, j], j], table[absent[:, j], j] = values[nearest], table[seen[first[nearest]], j]
    return {key: table[:, owner == k] for k, key in enumerate(terms)}
