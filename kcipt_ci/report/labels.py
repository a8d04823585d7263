"""Names as text that every format can hold."""

import re
from collections.abc import Hashable, Iterable

from kcipt_ci.graph.nodes import name_order

# XML forbids most of these, even as entities, and no font draws the rest.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(value: object) -> str:
    """Spell control characters out, as Python does. Tabs and line breaks stay."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def labels(names: Iterable[Hashable]) -> dict[Hashable, str]:
    """Give each name a text of its own. Beside the name "1", the number 1 becomes "1 (int)"."""
    found: dict[Hashable, str] = {}
    taken: set[str] = set()
    for name in sorted(
        names, key=lambda name: (not isinstance(name, str) or printable(name) != name, name_order(name))
    ):
        text = printable(name)
        while text in taken:
            text += f" ({type(name).__name__})"
        taken.add(text)
        found[name] = text
    return found
