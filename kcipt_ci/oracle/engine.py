"""Answer queries on one table: test-wise deletion, the caches and the saved results."""

import json
import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, cast

import numpy as np

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array, Memo, T
from kcipt_ci._utils.validation import check_integer
from kcipt_ci.citest import dispatch, split
from kcipt_ci.citest.options import ALGORITHM_VERSION, Options
from kcipt_ci.citest.result import SMALLEST_PVALUE, Result
from kcipt_ci.data.table import LEAST_CLUSTERS, LEAST_ROWS, Table, check_size
from kcipt_ci.exceptions import InputError
from kcipt_ci.oracle.arrangement import Arranged, Rows
from kcipt_ci.oracle.cache import Cache
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.oracle.store import Store
from kcipt_ci.regression.clusters import Clusters

# Unless it is given, the cache's size follows the table's, within limits. That holds the sets of one level of PC.
_BYTES_PER_CELL, _LEAST_BYTES, _MOST_BYTES = 8000, 2**26, 2**29
_RESULTS_SHARE = 8  # results get one part in this many of the cache, so that large arrays never evict them
# `Engine.answer` yields results after each batch of about this many tests × rows. Larger batches keep a progress bar
# and the workers waiting.
_CELLS_IN_A_BATCH = 20_000
# After deletion a test needs this many rows, and more per conditioning column: with fewer it would find nothing,
# and so remove true edges.
_LEAST_KEPT, _LEAST_KEPT_PER_COLUMN = 20, 5

Path = str | os.PathLike[str]


def least_kept(given: int) -> int:
    return _LEAST_KEPT + _LEAST_KEPT_PER_COLUMN * given


def by_set(query: Query) -> tuple[tuple[int, ...], Query]:
    return query.z, query


def _check_rows(n: int, options: Options) -> None:
    check_size(n, 1)
    if options.method == "split" and n > split.MOST_ROWS:
        raise InputError(
            f"method='split' is quadratic in memory and takes at most {split.MOST_ROWS:,} rows; the data have {n:,}. "
            "Use the default, method='adjusted'.",
            "method",
        )


class Engine:
    """Tests on the given `rows` of a table, or on all of them."""

    def __init__(
        self,
        table: Table,
        options: Options,
        cache_bytes: int | None = None,
        cache_path: Path | None = None,
        rows: Array | None = None,
    ) -> None:
        if cache_bytes is None:
            cache_bytes = min(max(_BYTES_PER_CELL * table.values.size, _LEAST_BYTES), _MOST_BYTES)
        check_integer("cache_bytes", cache_bytes, 0)
        self.table, self.options, self.cache_bytes, self.rows = table, options, cache_bytes, rows
        # These are hashed into the keys of saved results, so their type must not depend on the platform.
        self.times = np.asarray(np.arange(table.values.shape[1]) if rows is None else rows, np.int64)
        _check_rows(len(self.times), options)
        self._clusters = None if table.clusters is None else Clusters(table.clusters[self.times])
        if self._clusters and options.method == "split":
            raise InputError(
                "method='split' has no null for clustered rows. Use method='adjusted', or drop cluster=.",
                "method",
                "cluster",
            )
        if cache_path is not None and options.has_callable:
            raise InputError(
                "cache_path cannot tell one callable kernel or distance from another. Drop one of them.", "cache_path"
            )
        self.results = Cache(cache_bytes // _RESULTS_SHARE)
        self.work = Cache(cache_bytes - self.results.max_bytes)
        self.store = None if cache_path is None else Store(cache_path)
        self.cache_path = self.store.path if self.store else None
        self._incomplete = set(np.flatnonzero(np.isnan(table.values).any(1)))
        self._digests: dict[int, bytes] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.table, self.options, self.cache_bytes, self.cache_path, self.rows)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Engine":
        """Return the engine itself: host libraries copy their tests, and the copies should go on sharing work."""
        return self

    def on(self, table: Table) -> "Engine":
        """Return an engine for another table that shares this one's caches, whose keys are hashes of the content."""
        other = Engine(table, self.options, self.cache_bytes)
        other.results, other.work, other.store = self.results, self.work, self.store
        return other

    def with_options(self, **changes: Any) -> "Engine":
        """Return an engine with other options that shares this one's cached work and saved results.

        The keys of saved results include the options. Those of cached work do not, so the `changes` must leave that
        work valid, as changes of `serial` and `shortcut` do.
        """
        other = Engine(self.table, replace(self.options, **changes), self.cache_bytes, rows=self.rows)
        other.work, other.store = self.work, self.store
        return other

    def result(self, query: Query) -> Result:
        return self._result(query, self.work, one_thread)

    def _result(self, query: Query, memo: Memo, limit: Callable[[], AbstractContextManager[None]]) -> Result:
        def build() -> Result:
            result = self.saved(query)
            if result is None:
                with limit():
                    result = self._compute(query, memo)
                self.save({query: result})
            return result

        return self.results("results", tuple([tuple(map(self._content, part)) for part in query]), build)

    def answer(self, queries: Iterable[Query]) -> Iterator[tuple[Query, Result]]:
        """Answer the queries, grouped by conditioning set.

        The latest work of each kind is held outside the cache too, so that a set's tests share it even if the cache has
        no room for it.
        """
        held: dict[str, tuple[Hashable, Any]] = {}

        def memo(kind: str, key: Hashable, build: Callable[[], T]) -> T:
            def recall() -> T:
                if kind not in held or held[kind][0] != key:
                    held.pop(kind, None)
                    held[kind] = key, build()
                return cast(T, held[kind][1])

            return self.work(kind, key, recall)

        for _, group in groupby(sorted(queries, key=by_set), attrgetter("z")):
            while batch := list(islice(group, max(_CELLS_IN_A_BATCH // len(self.times), 1))):
                with one_thread():  # setting it for each test would take as long as a quick one
                    results = [self._result(query, memo, nullcontext) for query in batch]
                yield from zip(batch, results, strict=True)

    def saved(self, query: Query) -> Result | None:
        return self.store.get(self._saved_key(query)) if self.store else None

    def save(self, results: dict[Query, Result]) -> None:
        if self.store:
            self.store.put({self._saved_key(query): result for query, result in results.items()})

    def _content(self, j: int) -> bytes:
        if j not in self._digests:
            kind, clusters = bytes([self.table.categorical[j]]), self._clusters.key if self._clusters else b""
            self._digests[j] = digest(self.table.values[j], self.times, kind, clusters)
        return self._digests[j]

    def _saved_key(self, query: Query) -> bytes:
        """Return a hash of every cell that the test reads and all else that it depends on, but no name or position."""
        x, y, z = (digest(*sorted(map(self._content, part))) for part in query)
        return digest(json.dumps([ALGORITHM_VERSION, asdict(self.options)]).encode(), min(x, y), max(x, y), z)

    def _complete(self, query: Query) -> Array | None:
        """Return which of the rows are complete in the query's columns, or None if these have no gaps."""
        gappy = [j for part in query for j in part if j in self._incomplete]
        return np.asarray(~np.isnan(self.table.values[gappy][:, self.times]).any(0)) if gappy else None

    def _arranged(self, query: Query, kept: Array, clusters: Clusters | None = None, apart: bool = False) -> Arranged:
        rows = Rows(self.table, self._content, kept, digest(kept) if len(kept) < len(self.times) else b"", self.work)
        if self.options.serial:
            return rows.in_time(query, clusters)
        # The split method holds its level only on average over the splits of Z. A Z with ties takes too few distinct
        # forms to vary the splits, so the order depends on X and Y too.
        return rows.arrange(query, clusters, self.options.method != "split", apart)

    def _compute(self, query: Query, memo: Memo) -> Result:
        kept, clusters = self.times, self._clusters
        if (complete := self._complete(query)) is not None:
            kept = kept[complete]
            too_few = len(kept) < min(least_kept(len(query.z)), len(self.times))
            if clusters and not too_few:
                least, clusters = min(LEAST_CLUSTERS, len(clusters)), Clusters(clusters.codes[complete])
                too_few = len(clusters) < least
            if too_few:
                return Result(0.0, SMALLEST_PVALUE, 0.0, len(kept), "too few rows")
        # The null for clusters allows for any dependence within a cluster, so `serial` adds nothing to it.
        n, clusters = len(kept), clusters if clusters and clusters.mates else None
        times = kept if self.options.serial and not clusters else None
        values = (self.table.values[j, kept] for part in query for j in part)
        if clusters and len(clusters) >= LEAST_ROWS and all(map(clusters.is_constant, values)):
            kept, clusters = kept[clusters.first], None  # each column describes the cluster, so one row says it all
        x, y, z, clusters, match = self._arranged(query, kept, clusters, apart=True)
        if complete is not None and any(all(column.levels == 1 for column in part) for part in (x, y)):
            return Result(0.0, 1.0, 0.0, n, "determined")  # the rows that vary may be the deleted ones
        result = dispatch.run(x, y, z, times, self.options, memo, clusters, match)
        return result if len(kept) == n else replace(result, n_samples=n)
