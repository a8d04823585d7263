"""A search's outcome as named tables, and the doubts about it."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.nodes import Nodes, Pair, name_order
from kcipt_ci.search.host import ARROW, CIRCLE, TAIL
from kcipt_ci.search.log import Test
from kcipt_ci.search.problem import Outcome

# The marks at the source and at the target.
KINDS = {
    "-->": (TAIL, ARROW),
    "---": (TAIL, TAIL),
    "<->": (ARROW, ARROW),
    "o->": (CIRCLE, ARROW),
    "o-o": (CIRCLE, CIRCLE),
}
_KIND_OF = {marks: kind for kind, marks in KINDS.items()}


def _ends(nodes: Nodes, link: Pair) -> list[int]:
    """Put the earlier node first, and otherwise go by name."""
    return sorted(link, key=lambda node: (-nodes.lag(node), name_order(nodes.name(node))))


def _named(nodes: Nodes, source: int, target: int) -> tuple[Hashable, Hashable, int]:
    return nodes.name(source), nodes.name(target), nodes.lag(source)


def _edge(nodes: Nodes, outcome: Outcome, link: Pair) -> tuple[Hashable, Hashable, str, int]:
    a, b = _ends(nodes, link)
    if (outcome.marks[a, b], outcome.marks[b, a]) not in _KIND_OF:
        a, b = b, a
    return nodes.name(a), nodes.name(b), _KIND_OF[outcome.marks[a, b], outcome.marks[b, a]], nodes.lag(a)


def _frame(rows: list[tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
    rows.sort(key=lambda row: [name_order(cell) for cell in row])
    kinds = {"lag": int, "n_samples": int} | dict.fromkeys(("pvalue", "statistic", "distortion", "frequency"), float)
    return pd.DataFrame(rows, columns=columns).astype({name: kinds[name] for name in columns if name in kinds})


def _deciding_tests(outcome: Outcome) -> dict[Pair, Test]:
    """Return, for each remaining link, its informative test with the largest p-value."""
    ranked = sorted(outcome.results, key=lambda test: outcome.results[test].pvalue)
    return {test[0]: test for test in ranked if test[0] in outcome.skeleton.links and _counts(outcome, test)}


def _counts(outcome: Outcome, test: Test) -> bool:
    """While a time series' parents grow, a link can look independent until another parent is held fixed."""
    result = outcome.results[test]
    return result.flag not in ("determined", "too few rows") and result.pvalue <= outcome.alpha


def edges(nodes: Nodes, outcomes: list[Outcome]) -> pd.DataFrame:
    outcome, *samples = outcomes
    deciding, rows = _deciding_tests(outcome), []
    for link in outcome.skeleton.links:
        pvalue = outcome.results[deciding[link]].pvalue if link in deciding else np.nan
        frequency = [np.mean([link in sample.skeleton.links for sample in samples])] if samples else []
        rows.append((*_edge(nodes, outcome, link), pvalue, *frequency))
    return _frame(rows, ["source", "target", "kind", "lag", "pvalue"] + ["frequency"] * bool(samples))


def frequencies(nodes: Nodes, samples: list[Outcome]) -> pd.DataFrame:
    counts = Counter(_edge(nodes, sample, link) for sample in samples for link in sample.skeleton.links)
    rows = [(*edge, count / len(samples)) for edge, count in counts.items()]
    return _frame(rows, ["source", "target", "kind", "lag", "frequency"])


def tests(nodes: Nodes, outcome: Outcome, chosen: list[Test]) -> pd.DataFrame:
    columns = ["pvalue", "statistic", "distortion", "n_samples", "flag"]
    rows = [
        (
            *_named(nodes, *_ends(nodes, link)),
            tuple(map(nodes.label, sorted(given, key=lambda node: (name_order(nodes.name(node)), node)))),
            *(getattr(outcome.results[link, given], name) for name in columns),
        )
        for link, given in chosen
    ]
    return _frame(rows, ["x", "y", "lag", "given", *columns])


def separating_tests(outcome: Outcome) -> list[Test]:
    return [
        max(((link, given) for given in sets), key=lambda test: outcome.results[test].pvalue)
        for link, sets in outcome.skeleton.separators.items()
    ]


def doubts(nodes: Nodes, outcome: Outcome) -> Iterator[str]:
    """Yield a message for each way in which the graph may be wrong though every test did its job."""
    links = outcome.skeleton.links

    def flagged(flag: str) -> set[Pair]:
        return {link for (link, _), result in outcome.results.items() if result.flag == flag and link in links}

    misfits = {link for link, test in _deciding_tests(outcome).items() if outcome.results[test].flag == "misfit"}
    messages = [
        (misfits, "Confounding too rough for these rows (a misfit) may be all that keeps these edges: {}."),
        (
            flagged("too few rows"),
            "Missing cells left too few rows for some tests of these edges, so they were kept: {}.",
        ),
        (
            set() if nodes.max_lag else flagged("determined"),
            "Some columns are exact functions of others, or constant where others are present, so some tests of these "
            "edges could not tell, and they were kept: {}. Leave out derived columns.",
        ),
        (outcome.contested, "The tests disagree on the direction of these edges, and the stronger evidence won: {}."),
    ]
    for found, message in messages:
        if found:
            yield message.format(listing(sorted(_describe(nodes, link) for link in found), quote=False))
    directed = nx.DiGraph(np.argwhere((outcome.marks == TAIL) & (outcome.marks.T == ARROW)).tolist())
    if not nx.is_directed_acyclic_graph(directed):
        cycle = listing(nodes.name(node) for node, _ in nx.find_cycle(directed))
        yield f"The directions form a cycle through {cycle}, so at least one is wrong, or there is feedback."


def _describe(nodes: Nodes, link: Pair) -> str:
    source, target, lag = _named(nodes, *_ends(nodes, link))
    return f"{source!r}–{target!r}" + (f" at lag {lag}" if lag else "")
