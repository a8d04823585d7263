"""Find cells that are not measurements: a code for a missing value, a row of totals, and a level spelt in two ways."""

import re
import unicodedata
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.table import Table

_CODE = re.compile(r"-9|-?(99+[78]?(\.9+)?|999+\.25|7777+|8888+|3276[78]|65535|214748364[78]|4294967295)")
# A value that lies this many times the range of the other values away from them is taken for a fill value. No heavy
# tail reaches so far, and the usual fill values, 1e20 and 9.97e36, lie further still.
_ABSURD = 1e12
_INTEGER_LIMITS = 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1
_LEAST_LETTERS = 3  # in shorter levels case often carries meaning, as in mg and Mg
_ENDS = 3  # distinct values to examine at each end, since one column may use several codes
_ROUNDING = 0.005  # how far a printed total may be from the sum of the printed cells


def find(frame: pd.DataFrame, table: Table) -> Iterator[Finding]:
    """`table` is the encoded `frame`."""
    for j in np.flatnonzero(table.categorical):
        yield from _spellings(frame.iloc[:, j], table.names[j])
    numbers = {table.names[j]: values for j, values in enumerate(table.values) if not table.categorical[j]}
    coded: dict[float, list[Hashable]] = {}
    for name, values in numbers.items():
        for code in _codes(values):
            coded.setdefault(code, []).append(name)
    for code, names in coded.items():
        # A large positive number may be a true value, or stand for "this much or more".
        is_plain = code < 0 or code > _ABSURD or code in _INTEGER_LIMITS
        correction = Correction(f"took {_spelled(code)} as missing in {listing(names)}", cells={code: np.nan})
        yield Finding(
            "missing code",
            f"The value {_spelled(code)} lies far outside the others in {listing(names)}, and can add or hide edges. "
            "If it is a code for no value, mark it as missing (NaN).",
            names,
            ["missing"],
            correction if is_plain else None,
        )
    for row in (0, len(frame) - 1):
        ratios = {name: ratio for name, values in numbers.items() if (ratio := _total(values, row))}
        # One column can match by chance, but hardly with a value that dwarfs the rest.
        if len(ratios) > 1 or max(ratios.values(), default=0) > 3:
            yield Finding(
                "totals",
                f"The {'last' if row else 'first'} row, {frame.index[row]}, looks like a row of totals: it holds the "
                f"sum of the others in {listing(ratios)}, which can add edges. Remove that row.",
                ratios,
                ["skip_footer"] * bool(row),
                Correction(f"left out row {frame.index[row]}, which holds totals", rows=[row]),
            )


def _spellings(column: pd.Series, name: Hashable) -> Iterator[Finding]:
    """Find levels that are probably one level typed in two ways. The commonest spelling takes the others' place."""
    groups: dict[str, list[Any]] = {}
    codes, levels = pd.factorize(column)
    counted = zip(levels.tolist(), np.bincount(codes + 1, minlength=len(levels) + 1)[1:], strict=True)
    for level, _ in sorted(counted, key=lambda each: (-each[1], repr(each[0]))):
        groups.setdefault(_bare(level).casefold(), []).append(level)
    if several := sorted((levels for levels in groups.values() if len(levels) > 1), key=_is_one_level):
        cells = {level: commonest for commonest, *others in several for level in others}
        first, second, *_ = several[0]  # any that may be two levels come first
        merged = listing((f"{old!r} as {new!r}" for old, new in cells.items()), quote=False)
        yield Finding(
            "spelling",
            f"Column {name!r} has both {first!r} and {second!r}. If they are one level, spell it one way.",
            [name],
            correction=Correction(f"read {merged} in {name!r}", cells=cells) if _is_one_level(several[0]) else None,
        )


def _bare(level: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(level)).split()).rstrip(".")


def _is_one_level(spellings: list[Any]) -> bool:
    """Return whether they differ only in spaces or Unicode form, or as a word does in the usual kinds of case.

    The genotypes AaBb and AABB do not.
    """
    texts = set(map(_bare, spellings))
    are_words = (
        text in (text.lower(), text.upper(), text.title(), text.capitalize())
        and sum(map(str.isalpha, text)) >= _LEAST_LETTERS
        for text in texts
    )
    return len(texts) == 1 or all(are_words)


def _spelled(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _codes(values: Array) -> list[float]:
    levels = np.unique(values[~np.isnan(values)])
    if len(levels) < 3:
        return []
    ends = np.union1d(levels[:_ENDS], levels[-_ENDS:])
    usual = np.quantile(np.abs(levels[levels != 0]), 0.5, method="lower")
    nines = [value for value in ends if _CODE.fullmatch(f"{value:.{10 if value % 1 == 0 else 7}g}")]
    # The floor of 1e-6 avoids false alarms in columns such as p-values, which span hundreds of orders of magnitude.
    suspects = sorted({*nines, *ends[np.abs(ends) / _ABSURD > max(usual, 1e-6)]})
    rest = np.setdiff1d(levels, suspects, assume_unique=True)
    if len(rest) < 2:
        return []
    found, span = [], rest[-1] - rest[0]
    for value in suspects:
        gap = max(rest[0] - value, value - rest[-1])
        only_negative = value <= -99 and rest[0] >= 0
        if (gap > span or only_negative) if value in nines else gap / _ABSURD > span:
            found.append(float(value))
    return found


def _total(values: Array, row: int) -> float:
    """If the row holds the sum of the others and exceeds them all, return by what factor. Otherwise return 0."""
    others = np.nan_to_num(np.delete(values, row))
    largest = np.abs(others).max()
    if not abs(values[row]) > largest or np.count_nonzero(others) < 5:
        return 0.0
    ratio = float(values[row]) / float(largest)
    return abs(ratio) if abs((others / largest).sum() / ratio - 1) <= _ROUNDING else 0.0
