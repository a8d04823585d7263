"""KCIPT as a test of pgmpy's PC. pgmpy calls a plain callable, so this module does not import it."""

import threading
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from kcipt_ci.adapters.doubts import Doubts
from kcipt_ci.data import clusters
from kcipt_ci.oracle.oracle import Oracle

__all__ = ["KCIPT"]


class KCIPT:
    """Pass an instance as `ci_test`, built on the table that PC will be fitted to: pgmpy sends only column names.

    Parameters
    ----------
    data : DataFrame or ndarray
        The table.
    cluster : array_like or name, optional
        A label for each row, or the column of `data` that holds them. Fit PC to the table without that column.
    **options : dict
        Those of `kcipt_ci.Oracle`.

    Attributes
    ----------
    oracle : Oracle
        The `Oracle` behind the test, with its `cache_info()`.
    p_value_, effect_size_ : float
        The p-value and the MMD of the calling thread's last test, which pgmpy's `orient_rule` reads.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci.adapters.pgmpy import KCIPT
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 300))
    >>> test = KCIPT({"x": z + a, "y": z + b, "z": z})  # for PC(ci_test=test)
    >>> test("x", "y"), test("x", "y", ["z"])
    (False, True)
    """

    def __init__(self, data: Any, *, cluster: Any = None, **options: Any) -> None:
        table, name = clusters.attach(data, cluster)
        self.oracle = Oracle(table, cluster=name, **options)
        self._doubts = Doubts()
        width = data.shape[1] if isinstance(data, np.ndarray) else 0
        self._columns: dict[Hashable, Hashable] = {f"x{j}": j for j in range(width)}  # as pgmpy names an array's
        self._last: dict[int, tuple[float, float]] = {}

    def __call__(self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = (), significance_level: float = 0.01) -> bool:
        """Return True for independence."""
        return bool(self.run_test(X, Y, Z)[1] >= significance_level)

    def is_independent(
        self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = (), significance_level: float = 0.05
    ) -> bool:
        """Return True for independence. pgmpy's metrics call the test by this name."""
        return self(X, Y, Z, significance_level)

    def run_test(self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = ()) -> tuple[float, float]:
        """Return the MMD and the p-value."""
        x, y, *given = (self._columns.get(name, name) for name in (X, Y, *Z))
        result = self.oracle.test([x], [y], given)
        self._doubts.note(result, x, y, given)
        self._last[threading.get_ident()] = result.pvalue, result.statistic**0.5
        return self.effect_size_, self.p_value_

    @property
    def p_value_(self) -> float:
        return self._last.get(threading.get_ident(), (float("nan"),) * 2)[0]

    @property
    def effect_size_(self) -> float:
        return self._last.get(threading.get_ident(), (float("nan"),) * 2)[1]
