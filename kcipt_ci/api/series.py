"""From a user's time series to the table that the tests see, and the nodes of its search."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kcipt_ci._utils.validation import as_list, listing
from kcipt_ci.api.signs import higher_levels, level_names
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.tables import Prepared
from kcipt_ci.data import autoregression, components, interleaving, lagging, stationarity, timeline
from kcipt_ci.data.encoding import as_table
from kcipt_ci.data.screening import screen
from kcipt_ci.data.table import Table
from kcipt_ci.effect.observations import Observations
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.search.skeleton.lagged import Hints

_PERSISTENT = 0.9  # the autocorrelation above which a few hundred rows behave like a random walk


def prepare(data: Any, spec: Spec) -> Prepared:
    if spec.lags is None:
        lagging.check_width(1, spec.max_lag or 0)
    lags = tuple(sorted(set(map(int, range((spec.max_lag or 0) + 1) if spec.lags is None else spec.lags)) - {0}))
    periods = sorted(set(map(float, as_list(spec.season))))
    time, runs, context = spec.time, spec.runs, spec.context
    frame, line, notes = timeline.read(data, time, runs, context, spec.mask)
    labels = (time, runs, context)  # these columns are not variables, though a user may list them in categorical=
    columns = as_table(frame, [name for name in as_list(spec.categorical) if name not in labels])
    lagging.check_width(len(columns.names), len(lags))
    signs, levels = higher_levels(frame, columns), level_names(frame, columns)
    blank, found = screen(columns, ordered=True)
    notes += found
    if long := [period for period in periods if period > np.ptp(line.clock) + 1]:
        raise ValueError(
            f"season={long[0]:g} is longer than the {np.ptp(line.clock) + 1} steps that the series span. "
            "Give the period in steps, or use trend=True."
        )
    if context is not None:
        notes += interleaving.notes(columns, line, context)
    fixed = [j for j in components.fixed_by_level(columns, line) if j not in blank]
    columns, nuisance = components.remove(columns, line, spec.trend, periods, lags[-1], spec.test.rng)
    explained = [j for j in components.fixed_by_level(columns, line) if j not in blank + fixed]
    notes += _unsearched(columns, fixed, explained, context)
    blank += fixed + explained
    notes += stationarity.notes(columns, line, spec.trend, bool(periods), context is not None)
    categories = [name for j, name in enumerate(columns.names) if columns.categorical[j] and j not in blank]
    if categories and not components.are_long(line.level):
        notes.append(
            f"The context has too many levels to allow for them in categories, so links of {listing(categories)} "
            "may be false. Code them as numbers, or leave them out."
        )
    if spec.test.method == "split":
        notes.append("method='split' does not allow for serial dependence, so its p-values may be too small.")

    nodes = Nodes.from_table(columns, spec.groups, lags[-1])
    variables = nodes.testable(blank)
    persistent = {v for v in variables if any(_is_persistent(columns, j, line) for j in nodes.members[v])}
    # A link between persistent series may be tested given the source one step earlier or later. If neither of those
    # lags is searched, the earlier one is added as a spare lag, which is only ever conditioned on.
    spare = tuple(k + 1 for k in lags if not {k - 1, k + 1} & set(lags) and len(persistent) > 1)
    table = lagging.lagged(columns, line, lags, spare, nuisance)
    nodes = replace(
        nodes,
        skipped=frozenset(range(1, nodes.max_lag)).difference(lags),
        spare=spare,
        nuisance=tuple(range(len(table.names) - len(nuisance.names), len(table.names))),
    )
    hints = Hints(_guesses(table, nodes, variables), persistent)
    observations = Observations(columns, nodes, levels, spec.test.rng, line, nuisance)
    return Prepared(table, nodes, variables, notes, observations, signs=signs, hints=hints, wanted=line.wanted)


def _unsearched(table: Table, fixed: list[int], explained: list[int], context: Hashable) -> Iterator[str]:
    """Warn of columns that have no variation left once the context's levels, or the trend and season, are removed."""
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
    """Guess lagged parents by linear regression. Only series that are a single numeric column take part."""
    simple = [v for v in variables if len(nodes.members[v]) == 1 and not table.categorical[nodes.members[v][0]]]
    listed = [nodes.at(variable, lag) for lag in (0, *nodes.lags) for variable in simple]
    found = autoregression.linear_parents(table.values[nodes.columns(*listed)], len(simple))
    return {variable: [listed[row] for row in rows] for variable, rows in zip(simple, found, strict=True)}
