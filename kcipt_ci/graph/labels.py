"""Names and probabilities as text that every format can hold."""

import re
from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any

from kcipt_ci.graph.nodes import name_order

# XML forbids most of these, even as entities, and no font draws the rest.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def printable(value: object) -> str:
    """Spell control characters out, as Python does. Tabs and line breaks stay."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def probability(value: float) -> str:
    """Round to two places, but never to a certainty."""
    return ">0.99" if 0.99 < value < 1 else "<0.01" if 0 < value < 0.01 else f"{value:.2f}"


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


def by_label(names: Iterable[Hashable]) -> dict[Any, Hashable]:
    """Return the name that each text in a file stands for. The names may be numbers, or anything else."""
    written = labels(names)
    return {str(name): name for name in written} | {text: name for name, text in written.items()}


def cell_labels(names: Iterable[Hashable]) -> dict[Hashable, str]:
    """Return the labels for a CSV file. An apostrophe keeps a spreadsheet from running a name as a formula."""
    return {
        name: "'" * (text.startswith(_FORMULA_STARTS) and not (isinstance(name, Real) and text == str(name))) + text
        for name, text in labels(names).items()
    }


def unescaped(cell: str) -> str:
    """Remove an apostrophe that `cell_labels` would have added, and no other."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell
