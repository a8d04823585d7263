"""Keep BLAS to one thread during a test.

A test's matrices are small, so more threads only slow it, most of all beside worker processes. One thread also
makes every sum add up in one order, and so a p-value the same on any number of cores.
"""

import threading
from typing import Any

import scipy.linalg  # noqa: F401
from threadpoolctl import ThreadpoolController

# Finding the libraries is slow, so it is done once, after the import above has loaded NumPy's and SciPy's.
_BLAS = ThreadpoolController().select(user_api="blas")


class _OneThread:
    """The limit is process-wide, so the first thread in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _BLAS.limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_thread = _OneThread()
