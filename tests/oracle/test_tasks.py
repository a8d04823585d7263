"""How a batch is divided, and what a worker keeps between its tasks."""

from dataclasses import replace
from itertools import combinations

import pytest

from kcipt_ci.citest.options import Options
from kcipt_ci.oracle import tasks
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.oracle.tasks import pack
from tests.workers import QUERIES, TABLE


def batch(sets):
    """Ten tests for each set, with the sets interleaved."""
    return [Query((x,), (y,), z) for x, y in combinations(range(1000, 1005), 2) for z in sets]


def test_tasks_hold_whole_sets_and_shrink():
    queries = batch([(z,) for z in range(100)])
    tasks = list(pack(queries, 2, 1000))
    sizes = list(map(len, tasks))
    assert sorted(query for task in tasks for query in task) == sorted(queries)
    assert sum(len({query.z for query in task}) for task in tasks) == 100
    assert sizes == sorted(sizes, reverse=True) and sizes[0] < 250 and sizes[-1] == 10


@pytest.mark.parametrize(("sets", "sizes"), [([(0,), (1,)], [10, 10]), ([(0,)], [5, 5]), ([()], [5, 5])])
def test_every_worker_gets_a_share_of_a_small_batch(sets, sizes):
    assert list(map(len, pack(batch(sets), 2, 100))) == sizes


def test_a_task_on_a_long_table_has_few_tests():
    queries = [Query((0,), (y,), ()) for y in range(1, 100)]
    assert max(map(len, pack(queries, 2, 100_000))) == 2


def test_a_worker_keeps_its_work_for_the_engines_that_share_a_cache():
    def work(engine):
        recipe = replace(tasks.Recipe.from_engine(engine), caller=0)
        assert recipe.answer(TABLE.values, QUERIES) == dict(engine.answer(QUERIES))
        return tasks._latest_cache(*recipe.work)

    first = work(engine := Engine(TABLE, Options()))
    assert work(engine.with_options(shortcut=False)) is first and first.misses["permutations"] == 1
    other = work(Engine(TABLE, Options(rng=1), cache_bytes=20_000))
    assert other is not first and 0 < other.nbytes <= 20_000
