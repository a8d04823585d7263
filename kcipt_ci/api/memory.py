"""How far back a search of series looks: the lags that it reports, and the older ones that it needs besides."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from kcipt_ci._utils.findings import Correction, Finding
from kcipt_ci._utils.validation import listing
from kcipt_ci.data import autoregression, components, lagging
from kcipt_ci.data.components import Components
from kcipt_ci.data.past import Past
from kcipt_ci.data.table import MOST_COLUMNS, Table
from kcipt_ci.data.timeline import Timeline
from kcipt_ci.effect.observations import Observations
from kcipt_ci.graph.nodes import Nodes, Pair, name_order
from kcipt_ci.search.skeleton.lagged import Hints

_PERSISTENT = 0.9  # the autocorrelation above which a few hundred rows behave like a random walk


def predictors(table: Table, line: Timeline, parts: Components, lags: Sequence[int]) -> set[tuple[int, int, int]]:
    """Return (source, target, lag) for the columns that stepwise regression picks to predict each.

    At the `lags`, those that are merely useful count too.
    """
    owners, series = components.as_numbers(table)
    if not len(series):
        return set()
    # Short runs keep the means that were drawn for them, without which every old lag would seem to matter.
    line = line if components.are_long(line.level) else replace(line, level=0 * line.level)
    past = Past(components.without(series, owners, line, parts), line, parts.seasons)
    fits = {b: fit for b in range(len(series)) if (fit := past.fit(b))}
    found = {b: fit.parents + [each for each in fit.useful if each[1] in lags] for b, fit in fits.items()}
    return {(owners[a], owners[b], lag) for b in found for a, lag in found[b]}


def longest_lag(table: Table, line: Timeline, parts: Components) -> int:
    longest = max((lag for *_, lag in predictors(table, line, parts, ())), default=1)
    return max(min(longest, MOST_COLUMNS // len(table.names) - 1), 1)


def unroll(
    data: Observations, lags: tuple[int, ...], variables: list[int], parts: Components | None
) -> tuple[Table, Nodes, Hints]:
    """Return the table with its lags, its nodes, and hints for the search. Without `parts`, no lag is added."""
    columns, nodes, line, nuisance = data.table, data.nodes, data.timeline, data.nuisance
    assert line is not None and nuisance is not None
    owner = {j: v for v in variables for j in nodes.members[v]}
    links = set() if parts is None else predictors(columns, line, parts, lags)
    links = {(owner[a], owner[b], lag) for a, b, lag in links if {a, b} <= owner.keys()}
    older = {lag for *_, lag in links}.difference(lags)
    persistent = {owner[j] for j in owner if _is_persistent(columns, j, line)}
    # A link between persistent series may be tested given the source one step earlier or later. If neither of those
    # lags is searched, the earlier one is added as a spare lag, which is only ever conditioned on.
    spare = tuple(k + 1 for k in lags if not {k - 1, k + 1} & {*lags} and len(persistent) > 1)
    every = sorted({*lags, *older})
    table = lagging.lagged(columns, line, lags, (*every, *(k for k in spare if k not in older)), nuisance)
    start, own = len(table.names) - len(nuisance.names), {k for each in data.baselines.values() for k in each}
    nodes = replace(
        nodes,
        max_lag=every[-1],
        skipped=frozenset(range(1, every[-1])).difference(every),
        older=frozenset(older),
        spare=spare,
        nuisance=tuple(start + k for k in range(len(nuisance.names)) if k not in own),
        baselines=tuple((j, start + k) for j, each in data.baselines.items() for k in each),
    )
    proposed = {v: sorted(nodes.at(a, lag) for a, b, lag in links if b == v) for v in variables}
    return table, nodes, Hints(_guesses(table, nodes, variables), persistent, proposed)


def named(nodes: Nodes, links: Iterable[Pair]) -> tuple[tuple[Hashable, Hashable, int], ...]:
    found = ((nodes.name(source), nodes.name(target), nodes.lag(source)) for target, source in links)
    return tuple(sorted(found, key=lambda link: (name_order(link[1]), name_order(link[0]), link[2])))


def notes(older: Sequence[tuple[Hashable, Hashable, int]]) -> Iterator[Finding]:
    if older:
        links = listing([f"{source} --> {target} (lag {lag})" for source, target, lag in older], quote=False)
        text = f"also conditioned on lags that were not asked for, and are not drawn: {links}"
        yield Finding("older lags", text, (name for link in older for name in link[:2]), correction=Correction(text))


def _is_persistent(table: Table, j: int, line: Timeline) -> bool:
    last = line.earlier(1)
    values = table.values[j]
    return (
        not table.categorical[j]
        and autoregression.correlation(values[last >= 0], values[last[last >= 0]]) > _PERSISTENT
    )


def _guesses(table: Table, nodes: Nodes, variables: list[int]) -> dict[int, list[int]]:
    """Guess lagged parents by linear regression. Only series that are a single numeric column take part."""
    simple = [v for v in variables if len(nodes.members[v]) == 1 and not table.categorical[nodes.members[v][0]]]
    listed = [nodes.at(variable, lag) for lag in (0, *nodes.reported) for variable in simple]
    found = autoregression.linear_parents(table.values[nodes.columns(*listed)], len(simple))
    return {variable: [listed[row] for row in rows] for variable, rows in zip(simple, found, strict=True)}
