"""Everything that a search leaves for later steps, apart from the data."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from kcipt_ci._utils.findings import Finding
from kcipt_ci.graph.knowledge import Background
from kcipt_ci.graph.nodes import name_order
from kcipt_ci.record.effects import KeptEffect, graph_hash
from kcipt_ci.record.evidence import directions_of, look_up
from kcipt_ci.record.reading import Names, Reading
from kcipt_ci.search.algorithms import ALGORITHMS, Algorithm


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    """A result. Its tables are those that `Discovery` describes, and nothing changes them in place.

    Attributes
    ----------
    names
        The variables, in the table's order.
    target
        If there is one, the graph holds only this variable's edges.
    same_time
        Whether a time series was searched for links at lag 0.
    older
        The links (source, target, lag) that a search of series found beyond its lags, and conditioned on.
    corrections
        What the search did about its findings, without being asked.
    effects
        Every effect that was asked for, in that order.
    provenance
        The versions and the arguments, for a methods section. It is written for people, and no step depends on it.
        The first files have none.
    """

    algorithm: str
    alpha: float
    fdr: float | None = None
    names: Names
    target: Hashable | None = None
    same_time: bool = False
    older: tuple[tuple[Hashable, Hashable, int], ...] = ()
    reading: Reading
    knowledge: Background = Background()  # noqa: RUF009, since it is frozen
    corrections: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()
    edges: pd.DataFrame
    evidence: pd.DataFrame
    directions: pd.DataFrame = field(default_factory=lambda: directions_of([]))
    tests: pd.DataFrame
    separations: pd.DataFrame
    scores: pd.DataFrame
    frequencies: pd.DataFrame
    effects: tuple[KeptEffect, ...] = ()
    provenance: Mapping[str, Any] | None = None

    @property
    def search(self) -> Algorithm:
        return ALGORITHMS[self.algorithm]

    @property
    def lags(self) -> tuple[int, ...]:
        return self.reading.lags

    @property
    def max_lag(self) -> int:
        return max(self.lags, default=0)

    @property
    def sorted_names(self) -> list[Hashable]:
        """The variables by name, so that no file, and no picture of a table, depends on the order of the columns."""
        return sorted(self.names, key=name_order)

    @property
    def valid_effects(self) -> list[KeptEffect]:
        """The effects that were estimated on these very edges."""
        own = graph_hash(self.edges) if self.effects else None
        return [effect for effect in self.effects if effect.graph_hash == own]

    def with_edges(self, edges: pd.DataFrame) -> "Record":
        """Return the record of these edges, which a user may have sorted, filtered or edited."""
        return replace(self, edges=edges.copy(), evidence=look_up(edges, self.evidence))

    def with_effect(self, effect: KeptEffect) -> "Record":
        """Return the record with one more effect. Asking the very same question again adds nothing."""
        return self if effect in self.effects else replace(self, effects=(*self.effects, effect))
