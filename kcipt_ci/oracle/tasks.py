"""Divide a batch of tests into tasks for a pool of workers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol

from kcipt_ci._utils.types import Array
from kcipt_ci.citest.result import Result
from kcipt_ci.oracle.engine import Engine, by_set
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.oracle.replicas import Recipe, Task

# A task is sized so that the tests still to pack would make this many tasks for each worker. More tasks even out the
# load, and fewer cost less to send.
_TASKS_PER_WORKER = 3
# The limit on that size, in tests × rows. With larger tasks, more work is lost when a worker dies, and a time limit may
# have to wait longer for a task.
_MOST_CELLS = 500_000


class Pool(Protocol):
    """A pool of `count` workers, each of which keeps `kept_bytes` of cached work between tasks.

    A task is worth sending to a worker if it has at least `least_cells` tests × rows.
    """

    count: int
    kept_bytes: int
    least_cells: int

    def run(self, recipe: Recipe, values: Array, tasks: Iterable[Task]) -> Iterator[tuple[int, list[Result]]]:
        """Yield each task's position and its `replicas.answer`, in any order."""


@dataclass(frozen=True)
class Remote:
    """An engine whose tests run in a pool. Only this process saves results."""

    engine: Engine
    pool: Pool

    def answer(self, queries: Iterable[Query]) -> Iterator[tuple[Query, Result]]:
        engine, pool, pending = self.engine, self.pool, []
        for query in queries:
            if saved := engine.saved(query):
                yield query, saved
            else:
                pending.append(query)
        if not pending:
            return
        tasks = list(pack(pending, pool.count, len(engine.times), pool.least_cells))
        plain = ([tuple(query) for query in task] for task in tasks)
        for position, answers in pool.run(Recipe.from_engine(engine, pool.kept_bytes), engine.table.values, plain):
            results = dict(zip(tasks[position], answers, strict=True))
            engine.save(results)
            yield from results.items()


def pack(queries: list[Query], workers: int, rows: int, least_cells: int) -> Iterator[list[Query]]:
    """Pack whole conditioning sets into tasks, which shrink towards the end so that the workers finish together.

    Dividing a set repeats its work, so only the empty set and one with more than a worker's share of tests are divided.
    """
    left, share, sizes = len(queries), len(queries) / workers, Counter(query.z for query in queries)
    least, most = min(share, least_cells / rows), _MOST_CELLS / rows
    task: list[Query] = []
    for _, group in groupby(sorted(queries, key=by_set), lambda q: q.z if q.z and sizes[q.z] <= share else q):
        task += group
        if len(task) == left or len(task) >= max(min(left / (workers * _TASKS_PER_WORKER), most), least):
            yield task
            task, left = [], left - len(task)
