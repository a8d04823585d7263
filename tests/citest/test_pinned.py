"""Saved p-values are reused for as long as `ALGORITHM_VERSION` stands, so under one version they must not move.

After a change of method, raise it and the library's `VERSION`, and run `python -m tests.citest.test_pinned`. Refitted
tests are left out, because training magnifies rounding.
"""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.problems import autoregressive, draw
from kcipt_ci import __version__, kcipt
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
    school = np.repeat(np.arange(40), np.arange(40) ** 2 // 20 + 1)  # unequal sizes give the clusters unequal weights
    x, y, z = rng.normal(size=(3, len(school))) + rng.normal(size=(3, 40))[:, school]
    yield "clusters", (x, y + 0.2 * x), {"cluster": school}
    yield "clusters given z", (x + z, y + 0.2 * x + z, z), {"cluster": school}


def pvalues():
    return {name: kcipt(*data, **options).pvalue for name, data, options in cases()}


def test_pvalues_move_only_with_the_version():
    pinned = json.loads(PINS.read_text())
    assert pinned["version"] == ALGORITHM_VERSION, "Pin the new version's p-values: python -m tests.citest.test_pinned"
    assert pvalues() == pytest.approx(pinned["pvalues"], rel=0.01, abs=0), "The method changed: raise ALGORITHM_VERSION"


@pytest.mark.parametrize("function", ["arctan", "cos"])
def test_pvalues_do_not_follow_a_last_digit_in_which_processors_differ(function, monkeypatch):
    exact, before = getattr(np, function), pvalues()

    def one_digit_off(*arguments, **options):
        values = exact(*arguments, **options)
        return np.where(np.random.default_rng(0).random(values.shape) < 0.3, np.nextafter(values, 0), values)

    monkeypatch.setattr(np, function, one_digit_off)
    assert pvalues() == pytest.approx(before, rel=0.01, abs=0)


def series_of(version):
    return [int(number) for number in version.split(".")[:2]]


def test_each_version_of_the_method_starts_a_new_series_of_releases():
    """So a user who pins the first two numbers of `__version__` pins the p-values."""
    first_release = json.loads(PINS.read_text())["first_release"]
    firsts = [series_of(first_release[method]) for method in sorted(first_release, key=int)]
    assert all(earlier < later for earlier, later in pairwise(firsts)), "The method changed: raise VERSION"
    assert series_of(first_release[str(ALGORITHM_VERSION)]) == firsts[-1] <= series_of(__version__)


if __name__ == "__main__":
    first_release = json.loads(PINS.read_text())["first_release"]
    if str(ALGORITHM_VERSION) in first_release:
        raise SystemExit("This version is pinned already. Raise ALGORITHM_VERSION first.")
    first_release[str(ALGORITHM_VERSION)] = __version__
    pins = {"version": ALGORITHM_VERSION, "first_release": first_release, "pvalues": pvalues()}
    PINS.write_text(json.dumps(pins, indent=1) + "\n")
