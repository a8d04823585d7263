"""The classes of the library's warnings, and the kinds of finding that each class carries."""

from collections.abc import Hashable
from typing import ClassVar, Literal, get_args

ColumnKind = Literal["empty", "constant", "sparse", "row id", "copy", "function", "missing code", "spelling"]
RowKind = Literal[
    "covariance matrix", "totals", "repeated rows", "clustered rows", "few clusters", "missingness", "too few rows"
]
SeriesKind = Literal[
    "newest first",
    "falling index",
    "stacked runs",
    "interleaved runs",
    "runs",
    "short runs",
    "off grid",
    "gaps",
    "unit levels",
    "trend",
    "level shift",
    "common shocks",
    "season",
    "season remains",
    "filled",
    "few changes",
    "longest lag",
    "older lags",
    "fixed by level",
    "fixed by time",
]
GraphKind = Literal[
    "misfit",
    "determined",
    "disputed",
    "contradicted",
    "hidden cause",
    "one factor",
    "differs by context",
    "unfinished",
    "crowded",
    "chance edges",
    "against knowledge",
    "unlisted target",
    "several targets",
    "untested",
    "unmeasured nodes",
    "chosen directions",
    "invalid edges",
]
EffectKind = Literal[
    "no adjustment",
    "too little data",
    "open edges",
    "no path",
    "unsure edges",
    "rejected graph",
    "poor overlap",
    "no overlap",
    "incomplete rows",
    "rare levels",
    "mean of levels",
    "other values",
]
OptionKind = Literal["ignored option", "random control", "serial dependence"]
FileKind = Literal["unread sheets", "NA as a level"]
DurationKind = Literal["long search"]
# A note is of "unknown" kind if it comes from a file that holds only its text.
Kind = (
    ColumnKind
    | RowKind
    | SeriesKind
    | GraphKind
    | EffectKind
    | OptionKind
    | FileKind
    | DurationKind
    | Literal["unknown"]
)


class KCIPTWarning(UserWarning):
    """The data or the options may make a result wrong. Every warning of the library has a subclass of this.

    Attributes
    ----------
    kind : str
        What was found, such as "constant". Test this or the class, and not the text, which may change.
    columns : tuple of names
        The columns that it concerns. It is empty if it concerns the whole table or an option.

    Examples
    --------
    >>> import warnings
    >>> from kcipt_ci import KCIPTWarning, discover
    >>> with warnings.catch_warnings(record=True, action="always", category=KCIPTWarning) as caught:
    ...     found = discover({"x": [i * i % 37 for i in range(50)], "same": [1] * 50})
    >>> warning = caught[0].message
    >>> type(warning).__name__, warning.kind, warning.columns
    ('ColumnWarning', 'constant', ('same',))
    >>> str(warning) == found.notes[0]
    True
    """

    kinds: ClassVar[tuple[str, ...]] = ()
    kind: str = "unknown"
    columns: tuple[Hashable, ...] = ()
    options: tuple[str, ...] = ()


class ColumnWarning(KCIPTWarning):
    """A column is no ordinary measurement."""

    kinds = get_args(ColumnKind)


class RowWarning(KCIPTWarning):
    """The rows are not independent observations, or missing cells remove some of them."""

    kinds = get_args(RowKind)


class SeriesWarning(KCIPTWarning):
    """A time series has an irregular time axis, or components that can link unrelated series."""

    kinds = get_args(SeriesKind)


class GraphWarning(KCIPTWarning):
    """Some edges or marks of a graph are in doubt."""

    kinds = get_args(GraphKind)


class EffectWarning(KCIPTWarning):
    """An effect or an adjustment set may be wrong, or cannot be had."""

    kinds = get_args(EffectKind)


class OptionWarning(KCIPTWarning):
    """An option does not do what its user may expect."""

    kinds = get_args(OptionKind)


class FileWarning(KCIPTWarning):
    """The command may not have read a file as it was meant."""

    kinds = get_args(FileKind)


class DurationWarning(KCIPTWarning):
    """A search will be long. This depends on the machine, so it is not among a result's notes."""

    kinds = get_args(DurationKind)


WARNING_OF_KIND = {kind: category for category in KCIPTWarning.__subclasses__() for kind in category.kinds}


class InputError(ValueError):
    """A ValueError that lists the `options` of its remedy, so that the command can name their flags."""

    def __init__(self, message: str, *options: str) -> None:
        super().__init__(message)
        self.options = options
