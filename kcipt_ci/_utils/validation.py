"""Checks of users' arguments, and the wording of the errors."""

import difflib
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np


def check_integer(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}.")


def integer_from(least: int) -> Callable[[str, Any], None]:
    return partial(check_integer, least=least)


def check_boolean(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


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
            raise ValueError(f"{argument}: column index {name} is out of range; use 0 to {len(names) - 1}.")
    close = difflib.get_close_matches(str(name), [str(label) for label in names], 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listing(names)}."
    raise ValueError(f"{argument}: there is no column {name!r}. {hint}")


def listing(items: Iterable[Any], most: int = 8, quote: bool = True) -> str:
    texts = [repr(item) if quote else str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
