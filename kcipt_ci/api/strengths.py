"""The strength and the sign of links between nodes, on the table that the tests saw."""

import math
from collections.abc import Iterable
from dataclasses import replace

from kcipt_ci.api.study import Study
from kcipt_ci.effect import linear
from kcipt_ci.graph.nodes import Pair
from kcipt_ci.oracle import measurer
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.record.evidence import Size
from kcipt_ci.search.problem import Outcome
from kcipt_ci.search.progress import Progress
from kcipt_ci.search.runner import Test

# A strength below this many standard errors of a correlation, each 1/√n, is lost in the noise and is measured again. A
# higher limit would replace strengths that are small but real.
_NOISE = 2


def edge_sizes(
    study: Study, engine: Engine, outcome: Outcome, spread: measurer.Spread, progress: Progress
) -> dict[Test, Size]:
    """Measure each edge given the other possible causes of its effect, unless conditioning on them hides the edge.

    Some of those variables may be effects of the pair, or may together nearly determine one end. If the strength is
    then lost in the noise, it is measured again given the conditioning set of the test that keeps the edge, and the
    larger of the two is used.
    """
    sizes = link_sizes(study, engine, [(link, outcome.others[link]) for link in outcome.graph.links], spread, progress)
    hidden = {
        test: outcome.deciding[test[0]]
        for test, size in sizes.items()
        if test[0] in outcome.deciding and size.strength * size.rows**0.5 < _NOISE
    }
    again = link_sizes(study, engine, hidden.values(), spread, progress)
    for test, keeping in hidden.items():
        size = again[keeping] if again[keeping].strength > sizes[test].strength else sizes[test]
        # A strength of 0 is reported as NaN, since the test also detects dependences that no correlation here measures.
        sizes[test] = size if size.strength else size._replace(strength=math.nan, sign=0, levels={})
    return sizes


def by_context(study: Study, outcome: Outcome) -> dict[Pair, str]:
    """Return the slopes, in words, of the links between series that differ between the levels of the context."""
    if study.observations.context is None:
        return {}
    nodes, graph, found = study.nodes, outcome.graph, {}
    links = [(a, b) for a, b in graph.links & outcome.others.keys() if nodes.variable(a) != nodes.variable(b)]
    for link in links:
        a, b = nodes.in_reading_order(link)
        ends = (b, a) if a in graph.into(b) else (a, b)
        cause, effect, *held = ((nodes.name(node), nodes.lag(node)) for node in (*ends, *outcome.others[link]))
        found[link] = linear.slopes_by_context(study.observations, cause, effect, held, len(links))
    return {link: slopes for link, slopes in found.items() if slopes}


def link_sizes(
    study: Study,
    engine: Engine,
    tests: Iterable[Test],
    spread: measurer.Spread | None = None,
    progress: Progress | None = None,
) -> dict[Test, Size]:
    """Measure each link given its set. Categories of two levels count as numbers. `spread` may share out the work."""
    nodes = study.nodes
    every = nodes.columns(*filter(nodes.has_columns, range(len(nodes))))
    higher = {j: study.signs[j % nodes.width] for j in every if j % nodes.width in study.signs}
    categorical = tuple(kind and j not in higher for j, kind in enumerate(study.table.categorical))

    def columns(*members: int) -> tuple[int, ...]:
        return tuple(nodes.columns(*members))

    asked = {((a, b), z): Query(columns(a), columns(b), columns(*z) + nodes.held(a, b, *z)) for (a, b), z in tests}
    queries = set(asked.values())
    measured = measurer.strengths(engine, replace(study.table, categorical=categorical), queries, spread)
    found = dict((progress or Progress()).each(measured, len(queries), "strengths", "edge"))
    sizes = {}
    for test, query in asked.items():
        (strength, sign), rows = found[query]
        levels = {}
        for node in test[0]:
            if sign and (end := higher.get(columns(node)[0])):
                sign, levels[node] = sign * end.sign, end.level
        sizes[test] = Size(strength, sign, levels, rows)
    return sizes
