"""Seeded causal models whose whole graph is known, for scoring directions as well as adjacencies.

Each variable is standardised before its children use it, and the names are shuffled, so that neither a column's
variance nor its place gives the order away. A mechanism takes (rng, parents, Gaussian noise) and returns the child.
"""

import networkx as nx
import numpy as np
import pandas as pd

_LINKS = (
    lambda v: v,
    lambda v: np.tanh(2 * v),
    lambda v: np.sin(2 * v),
    np.abs,
    lambda v: np.exp(-v * v),
    lambda v: np.maximum(v, 0),
)
_WARPS = np.exp, lambda v: v + v**3 / 3, np.tanh, lambda v: -np.exp(-v / 2)


def standardise(a):
    return (a - a.mean(0)) / (a.std(0) + 1e-12)


def _line(rng, parents):
    return parents @ (rng.choice([-1, 1], parents.shape[1]) * rng.uniform(0.5, 1, parents.shape[1]))


def _curves(rng, parents):
    return _line(rng, np.stack([standardise(_LINKS[rng.integers(len(_LINKS))](p)) for p in parents.T], 1))


def _network(rng, inputs):
    hidden = np.tanh(inputs @ rng.normal(size=(inputs.shape[1], 10)) + rng.normal(size=10))
    return standardise(hidden @ rng.normal(size=10))


def gaussian(rng, parents, noise):
    return _line(rng, parents) + noise


def skewed(rng, parents, noise):
    draw = (rng.exponential, rng.uniform, rng.laplace, rng.gumbel)[rng.integers(4)]
    return _line(rng, parents) + standardise(draw(size=len(noise)))


def additive(rng, parents, noise):
    return _curves(rng, parents) + 0.7 * noise if parents.size else noise


def joint(rng, parents, noise):
    return _network(rng, parents) + 0.5 * noise if parents.size else noise


def spread(rng, parents, noise):
    return _curves(rng, parents) + 0.7 * np.exp(0.4 * _network(rng, parents)) * noise if parents.size else noise


def inner(rng, parents, noise):
    return _network(rng, np.c_[parents, noise]) + 0.2 * rng.normal(size=len(noise)) if parents.size else noise


def heavy(rng, parents, noise):
    return 1.5 * _line(rng, np.arcsinh(2 * parents)) + rng.standard_t(2.5, len(noise))


def steps(rng, parents, noise):
    jumps = (parents[..., None] > rng.uniform(-1, 1, (parents.shape[1], 2))).sum(2)
    return _line(rng, standardise(jumps)) + rng.uniform(-1.2, 1.2, len(noise))


def counts(rng, parents, noise):
    return rng.poisson(np.exp(1.5 + 0.5 * _line(rng, np.tanh(parents))))


def waves(rng, parents, noise):
    """A draw from a Gaussian process, with noise from a mixture."""
    features = np.cos(parents @ rng.normal(size=(parents.shape[1], 50)) + rng.uniform(0, 2 * np.pi, 50))
    return standardise(features @ rng.normal(size=50)) + 0.4 * noise + 0.8 * (rng.random(len(noise)) < 0.3)


def _cut(rng, column):
    if rng.random() < 0.5:
        return column
    return np.digitize(column, np.quantile(column, np.sort(rng.uniform(0.15, 0.85, rng.integers(1, 4)))))


def warp(rng, column):
    return _WARPS[rng.integers(len(_WARPS))](column)


def _gaps(rng, column):
    return np.where(rng.random(len(column)) < 0.1, np.nan, column.round(1))


def _blur(rng, column):
    return column + 0.4 * rng.normal(size=len(column))


# The mechanism; what becomes of a variable before its children use it; and what becomes of it when it is measured.
DEVELOPED = {
    "gaussian": (gaussian, None, None),
    "skewed": (skewed, None, None),
    "additive": (additive, None, None),
    "joint": (joint, None, None),
    "spread": (spread, None, None),
    "inner": (inner, None, None),
    "warped": (additive, None, warp),
    "warped_gaussian": (gaussian, None, warp),
    "mixed": (additive, _cut, None),
}
FURTHER = {
    "heavy": (heavy, None, None),
    "steps": (steps, None, None),
    "counts": (counts, None, None),
    "waves": (waves, None, None),
    "gappy": (additive, None, _gaps),
    "blurred": (additive, None, _blur),
}


def _structure(rng, d, degree):
    return np.triu(rng.random((d, d)) < degree / (d - 1), 1), [f"v{k:03}" for k in rng.permutation(d)]


def _named(data, edges, names):
    return pd.DataFrame(data, columns=names).sort_index(axis=1), {(names[a], names[b]) for a, b in np.argwhere(edges)}


def draw(name, seed, n=1000, d=15, degree=3):
    """Return a table and its true (source, target) pairs."""
    (mechanism, becomes, measured), rng = (DEVELOPED | FURTHER)[name], np.random.default_rng([seed, n, d, 1])
    (edges, names), data = _structure(rng, d, degree), np.zeros((n, d))
    for j in range(d):
        column = standardise(mechanism(rng, data[:, edges[:, j]], rng.normal(size=n)))
        data[:, j] = standardise(becomes(rng, column)) if becomes else column
    return _named(np.stack([measured(rng, column) for column in data.T], 1) if measured else data, edges, names)


def confounded_pair(name, seed, n=1000):
    """Return two children of one hidden cause."""
    (mechanism, _, measured), rng = DEVELOPED[name], np.random.default_rng([seed, n, 2])
    hidden = standardise(mechanism(rng, np.empty((n, 0)), rng.normal(size=n)))[:, None]
    pair = (standardise(mechanism(rng, hidden, rng.normal(size=n))) for _ in range(2))
    return pd.DataFrame(
        {k: measured(rng, column) if measured else column for k, column in zip("ab", pair, strict=True)}
    )


def messy(seed, n=800, d=12, hidden=3):
    """Return a table with hidden causes, selected rows, errors, ceilings and rounding, and its ancestral pairs."""
    rng, mechanisms = np.random.default_rng([seed, n, d, 4]), (gaussian, gaussian, skewed, heavy, inner, joint)
    (edges, names), data = _structure(rng, d + hidden, 3.2), np.zeros((n * 3 // 2, d + hidden))
    for j in range(d + hidden):
        column = standardise(rng.choice(mechanisms)(rng, data[:, edges[:, j]], rng.normal(size=len(data))))
        data[:, j] = standardise(_cut(rng, column)) if rng.random() < 0.6 else column
    selected = np.argsort(data[:, rng.integers(d + hidden)] + 2 * rng.normal(size=len(data)))[:n]
    data = np.stack([_record(rng, column) for column in data[np.sort(selected)].T], 1)
    table, truth = _named(data, edges, names)
    return table.iloc[:, :d], set(nx.transitive_closure(nx.DiGraph(truth)).edges)


def _record(rng, column):
    if len(np.unique(column)) < 10:
        return column
    column = column + rng.uniform(0, 0.5) * rng.normal(size=len(column))
    if rng.random() < 0.4:
        column = standardise(warp(rng, column.clip(-4, 4)))
    if rng.random() < 0.25:
        column = np.minimum(column, np.quantile(column, 0.8))
    return np.round(column * rng.uniform(1, 6)) if rng.random() < 0.5 else column


def logged_chain(seed, n=800):
    """Return the logs of a → b → c, which are linear with log-normal noise."""
    a, b, c = np.random.default_rng(seed).lognormal(size=(3, n))
    return np.log(pd.DataFrame({"a": a, "b": 0.8 * a + b, "c": 0.64 * a + 0.8 * b + c})), {("a", "b"), ("b", "c")}


def powers(seed, n=1000, d=4, base=8, law="uniform"):
    """Return columns that each add base^(gap − 1) times every earlier one, so that some effects nearly cancel."""
    data = getattr(np.random.default_rng(seed), law)(size=(n, d))
    for j in range(d):
        data[:, j] += data[:, :j] @ base ** np.arange(j)[::-1]
    return _named(data, np.triu(np.ones((d, d)), 1), list("abcdefgh"[:d]))


def experiments(seed, n=1000, each=200, d=15, degree=3):
    """Return linear Gaussian rows with a column `condition`, the true pairs, and each experiment's target.

    A third of the variables get one experiment each. Half of these replace the mechanism, and half only shift it.
    """
    rng = np.random.default_rng([seed, n, d, 3])
    (edges, names), targets = _structure(rng, d, degree), rng.permutation(d)[: d // 3].tolist()
    condition = rng.permutation(np.repeat(np.arange(len(targets) + 1), [n] + [each] * len(targets)))
    data = np.zeros((len(condition), d))
    for j in range(d):
        data[:, j] = standardise(gaussian(rng, data[:, edges[:, j]], rng.normal(size=len(data))))
        if j in targets:
            rows = condition == targets.index(j) + 1
            data[rows, j] = 1.5 + (rng.normal(size=each) if targets.index(j) % 2 else data[rows, j])
    table, truth = _named(data, edges, names)
    return table.assign(condition=condition), truth, {k: [names[j]] for k, j in enumerate(targets, 1)}


def scores(arrows, lines, truth):
    """Return the F1 of the arrows, the share of those on true adjacencies that are reversed, and errors per true edge.

    An error is an edge missing, extra or reversed. A true edge left open counts half.
    """
    pairs, true_pairs, left_open = (set(map(frozenset, edges)) for edges in (arrows | lines, truth, lines))
    right, backwards = len(arrows & truth), sum((b, a) in truth for a, b in arrows)
    errors = len(pairs ^ true_pairs) + backwards + len(left_open & true_pairs) / 2
    return 2 * right / (len(arrows) + len(truth)), backwards / max(right + backwards, 1), errors / len(truth)
