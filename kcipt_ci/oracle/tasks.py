"""Divide a batch of tests into tasks, and run one in a worker, which keeps its cached work for the next."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.result import Result
from kcipt_ci.data.table import Table
from kcipt_ci.oracle.cache import Cache
from kcipt_ci.oracle.engine import Engine, by_set
from kcipt_ci.oracle.protocol import Query

# A task is sized so that the tests still to pack would make `_TASKS_PER_WORKER` tasks for each worker, within limits on
# its tests × rows. Smaller tasks cost more to send. Larger ones even out the load less, and keep a time limit waiting.
_TASKS_PER_WORKER, _LEAST_CELLS, _MOST_CELLS = 3, 10_000, 200_000
_WORKERS_BYTES = 200 * 2**20  # joblib takes a growth of 300 MB for a leak, and replaces the worker


def pack(queries: list[Query], workers: int, rows: int) -> Iterator[list[Query]]:
    """Pack whole conditioning sets into tasks, which shrink towards the end so that the workers finish together.

    Dividing a set repeats its work, so only the empty set and one with more than a worker's share of tests are divided.
    """
    left, share, sizes = len(queries), len(queries) / workers, Counter(query.z for query in queries)
    least, most = min(share, _LEAST_CELLS / rows), _MOST_CELLS / rows
    task: list[Query] = []
    for _, group in groupby(sorted(queries, key=by_set), lambda q: q.z if q.z and sizes[q.z] <= share else q):
        task += group
        if len(task) == left or len(task) >= max(min(left / (workers * _TASKS_PER_WORKER), most), least):
            yield task
            task, left = [], left - len(task)


@dataclass(frozen=True, eq=False)
class Recipe:
    """What a worker needs to copy an engine, but for the table's values. Only the caller writes to `cache_path`."""

    kind: type[Engine]
    table: Table
    options: Options
    rows: Array | None
    work: tuple[bytes, int]  # the cache's token and size
    caller: int

    @classmethod
    def from_engine(cls, engine: Engine) -> "Recipe":
        table = replace(engine.table, names=(), values=np.empty(0))
        work = engine.work.token, min(engine.work.max_bytes, _WORKERS_BYTES)
        return cls(type(engine), table, engine.options, engine.rows, work, os.getpid())

    def answer(self, values: Array, task: list[Query]) -> dict[Query, Result]:
        engine = self.kind(replace(self.table, values=np.asarray(values)), self.options, rows=self.rows)
        # A thread of the caller must keep nothing that would outlive the search.
        engine.work = Cache(self.work[1]) if self.caller == os.getpid() else _latest_cache(*self.work)
        return dict(engine.answer(task))


@lru_cache(maxsize=1)
def _latest_cache(token: bytes, nbytes: int) -> Cache:
    return Cache(nbytes)
