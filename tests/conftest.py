import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def chain():
    """a → b → c"""
    a, b, c = np.random.default_rng(1).normal(size=(3, 300))
    return pd.DataFrame({"a": a, "b": a + b, "c": a + b + c})


@pytest.fixture
def fork():
    """a → c ← b, and c → d"""
    a, b, c, d = np.random.default_rng(2).normal(size=(4, 400))
    c = a + np.tanh(2 * b) + 0.6 * c
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": c + d})
