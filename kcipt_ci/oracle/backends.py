"""Send all tests to a joblib backend that the user has set, such as Dask's."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any
from uuid import uuid4

import numpy as np
from joblib import Parallel, delayed, parallel_config
from joblib.parallel import MultiprocessingBackend

from kcipt_ci._utils.orphans import end_with_parent
from kcipt_ci._utils.types import Array
from kcipt_ci.citest.result import Result
from kcipt_ci.data.table import Table
from kcipt_ci.oracle import replicas
from kcipt_ci.oracle.engine import Engine, by_set
from kcipt_ci.oracle.protocol import Query

_TASKS_PER_WORKER = 5  # of the tests still to pack: more even out the load; fewer cost less to send
# Tests × rows in a task. The least repays sending it. The most is what a crash or a lost worker costs.
_LEAST_CELLS, _MOST_CELLS = 50_000, 2_000_000
_KEPT_BYTES = 2**26  # between tasks, on workers whose memory is not ours to fill


def is_dask(backend: Any) -> bool:
    dask = sys.modules.get("joblib._dask")
    return dask is not None and isinstance(backend, dask.DaskDistributedBackend)


def whole_cluster(backend: Any, table: Table) -> parallel_config:
    backend = sys.modules["joblib._dask"].DaskDistributedBackend(client=backend.client, **backend.submit_kwargs)
    # The table is a task's result, which the scheduler can make again. Scattered data is lost with its last holder,
    # and Dask drops spare copies.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        held = backend.client.submit(partial(np.asarray, table.values), key=f"table-{uuid4().hex}")
    # Only an array named here, and passed as a top-level argument, is not copied into every task.
    backend.data_futures[id(table.values)] = held
    threads = max(backend.effective_n_jobs(-1), 2)  # joblib would keep the work from a cluster of one thread
    backend.effective_n_jobs = lambda n_jobs: threads
    return parallel_config(backend=backend)


def parallel(backend: Any, n_jobs: int) -> Parallel:
    start = {"initializer": end_with_parent} if isinstance(backend, MultiprocessingBackend) else {}
    results = "generator" if backend.supports_return_generator else "list"
    return Parallel(n_jobs, return_as=results, batch_size=1, **start)


@dataclass(frozen=True)
class Remote:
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
        if not pending:
            return
        # Dask would park any other sizeable argument on one worker, to be lost with it. Bound ones travel in the task.
        bound = partial(_answer, replicas.Recipe.of(engine, _KEPT_BYTES))
        tasks = _tasks(pending, self.count, len(engine.times))
        for results in self.parallel(delayed(partial(bound, task))(engine.table.values) for task in tasks):
            engine.save(results)
            yield from results.items()


def _tasks(queries: list[Query], workers: int, rows: int) -> Iterator[list[Query]]:
    """Pack whole conditioning sets into tasks. Only the empty set, which has no work to share, is ever divided.

    Tasks shrink towards the end, so that the workers finish together.
    """
    left, least = len(queries), min(len(queries) / workers, _LEAST_CELLS / rows)
    task: list[Query] = []
    for _, group in groupby(queries, lambda query: query.z or query):
        task += group
        if len(task) == left or len(task) >= max(min(left / (workers * _TASKS_PER_WORKER), _MOST_CELLS / rows), least):
            yield task
            task, left = [], left - len(task)


def _answer(recipe: replicas.Recipe, task: list[Query], values: Array) -> dict[Query, Result]:
    engine = replicas.find(recipe.token) or replicas.build(recipe, np.array(values))  # a mapped file may be deleted
    results = dict(engine.answer(task))
    engine.work.shrink(_KEPT_BYTES)
    return results
