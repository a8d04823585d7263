"""Run tasks on the cluster of joblib's Dask backend.

The tasks go straight to Dask's current client, and not through joblib. joblib waits for ever on a task that Dask has
given up, and scatters arrays, which are then lost with the workers that hold them.
"""

import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack
from functools import partial
from typing import Any
from uuid import uuid4

from kcipt_ci._utils.types import Array, T
from kcipt_ci.citest.result import Result
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.oracle.tasks import Recipe

_RESUME = "With cache_path, a rerun keeps the tests done."


def is_dask(backend: Any) -> bool:
    return "dask" in type(backend).__name__.lower()


class DaskPool(ExitStack):
    """The table's `values` are sent to the cluster only once."""

    def __init__(self, backend: Any, values: Array) -> None:
        from distributed import get_client

        super().__init__()
        self._backend, self._client, self._values = backend, get_client(), values
        self.count = backend.effective_n_jobs(-1)  # this waits up to `wait_for_workers_timeout` for a first worker
        if not self.count:
            raise TimeoutError(
                "The Dask cluster has no worker. Start one, or wait for one with "
                "parallel_config(backend='dask', wait_for_workers_timeout=60)."
            )
        self._table = self._send("table", values)
        self._tasks: dict[Any, list[Query]] = {}
        self.callback(self._table.release)
        self.callback(self._release)

    def run(self, recipe: Recipe, values: Array, tasks: Iterable[list[Query]]) -> Iterator[dict[Query, Result]]:
        from distributed import KilledWorker, as_completed

        self.count = sum(self._client.nthreads().values()) or self.count  # a cluster may grow
        inputs = self._send("recipe", recipe), self._table if values is self._values else self._send("table", values)
        try:
            # Dask would search a plain argument for futures, and rebuild it. One bound by `partial` is sent as it is.
            self._tasks = {self._submit("tests", partial(_answer, task), *inputs): task for task in tasks}
            with self._backend.retrieval_context():  # a search inside a task gives up its thread meanwhile
                for future in as_completed(list(self._tasks), loop=self._client.loop):
                    yield dict(zip(self._tasks[future], future.result(), strict=True))
        except KilledWorker as error:
            raise BrokenExecutor(
                "Dask gave up a task because each worker that ran it died, perhaps for lack of memory. "
                f"Give the workers more memory, or use fewer rows. {_RESUME}"
            ) from error
        except CancelledError as error:
            raise ConnectionError(
                f"Dask cancelled the tests, perhaps because its scheduler was lost. Check the cluster. {_RESUME}"
            ) from error
        finally:
            self._release()

    def _send(self, name: str, value: object) -> Any:
        """Make the value a task's result, which the scheduler can make again if its holders die."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._submit(name, partial(_identity, value))

    def _submit(self, name: str, *call: Any) -> Any:
        return self._client.submit(*call, key=f"{name}-{uuid4().hex}")

    def _release(self) -> None:
        """Release the futures, so that Dask drops any of their tasks that are still to run."""
        while self._tasks:
            self._tasks.popitem()[0].release()


def _answer(task: list[Query], recipe: Recipe, values: Array) -> list[Result]:
    """The queries are not sent back, since Dask would turn them into plain tuples."""
    results = recipe.answer(values, task)
    return [results[query] for query in task]


def _identity(value: T) -> T:
    return value
