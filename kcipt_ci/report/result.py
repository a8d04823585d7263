"""What `discover` returns."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

import networkx as nx
import pandas as pd

from kcipt_ci._utils.types import Array, T
from kcipt_ci._utils.warnings import warn
from kcipt_ci.effect.model import Model
from kcipt_ci.effect.result import Effect
from kcipt_ci.graph import convert, metrics
from kcipt_ci.graph import edges as edge_table
from kcipt_ci.graph.edges import PROBABILITIES
from kcipt_ci.graph.extension import extend
from kcipt_ci.graph.given import as_edges
from kcipt_ci.graph.nodes import name_order
from kcipt_ci.report import document, doubts, evidence, export, model, summary
from kcipt_ci.report.about import About
from kcipt_ci.report.effects import HasEffects, Observe
from kcipt_ci.search import pattern

_SHOWN = 60  # edges in the repr


@dataclass(kw_only=True, eq=False, repr=False)
class Discovery(HasEffects):
    """A graph with its evidence, as `discover` returns it. Its constructor is not public.

    Attributes
    ----------
    alpha : float
        The level of the tests. With `fdr`, it is the level to which the search lowered it.
    edges : DataFrame
        `source`, `target`, `kind`, `lag`, and `pvalue`: the largest among the edge's informative tests, or NaN if it
        had none. With lags, only the tests that found the pair dependent count, if there are any. The p-value exceeds
        `alpha` only for an edge that is required or restored. With `bootstrap`, `frequency` is the share of subsamples
        in which the two were adjacent. You may sort, filter or edit this table, in place or by assignment. `evidence`,
        `graph`, pictures and files follow it.
    evidence : DataFrame
        The rows of `edges`, with `basis`: why the marks were set, or "" for an open edge; `strength`, from 0 to 1, and
        `sign`, given the effect's other possible causes; `qvalue`, the false discovery rate at which the edge would
        stay; and `n_samples`, the rows complete for `pvalue`. With `bootstrap`, `direction_frequency` is the share of
        subsamples that gave the edge these very marks. If an end is a category of two levels, `source_level` or
        `target_level` is the level that the sign refers to. `direction_probability` is the probability that `source` is
        the cause: 1 from knowledge or time, and otherwise NaN unless the search weighed it, as the hybrids do. An open
        edge is written with its likelier cause as the source. With "hybrid-fci", `hidden_cause_probability` is the
        probability that neither end causes the other. For an arrow a → b by collider, `collider_with` holds each c of a
        collider a → b ← c, whether or not the arrow from c was drawn. If a test separated the pair and the hybrid's
        score restored it, `restored_pvalue` is that of the test that then found it dependent. `doubt` names the
        warnings that concern this edge, and is otherwise "".
    tests : DataFrame
        Every test: `x` at `lag` against `y`, `given`, and the fields of its `Result`, of which `shortcut_rows` says
        whether the full test ran.
    separations : DataFrame
        For each pair that a test separated, the row of `tests` that does so with the largest p-value.
    scores : DataFrame
        Every candidate link, strongest first: `source`, `target`, `lag`, the `pvalue` of its edge or its separation,
        `score`, which is −log₁₀ of that, and whether it was `kept`.
    frequencies : DataFrame
        With `bootstrap`: every edge that any subsample gave, by kind, with the share of subsamples that gave it.
    notes : list of str
        Every warning that the search gave.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci import discover
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    >>> found = discover({"a": a, "b": b, "c": a + b + noise})
    >>> found.evidence[["source", "kind", "target", "basis"]]
      source kind target     basis
    0      a  -->      c  collider
    1      b  -->      c  collider
    """

    alpha: float
    edges: pd.DataFrame
    tests: pd.DataFrame
    separations: pd.DataFrame
    scores: pd.DataFrame
    frequencies: pd.DataFrame
    notes: list[str]
    _evidence: pd.DataFrame  # every edge that was found, with all that is known of it
    _about: About
    _search_at: Callable[[float], "Discovery"]
    _observe: Observe
    # Returns a variable's values at a lag, and whether they are categorical.
    _values: Callable[[Hashable, int], tuple[Array, bool]] | None = None
    _levels: Mapping[Hashable, Mapping[int, str]] = field(default_factory=dict)  # the names of each category's codes
    _views: dict[str, tuple[pd.DataFrame, Any]] = field(default_factory=dict, init=False)

    @property
    def evidence(self) -> pd.DataFrame:
        """The rows of `edges`, each with its own evidence. Assigning a table to it sets `edges` too.

        Returns
        -------
        DataFrame
            The class describes its columns.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import discover
        >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
        >>> found = discover({"a": a, "b": b, "c": a + b + noise})
        >>> found.evidence["sign"].tolist()
        [1, 1]
        """
        return self._view("evidence", lambda: self._drawn)

    @evidence.setter
    def evidence(self, table: pd.DataFrame) -> None:
        if set(edge_table.COLUMNS) <= set(table):  # without these columns, the other views cannot match its rows
            self.edges = table[[column for column in self.edges if column in table]].copy()
            self._evidence = evidence.look_up(table, self._evidence)
        self._keep_view("evidence", table)

    @property
    def graph(self) -> nx.DiGraph:
        """A DiGraph, or with lags a MultiDiGraph keyed by lag. An edge with equal marks is an arc in each direction.

        With either hybrid, each arc has the `direction_probability` that its start is the cause.

        Returns
        -------
        networkx.DiGraph
            Its nodes are the variables' names.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import discover
        >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
        >>> found = discover({"a": a, "b": b, "c": a + b + noise})
        >>> sorted(found.graph.predecessors("c"))
        ['a', 'b']
        """
        about = self._about
        return self._view("graph", lambda: convert.to_networkx(list(about.names), self._exported, bool(about.max_lag)))

    @graph.setter
    def graph(self, graph: nx.DiGraph) -> None:
        self._keep_view("graph", graph)

    def _view(self, name: str, derive: Callable[[], T]) -> T:
        """Return a cached object that is derived from `edges`, such as `graph`. It is derived anew if `edges` changes.

        Until then every call returns the same object, so whatever a user adds to it is kept.
        """
        if name not in self._views or not self._views[name][0].equals(self.edges):
            self._keep_view(name, derive())
        return cast(T, self._views[name][1])

    def _keep_view(self, name: str, view: Any) -> None:
        self._views = self._views | {name: (self.edges.copy(), view)}

    @property
    def _names(self) -> list[Any]:
        return sorted(self._about.names, key=name_order)

    @property
    def _drawn(self) -> pd.DataFrame:
        return evidence.look_up(self.edges, self._evidence)

    @property
    def _exported(self) -> pd.DataFrame:
        """The edges as other programs get them: with the probabilities of their directions, if those were weighed."""
        if not self._about.weighs_directions:
            return self.edges
        drawn = self._drawn
        return self.edges.assign(**{name: drawn[name].to_numpy() for name in PROBABILITIES if name in self._evidence})

    def with_alpha(self, alpha: float) -> "Discovery":
        """Search again at another level, reusing every test already done.

        Parameters
        ----------
        alpha : float
            The new level.

        Returns
        -------
        Discovery
            A new result, with the same options otherwise. Any `time_limit` starts afresh.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import discover
        >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
        >>> found = discover({"a": a, "b": b, "c": a + b + noise})
        >>> len(found.with_alpha(0.001).edges)
        2
        """
        return self._search_at(alpha)

    def compare(self, truth: Any) -> metrics.Comparison:
        """Score the graph against a known one.

        Parameters
        ----------
        truth : graph, list of tuples, DataFrame, array_like, str or path
            A networkx, pgmpy, causal-learn or tigramite graph; text or a file in dagitty, DOT, GML, GraphML or CSV;
            another result; a list of (source, target) or (source, target, lag); a table with those columns and
            optionally `kind`; or a matrix like that of `to_matrix`, labelled or in the table's order. If it has no
            lags, links between different variables are compared at any lag. A DAG with latent nodes is compared as its
            MAG.

        Returns
        -------
        Comparison
            A tuple of the adjacencies' `precision`, `recall` and `f1`, and of `shd`, the count of edges that differ. It
            also has `arrow_precision`, `arrow_recall` and `class_shd`.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import discover
        >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
        >>> found = discover({"a": a, "b": b, "c": a + b + noise})
        >>> found.compare([("a", "c"), ("b", "c")]).shd
        0
        """
        about = self._about
        if isinstance(truth, Discovery):
            truth = truth.edges if truth._about.max_lag else truth.edges.drop(columns="lag")
        known = as_edges(truth, about.names, "truth", series=bool(about.max_lag))
        shared = partial(pattern.shared_marks, hidden_causes=about.is_pag)
        return metrics.compare(self.edges, known, bool(about.max_lag), shared, about.target)

    def _model(self, method: str) -> Model:
        if self._about.target is not None:
            raise ValueError(f"{method} needs the whole graph, and this one has only a target's edges. Drop target=.")
        self._require_sound_edges(method)
        return model.build(self._about, self._drawn, self.tests, self.alpha)

    @property
    def _effects(self) -> list[dict[str, Any]]:
        """The records of the effects that were estimated since `edges` last changed."""
        return self._view("effects", list)

    def _remember(self, effect: Effect) -> None:
        record = effect._record()
        self._keep_view("effects", [*(each for each in self._effects if each["title"] != record["title"]), record])

    def plot(
        self,
        ax: Any = None,
        *,
        unrolled: bool = False,
        labels: Mapping[Hashable, str] | None = None,
        tiers: Any = False,
        around: Any = None,
        treatment: Hashable | None = None,
        outcome: Hashable | None = None,
        adjusted: Any = None,
    ) -> Any:
        """Draw the graph.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        unrolled : bool
            Draw a time series with a box for each variable and lag.
        labels : dict, optional
            The text for a variable's box, in place of its name.
        tiers : bool or list of lists of names
            Stand each tier in a column: those of the search if this is True, or those of a list of lists.
        around : list of names, optional
            Show only these variables, their neighbours, and those that are marked.
        treatment, outcome : name, optional
            Mark these variables.
        adjusted : list of names, optional
            Mark these too. For a table with a treatment and an outcome, the default is their `adjustment_set`.

        Returns
        -------
        matplotlib.axes.Axes
            Its `figure` can be saved.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import discover
        >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
        >>> found = discover({"a": a, "b": b, "c": a + b + noise})
        >>> ax = found.plot(labels={"c": "crop"})
        >>> "crop" in [text.get_text() for text in ax.texts]
        True
        """
        from kcipt_ci.report import plot, view  # these load matplotlib

        about = self._about
        if unrolled and not about.max_lag:
            raise ValueError("unrolled=True needs a time series. Pass max_lag to discover.")
        if adjusted is None and not (treatment is None or outcome is None or about.max_lag or about.target is not None):
            adjusted = self.adjustment_set(treatment, outcome)
        roles = {role: [name] for role, name in (("treatment", treatment), ("outcome", outcome)) if name is not None}
        shown = view.View.checked(about, labels, tiers, around, roles | {"adjusted": adjusted})
        if unrolled and shown.tiers:
            raise ValueError("An unrolled picture has a column for each lag, and none for a tier. Drop one of the two.")
        return plot.draw(self._names, self._drawn, about.lags if unrolled else (), ax, view=shown)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph in the format of the path's suffix.

        Parameters
        ----------
        path : str or path
            It ends in .json, .html, .csv, .graphml, .dot, .dagitty, .png, .svg or .pdf.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import discover, load
        >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
        >>> found = discover({"a": a, "b": b, "c": a + b + noise})
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     found.save(f"{folder}/graph.json")
        ...     again = load(f"{folder}/graph.json")
        >>> again.edges.equals(found.edges)
        True
        """
        export.save(self, Path(path))

    def to_dag(self) -> nx.DiGraph:
        """Return the graph as one DAG, as DoWhy needs. A warning names the directions that it chooses.

        Arrows stay. Each open edge takes its likelier direction, the most confident first, unless that would close a
        cycle or make a path to an earlier tier. Edges with no likelier direction are directed so as to make no new
        collider, if that is possible.

        Returns
        -------
        networkx.DiGraph
            It has every variable, and one arc for each edge.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import discover
        >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
        >>> found = discover({"a": a, "b": b, "c": a + b + noise})
        >>> list(found.to_dag().edges)
        [('a', 'c'), ('b', 'c')]
        """
        if self._about.max_lag or self._about.is_pag:
            raise ValueError(
                "to_dag needs the result of PC, the hybrid or CD-NOD on a table: a PAG or a lagged graph is not a DAG."
            )
        if self._about.target is not None:
            raise ValueError("to_dag needs the whole graph, and this one has only a target's edges. Drop target=.")
        self._require_sound_edges("to_dag")
        extended = extend(self._names, self._drawn, document.tiers(self._about))
        if message := doubts.about_dag(extended):
            warn(message)
        ordered = nx.DiGraph()
        ordered.add_nodes_from(self._about.names)
        ordered.add_edges_from(extended.dag.edges)
        return ordered

    def to_matrix(self) -> pd.DataFrame:
        """Return the adjacency matrix, labelled and in the table's order: [a, b] is 1 for a --> b and for a --- b.

        For a PAG, [a, b] is the mark at a, as in causal-learn: −1 for a tail, 1 for an arrowhead and 2 for a circle.
        With lags, the labels are (name, lag), and every edge ends at lag 0.

        Returns
        -------
        DataFrame
            A row and a column for each node.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import discover
        >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
        >>> found = discover({"a": a, "b": b, "c": a + b + noise})
        >>> found.to_matrix()
           a  b  c
        a  0  0  1
        b  0  0  1
        c  0  0  0
        """
        about = self._about
        return convert.to_matrix(about.names, self.edges, about.lags, about.is_pag)

    def to_causal_learn(self) -> Any:
        """Return causal-learn's GeneralGraph, its nodes in the table's order. A lagged node is named like "x(t-1)".

        Returns
        -------
        causallearn.graph.GeneralGraph.GeneralGraph
            The same edges and marks.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import discover
        >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
        >>> found = discover({"a": a, "b": b, "c": a + b + noise})
        >>> print(*found.to_causal_learn().get_graph_edges(), sep=", ")
        a --> c, b --> c
        """
        about = self._about
        return convert.to_causal_learn(about.names, self.edges, about.max_lag, about.is_pag)

    def __repr__(self) -> str:
        return summary.text(self, _SHOWN)

    def __str__(self) -> str:
        return summary.text(self, len(self.edges))

    def _require_sound_edges(self, method: str) -> None:
        about = self._about
        if fault := edge_table.fault(self.edges, about.names, about.lags) or edge_table.cycle(self.edges):
            raise ValueError(f"{method} cannot use this graph: {fault}. Correct its edges, or search again.")
