"""Shapes that could mislead the hybrid, and the checks that stop them."""

import pytest

from benchmarks import worlds
from benchmarks.directions import search, without_test


def test_logs_of_a_linear_chain_are_never_reversed():
    for table, truth in map(worlds.logged_chain, range(12)):
        arrows, lines = search("hybrid", table)
        assert arrows <= truth and len(arrows | lines) == 2


@pytest.mark.parametrize("options", [{}, {"n": 500}, {"base": 5, "d": 5}])
@pytest.mark.simulation
def test_strong_effects_that_nearly_cancel_are_directed_rightly(options):
    for table, truth in (worlds.powers(seed, **options) for seed in range(4, 8)):
        arrows, _ = search("hybrid", table)
        assert arrows <= truth and len(arrows) >= len(truth) - 2


@pytest.mark.parametrize("test", ["independence", "skew and tails"])
@pytest.mark.simulation
def test_each_test_of_the_noise_stops_false_arrows_that_the_other_passes(test):
    pairs = [worlds.confounded_pair("joint", seed, 3000) for seed in (0, 2, 5, 6, 19, 28, 38, 44, 47)]
    with without_test(test):
        unchecked = sum(len(search("hybrid", pair)[0]) for pair in pairs)
    assert sum(len(search("hybrid", pair)[0]) for pair in pairs) <= unchecked - 2
