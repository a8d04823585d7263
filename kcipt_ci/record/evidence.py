"""A search's outcome as tables of names."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from functools import cache, partial
from operator import attrgetter
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from kcipt_ci.graph import edges
from kcipt_ci.graph.edges import HIDDEN, PROBABILITY
from kcipt_ci.graph.marks import ARROW, MarkedGraph, Weighed
from kcipt_ci.graph.nodes import Nodes, Pair, name_order, pair
from kcipt_ci.record import doubts
from kcipt_ci.search import fdr
from kcipt_ci.search.problem import Outcome
from kcipt_ci.search.runner import Test

_RESULT = ["pvalue", "statistic", "distortion", "n_samples", "flag", "shortcut_rows", "regression", "inflation"]
_FLOATS = ("pvalue", "statistic", "distortion", "frequency", "direction_frequency", "strength", "qvalue", PROBABILITY)
RESTORED = "restored_pvalue"
LEVELS = ["source_level", "target_level"]
PARTNERS = "collider_with"
DOUBT = "doubt"


class Size(NamedTuple):
    """A link's strength and sign given a set, and the rows that are complete for them.

    `levels` has, for each end that is a category of two levels, the level that the sign refers to.
    """

    strength: float
    sign: int
    levels: Mapping[int, str]
    rows: int


Sizes = Mapping[Test, Size]  # empty if the time ran out
_UNMEASURED = Size(math.nan, 0, {}, 0)


class Tables(TypedDict):
    edges: pd.DataFrame
    evidence: pd.DataFrame
    directions: pd.DataFrame
    tests: pd.DataFrame
    separations: pd.DataFrame
    scores: pd.DataFrame
    frequencies: pd.DataFrame


def tables(outcome: Outcome, samples: list[Outcome], sizes: Sizes, weighs_hidden: bool = False) -> Tables:
    """Return the tables of a `Record`, from the search of the whole table and those of its subsamples.

    The evidence has a column for the probability of a hidden cause only if `weighs_hidden`.
    """
    evidence = _evidence(outcome, samples, sizes).drop(columns=[] if weighs_hidden else [HIDDEN])
    separating = [
        max(((link, given) for given in sorted(sets)), key=lambda test: outcome.results[test].pvalue)
        for link, sets in outcome.skeleton.separators.items()
    ]
    return {
        "edges": evidence[[*edges.COLUMNS, "pvalue", *["frequency"] * bool(samples)]].copy(),
        "evidence": evidence,
        "directions": _directions(outcome.graph),
        "tests": _tests(outcome, outcome.results),
        "separations": _tests(outcome, separating).drop(columns="shortcut_rows"),  # a shortcut never separates
        "scores": _scores(outcome, separating),
        "frequencies": _frequencies(outcome.graph, samples),
    }


def look_up(shown: pd.DataFrame, evidence: pd.DataFrame) -> pd.DataFrame:
    """Return the `shown` edges, which a user may have sorted, filtered or edited, each with its own evidence.

    An edge that the search did not find has none. One whose marks were changed loses the evidence for its marks. One
    that is written the other way round gets the probability of that direction.
    """
    found = list(edges.rows(evidence))
    row_of = {edges.key(edge): row for row, edge in enumerate(found)}
    pairs = [(edge, row_of.get(edges.key(edge), -1)) for edge in edges.rows(shown)]
    own = evidence.reset_index(drop=True).reindex([row for _, row in pairs]).reset_index(drop=True)
    changed = [row < 0 or edges.marks(edge) != edges.marks(found[row]) for edge, row in pairs]
    turned = [row >= 0 and edge[:2] != found[row][:2] for edge, row in pairs]
    for column, blank in (("basis", ""), ("direction_frequency", np.nan)):
        if column in own and any(changed):
            own[column] = own[column].mask(changed, blank)
    if len(own) and DOUBT in own:
        own[DOUBT] = own[DOUBT].fillna("")
    if PARTNERS in own:
        cells = [
            () if lost or not isinstance(cell, tuple) else cell
            for cell, lost in zip(own[PARTNERS], changed, strict=True)
        ]
        own[PARTNERS] = pd.Series(cells, dtype=object)
    if PROBABILITY in own and any(turned):
        reverse = pd.Series(map(edges.reverse_probability, own.to_dict("records")), dtype=float)
        own[PROBABILITY] = own[PROBABILITY].mask(turned, reverse)
    if len(own) and set(LEVELS) <= set(own):
        first, second = (own[column].fillna("") for column in LEVELS)
        own[LEVELS[0]], own[LEVELS[1]] = first.mask(turned, second), second.mask(turned, first)
    for column, values in shown.reset_index(drop=True).items():
        own[column] = values
    return own.set_axis(shown.index)


def partners_of(row: Mapping[Any, Any]) -> tuple[Any, ...]:
    """Return an arrow's partners: for a → b, each c of a collider a → b ← c.

    There are none in a file of an earlier release, or for an edge that the user added.
    """
    return cell if isinstance(cell := row.get(PARTNERS), tuple) else ()


def partner_texts(row: Mapping[Any, Any], lagged: bool) -> list[str]:
    """Name the partners of a row of the evidence."""
    return [
        f"{name}" + f" (lag {lag})" * bool(lag)
        for name, lag in (each if lagged else (each, 0) for each in partners_of(row))
    ]


def _partners(graph: MarkedGraph) -> dict[Pair, tuple[Hashable, ...]]:
    """For an arrow a → b by collider, return each c of a collider a → b ← c. Its lag is counted as the arrow's is."""
    nodes, found = graph.nodes, defaultdict(set)
    for first, b, last in graph.colliders:
        for a, c in ((first, last), (last, first)):
            link = pair(*nodes.latest(a, b))
            if graph.basis(link) == "collider" and graph.mark(b, a) is ARROW:
                found[link].add((nodes.name(c), nodes.lag(c) - nodes.lag(min(a, b))))
    ordered = {link: sorted(ends, key=lambda end: (name_order(end[0]), end[1])) for link, ends in found.items()}
    return {link: tuple(end if nodes.max_lag else end[0] for end in ends) for link, ends in ordered.items()}


def _as_written(graph: MarkedGraph, link: Pair, whole: MarkedGraph | None = None) -> tuple[int, int]:
    """Return the link's nodes as source and target. If its marks are equal, the source is the likelier cause.

    For a subsample's graph, the likelier cause is taken from the graph of the `whole` table, so that the same edge is
    written the same way in every subsample.
    """
    a, b = graph.nodes.in_reading_order(link)
    if not graph.nodes.lag(a) and (whole or graph).chance(a, b) < (whole or graph).chance(b, a):
        a, b = b, a
    return (b, a) if graph.kind(a, b) is None else (a, b)


def _edge(
    graph: MarkedGraph, link: Pair, whole: MarkedGraph | None = None
) -> tuple[Hashable, Hashable, str | None, int]:
    nodes, (a, b) = graph.nodes, _as_written(graph, link, whole)
    return nodes.name(a), nodes.name(b), graph.kind(a, b), nodes.lag(a)


def _ends(nodes: Nodes, link: Pair) -> tuple[Hashable, Hashable, int]:
    a, b = nodes.in_reading_order(link)
    return nodes.name(a), nodes.name(b), nodes.lag(a)


def _frame(rows: list[tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
    """Return the rows as a table, sorted by the first four columns, which identify a row."""
    order = cache(name_order)
    rows.sort(key=lambda row: (*order(row[0]), *order(row[1]), *order(row[2]), *order(row[3])))
    kinds: dict[str, type] = dict.fromkeys(("lag", "n_samples", "shortcut_rows", "sign"), int)
    kinds |= dict.fromkeys((*_FLOATS, "inflation", RESTORED, HIDDEN), float)
    return edges.frame(rows, columns).astype({name: kinds[name] for name in columns if name in kinds})


def _evidence(outcome: Outcome, samples: list[Outcome], sizes: Sizes) -> pd.DataFrame:
    graph, qvalues, rows = outcome.graph, fdr.qvalues(outcome), []
    partners, doubted = _partners(graph), doubts.by_kind(outcome)
    for link in graph.links:
        edge, ends = _edge(graph, link), _as_written(graph, link)
        size = sizes[link, outcome.others[link]] if sizes else _UNMEASURED
        result = outcome.results[outcome.weakest[link]] if link in outcome.weakest else None
        pvalue, count = (result.pvalue, result.n_samples) if result else (np.nan, size.rows)
        row = [*edge, pvalue, graph.basis(link), size.strength, size.sign, qvalues.get(link, np.nan), count]
        if samples:
            seen = [_edge(sample.graph, link, graph) for sample in samples if link in sample.graph.links]
            row += [len(seen) / len(samples), seen.count(edge) / len(samples)]
        row += [*(size.levels.get(end, "") for end in ends), graph.chance(*ends)]
        row += [graph.hidden_chances.get(link, np.nan), partners.get(link, ())]
        row += [outcome.results[outcome.restoring[link]].pvalue if link in outcome.restoring else np.nan]
        rows.append((*row, ", ".join(doubt for doubt, links in doubted.items() if link in links)))
    shares = ["frequency", "direction_frequency"] * bool(samples)
    figures = ["pvalue", "basis", "strength", "sign", "qvalue", "n_samples"]
    return _frame(rows, [*edges.COLUMNS, *figures, *shares, *LEVELS, PROBABILITY, HIDDEN, PARTNERS, RESTORED, DOUBT])


def _directions(graph: MarkedGraph) -> pd.DataFrame:
    written = ((link, _as_written(graph, link)) for link in graph.links if link in graph.weighed)
    return directions_of([(*_edge(graph, link), *graph.weighed[ends]) for link, ends in written])


def directions_of(rows: list[tuple[Any, ...]]) -> pd.DataFrame:
    kinds = {name: float for name in Weighed._fields if name != "confirmed_by"}
    return _frame(rows, [*edges.COLUMNS, *Weighed._fields]).astype(kinds)


def _scores(outcome: Outcome, separating: list[Test]) -> pd.DataFrame:
    """Each candidate's p-value is that of its edge or of its separation."""
    graph, nodes = outcome.graph, outcome.graph.nodes
    chosen = {link: (link, given) for link, given in separating if link in outcome.candidates} | outcome.weakest
    rows = []
    for link in chosen.keys() | graph.links:
        source, target, *_, lag = _edge(graph, link) if link in graph.links else _ends(nodes, link)
        pvalue = outcome.results[chosen[link]].pvalue if link in chosen else np.nan
        rows.append((source, target, lag, pvalue, abs(math.log10(pvalue)), link in graph.links))
    table = _frame(rows, ["source", "target", "lag", "pvalue", "score", "kept"]).astype({"score": float, "kept": bool})
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _frequencies(whole: MarkedGraph, samples: list[Outcome]) -> pd.DataFrame:
    counts = Counter(_edge(sample.graph, link, whole) for sample in samples for link in sample.graph.links)
    return _frame([(*edge, count / len(samples)) for edge, count in counts.items()], [*edges.COLUMNS, "frequency"])


def _tests(outcome: Outcome, chosen: Iterable[Test]) -> pd.DataFrame:
    nodes, figures = outcome.graph.nodes, attrgetter(*_RESULT)
    ends, labels = cache(partial(_ends, nodes)), cache(nodes.labels)
    rows = [(*ends(test[0]), labels(test[1]), *figures(outcome.results[test])) for test in chosen]
    return _frame(rows, ["x", "y", "lag", "given", *_RESULT])
