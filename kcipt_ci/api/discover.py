"""`discover`: from a user's table to a graph with its evidence."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from kcipt_ci.api.run import run, start_clock
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.study import prepare
from kcipt_ci.oracle.engine import CACHE_BYTES, Path
from kcipt_ci.report.result import Discovery


def discover(
    table: Any,
    *,
    algorithm: str = "pc",
    alpha: float = 0.05,
    fdr: float | None = None,
    target: Hashable | None = None,
    max_lag: int | None = None,
    max_depth: int | None = None,
    time_limit: float | None = None,
    tiers: Sequence[Any] | None = None,
    exogenous: Any = None,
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
        A table of pandas, polars, Dask or Arrow, or an array whose columns are then named 0, 1, ... With `max_lag`, a
        list of them, one per run, will also do.
    algorithm
        "pc"; "hybrid", which adds a score and the shape of the data, directs the most edges, and gives each direction
        a probability in `evidence`; "hybrid-fci", which also allows hidden common causes, for a table without lags;
        "fci", the textbook search with hidden causes; or "cdnod", which allows mechanisms to change with `context`.
    alpha
        An edge goes when a test's p-value is above this.
    fdr
        The share of false edges to allow. The level is lowered from `alpha` until every edge's q-value is within it.
    target
        Find only this variable's edges. On a table without `interventions`, "pc" and "cdnod" need few tests for that.
    max_lag
        Treat the rows as consecutive in time, and look this many steps back.
    max_depth
        The largest conditioning set to try. For the hybrids it bounds the skeleton, not the checks of the fitted graph.
    time_limit
        The seconds after which the search stops. The result then has the edges that no test has removed, only the marks
        that knowledge and time give, and a warning that says what was not finished.
    tiers
        Lists of names, earliest first. Nothing causes a variable in an earlier tier, even through variables that have
        no tier. No test conditions on a tier that is later than both of its variables.
    exogenous
        Names of variables that nothing causes, and that share no hidden cause with the rest. Only a series' own past
        and the `interventions` that name it may act on one. If two are dependent, "fci" and "hybrid-fci" join them by
        `<->`, and the other algorithms draw no edge and warn.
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
    keywords = {name: value for name, value in locals().items() if name not in ("table", "options")}
    spec = Spec.from_keywords(keywords, options)
    clock = start_clock(spec)
    return run(prepare(table, spec), {}, clock)
