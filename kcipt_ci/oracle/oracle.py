"""The public interfaces to the test: `kcipt` for arrays and `Oracle` for a table."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Finding, WarnOnce, warn
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import as_list, listing, position
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.result import Result
from kcipt_ci.data import clusters
from kcipt_ci.data.encoding import as_frame, as_table, encode
from kcipt_ci.data.foreign import to_frame, to_pandas
from kcipt_ci.data.table import Table, check_size
from kcipt_ci.detect import matrices, outcomes
from kcipt_ci.detect.screening import screen, screen_rows
from kcipt_ci.exceptions import InputError
from kcipt_ci.oracle import missingness
from kcipt_ci.oracle.engine import Engine, Path
from kcipt_ci.oracle.protocol import Query

RANDOM_CONTROL = Finding(
    "random control",
    "distance='random' permutes without regard to Z, so it is only a control. With method='adjusted' the regression "
    "alone then adjusts for Z. With method='split' nothing does, and it tests whether one variable is independent of "
    "the other and Z together.",
    options=["distance", "method"],
)
# Below this p-value, a test that left out incomplete rows is checked for a dependence caused by that. A higher value
# would cover tests at higher significance levels, and cost time.
_DEPENDENT = 0.05
_ONE_TEST_BYTES = 2**24  # of cache. A lone test reuses little, and a large cache would only raise its peak memory


class CacheInfo(NamedTuple):
    """Hits and misses of whole queries, of permutations and of features, and the bytes held."""

    hits: int
    misses: int
    permutation_hits: int
    permutation_misses: int
    feature_hits: int
    feature_misses: int
    nbytes: int
    max_bytes: int


def kcipt(
    x: Any,
    y: Any,
    z: Any = None,
    *,
    cluster: Any = None,
    method: str = "adjusted",
    distance: str | Callable[[Array, Array], Array] = "rkhs",
    rng: int | np.random.Generator | None = 0,
    **options: Any,
) -> Result:
    """Test whether X and Y are independent given Z.

    Parameters
    ----------
    x, y, z : array_like
        Arrays, Series or DataFrames with one row per observation, matched by position. They may be those of pandas,
        polars, Dask or Arrow. Text, boolean and categorical columns are categories. Rows with a missing cell are
        left out.
    cluster : array_like, optional
        A label for each row, if rows are independent only between clusters: the pupil's school, the visit's patient.
    method : {"adjusted", "split"}
        "adjusted", or "split" for the published Algorithm 1.
    distance : str or callable
        What the permutations keep small: "rkhs", "regression", "joint_regression", "random" (a control), or
        a callable that takes two arrays of rows of Z and returns their distances.
    rng : int, Generator or None
        A seed, or a generator from which one is drawn.
    **options : dict
        Any of the other parameters.

    Other Parameters
    ----------------
    kernel, kernel_z : str or callable
        On X and Y, and on Z: "auto", "gaussian", "linear", "polynomial", or a callable that takes two arrays of
        z-scored rows and returns their Gram matrix. "auto" is Gaussian for "split", and otherwise resists outliers.
    width, width_z : float, optional
        σ in exp(−d²/2σ²) on z-scored columns. A Gaussian kernel's default is the median distance. Under the default
        method, "auto" works on ranks and has no such σ; giving one selects the Gaussian kernel.
    degree : int
        Of the polynomial kernel, 2 by default.
    serial : bool
        Whether the rows are consecutive in time, and may depend on each other.
    shortcut : bool
        Whether a coarse test on some of the rows may settle an overwhelming dependence, with p ≤ 10⁻⁶. It may by
        default. Turn it off to compare such p-values or their statistics, or to test at a lower level.
    B, b, M : int
        For "split": the number of splits (25), of draws from each split's null (10,000) and of draws from the
        statistic's (10,000).
    null : {"resampled", "gamma"}
        For "split": "gamma" fits a law in place of all the draws.

    Returns
    -------
    Result
        With `statistic`, `pvalue`, `distortion`, `n_samples`, `flag`, `shortcut_rows`, `regression` and `inflation`.

    Notes
    -----
    If rows with equal Z swap their Y, nothing changes under X ⟂ Y | Z. The test learns permutations P without fixed
    points that minimise the distortion Tr(PD), and measures the MMD between the sample and its permuted copies.

    References
    ----------
    Doran, Muandet, Zhang and Schölkopf, "A Permutation-Based Kernel Conditional Independence Test", UAI 2014.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci import kcipt
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 300))
    >>> kcipt(z + a, z + b).pvalue < 0.01 < kcipt(z + a, z + b, z).pvalue
    True
    """
    settings = Options.from_keywords(["cluster"], method=method, distance=distance, rng=rng, **options)
    frames = {name: _as_columns(name, value) for name, value in (("x", x), ("y", y), ("z", z)) if value is not None}
    for name in ("x", "y"):
        if not len(frames.get(name, [])):
            raise ValueError(f"{name} must have at least one column.")
    lengths = {name: len(columns[0]) for name, columns in frames.items() if columns}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"x, y and z must have the same number of rows; the lengths are {lengths}.")
    owners = [name for name, columns in frames.items() for _ in columns]
    check_size(lengths["x"], len(owners))
    encoded = (encode(column, f"Column {column.name!r} of {name}") for name in frames for column in frames[name])
    values, kinds = map(np.array, zip(*encoded, strict=True))
    codes = None if cluster is None else clusters.codes(cluster)
    if codes is not None and len(codes) != lengths["x"]:
        raise ValueError(f"cluster must have a label for each of the {lengths['x']} rows; got {len(codes)}.")
    names = [name if len(frames[name]) == 1 else f"{name}[{column.name}]" for name in frames for column in frames[name]]
    table = Table(tuple(names), values, tuple(kinds.tolist()), clusters=codes)
    query = Query.from_columns(*([j for j, owner in enumerate(owners) if owner == name] for name in "xyz"))
    for j in query.x + query.y:
        inside = any(np.array_equal(table.values[j], table.values[k], equal_nan=True) for k in query.z)
        if inside and np.nanstd(table.values[j]) > 0 and owners.count(owners[j]) == 1:
            raise ValueError(f"{owners[j]} is also a column of z. Remove it from the conditioning set.")
    if query.z and distance == "random":
        warn(RANDOM_CONTROL)
    result = Engine(table, settings, _ONE_TEST_BYTES).result(query)
    if result.flag == "too few rows":
        few = "rows" if codes is None else "rows or clusters"
        raise ValueError(f"Too few {few}: only {result.n_samples} rows have no missing cell. Fill in or drop a column.")
    if not settings.serial:
        warn(*screen_rows(table))
    if result.pvalue < _DEPENDENT and result.n_samples < lengths["x"]:
        warn(*missingness.check_one_test(table, settings, query, len(names) ** 2))
    return result


def _as_columns(name: str, value: Any) -> list[pd.Series]:
    value = to_pandas(value)
    if np.ndim(value) not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions, with a row per observation; got {np.ndim(value)}.")
    frame = to_frame(value) if np.size(value) or np.ndim(value) == 2 or name != "z" else pd.DataFrame()
    return [column for _, column in frame.items()]


class Oracle:
    """Many tests on one table, sharing the work that they have in common.

    A p-value depends on the values in the columns tested, the options and `rng`, and on nothing else. An oracle is
    safe under threads. A pickled one starts with an empty cache, and a deep copy is the oracle itself.

    Parameters
    ----------
    data : DataFrame, dict or array_like
        A table of pandas, polars, Dask or Arrow, or a two-dimensional array. It is copied. Each test leaves out the
        rows that it finds incomplete.
    categorical : list of names, optional
        Columns whose numbers are codes of categories.
    cluster : name, optional
        The column that labels the clusters, if rows are independent only between them. It cannot be tested, and the
        other columns keep their indices.
    context : name, optional
        A column of the time or the domain, such as CD-NOD's index. It draws no warning for counting the rows.
    cache_bytes : int, optional
        The most memory that cached work may hold. By default 8 kB for each cell of the table, from 64 to 512 MiB.
    cache_path : path, optional
        A file in which results are saved as they are computed, for later runs.
    **options : dict
        Those of `kcipt`.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci import Oracle
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 300))
    >>> oracle = Oracle({"x": z + a, "y": z + b, "z": z})
    >>> oracle("x", "y", ["z"]) == oracle(1, 0, [2])
    True
    """

    def __init__(
        self,
        data: Any,
        *,
        categorical: Any = None,
        cluster: Hashable | None = None,
        context: Hashable | None = None,
        cache_bytes: int | None = None,
        cache_path: Path | None = None,
        **options: Any,
    ) -> None:
        settings, whole = (
            Options.from_keywords(["categorical", "cluster", "context", "cache_bytes", "cache_path"], **options),
            as_frame(data),
        )
        frame, codes = clusters.split_off(whole, cluster)
        outcomes.admit(matrices.find(frame))
        self._names = tuple(whole.columns)
        self._cluster = None if cluster is None else position(self._names, cluster, "cluster")
        marked = {position(self._names, name, "categorical") for name in as_list(categorical)} - {self._cluster}
        table = replace(as_table(frame, [self._names[j] for j in marked]), clusters=codes)
        self._engine = Engine(table, settings, cache_bytes, cache_path)
        self._warn_once = WarnOnce()
        self._checked: set[Query] = set()
        exempt = None if context is None else position(tuple(frame.columns), context, "context")
        warn(*screen(frame, table, exempt, ordered=settings.serial))

    def __call__(self, x: Any, y: Any, given: Any = ()) -> float:
        """Return the p-value of X ⟂ Y | given.

        Parameters
        ----------
        x, y, given : name, int or list
            Each is a column or a list of columns, by name or index.

        Returns
        -------
        float
            The `pvalue` of `test`.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import Oracle
        >>> z, a, b = np.random.default_rng(0).normal(size=(3, 300))
        >>> oracle = Oracle({"x": z + a, "y": z + b, "z": z})
        >>> oracle("x", "y") < 0.01 < oracle("x", "y", "z")
        True
        """
        return self.test(x, y, given).pvalue

    def test(self, x: Any, y: Any, given: Any = ()) -> Result:
        """Test X ⟂ Y | given.

        Parameters
        ----------
        x, y, given : name, int or list
            Each is a column or a list of columns, by name or index.

        Returns
        -------
        Result
            The statistic, the p-value and any flag.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import Oracle
        >>> z, a, b = np.random.default_rng(0).normal(size=(3, 300))
        >>> oracle = Oracle({"x": z + a, "y": z + b, "z": z})
        >>> oracle.test("x", "y", ["z"]).n_samples
        300
        """
        names = self._engine.table.names
        first, second, third = (
            {self._position(name, argument) for name in as_list(value)}
            for argument, value in (("x", x), ("y", y), ("given", given))
        )
        if not first or not second:
            raise ValueError("x and y must each name at least one column.")
        if shared := first & second:
            raise ValueError(f"x and y both hold column {names[min(shared)]!r}. Test different columns.")
        if shared := (first | second) & third:
            raise ValueError(
                f"Column {names[min(shared)]!r} is both tested and given. Remove it from the conditioning set."
            )
        if third and self._engine.options.distance == "random":
            self._warn_once(RANDOM_CONTROL)
        query = Query.from_columns(first, second, third)
        result = self._engine.result(query)
        if result.flag == "too few rows":
            used = [names[j] for j in first | second | third]
            text = (
                f"Too few rows: only {result.n_samples} are complete in {listing(used)}. "
                "Such tests report dependence, so that a search keeps the edge."
            )
            self._warn_once(Finding("too few rows", text, used))
        elif result.pvalue < _DEPENDENT and result.n_samples < len(self._engine.times):
            self._check_deletion(query)
        return result

    def _check_deletion(self, query: Query) -> None:
        """Warn if deleting rows may have made the dependence. Each pair of X and Y is checked only once.

        The checks have engines of their own, and so stay out of `cache_info`.
        """
        table, pair = self._engine.table, query._replace(z=())
        if pair not in self._checked:
            self._checked.add(pair)
            warn(*missingness.check_one_test(table, self._engine.options, query, len(table.names) ** 2))

    def _position(self, name: Any, argument: str) -> int:
        """Find a column of the user's table in the engine's, which lacks the clusters' labels."""
        j = position(self._names, name, argument)
        if j == self._cluster:
            raise InputError(
                f"{argument}: column {self._names[j]!r} labels the clusters, so it is not a variable. "
                "Leave it out of the test, or drop cluster=.",
                "cluster",
            )
        return j - (self._cluster is not None and j > self._cluster)

    def cache_info(self) -> CacheInfo:
        """Say how much work the tests have shared.

        Returns
        -------
        CacheInfo
            The `hits` and `misses` of whole queries, `permutation_hits`, `permutation_misses`, `feature_hits` and
            `feature_misses`; the `nbytes` that are held; and `max_bytes`.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import Oracle
        >>> z, a, b = np.random.default_rng(0).normal(size=(3, 300))
        >>> oracle = Oracle({"x": z + a, "y": z + b, "z": z})
        >>> _ = oracle("x", "y", "z"), oracle("y", "x", "z")
        >>> oracle.cache_info()[:2]
        (1, 1)
        """
        results, work = self._engine.results, self._engine.work
        return CacheInfo(
            results.hits["results"],
            results.misses["results"],
            work.hits["permutations"],
            work.misses["permutations"],
            work.hits["features"],
            work.misses["features"],
            results.nbytes + work.nbytes,
            self._engine.cache_bytes,
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> "Oracle":
        return self
