"""Seeded problems with known answers: single tests and random DAGs.

A scenario takes (rng, n, dependent, setting) and returns x, y, z. Its name ends in its setting, which is the
number of columns of Z except for `henon`, where it is the coupling.
"""

import numpy as np

from kcipt_ci import datasets


def standardise(a):
    return (a - a.mean(0)) / a.std(0)


def noises(rng, n, dependent, rho=0.2, draw=None):
    a, b = (draw or rng.normal)(size=(2, n))
    return a, (rho * a + np.sqrt(1 - rho**2) * b if dependent else b)


def index(z):
    return z.sum(1) / np.sqrt(z.shape[1])


def confounded(signal, noise, law=None):
    """Make a scenario in which X and Y are both signal(Z) plus noise."""

    def scenario(rng, n, dependent, d):
        z = law(rng, n, d) if law else rng.normal(size=(n, d))
        a, b = noises(rng, n, dependent)
        return signal(z) + noise * a, signal(z) + noise * b, z

    return scenario


def pnl(rng, n, dependent, d):
    return datasets.post_nonlinear(n, d, dependent=bool(dependent), rng=rng)[:3]


def henon(rng, n, dependent, gamma):
    return datasets.coupled_henon(n, gamma, dependent=bool(dependent), rng=rng)[:3]


def smooth(rng, n, dependent, d):
    z = rng.normal(size=(n, d))
    a, b = noises(rng, n, dependent)
    f = standardise(np.sin(1.5 * z).sum(1) + 0.5 * (z**2).sum(1))
    return f + 0.3 * a, np.tanh(f) * 1.5 + 0.3 * b, z


def hetero(rng, n, dependent, d):
    """Z sets the spread of both variables."""
    z = rng.normal(size=(n, d))
    return *(np.exp(0.7 * index(z)) * noise for noise in noises(rng, n, dependent)), z


def heavy(rng, n, dependent, d):
    """Student t with two degrees of freedom everywhere."""
    z = rng.standard_t(2, size=(n, d))
    a, b = noises(rng, n, dependent, 0.15, lambda size: rng.standard_t(2, size))
    return z.sum(1) + a, z.sum(1) + b, z


def flip(rng, n, dependent, d):
    """The dependence changes sign with Z, so it averages to zero."""
    z = rng.normal(size=(n, d))
    a, b = noises(rng, n, dependent, 0.35)
    return z[:, 0] + a, z[:, 0] + np.sign(z[:, 0]) * b, z


def square(rng, n, dependent, d):
    """Uncorrelated but dependent noises."""
    z, (a, b) = rng.normal(size=(n, d)), rng.normal(size=(2, n))
    return index(z) + a, index(z) + b + dependent * 0.2 * a**2, z


def scale(rng, n, dependent, d):
    """X sets the spread of Y."""
    z, (a, b) = rng.normal(size=(n, d)), rng.normal(size=(2, n))
    return index(z) + a, index(z) + b * np.exp(dependent * 0.25 * a), z


def mixed(rng, n, dependent, d):
    """Binary X, integer Y, and a four-level code in Z."""
    z = np.c_[rng.integers(0, 4, n), rng.normal(size=(n, d - 1))]
    a, b = noises(rng, n, dependent, 0.3)
    f = np.array([-1, 1.5, -0.5, 0.7])[z[:, 0].astype(int)] + z[:, 1:].sum(1)
    return f + a > 0, np.round(f + b), z


def mediator(rng, n, dependent, d):
    """X causes Z, which causes Y; the alternative adds a direct effect."""
    x = rng.normal(size=n)
    links = (np.square, np.tanh, lambda v: np.sin(2 * v))[:d]
    z = np.stack([link(x) + 0.4 * rng.normal(size=n) for link in links], 1)
    return x, np.tanh(z).sum(1) * 1.5 + 0.5 * rng.normal(size=n) + dependent * 0.2 * x, z


def skew(rng, n, dependent, d):
    """Log-normal everything, with multiplicative noise."""
    z = rng.normal(size=(n, d))
    a, b = noises(rng, n, dependent)
    return np.exp(1.5 * index(z) + 0.5 * a), np.exp(1.5 * index(z) + 0.5 * b), np.exp(1.5 * z)


def counts(rng, n, dependent, d):
    """Poisson counts with many zeros."""
    z = rng.normal(size=(n, d))
    a, b = noises(rng, n, dependent, 0.8)
    return rng.poisson(np.exp(1.2 * index(z) + 0.5 * a)), rng.poisson(np.exp(1.2 * index(z) + 0.5 * b)), z


def ties(rng, n, dependent, d):
    """Five-point scales."""
    z = rng.integers(1, 6, size=(n, d))
    f = 1 + z.prod(1) ** (1 / d) * 0.7
    return *(np.clip(np.round(f + 0.7 * noise), 1, 5) for noise in noises(rng, n, dependent, 0.25)), z


def censored(rng, n, dependent, d):
    """Half of every column sits at a detection limit."""
    z = np.maximum(rng.normal(size=(n, d)), 0)
    return *(np.maximum(2 * index(z) - 1 + 0.5 * noise, 0) for noise in noises(rng, n, dependent, 0.3)), z


def outliers(rng, n, dependent, d):
    """Two per cent of the cells are wild."""
    z = rng.normal(size=(n, d))
    a, b = noises(rng, n, dependent)
    wild = 100 * rng.normal(size=(d + 2, n)) * (rng.random((d + 2, n)) < 0.02)
    z = z + wild[2:].T
    f = 2 * np.tanh(index(z))
    return f + 0.5 * a + wild[0], f + 0.5 * b + wild[1], z


def rare(rng, n, dependent, d):
    """Two events that each occur in about one row in twenty."""
    z = rng.normal(size=(n, d))
    return *(index(z) + noise > 2.3 for noise in noises(rng, n, dependent, 0.6)), z


def nearly_collinear(rng, n, d):
    return rng.normal(size=(n, 1)) + 0.02 * rng.normal(size=(n, d))


def sharing_a_factor(rng, n, d):
    return rng.normal(size=(n, 1)) + 0.15 * rng.normal(size=(n, d))


def sharing_a_scale(rng, n, d):
    return np.exp(sharing_a_factor(rng, n, d))


def successive_lags(rng, n, d):
    return rng.normal(size=(n, 1)) + 0.2 * rng.normal(size=(n, d)).cumsum(1)


def named(settings):
    return {f"{name}{setting}": (make, setting) for name, (make, *each) in settings.items() for setting in each}


STANDARD = named({
    "pnl": (pnl, 1, 5, 20),
    "henon": (henon, 0.1, 0.3),
    "linear": (confounded(index, 0.3), 1, 5),
    "smooth": (smooth, 1, 3),
    "inter": (confounded(lambda z: standardise(np.tanh(z[:, 0] * z[:, 1]) + np.sin(z.sum(1))), 0.5), 2, 3),
    "wiggly": (confounded(lambda z: np.sin(8 * z[:, 0]), 0.3), 1, 2),
    "hetero": (hetero, 1, 3),
    "heavy": (heavy, 2),
    "flip": (flip, 1, 3),
    "square": (square, 2),
    "scale": (scale, 2),
    "mixed": (mixed, 2),
    "mediator": (mediator, 1, 3),
})  # fmt: skip
ROUGH = named({
    "step": (confounded(lambda z: np.sign(z[:, 0] - 0.3), 0.4), 1, 3),
    "stairs": (confounded(lambda z: np.floor(1.5 * z[:, 0]), 0.4), 2),
    "oblique": (confounded(lambda z: np.sign(index(z)), 0.5), 2),
    "kink": (confounded(lambda z: np.abs(z).max(1) * 2, 0.4), 3),
    "ball": (confounded(lambda z: 2.0 * ((z**2).sum(1) < 2.4), 0.5), 3),
    "least": (confounded(lambda z: z[:, :3].min(1) * 2, 0.4), 6),
    "product": (confounded(lambda z: z[:, 0] * z[:, 1], 0.4), 4),
    "collinear": (confounded(lambda z: z[:, 0] + np.sin(50 * (z[:, 0] - z[:, 1])), 0.4, nearly_collinear), 3),
    "tight": (confounded(lambda z: np.tanh(z).sum(1), 0.01), 2),
    "skew": (skew, 1, 3),
    "counts": (counts, 2),
    "ties": (ties, 3),
    "censored": (censored, 2),
    "outliers": (outliers, 2),
    "rare": (rare, 2),
})  # fmt: skip
# Confounding through a small contrast of correlated columns.
CONTRASTS = named({
    "contrast": (confounded(lambda z: np.tanh(5 * (z[:, 0] - z[:, 1])) + z[:, 2], 0.5, sharing_a_factor), 4),
    "ratio": (confounded(lambda z: np.tanh(10 * np.log(z[:, 0] / z[:, 1])) + np.log(z[:, 2]), 0.5, sharing_a_scale), 4),
    "gap": (confounded(lambda z: np.tanh(10 * (z[:, 0] - z[:, 1])) + np.log(z[:, 2]), 0.5, sharing_a_scale), 4),
    "turn": (confounded(lambda z: np.abs(5 * (z[:, 0] - 2 * z[:, 1] + z[:, 2])) + z[:, 0], 0.5, successive_lags), 3),
})  # fmt: skip
# Confounding that a few hundred rows cannot resolve: the cases for the misfit diagnostic.
HOSTILE = named({
    "checker": (confounded(lambda z: np.sign(np.sin(3 * z)).prod(1), 0.3), 2),
    "ripple": (confounded(lambda z: np.sin(4 * z[:, 0] * z[:, 1]), 0.3), 2),
    "ridge": (confounded(lambda z: np.sin(5 * index(z)), 0.3), 3),
    "xor": (confounded(lambda z: np.sign(z).prod(1), 0.5), 2, 4),
})  # fmt: skip
SCENARIOS = STANDARD | ROUGH | CONTRASTS | HOSTILE


def draw(name, n, dependent, seed):
    """Return x, y, z as two-dimensional float arrays."""
    make, setting = SCENARIOS[name]
    rng = np.random.default_rng([seed, n, dependent])
    return [np.asarray(v, float).reshape(n, -1) for v in make(rng, n, dependent, setting)]


def random_dag(seed, n, d=10, degree=2.4):
    """Return data from a nonlinear additive-noise DAG, and its adjacency matrix."""
    rng = np.random.default_rng(seed)
    edges = np.triu(rng.random((d, d)) < degree / (d - 1), 1)
    links = [lambda v: v, lambda v: np.tanh(2 * v), lambda v: np.sin(2 * v), np.abs, lambda v: np.exp(-v * v)]
    data = np.zeros((n, d))
    for j in range(d):
        signal = np.zeros(n)
        for i in np.flatnonzero(edges[:, j]):
            weight = rng.choice([-1, 1]) * rng.uniform(0.6, 1)
            signal += weight * standardise(links[rng.integers(5)](data[:, i]))
        data[:, j] = standardise(signal + 0.6 * rng.normal(size=n))
    return data, edges


def autoregressive(rng, n, coefficients):
    """Return independent stationary AR(1) series, one column for each coefficient."""
    series = rng.normal(size=(n + 200, len(coefficients)))
    for t in range(1, len(series)):
        series[t] += np.asarray(coefficients) * series[t - 1]
    return series[-n:]
