"""A table of numbers and its limits. Workers import this, so it does without pandas."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from kcipt_ci._utils.types import Array

LEAST_ROWS = 10
# The null distribution flips each cluster's sign. Fewer clusters have too few sign patterns to give a small p-value.
LEAST_CLUSTERS = 10
MOST_ROWS = 2_000_000
MOST_COLUMNS = 1000
# Up to this many distinct numbers, a column is taken as an evenly spaced scale: its ties are too heavy for ranks.
FEW_LEVELS = 10


@dataclass(frozen=True, eq=False)
class Table:
    """`values` has one row per column of the user's table. Missing cells are NaN, and categories are codes.

    `clusters` has an integer for each observation, if observations are independent only between clusters.
    """

    names: tuple[Hashable, ...]
    values: Array
    categorical: tuple[bool, ...]
    clusters: Array | None = None


def some_rows(n: int, most: int) -> Array:
    """Return up to `most` of n rows. The choice is fixed but random, so it cannot align with a periodic pattern."""
    return np.arange(n) if n <= most else np.sort(np.random.default_rng(0).choice(n, most, replace=False))


def rounding(values: Array) -> float:
    """Return the power of ten to which the numbers were rounded, from 1 to 10⁻⁶, or else 0."""
    fits = (places for places in range(7) if np.allclose(values.round(places), values, 1e-12, 0, equal_nan=True))
    return 10.0 ** -next(fits, np.inf)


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
