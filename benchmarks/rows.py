"""Seeded problems whose rows are not independent draws of unrelated columns."""

import numpy as np

# Each design gives the clusters' sizes.
DESIGNS = {
    "20 × 30": lambda rng: np.full(20, 30),
    "150 × 4": lambda rng: np.full(150, 4),
    "300 × 2": lambda rng: np.full(300, 2),
    "10 × 100": lambda rng: np.full(10, 100),
    "40 unequal": lambda rng: np.ceil(8 * rng.lognormal(0, 1.2, 40)).astype(int),
}
# The intraclass correlations of X's noise, of Y's, and of each column of Z. With 1 a variable is the cluster's own.
LEVELS = {
    "no Z": (0.5, 0.5, ()),
    "Z of rows": (0.5, 0.5, (0,)),
    "Z of both": (0.5, 0.5, (0.5, 0.5)),
    "Z of clusters": (0.5, 0.5, (1,)),
    "X of clusters": (1, 0.5, (1, 1)),
    "all of clusters": (1, 1, (1,)),
}


def clustered(design, levels, dependent, seed):
    """Return x, y, z and the clusters' labels. The alternative correlates the noises, by more for fewer clusters."""
    rng = np.random.default_rng([seed, dependent, list(DESIGNS).index(design), list(LEVELS).index(levels)])
    sizes = DESIGNS[design](rng)
    labels = np.repeat(np.arange(len(sizes)), sizes)

    def column(share):
        return share**0.5 * rng.normal(size=len(sizes))[labels] + (1 - share) ** 0.5 * rng.normal(size=len(labels))

    of_x, of_y, of_z = LEVELS[levels]
    z, a, b = np.array([column(share) for share in of_z]).reshape(-1, len(labels)).T, column(of_x), column(of_y)
    signal = (z + np.sin(2 * z)).sum(1)
    return signal + a, signal + b + dependent * 2 / len(sizes) ** 0.5 * a, z, labels


# Columns that are functions of a, b and c.
DERIVED = {
    "bmi": lambda a, b, c: (75 + 12 * a) / (1.7 + 0.1 * b) ** 2,
    "ratio": lambda a, b, c: np.exp(0.5 * a) / np.exp(0.5 * b),
    "maximum": lambda a, b, c: np.maximum(a, b),
    "norm": lambda a, b, c: np.sqrt(a**2 + b**2 + c**2),
    "rounded sum": lambda a, b, c: np.round(a + b),
    "threshold": lambda a, b, c: a > 0.6,
    "threshold of a sum": lambda a, b, c: a + b > 0.5,
    "either": lambda a, b, c: (a > 0.5) | (b > 0.5),
    "rounded copy": lambda a, b, c: np.round(1.8 * a + 32, 1),
}


def derived(name, seed, n=500):
    """Return columns a, b, c, the function x of them, and y = x + noise."""
    a, b, c, noise = np.random.default_rng([seed, list(DERIVED).index(name)]).normal(size=(4, n))
    x = DERIVED[name](a, b, c)
    return {"a": a, "b": b, "c": c, "x": x, "y": x / x.std() + noise}
