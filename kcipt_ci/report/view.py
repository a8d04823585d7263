"""Which part of a graph a picture shows, and how its boxes are named, placed and marked."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from kcipt_ci._utils.validation import as_list, position
from kcipt_ci.record.record import Record
from kcipt_ci.report import layout


@dataclass(frozen=True)
class View:
    """The options of a picture. `roles` maps a variable to its key in `style.ROLES`.

    If `around` is given, only its variables, their neighbours and the variables with a role are drawn.
    """

    labels: Mapping[Hashable, str] = field(default_factory=dict)
    tiers: Sequence[Sequence[Hashable]] = ()
    around: Sequence[Hashable] = ()
    roles: Mapping[Hashable, str] = field(default_factory=dict)

    @classmethod
    def checked(cls, record: Record, labels: Any, tiers: Any, around: Any, roles: Mapping[str, Any]) -> "View":
        """Check the arguments of `plot`. `roles` maps each role to the variables that have it."""

        def find(names: Any, argument: str) -> list[Hashable]:
            return [record.names[position(record.names, name, argument)] for name in as_list(names)]

        if not isinstance(labels, Mapping | None):
            raise TypeError(f"labels must map variables to the texts of their boxes; got {labels!r}.")
        if tiers is True and not (tiers := record.knowledge.tiers):
            raise ValueError("tiers=True needs a search with tiers. Pass the tiers themselves, as a list of lists.")
        columns = [find(tier, "tiers") for tier in ([] if tiers is False else as_list(tiers))]
        listed = [name for tier in columns for name in dict.fromkeys(tier)]
        if twice := [name for name in listed if listed.count(name) > 1]:
            raise ValueError(f"tiers: {twice[0]!r} is in two tiers. Put it in one.")
        texts = {name: str(text) for name, text in (labels or {}).items() if name in record.names}
        marked = {name: role for role, names in reversed(list(roles.items())) for name in find(names, role)}
        return cls(texts, columns, find(around, "around"), marked)

    def part(self, names: list[Any], edges: pd.DataFrame) -> tuple[list[Any], list[dict[str, Any]]]:
        """Return the variables to draw, and the `layout.records` of all the edges among them."""
        rows = layout.records(names, edges)
        if not self.around:
            return names, rows
        links = [(row["source"], row["target"]) for row in rows]
        shown = {*self.around, *self.roles}.union(*(link for link in links if not set(link).isdisjoint(self.around)))
        return [n for n in names if n in shown], [row for row in rows if {row["source"], row["target"]} <= shown]


WHOLE = View()
