"""Dependences that missing cells may have made: correct them in a search, and warn of them in a single test.

A test keeps the rows where its columns are present, so it also conditions on their indicators of missingness. If one
of those is a common effect of X and Y, or descends from one, X and Y are dependent in the rows kept. The indicator then
depends on both X and Y. That can be tested, except against the indicator's own column, on which it is assumed to
depend.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import listing
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.result import UNINFORMATIVE, Result
from kcipt_ci.citest.shortcut import LEVEL
from kcipt_ci.data.table import LEAST_ROWS, Table
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query, Tester
from kcipt_ci.regression import imputation

# The chance of taking a column's cells as missing selectively when they are missing completely at random. A higher one
# detects weaker causes of missingness.
_FALSE_ALARMS = 0.01
_INVOLVED = 0.05  # the level at which a test counts as showing a dependence here, whatever the search's alpha
_MOST_CAUSES = 5  # of a column's missingness, that help to impute it
_IMPUTATIONS = 4  # the largest p-value of so many stands in for Rubin's rules, which need an estimate and a variance


class Corrected:
    """A tester that checks a dependence on imputed cells, if deleting rows may have made it.

    The columns that explain the missingness help to impute, so the filled table has no such bias (Tu et al. 2019; Witte
    et al. 2022). The result is the one with the largest p-value, among those of the complete rows and of the
    imputations. So imputing can remove a dependence, and never adds one. Only the first `width` columns are
    imputed, since the rest are missing by design.
    """

    def __init__(self, tester: Tester, engine: Engine, width: int) -> None:
        self._tester, self._engine, self._width = tester, engine, width
        counts = np.isnan(engine.table.values[:width]).take(engine.times, 1).sum(1)
        self._gappy = set(np.flatnonzero((counts >= LEAST_ROWS) & (counts <= len(engine.times) - LEAST_ROWS)).tolist())
        self._causes: dict[int, list[int]] = {}

    def answer(self, queries: Iterable[Query]) -> Iterator[tuple[Query, Result]]:
        suspect = {}  # they wait until any workers are done
        for query, result in self._tester.answer(queries):
            is_dependent = result.pvalue <= _INVOLVED and result.flag not in UNINFORMATIVE
            if is_dependent and any(map(self._gappy.intersection, query)):
                suspect[query] = result
            else:
                yield query, result
        for query, result in suspect.items():
            yield query, self._checked(query, result)

    def _checked(self, query: Query, result: Result) -> Result:
        if (helpers := self._helpers(query)) is None:
            return result
        weakest = max([result, *self._imputed(query, helpers)], key=lambda each: each.pvalue)
        return replace(weakest, flag=weakest.flag or "imputed")

    def _helpers(self, query: Query) -> set[int] | None:
        """Return the further columns that explain the missingness, or None if it cannot have made the dependence.

        An indicator that depends on just one side and on Z does no harm.
        """
        used, found = {*query.x, *query.y, *query.z}, []
        for j in sorted(used & self._gappy):
            causes = self._causes_of(j)
            if all({j, *causes}.intersection(side) for side in query[:2]):
                further = [k for k in causes if k not in used][:_MOST_CAUSES]
                found += [further] * bool(further or j in query.z)
        return set[int]().union(*found) if found else None

    def _causes_of(self, j: int) -> list[int]:
        """Return the columns on which it depends whether column j is missing, the clearest first."""
        if j not in self._causes:
            engine, width = self._engine, self._width
            values = engine.table.values[:width, engine.times]
            table = self._table(np.vstack([values, np.isnan(values[j])]), [*engine.table.categorical[:width], True])
            # These tests use the default method, since the others may not hold their level on a rare indicator.
            default = Options(serial=engine.options.serial, rng=engine.options.rng)
            tester = engine.on(table) if engine.options == default else Engine(table, default, engine.cache_bytes)
            answers = tester.answer(Query.from_columns([k], [width], []) for k in range(width) if k != j)
            found = sorted((each.pvalue, digest(values[k]), k) for ((k,), _, _), each in answers if not each.flag)
            is_selective = bool(found) and found[0][0] < _FALSE_ALARMS / len(found)
            self._causes[j] = [k for pvalue, _, k in found if is_selective and pvalue < _INVOLVED]
        return self._causes[j]

    @one_thread()
    def _imputed(self, query: Query, helpers: set[int]) -> list[Result]:
        """Return the results on imputed cells. The first is the only one if it shows an overwhelming dependence."""
        engine = self._engine
        columns = sorted(helpers.union(*query), key=lambda j: digest(engine.table.values[j]))
        values, kinds = engine.table.values[columns][:, engine.times], [engine.table.categorical[j] for j in columns]
        rows = np.flatnonzero(~np.isnan(values[np.greater_equal(columns, self._width)]).any(0))
        if np.isnan(values[:, rows]).all(1).any():
            return []
        predictors = {j: [k for k in range(len(columns)) if k != j] for j in range(len(columns))}
        small, results = Query.from_columns(*(map(columns.index, part) for part in query)), []
        for number in range(_IMPUTATIONS):
            filled = values[:, rows].copy()
            imputation.fill(filled, tuple(kinds), predictors, np.random.default_rng([engine.options.rng, number]))
            results.append(result := engine.on(self._table(filled, kinds, rows)).result(small))
            if result.pvalue <= LEVEL:
                break
        return [result for result in results if not result.flag]

    def _table(self, values: Array, kinds: list[bool], rows: Array | slice = slice(None)) -> Table:
        clusters = self._engine.table.clusters
        labels = None if clusters is None else clusters[self._engine.times][rows]
        return Table(tuple(range(len(values))), values, tuple(kinds), labels)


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
                "discover and check correct for that, given the whole table."
            )
            return [Finding("missingness", text, (table.names[k] for k in (j, *query.x, *query.y)))]
    return []
