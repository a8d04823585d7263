"""The one class of warning, given from the user's own line."""

import inspect
import warnings


class KCIPTWarning(UserWarning):
    """Something in the data or the options puts a result in doubt. Every warning of the library has this class.

    Examples
    --------
    >>> import warnings
    >>> from kcipt_ci import KCIPTWarning, discover
    >>> with warnings.catch_warnings(record=True, action="always", category=KCIPTWarning) as caught:
    ...     found = discover({"x": [i * i % 37 for i in range(50)], "constant": [1] * 50})
    >>> str(caught[0].message) == found.notes[0]
    True
    """


def warn(message: str) -> None:
    """Give a warning that points at the first caller outside this library and causal-learn."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("kcipt_ci.", "causallearn.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, KCIPTWarning, stacklevel=level)


class WarnOnce:
    """Gives only the first warning on each topic."""

    def __init__(self) -> None:
        self._topics: set[str] = set()

    def __call__(self, topic: str, message: str) -> None:
        if topic not in self._topics:
            self._topics.add(topic)
            warn(message)
