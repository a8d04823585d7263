"""A worker's copies of the caller's engines, kept so that it prepares a column once per search and not per task."""

import threading
from dataclasses import dataclass

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.citest.options import Options
from kcipt_ci.data.table import Table
from kcipt_ci.oracle.engine import Engine

KEPT = 2  # a lagged search alternates between two engines
_LEAST_BYTES, _LEAST_BYTES_PER_ROW = 2**24, 8000  # a cache for one conditioning set and the columns

_engines: dict[bytes, Engine] = {}
_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class Recipe:
    """All of an engine but the table's values, which travel apart, and `cache_path`, which only the caller writes."""

    kind: type[Engine]
    token: bytes
    categorical: tuple[bool, ...]
    clusters: Array | None
    rows: Array | None
    options: Options
    cache_bytes: int

    @classmethod
    def of(cls, engine: Engine, cache_bytes: int) -> "Recipe":
        least = _LEAST_BYTES + _LEAST_BYTES_PER_ROW * len(engine.times)
        table, cache_bytes = engine.table, min(engine.cache_bytes, max(cache_bytes, least))
        return cls(
            type(engine), engine.token, table.categorical, table.clusters, engine.rows, engine.options, cache_bytes
        )


def find(token: bytes) -> Engine | None:
    return _engines.get(token)


def build(recipe: Recipe, values: Array) -> Engine:
    """Make an engine, and keep it in place of the oldest."""
    clusters, rows = (None if part is None else np.array(part) for part in (recipe.clusters, recipe.rows))  # unmapped
    table = Table(tuple(range(len(values))), values, recipe.categorical, clusters=clusters)
    engine = recipe.kind(table, recipe.options, recipe.cache_bytes, rows=rows)
    with _lock:
        _engines[recipe.token] = engine
        if len(_engines) > KEPT:
            del _engines[next(iter(_engines))]
    return engine


def forget() -> None:
    with _lock:
        _engines.clear()
