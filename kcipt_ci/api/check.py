"""`check`: test what a user's own DAG implies."""

import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import networkx as nx
import pandas as pd

from kcipt_ci._utils.validation import listing
from kcipt_ci._utils.warnings import warn
from kcipt_ci.api import strengths
from kcipt_ci.api.arguments import Arguments
from kcipt_ci.api.discover import prepare
from kcipt_ci.graph import convert
from kcipt_ci.graph.given import as_edges, longest_lag
from kcipt_ci.graph.nodes import ROW_NUMBER, Nodes
from kcipt_ci.oracle.engine import CACHE_BYTES, Path
from kcipt_ci.oracle.workers import Workers
from kcipt_ci.report import verdict
from kcipt_ci.report.load import load
from kcipt_ci.report.result import Discovery
from kcipt_ci.search.log import Test, test_of


def check(
    table: Any,
    dag: Any,
    *,
    alpha: float = 0.05,
    categorical: Any = None,
    groups: Mapping[Hashable, Any] | None = None,
    cluster: Hashable | None = None,
    max_lag: int | None = None,
    lags: Sequence[int] | None = None,
    time: Hashable | None = None,
    runs: Hashable | None = None,
    context: Hashable | None = None,
    trend: bool = False,
    season: float | Sequence[float] | None = None,
    mask: Any = None,
    n_jobs: int = 1,
    progress: bool | None = None,
    cache_path: Path | None = None,
    cache_bytes: int = CACHE_BYTES,
    **options: Any,
) -> verdict.Verdict:
    """Test whether the data contradict a DAG.

    Parameters
    ----------
    table
        As for `discover`. Every column is a node, so one that the DAG does not name is taken to have no edges.
    dag
        (source, target) pairs, anything else that `Discovery.compare` takes, or the path of a saved JSON result.
        Undirected edges stand for any directions that make no new collider. A time series' edges are (source,
        target, lag).
    alpha
        The chance, over all the tests together, of rejecting a true DAG.
    max_lag
        How far back to look for missing links. The default is the DAG's longest lag.
    categorical, groups, cluster, lags, time, runs, context, trend, season, mask
        As for `discover`.
    n_jobs, progress, cache_path, cache_bytes, **options
        Likewise.

    Notes
    -----
    Each pair without an edge is tested given the parents of both (Shipley 2000), and the p-values are corrected by
    Holm's method. Equivalent DAGs imply the same independences, and a needless edge implies none, so `holds` confirms
    neither the directions nor the edges.

    Examples
    --------
    >>> import numpy as np
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 300))
    >>> table = {"a": a, "b": a + b, "c": a + b + c}
    >>> check(table, [("a", "b"), ("b", "c")]).holds, check(table, [("a", "b"), ("a", "c")]).holds
    (True, False)
    """
    arguments = Arguments(
        table,
        categorical=categorical,
        groups=groups,
        cluster=cluster,
        max_lag=max_lag,
        lags=lags,
        time=time,
        runs=runs,
        context=context,
        trend=trend,
        season=season,
        mask=mask,
        n_jobs=n_jobs,
        progress=progress,
        cache_path=cache_path,
        cache_bytes=cache_bytes,
        options=options,
    )
    if isinstance(dag, str | os.PathLike):
        dag = load(dag)
    elif isinstance(dag, Iterator):
        dag = list(dag)
    if not arguments.lagged:
        arguments.max_lag = (dag._about.max_lag if isinstance(dag, Discovery) else longest_lag(dag)) or None
    if isinstance(dag, Discovery):
        about = dag._about
        if about.algorithm == "fci" or about.target is not None:
            raise ValueError("dag is a PAG, or one target's edges, and implies no DAG. Pass the edges of a whole DAG.")
        arguments.algorithm = "cdnod" if ROW_NUMBER in about.names else "pc"
        if max_lag is None and lags is None:
            arguments.lags = about.lags or None
        dag = dag.edges
    study = prepare(arguments)
    study.check_level(alpha)
    nodes = study.problem.knowledge.nodes
    edges = as_edges(dag, nodes.in_table_order(), "dag")
    tests = _implied(_arcs(edges, nodes), nodes, study.problem.variables)
    study.check_level(alpha / max(len(tests), 1), "After the correction for multiplicity: ")
    with Workers(study.engine.table, n_jobs) as workers:
        log = study.log(alpha, workers)
        log.run(tests, "implied independences")
    found = verdict.of(
        nodes,
        {log.as_run(test): log.results[test] for test in tests},
        alpha,
        lambda tests: strengths.of(study.engine, nodes, study.signs, tests),
    )
    for message in found.notes:
        warn(message)
    found.notes[:0] = study.notes
    return found


def _arcs(edges: pd.DataFrame, nodes: Nodes) -> nx.DiGraph:
    """Return the DAG between nodes, with the links that end in the present."""
    if len(edges) and nodes.max_lag and "lag" not in edges:
        raise ValueError("dag needs a lag on each edge of a time series. Write them as (source, target, lag).")
    edges = edges if "lag" in edges else edges.assign(lag=0)
    if beyond := set(edges["lag"]) - {0, *nodes.lags}:
        raise ValueError(
            f"dag has an edge at lag {max(beyond)}, which is not among the lags. Pass max_lag={max(beyond)}."
        )
    dag, lines = nx.DiGraph(), []
    dag.add_nodes_from(range(len(nodes)))
    for source, target, kind, lag in edges[["source", "target", "kind", "lag"]].itertuples(index=False):
        a, b = nodes.at(nodes.names.index(source), lag), nodes.names.index(target)
        if kind == "---" and not lag:
            lines.append((a, b, kind, 0))
        elif kind == "-->" or (kind == "<--" and not lag):
            dag.add_edge(*((a, b) if kind == "-->" else (b, a)))
        else:
            raise ValueError(f"dag has the edge {source!r} {kind} {target!r}, which no DAG has. Direct it, or drop it.")
    if not nx.is_directed_acyclic_graph(dag):
        cycle = listing(nodes.name(node) for node, _ in nx.find_cycle(dag))
        raise ValueError(f"dag has a cycle through {cycle}. Remove or reverse one of its edges.")
    if not lines:
        return dag
    present = [(a, b, "-->", 0) for a, b in dag.edges if not nodes.lag(a)]
    both = pd.DataFrame(present + lines, columns=["source", "target", "kind", "lag"])
    extension, colliders = convert.to_dag(list(range(len(nodes.names))), both)
    if colliders:
        raise ValueError(
            f"dag's undirected edges cannot be directed without a new collider, as at {nodes.name(colliders[0])!r}. "
            "Direct them yourself, or take the result's to_dag()."
        )
    return nx.compose(dag, extension)


def _implied(dag: nx.DiGraph, nodes: Nodes, variables: list[int]) -> list[Test]:
    """A lagged node's parents may lie beyond the window, and those of the later node are enough."""
    return [
        test_of(a, b, {*dag.pred[a], *dag.pred[b]})
        for b in variables
        for a in (nodes.at(variable, lag) for lag in (0, *nodes.lags) for variable in variables)
        if a > b and not dag.has_edge(a, b) and not dag.has_edge(b, a)
    ]
