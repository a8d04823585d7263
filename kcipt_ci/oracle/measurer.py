"""Strengths in place of p-values, so that they share a search's caches and workers."""

import numpy as np

from kcipt_ci._utils.types import Memo
from kcipt_ci.citest.strength import Strength, measure
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query


class Measurer(Engine):
    """Answers a query with the strength of the dependence, and the number of complete rows. It saves nothing."""

    def _compute(self, query: Query, memo: Memo) -> tuple[Strength, int]:  # type: ignore[override]
        x, y, z = (self.table.values[list(part)] for part in query)
        categorical = [self.table.categorical[j] for part in query for j in part]
        rows = int(np.count_nonzero(~np.isnan(np.vstack([x, y, z])).any(0)))
        return measure(x, y, z, categorical, self.options.rng, memo), rows
