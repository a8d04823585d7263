"""Choose who runs a search's tests: this process, joblib's workers or a Dask cluster."""

import multiprocessing
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend

from kcipt_ci._utils.types import Array
from kcipt_ci.citest.result import Result
from kcipt_ci.data.table import Table
from kcipt_ci.oracle import startup
from kcipt_ci.oracle.dask_pool import DaskPool, is_dask
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query, Tester
from kcipt_ci.oracle.tasks import Recipe, pack

# A child process of `multiprocessing` cannot end before its own workers, so they exit after idling for this long.
_IDLE_SECONDS_IN_A_CHILD = 5


class JoblibPool(ExitStack):
    """One `Parallel` serves every batch, so that a large table is written to shared memory once."""

    def __init__(self, backend: Any, count: int) -> None:
        super().__init__()
        options: dict[str, Any] = {"return_as": "generator_unordered"} if backend.supports_return_generator else {}
        if multiprocessing.parent_process() and isinstance(backend, LokyBackend):
            options["idle_worker_timeout"] = _IDLE_SECONDS_IN_A_CHILD
        self._parallel = self.enter_context(Parallel(count, batch_size=1, initializer=startup.settle, **options))
        self.count, self._is_wanted = count, False
        self._outputs: Iterable[dict[Query, Result]] = ()
        self.callback(self._finish)

    def run(self, recipe: Recipe, values: Array, tasks: Iterable[list[Query]]) -> Iterable[dict[Query, Result]]:
        self._finish()
        self._is_wanted, wanted = True, takewhile(lambda _: self._is_wanted, tasks)
        self._outputs = self._parallel(delayed(recipe.answer)(values, task) for task in wanted)
        return self._outputs

    def _finish(self) -> None:
        """If the caller has left a batch, send no more of it, and wait for the tasks that are under way."""
        self._is_wanted = False
        list(self._outputs)


@dataclass(frozen=True)
class _Remote:
    """An engine whose tests run in a pool. Only this process saves results."""

    engine: Engine
    pool: JoblibPool | DaskPool

    def answer(self, queries: Iterable[Query]) -> Iterator[tuple[Query, Result]]:
        engine, pending = self.engine, []
        for query in queries:
            if saved := engine.saved(query):
                yield query, saved
            else:
                pending.append(query)
        tasks = pack(pending, self.pool.count, len(engine.times))
        for results in self.pool.run(Recipe.from_engine(engine), engine.table.values, tasks) if pending else ():
            engine.save(results)
            yield from results.items()


class Workers(ExitStack):
    """A context in which one table's queries are answered, a batch at a time. It holds no engine."""

    def __init__(self, table: Table, n_jobs: int) -> None:
        super().__init__()
        backend = get_active_backend()[0]
        self._pool: JoblibPool | DaskPool | None = None
        if is_dask(backend):
            self._pool = self.enter_context(DaskPool(backend, table.values))
        elif (count := effective_n_jobs(n_jobs)) > 1:
            self._pool = self.enter_context(JoblibPool(backend, count))

    def tester(self, engine: Engine) -> Tester:
        return engine if self._pool is None else _Remote(engine, self._pool)
