"""KCIPT as the two tests of DoWhy's `falsify_graph` and `refute_causal_structure`.

DoWhy calls plain functions, so this module does not import it. Bind options with `functools.partial`.
"""

from typing import Any

from kcipt_ci.adapters.doubts import Doubts
from kcipt_ci.oracle.oracle import kcipt

__all__ = ["conditional_independence_test", "independence_test"]


def independence_test(X: Any, Y: Any, **options: Any) -> float:
    """Return the p-value of X ⟂ Y. The options are those of `kcipt_ci.kcipt`."""
    return conditional_independence_test(X, Y, None, **options)


def conditional_independence_test(X: Any, Y: Any, Z: Any, **options: Any) -> float:
    """Return the p-value of X ⟂ Y | Z. The options are those of `kcipt_ci.kcipt`."""
    result = kcipt(X, Y, Z, **options)
    Doubts().note(result)  # Python shows a repeated warning once
    return result.pvalue
