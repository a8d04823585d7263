"""From a user's time series to the table that the tests see, and the nodes of its search."""

from dataclasses import replace
from typing import Any

import numpy as np

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.validation import as_list, position
from kcipt_ci.api import memory
from kcipt_ci.api.levels import higher_levels, level_names
from kcipt_ci.api.mending import mend
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.tables import Prepared, reading_of
from kcipt_ci.data import components, lagging, timeline
from kcipt_ci.data.components import Components
from kcipt_ci.data.table import Table
from kcipt_ci.detect import filling, interleaving, matrices, outcomes, stationarity, time_axis
from kcipt_ci.effect.observations import Observations
from kcipt_ci.exceptions import InputError
from kcipt_ci.graph.nodes import Nodes


def prepare(data: Any, spec: Spec) -> Prepared:
    time, runs, context = spec.time, spec.runs, spec.context_column
    frames = timeline.as_frames(data)
    outcomes.admit(matrices.find(frames[0]))
    frame, line, axis = timeline.read(frames, time, runs, context, spec.mask)
    notes = outcomes.admit(time_axis.find(frame, line, axis))
    labels = (time, runs, context)  # these columns are not variables, though a user may list them in categorical=
    lagging.check_width(frame.shape[1], len(spec.listed_lags))
    frame, columns, _, screened = mend(frame, [name for name in as_list(spec.categorical) if name not in labels], spec)
    signs, levels = higher_levels(frame, columns), level_names(frame, columns)
    notes += screened
    if context is not None and (turns := interleaving.find(columns, line, context)):
        if turns.correction and runs is None and time is None and frame.index.dtype.kind in "iu":
            again = prepare(frames, replace(spec, runs=context))
            return replace(
                again, notes=[Finding("runs", turns.correction.text, [context], (), turns.correction), *again.notes]
            )
        notes.append(turns)
    named = [columns.names[position(columns.names, name, "filled")] for name in _listed(spec.filled)]
    columns, filled = filling.blank(columns, line, None if spec.filled is None else named)
    notes += filled

    line, parts, found = stationarity.find(columns, line, _given(spec, line), spec.sought, axis.periods)
    notes += found
    label = "run" if any(each.kind == "unit levels" for each in found) else f"level of {context!r}"
    notes += stationarity.fixed_by_level(columns, line, outcomes.untested(notes, columns), label)
    if not (lags := tuple(spec.listed_lags)):
        longest = memory.longest_lag(components.remove(columns, line, parts, 1, spec.test.rng).table, line, parts)
        lags, text = tuple(range(1, longest + 1)), f"took max_lag={longest}, the longest lag that predicts any series"
        notes.append(Finding("longest lag", text, correction=Correction(text)))
    removed = components.remove(columns, line, parts, lags[-1], spec.test.rng)
    notes += stationarity.fixed_by_time(removed.table, line, outcomes.untested(notes, columns))
    notes += stationarity.few_changes(columns, line, outcomes.untested(notes, columns))
    if spec.test.method == "split":
        text = "method='split' does not allow for serial dependence, so its p-values may be too small."
        notes.append(Finding("serial dependence", text, options=["method"]))

    nodes = Nodes.from_table(removed.table, spec.groups, lags[-1])
    variables = nodes.testable(outcomes.untested(notes, columns))
    observations = Observations(
        removed.table, nodes, levels, spec.test.rng, line, removed.nuisance, removed.baselines, columns, axis.context
    )
    table, searched, hints = memory.unroll(observations, lags, variables, parts if not spec.is_fixed else None)
    is_array = spec.mask is not None and "mask" not in axis.columns
    reading = reading_of(
        spec,
        frame,
        observations,
        _as_read(columns, line, lags, searched.spare),
        **axis.columns,
        lags=lags,
        index=() if "time" in axis.columns or None in frame.index.names else tuple(frame.index.names),
        targets="".join(np.where(axis.wanted, "1", "0")) if is_array else "",
        trend=bool(parts.trend or parts.shifts or parts.shocks or parts.epochs),
        season=tuple(sorted(parts.seasons)),
        filled=tuple(named),
        sought=spec.sought,
        smooth=bool(spec.trend),
        length=len(axis.wanted),
        breaks=int(np.count_nonzero((np.diff(line.clock) > 1) | (np.diff(line.run) > 0))),
    )
    return Prepared(table, searched, variables, notes, observations, reading, signs=signs, hints=hints)


def _as_read(columns: Table, line: timeline.Timeline, lags: tuple[int, ...], spare: tuple[int, ...]) -> Table:
    """Return the lagged table that identifies the data. It holds nothing fitted, which would vary by processor."""
    held = {"(context)": line.level} if line.level.any() else {}
    context = Table(tuple(held), np.reshape([*held.values()], (len(held), len(line.level))), (True,) * len(held))
    return lagging.lagged(columns, line, lags, (*lags, *spare), context)


def _listed(option: Any) -> list[Any]:
    return [] if option is False else as_list(option)


def _given(spec: Spec, line: timeline.Timeline) -> Components:
    periods = sorted(set(map(float, _listed(spec.season))))
    if long := [period for period in periods if period > np.ptp(line.clock) + 1]:
        raise InputError(
            f"season={long[0]:g} is longer than the {np.ptp(line.clock) + 1} steps that the series span. "
            "Give the period in steps, or use trend=True.",
            "season",
            "trend",
        )
    return Components(
        "smooth" if spec.trend else "", {each: components.usual_harmonics(each, line) for each in periods}
    )
