"""How a search read its table: all that is needed to read that table, or another, in the same way."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from kcipt_ci._utils.types import Array

Names = tuple[Hashable, ...]


@dataclass(frozen=True)
class Column:
    """A column of the variables. A category's `levels` are its cells as text, the lowest first.

    The `kind` is "unknown", and the levels are empty, if they come from a file that does not hold them.
    """

    name: Hashable
    kind: Literal["number", "category", "ordered", "unknown"]
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """How a file holds its table, and which columns to take.

    Each field comes from the command's flag of the same name, except `suffix`, which is that of the file's name, and
    `labels`. Those are the columns given by the flags for the time and the runs, which need no name in the header.
    """

    suffix: str = ""
    sep: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8"
    no_quotes: bool = False
    sheet: str | None = None
    skip_rows: int = 0
    skip_footer: int = 0
    no_header: bool = False
    header: bool = False
    names: tuple[str, ...] = ()
    time_format: str | None = None
    missing: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    def takes(self, name: str) -> bool:
        return name not in self.drop and (not self.columns or name in self.columns)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of a search that decide what its tests see, with every column given by its name.

    Attributes
    ----------
    file
        How the command read the table. It has the defaults if the table came from Python.
    groups
        Each group's name, with its columns.
    interventions
        Each level of the context that is an experiment, with the variables that it acted on.
    as_is
        The kinds of finding that were neither corrected nor refused.
    time
        The column of timestamps, whether the user named it or not.
    index
        The names of the index's levels, if a series took its times or its runs from there.
    targets
        For a mask that was no column, "1" for each row that may be a target and "0" for each other.
        It is None if the search had such a mask, and its file does not hold it.
    trend, season
        Whether a series' trend was allowed for, and the periods that were.
    sought
        The options that were left for the data to settle, or to add to. Another table has to settle them anew.
    smooth, filled
        Whether a smooth trend was asked for, if the trend was `sought`; and the columns named as filled in.
    length, breaks
        The number of rows in a series, and of places where a gap, a holiday or a new run parts two adjacent rows.
    rows, table_hash
        The number of rows that the tests saw, and a hash of their values as read. An earlier file may have no hash.
    """

    columns: tuple[Column, ...] = ()
    file: Layout = Layout()
    groups: tuple[tuple[Hashable, Names], ...] = ()
    cluster: Hashable | None = None
    context: Hashable | None = None
    interventions: tuple[tuple[Hashable, Names], ...] | None = None
    as_is: tuple[str, ...] = ()
    serial: bool = False
    seed: int = 0

    lags: tuple[int, ...] = ()
    time: Hashable | None = None
    runs: Hashable | None = None
    index: Names = ()
    mask: Hashable | None = None
    targets: str | None = ""
    trend: bool = False
    season: tuple[float, ...] = ()
    sought: tuple[str, ...] = ()
    smooth: bool = False
    filled: Names = ()
    length: int = 0
    breaks: int = 0

    rows: int = 0
    table_hash: str | None = None

    @property
    def wanted(self) -> Array | None:
        """The `targets` as booleans, if there are any."""
        return np.array(list(self.targets)) == "1" if self.targets else None

    @property
    def labels(self) -> dict[str, Hashable]:
        """The options that name a column which need not be a variable."""
        names = {key: getattr(self, key) for key in ("cluster", "context", "time", "runs", "mask")}
        return {key: name for key, name in names.items() if name is not None}


class Data(Protocol):
    """The rows that a search tested, which a record does not hold. A group is shown by its first column."""

    def values(self, name: Hashable, lag: int) -> tuple[Array, bool]:
        """Return a variable's values, and whether they are category codes."""

    def history(self, name: Hashable) -> tuple[Array, Array, Array | None, Array | None]:
        """Return a series' places in time, its values, any fitted part, and what is left if that was removed."""

    def levels(self, name: Hashable) -> Mapping[int, str] | None:
        """Return the names of a category's codes, the lowest level first."""
