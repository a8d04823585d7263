"""One test from complete columns: what the two methods share."""

from collections.abc import Sequence

from kcipt_ci.core import adjusted, split
from kcipt_ci.core.columns import Column, Variable
from kcipt_ci.core.options import Options
from kcipt_ci.core.types import Array, Memo, Result


def run(
    x: Sequence[Column], y: Sequence[Column], z: Sequence[Column], times: Array | None, options: Options, memo: Memo
) -> Result:
    n = len(x[0].values)
    first, second, given = (Variable(columns, n, options.has_callable) for columns in (x, y, z))
    if not first or not second:
        return Result(0.0, 1.0, 0.0, n)
    # Content decides which side is permuted, so that neither argument order nor column order can.
    first, second = sorted((first, second), key=lambda variable: (variable.pattern, variable.key))
    if options.method == "split":
        return split.test(first, second, given, options, memo)
    return adjusted.test(first, second, given, times, options, memo)
