"""KCIPT as the two tests of DoWhy's `falsify_graph` and `refute_causal_structure`.

DoWhy calls plain functions, so this module does not import it. Bind options with `functools.partial`.
"""

from typing import Any

from kcipt_ci.adapters.doubts import Doubts
from kcipt_ci.oracle.oracle import kcipt

__all__ = ["conditional_independence_test", "independence_test"]


def independence_test(X: Any, Y: Any, **options: Any) -> float:
    """Test X ⟂ Y.

    Parameters
    ----------
    X, Y : array_like
        Each has one row for each observation.
    **options : dict
        Those of `kcipt_ci.kcipt`.

    Returns
    -------
    float
        The p-value.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci.adapters.dowhy import independence_test
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 300))
    >>> independence_test(z + a, z + b) < 0.01
    True
    """
    return conditional_independence_test(X, Y, None, **options)


def conditional_independence_test(X: Any, Y: Any, Z: Any, **options: Any) -> float:
    """Test X ⟂ Y | Z.

    Parameters
    ----------
    X, Y, Z : array_like
        Each has one row for each observation.
    **options : dict
        Those of `kcipt_ci.kcipt`.

    Returns
    -------
    float
        The p-value.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci.adapters.dowhy import conditional_independence_test
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 300))
    >>> conditional_independence_test(z + a, z + b, z) > 0.01
    True
    """
    result = kcipt(X, Y, Z, **options)
    Doubts().note(result)  # Python shows a repeated warning once
    return result.pvalue
