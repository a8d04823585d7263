"""The worlds of `worlds` with true effects, from running the same model again with the treatment changed."""

from contextlib import contextmanager
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks import worlds
from kcipt_ci.effect import estimator, interval
from kcipt_ci.effect.nudge import nudged

POPULATION = 20_000  # rows behind a true effect


def sample(treatment, outcome, covariates, clusters=None):
    """Return complete rows of equal weight, as the estimator takes them."""
    ones = np.ones(len(outcome))
    clusters = np.arange(len(outcome)) if clusters is None else clusters
    return estimator.Sample(treatment, outcome, covariates, clusters, ones, ones, 0 * ones)


def slope(*columns):
    """Return our estimate of the effect of one unit more, given the arguments of `sample` and no graph."""
    rows = sample(*columns)
    return interval.estimate(
        [(rows, *estimator.compare_doses(rows, [None], "all", 0))], "difference", len(rows.outcome)
    )


class World:
    """`table` is a sample of the population, and `dag` its graph."""

    def __init__(self, name, seed, n=1000, d=15, degree=3):
        self._setting, self._constants = (name, seed, d, degree), []
        self._inner, self._measured, edges = self._run()
        self.names = [f"v{k:03}" for k in np.random.default_rng(seed).permutation(d)]
        self.table = pd.DataFrame(self._measured[:n], columns=self.names).sort_index(axis=1)
        self.dag = nx.relabel_nodes(nx.DiGraph(edges), dict(enumerate(self.names)))

    def effect(self, treatment, outcome):
        """Return the change in the mean outcome for each unit by which the measured treatment is nudged."""
        x, y = self.names.index(treatment), self.names.index(outcome)
        order, (higher, lower) = self._measured[:, x].argsort(), nudged(self._measured[:, x])
        inner = (np.interp(values, self._measured[order, x], self._inner[order, x]) for values in (higher, lower))
        above, below = (self._run({x: values})[1][:, y].mean() for values in inner)
        return float((above - below) / (higher - lower).mean())

    def _run(self, fixed=()):
        """Return the variables, their measurements and the edges. Every run has the same noises."""
        name, seed, d, degree = self._setting
        (mechanism, becomes, measured), rng = worlds.DEVELOPED[name], np.random.default_rng([seed, d, 5])
        edges, data = np.triu(rng.random((d, d)) < degree / (d - 1), 1), np.zeros((POPULATION, d))
        with self._same_constants():
            for j in range(d):
                column = worlds.standardise(mechanism(rng, data[:, edges[:, j]], rng.normal(size=POPULATION)))
                column = worlds.standardise(becomes(rng, column)) if becomes else column
                data[:, j] = dict(fixed).get(j, column)
        return data, np.stack([measured(rng, column) for column in data.T], 1) if measured else data, edges

    @contextmanager
    def _same_constants(self):
        """The mechanisms take means, spreads and quantiles from their inputs. A later run reuses those of the first."""
        recorded, quantile = iter(self._constants.copy()), np.quantile

        def constant(value):
            self._constants.append(value := next(recorded, value))
            return value

        def standardise(a):
            return (a - constant(a.mean(0))) / constant(a.std(0) + 1e-12)

        with (
            mock.patch.object(worlds, "standardise", standardise),
            mock.patch.object(np, "quantile", lambda *arguments: constant(quantile(*arguments))),
        ):
            yield

    def optimal_set(self, treatment, outcome):
        """Return the parents of the outcome and its mediators that are no effects of the treatment."""
        after = nx.descendants(self.dag, treatment) | {treatment}
        causal = (after & nx.ancestors(self.dag, outcome) | {outcome}) - {treatment}
        return sorted({parent for node in causal for parent in self.dag.pred[node]} - after - {outcome})
