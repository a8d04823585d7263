"""Compilation of the few loops where NumPy's cost per call would exceed the work."""

from collections.abc import Callable
from typing import cast

import numba

from kcipt_ci._utils.types import T


def compiled(arguments: str) -> Callable[[T], T]:
    """Compile on import for C-contiguous arguments such as "f4[:, :], i8", and keep the machine code on disk."""
    signature = "(" + arguments.replace(":]", "::1]") + ",)"
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}

    def decorate(function: T) -> T:
        try:
            return cast(T, numba.njit(signature, cache=True, **options)(function))
        except (RuntimeError, OSError):  # no folder can be written, so every import compiles
            return cast(T, numba.njit(signature, **options)(function))

    return decorate
