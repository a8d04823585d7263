"""Share batches of tests between this process, which always works, and whichever helpers are ready."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from math import ceil
from typing import Literal

from kcipt_ci.citest.result import Result
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.helper import Helper, Reply
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.oracle.team import Team

_TASKS_PER_PROCESS = 3  # of the tests still to pack: more even out the load; fewer cost less to send
# A task's work. The least repays sending it, which takes under a millisecond. The most is what a crash costs.
_LEAST_SECONDS, _MOST_SECONDS = 0.005, 0.25
# The caller takes a task back after this many times its expected length, plus these seconds.
_OVERDUE, _GRACE_SECONDS = 2, 0.02

Owner = Helper | Literal["caller", "nobody"]
Answers = Iterator[tuple[Query, Result]]


class Batch:
    """Tests to hand out by conditioning set. `owners` tells who last had each set, and so may have it cached."""

    def __init__(self, queries: list[Query], owners: dict[tuple[int, ...], Owner], processes: int) -> None:
        self.left, self._owners = len(queries), owners
        self._queues: dict[Owner, deque[list[Query]]] = defaultdict(deque)
        sets = defaultdict(list)
        for query in queries:
            sets[query.z].append(query)
        for z, tests in sorted(sets.items()):
            # Dividing a set repeats its work, so that is only for one that exceeds a process's share, or has none.
            step = ceil(len(queries) / processes) if z else 1
            self._queues[owners.get(z, "nobody")].extend(tests[i : i + step] for i in range(0, len(tests), step))

    def take(self, taker: Owner, size: float) -> list[Query]:
        """Return `size` tests or just over: of the taker's own sets, then of new ones, then the last of another's."""
        task: list[Query] = []
        while self.left and (not task or len(task) < size):
            queue = self._queues[taker] or self._queues["nobody"]
            tests = queue.popleft() if queue else max(self._queues.values(), key=len).pop()
            self._owners[tests[0].z] = taker
            self.left -= len(tests)
            task += tests
        return task


class Shared:
    """An engine with a team. Only this process saves results."""

    def __init__(self, engine: Engine, team: Team) -> None:
        self._engine, self._team = engine, team
        self._owners: dict[tuple[int, ...], Owner] = {}

    def answer(self, queries: Iterable[Query]) -> Answers:
        left = dict.fromkeys(queries)
        if not self._worth_sharing(len(left)):
            for query, result in self._team.timed(self._engine.answer(list(left)), len(left)):
                self._owners[query.z] = "caller"
                del left[query]
                yield query, result
                if self._worth_sharing(len(left)):
                    break
        if left:
            yield from self._share(Batch(list(left), self._owners, len(self._team.load) + 1))

    def _worth_sharing(self, tests: int) -> bool:
        team = self._team
        if team.has_news():
            team.collect()
        return tests > 1 and tests * team.pace >= 2 * _LEAST_SECONDS and 0 in team.load.values()

    def _share(self, batch: Batch) -> Answers:
        team = self._team
        sent: dict[Future[Reply], list[Query]] = {}
        while batch.left or sent:
            if batch.left:
                task = batch.take("caller", self._size(batch))
            elif finished := team.collect(_GRACE_SECONDS + _OVERDUE * team.pace * max(map(len, sent.values()))):
                yield from self._receive(finished, sent)
                continue
            else:
                task = sent.popitem()[1]
            yield from self._send(batch, sent)
            for answer in team.timed(self._engine.answer(task), len(task) + batch.left):
                yield answer
                if team.has_news():
                    finished = team.collect()
                    yield from self._send(batch, sent)
                    yield from self._receive(finished, sent)

    def _size(self, batch: Batch) -> float:
        """Tasks shrink towards the end, so that all finish together."""
        pace, tasks = self._team.pace, _TASKS_PER_PROCESS * (len(self._team.load) + 1)
        return max(min(batch.left / tasks, _MOST_SECONDS / pace), _LEAST_SECONDS / pace)

    def _send(self, batch: Batch, sent: dict[Future[Reply], list[Query]]) -> Answers:
        """Give each helper a task and then, unless the end is near, a second to go on with while this one is busy."""
        engine, team = self._engine, self._team
        for load in (0, 1):
            for helper in [helper for helper in team.load if team.load[helper] == load]:
                reserve = (len(team.load) + 1) * max(map(len, sent.values()), default=0) if load else 0
                if batch.left <= max(_LEAST_SECONDS / team.pace, reserve):
                    return
                task = []
                for query in batch.take(helper, self._size(batch)):
                    if saved := engine.saved(query):
                        yield query, saved
                    else:
                        task.append(query)
                if task:
                    sent[future := helper.send(engine, task, engine.cache_bytes // team.count)] = task
                    team.watch(helper, future)

    def _receive(self, finished: list[tuple[Helper, Future[Reply]]], sent: dict[Future[Reply], list[Query]]) -> Answers:
        for helper, future in finished:
            if task := sent.pop(future, None):  # not a greeting, nor a task taken back
                if reply := future.result():
                    results = dict(zip(task, reply, strict=True))
                    self._engine.save(results)
                    yield from results.items()
                else:
                    helper.reset()
                    yield from self._engine.answer(task)
