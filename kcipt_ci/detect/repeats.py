"""Find rows that repeat more often than the columns' discreteness explains.

Equal rows arise by chance when columns have few values, but then so do near misses: rows that differ in only one
column. Copied rows come without such near misses, so the two cases can be told apart without a model of the joint
distribution.
"""

import numpy as np

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import Table
from kcipt_ci.detect import copies

_HARMLESS = 0.02  # a smaller share of repeated rows is ignored. A share s inflates the statistic's variance by about 2s
_LEAST_DISTINCT = 20  # a table of fewer different rows is discrete, whatever its numbers look like
_LEAST_REPEATED = 5  # the fewest distinct rows that must be repeated. Fewer may come from a floor or a default value
# The z-score by which equal rows must outnumber near misses. A lower value finds more repeats, with more false alarms.
_EXCESS = 4.0
_LEAST_GAIN = 0.3  # the share of the matching pairs of rows that chance must fail to explain
_GLANCE = 8  # columns hashed at a time, so that the check ends early on a wide table without repeats
_MOST_ROWS = 100_000  # compared in full, which bounds the time


def find(table: Table, positions: list[int]) -> list[Finding]:
    """Return a finding if rows repeat in the columns at `positions`. Repeats inside one cluster do no harm."""
    n = table.values.shape[1]
    if all(table.categorical[j] for j in positions):
        return []
    hashes, rows = np.zeros(n, np.uint64), np.arange(n)
    for start in range(0, len(positions), _GLANCE):
        for j in positions[start : start + _GLANCE]:
            hashes[rows] += _hash(table.values[j, rows], j)
        _, inverse, counts = np.unique(hashes[rows], return_inverse=True, return_counts=True)
        if len(rows) - len(counts) < _HARMLESS * n:
            return []
        rows = rows[counts[inverse] > 1]
    hashes = sum((_hash(table.values[j], j) for j in positions), np.zeros(n, np.uint64))
    rows = np.arange(n)
    if table.clusters is not None:
        rows = np.unique(hashes + _hash(table.clusters.astype(float), -1), return_index=True)[1]
    firsts = np.unique(hashes, return_index=True)[1]
    if (repeats := len(rows) - len(firsts)) < _HARMLESS * n or len(firsts) < _LEAST_DISTINCT:
        return []
    # A function of another column changes only together with that column, which would hide near misses. Leave it out.
    derived = {target for _, target, _ in copies.functions(table, positions)}
    free = [j for j in positions if j not in derived]
    if len(free) < 2 or all(table.categorical[j] for j in free):
        return []
    finest = max(
        (j for j in free if not table.categorical[j]), key=lambda j: len(np.unique(table.values[j, :_MOST_ROWS]))
    )
    if len(rows) > _MOST_ROWS:  # unlike a random sample, a range of one column keeps copies and near misses together
        rows = rows[table.values[finest, rows].argsort()[:_MOST_ROWS]]
    parts = [_hash(table.values[j, rows], j) for j in free]
    whole = sum(parts[1:], parts[0])
    if not (
        _is_stacked(whole)
        or _lack_near_misses(whole, parts)
        or (
            _match_only_at_ties(table.values[finest, rows], whole - parts[free.index(finest)])
            and not _match_by_chance(whole, parts)
        )
    ):
        return []
    text = (
        f"{repeats:,} of the {n:,} rows repeat an earlier row, more than the columns' discreteness explains. Each "
        "counts as new evidence, which makes false edges. Drop the repeats (drop_duplicates), or give the rows of "
        "one unit one label and pass cluster=."
    )
    later = np.setdiff1d(np.arange(n), firsts).tolist()
    correction = Correction(f"left out {len(later):,} rows that repeat an earlier row", rows=later)
    # If equal rows lie in different clusters, it is not known which cluster should keep one.
    return [Finding("repeated rows", text, (), ["cluster"], correction if table.clusters is None else None)]


def _hash(values: Array, salt: int) -> Array:
    """Mix each value's bits, by SplitMix64's finaliser. The sum over columns then identifies a row."""
    offset = np.uint64((salt + 2) * 0x9E3779B97F4A7C15 % 2**64)
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64) + offset
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def _is_stacked(whole: Array) -> bool:
    """Return whether the table looks like k copies of one table, so that every row's count is a multiple of k.

    A balanced design has such counts too, but they are all equal, so equal counts are not reported.
    """
    counts = np.unique(whole, return_counts=True)[1]
    return bool(np.gcd.reduce(counts) > 1 and np.ptp(counts) > 0)


def _lack_near_misses(whole: Array, parts: list[Array]) -> bool:
    """Return whether most repeated rows have no other row that differs from them in just one column."""
    _, first, counts = np.unique(whole, return_index=True, return_counts=True)
    lonely = counts > 1
    repeated = int(lonely.sum())
    for part in parts:
        if lonely.sum() < max(_LEAST_REPEATED, repeated / 2):
            return False
        _, inverse, alike = np.unique((whole - part)[first], return_inverse=True, return_counts=True)
        lonely &= alike[inverse] == 1
    return bool(lonely.sum() >= max(_LEAST_REPEATED, repeated / 2))


def _match_only_at_ties(values: Array, rest: Array) -> bool:
    """Return whether rows agree in the `rest` of the columns far more at equal `values` than at neighbouring ones.

    For each distinct value, d is the share of pairs that agree when both rows have that value, less the share that
    agree when one row has the next value instead. The z-score is Σ d / √Σ d².
    """
    present = ~np.isnan(values)
    level, kind = (np.unique(each[present], return_inverse=True)[1] for each in (values, rest))
    sizes = np.bincount(level)
    width = len(sizes) + 1
    cells, counts = np.unique(kind * width + level, return_counts=True)
    at = cells % width
    same = np.bincount(at, counts * (counts - 1), len(sizes)) / np.maximum(sizes * (sizes - 1), 1)
    touching = np.flatnonzero(np.diff(cells) == 1)
    pairs = np.bincount(at[touching], counts[touching] * counts[touching + 1], len(sizes))
    near = pairs[:-1] / (sizes[:-1] * sizes[1:])
    differences = (same[:-1] - near)[sizes[:-1] > 1]
    # Where the other columns follow this one closely, equal values do match somewhat more often than neighbours.
    strong = differences.sum() > _LEAST_GAIN * same[:-1].sum()
    return bool(strong and differences.sum() > _EXCESS * np.sqrt(differences @ differences))


def _match_by_chance(whole: Array, parts: list[Array]) -> bool:
    """Return whether the rows that differ in just one column are enough to account for the equal rows.

    A column such as a survey weight or a unit's attribute determines some other columns, so rows that tie in it can be
    equal without being copies. Such rows still differ freely in the remaining columns. If two rows agree in one of
    those with probability c, then m pairs that differ in that column alone come with about m c / (1 − c) equal pairs.
    """
    equal, every = _equal_pairs(whole), len(whole) * (len(whole) - 1) / 2
    for part in parts:
        agreeing, misses = _equal_pairs(part), _equal_pairs(whole - part) - equal
        if misses * agreeing > (1 - _LEAST_GAIN) * equal * (every - agreeing):
            return True
    return False


def _equal_pairs(hashes: Array) -> float:
    counts = np.unique(hashes, return_counts=True)[1].astype(float)
    return float(counts @ (counts - 1) / 2)
