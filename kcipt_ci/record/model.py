"""A record's graph, with the knowledge and the unsure edges that bear on an effect."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from itertools import combinations
from typing import Any

import pandas as pd

from kcipt_ci.effect.model import Model
from kcipt_ci.graph import edges as edge_table
from kcipt_ci.graph.edges import direction
from kcipt_ci.graph.labels import probability
from kcipt_ci.record import doubts
from kcipt_ci.record.reading import Reading
from kcipt_ci.record.record import Record
from kcipt_ci.search.log import shows_independence
from kcipt_ci.search.orient.colliders import majority

_SURE = 0.9  # the probability below which an arrow is unsure


def build(record: Record) -> Model:
    """Return the model from which effects are identified."""
    known, drawn = record.knowledge, record.evidence
    order = [(a, b) for first, later in combinations(known.tiers, 2) for a in first for b in later]
    order += [(source, target) for source, target, lag in known.required if not lag]
    rows = dict(zip(edge_table.rows(drawn), drawn.to_dict("records"), strict=True))
    chances: dict[tuple[Hashable, Hashable], float] = {}
    for (source, target, _, lag), row in rows.items():
        if not lag and pd.notna(chance := row.get(edge_table.PROBABILITY)):
            chances |= {(source, target): chance, (target, source): edge_table.reverse_probability(row)}
    # An edge that the user has directed has no basis. Nor has any in the first files, which hold no evidence.
    found = [
        edge
        for edge, row in rows.items()
        if not (edge[3] or direction(row).is_open or row["basis"] in ("knowledge", "time"))
        and (row["basis"] or record.provenance is None)
    ]
    # PC states no probability, and on measured tables it reverses too many arrows for an effect to rely on any.
    unrated = [edge for edge in found if edge[:2] not in chances and rows[edge]["basis"] != "intervention"]
    likely = [edge for edge in found if _why_unsure(rows[edge])] + unrated * (not record.search.gives_pag)
    older = [(source, target, "-->", lag) for source, target, lag in record.older]
    return Model(
        record.names,
        [*rows, *older],
        record.lags,
        record.search.gives_pag,
        not record.search.weighs_hidden_causes,
        _passes(record.tests, record.alpha),
        has_same_time_links=not record.lags or record.same_time,
        order=order,
        exogenous=known.exogenous,
        chances=chances,
        likely=likely,
        found=found,
        instruments=_instruments(record.reading),
        unsure={edge: why for edge, row in rows.items() if (why := _why_unsure(row))},
    )


def _instruments(reading: Reading) -> list[tuple[Hashable, Hashable]]:
    """Pair the context with each target of an experiment, unless two of its levels may be batches that differ."""
    acted = [targets for _, targets in reading.interventions or () if targets]
    levels = sum(len(column.levels) for column in reading.columns if column.name == reading.context)
    return [(reading.context, target) for targets in acted for target in targets] * (levels <= len(acted) + 1)


def _passes(tests: pd.DataFrame, alpha: float) -> Callable[[Hashable, Hashable, Hashable], bool]:
    """Return a function that says whether the tests show a triple to be no collider, by the search's majority rule."""
    sets = defaultdict(list)
    for x, y, given, pvalue, flag in tests[["x", "y", "given", "pvalue", "flag"]].itertuples(index=False):
        if shows_independence(pvalue, flag, alpha):
            sets[frozenset((x, y))].append(given)
    return lambda a, b, c: majority(sets[frozenset((a, c))], b) is True


def _why_unsure(row: Mapping[Any, Any]) -> str:
    """Return why an edge is unsure: its probability, a weakness or a doubt.

    An arrow whose basis is knowledge or time gets none: if the direction is known, a false edge does not make an
    adjustment set invalid.
    """
    (way, chance, is_open), warned = direction(row), str(row.get("doubt") or "")
    if is_open:
        return warned
    if row["basis"] in ("knowledge", "time"):
        return ""
    unsure = f"probability {probability(chance)}" if way and chance < _SURE else ""
    return ", ".join(filter(None, [unsure, *doubts.weaknesses(row), warned]))
