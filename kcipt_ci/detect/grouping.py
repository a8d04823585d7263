"""Find rows that look clustered.

Clusters make false edges only between columns that both vary by cluster, so a finding needs two such columns. Clusters
show in two ways: rows that share a value of some column are alike, or adjacent rows are alike. Both checks use ranks.
"""

import numpy as np
import scipy

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.table import LEAST_CLUSTERS, Table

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


def find(table: Table, positions: list[int], counters: list[int], by_label: bool = True) -> list[Finding]:
    """Return a finding if the columns at `positions` look clustered. Those in `counters` number the rows."""
    varying = [j for j in positions if j not in counters]
    # Codes of more than two categories have no order, so only the commonest level is compared with the rest.
    ranks = {j: _ranks(table.values[j, :_MOST_ROWS], table.categorical[j]) for j in varying[:_MOST_COLUMNS]}
    views = _views(ranks)
    harm = "If rows come in groups, such as the pupils of a school or the visits of a patient, p-values are too small"
    for j in _labels(table, varying) if by_label else []:
        labels = _numbered(table.values[j, :_MOST_ROWS])
        alike = [k for k in views if k != j and any(_alike_by_label(v, labels, table.categorical[j]) for v in views[k])]
        if len(alike) >= 2:
            label, *names = (table.names[k] for k in (j, *alike))
            text = (
                f"The rows look clustered: those with equal {label!r} are alike in {listing(names)}. {harm}: pass the "
                "groups' labels as cluster=."
            )
            correction = Correction(f"took {label!r} for the labels of clusters", options={"cluster": label})
            return [Finding("clustered rows", text, [label, *names], ["cluster"], correction)]
    runs = _runs(table, varying)
    # Clusters never make adjacent rows less alike than chance, as an oscillation does.
    steady = [k for k in views if np.nansum(ranks[k][1:] * ranks[k][:-1]) > 0]
    alike = [k for k in steady if any(_alike_in_turn(view, runs) for view in views[k])]
    if len(alike) < 2:
        return []
    names = [table.names[k] for k in alike]
    text = (
        f"The rows look clustered or autocorrelated: adjacent ones are alike in {listing(names)}. {harm}: pass the "
        "groups' labels as cluster=. If rows follow each other in time, pass serial=True, or max_lag= to a search."
    )
    return [Finding("clustered rows", text, names, ["cluster", "serial", "max_lag"])]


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


def _alike_in_turn(ranks: Array, runs: Array) -> bool:
    """Return whether adjacent rows of one run are correlated."""
    present = ~np.isnan(ranks)
    ranks, runs = ranks[present], runs[present]
    if len(ranks) < _LEAST_LABELS or ranks[1:] @ ranks[:-1] < _SIGNIFICANT * len(ranks) ** 0.5:
        return False
    ranks = ranks - (np.bincount(runs, ranks) / np.maximum(np.bincount(runs), 1))[runs]
    trends = np.cos(np.pi * np.arange(1, _TRENDS + 1)[:, None] * (np.arange(len(ranks)) + 0.5) / len(ranks))
    ranks = ranks - (trends @ ranks * 2 / len(ranks)) @ trends
    products = (ranks[1:] * ranks[:-1])[runs[1:] == runs[:-1]]
    total = products.sum()
    return bool(total > _ALIKE * len(ranks) and total > _SIGNIFICANT * np.sqrt(products @ products))
