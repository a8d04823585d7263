"""One test from complete columns: what the two methods share."""

from collections.abc import Sequence
from dataclasses import replace

from kcipt_ci._utils.types import Array, Memo
from kcipt_ci.citest import adjusted, split
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.result import Result
from kcipt_ci.data.table import LEAST_ROWS
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.columns import Column, Variable


def run(
    x: Sequence[Column],
    y: Sequence[Column],
    z: Sequence[Column],
    times: Array | None,
    options: Options,
    memo: Memo,
    clusters: Clusters | None = None,
) -> Result:
    n = len(x[0].values)
    if clusters and len(clusters) >= LEAST_ROWS and all(clusters.is_constant(c.values) for c in (*x, *y, *z)):
        # Every column describes the cluster itself, so its first row says all that there is.
        parts = ([Column(c.values[clusters.first], c.categorical) for c in part] for part in (x, y, z))
        return replace(run(next(parts), next(parts), next(parts), None, options, memo), n_samples=n)
    first, second, given = (Variable(columns, n, options.has_callable) for columns in (x, y, z))
    if not first or not second:
        return Result(0.0, 1.0, 0.0, n)
    # Content decides which side is permuted, so that neither argument order nor column order can.
    first, second = sorted((first, second), key=lambda variable: (variable.rank_hash, variable.key))
    if options.method == "split":
        return split.test(first, second, given, options, memo)
    return adjusted.test(first, second, given, times, options, memo, clusters)
