"""A table with its problem, ready to be searched at any alpha."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.warnings import warn
from kcipt_ci.api.lagged_tester import LaggedTester
from kcipt_ci.citest.result import Result
from kcipt_ci.data.table import LEAST_CLUSTERS
from kcipt_ci.graph.experiments import Experiments
from kcipt_ci.oracle import missingness
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.workers import Workers
from kcipt_ci.report import doubts, evidence
from kcipt_ci.report.result import About, Discovery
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
    known: dict[int, dict[Test, Result]] = field(default_factory=dict)

    def run(self, alpha: float) -> Discovery:
        self._check(alpha)
        with Workers(self.engine.table, self.n_jobs) as workers:
            outcome, *samples = [self._search(alpha, workers, sample) for sample in range(self.bootstrap + 1)]
        notes = [*outcome.notes, *doubts.of(outcome), *self._missingness(outcome)]
        for message in notes:
            warn(message)
        nodes = outcome.graph.nodes
        contrasts = set(map(nodes.name, self.experiments.contrasts if self.experiments else ()))
        names = tuple(name for name in nodes.in_table_order() if name not in contrasts)
        return Discovery(
            alpha=float(alpha),
            notes=self.notes + notes,
            **evidence.tables(outcome, samples),
            _about=About(self.algorithm, names, nodes.max_lag, len(self.engine.times), nodes.lags, self.provenance),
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
        return [] if nodes.max_lag else missingness.edges_at_risk(self.engine.table, self.engine.on, pairs)

    def _check(self, alpha: float) -> None:
        options = self.engine.options
        if isinstance(alpha, bool) or not isinstance(alpha, float | np.floating) or not 0 < alpha < 1:
            raise ValueError(f"alpha must be a number between 0 and 1; got {alpha!r}.")
        if options.method == "split" and options.null == "resampled" and alpha < 1 / (options.M + 1):
            raise ValueError(
                f"With M={options.M} the smallest possible p-value is {1 / (options.M + 1):.2g}, above alpha={alpha}, "
                "so every edge would go. Raise M, use null='gamma', or use the default, method='adjusted'."
            )

    def _search(self, alpha: float, workers: Workers, sample: int) -> Outcome:
        """Sample 0 is the whole table."""
        engine = self._subsample(sample) if sample else self.engine
        title = f"subsample {sample} of {self.bootstrap}, " if sample else ""
        nodes, known = self.problem.knowledge.nodes, self.known.setdefault(sample, {})
        tester = LaggedTester(engine, workers, nodes) if nodes.max_lag else workers.tester(engine)
        log = Log(nodes, tester, alpha, self.max_depth, self.progress, title, known, experiments=self.experiments)
        if self.algorithm != "hybrid":
            return self.problem.solve(log)
        return self.problem.solve(log, Sample(engine.table, engine.times, nodes, engine.on, engine.options.rng))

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
