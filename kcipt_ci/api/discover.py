"""`discover`: from a user's table to a graph with its evidence."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from kcipt_ci.api.discovery import Discovery
from kcipt_ci.api.run import Known, run, start_clock
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.study import prepare
from kcipt_ci.oracle.engine import Path


def discover(
    table: Any,
    *,
    algorithm: str | None = None,
    alpha: float = 0.05,
    fdr: float | None = None,
    target: Hashable | None = None,
    max_lag: int | str | None = None,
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
    as_is: Any = None,
    time: Hashable | None = None,
    runs: Hashable | None = None,
    same_time: bool | None = None,
    lags: Sequence[int] | None = None,
    trend: bool | None = None,
    season: float | Sequence[float] | None = None,
    filled: Any = None,
    mask: Any = None,
    bootstrap: int = 0,
    progress: bool | None = None,
    cache_bytes: int | None = None,
    **options: Any,
) -> Discovery:
    """Find a causal graph, with KCIPT as the test.

    Parameters
    ----------
    table : DataFrame, dict or array_like
        A table of pandas, polars, Dask or Arrow, or an array whose columns are then named 0, 1, ... With `max_lag`, a
        list of them, one per run, will also do.
    algorithm : {"hybrid", "hybrid-fci", "pc", "fci", "cdnod"}, optional
        "hybrid", the default, adds a score and the shape of the data to the tests, and gives each direction a
        probability in `evidence`. "hybrid-fci" also allows hidden common causes, for a table without lags. "pc" and
        "fci" are the textbook searches without and with hidden causes. "cdnod" allows mechanisms to change with
        `context`.
    alpha : float
        The significance level. An edge is removed when a test's p-value is above it.
    fdr : float, optional
        The share of false edges to allow. The level is lowered from `alpha` until every edge's q-value is within it.
    target : name, optional
        Find only this variable's edges. On a table without `interventions`, "pc" and "cdnod" need few tests for that.
    max_lag : int or "auto", optional
        Treat the rows as consecutive in time, and draw links up to this many steps back. Tests also condition on any
        older values that a series needs. With "auto", it is the longest lag that predicts any series.
    max_depth : int, optional
        The largest conditioning set to try. It does not bound the sets with which the hybrids check their fitted graph.
    time_limit : float, optional
        The seconds after which the search stops. The result then has the edges that no test has removed, only the marks
        that knowledge and time give, and a warning that says what was not finished.
    tiers : list of lists of names, optional
        Lists of names, earliest first. Nothing causes a variable in an earlier tier, even through variables that have
        no tier. No test conditions on a tier that is later than both of its variables.
    exogenous : list of names, optional
        Names of variables that nothing causes, and that share no hidden cause with the rest. Only a series' own past
        and the `interventions` that name it may act on one. If two are dependent, "fci" and "hybrid-fci" join them by
        `<->`, and the other algorithms draw no edge and warn.
    required, forbidden : list of tuples, optional
        (source, target) pairs, or (source, target, lag). Without a lag, a time series' link is required at lag 1 or
        forbidden at every lag.
    n_jobs : int
        The number of worker processes, or -1 for all cores. Under joblib's Dask backend the whole cluster is used.
    cache_path : path, optional
        A file in which the tests' results are saved as they come, for later runs.
    cache_bytes : int, optional
        The most memory that cached work may hold in each process.
    categorical : list of names, optional
        Columns whose numbers are codes of categories.
    groups : dict, optional
        Names for lists of columns that are to be one node each.
    context : name, optional
        The column that says which condition each row is from. Nothing causes it, and its edges show what changed.
        For "cdnod": the column that gives the domain or the time. The default is the row number, as a node "(row)".
        With lags: the column of units, sites or regimes that set the series' levels. It is then not a node. Runs
        that differ in level get one each, unless this is False.
    interventions : dict, optional
        Maps levels of `context` to the variables that the experiment acted on. Other levels are observational.
    cluster : name, optional
        The column that labels clusters, such as schools or families. Rows are independent only between clusters.
    as_is : str or list of str, optional
        Kinds of finding to neither correct nor refuse: "spelling", "missing code", "totals", "repeated rows",
        "clustered rows" or "missingness".
    time, runs : name, optional
        With `max_lag`: the columns that hold the timestamps, and that tell independent runs or subjects apart.
    same_time : bool, optional
        With `max_lag`: whether to look for links at lag 0. By default they are sought, and kept if clear together.
    lags : list of int, optional
        The lags to search, in place of all up to `max_lag`. Whatever needs `max_lag` takes this instead.
    trend : bool, optional
        With `max_lag`: whether to allow each series a smooth trend. By default, trends and level shifts are removed if
        they are found.
    season : float, list of float or False, optional
        With `max_lag`: allow each series a cycle of this period in steps, or of each period in a list. By default,
        those that are found are removed.
    filled : list of names or False, optional
        With `max_lag`: the columns whose interpolated or repeated cells are to be left out. By default, those that
        clearly have some.
    mask : array_like or name, optional
        With `max_lag`: one boolean a row, or the name of such a column. Only rows marked True are targets, but any row
        can be their past.
    bootstrap : int
        The number of subsamples from which to get edge frequencies.
    progress : bool, optional
        Whether to show a bar on stderr. The default is to show it for long runs in a terminal or notebook.
    **options : dict
        Those of `kcipt`.

    Returns
    -------
    Discovery
        The graph, with the evidence for each edge and every test that was run.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci import discover
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    >>> found = discover({"a": a, "b": b, "c": a + b**2 + noise})
    >>> list(found.graph.edges)
    [('a', 'c'), ('b', 'c')]
    """
    keywords = {name: value for name, value in locals().items() if name not in ("table", "options")}
    spec = Spec.from_keywords(keywords, options)
    clock, study = start_clock(spec), prepare(table, spec)
    known: Known = {}
    return Discovery(run(study, known, clock), study, known)
