"""A table with its problem, ready to be searched at any alpha."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.warnings import warn
from kcipt_ci.api import strengths
from kcipt_ci.api.lagged_tester import LaggedTester
from kcipt_ci.citest import shortcut
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.result import Result
from kcipt_ci.data.table import LEAST_CLUSTERS
from kcipt_ci.graph.experiments import Experiments
from kcipt_ci.oracle import missingness
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.workers import Workers
from kcipt_ci.report import doubts, evidence
from kcipt_ci.report.result import About, Discovery
from kcipt_ci.search.fdr import stricter_level
from kcipt_ci.search.log import Log, Test
from kcipt_ci.search.problem import Outcome, Problem
from kcipt_ci.search.score.sample import Sample

# A bootstrap sample holds this share of distinct rows. Its repeats would be each other's nearest neighbours, and
# permuting them would change nothing, so they are left out.
_SUBSAMPLE = 0.632


@dataclass
class Study:
    """`notes` are the doubts about the table itself. `known` keeps each subsample's tests for the next alpha."""

    engine: Engine
    problem: Problem
    algorithm: str
    max_depth: int | None
    bootstrap: int
    n_jobs: int
    progress: bool | None
    notes: list[str]
    experiments: Experiments | None
    provenance: dict[str, Any]
    fdr: float | None
    signs: dict[int, int]
    known: dict[tuple[int, bool], dict[Test, Result]] = field(default_factory=dict)

    def run(self, alpha: float) -> Discovery:
        self.check_level(alpha)
        with Workers(self.engine.table, self.n_jobs) as workers:
            outcome, *samples = [self._search(alpha, workers, sample) for sample in range(self.bootstrap + 1)]
            nodes = outcome.graph.nodes
            links = [(link, outcome.others[link]) for link in outcome.graph.links]
            sizes = strengths.of(self.engine, nodes, self.signs, links, workers.tester)
        notes = [*outcome.notes, *doubts.of(outcome), *self._missingness(outcome)]
        notes += doubts.by_chance(outcome) if self.fdr is None else []
        for message in notes:
            warn(message)
        contrasts = set(map(nodes.name, self.experiments.contrasts if self.experiments else ()))
        names = tuple(name for name in nodes.in_table_order() if name not in contrasts)
        target = None if self.problem.target is None else nodes.name(self.problem.target)
        rows = len(self.engine.times)
        return Discovery(
            alpha=float(outcome.alpha),
            notes=self.notes + notes,
            **evidence.tables(outcome, samples, sizes),
            _about=About(self.algorithm, names, nodes.max_lag, rows, nodes.lags, self.provenance, target, self.fdr),
            _values=self._values,
            _search_at=self.run,
        )

    def _values(self, name: Hashable, lag: int) -> tuple[Array, bool]:
        """Return the values that the tests saw, of a group its first column, and whether they are category codes."""
        nodes, table = self.problem.knowledge.nodes, self.engine.table
        column = nodes.columns(nodes.at(nodes.names.index(name), lag))[0]
        return table.values[column], table.categorical[column]

    def _missingness(self, outcome: Outcome) -> list[str]:
        nodes = outcome.graph.nodes
        pairs = (columns for a, b in outcome.graph.links for columns in product(nodes.columns(a), nodes.columns(b)))
        engine = self.engine
        if engine.options.method == "split":  # it does not hold its level on a rare indicator
            engine = Engine(engine.table, Options(rng=engine.options.rng), engine.cache_bytes)
        return [] if nodes.max_lag else missingness.edges_at_risk(engine.table, engine.on, pairs)

    def check_level(self, alpha: float, occasion: str = "") -> None:
        options = self.engine.options
        if isinstance(alpha, bool) or not isinstance(alpha, float | np.floating) or not 0 < alpha < 1:
            raise ValueError(f"alpha must be a number between 0 and 1; got {alpha!r}.")
        if options.method == "split" and options.null == "resampled" and alpha < 1 / (options.M + 1):
            raise ValueError(
                f"{occasion}With M={options.M} the smallest possible p-value is {1 / (options.M + 1):.2g}, above "
                f"alpha={alpha:g}, so no test could reject. Raise M, use null='gamma', or use the default, "
                "method='adjusted'."
            )

    def log(self, alpha: float, workers: Workers, sample: int = 0, engine: Engine | None = None) -> Log:
        engine = engine or self.engine
        title = f"subsample {sample} of {self.bootstrap}, " if sample else ""
        if strict := bool(alpha < shortcut.LEVEL):  # a shortcut's p-value could then remove an edge
            engine = engine.with_options(shortcut=False)
        nodes, known = self.problem.knowledge.nodes, self.known.setdefault((sample, strict), {})
        tester = LaggedTester(engine, workers, nodes) if nodes.max_lag else workers.tester(engine)
        return Log(nodes, tester, alpha, self.max_depth, self.progress, title, known, experiments=self.experiments)

    def _search(self, alpha: float, workers: Workers, sample: int) -> Outcome:
        """Sample 0 is the whole table. With `fdr`, the level falls until every edge's q-value is within it."""
        engine, nodes = self._subsample(sample) if sample else self.engine, self.problem.knowledge.nodes
        while True:
            hybrid = self.algorithm == "hybrid"
            rows = Sample(engine.table, engine.times, nodes, engine.on, engine.options.rng) if hybrid else None
            outcome = self.problem.solve(self.log(alpha, workers, sample, engine), rows)
            if self.fdr is None or (level := stricter_level(outcome, self.fdr)) is None:
                return outcome
            self.check_level(alpha := level, "fdr needs a lower level. ")

    def _subsample(self, sample: int) -> Engine:
        """Clusters are taken whole, and rows in time order as one stretch, which may wrap round the end."""
        whole, n = self.engine, len(self.engine.times)
        rng, size = np.random.default_rng([whole.options.rng, sample]), max(round(_SUBSAMPLE * n), min(n, 10))
        if (clusters := whole.table.clusters) is not None:
            count = int(clusters.max()) + 1
            chosen = rng.choice(count, max(round(_SUBSAMPLE * count), LEAST_CLUSTERS), replace=False)
            rows = np.flatnonzero(np.isin(clusters, chosen))
        elif whole.options.serial or self.problem.knowledge.nodes.max_lag:
            rows = (rng.integers(n) + np.arange(size)) % n
        else:
            rows = rng.choice(n, size, replace=False)
        return Engine(whole.table, whole.options, whole.cache_bytes, whole.cache_path, np.sort(rows))
