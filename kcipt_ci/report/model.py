"""A result's graph, with the knowledge and the doubts that bear on an effect."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from itertools import combinations
from typing import Any

import pandas as pd

from kcipt_ci._utils.validation import as_list
from kcipt_ci.effect.model import Model
from kcipt_ci.graph import edges as edge_table
from kcipt_ci.graph.labels import probability
from kcipt_ci.graph.nodes import ROW_NUMBER
from kcipt_ci.report import document, style
from kcipt_ci.report.about import About
from kcipt_ci.search.algorithms import ALGORITHMS
from kcipt_ci.search.log import shows_independence
from kcipt_ci.search.orient.colliders import majority

_SURE = 0.9  # the probability below which an arrow is doubtful


def build(about: About, drawn: pd.DataFrame, tests: pd.DataFrame, alpha: float) -> Model:
    """Return the model from which effects are identified. `drawn` is the table of edges with their evidence."""
    arguments, named = document.arguments(about), document.namer(about.names)
    order = [(a, b) for first, later in combinations(document.tiers(about), 2) for a in first for b in later]
    links = (link for link in arguments.get("required", ()) if link[2:] == [0] or not about.lags)
    order += [(named(source), named(target)) for source, target, *_ in links]
    context = [arguments[key] for key in arguments.keys() & {"context"} if not about.lags]
    exogenous = [*map(named, as_list(arguments.get("exogenous")) + context), ROW_NUMBER]
    rows = dict(zip(edge_table.rows(drawn), drawn.to_dict("records"), strict=True))
    chances: dict[tuple[Hashable, Hashable], float] = {}
    for (source, target, _, lag), row in rows.items():
        if not lag and pd.notna(chance := row.get(edge_table.PROBABILITY)):
            chances |= {(source, target): chance, (target, source): edge_table.reverse_probability(row)}
    return Model(
        about.names,
        list(rows),
        about.lags,
        about.is_pag,
        not about.withholds_marks,
        _passes(tests, alpha),
        has_same_time_links=not about.lags or _seeks_same_time_links(about) or not drawn["lag"].all(),
        order=order,
        exogenous=exogenous,
        chances=chances,
        doubts={edge: doubt for edge, row in rows.items() if (doubt := _doubt(row))},
    )


def _seeks_same_time_links(about: About) -> bool:
    arguments = document.arguments(about)
    return 0 in arguments.get("lags", ()) or bool(arguments.get("same_time", ALGORITHMS[about.algorithm].same_time))


def _passes(tests: pd.DataFrame, alpha: float) -> Callable[[Hashable, Hashable, Hashable], bool]:
    """Return a function that says whether the tests show a triple to be no collider, by the search's majority rule."""
    sets = defaultdict(list)
    for x, y, given, pvalue, flag in tests[["x", "y", "given", "pvalue", "flag"]].itertuples(index=False):
        if shows_independence(pvalue, flag, alpha):
            sets[frozenset((x, y))].append(given)
    return lambda a, b, c: majority(sets[frozenset((a, c))], b) is True


def _doubt(row: Mapping[Any, Any]) -> str:
    """Return the reasons to doubt an edge, as text.

    An arrow whose basis is knowledge or time gets none: if the direction is known, a false edge does not make an
    adjustment set invalid.
    """
    way, chance, is_open = edge_table.direction(row)
    if is_open:
        return str(row.get("doubt") or "")
    if row["basis"] in ("knowledge", "time"):
        return ""
    reasons = [row["doubt"] if text == style.WARNED else text for text in style.doubts(row)]
    return ", ".join([f"probability {probability(chance)}"] * bool(way and chance < _SURE) + reasons)
