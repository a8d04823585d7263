"""Find edges that missing cells may have made.

A test keeps the rows where its columns are present, so it also conditions on their indicators of missingness. If one
of those is a common effect of X and Y, or descends from one, X and Y are dependent in the rows kept. The indicator then
depends on both X and Y. That can be tested, except against the indicator's own column, on which it is assumed to
depend.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.validation import listing
from kcipt_ci.citest.options import Options
from kcipt_ci.data.table import LEAST_ROWS, Table
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query, Tester

# The chance of any warning when cells are missing completely at random. A higher one detects weaker causes of
# missingness.
_FALSE_ALARMS = 0.01
_INVOLVED = 0.05  # level at which a column counts as related to an indicator, once that is known not to be random
_MOST_WARNINGS = 5  # columns that get a message each. The rest share one
_RECIPE = ", as from scikit-learn's IterativeImputer(sample_posterior=True). The manual's real-rows.md has a recipe."


def edges_at_risk(
    table: Table, tester_on: Callable[[Table], Tester], pairs: Iterable[tuple[int, int]]
) -> list[Finding]:
    """Return findings that name the adjacent `pairs` of columns which may be an effect of deleting rows."""
    edges = sorted({(min(pair), max(pair)) for pair in pairs})
    around: dict[int, set[int]] = defaultdict(set)
    for a, b in edges:
        around[a].add(b)
        around[b].add(a)
    missing = np.isnan(table.values)
    gappy = [j for j in sorted(around) if LEAST_ROWS <= missing[j].sum() <= missing.shape[1] - LEAST_ROWS]
    # A column's missing cells remove rows from the tests of its own edges, and from the tests of its neighbours' edges,
    # in which it is conditioned on.
    near = {j: around[j].union(*(around[k] for k in around[j])) - {j} for j in gappy}
    bar = _FALSE_ALARMS / max(sum(map(len, near.values())), 1)
    found = {}
    for j, pvalues in _test_indicators(table, tester_on, near).items():
        if min(pvalues.values(), default=1) < bar:
            involved = {j, *(k for k, pvalue in pvalues.items() if pvalue < _INVOLVED)}
            risky = [edge for edge in edges if involved.issuperset(edge) and around[j].intersection(edge)]
            if risky:
                found[j] = sorted((k for k in pvalues if pvalues[k] < bar), key=pvalues.__getitem__), risky

    def finding(start: str, columns: list[int]) -> Finding:
        risky = sorted({edge for j in columns for edge in found[j][1]})
        named = listing((f"{table.names[a]} --- {table.names[b]}" for a, b in risky), 30, quote=False)
        return Finding(
            "missingness",
            f"{start} Tests leave those rows out, which can make false edges. At risk: {named}. "
            f"Compare with a search on imputed data{_RECIPE}",
            (table.names[j] for j in chain(columns, *risky)),
        )

    first, rest = list(found)[:_MOST_WARNINGS], list(found)[_MOST_WARNINGS:]
    findings = [
        finding(
            f"Whether {table.names[j]!r} is missing depends on {listing(table.names[k] for k in found[j][0])}.", [j]
        )
        for j in first
    ]
    if rest:
        names = listing((table.names[j] for j in rest), 30)
        findings.append(finding(f"Whether {names} are missing also depends on other columns.", rest))
    return findings


def _test_indicators(
    table: Table, tester_on: Callable[[Table], Tester], near: dict[int, set[int]]
) -> dict[int, dict[int, float]]:
    """Return, for each column in `near`, the p-value of its missingness against each of the columns listed for it."""
    if not near:
        return {}
    columns, width = list(near), len(table.names)
    extended = replace(
        table,
        names=(*table.names, *(("missing", table.names[j]) for j in columns)),
        values=np.vstack([table.values, np.isnan(table.values[columns])]),
        categorical=(*table.categorical, *[True] * len(columns)),
    )
    queries = [Query.from_columns([k], [width + i], []) for i, j in enumerate(columns) for k in sorted(near[j])]
    pvalues: dict[int, dict[int, float]] = {j: {} for j in columns}
    for query, result in tester_on(extended).answer(queries):
        if not result.flag:  # with too few rows the p-value is small by convention
            pvalues[columns[query.y[0] - width]][query.x[0]] = result.pvalue
    return pvalues


def check_one_test(table: Table, options: Options, query: Query, checks: int) -> list[Finding]:
    """Return a finding if deleting rows may have made the dependence that one test found.

    The finding needs a column's indicator of missingness to depend on each of X and Y that does not hold that column,
    given the rest of Z. The level has Bonferroni's correction for the number of `checks`. These tests use the default
    method, whatever the `options`, since the others may not hold their level.
    """
    used = [*query.x, *query.y, *query.z]
    for j in used:
        missing = np.isnan(table.values[j])
        if not LEAST_ROWS <= missing.sum() <= len(missing) - LEAST_ROWS:
            continue
        small = Table(
            tuple(range(len(used) + 1)),
            np.vstack([table.values[used], missing]),
            (*(table.categorical[k] for k in used), True),
            clusters=table.clusters,
        )
        sides = [side for side in (query.x, query.y) if j not in side]
        given = [used.index(k) for k in query.z if k != j]
        engine = Engine(small, Options(serial=options.serial, rng=options.rng))
        answers = engine.answer(Query.from_columns(map(used.index, side), [len(used)], given) for side in sides)
        if all(not result.flag and result.pvalue < _FALSE_ALARMS / checks for _, result in answers):
            x, y = (listing(table.names[k] for k in side) for side in (query.x, query.y))
            causes = listing(table.names[k] for side in sides for k in side)
            text = (
                f"Whether {table.names[j]!r} is missing depends on {causes}. "
                f"The test leaves those rows out, so the dependence of {x} and {y} may be false. "
                f"Compare with a test on imputed data{_RECIPE}"
            )
            return [Finding("missingness", text, (table.names[k] for k in (j, *query.x, *query.y)))]
    return []
