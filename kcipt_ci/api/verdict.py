"""What `check` returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.validation import listing
from kcipt_ci.api.effects import HasEffects
from kcipt_ci.api.study import Study
from kcipt_ci.citest.result import UNINFORMATIVE, Result
from kcipt_ci.detect import outcomes
from kcipt_ci.effect.model import Model
from kcipt_ci.exceptions import Kind
from kcipt_ci.graph import edges
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.record.evidence import Sizes
from kcipt_ci.record.reading import Reading
from kcipt_ci.search.runner import Test

_SHOWN = 30  # contradicted pairs in the repr
_COLUMNS = {"x": object, "y": object, "lag": int, "given": object, "pvalue": float, "adjusted_pvalue": float}
_COLUMNS |= {"contradicted": bool, "strength": float, "sign": float, "n_samples": int, "flag": str}


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(HasEffects):
    """The tests of a DAG, and the effects under it. Its constructor is not public.

    Attributes
    ----------
    holds : bool
        Whether no test contradicts the DAG.
    alpha : float
        The chance, over all the tests together, of rejecting a true DAG.
    tests : DataFrame
        One row for each pair that it separates, the smallest p-value first: `x` at `lag` against `y`, `given`,
        `pvalue`, Holm's `adjusted_pvalue`, whether the data have `contradicted` their independence, and if so the
        `strength` and `sign`; then `n_samples` and `flag`. An uninformative test has no p-value.
    notes : list of str
        Every warning that the check gave.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci import check
    >>> age, u, v = np.random.default_rng(0).normal(size=(3, 500))
    >>> table = {"age": age, "dose": age + u, "pulse": 2 * (age + u) + 3 * age + v, "noise": np.roll(v, 1)}
    >>> checked = check(table, [("age", "dose"), ("age", "pulse"), ("dose", "pulse")])
    >>> checked.holds, len(checked.tests)
    (True, 3)
    """

    holds: bool
    alpha: float
    tests: pd.DataFrame
    notes: list[Finding]
    _graph: Model
    _reading: Reading
    _study: Study

    def _model(self, method: str) -> Model:
        return self._graph

    def _caveats(self) -> list[Finding]:
        failed = self.tests[self.tests["contradicted"]]
        text = "The data contradict the DAG, so an adjustment that it gives may be wrong."
        return [] if self.holds else [Finding("rejected graph", text, [*failed["x"], *failed["y"]])]

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        failed, count = self.tests[self.tests["contradicted"]], self.tests["pvalue"].count()
        lines = [
            f"The DAG {'is not rejected' if self.holds else 'is rejected'} at alpha {self.alpha:g}: "
            f"the data contradict {len(failed)} of the {count:,} independences tested"
        ]
        for row in failed.head(_SHOWN).itertuples():
            lag = f" (lag {row.lag})" if row.lag else ""
            given = f" given {listing(row.given, quote=False)}" if row.given else ""
            size = "" if np.isnan(row.strength) else f", strength {row.strength:.2f}"
            lines.append(f"  {row.x}{lag} and {row.y}{given}: adjusted p = {row.adjusted_pvalue:.2g}{size}")
        if len(failed) > _SHOWN:
            lines.append(f"  and {len(failed) - _SHOWN} more in .tests")
        lines += [f"Corrected: {correction}" for correction in outcomes.corrections(self._study.notes)]
        if self.notes:
            lines.append(f"{len(self.notes)} warning{'s' * (len(self.notes) > 1)}")
        return "\n".join(lines)


def judge(
    study: Study,
    results: Mapping[Test, Result],
    alpha: float,
    measure: Callable[[list[Test]], Sizes],
    model: Model,
) -> Verdict:
    """Return the verdict on the tests' results, with Holm's correction.

    The i-th smallest of m p-values is adjusted to the largest (m − j + 1) p₍ⱼ₎ over j ≤ i.
    """
    nodes = study.nodes
    pvalues = {test: r.pvalue for test, r in results.items() if r.flag not in UNINFORMATIVE}
    order = sorted(pvalues, key=pvalues.__getitem__)
    products = np.array([pvalues[test] for test in order]) * np.arange(len(order), 0, -1)
    adjusted = dict(zip(order, np.maximum.accumulate(products).clip(max=1), strict=True))
    failed = [test for test in order if adjusted[test] <= alpha]
    untold = [test for test in results if test not in pvalues]
    sizes, rows = {test: (size.strength, size.sign) for test, size in measure(failed).items()}, []
    for test in [*order, *untold]:
        (x, y), result = nodes.in_reading_order(test[0]), results[test]
        given = nodes.labels(test[1])
        numbers = pvalues.get(test, np.nan), adjusted.get(test, np.nan), test in sizes, *sizes.get(test, [np.nan] * 2)
        rows.append((nodes.name(x), nodes.name(y), nodes.lag(x), given, *numbers, result.n_samples, result.flag))
    tests = edges.frame(rows, list(_COLUMNS)).astype(_COLUMNS)
    notes = list(_notes(nodes, results, failed, untold))
    return Verdict(not failed, float(alpha), tests, notes, model, study.reading, study)


def _notes(nodes: Nodes, results: Mapping[Test, Result], failed: list[Test], untold: list[Test]) -> Iterator[Finding]:
    def finding(kind: Kind, text: str, tests: list[Test]) -> Finding:
        pairs = listing(sorted(nodes.describe(link) for link, _ in tests), quote=False)
        return Finding(kind, f"{text}: {pairs}.", nodes.names_in(link for link, _ in tests))

    if not results:
        yield Finding(
            "untested", "The DAG separates no two of the variables that vary, so no data could contradict it."
        )
    if untold:
        yield finding("untested", "Exact functions or missing cells left these pairs without an edge untested", untold)
    if misfits := [test for test in failed if results[test].flag == "misfit"]:
        text = "Confounding too rough for these rows (a misfit) may be all that rejects these pairs"
        yield finding("misfit", text, misfits)
