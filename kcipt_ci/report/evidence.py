"""A search's outcome as tables of names."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci.graph.marks import MarkedGraph
from kcipt_ci.graph.nodes import Pair, name_order
from kcipt_ci.search.log import Test
from kcipt_ci.search.problem import Outcome

_EDGE = ["source", "target", "kind", "lag"]
_RESULT = ["pvalue", "statistic", "distortion", "n_samples", "flag"]


def tables(outcome: Outcome, samples: list[Outcome]) -> dict[str, pd.DataFrame]:
    """Return the tables of a `Discovery`, from the search of the whole table and those of its subsamples."""
    evidence = _evidence(outcome, samples)
    separating = [
        max(((link, given) for given in sorted(sets)), key=lambda test: outcome.results[test].pvalue)
        for link, sets in outcome.skeleton.separators.items()
    ]
    return {
        "edges": evidence.drop(columns="basis"),
        "evidence": evidence,
        "tests": _tests(outcome, outcome.results),
        "separations": _tests(outcome, separating),
        "scores": _scores(outcome, separating),
        "frequencies": _frequencies(samples),
    }


def deciding_tests(outcome: Outcome) -> dict[Pair, Test]:
    """Return, for each link, the informative test with the largest p-value among those that found it dependent.

    While a time series' parents grow, a link can look independent until another parent is held fixed.
    """
    results = outcome.results
    kept = [
        test
        for test, result in results.items()
        if test[0] in outcome.graph.links
        and result.flag not in ("determined", "too few rows")
        and result.pvalue <= outcome.alpha
    ]
    return {test[0]: test for test in sorted(kept, key=lambda test: results[test].pvalue)}


def _edge(graph: MarkedGraph, link: Pair) -> tuple[Hashable, Hashable, str | None, int]:
    nodes = graph.nodes
    a, b = nodes.in_reading_order(link)
    if graph.kind(a, b) is None:
        a, b = b, a
    return nodes.name(a), nodes.name(b), graph.kind(a, b), nodes.lag(a)


def _frame(rows: list[tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
    """The first four columns identify a row."""
    rows.sort(key=lambda row: [name_order(cell) for cell in row[:4]])
    kinds = {"lag": int, "n_samples": int} | dict.fromkeys(("pvalue", "statistic", "distortion", "frequency"), float)
    return pd.DataFrame(rows, columns=columns).astype({name: kinds[name] for name in columns if name in kinds})


def _evidence(outcome: Outcome, samples: list[Outcome]) -> pd.DataFrame:
    graph, deciding, rows = outcome.graph, deciding_tests(outcome), []
    for link in graph.links:
        pvalue = outcome.results[deciding[link]].pvalue if link in deciding else np.nan
        frequency = [np.mean([link in sample.graph.links for sample in samples])] if samples else []
        rows.append((*_edge(graph, link), pvalue, *frequency, graph.basis(link)))
    return _frame(rows, [*_EDGE, "pvalue", *["frequency"] * bool(samples), "basis"])


def _scores(outcome: Outcome, separating: list[Test]) -> pd.DataFrame:
    """Each candidate's p-value is that of its edge or of its separation, so every kept link ranks above the rest."""
    graph, nodes = outcome.graph, outcome.graph.nodes
    chosen = {link: (link, given) for link, given in separating if link in outcome.candidates} | deciding_tests(outcome)
    rows = []
    for link in chosen.keys() | graph.links:
        a, b = nodes.in_reading_order(link)
        source, target = _edge(graph, link)[:2] if link in graph.links else (nodes.name(a), nodes.name(b))
        pvalue = outcome.results[chosen[link]].pvalue if link in chosen else np.nan
        rows.append((source, target, nodes.lag(a), pvalue, abs(np.log10(pvalue)), link in graph.links))
    table = _frame(rows, ["source", "target", "lag", "pvalue", "score", "kept"]).astype({"score": float, "kept": bool})
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _frequencies(samples: list[Outcome]) -> pd.DataFrame:
    counts = Counter(_edge(sample.graph, link) for sample in samples for link in sample.graph.links)
    return _frame([(*edge, count / len(samples)) for edge, count in counts.items()], [*_EDGE, "frequency"])


def _tests(outcome: Outcome, chosen: Iterable[Test]) -> pd.DataFrame:
    nodes, rows = outcome.graph.nodes, []
    for link, given in chosen:
        (x, y), result = nodes.in_reading_order(link), outcome.results[link, given]
        labels = tuple(map(nodes.label, sorted(given, key=lambda node: (name_order(nodes.name(node)), node))))
        rows.append((nodes.name(x), nodes.name(y), nodes.lag(x), labels, *(getattr(result, name) for name in _RESULT)))
    return _frame(rows, ["x", "y", "lag", "given", *_RESULT])
