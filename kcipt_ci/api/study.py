"""A user's table, made ready for the search that a spec asks for."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kcipt_ci._utils.findings import Finding, warn
from kcipt_ci._utils.types import Array
from kcipt_ci.api import series, tables
from kcipt_ci.api.levels import Signs
from kcipt_ci.api.spec import Spec
from kcipt_ci.data.table import Table
from kcipt_ci.detect import outcomes
from kcipt_ci.effect.observations import Observations
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.oracle import RANDOM_CONTROL
from kcipt_ci.record.reading import Reading
from kcipt_ci.search.problem import Problem


@dataclass(frozen=True)
class Study:
    """The immutable inputs of a search, which its result keeps.

    `table` is what the tests see. `signs`, `notes`, `reading` and `observations` are as in `tables.Prepared`.
    """

    spec: Spec
    table: Table
    problem: Problem
    signs: Signs
    notes: list[Finding]
    reading: Reading
    observations: Observations

    @property
    def nodes(self) -> Nodes:
        return self.problem.knowledge.nodes

    @property
    def variables(self) -> tuple[Hashable, ...]:
        """The names of the graph's nodes, in the table's order, without the contrast columns added for experiments."""
        return self.observations.nodes.in_table_order()

    def engine(self, rows: Array | None = None) -> Engine:
        """Return a new engine, with empty caches, for these rows or for all."""
        return Engine(self.table, self.spec.test, self.spec.cache_bytes, self.spec.cache_path, rows)

    def values(self, name: Hashable, lag: int) -> tuple[Array, bool]:
        """Return the values that the tests saw, and whether they are category codes. A group gives its first column."""
        column = self.nodes.columns(self.nodes.at(self.nodes.names.index(name), lag))[0]
        return self.table.values[column], self.table.categorical[column]

    def history(self, name: Hashable) -> tuple[Array, Array, Array | None, Array | None]:
        data, j = self.observations, self.observations.columns(name)[0]
        assert data.timeline and data.raw and data.nuisance
        moves = np.where(np.diff(data.timeline.run), 2, np.diff(data.timeline.steps))
        places, measured, left = np.r_[0, moves.cumsum()], data.raw.values[j], data.table.values[j]
        if not np.array_equal(measured, left, equal_nan=True):
            return places, measured, measured - left, left
        has_baseline = j in data.baselines and not data.table.categorical[j]
        return places, measured, data.nuisance.values[data.baselines[j][0]] if has_baseline else None, None

    def levels(self, name: Hashable) -> Mapping[int, str] | None:
        """Return the names of the codes that `values` gives for a category."""
        return self.observations.levels.get(self.observations.columns(name)[0])


def prepare(table: Any, spec: Spec) -> Study:
    """Read the table, check the names in the spec against it, and warn of what may mislead in it."""
    prepared = (series if spec.lagged else tables).prepare(table, spec)
    nodes = prepared.nodes
    if len(nodes) < 2:
        raise ValueError(f"A graph needs at least two variables, and the table has only {nodes.names[0]!r}.")
    knowledge = Knowledge(
        nodes,
        spec.tiers,
        spec.required,
        spec.forbidden,
        prepared.context,
        spec.search.gives_pag,
        prepared.experiments,
        spec.exogenous,
    )
    target = None if spec.target is None else nodes.find(spec.target, "target")
    problem = Problem(knowledge, prepared.variables, spec.seeks_same_time_links, prepared.hints, target)
    notes = prepared.notes + [RANDOM_CONTROL] * (spec.test.distance == "random")
    warn(*outcomes.warned(notes))
    if spec.cache_path is not None:  # `with_alpha` must find the file from another working directory too
        spec = replace(spec, cache_path=Path(spec.cache_path).expanduser().absolute())
    return Study(spec, prepared.table, problem, prepared.signs, notes, prepared.reading, prepared.observations)
