"""Run many queries grouped by conditioning set, here or through joblib's workers."""

import gc
import multiprocessing
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from numbers import Integral

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import LokyBackend, MultiprocessingBackend, get_active_backend

from kcipt_ci._utils.orphans import end_with_parent
from kcipt_ci._utils.types import Array
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.result import Result
from kcipt_ci.data.table import Table
from kcipt_ci.oracle.engine import Engine, by_set
from kcipt_ci.oracle.protocol import Query, Tester

_TASKS_PER_WORKER = 5  # of the tests still to pack: more even out the load; fewer cost less to send
_MOST_CELLS = 2_000_000  # tests × rows in a task: seconds of work, which is what a crash or a lost worker costs
# A worker never returns to a conditioning set, so its cache need hold little more than one set and the columns.
_WORKER_BYTES, _WORKER_BYTES_PER_ROW = 2**24, 8000
_KEPT_BYTES = 2**26  # between tasks, when joblib takes 300 MB of growth for a leak and restarts the worker

_last_engine: dict[bytes, Engine] = {}


class Workers(ExitStack):
    """A context in which one table's queries are answered. The table reaches each worker once."""

    def __init__(self, table: Table, n_jobs: int) -> None:
        if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
            raise ValueError(f"n_jobs must be a positive integer, or -1 for all cores; got {n_jobs!r}.")
        super().__init__()
        self._parallel: Parallel | None = None
        backend = get_active_backend()[0]
        dask = sys.modules.get("joblib._dask")
        if dask and isinstance(backend, dask.DaskDistributedBackend):
            # Only an array named here, and passed as a top-level argument, is not copied into every task.
            backend = dask.DaskDistributedBackend(
                client=backend.client, scatter=[table.values], **backend.submit_kwargs
            )
            threads = max(backend.effective_n_jobs(-1), 2)  # joblib would keep the work from a cluster of one thread
            backend.effective_n_jobs, n_jobs = lambda n_jobs: threads, -1
            self.enter_context(parallel_config(backend=backend))
        self._count: int = effective_n_jobs(n_jobs)
        if self._count > 1:
            local = isinstance(backend, LokyBackend | MultiprocessingBackend)
            start = {"initializer": end_with_parent} if local else {}
            results = "generator" if backend.supports_return_generator else "list"
            self._parallel = self.enter_context(Parallel(n_jobs, return_as=results, batch_size=1, **start))

    def tester(self, engine: Engine) -> Tester:
        return engine if self._parallel is None else _Remote(engine, self._parallel, self._count)


@dataclass(frozen=True)
class _Remote:
    """An engine whose tests run on `count` workers. Only this process saves results."""

    engine: Engine
    parallel: Parallel
    count: int

    def answer(self, queries: Iterable[Query]) -> Iterator[tuple[Query, Result]]:
        engine, pending = self.engine, []
        for query in sorted(queries, key=by_set):
            if saved := engine.saved(query):
                yield query, saved
            else:
                pending.append(query)
        # Dask would park any other sizeable argument on one worker, to be lost with it. Bound ones travel in the task.
        cache_bytes = min(engine.cache_bytes, _WORKER_BYTES + _WORKER_BYTES_PER_ROW * len(engine.times))
        bound = partial(_answer, engine.token, engine.table.categorical, engine.rows, engine.options, cache_bytes)
        bound = partial(bound, clusters=engine.table.clusters)
        tasks = _tasks(pending, self.count, len(engine.times))
        for results in self.parallel(delayed(partial(bound, task))(engine.table.values) for task in tasks):
            engine.save(results)
            yield from results.items()


def _tasks(queries: list[Query], workers: int, rows: int) -> Iterator[list[Query]]:
    """Pack whole conditioning sets into tasks. Only the empty set, which has no work to share, is ever divided.

    Tasks shrink towards the end, so that the workers finish together.
    """
    left = len(queries)
    task: list[Query] = []
    for _, group in groupby(queries, lambda query: query.z or query):
        task += group
        if len(task) >= min(left / (workers * _TASKS_PER_WORKER), _MOST_CELLS / rows):
            yield task
            task, left = [], left - len(task)


def _answer(
    token: bytes,
    categorical: tuple[bool, ...],
    rows: Array | None,
    options: Options,
    cache_bytes: int,
    task: list[Query],
    values: Array,
    clusters: Array | None = None,
) -> dict[Query, Result]:
    """A worker keeps its last engine, so that it prepares each column once per search and not once per task."""
    engine = _last_engine.get(token)
    if engine is None:
        if not _last_engine and multiprocessing.parent_process():
            gc.freeze()  # joblib collects up to once a second, and walking Numba's objects takes a tenth of that
        _last_engine.clear()
        # The arrays are copied, because joblib may delete a mapped file.
        clusters = None if clusters is None else np.array(clusters)
        table = Table(tuple(range(len(values))), np.array(values), categorical, clusters=clusters)
        engine = _last_engine[token] = Engine(table, options, cache_bytes, rows=rows)
    results = dict(engine.answer(task))
    engine.work.shrink(_KEPT_BYTES)
    return results
