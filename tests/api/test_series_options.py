"""Persistent series; chosen lags, masks and scores."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks import series_worlds as worlds
from benchmarks import soundness
from benchmarks.problems import autoregressive
from kcipt_ci import discover
from tests.helpers import cross, lagged, linked

T = np.arange(480)[:, None]


@pytest.mark.parametrize("options", [{"max_lag": 1}, {"max_lag": 2}, {"max_lag": 2, "algorithm": "fci"}])
@pytest.mark.parametrize("memory", [0.97, 0.995])
def test_persistent_series_keep_their_parents(rng, memory, options):
    found = discover(linked(rng, memory)[["x", "y"]], alpha=0.001, **options)
    assert lagged(found) == {("x", "x", 1), ("y", "y", 1), ("x", "y", 1)}


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
@pytest.mark.simulation
def test_random_walks_are_linked_at_alpha(rng):
    found = [cross(discover(rng.normal(size=(300, 4)).cumsum(0), max_lag=1)) for _ in range(15)]
    assert np.mean([len(each) / 12 for each in found]) <= 0.05


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_one_lag_too_many_keeps_the_links_of_a_flow():
    table, truth, options = worlds.draw(worlds.lorenz, 200)
    chosen = {(a, b) for a, b, _ in truth if b in ("s0", "s1", "s2")}
    others = [(a, b) for a in table for b in table.columns[3:]]
    found = {link[:2] for link in cross(discover(table, alpha=0.01, forbidden=others, **options))}
    assert len(found ^ chosen) <= 2


@pytest.mark.filterwarnings("ignore:Chance alone")
def test_long_lags_cost_a_few_sweeps(rng):
    found = discover(autoregressive(rng, 300, [0.5] * 2), max_lag=24, alpha=0.1)
    assert len(found.tests) < 4 * 2 * 48


def test_chosen_lags(rng):
    table = pd.DataFrame(rng.normal(size=(400, 13))).add_prefix("s")
    table["s1"] += 0.7 * np.roll(table.s0, 168)
    found = discover(table, lags=[168, 1], alpha=1e-4)
    assert lagged(found) == {("s0", "s1", 168)} and set(found.tests.lag) == {0, 1, 168}
    assert len(found.scores) == 2 * 13**2 + 13 * 12 / 2
    graph = found.to_causal_learn()
    assert graph.get_num_nodes() == 13 * 169 and graph.is_parent_of(*map(graph.get_node, ("s0(t-168)", "s1")))
    assert np.count_nonzero(graph.graph) == 2


def test_every_lag_listed_is_max_lag(rng):
    table = linked(rng)[["x", "y"]]
    found = discover(table, lags=[0, 1, 2], alpha=0.001)
    assert found.tests.equals(discover(table, max_lag=2, same_time=True, alpha=0.001).tests)
    graph = found.to_causal_learn()
    node = graph.get_node
    assert {"x(t-1) --> y", "x(t-2) --> y(t-1)"} <= set(map(str, graph.get_graph_edges()))
    assert graph.is_ancestor_of(node("x(t-2)"), node("y")) and not graph.is_ancestor_of(node("y(t-2)"), node("x"))


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_skipped_lags_set_no_wrong_mark(algorithm):
    for seed in range(40):
        rng, names = np.random.default_rng(seed), [0, 1, 2]
        links = [(a, b, k) for a in names for b in names for k in (0, 1, 4) if (k or a < b) and rng.random() < 0.25]
        dag = soundness.unroll(links, names, 4)
        found = soundness.marks(soundness.search(dag, names, algorithm, 4, skipped={2, 3}))
        assert {end for end in found if end in dag.edges} == {((a, k), (b, 0)) for a, b, k in links}
        assert all(mark.value != ("arrow" if end in dag.edges else "tail") for end, mark in found.items())


def test_a_mask_limits_the_targets_but_not_their_past(rng):
    summer = T[:, 0] % 4 == 3
    x, w, noise = rng.normal(size=(3, 480))
    table = pd.DataFrame({"x": x, "w": w, "y": np.where(summer, np.roll(x, 2), np.roll(w, 1)) + 0.5 * noise})
    found = discover(table, max_lag=2, alpha=0.001, mask=summer)
    assert lagged(found) == {("x", "y", 2)} and set(found.tests.n_samples) == {120}
    woven = table.assign(run=T // 240, t=T % 240, use=summer.astype(int)).sort_values(["t", "run"])
    for mask in ("use", woven.use.to_numpy(bool), pd.Series(summer)):
        data = woven if isinstance(mask, str) else woven.drop(columns="use")
        assert discover(data, max_lag=2, alpha=0.001, mask=mask, runs="run", time="t").edges.equals(found.edges)


def test_every_candidate_has_a_score(rng, tmp_path):
    found = discover(linked(rng), max_lag=2, same_time=True, alpha=0.001)
    scores = found.scores
    assert len(scores) == 2 * 16 + 6 and scores.score.is_monotonic_decreasing
    assert (scores.kept == (scores.score >= 3)).all()
    assert len(scores[scores.kept].merge(found.edges)) == len(found.edges) == scores.kept.sum()
    found.save(tmp_path / "g.json")
    assert json.loads((tmp_path / "g.json").read_text())["scores"] == scores.to_dict("records")


def test_a_comparison_without_lags_ignores_the_names(rng):
    cause, noise = rng.normal(size=(2, 200))
    for a, b in ("ab", "ba"):
        found = discover({a: cause, b: cause + noise}, max_lag=1, same_time=True, alpha=0.001)
        assert found.edges.kind.tolist() == ["---"] and found.compare([(a, b)])[:2] == (0.5, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trend": True}, "trend belongs to a time series"),
        ({"season": 12}, "season belongs to a time series"),
        ({"max_lag": 1, "trend": "linear"}, "trend must be True or False"),
        ({"max_lag": 1, "season": [12, 1]}, "season must be a period"),
        ({"max_lag": 1, "season": 86400}, "longer than the 480 steps"),
        ({"max_lag": "best"}, "max_lag must be an integer.*'auto'"),
        ({"max_lag": 1, "filled": ["rain"]}, "filled.*'rain'"),
        ({"lags": 3}, "lags must be a list"),
        ({"lags": [1, -2]}, "lags must be an integer"),
        ({"lags": [0]}, "a lag of at least 1"),
        ({"lags": [1, 4], "max_lag": 2}, "only one of the two"),
        ({"lags": [1, 4], "required": [("x", "y", 2)]}, "among lags="),
        ({"lags": [1, 470]}, r"too short for lags=\[1, 470\]"),
        ({"max_lag": 300}, r"limit is 1,000.*lags="),
        ({"max_lag": 1, "mask": [True] * 5}, "each of the 480 rows"),
        ({"max_lag": 1, "mask": "w"}, "mask must hold only"),
        ({"max_lag": 1, "mask": T[:, 0] < 9}, "8 rows in the mask"),
        ({"max_lag": 1, "context": "w"}, "'w' has 480 different values"),
    ],
)
def test_bad_options(rng, options, message):
    with pytest.raises(ValueError, match=message):
        discover(linked(rng), **options)
