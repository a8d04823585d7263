"""`adjustment_set`."""

import numpy as np
import pytest

from benchmarks.adjustment import KINDS, adjustment_faults
from kcipt_ci import KCIPTWarning
from tests.helpers import perfect


@pytest.mark.parametrize("kind", KINDS)
def test_adjustment_sets_against_brute_force(kind):
    _, given, invalid, refused = np.sum([adjustment_faults(kind, seed) for seed in range(6)], 0)
    assert given and not invalid and (not refused or kind in ("extra arrows", "undecided triples"))


def test_adjustment_sets_and_the_reasons_for_none():
    assert perfect("ix zx zy xm my").adjustment_set("x", "y") == ["i", "z"]
    assert perfect("ix jx zx zy xy", "fci").adjustment_set("x", "y") == ["i", "j", "z"]
    for found, reason in [
        (perfect("xm my"), "'x' and 'm' is not directed"),
        (perfect("xy", "fci", required=[("x", "y")]), "hidden common cause"),
        (perfect("yx ix"), "'x' does not cause 'y'"),
    ]:
        with pytest.warns(KCIPTWarning, match=reason):
            assert found.adjustment_set("x", "y") is None
    with pytest.raises(ValueError, match="outcome: there is no column 'q'"):
        perfect("xy").adjustment_set("x", "q")
