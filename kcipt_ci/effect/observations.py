"""The rows from which an effect is estimated."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import Table
from kcipt_ci.data.timeline import Timeline
from kcipt_ci.effect.question import Place
from kcipt_ci.graph.nodes import Nodes

# The most indicators that a categorical covariate gets, for its commoner levels. The limit bounds time and memory.
MOST_LEVELS = 200


@dataclass(frozen=True)
class Observations:
    """A `table` without lags, in its own units. A time series' trends, seasons and levels have been taken out.

    Attributes
    ----------
    levels
        By column, the names of a category's codes, the lowest level first.
    nuisance
        Columns of a time series that every estimate holds fixed.
    intervened
        For each target of an experiment, the rows in which it was acted on.
    """

    table: Table
    nodes: Nodes
    levels: Mapping[int, Mapping[int, str]]
    seed: int
    timeline: Timeline | None = None
    nuisance: Table | None = None
    intervened: Mapping[Hashable, Array] = field(default_factory=dict)

    def columns(self, name: Hashable) -> tuple[int, ...]:
        return self.nodes.members[self.nodes.names.index(name)]

    def values(self, place: Place) -> Array:
        """For a `place` (name, lag), return that variable's columns `lag` steps before each row, with NaN in gaps."""
        values = self.table.values[list(self.columns(place[0]))]
        if self.timeline is None:
            return values
        source = self.timeline.earlier(place[1])
        return np.where(source >= 0, values[:, source], np.nan)

    def usable(self, places: Sequence[Place], untouched: Collection[Hashable] = ()) -> Array:
        """Return which rows can be used.

        A row must have a value at all the `places`, be allowed by the mask, and not come from an experiment on a
        variable in `untouched`.
        """
        conditions = [~np.isnan(self.values(place)).any(0) for place in places]
        conditions += [~self.intervened[name] for name in untouched if name in self.intervened]
        conditions += [self.timeline.wanted] if self.timeline else []
        return np.asarray(np.all(conditions, 0))

    def covariates(self, places: Sequence[Place], rows: Array) -> Array:
        """Return a matrix with the numbers as they are, and an indicator for each level of a category.

        The order of its columns depends neither on the variables' names nor on their order in the table.
        """
        columns: list[tuple[Array, bool]] = []
        for name, lag in sorted(places, key=lambda place: (place[1], self.nodes.names.index(place[0]))):
            kinds = [self.table.categorical[j] for j in self.columns(name)]
            columns += zip(self.values((name, lag)), kinds, strict=True)
        if self.nuisance:
            columns += zip(self.nuisance.values, self.nuisance.categorical, strict=True)
        parts = [_indicators(values[rows]) if is_category else values[rows, None] for values, is_category in columns]
        return np.hstack([np.empty((rows.sum(), 0)), *parts])

    def units(self, rows: Array) -> Array:
        """Return the number of the independent unit to which each of the `rows` belongs.

        A unit is a cluster, or else a single row. A time series is cut into √n blocks, as in the method of batch means.
        """
        count = int(rows.sum())
        if self.timeline:
            return np.arange(count) * math.isqrt(count) // count
        if self.table.clusters is None:
            return np.arange(count)
        return np.asarray(np.unique(self.table.clusters[rows], return_inverse=True)[1])

    def has_many_levels(self, name: Hashable) -> bool:
        return any(self.table.categorical[j] and len(self.levels[j]) > MOST_LEVELS + 1 for j in self.columns(name))


def _indicators(codes: Array) -> Array:
    levels, counts = np.unique(codes, return_counts=True)
    return np.asarray(codes[:, None] == levels[np.argsort(-counts, kind="stable")[1 : 1 + MOST_LEVELS]], float)
