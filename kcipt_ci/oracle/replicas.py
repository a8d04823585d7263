"""A worker's copies of the caller's engines, kept so that it prepares a column once per search and not per task."""

import os
import threading
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.result import Result
from kcipt_ci.data.table import Table
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query

_KEPT = 2  # the most replicas in a worker: a lagged search alternates between two engines
_LEAST_BYTES, _LEAST_BYTES_PER_ROW = 2**24, 8000  # a cache for one conditioning set and the columns
# A random id for this import of the module. With the process's id, it tells the caller from a worker on any machine.
_IMPORT = os.urandom(16)

Task = list[tuple[tuple[int, ...], ...]]  # queries as plain tuples, which pickle several times faster

_originals: WeakValueDictionary[bytes, Engine] = WeakValueDictionary()
_replicas: dict[bytes, Engine] = {}
_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class Recipe:
    """What a worker needs to copy an engine.

    It leaves out the table's values, which are sent separately, and `cache_path`, to which only the caller writes.
    """

    kind: type[Engine]
    caller: tuple[bytes, int]
    token: bytes
    work_token: bytes
    categorical: tuple[bool, ...]
    clusters: Array | None
    rows: Array | None
    options: Options
    cache_bytes: int
    kept_bytes: int

    @classmethod
    def from_engine(cls, engine: Engine, kept_bytes: int) -> "Recipe":
        """A replica's cache may exceed `kept_bytes` during a task, if one conditioning set needs that."""
        _originals[engine.token] = engine
        least = _LEAST_BYTES + _LEAST_BYTES_PER_ROW * len(engine.times)
        return cls(
            kind=type(engine),
            caller=(_IMPORT, os.getpid()),
            token=engine.token,
            work_token=engine.work.token,
            categorical=engine.table.categorical,
            clusters=engine.table.clusters,
            rows=engine.rows,
            options=engine.options,
            cache_bytes=min(engine.cache_bytes, max(kept_bytes, least)),
            kept_bytes=kept_bytes,
        )


def answer(recipe: Recipe, values: Array, task: Task) -> list[Result]:
    """Return the task's results in order."""
    if recipe.caller == (_IMPORT, os.getpid()):  # a thread uses the engine itself, so that no copy outlives the search
        original = _originals.get(recipe.token)
        return _results(original, task) if original else []  # the search may have been stopped
    with _lock:
        engine = _replicas.get(recipe.token) or _build(recipe, values)
    results = _results(engine, task)
    engine.work.shrink(recipe.kept_bytes)
    return results


def _results(engine: Engine, task: Task) -> list[Result]:
    queries = list(map(Query._make, task))
    results = dict(engine.answer(queries))
    return [results[query] for query in queries]


def _build(recipe: Recipe, values: Array) -> Engine:
    """Build and register a replica.

    Replicas share a work cache if the caller's engines do. Replicas with any other cache are dropped, so that a worker
    has only one.
    """
    kept = [(token, each) for token, each in _replicas.items() if each.work.token == recipe.work_token][1 - _KEPT :]
    _replicas.clear()
    # The arrays may be mapped from files that joblib will delete.
    clusters, rows = (None if part is None else np.array(part) for part in (recipe.clusters, recipe.rows))
    table = Table(tuple(range(len(values))), np.array(values), recipe.categorical, clusters=clusters)
    engine = recipe.kind(table, recipe.options, recipe.cache_bytes, rows=rows)
    engine.work.token = recipe.work_token
    if kept:
        engine.work = kept[0][1].work
    _replicas.update([*kept, (recipe.token, engine)])
    return engine
