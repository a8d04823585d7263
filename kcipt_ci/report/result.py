"""What `discover` returns."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from kcipt_ci._utils.warnings import warn
from kcipt_ci.graph import convert as graphs
from kcipt_ci.graph.nodes import name_order
from kcipt_ci.report import evidence, export, plot
from kcipt_ci.search import host
from kcipt_ci.search.problem import Problem

_SHOWN = 60  # edges in the repr


class Comparison(NamedTuple):
    """Precision, recall and F1 of the adjacencies, and the count of edges missing, extra or marked differently."""

    precision: float
    recall: float
    f1: float
    shd: int


class Discovery:
    """A graph with its evidence.

    Attributes
    ----------
    edges
        `source`, `target`, `kind`, `lag`, and `pvalue`: the largest among the tests that kept the edge, or NaN if it
        had none. With `bootstrap`, `frequency` is the share of subsamples in which the two were adjacent.
    notes
        Every warning that the search gave.
    """

    def __init__(self, problem: Problem, alpha: float) -> None:
        self._problem, self._nodes = problem, problem.nodes
        self._outcome, *self._samples = outcomes = problem.solve(alpha)
        self.alpha = float(alpha)
        self.edges = evidence.edges(self._nodes, outcomes)
        doubts = [*self._outcome.notes, *evidence.doubts(self._nodes, self._outcome)]
        self.notes = [*problem.notes, *doubts]
        for message in doubts:
            warn(message)

    @cached_property
    def graph(self) -> nx.DiGraph:
        """A DiGraph, or with lags a MultiDiGraph keyed by lag. An edge with equal marks is an arc in each direction."""
        return graphs.to_networkx(self._names, self.edges, lagged=bool(self._nodes.max_lag))

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Every test: `x` at `lag` against `y`, `given`, and the fields of its result."""
        return evidence.tests(self._nodes, self._outcome, list(self._outcome.results))

    @cached_property
    def separations(self) -> pd.DataFrame:
        """For each pair that a test removed, the row of `tests` that separates it with the largest p-value."""
        return evidence.tests(self._nodes, self._outcome, evidence.separating_tests(self._outcome))

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """With `bootstrap`: every edge that any subsample gave, by kind, with the share of subsamples that gave it."""
        return evidence.frequencies(self._nodes, self._samples)

    @property
    def _names(self) -> list[Any]:
        return sorted(self._nodes.names, key=name_order)

    def with_alpha(self, alpha: float) -> "Discovery":
        """Search again at another level, reusing every test already done."""
        return Discovery(self._problem, alpha)

    def compare(self, truth: Any) -> Comparison:
        """Score the graph against a known one.

        `truth` is a networkx graph, a list of (source, target) or (source, target, lag), or a table with those
        columns and optionally `kind`. If it has no lags, links between different variables are compared at any lag.
        """
        return Comparison(*graphs.compare(self._names, self.edges, truth, lagged=bool(self._nodes.max_lag)))

    def plot(self, ax: Any = None, *, unrolled: bool = False) -> Any:
        """Draw the graph and return its matplotlib Axes. A time series can be drawn `unrolled` in time."""
        if unrolled and not self._nodes.max_lag:
            raise ValueError("unrolled=True needs a time series. Pass max_lag to discover.")
        return plot.draw(self._names, self.edges, self._nodes.max_lag if unrolled else 0, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph in the format of the path's suffix: .csv, .json, .graphml, .dot, .png, .svg or .pdf."""
        target = Path(path)
        export.check_path(target)
        if target.suffix.lower() in export.PICTURES:
            plot.save(self._names, self.edges, target)
        else:
            tables = {"edges": self.edges, "separations": self.separations, "tests": self.tests}
            about = {"algorithm": self._problem.algorithm, "alpha": self.alpha, "notes": self.notes}
            export.write(target, self.graph, tables, about)

    def to_dag(self) -> nx.DiGraph:
        """Return one DAG that the graph allows, as DoWhy needs. The data do not decide the directions it adds."""
        if self._nodes.max_lag or self._problem.algorithm == "fci":
            raise ValueError(
                "to_dag needs the result of PC or CD-NOD on a table: a PAG or a lagged graph is not a DAG."
            )
        return graphs.to_dag(self._names, self.edges)

    def to_causal_learn(self) -> Any:
        """Return causal-learn's GeneralGraph, its nodes in the table's order. A lagged node is named like "x(t-1)"."""
        nodes = self._nodes
        order = sorted(range(len(nodes)), key=lambda node: min(nodes.columns(node)))
        names = [f"{nodes.name(node)}" + (f"(t-{nodes.lag(node)})" if nodes.lag(node) else "") for node in order]
        graph = host.graph_of(self._outcome.marks[np.ix_(order, order)], names)
        graph.set_pag(self._problem.algorithm == "fci")
        return graph

    def __repr__(self) -> str:
        return self._summary(_SHOWN)

    def __str__(self) -> str:
        return self._summary(len(self.edges))

    def _summary(self, shown: int) -> str:
        lines = [
            f"{self._problem.algorithm.upper()} at alpha {self.alpha:g}: {len(self.edges)} edges among "
            f"{len(self._names)} variables, from {len(self._outcome.results):,} tests on "
            f"{len(self._problem.engine.times):,} rows"
        ]
        rows = self.edges.head(shown).to_dict("records")
        texts = [f"{r['source']} {r['kind']} {r['target']}" + (f" (lag {r['lag']})" if r["lag"] else "") for r in rows]
        for text, row in zip(texts, rows, strict=True):
            support = "not tested" if np.isnan(row["pvalue"]) else f"p = {row['pvalue']:.2g}"
            stability = f", in {row['frequency']:.0%} of subsamples" if "frequency" in row else ""
            lines.append(f"  {text:{max(map(len, texts))}}  {support}{stability}")
        if len(self.edges) > shown:
            lines.append(f"  and {len(self.edges) - shown} more in .edges")
        if self.notes:
            lines.append(f"{len(self.notes)} warning{'s' * (len(self.notes) > 1)}")
        return "\n".join(lines)
