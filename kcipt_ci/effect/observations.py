"""The rows from which an effect is estimated."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import Table
from kcipt_ci.data.timeline import Timeline
from kcipt_ci.effect.window import Place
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
    baselines, raw
        As in `components.Removed`, and the series as they came.
    context
        In a time series, each row's level of the context, under the name of its column.
    intervened
        For each target of an experiment, the rows in which it was acted on.
    origin, labels
        For a table, each row's position in the user's, and the labels of all the user's rows.
    """

    table: Table
    nodes: Nodes
    levels: Mapping[int, Mapping[int, str]]
    seed: int
    timeline: Timeline | None = None
    nuisance: Table | None = None
    baselines: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    raw: Table | None = None
    context: "pd.Series | None" = None
    intervened: Mapping[Hashable, Array] = field(default_factory=dict)
    origin: Array | None = None
    labels: "pd.Index | None" = None

    def columns(self, name: Hashable) -> tuple[int, ...]:
        return self.nodes.members[self.nodes.names.index(name)]

    def values(self, place: Place) -> Array:
        """For a `place` (name, lag), return that variable's columns `lag` steps before each row, with NaN in gaps."""
        values = self.table.values[list(self.columns(place[0]))]
        if self.timeline is None:
            return values
        source = self.timeline.earlier(place[1])
        return np.where(source >= 0, values[:, source], np.nan)

    def has(self, place: Place) -> Array:
        return np.asarray(~np.isnan(self.values(place)).any(0))

    def wanted(self, untouched: Collection[Hashable] = (), lag: int = 0) -> Array:
        """Return the rows that the mask allows, but for experiments on the `untouched` and a run's first `lag`."""
        conditions = [np.ones(self.table.values.shape[1], bool)]
        conditions += [~self.intervened[name] for name in untouched if name in self.intervened]
        if line := self.timeline:
            conditions += [line.wanted, line.steps - line.steps[line.run.searchsorted(line.run)] >= lag]
        return np.asarray(np.all(conditions, 0))

    def reaches(self, lags: Iterable[int]) -> Array:
        """Return the rows for which the series has a row, complete or not, at each of the `lags`."""
        found = [self.timeline.earlier(lag) >= 0 for lag in set(lags)] if self.timeline else []
        return np.asarray(np.all([self.wanted(), *found], 0))

    def in_order(self, places: Iterable[Place]) -> list[Place]:
        """Sort the places in a way that depends neither on the variables' names nor on their order in the table."""
        return sorted(places, key=lambda place: (place[1], self.nodes.names.index(place[0])))

    def terms(self, place: Place, rows: Array) -> pd.DataFrame:
        """Return the numbers as they are, and an indicator for each level of a category but the commonest."""
        parts = []
        for j, values in zip(self.columns(place[0]), self.values(place)[:, rows], strict=True):
            name = f"{self.table.names[j]}" + f" (lag {place[1]})" * bool(self.timeline)
            parts += _terms(name, values, self.levels[j] if self.table.categorical[j] else None)
        return pd.DataFrame(np.reshape([each for _, each in parts], (-1, rows.sum())).T, columns=[n for n, _ in parts])

    def held(self, rows: Array, places: Collection[Place]) -> Array:
        """Return the terms of the `nuisance`, with only the baselines of these places."""
        columns = []
        if self.nuisance and self.timeline:
            shared = sorted(set(range(len(self.nuisance.names))).difference(*self.baselines.values()))
            columns = [(self.nuisance.values[k], self.nuisance.categorical[k]) for k in shared]
            for name, lag in self.in_order(places):
                own = (k for j in self.columns(name) for k in self.baselines.get(j, ()))
                columns += [(self.nuisance.values[k, self.timeline.earlier(lag)], False) for k in own]
        parts = [each for values, kind in columns for _, each in _terms("", values[rows], {} if kind else None)]
        return np.reshape(parts, (-1, rows.sum())).T

    def units(self, rows: Array, lag: int, reach: int | None) -> Array:
        """Return the number of the independent unit to which each of the `rows` belongs.

        A unit is a cluster, or else a single row. A time series is cut into √n blocks, as in the method of batch means.
        If rows are unrelated beyond some `reach`, shorter blocks do, whose variance has more degrees of freedom. A row
        goes by the time of its treatment, `lag` steps earlier, so that the blocks are the same at every lag.
        """
        if self.timeline:
            n = int(self.timeline.wanted.sum())
            length = n**0.5 if reach is None else min(max(n ** (1 / 3), reach + 1), n**0.5)
            return np.asarray(self.timeline.wanted.cumsum()[self.timeline.earlier(lag)[rows]] // length, int)
        if self.table.clusters is None:
            return np.arange(rows.sum())
        return np.asarray(np.unique(self.table.clusters[rows], return_inverse=True)[1])

    def has_many_levels(self, name: Hashable) -> bool:
        return any(self.table.categorical[j] and len(self.levels[j]) > MOST_LEVELS + 1 for j in self.columns(name))


def _terms(name: str, values: Array, levels: Mapping[int, str] | None) -> list[tuple[str, Array]]:
    if levels is None:
        return [(name, values)]
    codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return [
        (f"{name} = {levels.get(code)}", (values == code) + 0 * values)
        for code in codes[np.argsort(-counts, kind="stable")[1 : 1 + MOST_LEVELS]]
    ]
