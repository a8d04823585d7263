"""What `effect` returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.validation import listing


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """The total effect of a treatment on an outcome, in the data's own units. Its constructor is not public.

    Attributes
    ----------
    estimate, low, high : float or Series
        The estimate under the likeliest adjustment, and a 95% interval that covers those of every adjustment. They are
        NaN if no adjustment is valid. For a treatment of three or more levels, each is a Series by level.
    table : DataFrame
        A row for each adjustment that the graph allows, and for each level if there are several, the likeliest first:
        `adjusted_for`, the arrows that it is `assuming` of open edges, `estimate`, `low`, `high` and `n_samples`. Where
        the outcome causes the treatment, the effect is 0 and `adjusted_for` is None.
    open_edges : list of tuples
        The undirected edges whose directions decide which row of `table` applies. The first is the one whose direction
        would narrow the interval most.
    notes : list of str
        Every warning that the estimate gave.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci import check
    >>> age, u, v = np.random.default_rng(0).normal(size=(3, 500))
    >>> table = {"age": age, "dose": age + u, "pulse": 2 * (age + u) + 3 * age + v, "noise": np.roll(v, 1)}
    >>> checked = check(table, [("age", "dose"), ("age", "pulse"), ("dose", "pulse")])
    >>> effect = checked.effect("dose", "pulse")
    >>> round(effect.estimate), list(effect.table["adjusted_for"][0])
    (2, ['age'])
    """

    estimate: Any
    low: Any
    high: Any
    table: pd.DataFrame
    open_edges: list[tuple[Hashable, Hashable]]
    notes: list[Finding]
    title: str

    def __repr__(self) -> str:
        count = [f"{len(self.notes)} warning{'s' * (len(self.notes) > 1)}"] * bool(self.notes)
        return "\n".join([f"{self.title}: {size(self)}", *(f"  {line}" for line in details(self)), *count])


def size(effect: Effect) -> str:
    """Return the estimate and its interval in words."""
    if effect.table.empty:
        return "no estimate"
    if not isinstance(effect.estimate, pd.Series):
        return _with_interval(effect.estimate, effect.low, effect.high)
    each = zip(effect.estimate.index, effect.estimate, effect.low, effect.high, strict=True)
    return "; ".join(f"{level} {_with_interval(*numbers)}" for level, *numbers in each)


def details(effect: Effect) -> list[str]:
    """Return a line for each adjustment."""
    lines = []
    for row in effect.table.to_dict("records"):
        arrows = " and ".join(f"{a} --> {b}" for a, b in row["assuming"])
        start = f"{row['level']}: " if "level" in row else ""
        start += f"if {arrows}: " if arrows else ""
        if (adjusted := row["adjusted_for"]) is None:
            lines.append(f"{start}0, since the outcome causes the treatment")
            continue
        how = f"adjusted for {listing(adjusted, len(adjusted), False)}" if adjusted else "unadjusted"
        text = f"{how}, on {row['n_samples']:,} rows"
        numbers = _with_interval(row["estimate"], row["low"], row["high"])
        lines.append(f"{start}{numbers}, {text}" if effect.open_edges else text)
    return list(dict.fromkeys(lines))


def _with_interval(estimate: float, low: float, high: float) -> str:
    """Round each number at the second significant digit of the interval's width, but keep at least its whole part."""
    places = max(1 - int(f"{high - low:e}".partition("e")[2]), 0)
    return "{} (95% interval {} to {})".format(*(f"{number:z,.{places}f}" for number in (estimate, low, high)))
