"""From a user's table, whose rows have no order, to the table that the tests see and the nodes of its search."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import as_list, listing, position
from kcipt_ci.api.columns import describe
from kcipt_ci.api.levels import Signs, higher_levels, level_names
from kcipt_ci.api.mending import mend
from kcipt_ci.api.spec import Spec
from kcipt_ci.data import canonical, clusters, overlap
from kcipt_ci.data.encoding import as_frame
from kcipt_ci.data.table import Table
from kcipt_ci.detect import matrices, outcomes
from kcipt_ci.effect.observations import Observations
from kcipt_ci.graph.experiments import Experiments
from kcipt_ci.graph.nodes import ROW_NUMBER, Nodes
from kcipt_ci.record.plain import plain
from kcipt_ci.record.reading import Reading
from kcipt_ci.search.skeleton.lagged import NO_HINTS, Hints


@dataclass(frozen=True)
class Prepared:
    """A table or a time series as the search needs it.

    Attributes
    ----------
    table
        Every node's columns, and the nuisance columns.
    variables
        The variables among which edges are sought: those that have values to test.
    observations
        The data from which effects are estimated.
    reading
        How the table was read.
    context
        The name of the node that nothing causes.
    signs
        The higher level of each category that has two.
    """

    table: Table
    nodes: Nodes
    variables: list[int]
    notes: list[Finding]
    observations: Observations
    reading: Reading
    context: Hashable | None = None
    experiments: Experiments | None = None
    signs: Signs = field(default_factory=dict)
    hints: Hints = NO_HINTS


def prepare(data: Any, spec: Spec) -> Prepared:
    frame, context, interventions = as_frame(data), spec.context_column, spec.interventions
    outcomes.admit(matrices.find(frame))
    if spec.search.context_is_variable and context is None:
        frame, context = frame.copy(), ROW_NUMBER
        frame.insert(frame.shape[1], context, np.arange(len(frame)))
    every = tuple(frame.columns)
    categorical = [every[position(every, name, "categorical")] for name in as_list(spec.categorical)]
    context = None if context is None else every[position(every, context, "context")]
    frame, codes = clusters.split_off(frame, spec.cluster)
    exempt = None if context is None else position(tuple(frame.columns), context, "context")
    marked = [name for name in categorical if name in frame.columns] + [context] * (interventions is not None)
    labels, (frame, table, rows, notes) = frame.index, mend(frame, marked, spec, codes, exempt)
    if not spec.test.serial:  # sort after screening, since some of its checks need the rows in their original order
        table, order = canonical.sort(table)
        frame, rows = frame.iloc[order], rows[order]

    signs, levels = higher_levels(frame, table), level_names(frame, table)
    nodes = Nodes.from_table(table, spec.groups, 0)
    variables = nodes.testable(outcomes.untested(notes, table))
    observations = Observations(table, nodes, levels, spec.test.rng, origin=rows, labels=labels)
    cluster = None if spec.cluster is None else every[position(every, spec.cluster, "cluster")]
    read = partial(reading_of, spec, frame, observations, cluster=cluster, context=context)
    if context is None or spec.search.context_is_variable:
        return Prepared(table, nodes, variables, notes, observations, read(table), context, signs=signs)
    held = nodes.find(context, "context")
    contrasts = {} if interventions is None else _contrasts(frame[context], interventions, nodes, held)
    columns: dict[Hashable, Array] = {name: values for name, (values, _) in contrasts.items()}
    matched = {}
    for name, (values, targets) in contrasts.items():
        for target in sorted(targets):
            if (closest := overlap.matched(table, nodes.columns(target), values)) is not None:
                matched[name, target] = (*name, nodes.name(target))
                columns[matched[name, target]] = closest
    if contrasts:
        observations = replace(observations, intervened=_intervened(frame[context], interventions))
        table, nodes = _with_contrasts(table, nodes, columns)
        variables = [variable for variable in variables if variable != held]
        # The context may well be a function of an experiment's target. That hides no edge, since the context's edges
        # are not tested, so the warning is dropped.
        notes = [note for note in notes if (note.kind, *note.columns[:1]) != ("function", context)]
    node = nodes.names.index
    experiments = Experiments(
        held,
        {node(name): targets for name, (_, targets) in contrasts.items()},
        {(node(name), target): node(label) for (name, target), label in matched.items()},
    )
    acted = None if interventions is None else tuple((key, tuple(as_list(each))) for key, each in interventions.items())
    reading = read(table, interventions=acted)
    return Prepared(table, nodes, variables, notes, observations, reading, context, experiments, signs)


def reading_of(spec: Spec, frame: pd.DataFrame, data: Observations, hashed: Table, **particular: Any) -> Reading:
    """Describe how the `frame` became the `data`. The `hashed` table has the rows that the tests see."""
    names = data.table.names
    return Reading(
        columns=describe(frame, data.table, data.levels),
        groups=tuple((name, tuple(names[j] for j in data.columns(name))) for name in spec.groups or ()),
        as_is=spec.taken_as_is,
        serial=bool(spec.test.serial),
        seed=spec.test.rng,
        rows=hashed.values.shape[1],
        table_hash=_table_hash(hashed),
        **particular,
    )


def _table_hash(table: Table) -> str:
    """Hash the columns' names, their values and the clusters. The columns' order does not matter."""
    columns = [
        digest(ascii(plain(name)).encode(), values) for name, values in zip(table.names, table.values, strict=True)
    ]
    clusters = [] if table.clusters is None else [table.clusters.astype(np.int64)]
    return digest(*sorted(columns), *clusters).hex()


def _contrasts(
    conditions: pd.Series, interventions: Any, nodes: Nodes, context: int
) -> dict[tuple[Hashable, Hashable], tuple[Array, frozenset[int]]]:
    """Return a contrast column for each experiment, and the variables that were acted on in either of its two groups.

    The column is 1 in the experiment's rows, 0 in the baseline's, and NaN elsewhere. The baseline is the observational
    rows or, if there are none, the condition with the fewest targets.
    """
    if not isinstance(interventions, Mapping):
        raise TypeError(f"interventions must map levels of the context to lists of targets; got {interventions!r}.")
    if conditions.isna().any():
        raise ValueError(
            f"context: column {conditions.name!r} has missing cells. Say which condition each row is from."
        )
    targets: dict[Hashable, frozenset[int]] = dict.fromkeys(conditions.drop_duplicates().tolist(), frozenset())
    for level, names in interventions.items():
        if level not in targets:
            raise ValueError(
                f"interventions: column {conditions.name!r} has no level {level!r}. "
                f"Its levels are {listing(targets, 50)}."
            )
        if unknown := [name for name in as_list(names) if name not in nodes.names or name == nodes.name(context)]:
            valid = listing((name for name in nodes.in_table_order() if name != nodes.name(context)), 50)
            raise ValueError(f"interventions: {unknown[0]!r} cannot be a target. The variables are {valid}.")
        targets[level] = frozenset(map(nodes.names.index, as_list(names)))
    fewest = min(targets.values(), key=len)
    baseline = conditions.isin([level for level in targets if targets[level] == fewest]).to_numpy()
    return {
        (conditions.name, level): (np.where(conditions == level, 1, np.where(baseline, 0, np.nan)), moved | fewest)
        for level, moved in targets.items()
        if moved != fewest
    }


def _intervened(conditions: pd.Series, interventions: Any) -> dict[Hashable, Array]:
    """Return, for each target, the rows in which it was acted on. A target that every condition acts on is left out."""
    levels = defaultdict(list)
    for level, names in interventions.items():
        for name in as_list(names):
            levels[name].append(level)
    return {name: rows for name in levels if not (rows := conditions.isin(levels[name]).to_numpy()).all()}


def _with_contrasts(table: Table, nodes: Nodes, contrasts: dict[Hashable, Array]) -> tuple[Table, Nodes]:
    width, count = len(table.names), len(contrasts)
    return replace(
        table,
        names=(*table.names, *contrasts),
        values=np.vstack([table.values, *contrasts.values()]),
        categorical=table.categorical + (True,) * count,
    ), replace(
        nodes,
        names=(*nodes.names, *contrasts),
        members=(*nodes.members, *((width + j,) for j in range(count))),
        width=width + count,
    )
