"""Families of randomly drawn tests, on which the method's constants were chosen.

Unlike a scenario of `problems`, every draw has a size, a law of Z, a mechanism, noises and a dependence of its own.
"""

import numpy as np

SIZES, SIZE_SHARES = (100, 200, 400, 800, 2000), (0.15, 0.25, 0.3, 0.22, 0.08)
LAWS = (
    lambda rng, size: rng.normal(size=size),
    lambda rng, size: rng.normal(size=size),
    lambda rng, size: rng.uniform(-1.7, 1.7, size),
    lambda rng, size: rng.standard_t(4, size) / 1.4,
    lambda rng, size: rng.exponential(size=size) - 1,
    lambda rng, size: 0.5 * rng.normal(size=size) + rng.choice([-0.85, 0.85], size),
)
LINKS = (lambda v: v, np.tanh, np.abs, np.square, lambda v: np.sin(2 * v), lambda v: np.maximum(v, 0))


def standardise(a):
    return (a - a.mean(0)) / np.maximum(a.std(0), 1e-12)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def direction(rng, z):
    return standardise(z @ rng.normal(size=z.shape[1]))


def additive(rng, z):
    """A sum of one random curve for each column."""
    return sum(rng.normal() * standardise(pick(rng, LINKS)(column + 0.5 * rng.normal())) for column in z.T)


def network(rng, z):
    """One or two hidden layers with random weights."""
    activation = pick(rng, (np.tanh, lambda v: np.maximum(v, 0)))
    for _ in range(rng.integers(1, 3)):
        z = activation(z @ rng.normal(size=(z.shape[1], 6)) * 1.5 / z.shape[1] ** 0.5 + 0.5 * rng.normal(size=6))
    return direction(rng, z)


def trees(rng, z):
    """A sum of up to four trees of depth one or two."""

    def tree(depth):
        if not depth:
            return rng.normal()
        column = pick(rng, z.T)
        return np.where(column > np.quantile(column, rng.uniform(0.15, 0.85)), tree(depth - 1), tree(depth - 1))

    return sum(tree(rng.integers(1, 3)) for _ in range(rng.integers(1, 5)))


def process(rng, z):
    """A draw from a Gaussian process, by 60 random Fourier features, with a length scale for each column."""
    scales = np.exp(rng.uniform(-1, 0.7, (z.shape[1], 1))) * z.shape[1] ** 0.5
    return np.cos(z @ (rng.normal(size=(z.shape[1], 60)) / scales) + rng.uniform(0, 7, 60)) @ rng.normal(size=60)


def regimes(rng, z):
    """A mixture of two to four linear models, chosen by a more or less sharp softmax."""
    count = rng.integers(2, 5)
    gates = np.array([direction(rng, z) for _ in range(count)]) * log_uniform(rng, 1, 10)
    gates = np.exp(gates - gates.max(0))
    return sum(gate * (rng.normal() + direction(rng, z)) for gate in gates / gates.sum(0))


def smooth(rng, z):
    return pick(rng, (additive, network, process))(rng, z)


def draw_z(rng, n, correlations=(0, 0, 0.3, 0.6), least=1):
    """Return columns that share one factor, or follow each other like lags."""
    d, rho = max(pick(rng, (1, 1, 2, 2, 3, 3, 4, 6)), least), pick(rng, correlations)
    z, as_lags = pick(rng, LAWS)(rng, (n, d + 1)), rng.random() < 0.5
    for j in range(1, d + 1):
        z[:, j] = rho**0.5 * z[:, j - 1 if as_lags else 0] + (1 - rho) ** 0.5 * z[:, j]
    return standardise(z[:, 1:])


def link(rng, noise, other, x, z):
    """Return what the alternative adds to Y's noise, `other`, at a size that leaves room to gain or lose power.

    It is X's noise, a curve in that or in X, an effect whose sign changes with Z, or a change of spread.
    """
    curve = pick(rng, LINKS)
    spread = 0.7 * other * standardise(np.tanh(curve(noise)))
    shifts = map(standardise, (noise, noise, curve(noise), curve(x), noise * np.tanh(2 * z[:, 0])))
    return pick(rng, (*shifts, spread)) * rng.uniform(3, 5) / len(x) ** 0.5


def confounded(rng, dependent, mechanism, z, noise_range=(0.15, 1.2)):
    """Return X and Y with partly shared signals. The noise's spread may vary with Z, and the scale be skewed."""
    n, shared = len(z), standardise(mechanism(rng, z))
    f, g = (standardise(shared + pick(rng, (0, 0.5, 1)) * standardise(mechanism(rng, z))) for _ in range(2))
    spread = log_uniform(rng, *noise_range) * np.exp(pick(rng, (0, 0, 0.6)) * np.tanh(direction(rng, z)))
    a, b = (pick(rng, LAWS)(rng, n) for _ in range(2))
    x = f + spread * a
    y = g + spread * (b + dependent * link(rng, a, b, x, z))
    scales = (lambda v: v, lambda v: v, lambda v: v, lambda v: np.exp(0.8 * v), np.arcsinh)
    return pick(rng, scales)(x), pick(rng, scales)(y)


def of_mechanism(mechanism, **keywords):
    def family(rng, n, dependent):
        z = draw_z(rng, n)
        return *confounded(rng, dependent, mechanism, z, **keywords), z

    return family


def correlated(rng, n, dependent):
    """Strongly correlated columns. Half the time the signal depends on their contrasts as much as on their sum."""
    z = draw_z(rng, n, (0.8, 0.9, 0.95, 0.99, 0.998), least=2)
    seen = np.linalg.svd(z, full_matrices=False)[0] * n**0.5 if rng.random() < 0.5 else z
    return *confounded(rng, dependent, smooth, seen), z


def descendants(rng, n, dependent):
    """X causes Z, which causes Y."""
    x = pick(rng, LAWS)(rng, n)
    curves = standardise(np.array([smooth(rng, x[:, None]) for _ in range(rng.integers(1, 4))]).T)
    z = standardise(curves + log_uniform(rng, 0.3, 1.2) * rng.normal(size=curves.shape))
    noise = pick(rng, LAWS)(rng, n) + dependent * standardise(pick(rng, LINKS)(x)) * rng.uniform(4, 8) / n**0.5
    return x, standardise(smooth(rng, z)) + log_uniform(rng, 0.3, 1.2) * noise, z


def inner_noise(rng, n, dependent):
    """The noise is one more input of the mechanism."""
    z, (a, b) = draw_z(rng, n), rng.normal(size=(2, n))
    b = b + dependent * 1.5 * link(rng, a, b, a, z)
    shared = standardise(smooth(rng, z))
    x, y = (shared + standardise(network(rng, np.c_[z, noise])) + 0.3 * noise for noise in (a, b))
    return x, y, z


def discrete(rng, n, dependent):
    """Columns cut into a few levels. `draw` makes some of them categorical."""

    def cut(column):
        levels = pick(rng, (2, 3, 5, 8, 0))
        return (
            np.digitize(column, np.quantile(column, np.sort(rng.uniform(0.1, 0.9, levels - 1)))) if levels else column
        )

    z = np.array([cut(column) for column in draw_z(rng, n).T], float).T
    return *map(cut, confounded(rng, 1.5 * dependent, smooth, standardise(z), (0.5, 1.5))), z


def rare_events(rng, n, dependent):
    """Two indicators, each of the top 1% to 10% of a variable."""
    z = draw_z(rng, n)
    x, y = confounded(rng, 5 * dependent, smooth, z, (1, 4))
    return *(v > np.quantile(v, 1 - log_uniform(rng, 0.01, 0.1)) for v in (x, y)), z


def unconditional(rng, n, dependent):
    """No Z. The alternative tilts the copula by the product of a random wave in X and one in Y."""
    uniform = rng.random((2, 3 * n))
    waves = np.cos(np.pi * rng.integers(1, 6, (2, 1)) * uniform).prod(0)
    kept = rng.random(3 * n) < (1 + dependent * min(rng.uniform(8, 14) / n**0.5, 1) * waves) / 2
    return *uniform[:, kept][:, :n], np.empty((n, 0))


def determined(rng, n, dependent):
    """X and Y are exact functions of one coarse column. The alternative adds correlated noise."""
    z = rng.integers(int(log_uniform(rng, 3, 30)), size=(n, 1))
    x, y = (smooth(rng, standardise(z)) for _ in range(2))
    a, b = rng.normal(size=(2, n))
    return x + dependent * 0.3 * a, y + dependent * 0.3 * (b + link(rng, a, b, a, z)), z


def straight(rng, n, dependent):
    """Linear mechanisms and a linear link, given up to 12 columns: the ground of a partial correlation."""
    z = standardise(pick(rng, LAWS)(rng, (n, rng.integers(1, 13))) + rng.uniform(0, 1) * rng.normal(size=(n, 1)))
    a, b = pick(rng, LAWS)(rng, (2, n))
    b = b + dependent * a * rng.uniform(2, 4) / n**0.5
    return *(log_uniform(rng, 0.3, 3) * direction(rng, z) + noise for noise in (a, b)), z


def bent(rng, n, dependent):
    """The same with a shared curve that is too faint to see in X or Y alone: a sum of squares of 5 to 40 in all."""
    x, y, z = straight(rng, n, dependent)
    curve, design = smooth(rng, z), np.c_[np.ones(n), z]
    curve = (
        standardise(curve - design @ np.linalg.lstsq(design, curve, rcond=None)[0]) * (rng.uniform(5, 40) / n) ** 0.5
    )
    return x + curve, y + curve, z


def tails(rng, n, dependent):
    """Z is very skewed or has heavy tails, so a few remote rows hold most of a regression's error."""
    z = draw_z(rng, n)
    z = standardise(
        np.exp(z.clip(-4, 4) * rng.uniform(0.5, 1.3)) if rng.random() < 0.5 else rng.standard_t(2.5, z.shape)
    )
    return *confounded(rng, dependent, smooth, z), z


def strata(rng, n, dependent):
    """Every column has two to four levels, and each stratum of Z has its own law of X and Y."""
    z = rng.integers(rng.integers(2, 5), size=(n, rng.integers(1, 4)))
    stratum = np.unique(z, axis=0, return_inverse=True)[1].ravel()
    (a, b), (of_x, of_y, slopes) = rng.normal(size=(2, n)), rng.normal(size=(3, n))[:, stratum]
    b = b + dependent * pick(rng, (1, slopes)) * a * rng.uniform(4, 8) / n**0.5
    return *(np.digitize(v, np.sort(rng.uniform(-1, 1, rng.integers(1, 4)))) for v in (of_x + a, of_y + b)), z


FAMILIES = {
    "additive": of_mechanism(additive),
    "network": of_mechanism(network),
    "process": of_mechanism(process),
    "trees": of_mechanism(trees),
    "regimes": of_mechanism(regimes),
    "low noise": of_mechanism(smooth, noise_range=(0.01, 0.15)),
    "correlated": correlated,
    "descendants": descendants,
    "inner noise": inner_noise,
    "discrete": discrete,
    "rare events": rare_events,
    "unconditional": unconditional,
    "determined": determined,
    "straight": straight,
    "bent": bent,
    "tails": tails,
    "strata": strata,
}


def draw(name, dependent, seed, families=FAMILIES):
    """Return x, y and z, each as a list of (values, whether they are categories)."""
    rng = np.random.default_rng([seed, dependent, list(families).index(name)])
    parts = families[name](rng, rng.choice(SIZES, p=SIZE_SHARES), dependent)
    parts = [np.asarray(part, float).reshape(len(parts[0]), -1).T for part in parts]
    return [[(column, len(np.unique(column)) <= 8 and rng.random() < 0.5) for column in part] for part in parts]
