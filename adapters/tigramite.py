"""KCIPT as a test of tigramite, for PCMCI, PCMCI+ and LPCMCI.

tigramite is licensed under the GPL. This module holds none of its code, and nothing else in kcipt_ci imports it.
"""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array
from kcipt_ci.adapters import needs
from kcipt_ci.adapters.doubts import Doubts
from kcipt_ci.citest import dispatch
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.result import Result
from kcipt_ci.oracle.cache import Cache
from kcipt_ci.oracle.engine import CACHE_BYTES, check_rows
from kcipt_ci.regression.columns import Column

with needs("tigramite"):
    from tigramite.independence_tests.independence_tests_base import CondIndTest

__all__ = ["KCIPT"]


class KCIPT(CondIndTest):
    """Pass an instance as `cond_ind_test`.

    Its value is the normal score of the p-value over √n: zero or more, and for a weak linear link about the partial
    correlation. The MMD itself would not rank parents, since its size under independence varies with the columns.

    Parameters
    ----------
    mask_type, verbosity
        As for tigramite's own tests.
    **options
        Those of `kcipt_ci.kcipt`. `serial` is on unless the method is "split".
    """

    measure = "kcipt"
    two_sided = False

    def __init__(self, *, mask_type: str | None = None, verbosity: int = 0, **options: Any) -> None:
        self._options = Options.of(**{"serial": options.get("method") != "split", **options})
        self._cache, self._doubts = Cache(CACHE_BYTES), Doubts()
        super().__init__(mask_type=mask_type, significance="shuffle_test", verbosity=verbosity)

    def get_dependence_measure(self, array: Array, xyz: Array, data_type: Array | None = None) -> float:
        return abs(float(ndtri(self._test(array, xyz, data_type).pvalue / 2))) / math.sqrt(array.shape[1])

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
        """tigramite passes values, not names. The cache goes by content, so work is shared all the same."""
        n = array.shape[1]
        check_rows(n, self._options)
        if not np.isfinite(array).all():
            raise ValueError("The data hold NaN or infinite values. Give missing cells tigramite's missing_flag.")
        discrete = [False] * len(array) if data_type is None else [bool(row.all()) for row in data_type]
        keys = [digest(np.asarray(row, float), bytes([kind])) for row, kind in zip(array, discrete, strict=True)]
        times = np.arange(n) if self._options.serial else None

        def column(j: int) -> Column:
            return self._cache("columns", keys[j], lambda: Column(array[j], discrete[j]))

        def run() -> Result:
            x, y, z = ([column(j) for j in np.flatnonzero(xyz == role).tolist()] for role in range(3))
            return dispatch.run(x, y, z, times, self._options, self._cache)

        with one_thread():
            return self._cache("results", digest(*keys, xyz), run)
