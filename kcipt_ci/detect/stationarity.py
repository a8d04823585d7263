"""Find the components that would link unrelated series, one at a time, each in what the earlier ones leave."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.validation import listing
from kcipt_ci.data import components
from kcipt_ci.data.components import Components
from kcipt_ci.data.table import Table
from kcipt_ci.data.timeline import LEAST_ROWS_A_LEVEL, Timeline
from kcipt_ci.detect import drift, seasons
from kcipt_ci.detect.remainder import Remainder
from kcipt_ci.exceptions import Kind

_MOST_SEASONS, _MOST_SHIFTS = 4, 2
_SPOILT = 1.25  # a series keeps its components if taking them out multiplies what its past leaves unexplained by this


class Found(NamedTuple):
    """The `timeline` has a level for each run, if they differ."""

    timeline: Timeline
    parts: Components
    notes: list[Finding]


def find(
    table: Table, timeline: Timeline, given: Components, sought: Collection[str], periods: Collection[float]
) -> Found:
    """Add to the `given` components, for the options that are `sought`. `periods` are those of the calendar.

    A component is taken out of every series, wherever it was found. Taking it out of an effect and not of its cause
    would change the link between them (Frisch and Waugh 1933).
    """
    (owners, series), notes = components.as_numbers(table), dict[Hashable, Finding]()
    trending: set[Hashable] = set()
    first = left = Remainder(series, owners, timeline, given)

    def names(numbers: Collection[int]) -> list[Hashable]:
        return [table.names[j] for j in np.unique(owners[list(numbers)])]

    def note(kind: Kind, what: str, shown: Collection[int], key: Hashable = None) -> None:
        text = f"removed {what}, found in {listing(names(shown))}"
        notes[kind, key] = Finding(kind, text, names(shown), correction=Correction(text))

    while left.series:
        parts, level = left.parts, pd.factorize(timeline.run * len(timeline.run) + timeline.level)[0]
        may_differ = timeline.level.max() < level.max() < len(level) / LEAST_ROWS_A_LEVEL
        if "context" in sought and may_differ and (shown := drift.levels(left)):
            timeline = replace(timeline, level=level)
            note("unit levels", "the level of each run", shown)
        elif "season" in sought and len(parts.seasons) < _MOST_SEASONS and (cycle := seasons.find(left, periods)):
            period, count, shown = cycle
            parts = replace(parts, seasons={**parts.seasons, period: count})
            after = Remainder(series, owners, timeline, parts)
            if len(list(_spoilt(left, after))) > len(series) / 2:
                sought = set(sought) - {"season"}  # the cycle is the dynamics' own, as in a map with chaotic bands
                continue
            note("season", f"a season of {period:.5g} steps ({count} harmonic{'s' * (count > 1)})", shown, period)
            left = after
            continue
        elif (
            "trend" in sought and not parts.shocks and len(parts.shifts) < _MOST_SHIFTS and (more := drift.trend(left))
        ):
            if more[0].trend != parts.trend:
                trending.update(names(more[1]))
                note("trend", f"a {more[0].trend} trend", more[1])
            else:
                at = more[0].shifts[-1] - timeline.clock.min()
                note("level shift", f"a level shift {at} steps after the start", more[1], at)
            parts = more[0]
        elif "trend" in sought and not parts.shocks and (shown := drift.shocks(left)):
            parts = replace(parts, shocks=True)
            note("common shocks", "the runs' mean at each step", shown)
        else:
            break
        left = Remainder(series, owners, timeline, parts)
    parts = left.parts
    if given.seasons and "season" not in sought and (cycle := seasons.find(left, periods)):
        text = (
            f"A cycle of {cycle[0]:.5g} steps remains in {listing(names(cycle[2]), 30)}, and can link series that are "
            "unrelated. Add that period to season=, or leave season= out for every period to be found."
        )
        notes["season"] = Finding("season remains", text, names(cycle[2]), ["season"])
    if (lone := notes.get(("trend", None))) and len(trending) == 1:
        # One trend links nothing, and subtracting it would hide a curved effect of that series' level.
        parts, text = replace(parts, trend="", epochs=True), f"held the time fixed, for a trend in {listing(trending)}"
        notes["trend", None] = Finding("trend", text, lone.columns, correction=Correction(text))
    showing = {name for each in notes.values() for name in each.columns}
    showing.update(name for j, name in enumerate(table.names) if components.is_coarse(table, j))
    if parts != given and (spared := [k for k in _spoilt(first, left) if showing.isdisjoint(names([k]))]):
        parts, text = replace(parts, spared=set(owners[spared])), f"left {listing(names(spared))} as they came"
        notes["spared"] = Finding("trend", text, names(spared), correction=Correction(f"{text}, since they have none"))
    return Found(timeline, parts, list(notes.values()))


def _spoilt(before: Remainder, after: Remainder) -> Iterator[int]:
    """Yield the series that their past all but determines, as in a chaotic map, until a component is fitted to them."""
    for number in range(len(before.values)):
        if after.unexplained(number) > _SPOILT * before.unexplained(number):
            yield number


def fixed_by_level(table: Table, timeline: Timeline, blank: Collection[int], label: str) -> Iterator[Finding]:
    """Find the columns, besides the `blank` ones, that have one value at each level, which `label` names."""
    if names := _fixed(table, timeline, blank):
        yield Finding(
            "fixed by level",
            f"Constant within each {label}: {listing(names, 30)}. The effects of such a column cannot be told from "
            "the levels that are removed, so it gets no edges even if it is a cause. Leave it out, or study it in a "
            "table with one row per level.",
            names,
            ["drop", "context"],
            Correction(f"left {listing(names)} out of the search, as constant within each level", untested=True),
        )


def fixed_by_time(table: Table, timeline: Timeline, blank: Collection[int]) -> Iterator[Finding]:
    """Find the columns, besides the `blank` ones, of which removing the trend and the season has left nothing."""
    if names := _fixed(table, timeline, blank):
        yield Finding(
            "fixed by time",
            f"Nothing but a trend or a season: {listing(names, 30)}. The effects of such a column cannot be told from "
            "those of time, so it gets no edges even if it is a cause. Leave it out.",
            names,
            ["drop"],
            Correction(f"left {listing(names)} out of the search, as nothing but a trend or a season", untested=True),
        )


def few_changes(table: Table, timeline: Timeline, blank: Collection[int]) -> Iterator[Finding]:
    """Find the switches that are seldom thrown. Given its own past, k changes give a test a z-score of at most √k."""
    counts, few = timeline.changes(table.values), drift.FEW_CHANGES
    if names := [table.names[j] for j in np.flatnonzero((counts > 0) & (counts <= few)) if j not in blank]:
        text = (
            f"Changing at most {few} times: {listing(names, 30)}. Tests can tell little from so few changes. A link of "
            "such a column may be at another lag, or stem from a drift, and its absence is no sign of no effect."
        )
        yield Finding("few changes", text, names)


def _fixed(table: Table, timeline: Timeline, blank: Collection[int]) -> list[Hashable]:
    by_level = pd.DataFrame(table.values.T).groupby(timeline.level)
    return [table.names[j] for j in np.flatnonzero(~(by_level.max() > by_level.min()).any()) if j not in blank]
