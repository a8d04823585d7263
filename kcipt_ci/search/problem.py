"""A prepared search, which can be run at any alpha and on any rows."""

from dataclasses import dataclass, field

import numpy as np

from kcipt_ci._utils.types import Array
from kcipt_ci.citest.result import Result
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Nodes, Pair
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.workers import Workers
from kcipt_ci.search import host, lagged_search, table_search
from kcipt_ci.search.log import Ledger, Skeleton, Test

# A bootstrap sample holds this share of distinct rows. Its repeats would be each other's nearest neighbours, and
# permuting them would change nothing, so they are left out.
_SUBSAMPLE = 0.632


@dataclass(frozen=True)
class Outcome:
    """What one search found. `marks` covers every node, lagged ones too."""

    alpha: float
    skeleton: Skeleton
    marks: Array
    contested: set[Pair]
    results: dict[Test, Result]
    notes: list[str]


@dataclass
class Problem:
    engine: Engine
    nodes: Nodes
    knowledge: Knowledge
    blank: set[int]
    algorithm: str
    same_time: bool
    max_depth: int | None
    bootstrap: int
    n_jobs: int
    progress: bool | None
    notes: list[str]
    known: dict[int, dict[Test, Result]] = field(default_factory=dict)

    def solve(self, alpha: float) -> list[Outcome]:
        """Return the outcome on all the rows, then one for each subsample."""
        options = self.engine.options
        if isinstance(alpha, bool) or not isinstance(alpha, float | np.floating) or not 0 < alpha < 1:
            raise ValueError(f"alpha must be a number between 0 and 1; got {alpha!r}.")
        if options.method == "split" and options.null == "resampled" and alpha < 1 / (options.M + 1):
            raise ValueError(
                f"With M={options.M} the smallest possible p-value is {1 / (options.M + 1):.2g}, above alpha={alpha}, "
                "so every edge would go. Raise M, use null='gamma', or use the default, method='adjusted'."
            )
        with Workers(self.engine.table, self.n_jobs) as workers:
            return [self._search(alpha, workers, sample) for sample in range(self.bootstrap + 1)]

    def _search(self, alpha: float, workers: Workers, sample: int) -> Outcome:
        engine = self._subsample(sample) if sample else self.engine
        title = f"subsample {sample} of {self.bootstrap}, " if sample else ""
        known = self.known.setdefault(sample, {})
        ledger = Ledger(self.nodes, engine, workers, alpha, self.max_depth, self.progress, known, title)
        if self.nodes.max_lag:
            skeleton = lagged_search.search(ledger, self.knowledge, self.blank, self.same_time, self.algorithm == "fci")
        else:
            skeleton = table_search.search(ledger, self.knowledge, self.blank, self.algorithm == "fci")

        def strength(link: Pair) -> float:
            return max(ledger.results[link, given].pvalue for given in skeleton.separators[link])

        if self.algorithm == "fci":
            marks, contested = host.orient_fci(lagged_search.unroll(skeleton, self.nodes), self.knowledge), set[Pair]()
        else:
            marks, contested = host.orient_pc(skeleton, self.knowledge, strength)
        results = {(link, given): result for (link, given), result in ledger.results.items() if link[0] != link[1]}
        return Outcome(alpha, skeleton, marks, contested, results, ledger.notes)

    def _subsample(self, sample: int) -> Engine:
        """Rows in time order are taken as one stretch, which may wrap round the end."""
        whole, n = self.engine, len(self.engine.times)
        rng, size = np.random.default_rng([whole.options.rng, sample]), max(round(_SUBSAMPLE * n), min(n, 10))
        in_order = whole.options.serial or self.nodes.max_lag
        rows = (rng.integers(n) + np.arange(size)) % n if in_order else rng.choice(n, size, replace=False)
        return Engine(whole.table, whole.options, whole.cache_bytes, whole.cache_path, np.sort(rows))
