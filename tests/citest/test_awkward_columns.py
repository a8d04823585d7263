"""Rare levels, skewed counts and columns that nearly determine each other give a p-value, and no numerical error."""

import numpy as np
import pandas as pd
import pytest

from kcipt_ci import Oracle, discover
from kcipt_ci.regression.ridge import inverse_root

pytestmark = pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning", "error::RuntimeWarning")


def column(rng, n, before):
    kind, shares = rng.integers(6 if before else 4), rng.uniform(0.2, 0.6) ** np.arange(rng.integers(2, 16))
    if kind == 0:
        return pd.Categorical(rng.choice(len(shares), n, p=shares / shares.sum()))
    if kind < 4:
        return [rng.poisson(rng.gamma(0.15, 2, n)), 10 - rng.geometric(0.8, n), rng.lognormal(2, 0.4, n).round()][
            kind - 1
        ]
    source = np.asarray(before[rng.integers(len(before))], float)
    nearly = np.where(rng.random(n) < 0.02, rng.permutation(source), source)
    return nearly if kind == 4 else pd.Categorical(np.minimum(nearly, np.quantile(nearly, 0.97)))


def awkward(rng, n):
    columns = []
    for _ in range(rng.integers(4, 7)):
        columns.append(column(rng, n, columns))
    return pd.DataFrame(dict(enumerate(columns)))


@pytest.mark.simulation
def test_every_test_gives_a_pvalue(rng):
    for _ in range(300):
        table = awkward(rng, rng.choice([300, 1000, 2000]))
        x, y, *given = rng.permutation(table.columns).tolist()
        assert 0 < Oracle(table, shortcut=False)(x, y, given) <= 1


@pytest.mark.parametrize("algorithm", ["pc", "hybrid"])
def test_every_search_ends(rng, algorithm):
    for _ in range(5):
        assert discover(awkward(rng, 300), algorithm=algorithm).tests.pvalue.between(0, 1).all()


def test_a_gram_matrix_that_rounding_made_indefinite_is_factorised():
    root = inverse_root(1e6 * np.array([[1, 1.0005], [1.0005, 1]]), 1.0)
    assert np.linalg.inv(root.T @ root) == pytest.approx(np.full((2, 2), 1e6), rel=0.002)
