"""Turn a result's flag into a warning, since the host library sees only the p-value."""

from typing import Any

import numpy as np

from kcipt_ci._utils.findings import Finding, WarnOnce
from kcipt_ci._utils.validation import as_list
from kcipt_ci.citest.result import Result
from kcipt_ci.exceptions import Kind

__all__: list[str] = []

_MEANINGS: dict[Kind, str] = {
    "determined": "one variable is a function of the set, or nearly, so a large p-value may remove a true edge",
    "misfit": "the confounding is too rough for these rows, so a false edge may stay",
}


class Doubts(WarnOnce):
    def note(self, result: Result, *query: Any) -> None:
        """Warn once for each kind of flag. `query` is X, Y and Z, if the host names them."""
        for kind, meaning in _MEANINGS.items():
            if result.flag == kind:
                parts = [np.asarray(part).tolist() for part in query]
                where = "the test of {} and {} given {}".format(*parts) if parts else "a test"
                tested = (name for part in parts[:2] for name in as_list(part))
                self(Finding(kind, f"In {where}, {meaning}. kcipt_ci.discover reports every such test.", tested))
