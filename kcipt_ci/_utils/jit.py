"""Compilation of the few loops where NumPy's cost per call would exceed the work."""

import inspect
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any, cast

import numba
from numba.extending import typeof_impl

from kcipt_ci._utils import folders
from kcipt_ci._utils.types import T

_jit = partial(numba.njit, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
_lock = threading.RLock()  # one for all loops, since compiling a loop compiles those that it calls
_compiling: list[tuple[float, float]] = []  # the start and end of each compilation, except nested ones


def compiled(arguments: str) -> Callable[[T], T]:
    """Compile on first use, for C-contiguous arguments such as "f4[:, :], i8", and keep the machine code on disk."""
    signature = "(" + arguments.replace(":]", "::1]") + ",)"

    def decorate(function: T) -> T:
        return function if numba.config.DISABLE_JIT else cast(T, _Loop(function, signature))

    return decorate


def seconds_compiling() -> float:
    """Return how long this process has spent on compiling and loading loops."""
    return sum(end - start for start, end in _compiling)


class _Loop:
    """A function that is compiled when it is first needed.

    Numba compiles a declared signature at once, which would hold up the import. Without a signature it compiles anew
    for each type that it meets.
    """

    def __init__(self, function: Any, signature: str) -> None:
        update_wrapper(self, function)
        self._function, self._signature = function, signature
        self._dispatcher: Any = None

    def dispatcher(self) -> Any:
        if self._dispatcher is None:
            with _lock:
                if self._dispatcher is None:
                    start, earlier = time.monotonic(), len(_compiling)
                    self._dispatcher = _compile(self._function, self._signature)
                    _compiling[earlier:] = [(start, time.monotonic())]
        return self._dispatcher

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.dispatcher()(*args, **kwargs)


@typeof_impl.register(_Loop)
def _type_of_loop(loop: _Loop, context: object) -> Any:
    """Let one loop call another."""
    return numba.typeof(loop.dispatcher())


def _compile(function: Any, signature: str) -> Any:
    """Compile with Numba's cache on disk if that works, then with the cache reset, and at last without it.

    A damaged or unwritable cache must never stop a test. An error in the function itself is raised by the last attempt.
    """
    if not _search_for_folder_hangs(function):
        with suppress(Exception):  # a damaged file can raise anything when it is unpickled
            return _jit(signature, cache=True)(function)
        with suppress(Exception):  # no folder can be written, or the disk is full
            _jit(cache=True)(function).recompile()  # this writes an empty index over the function's old one
            return _jit(signature, cache=True)(function)
    return _jit(signature)(function)


def _search_for_folder_hangs(function: Any) -> bool:
    """Return whether Numba would hang while it looks for a cache folder.

    Numba tries these folders in turn, and then the user's cache folder. It probes them with `tempfile`, which hangs on
    a folder that `os.access` wrongly calls writable.
    """
    for folder in filter(None, (numba.config.CACHE_DIR, Path(inspect.getfile(function)).with_name("__pycache__"))):
        try:
            os.makedirs(folder, exist_ok=True)
            folders.probe(Path(folder))
            return False
        except OSError as error:
            if isinstance(error, PermissionError) and os.access(folder, os.W_OK):
                return True
    return False
