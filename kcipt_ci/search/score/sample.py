"""The rows of one search, for the steps that read the data themselves and not only the results of tests."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.stats import rankdata

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.threads import one_thread
from kcipt_ci._utils.types import Array
from kcipt_ci.data.table import Table
from kcipt_ci.graph.nodes import Nodes, Pair
from kcipt_ci.oracle.protocol import Query, Tester
from kcipt_ci.regression import imputation
from kcipt_ci.regression.clusters import Clusters
from kcipt_ci.regression.columns import Column
from kcipt_ci.regression.transforms import landmarks, normal_scores, standardise
from kcipt_ci.search.score.terms import Terms
from kcipt_ci.search.score.traits import Marginal

_MOST_ROWS = 50_000  # that the score reads: its terms take about 250 bytes a cell
# `rank_correlations` reads at most this many rows, which estimate a correlation to about 0.01.
_CORRELATED_ROWS = 5000


class Sample:
    """The `rows` of a table. `tester_on` gives the search's own test for other columns.

    Each of the table's nuisance columns is a further node, numbered on from the last.
    """

    def __init__(
        self, table: Table, rows: Array, nodes: Nodes, tester_on: Callable[[Table], Tester], seed: int
    ) -> None:
        self.rng, self._nodes, self._tester_on = np.random.default_rng(seed), nodes, tester_on
        if len(rows) > _MOST_ROWS:
            rows = np.sort(self.rng.choice(rows, _MOST_ROWS, replace=False))
        self._values, self._categorical = table.values[:, rows], table.categorical
        self._clusters = None if table.clusters is None else table.clusters[rows]
        self.nuisance = {len(nodes) + i: j for i, j in enumerate(nodes.held(*range(len(nodes.names))))}

    @one_thread()
    def terms(self, around: Mapping[int, set[int]], contrasts: set[int]) -> dict[int, Terms]:
        """Return the terms of the nodes that vary. A node's neighbours and theirs predict its missing cells.

        To the score, a contrast is 0 in all the rows of other conditions.
        """
        values = self._values.copy()
        for j in self._nodes.columns(*contrasts):
            values[j] = values[j] == 1
        columns = {node: self._varying(values, node) for node in sorted({*around, *contrasts, *self.nuisance})}
        predictors: dict[int, list[int]] = {}
        for node, own in columns.items():
            near = around.get(node, set())
            blanket = [k for m in sorted(near.union([node], *(around[m] for m in near))) for k in columns[m]]
            predictors |= {j: [k for k in blanket if k != j] for j in own}
        imputation.fill(values, self._categorical, predictors, self.rng)
        return {
            node: Terms([Column(values[j], self._categorical[j]) for j in own], self.rng)
            for node, own in columns.items()
            if own
        }

    def rank_correlations(self, nodes: list[int]) -> tuple[list[int], Array, int]:
        """Return the nodes that are one ordered column, the correlations of their normal scores, and the rows used."""
        values = self._values[:, landmarks(self._values.shape[1], _CORRELATED_ROWS)]
        single = {node: own[0] for node in nodes if len(own := self._varying(values, node)) == 1}
        ordered = {node: j for node, j in single.items() if not self._categorical[j] or np.nanmax(values[j]) <= 1}
        seen, scores = ~np.isnan(values[list(ordered.values())]), np.zeros((len(ordered), values.shape[1]))
        for row, present, j in zip(scores, seen, ordered.values(), strict=True):
            row[present] = standardise(normal_scores(rankdata(values[j, present]) - 1))
        return list(ordered), scores @ scores.T / np.maximum(seen @ seen.T.astype(float), 1), values.shape[1]

    def marginals(self, node: int) -> list[Marginal]:
        """Return the observed values of each of the node's columns that varies."""
        return [Marginal(self._values[j], self._categorical[j]) for j in self._varying(self._values, node)]

    def measured(self, *nodes: int) -> Array:
        """Return which rows have all the nodes' cells."""
        return np.asarray(~np.isnan(self._values[[j for node in nodes for j in self._columns(node)]]).any(0))

    def noise_pvalue(self, noise: Array, child: int, parent: int) -> float:
        """Test a child's noise against a parent, where both were measured. A flagged test gives NaN."""
        columns = self._columns(parent)
        values = np.vstack([np.where(self.measured(child), noise, np.nan), self._values[columns]])
        kinds = (False, *(self._categorical[j] for j in columns))
        tester = self._tester_on(Table(tuple(range(len(values))), values, kinds, clusters=self._clusters))
        ((_, result),) = tester.answer([Query.from_columns([0], range(1, len(values)), [])])
        return np.nan if result.flag else result.pvalue

    def design_effect(self, terms: Mapping[int, Terms], links: set[Pair]) -> float:
        """Return the most by which clusters inflate the evidence on a link: 1 + (m − 1) ρₐ ρᵦ (Moulton 1986).

        m is the mean size of a row's cluster, and ρ a variable's intraclass correlation.
        """
        if self._clusters is None:
            return 1.0
        clusters = Clusters(self._clusters)
        rho = {node: float(clusters.correlation(each.scales[1]).max()) for node, each in terms.items()}
        return 1 + clusters.mates * max((rho.get(a, 0) * rho.get(b, 0) for a, b in links), default=0)

    def _columns(self, node: int) -> list[int]:
        return [self.nuisance[node]] if node in self.nuisance else self._nodes.columns(node)

    def _varying(self, values: Array, node: int) -> list[int]:
        """Return the node's columns that hold at least two distinct values, in an order set by their content."""
        varying = [j for j in self._columns(node) if len(np.unique(values[j, ~np.isnan(values[j])])) > 1]
        return sorted(varying, key=lambda j: digest(values[j]))
