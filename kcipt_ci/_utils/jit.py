"""Compilation of the few loops where NumPy's cost per call would exceed the work."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from kcipt_ci._utils.types import T

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,  # needed only to pass a loop as an argument
}


class _NotOnDiskError(Exception):
    pass


class _Veto(event.Listener):
    """Stops a compilation as it starts, which is after Numba has looked on disk."""

    def on_start(self, _: object) -> None:
        raise _NotOnDiskError

    def on_end(self, _: object) -> None:
        pass


class _Loop(CPUDispatcher):
    """Numba's dispatcher for one signature, compiled when first called, from Python or from another loop.

    Numba itself compiles a declared signature at once, and without one compiles anew for each type that it meets.
    """

    def __init__(self, function: Any, signature: str) -> None:
        super().__init__(function, targetoptions=dict(_OPTIONS))
        self._signature = signature
        with suppress(RuntimeError, OSError):  # no folder can be written, so every process compiles
            self.enable_caching()
            with global_compiler_lock, event.install_listener("numba:compile", _Veto()), suppress(_NotOnDiskError):
                self.compile()

    def compile(self, sig: object = None) -> "_Loop":
        with global_compiler_lock:
            if not self.signatures:
                try:
                    super().compile(self._signature)
                except OSError:  # the cache could not be read, or the code not saved
                    self._cache.disable()
                    super().compile(self._signature)
            self.disable_compile()
        return self

    def _compile_for_args(self, *args: object) -> "_Loop":
        """Numba calls what this returns, and with compilation now closed that converts the arguments or refuses."""
        return self.compile()


def compiled(arguments: str) -> Callable[[T], T]:
    """Compile for C-contiguous arguments such as "f4[:, :], i8", and keep the machine code on disk.

    Code that is on disk loads on import. Any other is compiled on first use.
    """
    signature = "(" + arguments.replace(":]", "::1]") + ",)"

    def decorate(function: T) -> T:
        return function if numba.config.DISABLE_JIT else cast(T, _Loop(function, signature))

    return decorate
