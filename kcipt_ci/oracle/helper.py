"""A process that takes tests off the caller's hands. No call here waits for it."""

import gc
import multiprocessing
import signal
import sys
import threading
import time
from collections import deque
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import cache
from queue import Empty
from typing import Any
from weakref import WeakSet

from joblib.externals.loky import ProcessPoolExecutor, process_executor
from joblib.parallel import LokyBackend

from kcipt_ci._utils.orphans import end_with_parent
from kcipt_ci._utils.types import Array
from kcipt_ci.citest.result import Result
from kcipt_ci.oracle import replicas
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query

_IDLE_SECONDS = 300  # a helper stays this long for the next search, as joblib's workers do

Reply = list[Result] | None

_all: WeakSet["Helper"] = WeakSet()
_idle: list[tuple["Helper", float]] = []
_values: Array | None = None  # in a helper, the table


class Helper:
    """One process with an executor of its own, so that a task can go to the process that has its sets cached.

    `greeting` is done once the process can take tasks.
    """

    def __init__(self) -> None:
        threads = dict.fromkeys(LokyBackend.MAX_NUM_THREADS_VARS, "1")
        self._executor = ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_settle, env=threads)
        self._values: Array | None = None
        self._tokens: deque[bytes] = deque(maxlen=replicas.KEPT)
        _all.add(self)
        self.reset()
        _stop_all_at_exit()

    @staticmethod
    def idle() -> "Helper | None":
        """Take over a helper that an earlier search left, if one is still alive."""
        with suppress(IndexError):
            while not multiprocessing.parent_process():  # a forked child has the list, but not the helpers
                helper, since = _idle.pop()
                with suppress(BrokenExecutor):
                    if time.monotonic() - since < _IDLE_SECONDS:
                        helper.reset()
                        return helper
                helper.stop()
        return None

    def reset(self) -> None:
        """Have the process drop its table and caches."""
        self._values = None
        self._tokens.clear()
        self.greeting: Future[Reply] = self._executor.submit(_forget)

    def send(self, engine: Engine, queries: list[Query], cache_bytes: int) -> Future[Reply]:
        """Ask for the queries' results, in order. None comes back from a process that has restarted: `reset` it."""
        recipe = values = None
        if engine.token not in self._tokens:
            self._tokens.append(engine.token)
            recipe = replicas.Recipe.of(engine, cache_bytes)
            if self._values is not engine.table.values:
                values = self._values = engine.table.values
        plain = list(map(tuple, queries))  # these pickle several times faster
        future: Future[Reply] = self._executor.submit(_answer, engine.token, plain, recipe, values)
        return future

    def release(self) -> None:
        """Leave the process for the next search."""
        if not multiprocessing.parent_process():  # a child process would wait for its own children before it ends
            with suppress(BrokenExecutor):
                self.reset()
                _idle.append((self, time.monotonic()))
                return
        self.stop()

    def stop(self) -> None:
        _all.discard(self)
        with suppress(Empty):  # loky forgets a killed process's tasks, and then raises on any that are still queued
            while True:
                self._executor._work_ids.get_nowait()
        self._executor.shutdown(wait=False, kill_workers=True)


@cache
def _stop_all_at_exit() -> None:
    """loky's own hook waits for its processes to start, and then to end. This one is added later, so it runs first."""

    def stop_all() -> None:
        for helper in list(_all):
            helper.stop()

    threading._register_atexit(stop_all)  # type: ignore[attr-defined]


def _settle() -> None:
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the caller too, which stops its helpers
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize  # loky would take a full cache for a leak, and restart
    gc.freeze()  # Numba's objects take a tenth of a second to walk


def _forget() -> None:
    global _values
    _values = None
    replicas.forget()


def _answer(token: bytes, task: list[Any], recipe: replicas.Recipe | None, values: Array | None) -> Reply:
    global _values
    _values = _values if values is None else values
    engine = replicas.build(recipe, _values) if recipe and _values is not None else replicas.find(token)
    if engine is None:
        return None
    queries = list(map(Query._make, task))
    results = dict(engine.answer(queries))
    return [results[query] for query in queries]
