"""Find rows that look clustered.

Clusters make false edges only between columns that both vary by cluster, so a finding needs two such columns. Clusters
show in two ways: rows that share a value of some column are alike, or adjacent rows are alike. Both checks use ranks.
"""

import numpy as np
import scipy

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.table import FEW_LEVELS, LEAST_CLUSTERS, Table
from kcipt_ci.regression.clusters import Clusters

_ALIKE = 0.1  # the least intraclass correlation that counts. A lower value also warns of clusters that do little harm
# The z-score that the correlation must reach. A lower value detects clusters in smaller tables, with more false alarms.
_SIGNIFICANT = 4.0
_LEAST_LABELS = 20  # a column with fewer levels is an ordinary variable, unless each level's rows are consecutive
# A column may hold cluster labels only if this share of its levels repeat. Fewer ties suggest rounding or a floor.
_REPEATED = 0.5
_ROWS_PER_COLUMN, _RIDGE = 10, 0.01  # keep the regression on the other columns from fitting noise, or a copy
_CHI2_MEDIAN = 0.455  # of a squared standard normal
_TRENDS = 3  # cosines of the row number that are removed, since rows may be sorted by something outside the table
# Rows and columns looked at, and columns tried as labels, which bound the time. The rows are consecutive.
_MOST_ROWS, _MOST_COLUMNS, _MOST_TRIED = 20_000, 100, 30
# Clusters mislead a search if they inflate the variance of a test by `_MISLEADING`. A number counts as their label only
# at an intraclass correlation of `_PLAINLY_ALIKE`, since the uneven effects of an ordinary variable give a lower one.
_MISLEADING, _PLAINLY_ALIKE = 1.5, 0.25
# Without labels, blocks stand in for the clusters. Each is `_BLOCK` times as long as the stretch of rows that is worth
# one independent row. A table with fewer than `_LEAST_STRETCHES` of those has too little to test with.
_BLOCK, _LEAST_STRETCHES, _MOST_LAGS = 10, 30, 200
_PERSISTENT = 0.85  # the first autocorrelation of a column that wanders


def find(
    table: Table, positions: list[int], counters: list[int], by_label: bool = True, for_search: bool = False
) -> list[Finding]:
    """Return a finding if the columns at `positions` look clustered. Those in `counters` number the rows.

    A finding `for_search` is only of clusters that would mislead a search. A category's levels do not: the search
    conditions on them.
    """
    varying = [j for j in positions if j not in counters]
    # Codes of more than two categories have no order, so only the commonest level is compared with the rest.
    ranks = {j: _ranks(table.values[j, :_MOST_ROWS], table.categorical[j]) for j in varying[:_MOST_COLUMNS]}
    views = _views(ranks)
    harm = "If rows come in groups, such as the pupils of a school or the visits of a patient, p-values are too small"
    for j in _labels(table, varying) if by_label else []:
        labels = _numbered(table.values[j, :_MOST_ROWS])
        alike = [k for k in views if k != j and any(_alike_by_label(v, labels, table.categorical[j]) for v in views[k])]
        if len(alike) < 2 or (for_search and (table.categorical[j] or not _mislead([views[k] for k in alike], labels))):
            continue
        label, *names = (table.names[k] for k in (j, *alike))
        text = (
            f"The rows look clustered: those with equal {label!r} are alike in {listing(names)}. {harm}: pass the "
            "groups' labels as cluster=."
        )
        done = f"took the rows with equal {label!r} as clusters, since they are alike in {listing(names)}"
        correction = Correction(done, clusters=_apart_if_missing(_numbered(table.values[j])))
        return [Finding("clustered rows", text, [label, *names], ["cluster"], correction)]
    runs = _runs(table, varying)
    # Clusters never make adjacent rows less alike than chance, as an oscillation does.
    steady = [k for k in views if np.nansum(ranks[k][1:] * ranks[k][:-1]) > 0]
    alike = [k for k in steady if any(_alike_in_turn(view, runs) for view in views[k])]
    if len(alike) < 2:
        return []
    names, n = [table.names[k] for k in alike], table.values.shape[1]
    are_fine = np.array([not table.categorical[k] and _numbered(table.values[k]).max() >= FEW_LEVELS for k in alike])
    effect = min(_serial_effect([views[k][side] for k in alike], runs, are_fine) for side in (0, -1))
    if for_search and effect < _MISLEADING:
        return []
    text = (
        f"The rows look clustered or autocorrelated: adjacent ones are alike in {listing(names)}. {harm}: pass the "
        "groups' labels as cluster=. If rows follow each other in time, pass serial=True, or max_lag= to a search."
    )
    count = max(int(n / (_BLOCK * effect)), _LEAST_LABELS)
    done = f"took {count:,} blocks of adjacent rows as clusters, since such rows are alike in {listing(names)}"
    can_block = n / effect >= _LEAST_STRETCHES and sum(_wanders(ranks[k]) for k in alike) < 2
    blocks = Correction(done, clusters=np.arange(n) * count // n) if can_block else None
    return [Finding("clustered rows", text, names, ["cluster", "serial", "max_lag"], blocks)]


def _mislead(views: list[list[Array]], labels: Array) -> bool:
    """Return whether two columns are plainly alike within labels, and Moulton's 1 + (m − 1) ρₐ ρᵦ is high for them."""
    clusters = Clusters(_apart_if_missing(labels))
    lower, higher = np.sort([clusters.correlation(np.nan_to_num(each)).min() for each in views])[-2:]
    return bool(lower >= _PLAINLY_ALIKE and 1 + clusters.mates * lower * higher >= _MISLEADING)


def _wanders(ranks: Array) -> bool:
    """Return whether a column moves at most steps, but only a little. No block is long enough for such a series."""
    steps = np.diff(ranks[~np.isnan(ranks)])
    return bool(np.mean(steps != 0) > 0.5 and 1 - np.mean(steps**2) / 2 > _PERSISTENT)


def _apart_if_missing(labels: Array) -> Array:
    return np.where(labels < 0, -1 - np.arange(len(labels)), labels)


def _serial_effect(views: list[Array], runs: Array, are_fine: Array) -> float:
    """Return the largest of Bartlett's 1 + 2 Σₖ ρₐ(k) ρᵦ(k) over the pairs of columns of which one has many values.

    Two coarse columns that come in long stretches are usually keys by which the table was sorted.
    """
    spaced, lags = np.zeros((len(views), len(runs))), len(runs) // _LEAST_LABELS
    for row, ranks in zip(spaced, views, strict=True):
        present = ~np.isnan(ranks)
        row[present] = _detrended(ranks[present], runs[present]) / present.sum() ** 0.5
    correlations = np.fft.irfft(np.abs(np.fft.rfft(spaced, 2 * len(runs))) ** 2)[:, 1 : min(lags, _MOST_LAGS) + 1]
    products = np.triu(correlations @ correlations.T, 1) * (are_fine | are_fine[:, None])
    return float(1 + 2 * products.max())


def _ranks(values: Array, categorical: bool) -> Array:
    """Return ranks with mean 0 and variance 1. Missing cells stay missing."""
    present = ~np.isnan(values)
    _, level, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    ranks = np.full(len(values), np.nan)
    if len(counts) > 1:
        found = level == counts.argmax() if categorical else (counts.cumsum() - counts / 2)[level]
        ranks[present] = (found - found.mean()) / found.std()
    return ranks


def _views(ranks: dict[int, Array]) -> dict[int, list[Array]]:
    """Return each column's ranks and, if there are enough rows, their residuals on the other columns' ranks.

    A strong effect of another column can mask clusters that the residuals still show.
    """
    filled = np.nan_to_num(np.array(list(ranks.values())))
    if not 1 < len(filled) <= filled.shape[1] / _ROWS_PER_COLUMN:
        return {j: [each] for j, each in ranks.items()}
    left = np.linalg.solve(filled @ filled.T / filled.shape[1] + _RIDGE * np.eye(len(filled)), filled)
    left /= left.std(1, keepdims=True) + 1e-30
    return {
        j: [each, np.where(np.isnan(each), np.nan, rest)] for (j, each), rest in zip(ranks.items(), left, strict=True)
    }


def _labels(table: Table, positions: list[int]) -> list[int]:
    """Return the columns that could be cluster labels: categories first, then those with the most levels."""
    levels = {}
    for j in positions:
        values = table.values[j, :_MOST_ROWS]
        values = values[~np.isnan(values)]
        counts = np.unique(values, return_counts=True)[1]
        least = LEAST_CLUSTERS if np.count_nonzero(np.diff(values)) < len(counts) else _LEAST_LABELS
        if np.count_nonzero(counts > 1) >= max(least, _REPEATED * len(counts)):
            levels[j] = len(counts)
    return sorted(levels, key=lambda j: (not table.categorical[j], -levels[j]))[:_MOST_TRIED]


def _numbered(values: Array) -> Array:
    """Return each value's place among the distinct values, or −1 for a missing one."""
    return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])


def _alike_by_label(ranks: Array, labels: Array, categorical: bool) -> bool:
    """Return whether the labels' means vary by more than chance, and by more than a smooth effect of a number would.

    The mean mₖ of the nₖ rows with label k is compared with its neighbours' means, by d = mₖ − (mₖ₋₁ + mₖ₊₁)/2. Without
    clusters d has the variance v σ², where v = 1/nₖ + (1/nₖ₋₁ + 1/nₖ₊₁)/4 and σ² is the variance within a label. A
    random effect of the label, with variance τ², adds 3τ²/2. For numeric labels the median of d² is used, so that an
    ordinary effect with a few jumps does not count.
    """
    present = ~np.isnan(ranks) & (labels >= 0)
    ranks, labels = ranks[present], labels[present]
    sizes = np.bincount(labels)
    level, sizes = (np.cumsum(sizes > 0) - 1)[labels], sizes[sizes > 0]
    if len(sizes) < LEAST_CLUSTERS or len(ranks) - len(sizes) < _LEAST_LABELS:
        return False
    means = np.bincount(level, ranks) / sizes
    noise = np.square(ranks - means[level]).sum() / (len(ranks) - len(sizes))
    squares = np.square(means[1:-1] - (means[:-2] + means[2:]) / 2)
    chance = noise * (1 / sizes[1:-1] + (1 / sizes[:-2] + 1 / sizes[2:]) / 4) + 1e-12
    # Neighbouring d share their means, which about halves their degrees of freedom.
    pvalue = scipy.special.fdtrc(len(squares) / 2, len(ranks) - len(sizes), np.mean(squares / chance))
    relative = squares / (chance + 1.5 * _ALIKE)
    typical = np.mean(relative) if categorical else np.median(relative) / _CHI2_MEDIAN
    return bool(pvalue < scipy.special.ndtr(-_SIGNIFICANT) and typical > 1)


def _runs(table: Table, positions: list[int]) -> Array:
    """Number the stretches of rows in which the column that the table is sorted by, if any, is constant.

    Sorting makes adjacent rows alike in every column that depends on the sort key, but that does not harm a test.
    """
    changes = np.zeros(min(table.values.shape[1], _MOST_ROWS) - 1, bool)
    for j in positions:
        steps = np.diff(table.values[j, :_MOST_ROWS])
        if not ((steps > 0).any() and (steps < 0).any()):
            changes |= np.abs(steps) > 0
    return np.concatenate([[0], changes.cumsum()])


def _detrended(ranks: Array, runs: Array) -> Array:
    ranks = ranks - (np.bincount(runs, ranks) / np.maximum(np.bincount(runs), 1))[runs]
    trends = np.cos(np.pi * np.arange(1, _TRENDS + 1)[:, None] * (np.arange(len(ranks)) + 0.5) / len(ranks))
    return np.asarray(ranks - (trends @ ranks * 2 / len(ranks)) @ trends)


def _alike_in_turn(ranks: Array, runs: Array) -> bool:
    """Return whether adjacent rows of one run are correlated."""
    present = ~np.isnan(ranks)
    ranks, runs = ranks[present], runs[present]
    if len(ranks) < _LEAST_LABELS or ranks[1:] @ ranks[:-1] < _SIGNIFICANT * len(ranks) ** 0.5:
        return False
    ranks = _detrended(ranks, runs)
    products = (ranks[1:] * ranks[:-1])[runs[1:] == runs[:-1]]
    total = products.sum()
    return bool(total > _ALIKE * len(ranks) and total > _SIGNIFICANT * np.sqrt(products @ products))
