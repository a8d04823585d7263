"""Keep BLAS to one thread during a test.

A test's matrices are small, so more threads only slow it, most of all beside worker processes. One thread also
makes every sum add up in one order, and so a p-value the same on any number of cores.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401
from threadpoolctl import ThreadpoolController

# Finding the libraries is slow, so it is done once, after the import above has loaded NumPy's and SciPy's.
_BLAS = ThreadpoolController().select(user_api="blas")
_turn = threading.RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS for the calling thread's work.

    Some builds of BLAS keep one limit for the process, and others one per thread. To be safe with both, a thread holds
    a lock from setting the limit until lifting it. If BLAS has one thread already, as on Dask's workers, the lock is
    released at once and threads run concurrently.
    """
    with _turn:
        if any(library.num_threads != 1 for library in _BLAS.lib_controllers):
            with _BLAS.limit(limits=1):
                yield
            return
    yield
