"""Discrete problems, and the textbook tests to which KCIPT is compared on them. The networks need pgmpy."""

import gzip
from functools import cache
from importlib.resources import files

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import xlogy

# Levels of X and of Y, strata, rows, the Dirichlet concentration of the margins, and the strength of the dependence.
TABLES = {
    "rare levels": (4, 4, 6, 1000, 0.3, 0.45),
    "many strata": (3, 3, 100, 1000, 2.0, 0.55),
    "tiny strata": (2, 2, 250, 800, 2.0, 0.8),
    "many levels": (15, 15, 2, 1000, 1.0, 0.35),
    "dense": (3, 3, 4, 1000, 5.0, 0.2),
}


def table(name, shared, dependent, seed):
    """Return codes x, y, z. The alternative tilts each stratum's table at random: all alike, if `shared`."""
    of_x, of_y, strata, n, concentration, strength = TABLES[name]
    rng = np.random.default_rng([seed, dependent, list(TABLES).index(name)])
    a, b = (rng.dirichlet(np.full(levels, concentration), strata) for levels in (of_x, of_y))
    tilt = rng.normal(size=(1 if shared else strata, of_x, of_y)) * strength * (0.6 if shared else 1)
    joint = (a[:, :, None] * b[:, None] * np.exp(dependent * tilt)).reshape(strata, -1).cumsum(1)
    z = rng.integers(strata, size=n)
    cell = (rng.random(n)[:, None] * joint[z, -1:] > joint[z]).sum(1)
    return cell // of_y, cell % of_y, z


def g_test(x, y, z, rng, draws=199):
    """Return the G-test's p-value under permutations within strata, so that it has its true level."""
    order = z.argsort()
    x, y, z = x[order], y[order], z[order]
    base = (z * (x.max() + 1) + x) * (y.max() + 1)
    copies = [y, *(y[(z + rng.random(len(z))).argsort()] for _ in range(draws))]
    values = np.array([xlogy(counts, counts).sum() for counts in (np.bincount(base + copy) for copy in copies)])
    return float(np.mean(values >= values[0] - 1e-9))


@cache
def model(name):
    from pgmpy.readwrite import BIFReader

    path = files("pgmpy") / "utils" / "example_models" / f"{name}.bif.gz"
    return BIFReader(string=gzip.decompress(path.read_bytes()).decode()).get_model()


def sample(name, n, seed):
    """Return integer codes drawn from one of bnlearn's networks, as pgmpy ships it, and its adjacent pairs."""
    network, rng, data = model(name), np.random.default_rng(seed), {}
    for node in nx.lexicographical_topological_sort(nx.DiGraph(network.edges)):
        cpd = network.get_cpds(node)
        chances = cpd.values[(slice(None), *(data[parent] for parent in cpd.variables[1:]))]
        chances = chances.reshape(len(chances), -1).cumsum(0)
        data[node] = (rng.random(n) * chances[-1] > chances).sum(0)
    return pd.DataFrame(data), set(map(frozenset, network.edges))
