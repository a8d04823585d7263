"""The permutation-based kernel conditional independence test (KCIPT), for causal discovery."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from kcipt_ci._utils.version import VERSION
from kcipt_ci.citest.result import Result
from kcipt_ci.exceptions import KCIPTWarning

if TYPE_CHECKING:
    from kcipt_ci import datasets
    from kcipt_ci.api.check import check
    from kcipt_ci.api.discover import discover
    from kcipt_ci.api.discovery import Discovery, load
    from kcipt_ci.oracle.oracle import Oracle, kcipt

__version__ = VERSION

__all__ = [
    "Discovery",
    "KCIPTWarning",
    "Oracle",
    "Result",
    "check",
    "datasets",
    "discover",
    "kcipt",
    "load",
    "register",
]

# These load on first use. They need pandas and networkx, which would double the time that a worker takes to start.
_HOMES = {
    "Discovery": "api.discovery",
    "Oracle": "oracle.oracle",
    "check": "api.check",
    "datasets": "datasets",
    "discover": "api.discover",
    "kcipt": "oracle.oracle",
    "load": "api.discovery",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kcipt_ci' has no attribute {name!r}")
    module = import_module(f"kcipt_ci.{_HOMES[name]}")
    return module if name == "datasets" else getattr(module, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def register() -> str:
    """Make "kcipt" a test that causal-learn knows in this process, and return that name.

    The first call compiles the default test, or loads its machine code, so that no search is charged for it.

    Returns
    -------
    str
        "kcipt", to pass where causal-learn takes "kci".

    Examples
    --------
    >>> import numpy as np
    >>> from causallearn.search.ConstraintBased.PC import pc
    >>> from kcipt_ci import register
    >>> chain = np.random.default_rng(0).normal(size=(300, 3)).cumsum(1)
    >>> pc(chain, 0.01, register(), show_progress=False).G.get_num_edges()
    2
    """
    from kcipt_ci.adapters import causal_learn

    _rehearse()
    return causal_learn.register()


@cache
def _rehearse() -> None:
    import numpy as np

    from kcipt_ci.oracle.oracle import kcipt

    x, y, *z = np.random.default_rng(0).normal(size=(4, 300))
    kcipt(x + z[0], y + z[0], np.transpose(z))
