"""A table of numbers, its limits, and its columns' names. Workers import this, so it does without pandas."""

import difflib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from kcipt_ci.core.types import Array

LEAST_ROWS = 10
MOST_ROWS = 2_000_000
MOST_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class Table:
    """`values` has one row per column of the user's table. Missing cells are NaN, and categories are codes."""

    names: tuple[Hashable, ...]
    values: Array
    categorical: tuple[bool, ...]
    notes: tuple[str, ...] = ()


def check_size(rows: int, columns: int) -> None:
    if rows < LEAST_ROWS:
        raise ValueError(f"Too few rows: a test needs at least {LEAST_ROWS}, and the data have {rows}.")
    if rows > MOST_ROWS:
        raise ValueError(f"The data have {rows:,} rows, and the limit is {MOST_ROWS:,}. Pass a sample of the rows.")
    if not 0 < columns <= MOST_COLUMNS:
        raise ValueError(
            f"The table has {columns:,} columns, and must have from 1 to {MOST_COLUMNS:,}. "
            "Select the columns of interest, or transpose it if its rows are the variables."
        )


def as_list(names: Any) -> list[Any]:
    """Let one name stand for a list of one."""
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def position(names: Sequence[Hashable], name: Any, argument: str) -> int:
    """Find a column by name, or by index if no column is named by an integer."""
    if isinstance(name, Hashable) and not isinstance(name, bool | np.bool_) and name in names:
        return names.index(name)
    if isinstance(name, Integral) and not isinstance(name, bool):
        labelled = any(isinstance(label, Integral) for label in names)
        if not labelled and 0 <= int(name) < len(names):
            return int(name)
        if not labelled or tuple(names) == tuple(range(len(names))):
            raise ColumnError(f"{argument}: column index {name} is out of range; use 0 to {len(names) - 1}.")
    close = difflib.get_close_matches(str(name), [str(label) for label in names], 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listing(names)}."
    raise ColumnError(f"{argument}: there is no column {name!r}. {hint}")


class ColumnError(ValueError, IndexError):
    """A name or an index that the table does not have."""


def listing(items: Iterable[Any], most: int = 8, quote: bool = True) -> str:
    texts = [repr(item) if quote else str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
