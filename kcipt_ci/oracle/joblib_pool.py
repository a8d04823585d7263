"""Run tasks on joblib's active backend."""

import gc
import multiprocessing
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import LokyBackend

from kcipt_ci._utils.types import Array
from kcipt_ci.citest.result import Result
from kcipt_ci.oracle import startup
from kcipt_ci.oracle.replicas import Recipe, Task, answer

# joblib's warnings that a worker was replaced and that tasks were cancelled. A user can act on neither.
_NOISE = r"A worker stopped while some jobs|\d+ tasks (have been successfully|which were still being)"
# A child process of `multiprocessing` cannot end before its own workers, so they exit after idling for this long. A
# shorter time restarts them more often.
_IDLE_SECONDS_IN_A_CHILD = 5

_reserve: Array | None = None


class JoblibPool(ExitStack):
    """One `Parallel` serves every batch, so that a large table is written to shared memory once."""

    kept_bytes = 200 * 2**20  # loky takes a growth of 300 MB for a leak, and replaces the worker
    least_cells = 5000

    def __init__(self, backend: Any, count: int) -> None:
        super().__init__()
        self.count, self._streams = count, backend.supports_return_generator
        self._options: dict[str, Any] = {"batch_size": 1, "initializer": startup.settle}
        if self._streams:
            self._options["return_as"] = "generator"
        if multiprocessing.parent_process() and isinstance(backend, LokyBackend):
            self._options["idle_worker_timeout"] = _IDLE_SECONDS_IN_A_CHILD
        self.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", _NOISE, UserWarning)
        self._session = self.enter_context(ExitStack())
        self._parallel: Parallel | None = None

    def run(self, recipe: Recipe, values: Array, tasks: Iterable[Task]) -> Iterator[tuple[int, list[Result]]]:
        if self._parallel is None:
            self._parallel = self._session.enter_context(Parallel(self.count, **self._options))
        try:
            outputs = self._parallel(delayed(_answer)(recipe, values, task) for task in tasks)
            if self._streams:
                self._session.callback(outputs.close)
            yield from enumerate(outputs)
        except BaseException:  # joblib has stopped the workers, and would start the next without the initializer
            self._parallel = None
            self._session.close()
            raise


def _answer(recipe: Recipe, values: Array, task: Task) -> list[Result]:
    """Run `replicas.answer`, and keep loky from taking the worker's cache for a memory leak.

    loky measures a worker's growth from the end of its first task. On a long table the cache outgrows `kept_bytes`
    during later tasks, and loky would replace the worker again and again. So a new worker raises that baseline: it
    holds a dummy array of `cache_bytes` − `kept_bytes` from the end of its first task until its second.
    """
    global _reserve
    _reserve = None
    if startup.is_new_worker:
        gc.freeze()  # the garbage collector would take a tenth of a second to walk Numba's objects
    results = answer(replace(recipe, kept_bytes=recipe.cache_bytes), values, task)  # it keeps its whole cache
    if startup.is_new_worker:
        startup.is_new_worker, _reserve = False, np.ones(max(recipe.cache_bytes - recipe.kept_bytes, 0), np.uint8)
    return results
