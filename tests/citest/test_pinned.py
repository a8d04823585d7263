"""Saved p-values are reused for as long as `ALGORITHM_VERSION` stands, so under one version they must not move.

After a change of method, raise the version and run `python -m tests.citest.test_pinned`. Refitted tests are left
out, because training magnifies rounding.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.problems import autoregressive, draw
from kcipt_ci import kcipt
from kcipt_ci.citest.options import ALGORITHM_VERSION

PINS = Path(__file__).parent / "pinned_pvalues.json"
SCENARIOS = (
    *("pnl5", "pnl20", "henon0.1", "linear1", "smooth1", "wiggly1", "hetero3", "heavy2", "flip3", "scale2", "mixed2"),
    *("step1", "collinear3", "tight2", "skew3", "counts2", "ties3", "censored2", "outliers2", "rare2"),
)
OPTIONS = (
    {"kernel": "gaussian"},
    {"kernel": "polynomial", "kernel_z": "linear"},
    {"distance": "regression"},
    {"rng": 7},
    {"method": "split", "B": 3, "null": "gamma"},
)


def cases():
    for name in SCENARIOS:
        yield name, draw(name, 300, 0, 0), {}
    for n in (40, 1500, 6000):
        yield f"{n} rows", draw("linear5", n, 0, 1), {}
    for options in OPTIONS:
        yield str(options), draw("linear1", 120, 1, 2), options
    rng = np.random.default_rng(0)
    z, a, b = np.random.default_rng(1).normal(size=(3, 3000))
    yield "shortcut", (z + a, z + 0.25 * a + b, z), {}
    yield "no z", rng.normal(size=(2, 200)), {}
    yield "serial", autoregressive(rng, 400, [0.8, 0.7, 0.6]).T, {"serial": True}
    yield "categories", [pd.Categorical(rng.integers(levels, size=400)) for levels in (3, 20, 5)], {}
    yield "missing", np.where(rng.random((3, 300)) < 0.1, np.nan, rng.normal(size=(3, 300))), {}


def pvalues():
    return {name: kcipt(*data, **options).pvalue for name, data, options in cases()}


def test_pvalues_move_only_with_the_version():
    pinned = json.loads(PINS.read_text())
    assert pinned["version"] == ALGORITHM_VERSION, "Pin the new version's p-values: python -m tests.citest.test_pinned"
    assert pvalues() == pytest.approx(pinned["pvalues"], rel=0.01, abs=0), "The method changed: raise ALGORITHM_VERSION"


if __name__ == "__main__":
    if PINS.exists() and json.loads(PINS.read_text())["version"] == ALGORITHM_VERSION:
        raise SystemExit("This version is pinned already. Raise ALGORITHM_VERSION first.")
    PINS.write_text(json.dumps({"version": ALGORITHM_VERSION, "pvalues": pvalues()}, indent=1) + "\n")
