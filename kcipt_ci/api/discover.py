"""`discover`: from a user's table to a prepared search."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

from kcipt_ci._utils.validation import check_integer
from kcipt_ci._utils.warnings import warn
from kcipt_ci.api import provenance, tables
from kcipt_ci.api.arguments import Arguments
from kcipt_ci.api.series import Series
from kcipt_ci.api.study import Study
from kcipt_ci.citest.options import Options
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.oracle.engine import CACHE_BYTES, Engine, Path
from kcipt_ci.oracle.oracle import RANDOM_CONTROL
from kcipt_ci.report.result import Discovery
from kcipt_ci.search.problem import Problem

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
        Processes, this one included, or -1 for all cores. Under joblib's Dask backend the whole cluster is used.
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
    arguments = Arguments(
        table,
        algorithm=algorithm,
        fdr=fdr,
        target=target,
        max_lag=max_lag,
        max_depth=max_depth,
        tiers=tiers,
        required=required,
        forbidden=forbidden,
        n_jobs=n_jobs,
        cache_path=cache_path,
        categorical=categorical,
        groups=groups,
        context=context,
        interventions=interventions,
        cluster=cluster,
        time=time,
        runs=runs,
        same_time=same_time,
        lags=lags,
        trend=trend,
        season=season,
        mask=mask,
        bootstrap=bootstrap,
        progress=progress,
        cache_bytes=cache_bytes,
        options=options,
    )
    return prepare(arguments).run(alpha)


def prepare(arguments: Arguments) -> Study:
    """Check the arguments, read the table, and warn of what is doubtful in it."""
    series, algorithm, options = Series.of(arguments), arguments.algorithm, arguments.options
    _check(arguments)
    settings = Options.of(**{"serial": arguments.lagged and options.get("method") != "split", **options})
    prepared = series.prepare(arguments, settings) if series else tables.prepare(arguments, settings)
    nodes = prepared.nodes
    if len(nodes) < 2:
        raise ValueError(f"A graph needs at least two variables, and the table has only {nodes.names[0]!r}.")
    knowledge = Knowledge(
        nodes, arguments.tiers, arguments.required, arguments.forbidden, prepared.context, algorithm == "fci"
    )
    target = None if arguments.target is None else nodes.find(arguments.target, "target")
    same_time = algorithm in ("fci", "hybrid") if series is None or series.same_time is None else series.same_time
    engine = Engine(prepared.table, settings, arguments.cache_bytes, arguments.cache_path)
    notes = prepared.notes + [RANDOM_CONTROL] * (settings.distance == "random")
    for message in notes:
        warn(message)
    return Study(
        engine,
        Problem(knowledge, prepared.variables, same_time, prepared.hints, target),
        algorithm,
        arguments.max_depth,
        arguments.bootstrap,
        arguments.n_jobs,
        arguments.progress,
        notes,
        prepared.experiments,
        provenance.record(arguments, settings, prepared.table),
        None if arguments.fdr is None else float(arguments.fdr),
        prepared.signs,
    )


def _check(arguments: Arguments) -> None:
    algorithm, lagged, fdr = arguments.algorithm, arguments.lagged, arguments.fdr
    if algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm must be one of {', '.join(map(repr, ALGORITHMS))}; got {algorithm!r}.")
    if arguments.interventions is not None and arguments.context is None:
        raise ValueError("interventions needs context=, the column that says which condition each row is from.")
    if arguments.interventions is not None and (lagged or algorithm == "cdnod"):
        raise ValueError("interventions works on a table without lags, with algorithm='pc', 'hybrid' or 'fci'.")
    if arguments.cluster is not None and lagged:
        raise ValueError("cluster belongs to a table without lags. For series, name the units with runs= and context=.")
    if lagged and algorithm == "cdnod":
        raise ValueError("algorithm='cdnod' takes no lags. Drop max_lag, or use 'pc', 'hybrid' or 'fci'.")
    if arguments.max_depth is not None:
        check_integer("max_depth", arguments.max_depth, 0)
    check_integer("bootstrap", arguments.bootstrap, 0)
    if fdr is not None and not (isinstance(fdr, Real) and 0 < float(fdr) < 1):
        raise ValueError(f"fdr must be a number between 0 and 1, such as 0.05; got {fdr!r}.")
