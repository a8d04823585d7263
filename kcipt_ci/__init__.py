"""The permutation-based kernel conditional independence test (KCIPT), for causal discovery."""

from kcipt_ci import datasets
from kcipt_ci.core.types import KCIPTWarning
from kcipt_ci.discovery.api import discover
from kcipt_ci.oracle.oracle import Oracle, kcipt

__all__ = ["KCIPTWarning", "Oracle", "datasets", "discover", "kcipt", "register"]


def register() -> str:
    """Make "kcipt" a test that causal-learn knows in this process, and return that name."""
    from kcipt_ci.adapters import causal_learn

    return causal_learn.register()
