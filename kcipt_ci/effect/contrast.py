"""The comparison that an effect measures: which values or levels of the treatment, on which scale of the outcome."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.table import LEAST_CLUSTERS
from kcipt_ci.effect import estimator
from kcipt_ci.effect.estimator import Estimate
from kcipt_ci.effect.observations import Observations
from kcipt_ci.effect.question import Place
from kcipt_ci.exceptions import InputError

_LEAST_ROWS, _LEAST_AT_LEVEL = 30, 5  # with fewer, cross-fitting has nothing to learn from
_MOST_LEVELS = 30  # the most levels that a treatment may have, since each needs its own propensity model


class TooLittleDataError(Exception):
    """The rows cannot give an estimate. The message says why."""


class Contrast:
    """A treatment and an outcome, ready for estimation under any adjustment set.

    `levels` lists the treatment's levels that are compared with the reference. For a numeric treatment it is [""].
    """

    def __init__(self, data: Observations, treatment: Place, outcome: Place, reference: Any) -> None:
        self._data, self._ends = data, [treatment, outcome]
        self._treatment, self._codes = self._read(treatment, "treatment")
        self._outcome, of_outcome = self._read(outcome, "outcome")
        cause, effect = f"one unit more of {treatment[0]}", str(outcome[0])
        self.levels = [""]
        if self._codes:
            if len(self._codes) > _MOST_LEVELS:
                raise ValueError(
                    f"treatment: {treatment[0]!r} has {len(self._codes)} levels, and the limit is {_MOST_LEVELS}. "
                    "Merge the rare ones."
                )
            self._reference = self._checked(reference)
            self.levels = [level for level in self._codes if level != self._reference]
            named = f" = {self.levels[0]}" if len(self.levels) == 1 else ""
            cause = f"{treatment[0]}{named}, against {self._reference},"
        elif reference is not None:
            raise InputError(
                f"reference belongs to a treatment with levels, and {treatment[0]!r} is a number. Drop it, or search "
                "with that column in categorical=.",
                "categorical",
            )
        if len(of_outcome) > 2:
            raise ValueError(
                f"outcome: {outcome[0]!r} has {len(of_outcome)} levels, so it has no mean. Make it a number, or a "
                "yes/no column for the level of interest."
            )
        if of_outcome:
            *_, (level, code) = of_outcome.items()
            self._outcome, effect = (self._outcome == code).astype(float), f"the risk of {outcome[0]} = {level}"
        self.title = f"Effect of {cause} on {effect}" + f" at lag {treatment[1]}" * bool(data.timeline)

    def _read(self, place: Place, argument: str) -> tuple[Array, dict[str, int]]:
        """Return the values, and for a category each level's code, the lowest first."""
        column, *others = self._data.columns(place[0])
        if others:
            raise ValueError(
                f"{argument}: {place[0]!r} is a group of columns. Take the one of interest out of it, and search again."
            )
        return self._data.values(place)[0], {level: code for code, level in self._data.levels.get(column, {}).items()}

    def _checked(self, reference: Any) -> str:
        """Return the level that `reference` names, or the lowest level if it is None.

        Levels are compared as text. A trailing ".0" is ignored, since a missing cell turns a column's 1 into 1.0.
        """
        if reference is None:
            return next(iter(self._codes))
        for level in self._codes:
            if level.removesuffix(".0") == str(reference).removesuffix(".0"):
                return level
        raise ValueError(f"reference: the treatment has no level {reference!r}. Its levels are {listing(self._codes)}.")

    def by_level(self, numbers: Any) -> Any:
        return pd.Series(numbers, self.levels) if len(self.levels) > 1 else float(numbers[0])

    def estimate(self, adjusted: Sequence[Place] | None, untouched: Collection[Hashable]) -> tuple[list[Estimate], int]:
        """Return each level's estimate, and the number of rows used.

        Rows from an experiment on a variable in `untouched` are left out. `adjusted` is None if the outcome causes the
        treatment, and every estimate is then 0.
        """
        data = self._data
        rows = data.usable([*self._ends, *(adjusted or ())], untouched)
        if adjusted is None:
            return [Estimate(0.0, 0.0, 0.0)] * len(self.levels), int(rows.sum())
        self._check(rows)
        sample = estimator.Sample(
            self._treatment[rows], self._outcome[rows], data.covariates(adjusted, rows), data.units(rows)
        )
        if not self._codes:
            return [estimator.estimate_slope(sample, data.seed)], int(rows.sum())
        codes = [float(self._codes[level]) for level in self.levels]
        return estimator.estimate_levels(sample, codes, self._codes[self._reference], data.seed), int(rows.sum())

    def _check(self, rows: Array) -> None:
        if rows.sum() < _LEAST_ROWS:
            raise TooLittleDataError(f"only {rows.sum()} rows are complete, and it needs {_LEAST_ROWS}")
        if self._data.table.clusters is not None and (count := self._data.units(rows).max() + 1) < LEAST_CLUSTERS:
            raise TooLittleDataError(f"only {count} clusters have a complete row, and it needs {LEAST_CLUSTERS}")
        for (name, _), values in zip(self._ends, (self._treatment, self._outcome), strict=True):
            if np.ptp(values[rows]) == 0:
                raise TooLittleDataError(f"{name!r} does not vary in the complete rows")
        values = np.unique(self._treatment[rows])
        codes = self._codes or {f"{value:g}": value for value in values if len(values) == 2}
        if rare := [level for level, code in codes.items() if np.sum(self._treatment[rows] == code) < _LEAST_AT_LEVEL]:
            raise TooLittleDataError(
                f"the treatment has under {_LEAST_AT_LEVEL} complete rows at {listing(rare)}. Merge the rare levels, "
                "or leave their rows out"
            )
