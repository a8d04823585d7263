"""Seeded time series whose lagged graph is known, and the score of a graph found on one."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.integrate import odeint

from kcipt_ci import datasets

_BURN_IN = 500


class World(NamedTuple):
    """`truth` has the (source, target, lag) of links between series, with None for any lag."""

    table: pd.DataFrame
    truth: set
    options: dict


def simulate(rng, n, memory, links):
    """`links` holds (source, target, lag, function) with source < target, so that the process is stable."""
    x = rng.normal(size=(n + _BURN_IN, len(memory)))
    for t in range(5, len(x)):
        for j, own in enumerate(memory):
            x[t, j] += own * x[t - 1, j] + sum(f(x[t - lag, i]) for i, target, lag, f in links if target == j)
    return x[_BURN_IN:]


def _links(rng, d, count, lags, shapes=(lambda v: v,)):
    links = []
    for i, j in rng.permutation(np.transpose(np.triu_indices(d, 1)))[:count]:
        weight, shape = rng.choice([-0.4, -0.3, 0.3, 0.4]), shapes[rng.integers(len(shapes))]
        links.append((i, j, int(rng.choice(lags)), lambda v, weight=weight, shape=shape: weight * shape(v)))
    return links


def linear(rng, n):
    links = _links(rng, 6, 8, [0, 0, 1, 1, 2, 3])
    return simulate(rng, n, rng.choice([0.3, 0.6, 0.8, 0.9], 6), links), links, {"max_lag": 3, "same_time": True}


def toy(rng, n):
    """tigramite's own random linear models, which may have feedback."""
    from tigramite.toymodels import structural_causal_processes as toys

    while True:
        seed = int(rng.integers(2**31))
        model, _ = toys.generate_structural_causal_process(
            N=6,
            L=6,
            dependency_coeffs=[-0.5, -0.3, 0.3, 0.5],
            auto_coeffs=[0.5, 0.7, 0.9],
            contemp_fraction=0.3,
            max_lag=3,
            seed=seed,
        )
        with np.errstate(all="ignore"):  # some models explode
            x, unstable = toys.structural_causal_process(model, n, [rng.standard_normal] * 6, seed=seed)
        if not unstable and np.abs(x).max() < 1e3:
            links = [(i, j, -lag, None) for j in model for (i, lag), *_ in model[j] if i != j]
            return x, links, {"max_lag": 3, "same_time": True}


def nonlinear(rng, n):
    shapes = [lambda v: v, lambda v: 3 * np.sin(v), lambda v: 4 * np.exp(-v * v / 2), lambda v: 1.5 * np.abs(v)]
    links = _links(rng, 6, 8, [0, 0, 1, 1, 2, 3], shapes)
    return simulate(rng, n, rng.choice([0.3, 0.6, 0.8], 6), links), links, {"max_lag": 3, "same_time": True}


def persistent(rng, n):
    links = _links(rng, 5, 3, [1, 2])
    return simulate(rng, n, rng.choice([0.95, 0.97, 0.99], 5), links), links, {"max_lag": 2}


def walks(rng, n):
    links = [link for link in _links(rng, 5, 7, [1, 2]) if link[1] > 1]
    return simulate(rng, n, [1, 1, 0.5, 0.5, 0.5], links), links, {"max_lag": 2}


def lorenz(rng, n):
    def slope(x, _):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 10

    x = odeint(slope, rng.normal(size=10), np.arange(n + _BURN_IN) / 10)[_BURN_IN:]
    links = [((j + step) % 10, j, None, None) for j in range(10) for step in (-2, -1, 1)]
    return x + 0.1 * rng.normal(size=x.shape), links, {"max_lag": 2}


def calm(rng, n):
    links = _links(rng, 5, 3, [1, 2])
    return simulate(rng, n, [0.5] * 5, links), links, {"max_lag": 2}


def trend(rng, n):
    x, links, options = calm(rng, n)
    return x + rng.uniform(4, 10, 5) * np.linspace(0, 1, n)[:, None] ** 2, links, options | {"trend": True}


def season(rng, n):
    x, links, options = calm(rng, n)
    wave = 2 * np.sin(2 * np.pi * np.arange(n)[:, None] / 12 + rng.uniform(0, 6, 5))
    return x + wave, links, options | {"season": 12}


def panel(rng, n, steps=20):
    x, links, options = calm(rng, n)
    unit = np.arange(n) // steps
    return np.c_[x + 2 * rng.normal(size=n)[unit, None], unit], links, options | {"runs": "unit", "context": "unit"}


def short_panel(rng, n):
    return panel(rng, 4 * n, steps=8)


def short(rng, n):
    """Two fifths of the steps, ten series and weak links, as in fifty years of quarters."""
    links = _links(rng, 10, 11, [0, 0, 0, 1], [lambda v: 0.75 * v])
    return simulate(rng, 2 * n // 5, rng.choice([0.3, 0.5], 10), links), links, {"max_lag": 1, "same_time": True}


def henon(rng, n, noise=0.0):
    data, truth = datasets.henon_network(n, 5, noise=noise, rng=rng)
    links = [(int(a[1:]), int(b[1:]), None, None) for a, b, _ in truth.to_numpy() if a != b]
    return data.to_numpy(), links, {"max_lag": 2}


def noisy_henon(rng, n):
    return henon(rng, n, noise=0.1)


_MAKERS = (
    linear,
    short,
    toy,
    nonlinear,
    persistent,
    walks,
    lorenz,
    trend,
    season,
    panel,
    short_panel,
    henon,
    noisy_henon,
)
WORLDS = {make.__name__: make for make in _MAKERS}


def draw(make, seed, n=500):
    """Name the series at random, so that no method gains from their order."""
    rng = np.random.default_rng([seed, n])
    x, links, options = make(rng, n)
    names = [f"s{k}" for k in rng.permutation(x.shape[1] - ("runs" in options))]
    table = pd.DataFrame(x, columns=names + ["unit"] * ("runs" in options)).sort_index(axis=1)
    return World(table, {(names[i], names[j], lag) for i, j, lag, _ in links}, options)


def score(edges, truth):
    """Return the F1 of (source, kind, target, lag) rows between series, and the same-time arrows right and wrong."""
    any_lag = any(lag is None for *_, lag in truth)

    def key(source, target, lag):
        return (source, target) if any_lag else (source, target, lag) if lag else frozenset((source, target))

    found, true = {key(s, t, lag) for s, _, t, lag in edges if s != t}, {key(*link) for link in truth}
    arrows = [(s, t) for s, kind, t, lag in edges if kind == "-->" and lag == 0]
    right, wrong = sum((s, t, 0) in truth for s, t in arrows), sum((t, s, 0) in truth for s, t in arrows)
    return 2 * len(found & true) / (len(found) + len(true)), right, wrong
