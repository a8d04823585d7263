"""Run one test on columns without missing cells: prepare X, Y and Z, and choose the form of the test."""

from collections.abc import Sequence
from dataclasses import replace

from kcipt_ci._utils.types import Array, Memo
from kcipt_ci.citest import adjusted, confounding, null, shortcut, split, stratified
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.result import Result
from kcipt_ci.regression import cells
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.columns import Column, Variable, by_content
from kcipt_ci.regression.transforms import inverse

# Each stratum spends one row on its mean. With up to this many strata per row, the stratified test runs alone. A higher
# limit saves time, and loses the power of those rows.
_MOST_STRATA = 0.15
# If less than this share of the rows is left after that, the stratified G test's weight falls in proportion.
_ENOUGH_PAIRED = 0.5


def run(
    x: Sequence[Column],
    y: Sequence[Column],
    z: Sequence[Column],
    times: Array | None,
    options: Options,
    memo: Memo,
    clusters: Clusters | None = None,
    match: Array | None = None,
) -> Result:
    """If Y's rows are in another order than X's, X's row i is Y's row `match[i]`. Z's values are the same in both."""
    n = len(x[0].values)
    first, second, given = (Variable(columns, n, options.has_callable) for columns in (x, y, z))
    if not first or not second:
        return Result(0.0, 1.0, 0.0, n)
    # Content decides which side is permuted, so that neither argument order nor column order can.
    if by_content(second) < by_content(first):
        first, second, match = second, first, None if match is None else inverse(match)
    if options.method == "split":
        return split.test(first, second, given, options, memo)
    if times is None and clusters is None and options.has_default_kernels:
        if options.shortcut and (settled := shortcut.test(first, second, given, options.rng, memo, match)):
            return settled
        if stratified.suits(first, second, given):
            return _of_discrete(first, second, given, options, memo, match)
    return adjusted.test(first, second, given, times, options, memo, clusters, match)


def _of_discrete(x: Variable, y: Variable, z: Variable, options: Options, memo: Memo, match: Array | None) -> Result:
    """Permute within strata. Where those are too small to hold the information, also pair rows across them."""
    stratum = memo("strata", (z.key, z.n), lambda: cells.codes((each.level for each in z.columns), z.n))
    tables, spent = stratified.Tables(x, y, stratum, match), (stratum.max() + 1) / z.n
    if tables.too_large:
        return adjusted.test(x, y, z, None, options, memo, None, match)
    if spent <= _MOST_STRATA:
        if any(cells.is_constant(side.columns[0].level, stratum) for side in (x, y)):
            return Result(0.0, 1.0, 0.0, z.n, "determined")
        statistic, blocks = tables.test(options.rng)
        return Result(statistic, null.combine(blocks), 0.0, z.n, regression="strata" if z else "none")
    result = adjusted.test(x, y, z, None, options, memo, None, match)
    if result.flag == "determined" or not len(tables.counts):
        return result
    share, pvalue = tables.test(options.rng)[1][0]
    share *= min((1 - spent) / _ENOUGH_PAIRED, 1)
    combined = null.combine([(share, pvalue), (1 - share, result.pvalue)])
    # The strata's own test leaves no confounding, so a misfit matters only if the other test decides.
    is_decisive = combined < confounding.WORTH_CHECKING and result.pvalue < pvalue
    return replace(result, pvalue=combined, flag=result.flag if is_decisive else "")
