"""Pass a result's flag on to the user, since a host sees only the p-value."""

from typing import Any

import numpy as np

from kcipt_ci.core.types import Result
from kcipt_ci.oracle.screening import warn

__all__: list[str] = []

_MEANINGS = {
    "determined": "one variable is a function of the set, so p = 1 may remove a true edge",
    "misfit": "the confounding is too rough for these rows, so a false edge may stay",
}


class Doubts:
    """Warns once for each kind of flag."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def note(self, result: Result, *query: Any) -> None:
        if result.flag in _MEANINGS and result.flag not in self._seen:
            self._seen.add(result.flag)
            where = (
                "the test of {} and {} given {}".format(*(np.asarray(part).tolist() for part in query))
                if query
                else "a test"
            )
            warn(f"In {where}, {_MEANINGS[result.flag]}. kcipt_ci.discover reports every such test.")
