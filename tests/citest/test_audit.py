"""A result says which regression gave its p-value, and by how much its variance was inflated."""

import numpy as np
import pytest

from benchmarks.problems import draw
from kcipt_ci import discover, kcipt, load
from kcipt_ci.citest import confounding


def test_each_regression_is_named(rng):
    z, a, b = rng.normal(size=(3, 600))
    cases = {
        "none": (a, b, None),
        "lines": (z + a, z + b, z),
        "curves": (z**2 + a, z + b, z),
        "coarse": (z + a, z + a + b, z),
        "strata": (a > 0, b > 0, z > 0),
        "": (2 * z + 1, b, z),
    }
    results = [kcipt(*each) for each in cases.values()]
    assert [each.regression for each in results] == list(cases) and {each.inflation for each in results} == {1}


def test_the_inflation_is_what_moves_the_pvalue(monkeypatch):
    problem = draw("ball3", 400, 0, 0)
    allowed = kcipt(*problem)
    monkeypatch.setattr(confounding, "_MOST_ALLOWANCE", 1)
    plain = kcipt(*problem)
    assert allowed.regression == "networks" and allowed.inflation > 1.05 and plain.inflation == 1
    assert allowed.pvalue > plain.pvalue


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_both_are_in_a_search_s_tests_in_its_file_and_in_the_cache(tmp_path, monkeypatch):
    table = np.column_stack(draw("ball3", 400, 0, 0))
    found = discover(table, algorithm="pc", cache_path=tmp_path / "cache")
    found.save(tmp_path / "found.json")
    monkeypatch.setattr("kcipt_ci.citest.dispatch.run", lambda *_: pytest.fail("not saved"))
    again = discover(table, algorithm="pc", cache_path=tmp_path / "cache")
    assert found.tests.inflation.max() > 1 and set(found.tests.regression) == {"none", "curves"}
    assert again.tests.equals(found.tests) and load(tmp_path / "found.json").tests.equals(found.tests)
