"""Tell which level a cell or an argument stands for, however a file has spelt it."""

from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal, InvalidOperation

from kcipt_ci._utils.types import T

_BOOLEANS = {"false": "0", "true": "1"}


def matcher(known: Iterable[T]) -> Callable[[object], T | None]:
    """Return a function that finds the one of the `known` levels that a cell stands for, or None.

    A file can turn 1 into 1.0, "01" into 1 and True into "TRUE", so a cell that has no level's text is matched by its
    value.
    """
    by_text = {str(level): level for level in known}
    by_value = {_value(text): level for text, level in by_text.items()}
    return lambda cell: by_text.get(str(cell), by_value.get(_value(str(cell))))


def _value(text: str) -> Hashable:
    try:
        number = Decimal(_BOOLEANS.get(text.lower(), text))
    except InvalidOperation:
        return text.strip()
    return number if number.is_finite() else text
