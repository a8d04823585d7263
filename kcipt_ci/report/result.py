"""What `discover` returns."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing, position
from kcipt_ci._utils.warnings import warn
from kcipt_ci.graph import convert, metrics
from kcipt_ci.graph.adjustment import Adjustment, NoAdjustmentError
from kcipt_ci.graph.given import as_edges
from kcipt_ci.graph.nodes import name_order
from kcipt_ci.report import evidence, export
from kcipt_ci.search import pattern

_SHOWN = 60  # edges in the repr


class About(NamedTuple):
    """What was searched. `names` are in the table's order.

    `provenance` is all that a methods section needs: the versions, the arguments and a hash of the table. With a
    `target`, the graph holds only that variable's edges.
    """

    algorithm: str
    names: tuple[Hashable, ...]
    max_lag: int
    rows: int
    lags: tuple[int, ...] = ()
    provenance: Mapping[str, Any] | None = None
    target: Hashable | None = None
    fdr: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class Discovery:
    """A graph with its evidence, as `discover` returns it. Its constructor is not public.

    Attributes
    ----------
    alpha
        The level of the tests. With `fdr`, it is the one that the search came down to.
    edges
        `source`, `target`, `kind`, `lag`, and `pvalue`: the largest among the tests that kept the edge, or NaN if it
        had none. With `bootstrap`, `frequency` is the share of subsamples in which the two were adjacent.
    evidence
        The rows of `edges`, with `basis`: why the marks were set, or "" for an open edge; `strength`, from 0 to 1, and
        `sign`, given the effect's other possible causes; `qvalue`, the false discovery rate at which the edge would
        stay; and `n_samples`, the rows complete for `pvalue`. With `bootstrap`, `direction_frequency` is the share of
        subsamples that gave the edge these very marks.
    tests
        Every test: `x` at `lag` against `y`, `given`, and the fields of its `Result`, of which `shortcut_rows` says
        whether the full test ran.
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
        return convert.to_networkx(list(self._about.names), self.edges, lagged=bool(self._about.max_lag))

    @property
    def _names(self) -> list[Any]:
        return sorted(self._about.names, key=name_order)

    @property
    def _drawn(self) -> pd.DataFrame:
        """The edges, which a user may have filtered, with the rest of their evidence."""
        return self.edges.join(self.evidence.drop(columns=self.edges.columns, errors="ignore"))

    def with_alpha(self, alpha: float) -> "Discovery":
        """Search again at another level, reusing every test already done."""
        return self._search_at(alpha)

    def compare(self, truth: Any) -> metrics.Comparison:
        """Score the graph against a known one.

        `truth` is a networkx or causal-learn graph, another result, a list of (source, target) or (source, target,
        lag), a table with those columns and optionally `kind`, or a matrix like that of `to_matrix`, labelled or in the
        table's order. If it has no lags, links between different variables are compared at any lag.
        """
        about = self._about
        if isinstance(truth, Discovery):
            truth = truth.edges if truth._about.max_lag else truth.edges.drop(columns="lag")
        known = as_edges(truth, about.names, "truth")
        shared = partial(pattern.of, hidden_causes=about.algorithm == "fci")
        return metrics.compare(self.edges, known, bool(about.max_lag), shared, about.target)

    def adjustment_set(self, treatment: Hashable, outcome: Hashable) -> list[Hashable] | None:
        """Return variables to adjust for, to estimate the total effect of `treatment` on `outcome`.

        The set is valid in every graph that the result allows, and may be empty. If there is none, a warning gives the
        reason and None is returned.
        """
        about = self._about
        if about.max_lag or about.target is not None:
            raise ValueError(
                "adjustment_set needs the whole graph of a table. Search without lags and without a target."
            )
        x, y = (about.names[position(about.names, *each)] for each in ((treatment, "treatment"), (outcome, "outcome")))
        if x == y:
            raise ValueError(f"treatment and outcome are both {x!r}. Name two different variables.")
        graph = Adjustment(about.names, self.edges, about.algorithm == "fci", evidence.passes(self.tests, self.alpha))
        try:
            return graph.find(x, y)
        except NoAdjustmentError as reason:
            message = f"No adjustment set is sure to give the effect of {x!r} on {y!r}: {reason}."
        warn(message)
        return None

    def plot(self, ax: Any = None, *, unrolled: bool = False) -> Any:
        """Draw the graph and return its matplotlib Axes. A time series can be drawn `unrolled` in time."""
        from kcipt_ci.report import plot  # loads matplotlib

        if unrolled and not self._about.max_lag:
            raise ValueError("unrolled=True needs a time series. Pass max_lag to discover.")
        return plot.draw(self._names, self._drawn, self._about.lags if unrolled else (), ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph in the format of the path's suffix: .csv, .json, .html, .graphml, .dot, .png, .svg, .pdf."""
        export.save(self, Path(path))

    def to_dag(self) -> nx.DiGraph:
        """Return one DAG that the graph allows, as DoWhy needs. A warning names the directions that it picks."""
        if self._about.max_lag or self._about.algorithm == "fci":
            raise ValueError(
                "to_dag needs the result of PC, the hybrid or CD-NOD on a table: a PAG or a lagged graph is not a DAG."
            )
        if self._about.target is not None:
            raise ValueError("to_dag needs the whole graph, and this one has only a target's edges. Drop target=.")
        dag, colliders = convert.to_dag(self._names, self.edges)
        if picked := [f"{a!r} → {b!r}" for a, b in dag.edges if self.graph.has_edge(b, a)]:
            misfit = f" No DAG fits the graph exactly: this one adds a collider at {listing(colliders)}."
            warn(
                f"The data do not decide these directions, so to_dag picked them arbitrarily: "
                f"{listing(picked, quote=False)}. Effects estimated from this DAG may be wrong; adjustment_set "
                f"allows for every direction.{misfit if colliders else ''}"
            )
        ordered = nx.DiGraph()
        ordered.add_nodes_from(self._about.names)
        ordered.add_edges_from(dag.edges)
        return ordered

    def to_matrix(self) -> pd.DataFrame:
        """Return the adjacency matrix, labelled and in the table's order: [a, b] is 1 for a --> b and for a --- b.

        For FCI, [a, b] is the mark at a, as in causal-learn: −1 for a tail, 1 for an arrowhead and 2 for a circle.
        With lags, the labels are (name, lag), and every edge ends at lag 0.
        """
        about = self._about
        return convert.to_matrix(about.names, self.edges, about.lags, is_pag=about.algorithm == "fci")

    def to_causal_learn(self) -> Any:
        """Return causal-learn's GeneralGraph, its nodes in the table's order. A lagged node is named like "x(t-1)"."""
        about = self._about
        return convert.to_causal_learn(about.names, self.edges, about.max_lag, is_pag=about.algorithm == "fci")

    def __repr__(self) -> str:
        return self._summary(_SHOWN)

    def __str__(self) -> str:
        return self._summary(len(self.edges))

    def _summary(self, shown: int) -> str:
        about = self._about
        level = f"alpha {self.alpha:g}" if about.fdr is None else f"fdr {about.fdr:g} (alpha {self.alpha:.2g})"
        scope = "" if about.target is None else f"at {about.target} "
        lines = [
            f"{about.algorithm.upper()} at {level}: {len(self.edges)} edges {scope}among "
            f"{len(self._names)} variables, from {len(self.tests):,} tests on {about.rows:,} rows"
        ]
        rows = self._drawn.head(shown).to_dict("records")
        texts = [f"{r['source']} {r['kind']} {r['target']}" + (f" (lag {r['lag']})" if r["lag"] else "") for r in rows]
        for text, row in zip(texts, rows, strict=True):
            basis = f", by {row['basis']}" + " *" * (row["basis"] == "shape") if row["basis"] else ""
            lines.append(f"  {text:{max(map(len, texts))}}  {_support(row)}{basis}")
        if len(self.edges) > shown:
            lines.append(f"  and {len(self.edges) - shown} more in .edges")
        if any(row["basis"] == "shape" for row in rows):
            lines.append("* Rests on the shape of the data, which assumes more than independences do.")
        if self.notes:
            lines.append(f"{len(self.notes)} warning{'s' * (len(self.notes) > 1)}")
        return "\n".join(lines)


def _support(row: Mapping[Hashable, Any]) -> str:
    """A file of an earlier release lacks some of these."""
    known = {name: value for name, value in row.items() if isinstance(value, int | float) and not np.isnan(value)}
    parts = [f"p = {known['pvalue']:.2g}" if "pvalue" in known else "not tested"]
    if "qvalue" in known:
        parts.append(f"q = {known['qvalue']:.2g}")
    if "strength" in known:
        parts.append(f"strength {known['strength']:.2f}" + {1: " (+)", -1: " (-)"}.get(row["sign"], ""))
    if "frequency" in known:
        parts.append(f"adjacent in {known['frequency']:.0%} of subsamples")
    if "direction_frequency" in known:
        parts.append(f"as drawn in {known['direction_frequency']:.0%}")
    return ", ".join(parts)
