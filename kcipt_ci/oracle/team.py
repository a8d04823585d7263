"""The caller and its helpers over one search: how fast tests run, when helpers start, and which have room."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import perf_counter

from kcipt_ci._utils.types import T
from kcipt_ci.oracle.helper import Helper, Reply

_WINDOW_SECONDS = 0.03  # the pace is measured over this much work, and each window halves the weight of those before
_TRIAL_SECONDS = 0.3  # the first tests prepare the columns, so until then the pace overstates the work queued
_START_SECONDS = 1.0  # of work done and queued before helpers start: less wastes more starts; more delays them
_SECONDS_PER_HELPER = 0.25  # of that work, for each helper started: launching one holds up the caller a little


class Team:
    """At most `count` processes, this one included.

    Attributes
    ----------
    pace
        The seconds that a test has lately taken here; 0 until that is known.
    load
        The unfinished tasks of each helper that has started.
    """

    def __init__(self, count: int) -> None:
        self.count, self.pace = count, 0.0
        self.load: dict[Helper, int] = {}
        self._helpers: list[Helper] = []
        self._finished: SimpleQueue[tuple[Helper, Future[Reply]]] = SimpleQueue()
        self._spent = self._window = self._seconds = self._tests = 0.0

    def __enter__(self) -> "Team":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for helper in self._helpers:
            if error or self.load.get(helper):
                helper.stop()
            else:
                helper.release()

    def timed(self, results: Iterator[T], queued: int) -> Iterator[T]:
        """Pass on the results that this process computes, and start helpers if the `queued` tests call for them."""
        start = perf_counter()
        for done, result in enumerate(results, 1):
            self._window += perf_counter() - start
            self._tests += 1
            if self._window >= _WINDOW_SECONDS:
                self._spent, self._seconds = self._spent + self._window, self._seconds + self._window
                self.pace = self._seconds / self._tests
                self._window, self._seconds, self._tests = 0.0, self._seconds / 2, self._tests / 2
                self._recruit(self._spent + (queued - done) * self.pace)
            yield result
            start = perf_counter()

    def _recruit(self, work: float) -> None:
        long = self._spent >= _TRIAL_SECONDS and work >= _START_SECONDS
        while len(self._helpers) < self.count - 1:
            repaid = long and work >= _SECONDS_PER_HELPER * len(self._helpers)
            if not (helper := Helper.idle() or (Helper() if repaid else None)):
                return
            self._helpers.append(helper)
            self.watch(helper, helper.greeting)

    def watch(self, helper: Helper, future: Future[Reply]) -> None:
        if helper in self.load:
            self.load[helper] += 1
        future.add_done_callback(lambda future: self._finished.put((helper, future)))

    def has_news(self) -> bool:
        return not self._finished.empty()

    def collect(self, patience: float = 0) -> list[tuple[Helper, Future[Reply]]]:
        """Return what has finished, waiting up to `patience` seconds for the first. Raise any helper's error."""
        finished: list[tuple[Helper, Future[Reply]]] = []
        with suppress(Empty):
            while True:
                helper, future = self._finished.get(timeout=0 if finished else patience)
                future.result()
                self.load[helper] = self.load.get(helper, 1) - 1  # its first call is the greeting
                finished.append((helper, future))
        return finished
