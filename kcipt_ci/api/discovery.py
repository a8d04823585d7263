"""What `discover` and `load` return: the face of a record."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import networkx as nx
import pandas as pd

from kcipt_ci._utils.findings import Finding, warn
from kcipt_ci._utils.types import T
from kcipt_ci.api.effects import HasEffects
from kcipt_ci.api.run import Known, run, start_clock
from kcipt_ci.api.study import Study
from kcipt_ci.effect.model import Model
from kcipt_ci.effect.question import Question
from kcipt_ci.effect.result import Effect
from kcipt_ci.graph import convert, files, metrics
from kcipt_ci.graph import edges as edge_table
from kcipt_ci.graph.extension import extend
from kcipt_ci.graph.given import as_edges
from kcipt_ci.record import doubts, evidence, model
from kcipt_ci.record.effects import kept_effect
from kcipt_ci.record.reading import Layout
from kcipt_ci.record.record import Record
from kcipt_ci.report import export, summary
from kcipt_ci.report import load as saved
from kcipt_ci.search import pattern

_SHOWN = 60  # edges in the repr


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
    directions : DataFrame
        With either hybrid: the evidence that `source` rather than `target` is the cause, for each edge that neither
        knowledge nor time directs. `margin` is the nats by which the score prefers that direction, and `confirmed_by`
        the tests that bear out its preference. `vote` and `depth` average over the causal orders that score nearly as
        well. `trust` is how well the score's model fits the table. `without_looks` is the probability from those
        alone, and `with_looks` also weighs how the two columns' values look.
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
        Every warning that the search gave. Each also has the `kind` and the `columns` of its `KCIPTWarning`.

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

    def __init__(self, record: Record, study: Study | None = None, known: Known | None = None) -> None:
        """The `study` has the data, and `known` the results of its tests. A loaded result has neither."""
        self._found, self._reading, self._study, self._known = record, record.reading, study, known or {}
        self._views: dict[str, tuple[pd.DataFrame, Any]] = {}
        self.alpha: float = record.alpha
        self.edges: pd.DataFrame = record.edges.copy()
        self.notes: list[Finding] = list(record.notes)

    @property
    def _record(self) -> Record:
        """The record of the edges as the user has left them. `_found` keeps the evidence of those taken out."""
        return self._found.with_edges(self.edges)

    # A user gets copies of the record's tables, so that no change to one can alter an effect or a file.
    directions = cached_property(lambda self: self._found.directions.copy())
    tests = cached_property(lambda self: self._found.tests.copy())
    separations = cached_property(lambda self: self._found.separations.copy())
    scores = cached_property(lambda self: self._found.scores.copy())
    frequencies = cached_property(lambda self: self._found.frequencies.copy())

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
        return self._view("evidence", lambda: self._record.evidence)

    @evidence.setter
    def evidence(self, table: pd.DataFrame) -> None:
        if set(edge_table.COLUMNS) <= set(table):  # without these columns, the other views cannot match its rows
            self.edges = table[[column for column in self.edges if column in table]].copy()
            self._found = replace(self._found, evidence=evidence.look_up(table, self._found.evidence))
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
        return self._view("graph", lambda: export.as_networkx(self._record))

    def _view(self, name: str, derive: Callable[[], T]) -> T:
        """Return a cached object that is derived from `edges`, such as `graph`. It is derived anew if `edges` changes.

        Until then every call returns the same object, so whatever a user adds to it is kept.
        """
        if name not in self._views or not self._views[name][0].equals(self.edges):
            self._keep_view(name, derive())
        return cast(T, self._views[name][1])

    def _keep_view(self, name: str, view: Any) -> None:
        self._views = self._views | {name: (self.edges.copy(), view)}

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
        if self._study is None:
            raise ValueError(
                f"A loaded result holds no data, so it cannot search again. Run discover on the table with "
                f"alpha={alpha!r}; with the same cache_path, it reuses the tests."
            )
        study = replace(self._study, spec=replace(self._study.spec, alpha=alpha))
        return Discovery(run(study, self._known, start_clock(study.spec)), study, self._known)

    def compare(self, truth: Any) -> metrics.Comparison:
        """Score the graph against a known one.

        Parameters
        ----------
        truth : graph, list of tuples, DataFrame, array_like, str or path
            A networkx, pgmpy, causal-learn or tigramite graph; text or a file in dagitty, DOT, GML, GraphML or CSV;
            another result or its file; a list of (source, target) or (source, target, lag); a table with those columns
            and optionally `kind`; or a matrix like that of `to_matrix`, labelled or in the table's order. If it has no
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
        record = self._found
        if isinstance(truth := opened(truth), Discovery):
            truth = truth.edges if truth._found.lags else truth.edges.drop(columns="lag")
        known = as_edges(truth, record.names, "truth", series=bool(record.max_lag))
        shared = partial(pattern.shared_marks, hidden_causes=record.search.gives_pag)
        return metrics.compare(self.edges, known, bool(record.max_lag), shared, record.target)

    def _model(self, method: str) -> Model:
        return model.build(self._whole_graph(method))

    def _keep(self, question: Question, effect: Effect, table_hash: str | None) -> None:
        kept = kept_effect(question, effect, self.edges, table_hash, self._reading.table_hash)
        self._found = self._found.with_effect(kept)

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

        record = self._record
        if unrolled and not record.max_lag:
            raise ValueError("unrolled=True needs a time series. Pass max_lag to discover.")
        if adjusted is None and not (
            treatment is None or outcome is None or record.max_lag or record.target is not None
        ):
            adjusted = self.adjustment_set(treatment, outcome)
        roles = {role: [name] for role, name in (("treatment", treatment), ("outcome", outcome)) if name is not None}
        shown = view.View.checked(record, labels, tiers, around, roles | {"adjusted": adjusted})
        if unrolled and shown.tiers:
            raise ValueError("An unrolled picture has a column for each lag, and none for a tier. Drop one of the two.")
        return plot.draw(record, unrolled, ax, view=shown)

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
        export.save(self._record, Path(path), self._study)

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
        if self._found.lags or self._found.search.gives_pag:
            raise ValueError(
                "to_dag needs the result of PC, the hybrid or CD-NOD on a table: a PAG or a lagged graph is not a DAG."
            )
        record = self._whole_graph("to_dag")
        extended = extend(record.sorted_names, record.evidence, record.knowledge.tiers)
        warn(*doubts.about_dag(extended))
        ordered = nx.DiGraph()
        ordered.add_nodes_from(record.names)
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
        record = self._found
        return convert.to_matrix(record.names, self.edges, record.lags, record.search.gives_pag)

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
        record = self._found
        return convert.to_causal_learn(record.names, self.edges, record.max_lag, record.search.gives_pag)

    def __repr__(self) -> str:
        return summary.text(self._record, _SHOWN)

    def __str__(self) -> str:
        return summary.text(self._record, len(self.edges))

    def _whole_graph(self, method: str) -> Record:
        """Return the record, unless its edges are no whole graph for the `method` to use."""
        record = self._record
        if record.target is not None:
            raise ValueError(f"{method} needs the whole graph, and this one has only a target's edges. Drop target=.")
        if fault := edge_table.fault(record.edges, record.names, record.lags) or edge_table.cycle(record.edges):
            raise ValueError(f"{method} cannot use this graph: {fault}. Correct its edges, or search again.")
        return record


def opened(graph: Any) -> Any:
    """Open a user's graph if it is the path of a saved result. `graph.forms` reads every other form."""
    return load(graph) if files.is_result(graph) else graph


def record_of(found: Discovery) -> Record:
    return found._record


def from_file(found: Discovery, file: Layout) -> Discovery:
    """Return the result with the record of how its table was read from a file."""
    return Discovery(replace(found._found, reading=replace(found._reading, file=file)), found._study, found._known)


def save(found: Discovery, path: Path, unrolled: bool) -> None:
    export.save(found._record, path, found._study, unrolled)


def load(path: str | os.PathLike[str]) -> Discovery:
    """Open a result that `Discovery.save` wrote as JSON, in this release or an earlier one.

    It prints, plots, compares and exports as the original did. It holds no data, so `effect` needs the table, it
    cannot search again at another alpha, and its report has no scatter plots.

    Parameters
    ----------
    path : str or path
        The JSON file.

    Returns
    -------
    Discovery
        The graph, with its evidence, tests and warnings.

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
    return Discovery(saved.read(path))
