"""What `effect` returns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.validation import listing
from kcipt_ci.effect import picture
from kcipt_ci.effect.diagnostics import Curve, Overlap
from kcipt_ci.effect.estimand import text
from kcipt_ci.effect.interval import Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """The total effect of a treatment on an outcome, in the data's own units. Its constructor is not public.

    Attributes
    ----------
    estimate, low, high : float or Series
        The estimate under the likeliest adjustment, and a 95% interval that covers those of every adjustment. They are
        NaN if the graph or the data cannot give them. Each is a Series by level for a treatment of three or more
        levels, for a list of doses, and with `by`. With both kinds of level, the subgroup is the first of two.
        For a list of lags it is a Series by lag, which comes after any other level.
    cumulative : DataFrame or None
        For a list of lags, the `estimate`, `low` and `high` of the sum of the effects up to each. A ratio has none.
    robustness : float or Series
        The share of the remaining variance of both the treatment and the outcome that a hidden confounder must explain
        to bring `estimate` to no effect.
    difference_pvalue : float, Series or None
        With `by`, the p-value of the test that the effect is the same in every subgroup. Under several adjustments it
        is the largest. For a list of lags there is one for each.
    table : DataFrame
        A row for each adjustment that the graph allows, and for each `group`, `level` and `lag` if there are several,
        the likeliest first: `adjusted_for`, the arrows that it is `assuming` of open edges, `estimate`, `low`, `high`
        and `n_samples`. Where the outcome comes first, there is no effect and `adjusted_for` is None.
    open_edges : list of tuples
        The edges, open or only likely in their direction, that decide which row of `table` applies. The first is the
        one whose direction would narrow the interval most.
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
    robustness: Any
    difference_pvalue: Any
    table: pd.DataFrame
    open_edges: list[tuple[Hashable, Hashable]]
    notes: list[Finding]
    title: str
    # Under the likeliest adjustment: the covariates that the rows could not bear, and the share of incomplete rows.
    left_out: int = 0
    incomplete: float = 0.0
    overlaps: tuple[Overlap, ...] = ()
    curves: tuple[Curve, ...] = ()
    fits: tuple[Estimate, ...] = ()
    cumulative: pd.DataFrame | None = None

    def __repr__(self) -> str:
        count = [f"{len(self.notes)} warning{'s' * (len(self.notes) > 1)}"] * bool(self.notes)
        return "\n".join([f"{self.title}: {size(self)}", *(f"  {line}" for line in details(self)), *count])

    def plot(self) -> Any:
        """Draw the overlap and the balance of each two levels, the mean outcome by dose, or the effect by lag.

        Returns
        -------
        matplotlib.axes.Axes
            The first of a new figure, which is its `figure`.

        Examples
        --------
        >>> import numpy as np
        >>> from kcipt_ci import check
        >>> age, u, v = np.random.default_rng(0).normal(size=(3, 500))
        >>> table = {"age": age, "drug": age + 2 * u > 0, "pulse": age + v, "noise": np.roll(v, 1)}
        >>> checked = check(table, [("age", "drug"), ("age", "pulse"), ("drug", "pulse")])
        >>> [ax.get_title() for ax in checked.effect("drug", "pulse").plot().figure.axes]
        ['Overlap', 'Balance']
        """
        from matplotlib import pyplot  # slow to load

        return picture.draw(self.overlaps, self.curves, pyplot.figure)


def size(effect: Effect) -> str:
    """Return the estimate and its interval in words."""
    if np.isnan(effect.low).all():
        return "no estimate"
    if effect.table["adjusted_for"].isna().all():
        return "none"
    if "lag" in effect.table:
        if effect.cumulative is None:
            return "by lag"
        lags = effect.cumulative.index.get_level_values("lag")
        sums = effect.cumulative[lags == lags[-1]].itertuples()
        return "in sum " + "; ".join(
            f"{text(at[:-1])}: " + _with_interval(*each) if isinstance(at, tuple) else _with_interval(*each)
            for at, *each in sums
        )
    if not isinstance(effect.estimate, pd.Series):
        return _with_interval(effect.estimate, effect.low, effect.high)
    each = zip(effect.estimate.index, effect.estimate, effect.low, effect.high, strict=True)
    return "; ".join(f"{text(level)}: {_with_interval(*numbers)}" for level, *numbers in each)


def details(effect: Effect) -> list[str]:
    """Return a line for each adjustment, and for each further thing that a paper should state."""
    lines, table, is_response = [], effect.table, "lag" in effect.table
    if is_response:  # the adjustments are much the same at every lag, so only the first lag's are listed
        for at, *each in zip(effect.estimate.index, effect.estimate, effect.low, effect.high, strict=True):
            *parts, lag = at if isinstance(at, tuple) else [at]
            lines.append(f"{text((*parts, f'lag {lag}'))}: {_with_interval(*each)}")
        table = table[table["lag"] == table["lag"][table["adjusted_for"].notna()].min()]
    for row in table.to_dict("records"):
        arrows = " and ".join(f"{a} --> {b}" for a, b in row["assuming"])
        label = tuple(row[key] for key in ("group", "level")[: 2 if effect.open_edges else 1] if key in row)
        label += (f"at lag {row['lag']}",) if is_response else ()
        start = f"{text(label)}: " * bool(label) + f"if {arrows}: " * bool(arrows and effect.open_edges)
        if (adjusted := row["adjusted_for"]) is None:
            lines.append(f"{start}no effect, since the outcome comes first")
            continue
        how = f"adjusted for {listing(adjusted, len(adjusted), False)}" if adjusted else "unadjusted"
        numbers = f"{_with_interval(row['estimate'], row['low'], row['high'])}, " * bool(effect.open_edges)
        lines.append(f"{start}{numbers}{how}, on {row['n_samples']:,} rows")
    if effect.left_out:
        lines.append(f"left out as constant, mostly missing or too many for the rows: {effect.left_out:,} more")
    if effect.incomplete:
        lines.append(
            f"{_percent(effect.incomplete)} of the rows are incomplete; missing cells were weighted for or imputed"
        )
    if effect.difference_pvalue is not None and not np.isnan(effect.difference_pvalue).all():
        pvalues = ", ".join(f"{each:.2g}" for each in np.atleast_1d(effect.difference_pvalue))
        lines.append(f"test that the effect is the same in every subgroup: p = {pvalues}")
    lines += [note.partition(" Pass by=")[0] for note in effect.notes if note.kind == "mean of levels"]
    if not (is_response or np.isnan(effect.robustness).all()):
        shares = ", ".join(map(_percent, np.atleast_1d(effect.robustness)))
        which = "the first of these" if effect.open_edges else "it"
        lines.append(
            f"to explain {which} away, a hidden confounder must explain {shares} of both ends' remaining variance"
        )
    return list(dict.fromkeys(lines))


def lags_text(lags: Sequence[int]) -> str:
    if len(lags) > 2 and list(lags) == list(range(lags[0], lags[-1] + 1)):
        return f"lags {lags[0]} to {lags[-1]}"
    return f"lag{'s' * (len(lags) > 1)} {', '.join(map(str, lags))}"


def _percent(share: float) -> str:
    return "–" if np.isnan(share) else "under 1%" if share < 0.01 else f"{share:.0%}"


def _with_interval(estimate: float, low: float, high: float) -> str:
    """Round each number at the second significant digit of the interval's width, but keep at least its whole part."""
    if np.isnan(low):
        return "no estimate"
    width = min(high - low, 1 if np.isinf(high) else np.inf)
    places = max(1 - int(f"{width:e}".partition("e")[2]), 0) if width > 0 else 0
    return "{} (95% interval {} to {})".format(*(f"{number:z,.{places}f}" for number in (estimate, low, high)))
