"""What `discover` returns."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from kcipt_ci._utils.types import Array
from kcipt_ci.graph import convert, metrics
from kcipt_ci.graph.nodes import name_order
from kcipt_ci.report import export

_SHOWN = 60  # edges in the repr


class About(NamedTuple):
    """What was searched. `names` are in the table's order.

    `provenance` is all that a methods section needs: the versions, the arguments and a hash of the table.
    """

    algorithm: str
    names: tuple[Hashable, ...]
    max_lag: int
    rows: int
    lags: tuple[int, ...] = ()
    provenance: Mapping[str, Any] | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class Discovery:
    """A graph with its evidence, as `discover` returns it. Its constructor is not public.

    Attributes
    ----------
    edges
        `source`, `target`, `kind`, `lag`, and `pvalue`: the largest among the tests that kept the edge, or NaN if it
        had none. With `bootstrap`, `frequency` is the share of subsamples in which the two were adjacent.
    evidence
        The rows of `edges`, with `basis`: why the marks were set, or "" for an open edge.
    tests
        Every test: `x` at `lag` against `y`, `given`, and the fields of its result.
    separations
        For each pair that a test separated, the row of `tests` that does so with the largest p-value.
    scores
        Every candidate link, strongest first: `source`, `target`, `lag`, the `pvalue` of its edge or its separation,
        `score`, which is −log₁₀ of that, and whether it was `kept`.
    frequencies
        With `bootstrap`: every edge that any subsample gave, by kind, with the share of subsamples that gave it.
    notes
        Every warning that the search gave.
    """

    alpha: float
    edges: pd.DataFrame
    evidence: pd.DataFrame
    tests: pd.DataFrame
    separations: pd.DataFrame
    scores: pd.DataFrame
    frequencies: pd.DataFrame
    notes: list[str]
    _about: About
    _search_at: Callable[[float], "Discovery"]
    _values: Callable[[Hashable, int], tuple[Array, bool]] | None = None  # of a name at a lag; and if categorical

    @cached_property
    def graph(self) -> nx.DiGraph:
        """A DiGraph, or with lags a MultiDiGraph keyed by lag. An edge with equal marks is an arc in each direction."""
        return convert.to_networkx(self._names, self.edges, lagged=bool(self._about.max_lag))

    @property
    def _names(self) -> list[Any]:
        return sorted(self._about.names, key=name_order)

    @property
    def _drawn(self) -> pd.DataFrame:
        """The edges, which a user may have filtered, with their bases."""
        return self.edges.assign(basis=self.evidence["basis"])

    def with_alpha(self, alpha: float) -> "Discovery":
        """Search again at another level, reusing every test already done."""
        return self._search_at(alpha)

    def compare(self, truth: Any) -> metrics.Comparison:
        """Score the graph against a known one.

        `truth` is a networkx graph, a list of (source, target) or (source, target, lag), or a table with those
        columns and optionally `kind`. If it has no lags, links between different variables are compared at any lag.
        """
        return metrics.compare(self._names, self.edges, truth, lagged=bool(self._about.max_lag))

    def plot(self, ax: Any = None, *, unrolled: bool = False) -> Any:
        """Draw the graph and return its matplotlib Axes. A time series can be drawn `unrolled` in time."""
        from kcipt_ci.report import plot  # loads matplotlib

        if unrolled and not self._about.max_lag:
            raise ValueError("unrolled=True needs a time series. Pass max_lag to discover.")
        return plot.draw(self._names, self._drawn, self._about.lags if unrolled else (), ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph in the format of the path's suffix: .csv, .json, .graphml, .dot, .png, .svg or .pdf."""
        export.save(self, Path(path))

    def to_dag(self) -> nx.DiGraph:
        """Return one DAG that the graph allows, as DoWhy needs. The data do not decide the directions it adds."""
        if self._about.max_lag or self._about.algorithm == "fci":
            raise ValueError(
                "to_dag needs the result of PC, the hybrid or CD-NOD on a table: a PAG or a lagged graph is not a DAG."
            )
        return convert.to_dag(self._names, self.edges)

    def to_causal_learn(self) -> Any:
        """Return causal-learn's GeneralGraph, its nodes in the table's order. A lagged node is named like "x(t-1)"."""
        about = self._about
        return convert.to_causal_learn(about.names, self.edges, about.max_lag, is_pag=about.algorithm == "fci")

    def __repr__(self) -> str:
        return self._summary(_SHOWN)

    def __str__(self) -> str:
        return self._summary(len(self.edges))

    def _summary(self, shown: int) -> str:
        lines = [
            f"{self._about.algorithm.upper()} at alpha {self.alpha:g}: {len(self.edges)} edges among "
            f"{len(self._names)} variables, from {len(self.tests):,} tests on "
            f"{self._about.rows:,} rows"
        ]
        rows = self._drawn.head(shown).to_dict("records")
        texts = [f"{r['source']} {r['kind']} {r['target']}" + (f" (lag {r['lag']})" if r["lag"] else "") for r in rows]
        for text, row in zip(texts, rows, strict=True):
            support = "not tested" if np.isnan(row["pvalue"]) else f"p = {row['pvalue']:.2g}"
            stability = f", in {row['frequency']:.0%} of subsamples" if "frequency" in row else ""
            basis = f", by {row['basis']}" + " *" * (row["basis"] == "shape") if row["basis"] else ""
            lines.append(f"  {text:{max(map(len, texts))}}  {support}{stability}{basis}")
        if len(self.edges) > shown:
            lines.append(f"  and {len(self.edges) - shown} more in .edges")
        if any(row["basis"] == "shape" for row in rows):
            lines.append("* Rests on the shape of the data, which assumes more than independences do.")
        if self.notes:
            lines.append(f"{len(self.notes)} warning{'s' * (len(self.notes) > 1)}")
        return "\n".join(lines)
