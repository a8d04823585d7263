"""Find columns that are copies or functions of others.

Given what determines it, such a column is independent of everything, its own effects included. These checks are cheap
and need no search. Functions that they miss are found by the test itself, from the residuals of its regression.
"""

from collections.abc import Iterator

import numpy as np

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.table import LEAST_ROWS, Table, some_rows

_GLANCE = 200  # rows compared before a pair of columns is compared in full
_SAMPLE = 5000  # rows behind the correlations, which bounds the time
# A column is reported if regressing it on others leaves less than this share of its standard deviation. A higher value
# catches more rounded or noisy copies, but also warns of strong effects that the test can still resolve.
_LEFT = 0.03
_ROWS_PER_COLUMN = 3  # with fewer, a linear function of the other columns fits by chance
_NEEDED = 0.1  # a warning names the columns whose standardised weight is at least this share of the largest weight
_MOST_MESSAGES = 10


def find(table: Table, positions: list[int]) -> list[Finding]:
    """Return a finding for each relation among the columns at `positions`. Its first column is the derived one."""
    names, found, told = table.names, [], set()
    for source, target, same in functions(table, positions):
        if target in told:
            continue
        told.add(target)
        a, b = names[source], names[target]
        text = (
            f"Columns {a!r} and {b!r} are copies of each other, up to a monotone map or a renaming of levels. "
            "Given one, the other is independent of everything, which hides true edges. Keep one."
            if same
            else f"Column {b!r} is a function of {a!r}: a rounding, a threshold or a grouping of it. "
            f"Given {a!r} it is independent of everything, which hides true edges. Keep one."
        )
        found.append(Finding("copy" if same else "function", text, [b, a], ["drop"]))
    for group in _collinear(table, [j for j in positions if j not in told and not table.categorical[j]]):
        relation = "nearly copies of each other" if len(group) == 2 else "tied by a linear relation, exactly or nearly"
        text = (
            f"Columns {listing((names[j] for j in group), 30)} are {relation}. When a test conditions on the rest, "
            "one is all but a function of the set, which hides true edges. Leave out the derived one."
        )
        found.append(Finding("copy", text, [names[j] for j in reversed(group)], ["drop"]))
    if more := [each.columns[0] for each in found[_MOST_MESSAGES:]]:
        text = f"{len(more)} more columns are copies or functions of others. Leave those out too."
        found[_MOST_MESSAGES:] = [Finding("copy", text, more, ["drop"])]
    return found


def functions(table: Table, positions: list[int]) -> Iterator[tuple[int, int, bool]]:
    """Yield (i, j, are_copies) for each column j that is a function of a column i.

    A function of a numeric column counts only if it is monotone or, for a category, if each level covers one interval.
    """
    glance = table.values[:, some_rows(table.values.shape[1], _GLANCE)][positions].T
    as_codes = np.array([table.categorical[j] for j in positions], bool)
    for at, i in enumerate(positions):
        # Comparisons with a missing cell are false, so they rule nothing out.
        order = glance[:, at].argsort()[: np.count_nonzero(~np.isnan(glance[:, at]))]
        steps = np.diff(glance[order], axis=0)
        up, down = steps > 0, steps < 0
        changes = up | down
        possible = ~changes[steps[:, at] == 0].any(0)
        if not as_codes[at]:
            possible &= ~(up.any(0) & down.any(0)) | (as_codes & (changes.sum(0) < len(order) // 2))
        for j in (positions[k] for k in np.flatnonzero(possible) if k != at):
            same = _relation(table.values[i], table.values[j], table.categorical[i], table.categorical[j])
            if same is not None and (i < j or not same):
                yield i, j, same


def _relation(a: Array, b: Array, a_is_code: bool, b_is_code: bool) -> bool | None:
    """Return True if b is a copy of a, False if it is a coarser function of a, and otherwise None."""
    both = np.flatnonzero(~np.isnan(a + b))
    order = both[a[both].argsort()]
    rise, change = np.diff(a[order]) > 0, np.diff(b[order])
    if len(both) < 2 * LEAST_ROWS or not change.any() or change[~rise].any():
        return None
    counts = np.unique(b[order], return_counts=True)[1]
    if b_is_code and not a_is_code and np.count_nonzero(change) >= len(counts):  # a level of b covers two ranges of a
        return None
    if not (a_is_code or b_is_code or (change >= 0).all() or (change <= 0).all()):
        return None
    if len(counts) == rise.sum() + 1:
        return True
    # b can look like a function of a by chance, if b is constant in all but a few rows or if a's levels hardly repeat.
    telling = len(both) - counts.max() >= LEAST_ROWS and not (a_is_code and (~rise).sum() < 2 * LEAST_ROWS)
    return False if telling else None


def _collinear(table: Table, positions: list[int]) -> Iterator[list[int]]:
    """Yield groups of columns of which one is nearly linear in the rest.

    Columns are taken in turn, as in a Cholesky factorisation, and each is regressed on the earlier ones that were kept.
    """
    values = table.values[:, some_rows(table.values.shape[1], _SAMPLE)][positions]
    present = ~np.isnan(values)
    complete = present.all(0)
    if complete.sum() >= max(_ROWS_PER_COLUMN * len(positions), 2 * LEAST_ROWS):
        yield from ([positions[k] for k in group] for group in _linear_groups(values[:, complete]))
        return
    # Too few rows are complete for a regression on all the columns, so pairs are compared on the rows that they share.
    z, mask = np.nan_to_num(_standardised(values)), present.astype(float)
    counts = np.maximum(mask @ mask.T, 1)
    sums = z @ mask.T
    covariances, variances = z @ z.T - sums * sums.T / counts, z**2 @ mask.T - sums**2 / counts
    close = (covariances**2 > (1 - _LEFT**2) * variances * variances.T) & (counts >= 2 * LEAST_ROWS)
    close &= np.minimum(variances, variances.T) > 1e-9 * counts
    for a, b in zip(*np.nonzero(np.triu(close, 1)), strict=True):
        if _holds_in_bulk(z[b, present[a] & present[b]], z[a, present[a] & present[b]][None]):
            yield [positions[a], positions[b]]


def _linear_groups(values: Array) -> Iterator[list[int]]:
    z = _standardised(values)
    correlations, kept = z @ z.T / z.shape[1], list[int]()
    whitener = np.zeros_like(correlations)  # the inverse of the kept columns' Cholesky factor
    for j in np.flatnonzero(correlations.diagonal() > 0.5):
        root = whitener[: len(kept), : len(kept)]
        along = root @ correlations[kept, j]
        left, weights = correlations[j, j] - along @ along, along @ root
        if left >= _LEFT**2:
            whitener[len(kept), : len(kept) + 1] = np.append(-weights, 1) / left**0.5
            kept.append(int(j))
        elif _holds_in_bulk(z[j], z[kept]):
            yield [
                *(k for k, w in zip(kept, np.abs(weights), strict=True) if w >= _NEEDED * np.abs(weights).max()),
                int(j),
            ]


def _holds_in_bulk(target: Array, others: Array) -> bool:
    """Return whether `target` is nearly linear in `others` when spread is measured from the 5% to the 95% quantile.

    This guards against a high correlation that a few outliers alone produce.
    """
    design = np.vstack([np.ones(len(target)), others]).T
    residual = target - design @ np.linalg.lstsq(design, target, rcond=None)[0]
    of_residual, of_target = (np.ptp(np.quantile(each, [0.05, 0.95])) for each in (residual, target))
    return bool(of_residual < 2 * _LEFT * of_target)


def _standardised(values: Array) -> Array:
    present = ~np.isnan(values)
    counts = np.maximum(present.sum(1, keepdims=True), 1)
    values = values / (np.abs(np.nan_to_num(values)).max(1, keepdims=True, initial=0) + 1e-300)
    centred = values - np.nansum(values, 1, keepdims=True) / counts
    return np.asarray(centred / (np.sqrt(np.nansum(centred**2, 1, keepdims=True) / counts) + 1e-300))
