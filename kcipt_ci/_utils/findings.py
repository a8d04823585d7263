"""What the library has noticed, as a value that a caller can correct, refuse or report."""

import inspect
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

from kcipt_ci._utils.types import Array
from kcipt_ci.exceptions import WARNING_OF_KIND, InputError, KCIPTWarning, Kind


@dataclass(frozen=True)
class Correction:
    """The one sensible way to put a finding right.

    Attributes
    ----------
    text
        What the correction does, in the past tense, as a result prints it.
    untested
        Whether the finding's columns are to be left out of the search, as nodes without edges.
    rows
        The positions of the rows to leave out.
    cells
        Values in the finding's columns, each with the value that should replace it.
    clusters
        A cluster for each row.
    """

    text: str
    untested: bool = False
    rows: Sequence[int] = ()
    cells: Mapping[Any, Any] = field(default_factory=dict)
    clusters: Array | None = None


class Finding(str):
    """A message for the user, with what code needs to act on it. It is a string, so that `notes` read as text.

    Attributes
    ----------
    columns
        The names of the columns that it concerns.
    options
        The options that its remedy uses. The command names their flags.
    correction
        None if the finding has several readings, or is a limit of the data.
    """

    kind: Kind
    columns: tuple[Hashable, ...]
    options: tuple[str, ...]
    correction: Correction | None

    def __new__(
        cls,
        kind: Kind,
        text: str,
        columns: Iterable[Hashable] = (),
        options: Iterable[str] = (),
        correction: Correction | None = None,
    ) -> Self:
        new = super().__new__(cls, text)
        vars(new).update(
            kind=kind, columns=tuple(dict.fromkeys(columns)), options=tuple(options), correction=correction
        )
        return new

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.kind, str(self)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A finding is frozen, so its {name} cannot be set.")

    def refuse(self) -> NoReturn:
        raise InputError(str(self), *self.options)


def warn(*findings: Finding) -> None:
    """Give a warning for each finding, which points at the first caller outside this library and causal-learn."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("kcipt_ci.", "causallearn.")):
        frame, level = frame.f_back, level + 1
    for finding in findings:
        warning = WARNING_OF_KIND.get(finding.kind, KCIPTWarning)(str(finding))
        warning.kind, warning.columns, warning.options = finding.kind, finding.columns, finding.options
        warnings.warn(warning, stacklevel=level)


class WarnOnce:
    """Gives only the first warning of each kind."""

    def __init__(self) -> None:
        self._kinds: set[Kind] = set()

    def __call__(self, finding: Finding) -> None:
        if finding.kind not in self._kinds:
            self._kinds.add(finding.kind)
            warn(finding)
