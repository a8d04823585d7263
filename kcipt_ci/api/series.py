"""From a user's time series to the table that the tests see, and the nodes of its search."""

from dataclasses import replace
from typing import Any

import numpy as np

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.validation import as_list, listing
from kcipt_ci.api.levels import higher_levels, level_names
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.tables import Prepared, reading_of
from kcipt_ci.data import autoregression, components, lagging, timeline
from kcipt_ci.data.encoding import as_table
from kcipt_ci.data.table import Table
from kcipt_ci.detect import interleaving, matrices, outcomes, stationarity, time_axis
from kcipt_ci.detect.screening import screen
from kcipt_ci.effect.observations import Observations
from kcipt_ci.exceptions import InputError
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.search.skeleton.lagged import Hints

_PERSISTENT = 0.9  # the autocorrelation above which a few hundred rows behave like a random walk


def prepare(data: Any, spec: Spec) -> Prepared:
    if spec.lags is None:
        lagging.check_width(1, spec.max_lag or 0)
    lags = tuple(sorted(set(map(int, range((spec.max_lag or 0) + 1) if spec.lags is None else spec.lags)) - {0}))
    periods = sorted(set(map(float, as_list(spec.season))))
    time, runs, context = spec.time, spec.runs, spec.context
    frames = timeline.as_frames(data)
    outcomes.admit(matrices.find(frames[0]))
    frame, line, axis = timeline.read(frames, time, runs, context, spec.mask)
    notes = outcomes.admit(time_axis.find(frame, line, axis))
    labels = (time, runs, context)  # these columns are not variables, though a user may list them in categorical=
    columns = as_table(frame, [name for name in as_list(spec.categorical) if name not in labels])
    lagging.check_width(len(columns.names), len(lags))
    signs, levels = higher_levels(frame, columns), level_names(frame, columns)
    notes += screen(frame, columns, ordered=True)
    if long := [period for period in periods if period > np.ptp(line.clock) + 1]:
        raise InputError(
            f"season={long[0]:g} is longer than the {np.ptp(line.clock) + 1} steps that the series span. "
            "Give the period in steps, or use trend=True.",
            "season",
            "trend",
        )
    if context is not None:
        notes += interleaving.find(columns, line, context)
    notes += stationarity.fixed_by_level(columns, line, outcomes.untested(notes, columns), context)
    columns, nuisance = components.remove(columns, line, spec.trend, periods, lags[-1], spec.test.rng)
    notes += stationarity.fixed_by_time(columns, line, outcomes.untested(notes, columns))
    notes += stationarity.find(columns, line, spec.trend, bool(periods), context is not None)
    blank = outcomes.untested(notes, columns)
    categories = [name for j, name in enumerate(columns.names) if columns.categorical[j] and j not in blank]
    if categories and not components.are_long(line.level):
        text = (
            f"The context has too many levels to allow for them in categories, so links of {listing(categories)} "
            "may be false. Code them as numbers, or leave them out."
        )
        notes.append(Finding("short runs", text, categories))
    if spec.test.method == "split":
        text = "method='split' does not allow for serial dependence, so its p-values may be too small."
        notes.append(Finding("serial dependence", text, options=["method"]))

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
    is_array = spec.mask is not None and "mask" not in axis.columns
    reading = reading_of(
        spec,
        frame,
        observations,
        table,
        **axis.columns,
        lags=lags,
        index=() if "time" in axis.columns or None in frame.index.names else tuple(frame.index.names),
        targets="".join(np.where(axis.wanted, "1", "0")) if is_array else "",
        trend=bool(spec.trend),
        season=tuple(periods),
        length=len(axis.wanted),
        breaks=int(np.count_nonzero((np.diff(line.clock) > 1) | (np.diff(line.run) > 0))),
    )
    return Prepared(table, nodes, variables, notes, observations, reading, signs=signs, hints=hints)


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
