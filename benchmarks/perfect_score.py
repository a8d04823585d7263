"""A perfect score: BIC on ten billion rows of a linear Gaussian model, for which a few rows stand in."""

from contextlib import contextmanager
from unittest import mock

import networkx as nx
import numpy as np

from kcipt_ci.data.table import Table
from kcipt_ci.regression.transforms import standardise
from kcipt_ci.search import factors, scoring
from kcipt_ci.search.score.local import Fit, FlexibleScore
from kcipt_ci.search.score.noise import NoiseScore
from kcipt_ci.search.score.sample import Sample

_ROWS, _PRETENDED_ROWS = 100, 1e10


class PerfectScore(FlexibleScore):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.n = _PRETENDED_ROWS

    def fit_terms(self, target, given):
        noise = target.scales[0]
        if given:
            lines = np.vstack([each.scales[0] for each in given])
            noise = noise - np.linalg.lstsq(lines.T, noise.T, rcond=None)[0].T @ lines
        return Fit(float(-self.n / 2 * np.log(noise.var()) - len(given) * np.log(self.n)), noise)

    def rough(self, child, parents):
        return self(child, parents)

    def gains(self, child, parents, others):
        without = self(child, parents)
        return {node: self(child, sorted({*parents, node})) - without for node in others}


def _probes(score, family):
    """Only the correlation of two noises is exact in these rows."""
    noise = standardise(score.fit(family).noise[0]) * (_PRETENDED_ROWS / _ROWS) ** 0.5
    return np.array([noise, np.zeros(_ROWS)])


@contextmanager
def in_use():
    """The few rows say nothing of whether columns look like measures of one factor."""
    with (
        mock.patch.object(scoring, "FlexibleScore", PerfectScore),
        mock.patch.object(NoiseScore, "probes", _probes),
        mock.patch.object(factors, "mark"),
    ):
        yield


def sample(dag, nodes, rng):
    """Return rows whose covariance is exactly that of a model on `dag` with random weights."""
    noises = rng.normal(size=(_ROWS, len(dag)))
    noises, values = np.linalg.qr(noises - noises.mean(0))[0].T, {}
    for node, noise in zip(nx.topological_sort(dag), noises, strict=True):
        value = noise + sum(rng.choice([-1, 1]) * rng.uniform(0.5, 1) * values[parent] for parent in dag.pred[node])
        values[node] = value / np.linalg.norm(value)
    labels = tuple(nodes.label(node) for node in range(len(nodes)) if nodes.has_columns(node))
    table = Table(labels, np.array([values[label] for label in labels]), (False,) * len(labels))
    return Sample(table, np.arange(_ROWS), nodes, None, 0)
