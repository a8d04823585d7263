"""How tests are shared out, with helpers that are only objects and a clock that only tests advance."""

from concurrent.futures import Future
from itertools import combinations

import pytest

from kcipt_ci.oracle import sharing, team
from kcipt_ci.oracle.protocol import Query


def batch(sets, pairs=range(100, 105)):
    return [Query((x,), (y,), (z,)) for z in range(sets) for x, y in combinations(pairs, 2)]


class World:
    """An engine whose tests take a millisecond each, and the helpers that its team has started."""

    cache_bytes = 0

    def __init__(self):
        self.now, self.startup, self.slowness = 0.0, 1.5, 1
        self.helpers, self.events, self.here, self.stored = [], [], [], {}
        self.reply = lambda future, task: future.set_result(list(map(hash, task)))

    def advance(self, until):
        self.now = until
        due, self.events = [e for e in self.events if e[0] <= until], [e for e in self.events if e[0] > until]
        for _, finish in due:
            finish()

    def answer(self, queries):
        for query in queries:
            if query not in self.stored:
                self.here.append(query)
                self.advance(self.now + 0.001)
            yield query, hash(query)

    def saved(self, query):
        return self.stored.get(query)

    def save(self, results):
        pass

    def search(self, *batches, count=2):
        with team.Team(count) as members:
            tester = sharing.Shared(self, members)
            for queries in batches:
                assert sorted(tester.answer(queries)) == sorted((query, hash(query)) for query in queries)


@pytest.fixture
def world(monkeypatch):
    world, collect = World(), team.Team.collect

    class Helper:
        idle = staticmethod(lambda: None)

        def __init__(self):
            self.greeting, self.tasks, self.free, self.fate = Future(), [], world.now + world.startup, None
            world.helpers.append(self)
            world.events.append((self.free, lambda: self.greeting.set_result(None)))

        def send(self, engine, task, cache_bytes):
            assert self.greeting.done()
            self.tasks.append(task)
            future, self.free = Future(), max(self.free, world.now) + 0.001 * len(task) * world.slowness
            world.events.append((self.free, lambda: world.reply(future, task)))
            return future

        def reset(self):
            world.reply = World().reply

        def stop(self):
            self.fate = "stopped"

        def release(self):
            self.fate = "released"

    def wait(self, patience=0):
        if patience and not self.has_news():
            world.advance(min(world.now + patience, *(time for time, _ in world.events)))
        return collect(self)

    monkeypatch.setattr(team, "Helper", Helper)
    monkeypatch.setattr(team, "perf_counter", lambda: world.now)
    monkeypatch.setattr(team.Team, "collect", wait)
    return world


def test_a_short_search_starts_nothing(world):
    world.search(batch(40), batch(40), count=8)
    assert not world.helpers


@pytest.mark.parametrize("sets", [10, 100, 2000])
def test_a_long_search_takes_little_over_half_the_simulated_time(world, sets):
    world.search(*[batch(sets)] * (2000 // sets))
    assert len(world.here) + sum(map(len, world.helpers[0].tasks)) == 20_000
    assert world.now < 20 / 1.7 and [helper.fate for helper in world.helpers] == ["released"]


def test_helpers_start_in_proportion_to_the_work(world):
    world.search(batch(200), count=64)
    assert 1 < len(world.helpers) < 12


def test_nothing_waits_for_a_helper_to_start(world):
    world.startup = 60
    world.search(batch(300))
    assert world.helpers and world.now == pytest.approx(3)


def test_a_stalled_helper_loses_its_tasks(world):
    world.slowness = 1000
    world.search(batch(300), batch(300))
    assert world.now < 7 and len(world.helpers[0].tasks) == 2 and world.helpers[0].fate == "stopped"


def test_small_batches_stay_at_home(world):
    world.search(*[batch(3, range(100, 103))] * 500)
    assert world.helpers[0].greeting.done() and not world.helpers[0].tasks


def test_saved_results_are_not_sent(world):
    world.stored = {query: hash(query) for query in batch(600)[::2]}
    world.search(batch(600))
    assert world.helpers[0].tasks and all(world.stored.keys().isdisjoint(task) for task in world.helpers[0].tasks)


def test_a_helper_that_lost_its_table_is_set_up_again(world):
    world.reply = lambda future, task: future.set_result(None)
    world.search(batch(600))
    assert len(world.here) < 5000


def test_an_error_surfaces_and_stops_the_helpers(world):
    world.reply = lambda future, task: future.set_exception(MemoryError())
    with pytest.raises(MemoryError):
        world.search(batch(600), count=3)
    assert [helper.fate for helper in world.helpers] == ["stopped"] * 2


def test_a_set_returns_to_its_owner_who_may_take_anothers_last():
    owners = {(0,): "other", (1,): "other", (3,): "caller"}
    left = sharing.Batch(batch(4), owners, 2)
    assert [left.take("caller", 1)[0].z for _ in range(4)] == [(3,), (2,), (1,), (0,)]
    assert not left.left and set(owners.values()) == {"caller"}


def test_only_the_empty_set_and_one_beyond_a_share_are_divided():
    empty = [query._replace(z=()) for query in batch(1)]
    for queries, sizes in [(batch(2), [10, 10]), (batch(1), [5, 5]), (empty, [1] * 10)]:
        left = sharing.Batch(queries, {}, 2)
        assert [len(left.take("caller", 1)) for _ in sizes] == sizes
