"""From a user's time series to the table that the tests see, and the nodes of its search."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from kcipt_ci._utils.validation import as_list, check_integer, listing
from kcipt_ci.api.arguments import Arguments
from kcipt_ci.api.tables import Prepared
from kcipt_ci.citest.options import Options
from kcipt_ci.data import autoregression, components, interleaving, lagging, stationarity, timeline
from kcipt_ci.data.encoding import as_table
from kcipt_ci.data.screening import screen
from kcipt_ci.data.table import Table
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.search.skeleton.lagged import Hints

_PERSISTENT = 0.9  # the autocorrelation above which a few hundred rows behave like a random walk


@dataclass(frozen=True)
class Series:
    """The checked arguments of a time series. `lags` are sorted and start above 0."""

    lags: tuple[int, ...]
    same_time: bool | None
    trend: bool
    periods: tuple[float, ...]

    @classmethod
    def of(cls, arguments: Arguments) -> "Series | None":
        """Return None if the arguments describe a plain table."""
        max_lag, lags, same_time = arguments.max_lag, arguments.lags, arguments.same_time
        trend, season = arguments.trend, arguments.season
        if not isinstance(trend, bool | np.bool_):
            raise ValueError(f"trend must be True or False; got {trend!r}.")
        if not arguments.lagged:
            given = {"time": arguments.time, "runs": arguments.runs, "same_time": same_time}
            given |= {"trend": trend or None, "season": season, "mask": arguments.mask}
            for name, value in given.items():
                if value is not None:
                    raise ValueError(f"{name} belongs to a time series. Pass max_lag too, or drop it.")
            return None
        if max_lag is not None:
            check_integer("max_lag", max_lag, 1)
            lagging.check_width(1, max_lag if lags is None else 0)
        listed = list(range(1, (max_lag or 0) + 1)) if lags is None else _checked(lags, max_lag, same_time)
        for period in (periods := as_list(season)):
            if isinstance(period, bool) or not isinstance(period, Real) or not 2 <= float(period) < np.inf:
                raise ValueError(f"season must be a period of at least 2 steps, or a list of them; got {season!r}.")
        positive, cycles = tuple(filter(None, listed)), tuple(sorted(set(map(float, periods))))
        return cls(positive, True if 0 in listed else same_time, bool(trend), cycles)

    def prepare(self, arguments: Arguments, options: Options) -> Prepared:
        time, runs, context = arguments.time, arguments.runs, arguments.context
        frame, line, notes = timeline.read(arguments.table, time, runs, context, arguments.mask)
        labels = (time, runs, context)  # these are no variables, though a user may call them categories
        columns = as_table(frame, [name for name in as_list(arguments.categorical) if name not in labels])
        lagging.check_width(len(columns.names), len(self.lags))
        blank, found = screen(columns, ordered=True)
        notes += found
        if long := [period for period in self.periods if period > np.ptp(line.clock) + 1]:
            raise ValueError(
                f"season={long[0]:g} is longer than the {np.ptp(line.clock) + 1} steps that the series span. "
                "Give the period in steps, or use trend=True."
            )
        if context is not None:
            notes += interleaving.notes(columns, line, context)
        fixed = [j for j in components.fixed_by_level(columns, line) if j not in blank]
        columns, nuisance = components.remove(columns, line, self.trend, self.periods, self.lags[-1], options.rng)
        explained = [j for j in components.fixed_by_level(columns, line) if j not in blank + fixed]
        notes += _unsearched(columns, fixed, explained, context)
        blank += fixed + explained
        notes += stationarity.notes(columns, line, self.trend, bool(self.periods), context is not None)
        categories = [name for j, name in enumerate(columns.names) if columns.categorical[j] and j not in blank]
        if categories and not components.are_long(line.level):
            notes.append(
                f"The context has too many levels to allow for them in categories, so links of {listing(categories)} "
                "may be false. Code them as numbers, or leave them out."
            )
        if options.method == "split":
            notes.append("method='split' does not allow for serial dependence, so its p-values may be too small.")

        nodes = Nodes.of(columns, arguments.groups, self.lags[-1])
        variables = nodes.testable(blank)
        persistent = {v for v in variables if any(_is_persistent(columns, j, line) for j in nodes.members[v])}
        # A link between persistent series may be tested given the source's neighbour in time.
        spare = tuple(k + 1 for k in self.lags if not {k - 1, k + 1} & set(self.lags) and len(persistent) > 1)
        table = lagging.lagged(columns, line, self.lags, spare, nuisance)
        nodes = replace(
            nodes,
            skipped=frozenset(range(1, nodes.max_lag)).difference(self.lags),
            spare=spare,
            nuisance=tuple(range(len(table.names) - len(nuisance.names), len(table.names))),
        )
        return Prepared(table, nodes, variables, notes, hints=Hints(_guesses(table, nodes, variables), persistent))


def _checked(lags: Any, max_lag: int | None, same_time: bool | None) -> list[int]:
    if np.ndim(lags) == 0 and not isinstance(lags, set | frozenset):
        raise ValueError(
            f"lags must be a list, such as [1, 2, 24]; got {lags!r}. For every lag up to one, use max_lag=."
        )
    for lag in lags:
        check_integer("Each of lags", lag, 0)
    listed = sorted(set(map(int, lags)))
    if not any(listed):
        raise ValueError(f"lags must hold a lag of at least 1; got {lags!r}.")
    if max_lag not in (None, listed[-1]):
        raise ValueError(f"lags ends at {listed[-1]}, but max_lag is {max_lag}. Pass only one of the two.")
    if 0 in listed and same_time is False:
        raise ValueError("lags holds 0, but same_time is False. Drop one of the two.")
    return listed


def _unsearched(table: Table, fixed: list[int], explained: list[int], context: Hashable) -> Iterator[str]:
    """Name the columns of which the context, or the trend and the season, leave nothing to test."""
    if fixed:
        yield (
            f"Constant within each level of {context!r}: {listing((table.names[j] for j in fixed), 30)}. The effects "
            "of such a column cannot be told from the levels that context= removes, so it gets no edges even if it "
            "is a cause. Leave it out, or study it in a table with one row per level."
        )
    if explained:
        yield (
            f"Nothing but a trend or a season: {listing((table.names[j] for j in explained), 30)}. The effects of such "
            "a column cannot be told from those of time, so it gets no edges even if it is a cause. Leave it out."
        )


def _is_persistent(table: Table, j: int, line: timeline.Timeline) -> bool:
    last = line.earlier(1)
    values = table.values[j]
    return (
        not table.categorical[j]
        and autoregression.correlation(values[last >= 0], values[last[last >= 0]]) > _PERSISTENT
    )


def _guesses(table: Table, nodes: Nodes, variables: list[int]) -> dict[int, list[int]]:
    """Guess the lagged parents of the series that are one column of numbers, from among those."""
    simple = [v for v in variables if len(nodes.members[v]) == 1 and not table.categorical[nodes.members[v][0]]]
    listed = [nodes.at(variable, lag) for lag in (0, *nodes.lags) for variable in simple]
    found = autoregression.linear_parents(table.values[nodes.columns(*listed)], len(simple))
    return {variable: [listed[row] for row in rows] for variable, rows in zip(simple, found, strict=True)}
