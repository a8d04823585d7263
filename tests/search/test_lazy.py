"""The skeleton's savings add no false edge, and under a perfect test change no graph."""

import networkx as nx
import numpy as np
import pytest

from benchmarks import soundness
from benchmarks.problems import random_dag
from kcipt_ci import discover
from kcipt_ci.search.skeleton import lazy
from kcipt_ci.search.skeleton.levels import Skeleton
from tests.helpers import edges, skeleton


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_under_a_perfect_test_every_set_gives_the_same_marks(monkeypatch, algorithm):
    names, counts = list(range(3 * (algorithm == "fci"), 12)), np.zeros(2)
    for seed in range(25):
        dag = nx.DiGraph(np.triu(np.random.default_rng(seed).random((12, 12)) < 0.27, 1))
        lazily = soundness.search(dag, names, algorithm)
        with monkeypatch.context() as patch:
            patch.setattr(lazy, "prune", Skeleton.prune)
            whole = soundness.search(dag, names, algorithm)
        assert soundness.marks(lazily) == soundness.marks(whole), seed
        counts += len(lazily.results), len(whole.results)
    assert counts[0] < 0.85 * counts[1]


def test_a_hub_needs_no_large_set():
    star = nx.DiGraph([*((k, 0) for k in range(1, 8)), *((0, k) for k in range(8, 15))])
    outcome = soundness.search(star, list(range(15)), "pc")
    assert len(outcome.graph.links) == 14 and max(len(given) for _, given in outcome.results) == 1


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_a_long_search_stops_early_and_ignores_the_order_of_the_columns(monkeypatch):
    data, truth = random_dag(0, 500, 16, 3.5)
    found, backwards = (
        discover(data, algorithm="pc"),
        discover({j: data[:, j] for j in reversed(range(16))}, algorithm="pc"),
    )
    assert edges(found) == edges(backwards) and found.tests.equals(backwards.tests)
    monkeypatch.setattr(lazy, "prune", Skeleton.prune)
    whole = discover(data, algorithm="pc")
    # The sets that are skipped are large, and given those a test can lose a true edge.
    assert skeleton(whole) <= skeleton(found) and all(truth[min(e), max(e)] for e in skeleton(found) - skeleton(whole))
    assert lazy.LONG_SEARCH < len(found.tests) < 0.85 * len(whole.tests)
