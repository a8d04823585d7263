"""Checks on how a search uses workers."""

import gc
import os
from contextlib import contextmanager

import numpy as np
import pytest

from kcipt_ci.citest.options import Options
from kcipt_ci.data.table import Table
from kcipt_ci.oracle.cache import Cache
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.oracle.workers import JoblibPool, Workers

TABLE = Table(tuple(range(5)), np.random.default_rng(0).normal(size=(5, 100)), (False,) * 5)
QUERIES = [Query.from_columns([x], [4], z) for x in range(3) for z in ([], [3])]


@contextmanager
def real_workers():
    """Some task must come back from the pool, and this process must compute none of the pool's tests."""
    caller, waiting, received, run, compute = os.getpid(), [], [], JoblibPool.run, Engine._compute

    def watched_run(*arguments):
        waiting.append(True)
        try:
            for results in run(*arguments):
                received.append(results)
                yield results
        finally:
            waiting.pop()

    def watched_compute(*arguments):
        assert not waiting or os.getpid() != caller, "a test ran in the calling process"
        return compute(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(JoblibPool, "run", watched_run)
        patch.setattr(Engine, "_compute", watched_compute)
        yield
    assert received


def left_by_a_search():
    """Return the engines and caches that outlive a search in this process, while its `Workers` is still held."""

    def alive():
        gc.collect()
        return {each for each in gc.get_objects() if issubclass(type(each), Engine | Cache)}

    before = alive()
    with Workers(TABLE, 2) as workers:
        found = dict(workers.tester(Engine(TABLE, Options())).answer(QUERIES))
    assert found == dict(Engine(TABLE, Options()).answer(QUERIES))
    return alive() - before
