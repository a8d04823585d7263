"""Families of randomly drawn tests, on which no constant of the method was chosen. They are drawn as in `families`."""

from functools import cache

import numpy as np
from sklearn import datasets

from benchmarks.families import (
    confounded,
    direction,
    draw_z,
    link,
    log_uniform,
    of_mechanism,
    pick,
    smooth,
    standardise,
)


def laws(rng, z):
    """A product of powers of positive columns, which may saturate as in Michaelis and Menten's law."""
    rate = np.exp(0.4 * z.clip(-4, 4) @ rng.choice([-1, 0.5, 1, 2], z.shape[1]) / z.shape[1] ** 0.5)
    return rate if rng.random() < 0.5 else rate / (log_uniform(rng, 0.3, 3) + rate)


def bumps(rng, z):
    """One to five Gaussian bumps, centred on rows."""
    distances = np.linalg.norm(z - z[rng.integers(len(z), size=rng.integers(1, 6)), None], axis=2)
    return rng.normal(size=len(distances)) @ np.exp(-((distances / rng.uniform(0.6, 1.5)) ** 2) / z.shape[1])


def waves(rng, z):
    """A slope, and a wave along a random direction."""
    return rng.random() * direction(rng, z) + np.sin(rng.uniform(1, 5) * direction(rng, z) + rng.uniform(0, 7))


def bottleneck(rng, z):
    """The least of two to four linear supplies, as in Liebig's law of the minimum."""
    return np.min([direction(rng, z) + 0.5 * rng.normal() for _ in range(rng.integers(2, 5))], 0)


def thresholds(rng, z):
    """A smooth effect, and a jump at a threshold in one column, as at an age of eligibility."""
    return standardise(smooth(rng, z)) + rng.normal() * 1.5 * (pick(rng, z.T) > rng.uniform(-1, 1))


@cache
def bundled_tables():
    return [load().data for load in (datasets.load_diabetes, datasets.load_wine, datasets.load_breast_cancer)]


def measured(rng, _, dependent):
    """Z is up to six columns of a real table that scikit-learn ships, with their ties, skew and near copies."""
    table = pick(rng, bundled_tables())
    z = standardise(table[:, rng.choice(table.shape[1], rng.integers(1, 7), replace=False)])
    return *confounded(rng, dependent, pick(rng, (smooth, direction)), z), z


def counts(rng, n, dependent):
    """Overdispersed counts with a log link."""
    z = draw_z(rng, n)
    rates = confounded(rng, 2 * dependent, pick(rng, (smooth, direction)), z, (0.7, 1.5))
    return *(rng.poisson(log_uniform(rng, 1, 20) * np.exp(0.8 * standardise(v).clip(-4, 4))) for v in rates), z


def recorded(rng, n, dependent):
    """Every column is rounded, and X and Y may sit at a detection limit."""
    z = np.round(draw_z(rng, n) * log_uniform(rng, 1, 10))
    x, y = confounded(rng, dependent, pick(rng, (smooth, direction)), standardise(z), (0.4, 1.2))
    floored = (np.maximum(v, np.quantile(v, pick(rng, (0, 0.2, 0.5)))) for v in map(standardise, (x, y)))
    return *(np.round(v * log_uniform(rng, 2, 20)) for v in floored), z


def sites(rng, n, dependent):
    """Each of up to eight sites has its own level and its own slope."""
    z, site = draw_z(rng, n), rng.integers(rng.integers(2, 9), size=n)
    (levels, slopes), (a, b) = rng.normal(size=(2, 8)), rng.normal(size=(2, n))
    shared, spread = levels[site] + (1 + 0.5 * slopes[site]) * direction(rng, z), log_uniform(rng, 0.3, 1.5)
    x = shared + spread * a
    return x, shared + spread * (b + dependent * link(rng, a, b, x, z)), np.c_[z, site]


FRESH = {
    "laws": of_mechanism(laws),
    "bumps": of_mechanism(bumps),
    "waves": of_mechanism(waves),
    "bottleneck": of_mechanism(bottleneck),
    "thresholds": of_mechanism(thresholds),
    "measured": measured,
    "counts": counts,
    "recorded": recorded,
    "sites": sites,
}
