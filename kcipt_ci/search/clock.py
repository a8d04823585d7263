"""The time that a search may take, and the warning that it will be long."""

import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kcipt_ci._utils import jit
from kcipt_ci._utils.findings import Finding, warn

# In seconds. The time that a stage still needs is estimated once it has run for `_PACED_AFTER`. The user is warned if
# that estimate exceeds `_LONG_REST`, and the whole search would then take more than `_LONG`.
_PACED_AFTER, _LONG_REST, _LONG = 5.0, 20.0, 60.0

_interrupted = threading.Event()


class Stopped(Exception):
    """The search has to end. The message says what ended it, and in which stage."""


@contextmanager
def stop_on_interrupt() -> Iterator[threading.Event]:
    """Let the first Ctrl-C end the searches as their time limit would. The event says whether there was one."""

    def interrupt(*_: object) -> None:
        _interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    _interrupted.clear()
    is_main = threading.current_thread() is threading.main_thread()  # no other thread may set a handler
    takes_over = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if takes_over:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield _interrupted
    finally:
        _interrupted.clear()
        if takes_over:
            signal.signal(signal.SIGINT, signal.default_int_handler)


class Clock:
    """Starts when it is made. `remedy` tells the user how to shorten the work with the `options`.

    Without a remedy, it never warns that the work will be long.
    """

    def __init__(self, limit: float | None = None, remedy: str = "", options: Sequence[str] = ()) -> None:
        self._limit, self._remedy, self._options = limit, remedy, options
        self._start = time.monotonic()
        self._deadline = math.inf if limit is None else self._start + limit
        self.stage = "the start"

    def check(self) -> None:
        if _interrupted.is_set():
            raise Stopped(f"Ctrl-C stopped the search during {self.stage}")
        if time.monotonic() >= self._deadline:
            raise Stopped(f"time_limit={self._limit:g} stopped the search during {self.stage}")

    def working_seconds(self) -> float:
        """Return the time in seconds, less the time spent compiling, a one-off cost that would skew a forecast."""
        return time.monotonic() - jit.seconds_compiling()

    def forecast(self, stage: str, seconds: float, done: int, left: int) -> None:
        """Warn, once, if the rest of a stage will be long at its pace so far, and no time limit will soon end it."""
        if self._remedy and done and seconds >= _PACED_AFTER:
            rest = seconds / done * left
            if rest > _LONG_REST and min(time.monotonic() + rest, self._deadline) > self._start + _LONG:
                remedy, self._remedy = self._remedy, ""
                text = f"This will be long: it needs about {_duration(rest)} more for {stage} alone. {remedy}"
                warn(Finding("long search", text, options=self._options))


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, -1):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"
