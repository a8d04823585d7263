"""Find the cells of a series that are no measurements: those on a line between two readings, or that repeat the last.

An interpolated cell holds part of the future, so its series seems to cause its own causes. A repeated one is stale, so
the series' effects seem to predict it. Rounding makes such cells too, but then as many just miss being one.
"""

from collections.abc import Collection, Hashable
from dataclasses import replace
from itertools import product

import numpy as np

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import FEW_LEVELS, Table, rounding
from kcipt_ci.data.timeline import Timeline
from kcipt_ci.exceptions import InputError

# Cells count as filled if there are this many times more than rounding explains, and at least so many and such a share.
_TIMES_CHANCE, _LEAST, _LEAST_SHARE = 10, 5, 0.02
_GENTLE = 0.75  # of the usual change
_KEPT = 0.2  # the least share of the cells that must be left with a reading just before them
_EXACT, _SIX_DIGITS = 1e-12, 1e-5  # the relative error of a number in full, and of one in single precision or as text


def blank(table: Table, timeline: Timeline, named: Collection[Hashable] | None) -> tuple[Table, list[Finding]]:
    """Leave out the filled cells of the `named` columns, or else of those that clearly have some.

    A column with few levels is a switch or a scale, which repeats itself by nature.
    """
    values, notes, last = table.values.copy(), [], timeline.earlier(1)
    for (j, name), (how, find) in product(enumerate(table.names), _WAYS.items()):
        present, distinct = np.isfinite(values[j]), len(np.unique(values[j][np.isfinite(values[j])]))
        if not table.categorical[j] and (distinct > FEW_LEVELS if named is None else distinct > 1 and name in named):
            cells, chance = find(values[j], np.where(last >= 0, values[j] - values[j, last], np.nan))
            least = _TIMES_CHANCE * chance + max(_LEAST, _LEAST_SHARE * present.sum()) if named is None else 1
            if (count := int(cells.sum())) < least:
                continue
            values[j, cells] = np.nan
            start = f"{count:,} of the {present.sum():,} values of {name!r} {how}"
            if np.sum(np.isfinite(values[j] + values[j, last]) & (last >= 0)) < _KEPT * present.sum():
                raise InputError(
                    f"{start}, as after interpolation or a forward fill, which can reverse arrows. Too few readings "
                    "are adjacent to search the rest. Keep only the steps at which it was read, or leave it out. If "
                    "those are its real values, pass filled=False.",
                    "filled",
                    "drop",
                )
            text = f"{start}, as if filled in, so they are left out. If they are real, pass filled=False."
            correction = Correction(f"left out {count:,} values of {name!r} that {how}")
            notes.append(Finding("filled", text, [name], ["filled"], correction))
    return replace(table, values=values), notes


def _on_lines(values: Array, changes: Array) -> tuple[Array, float]:
    """Return the cells that lie on a slope through both their neighbours, and how many rounding would put there.

    The line may be exact, or may have been rounded afterwards.
    """
    bends, unit, found = np.abs(np.r_[changes[1:], np.nan] - changes), rounding(values), []
    for slack in (_EXACT * np.nanmax(np.abs(values)), _SIX_DIGITS * np.abs(values) + 1.01 * unit):
        sloped = np.where(np.abs(changes) > slack, bends, np.nan)
        chance = max(_commonest(sloped[sloped > slack]), int(np.sum((sloped > slack) & (sloped <= 4 * slack)))) / 2
        found.append((sloped <= slack, chance if _are_various(changes[sloped <= slack]) else np.inf))
    return max(found, key=lambda each: each[0].sum() - _TIMES_CHANCE * each[1])


def _repeats(values: Array, changes: Array) -> tuple[Array, float]:
    """Return the cells that repeat the last, and how many rounding would make.

    A series may rest at 0, or at a floor or a ceiling. A price rests when little happens, and then moves gently, where
    a filled series has to catch up.
    """
    cells = (changes == 0) & ~np.isin(values, [0, np.nanmin(values), np.nanmax(values)])
    moves, after = np.abs(changes), np.r_[False, cells[:-1]]
    jumps, others = moves[after & (moves > 0)], moves[~after & (moves > 0)]
    catches_up = _are_various(jumps) and (len(others) < _LEAST or np.median(jumps) > _GENTLE * np.median(others))
    returns = np.sum((moves[1:] > 0) & (changes[1:] == -changes[:-1]))  # to the value before the last
    return cells, max(_commonest(moves[moves > 0]), int(returns)) if catches_up else np.inf


def _sizes(changes: Array) -> Array:
    """Return how often each size of change occurs, to four digits."""
    return np.asarray(np.unique(np.log10(np.abs(changes)).round(4), return_counts=True)[1])


def _commonest(changes: Array) -> int:
    return int(_sizes(changes).max(initial=0))


def _are_various(changes: Array) -> bool:
    """A clock, a counter or a calendar changes by the same few amounts."""
    return len(_sizes(changes)) >= _LEAST


_WAYS = {"lie on straight lines": _on_lines, "repeat the last value": _repeats}
