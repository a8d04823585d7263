"""A search's outcome as tables of names."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci.citest.strength import Strength
from kcipt_ci.graph.adjustment import Passes
from kcipt_ci.graph.marks import MarkedGraph
from kcipt_ci.graph.nodes import Nodes, Pair, name_order
from kcipt_ci.search import fdr
from kcipt_ci.search.log import Test
from kcipt_ci.search.orient.colliders import MAJORITY
from kcipt_ci.search.problem import Outcome

_EDGE = ["source", "target", "kind", "lag"]
_RESULT = ["pvalue", "statistic", "distortion", "n_samples", "flag", "shortcut_rows"]
_FLOATS = ("pvalue", "statistic", "distortion", "frequency", "direction_frequency", "strength", "qvalue")

Sizes = Mapping[Test, tuple[Strength, int]]  # a link's strength given a set, and the complete rows


def tables(outcome: Outcome, samples: list[Outcome], sizes: Sizes) -> dict[str, pd.DataFrame]:
    """Return the tables of a `Discovery`, from the search of the whole table and those of its subsamples."""
    evidence = _evidence(outcome, samples, sizes)
    separating = [
        max(((link, given) for given in sorted(sets)), key=lambda test: outcome.results[test].pvalue)
        for link, sets in outcome.skeleton.separators.items()
    ]
    return {
        "edges": evidence[[*_EDGE, "pvalue", *["frequency"] * bool(samples)]].copy(),
        "evidence": evidence,
        "tests": _tests(outcome, outcome.results),
        "separations": _tests(outcome, separating).drop(columns="shortcut_rows"),  # a shortcut never separates
        "scores": _scores(outcome, separating),
        "frequencies": _frequencies(samples),
    }


def passes(tests: pd.DataFrame, alpha: float) -> Passes:
    """Return a function that says whether a clear majority of the sets that separate a and c hold b, as in a search."""
    sets = defaultdict(list)
    separating = tests[(tests["pvalue"] > alpha) & (tests["flag"] != "determined")]
    for x, y, given in zip(separating["x"], separating["y"], separating["given"], strict=True):
        sets[frozenset((x, y))].append(given)
    return lambda a, b, c: (
        sum(b in given for given in sets[frozenset((a, c))]) > MAJORITY * len(sets[frozenset((a, c))])
    )


def _edge(graph: MarkedGraph, link: Pair) -> tuple[Hashable, Hashable, str | None, int]:
    nodes = graph.nodes
    a, b = nodes.in_reading_order(link)
    if graph.kind(a, b) is None:
        a, b = b, a
    return nodes.name(a), nodes.name(b), graph.kind(a, b), nodes.lag(a)


def _ends(nodes: Nodes, link: Pair) -> tuple[Hashable, Hashable, int]:
    a, b = nodes.in_reading_order(link)
    return nodes.name(a), nodes.name(b), nodes.lag(a)


def _frame(rows: list[tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
    """The first four columns identify a row."""
    order = cache(name_order)
    rows.sort(key=lambda row: (*order(row[0]), *order(row[1]), *order(row[2]), *order(row[3])))
    kinds = dict.fromkeys(("lag", "n_samples", "shortcut_rows", "sign"), int) | dict.fromkeys(_FLOATS, float)
    return pd.DataFrame(rows, columns=columns).astype({name: kinds[name] for name in columns if name in kinds})


def _evidence(outcome: Outcome, samples: list[Outcome], sizes: Sizes) -> pd.DataFrame:
    graph, qvalues, rows = outcome.graph, fdr.qvalues(outcome), []
    for link in graph.links:
        edge, (size, complete) = _edge(graph, link), sizes[link, outcome.others[link]]
        result = outcome.results[outcome.deciding[link]] if link in outcome.deciding else None
        pvalue, count = (result.pvalue, result.n_samples) if result else (np.nan, complete)
        row = [*edge, pvalue, graph.basis(link), *size, qvalues.get(link, np.nan), count]
        if samples:
            seen = [_edge(sample.graph, link) for sample in samples if link in sample.graph.links]
            row += [len(seen) / len(samples), seen.count(edge) / len(samples)]
        rows.append(tuple(row))
    shares = ["frequency", "direction_frequency"] * bool(samples)
    return _frame(rows, [*_EDGE, "pvalue", "basis", "strength", "sign", "qvalue", "n_samples", *shares])


def _scores(outcome: Outcome, separating: list[Test]) -> pd.DataFrame:
    """Each candidate's p-value is that of its edge or of its separation, so every kept link ranks above the rest."""
    graph, nodes = outcome.graph, outcome.graph.nodes
    chosen = {link: (link, given) for link, given in separating if link in outcome.candidates} | outcome.deciding
    rows = []
    for link in chosen.keys() | graph.links:
        source, target, *_, lag = _edge(graph, link) if link in graph.links else _ends(nodes, link)
        pvalue = outcome.results[chosen[link]].pvalue if link in chosen else np.nan
        rows.append((source, target, lag, pvalue, abs(math.log10(pvalue)), link in graph.links))
    table = _frame(rows, ["source", "target", "lag", "pvalue", "score", "kept"]).astype({"score": float, "kept": bool})
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _frequencies(samples: list[Outcome]) -> pd.DataFrame:
    counts = Counter(_edge(sample.graph, link) for sample in samples for link in sample.graph.links)
    return _frame([(*edge, count / len(samples)) for edge, count in counts.items()], [*_EDGE, "frequency"])


def _tests(outcome: Outcome, chosen: Iterable[Test]) -> pd.DataFrame:
    nodes, figures = outcome.graph.nodes, attrgetter(*_RESULT)
    ends, labels = cache(partial(_ends, nodes)), cache(nodes.labels)
    rows = [(*ends(test[0]), labels(test[1]), *figures(outcome.results[test])) for test in chosen]
    return _frame(rows, ["x", "y", "lag", "given", *_RESULT])
