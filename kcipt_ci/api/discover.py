"""`discover`: from a user's table to a prepared search."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from numbers import Real
from types import SimpleNamespace
from typing import Any

from kcipt_ci._utils.validation import check_integer
from kcipt_ci._utils.warnings import warn
from kcipt_ci.api import provenance, tables
from kcipt_ci.api.series import Series
from kcipt_ci.api.study import Study
from kcipt_ci.citest.options import Options
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.oracle.engine import CACHE_BYTES, Engine, Path
from kcipt_ci.oracle.oracle import RANDOM_CONTROL
from kcipt_ci.report.result import Discovery
from kcipt_ci.search.problem import Problem
from kcipt_ci.search.skeleton.lagged import NO_HINTS

ALGORITHMS = ("pc", "hybrid", "fci", "cdnod")


def discover(
    table: Any,
    *,
    algorithm: str = "pc",
    alpha: float = 0.05,
    fdr: float | None = None,
    target: Hashable | None = None,
    max_lag: int | None = None,
    max_depth: int | None = None,
    tiers: Sequence[Any] | None = None,
    required: Sequence[Any] | None = None,
    forbidden: Sequence[Any] | None = None,
    n_jobs: int = 1,
    cache_path: Path | None = None,
    categorical: Any = None,
    groups: Mapping[Hashable, Any] | None = None,
    context: Hashable | None = None,
    interventions: Mapping[Hashable, Any] | None = None,
    cluster: Hashable | None = None,
    time: Hashable | None = None,
    runs: Hashable | None = None,
    same_time: bool | None = None,
    lags: Sequence[int] | None = None,
    trend: bool = False,
    season: float | Sequence[float] | None = None,
    mask: Any = None,
    bootstrap: int = 0,
    progress: bool | None = None,
    cache_bytes: int = CACHE_BYTES,
    **options: Any,
) -> Discovery:
    """Find a causal graph, with KCIPT as the test.

    Parameters
    ----------
    table
        A DataFrame, or an array whose columns are then named 0, 1, ... With `max_lag`, a list of them, one per run,
        will also do.
    algorithm
        "pc"; "hybrid", which adds a score and the shape of the data, and directs the most edges; "fci", which
        allows hidden common causes; or "cdnod", which allows mechanisms to change with `context`.
    alpha
        An edge goes when a test's p-value is above this.
    fdr
        The share of false edges to allow. The level is lowered from `alpha` until every edge's q-value is within it.
    target
        Find only this variable's edges. On a table without `interventions`, "pc" and "cdnod" need few tests for that.
    max_lag
        Treat the rows as consecutive in time, and look this many steps back.
    max_depth
        The largest conditioning set to try. For "hybrid" it bounds the skeleton, not the checks of the DAG.
    tiers
        Lists of names, earliest first. Nothing causes a variable in an earlier tier.
    required, forbidden
        (source, target) pairs, or (source, target, lag). Without a lag, a time series' link is required at lag 1 or
        forbidden at every lag.
    n_jobs
        Worker processes, or -1 for all cores. Under joblib's Dask backend the whole cluster is used.
    cache_path, categorical, cache_bytes
        As for `Oracle`.
    groups
        Names for lists of columns that are to be one node each.
    context
        The column that says which condition each row is from. Nothing causes it, and its edges show what changed.
        For "cdnod": the column that gives the domain or the time. The default is the row number, as a node "(row)".
        With lags: the column of units, sites or regimes that set the series' levels. It is then no node.
    interventions
        Maps levels of `context` to the variables that the experiment acted on. Other levels are observational.
    cluster
        The column that labels clusters, such as schools or families. Rows are independent only between clusters.
    time, runs
        With `max_lag`: the columns that hold the timestamps, and that tell independent runs or subjects apart.
    same_time
        With `max_lag`: also look for links at lag 0. The default is to do so for "fci" and "hybrid".
    lags
        The lags to search, in place of all up to `max_lag`. Whatever needs `max_lag` takes this instead.
    trend, season
        With `max_lag`: allow each series a smooth trend, and cycles of this period in steps, or of each in a list.
    mask
        With `max_lag`: one boolean a row, or the name of such a column. Only rows marked True are targets, but any row
        can be their past.
    bootstrap
        The number of subsamples from which to get edge frequencies.
    progress
        Whether to show a bar on stderr. The default is to show it for long runs in a terminal or notebook.
    **options
        Those of `kcipt`.

    Examples
    --------
    >>> import numpy as np
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    >>> found = discover({"a": a, "b": b, "c": a + b**2 + noise})
    >>> list(found.graph.edges)
    [('a', 'c'), ('b', 'c')]
    """
    return prepare(dict(locals())).run(alpha)


def prepare(arguments: dict[str, Any]) -> Study:
    """Check the `arguments` of `discover`, of which those left out take their defaults, and read the table."""
    arguments = {**(discover.__kwdefaults__ or {}), **arguments}
    arguments |= {name: list(value) for name, value in arguments.items() if isinstance(value, Iterator)}  # read twice
    a = SimpleNamespace(**arguments)
    series = Series.of(a.max_lag, a.lags, a.same_time, a.time, a.runs, a.trend, a.season, a.mask)
    _check_arguments(a.algorithm, series is not None, a.context, a.interventions, a.cluster)
    check_integer("max_depth", 0 if a.max_depth is None else a.max_depth, 0)
    check_integer("bootstrap", a.bootstrap, 0)
    if a.fdr is not None and not (isinstance(a.fdr, Real) and 0 < float(a.fdr) < 1):
        raise ValueError(f"fdr must be a number between 0 and 1, such as 0.05; got {a.fdr!r}.")
    settings = Options.of(**{"serial": series is not None and a.options.get("method") != "split", **a.options})
    if series:
        prepared = series.prepare(a.table, a.categorical, a.groups, a.context, settings)
        columns, nodes, variables, notes = prepared.table, prepared.nodes, prepared.variables, prepared.notes
        context, same_time, hints, experiments, signs = None, series.same_time, prepared.hints, None, {}
    else:
        cdnod = a.algorithm == "cdnod"
        rows = tables.prepare(
            a.table, a.categorical, a.groups, a.context, a.interventions, a.cluster, cdnod, settings.serial
        )
        columns, nodes, variables, notes = rows.table, rows.nodes, rows.variables, rows.notes
        context, same_time, hints, experiments, signs = rows.context, None, NO_HINTS, rows.experiments, rows.signs
    if len(nodes) < 2:
        raise ValueError(f"A graph needs at least two variables, and the table has only {nodes.names[0]!r}.")
    knowledge = Knowledge(nodes, a.tiers, a.required, a.forbidden, context, a.algorithm == "fci")
    target = None if a.target is None else nodes.find(a.target, "target")
    notes += [RANDOM_CONTROL] * (settings.distance == "random")
    engine = Engine(columns, settings, a.cache_bytes, a.cache_path)
    for message in notes:
        warn(message)
    same_time = a.algorithm in ("fci", "hybrid") if same_time is None else same_time
    made = provenance.record(arguments, settings, columns)
    problem = Problem(knowledge, variables, same_time, hints, target)
    fdr = None if a.fdr is None else float(a.fdr)
    return Study(
        engine,
        problem,
        a.algorithm,
        a.max_depth,
        a.bootstrap,
        a.n_jobs,
        a.progress,
        notes,
        experiments,
        made,
        fdr,
        signs,
    )


def _check_arguments(algorithm: str, lagged: bool, context: Any, interventions: Any, cluster: Any) -> None:
    if algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm must be one of {', '.join(map(repr, ALGORITHMS))}; got {algorithm!r}.")
    if interventions is not None and context is None:
        raise ValueError("interventions needs context=, the column that says which condition each row is from.")
    if interventions is not None and (lagged or algorithm == "cdnod"):
        raise ValueError("interventions works on a table without lags, with algorithm='pc', 'hybrid' or 'fci'.")
    if cluster is not None and lagged:
        raise ValueError("cluster belongs to a table without lags. For series, name the units with runs= and context=.")
    if lagged and algorithm == "cdnod":
        raise ValueError("algorithm='cdnod' takes no lags. Drop max_lag, or use 'pc' or 'fci'.")
