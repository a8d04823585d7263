"""KCIPT as a test of tigramite, for PCMCI, PCMCI+ and LPCMCI.

tigramite is licensed under the GPL. This module holds none of its code, and nothing else in kcipt_ci imports it.
"""

from typing import Any

import numpy as np

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.types import Array
from kcipt_ci.adapters import needs
from kcipt_ci.adapters.doubts import Doubts
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.result import SMALLEST_PVALUE, UNINFORMATIVE, Result
from kcipt_ci.data.table import Table
from kcipt_ci.oracle.engine import Engine, least_kept
from kcipt_ci.oracle.measurer import strengths
from kcipt_ci.oracle.protocol import Query

with needs("tigramite"):
    from tigramite.independence_tests.independence_tests_base import CondIndTest

__all__ = ["KCIPT"]


class KCIPT(CondIndTest):
    """Pass an instance as `cond_ind_test`.

    Its value is the strength of the dependence, from 0 to 1: for a linear link, the size of the partial correlation.
    The MMD itself would not rank parents, since its size under independence varies with the columns.

    Parameters
    ----------
    mask_type : str, optional
        As for tigramite's own tests.
    verbosity : int
        Likewise.
    seed : int, optional
        tigramite's name for `rng`.
    significance : {"analytic", "shuffle_test"}
        Both give KCIPT's own p-value.
    confidence : None
        There are no confidence intervals.
    **options : dict
        Those of `kcipt_ci.kcipt`. `serial` is on unless the method is "split".

    Examples
    --------
    >>> import numpy as np
    >>> from tigramite.data_processing import DataFrame
    >>> from tigramite.pcmci import PCMCI
    >>> from kcipt_ci.adapters.tigramite import KCIPT
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> search = PCMCI(DataFrame(np.c_[x, np.roll(x, 1) ** 2 + noise]), KCIPT())
    >>> str(search.run_pcmci(tau_max=1)["graph"][0, 1, 1])
    '-->'
    """

    measure = "kcipt"
    two_sided = False

    def __init__(
        self,
        *,
        mask_type: str | None = None,
        verbosity: int = 0,
        seed: int | None = None,
        significance: str = "analytic",
        confidence: str | None = None,
        **options: Any,
    ) -> None:
        if significance not in ("analytic", "shuffle_test"):
            raise ValueError(
                f"significance must be 'analytic' or 'shuffle_test', which both give KCIPT's own p-value; got "
                f"{significance!r}. To keep strong links only, threshold the result's val_matrix."
            )
        if confidence:
            raise ValueError(
                "confidence must be None: tigramite's bootstrap repeats rows, and a repeated row is its own nearest "
                "neighbour. For the stability of links, use kcipt_ci.discover(..., bootstrap=)."
            )
        if seed is not None and options.setdefault("rng", seed) != seed:
            raise ValueError("seed is tigramite's name for rng. Pass only one of the two.")
        if "cluster" in options:
            raise TypeError(
                "tigramite does not tell a test which rows it passes, so cluster= cannot work here. "
                "For series from several units, use kcipt_ci.discover(table, max_lag=, runs=, context=)."
            )
        self._options = Options.from_keywords(**{"serial": options.get("method") != "split", **options})
        self._engine: Engine | None = None
        self._doubts = Doubts()
        super().__init__(mask_type=mask_type, significance="shuffle_test", verbosity=verbosity)

    def set_dataframe(self, dataframe: Any) -> None:
        if self.mask_type is None and any(np.any(mask) for mask in (dataframe.mask or {}).values()):
            text = "The data have a mask, which tigramite ignores without mask_type. Pass one, such as 'y'."
            self._doubts(Finding("ignored option", text))
        super().set_dataframe(dataframe)

    def run_test(
        self, X: Any, Y: Any, Z: Any = None, tau_max: int = 0, cut_off: str = "2xtau_max", alpha_or_thres: Any = None
    ) -> tuple[Any, ...]:
        try:
            return tuple(super().run_test(X, Y, Z, tau_max, cut_off, alpha_or_thres))
        except ValueError as error:
            if "No valid samples" not in str(error):
                raise
        result = self._too_few(0)
        return (0.0, result.pvalue, True)[: 2 + (alpha_or_thres is not None)]

    def get_dependence_measure(self, array: Array, xyz: Array, data_type: Array | None = None) -> float:
        if self._test(array, xyz, data_type).flag in UNINFORMATIVE or self._engine is None:
            return 0.0
        ((_, (found, _)),) = strengths(self._engine, self._engine.table, [_query(xyz)])
        return float(np.nan_to_num(found.strength))

    def get_shuffle_significance(
        self, array: Array, xyz: Array, value: float, data_type: Array | None = None, return_null_dist: bool = False
    ) -> float:
        if return_null_dist:
            raise NotImplementedError("KCIPT gives a p-value without a sample of its null.")
        result = self._test(array, xyz, data_type)
        self._doubts.note(result)
        return result.pvalue

    def get_model_selection_criterion(self, *_: Any, **__: Any) -> float:
        raise NotImplementedError("KCIPT has no score with which to choose pc_alpha. Pass one number, such as 0.05.")

    def _test(self, array: Array, xyz: Array, data_type: Array | None) -> Result:
        """tigramite passes values without names. The cache is keyed by content, so tests still share their work."""
        if not np.isfinite(array).all():
            raise ValueError("The data hold NaN or infinite values. Give missing cells tigramite's missing_flag.")
        if self.mask_type and array.shape[1] < least_kept(int((xyz == 2).sum())):
            return self._too_few(array.shape[1])
        table = Table(tuple(range(len(array))), np.array(array, float), _discrete(array, data_type))
        self._engine = engine = self._engine.on(table) if self._engine else Engine(table, self._options)
        return engine.result(_query(xyz))

    def _too_few(self, rows: int) -> Result:
        text = f"The mask leaves too few rows for some tests, such as {rows}. Their links are kept."
        self._doubts(Finding("too few rows", text))
        return Result(0.0, SMALLEST_PVALUE, 0.0, rows, "too few rows")


def _query(xyz: Array) -> Query:
    return Query(*(tuple(np.flatnonzero(xyz == role).tolist()) for role in range(3)))


def _discrete(array: Array, data_type: Array | None) -> tuple[bool, ...]:
    return (False,) * len(array) if data_type is None else tuple(bool(row.all()) for row in data_type)
