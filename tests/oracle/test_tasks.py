"""How a batch is divided, and what a worker keeps between its tasks."""

from dataclasses import replace
from itertools import combinations

import pytest

from kcipt_ci.citest.options import Options
from kcipt_ci.oracle import joblib_pool, replicas, startup
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.oracle.tasks import pack
from tests.workers import QUERIES, TABLE


def batch(sets):
    """Ten tests for each set, with the sets interleaved."""
    return [Query((x,), (y,), z) for x, y in combinations(range(1000, 1005), 2) for z in sets]


@pytest.fixture
def work(monkeypatch):
    """Run `QUERIES` here as a worker would, and return the engine's replica."""
    monkeypatch.setattr(replicas, "_replicas", {})

    def work(engine, kept_bytes=2**26):
        recipe = replace(replicas.Recipe.from_engine(engine, kept_bytes), caller=(b"", 0))
        assert replicas.answer(recipe, TABLE.values, QUERIES) == list(map(engine.result, QUERIES))
        return replicas._replicas[engine.token]

    return work


def test_tasks_hold_whole_sets_and_shrink():
    queries = batch([(z,) for z in range(100)])
    tasks = list(pack(queries, 2, 1000, 0))
    sizes = list(map(len, tasks))
    assert sorted(query for task in tasks for query in task) == sorted(queries)
    assert sum(len({query.z for query in task}) for task in tasks) == 100
    assert sizes == sorted(sizes, reverse=True) and sizes[0] < 250 and sizes[-1] == 10


@pytest.mark.parametrize(("sets", "sizes"), [([(0,), (1,)], [10, 10]), ([(0,)], [5, 5]), ([()], [5, 5])])
def test_every_worker_gets_a_share_of_a_small_batch(sets, sizes):
    assert list(map(len, pack(batch(sets), 2, 100, 10**9))) == sizes


def test_a_task_on_a_long_table_has_few_tests():
    queries = [Query((0,), (y,), ()) for y in range(1, 100)]
    assert max(map(len, pack(queries, 2, 250_000, 0))) == 2


def test_replicas_share_work_where_their_engines_do(work):
    engine = Engine(TABLE, Options())
    first, second = work(engine), work(engine.with_options(shortcut=False))
    assert work(engine) is first and first is not engine and first.work is second.work
    third = work(engine.with_options(serial=True))
    assert list(replicas._replicas.values()) == [second, third]
    other = work(Engine(TABLE, Options(rng=1)))
    assert list(replicas._replicas.values()) == [other] and other.work is not first.work


def test_a_worker_keeps_no_more_than_it_is_told(work):
    assert 0 < work(Engine(TABLE, Options()), 20_000).work.nbytes <= 20_000


def test_a_new_worker_reserves_its_cache_until_its_second_task(monkeypatch):
    monkeypatch.setattr(startup, "is_new_worker", True)
    monkeypatch.setattr("gc.freeze", lambda: None)
    engine = Engine(TABLE, Options(), cache_bytes=5000)
    task = replicas.Recipe.from_engine(engine, 2000), TABLE.values, QUERIES
    first = joblib_pool._answer(*task)
    assert joblib_pool._reserve.nbytes == 3000
    assert joblib_pool._answer(*task) == first and joblib_pool._reserve is None
