"""The results do not depend on the width of NumPy's default integer."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.problems import draw
from kcipt_ci import Oracle, discover, kcipt
from tests.citest.test_pinned import pvalues

IMITATION = """
import json, sys
from tests.narrow_integers import imitate
imitate()
from tests.citest.test_narrow_integers import outcomes
print(json.dumps(outcomes(sys.argv[1])))
"""
LONG = 70_000  # rows, whose square overflows int32


def outcomes(cache_path):
    rng = np.random.default_rng(0)
    x, y, z = rng.normal(size=(3, LONG))
    schools = np.arange(600) // 50
    table = pd.DataFrame({"a": x, "b": x + y, "c": np.rint(x + y + z), "d": np.where(z > 0, "u", "v")})[:300]
    results = {
        "counts": kcipt(*rng.integers(3, size=(3, 500))),
        "large clusters": kcipt(x[:600], y[:600], schools + z[:600] / 100, cluster=schools),
        "long": kcipt(x, y, z),
        "long and dependent": kcipt(x, x + y, z),
        "long with many clusters": kcipt(x, y, z, cluster=np.arange(LONG) * 3 // 4),
        "long and discrete": kcipt(x > 0, y > 0, np.rint(z)),
        "random partners": kcipt(*draw("smooth3", 400, 0, 0), distance="random"),
        "saved": Oracle(table, cache_path=cache_path).test("a", "c", "b"),
    }
    found = discover(table, algorithm="hybrid").edges
    return pvalues() | {name: result.pvalue for name, result in results.items()} | {"edges": found.to_csv()}


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_int32_as_the_default_changes_no_result_and_no_saved_key(tmp_path):
    command = [sys.executable, "-c", IMITATION, tmp_path / "narrow"]
    narrow = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert narrow.returncode == 0, narrow.stderr
    assert json.loads(narrow.stdout) == outcomes(tmp_path / "wide")
    assert (tmp_path / "narrow").read_bytes() == (tmp_path / "wide").read_bytes()
