"""From the observations and an adjustment set to the samples that the estimator takes."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.table import LEAST_CLUSTERS
from kcipt_ci.effect import learners, missing, selection
from kcipt_ci.effect.estimand import Estimand
from kcipt_ci.effect.estimator import NO_OVERLAP, Sample
from kcipt_ci.effect.observations import Observations
from kcipt_ci.effect.window import Place

_LEAST_ROWS, _LEAST_AT_LEVEL = 30, 5  # with fewer, cross-fitting has nothing to learn from
_LEAST_UNITS_AT_LEVEL = 3  # the variance among fewer clusters says next to nothing
_HELD = (None, -1)  # stands for the nuisance of a time series


class TooLittleDataError(Exception):
    """The rows cannot give an estimate. The message says why."""


class Samples(NamedTuple):
    """One sample for each imputation.

    Attributes
    ----------
    rows
        Their positions among the observations.
    terms
        The names of their covariates, apart from the last ones, which are the nuisance.
    incomplete
        The share of the rows that lack a cell or a time step that the estimate would use.
    """

    draws: list[Sample]
    rows: Array
    terms: list[str]
    incomplete: float


def affordable(
    data: Observations, ends: Sequence[Place], fixed: Collection[Place], spare: Collection[Place], groups: int = 1
) -> list[Place]:
    """Return those of the `spare` covariates that the rows can bear beside the `fixed` ones."""
    rows = data.wanted() & np.all([data.has(place) for place in ends], 0)
    if not (spare and rows.any()):
        return list(spare)
    held = [*_terms(data, fixed, rows).values(), data.held(rows, ends)]
    return selection.choose(
        _informative(data, spare, rows), held, list(_terms(data, ends, rows).values()), rows.sum() // groups
    )


def samples(
    data: Observations,
    estimand: Estimand,
    adjusted: Collection[Place],
    confounders: Collection[Place],
    others: Collection[Place],
    untouched: Collection[Hashable],
) -> Samples:
    """Return the samples for an adjustment, or raise `TooLittleDataError`.

    The `others` may explain why cells are missing. Rows from an experiment on a variable in `untouched` are left out.
    """
    (treatment, outcome), lags = estimand.ends, [lag for _, lag in (*estimand.ends, *adjusted)]
    wanted = data.wanted(untouched, max(lags)) & (estimand.weights > 0)
    rows = wanted & data.reaches(lags)
    if rows.sum() < _LEAST_ROWS:
        raise TooLittleDataError(f"only {rows.sum()} rows are complete, and it needs {_LEAST_ROWS}")
    vital = [treatment, estimand.by] if estimand.by and not estimand.is_by_context else [treatment]
    covariates = data.in_order(place for place in adjusted if place not in vital)
    names = [name for place in covariates for name in data.terms(place, rows)]
    terms = _terms(data, [*vital, *covariates], rows) | {
        _HELD: data.held(rows, estimand.ends),
        outcome: estimand.outcome[rows, None],
    }
    weighed = missing.to_weigh(
        terms,
        vital,
        [each for each in covariates if each in confounders],
        [each for each in covariates if each not in confounders],
    )
    is_whole = ~np.any([missing.gaps(each) for each in terms.values()], 0)
    is_used = ~np.any([missing.gaps(terms[place]) for place in (*weighed, outcome)], 0)
    if is_used.sum() < _LEAST_ROWS:
        gappy = listing(dict.fromkeys(place[0] for place in (*weighed, outcome) if missing.gaps(terms[place]).any()))
        raise TooLittleDataError(f"only {is_used.sum()} rows are complete in {gappy}, and it needs {_LEAST_ROWS}")
    # Given its own past the treatment is news, whose products with the errors are uncorrelated (Montiel Olea and
    # Plagborg-Møller 2021).
    clusters = data.units(
        rows, treatment[1], estimand.longest if (treatment[0], treatment[1] + 1) in adjusted else None
    )
    check(data, estimand, estimand.treatment[rows][is_used], estimand.outcome[rows][is_used], clusters[is_used])

    if not is_whole.all():
        terms |= _helpers(_informative(data, set(others) - set(terms), rows), terms[outcome], is_whole, is_used)
    folds = learners.deal(clusters, 1.0 * is_whole, data.seed)
    kept, weights, recorded, draws, unreached = missing.complete(
        terms, weighed, outcome, estimand.weights[rows], folds, data.seed
    )
    if (share := sum(unreached.values())) > NO_OVERLAP:
        name, _ = max(unreached, key=unreached.__getitem__)
        raise TooLittleDataError(
            f"{share:.0%} of the rows are of a kind in which {name!r} is next to never recorded. Keep to the rows in "
            "which it could be. If a column merely follows from its being missing, exclude that"
        )
    ends, found = (estimand.treatment[rows], estimand.outcome[rows]), []
    for draw, guess in draws:
        matrix = np.hstack([draw[key] for key in (*covariates, _HELD)])
        found.append(Sample(*ends, matrix, clusters, weights, recorded, guess, share, bool(data.timeline)).part(kept))
    return Samples(found, np.flatnonzero(rows)[kept], names, float(1 - is_whole.sum() / wanted.sum()))


def _helpers(others: dict[Place, Array], outcome: Array, is_whole: Array, is_used: Array) -> dict[Place, Array]:
    """Return the terms of other variables that may tell which cells are missing, or what they held.

    A term that is constant in the rows used, such as a flag for dropping out, only repeats which those are.
    """
    varying = {place: each[:, selection.standardised(each[is_used]).any(0)] for place, each in others.items()}
    chosen = selection.choose(varying, [], [outcome, 1.0 * is_whole[:, None]], is_used.sum() // 2)
    return {place: varying[place] for place in chosen if varying[place].size}


def check(data: Observations, estimand: Estimand, treatment: Array, outcome: Array, clusters: Array) -> None:
    """Raise `TooLittleDataError` unless these rows, which have both ends, can give an estimate."""
    if len(treatment) < _LEAST_ROWS:
        raise TooLittleDataError(f"only {len(treatment)} rows are complete, and it needs {_LEAST_ROWS}")
    if data.table.clusters is not None and (count := len(np.unique(clusters))) < LEAST_CLUSTERS:
        raise TooLittleDataError(f"only {count} clusters have a complete row, and it needs {LEAST_CLUSTERS}")
    for (name, _), values in zip(estimand.ends, (treatment, outcome), strict=True):
        if not np.ptp(values) > 0:
            raise TooLittleDataError(f"{name!r} does not vary in the complete rows")
    values, counts = np.unique(treatment, return_counts=True)
    arms = {
        estimand.levels[code]: treatment == code
        for pair in estimand.pairs.values()
        if estimand.levels
        for code in pair or ()
    }
    # A number that is nearly always the same has as little to go on as a rare level.
    arms = arms or {f"values other than {values[counts.argmax()]:g}": treatment != values[counts.argmax()]}
    if rare := [level for level, rows in arms.items() if rows.sum() < _LEAST_AT_LEVEL]:
        raise TooLittleDataError(
            f"the treatment has under {_LEAST_AT_LEVEL} complete rows at {listing(rare, quote=bool(estimand.levels))}. "
            "Merge the rare levels, or leave their rows out"
        )
    if rare := [level for level, rows in arms.items() if len(np.unique(clusters[rows])) < _LEAST_UNITS_AT_LEVEL]:
        raise TooLittleDataError(
            f"the treatment is at {listing(rare, quote=bool(estimand.levels))} in under {_LEAST_UNITS_AT_LEVEL} "
            f"{'stretches of time' if data.timeline else 'clusters'}, so its effect cannot be told from theirs"
        )


def _terms(data: Observations, places: Collection[Place], rows: Array) -> dict[Place, Array]:
    return {place: data.terms(place, rows).to_numpy() for place in data.in_order(places)}


def _informative(data: Observations, places: Collection[Place], rows: Array) -> dict[Place, Array]:
    """Return the terms of the variables that vary, are mostly recorded, and do not merely tell the rows apart."""
    found = _terms(data, [place for place in places if not data.has_many_levels(place[0])], rows)
    return {
        place: each
        for place, each in found.items()
        if np.mean(~missing.gaps(each)) >= missing.LEAST_RECORDED and selection.standardised(each).any()
    }
