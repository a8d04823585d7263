from itertools import accumulate

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from benchmarks.problems import autoregressive
from kcipt_ci import KCIPTWarning, datasets, discover
from kcipt_ci.data import lagging
from kcipt_ci.data.encoding import as_table
from kcipt_ci.data.table import Table
from kcipt_ci.search.score.dag import Dag
from tests.helpers import edges, lagged, read_series

TRUTH = {("x", "x", 1), ("x", "y", 2)}


@pytest.fixture
def driven(rng):
    x, noise = autoregressive(rng, 402, [0.6, 0]).T
    return pd.DataFrame({"x": x[2:], "y": np.abs(x[:-2]) + 0.5 * noise[2:]})


def search(table, **options):
    return discover(table, **{"max_lag": 2, "alpha": 0.001, **options})


def test_each_link_is_tested_once(driven):
    found = search(driven)
    assert lagged(found) == TRUTH and set(found.edges.kind) == {"-->"}
    assert not found.tests.duplicated(["x", "y", "lag", "given"]).any() and len(found.separations) == 7
    assert found.graph.has_edge("x", "y", 2) and found.compare([("x", "y")]).shd == 0


@pytest.mark.parametrize("max_lag", [2, 5])
def test_a_generous_lag_does_not_destroy_a_deterministic_graph(max_lag):
    data, truth = datasets.henon_network(500, 4, rng=3)
    assert discover(data, max_lag=max_lag, alpha=0.01).compare(truth).shd == 0


def test_rounding_error_is_no_signal():
    data, truth = datasets.henon_network(500, 3, links=[], rng=1)
    assert discover(data.round(5), max_lag=4).compare(truth).shd == 0


@pytest.mark.simulation
def test_independent_persistent_series(rng):
    found = [discover(autoregressive(rng, 300, [0.8, 0.9, 0.95, 0.95]), max_lag=2).edges for _ in range(6)]
    assert np.mean([(each.source != each.target).sum() / 24 for each in found]) <= 0.08


def test_same_time_links(driven, rng):
    table = driven.assign(w=driven.x + rng.normal(size=400))
    for algorithm in (None, "pc"):
        found = search(table, algorithm=algorithm)
        assert lagged(found) == TRUTH | {("x", "w", 0)} and set(found.edges.kind) == {"-->"}
    assert search(table, same_time=False).edges.lag.all()


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_by_default_same_time_links_need_one_that_is_clear(rng):
    table = rng.normal(size=(200, 8))
    found = [search(table, max_lag=1, alpha=0.2, same_time=each).edges for each in (None, True)]
    assert found[0].lag.all() and not found[1].lag.all()


def test_the_past_directs_a_same_time_link_that_the_score_cannot(driven, rng, monkeypatch):
    monkeypatch.setattr(Dag, "_margins", lambda *_: {})
    rain, noise = rng.normal(size=(2, 400))
    found = search({"rain": rain, "flow": lfilter([1], [1, -0.7], rain + noise)}, max_lag=1)
    (row,) = found.evidence.query("lag == 0").itertuples()
    assert (row.source, row.kind, row.basis) == ("rain", "-->", "collider") and row.direction_probability >= 0.75


def test_an_arrow_that_error_of_measurement_reverses_is_not_stated_as_sure(rng):
    """Heat acts on demand, but is read with error. Demand then holds the truer record of it, and seems the cause."""
    (heat,), (error, noise) = autoregressive(rng, 1500, [0.9]).T, rng.normal(size=(2, 1500))
    found = search({"heat": heat + 2 * error, "demand": heat + 0.2 * noise}, max_lag=1)
    (row,) = found.evidence.query("lag == 0").itertuples()
    assert (row.source, row.kind) == ("demand", "-->") and row.direction_probability < 0.85
    with pytest.warns(KCIPTWarning):
        effect = found.effect("heat", "demand", lag=0)
    assert effect.high > 0.1


def test_same_time_subsets_that_cannot_separate_are_not_tried(rng):
    """A chain within one step: its links are overwhelming given any subset, and one neighbour separates the rest."""
    series = accumulate(rng.normal(size=(7, 600)), lambda cause, noise: lfilter([1], [1, -0.4], 0.7 * cause + noise))
    found = search(np.array(list(series)[1:]).T, max_lag=1, algorithm="pc")
    chain = {frozenset((j, j + 1)) for j in range(5)}
    assert {frozenset(link[:2]) for link in lagged(found) if not link[2]} == chain
    within = found.tests[found.tests.lag == 0]
    assert sum(frozenset(ends) in chain for ends in zip(within.x, within.y, strict=True)) <= 15


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_a_same_time_mediator_with_gaps_still_separates(rng):
    """The rough score sees imputed cells, which leave the ends dependent. The test sees the complete rows."""
    x, (u, v) = autoregressive(rng, 1000, [0.6])[:, 0], rng.normal(size=(2, 1000))
    y = lfilter([1], [1, -0.4], np.sin(2 * (m := x + u / 2)) + m + v / 2)
    found = search({"x": x, "m": np.where(rng.random(1000) < 0.4, np.nan, m), "y": y}, max_lag=1)
    assert {frozenset(link[:2]) for link in lagged(found) if not link[2]} == {frozenset("xm"), frozenset("my")}


def test_a_same_time_link_that_cancels_given_a_common_effect_stays(rng):
    x, (u, v, w) = autoregressive(rng, 1000, [0.6])[:, 0], rng.normal(size=(3, 1000))
    k = lfilter([1], [1, -0.3], x + u)
    found = search({"x": x, "k": k, "y": lfilter([1], [1, -0.4], x + 0.7 * k + (v + w) / 2)}, max_lag=1)
    assert frozenset("xk") in {frozenset(link[:2]) for link in lagged(found) if not link[2]}


def test_fci_marks_a_hidden_driver(rng):
    hidden, a, b, p, q = rng.normal(size=(5, 801))
    table = pd.DataFrame(
        {"p": p[1:], "q": q[1:], "a": (hidden + a / 2)[1:] + p[:-1], "b": (hidden + b / 2)[1:] + q[:-1]}
    )
    assert edges(search(table, max_lag=1, algorithm="fci")) == {("p", "o->", "a"), ("q", "o->", "b"), ("a", "<->", "b")}


def test_vector_valued_nodes():
    a, b = datasets.henon_network(501, 2, links=[(0, 1)]).data.to_numpy().T
    table = np.c_[a[1:], a[:-1], b[1:], b[:-1]]
    found = search(table, max_lag=1, groups={"A": [0, 1], "B": [2, 3]})
    assert lagged(found) == {("A", "A", 1), ("B", "B", 1), ("A", "B", 1)}


def test_knowledge_and_depth(driven):
    found = search(driven, forbidden=[("x", "y")], required=[("y", "x", 2)])
    assert ("y", "x", 2) in lagged(found) and not found.graph.has_edge("x", "y")
    assert search(driven, max_depth=1, same_time=True).tests.given.map(len).max() == 1


def test_missing_cells_and_runs(driven, rng):
    assert lagged(search(driven.mask(rng.random(driven.shape) < 0.05))) == TRUTH
    listed = search([driven[:200], driven[200:]])
    interleaved = driven.assign(who=np.repeat(["p", "q"], 200), t=np.tile(np.arange(200), 2)).sort_values(["t", "who"])
    assert listed.tests.equals(search(interleaved, runs="who", time="t").tests) and set(listed.tests.n_samples) == {396}


def test_a_sparse_column_spoils_no_other_link(driven, rng):
    with pytest.warns(KCIPTWarning, match="'rare'"):
        found = search(driven.assign(rare=pd.Series(rng.normal(size=15))))
    assert {link for link in lagged(found) if "rare" not in link} == TRUTH and ("rare", "y", 1) in lagged(found)
    assert not any(found.evidence.query("source != 'rare' and target != 'rare'").doubt)


def test_no_lag_crosses_a_gap_or_a_boundary():
    step = np.r_[0:30, 40:70, 0:30]
    frame = pd.DataFrame({"t": step, "run": np.repeat([1, 2], [60, 30]), "v": step + np.repeat([0, 1000], [60, 30])})
    values, line, notes = read_series(frame, "t", "run")
    now, last, before = lagging.lagged(as_table(values), line, [1, 2], [1, 2], Table((), np.empty((0, 90)), ())).values
    assert len(now) == 84 and (now - last == 1).all() and (now - before == 2).all() and "1 gap." in notes[0]


def test_rows_dropped_from_the_index_are_a_gap(driven):
    with pytest.warns(KCIPTWarning, match=r"1 gap\."):
        assert set(search(driven.drop(range(100, 110))).tests.n_samples) == {386}


@pytest.mark.parametrize(
    "stamps",
    [
        pd.date_range("2000", periods=400, freq="MS"),
        pd.date_range("2000", periods=400, freq="ME"),
        pd.date_range("2000", periods=400, freq="D", tz="Europe/Berlin"),
        pd.date_range("2000", periods=400, freq="h").astype(str),
        pd.period_range("2000", periods=400, freq="Q"),
        np.arange(400) * 0.1,
    ],
)
def test_regular_timestamps(driven, stamps):
    assert search(driven.assign(t=stamps), time="t").edges.equals(search(driven).edges)


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (np.arange(400)[::-1], "not sorted"),
        (np.arange(400) // 2, "repeats"),
        (np.cumsum(np.random.default_rng(0).random(400)), "irregular"),
        (np.r_[np.nan, 1:400], "missing timestamps"),
        (["01/02/2024"] * 400, "ISO 8601"),
        ([*pd.date_range("2000", periods=399).astype(str), "Total"], "holds 'Total'"),
    ],
)
def test_bad_timestamps(driven, stamps, message):
    with pytest.raises(ValueError, match=f"'t'.*{message}"):
        search(driven.assign(t=stamps), time="t")


def test_too_short(driven):
    with pytest.raises(ValueError, match="too short for max_lag=20"):
        search(driven[:40], max_lag=20)


@pytest.mark.filterwarnings("ignore:.*contradict|.*disagree")
@pytest.mark.simulation
def test_fci_gives_a_proxy_of_a_hidden_driver_no_tail():
    for seed in range(5):
        hidden, a, b = np.random.default_rng(seed).normal(size=(3, 600))
        a = lfilter([1], [1, -0.5], a + 0.8 * np.roll(hidden, 1))
        b = lfilter([1], [1, -0.6], b + 0.8 * np.roll(hidden, 2))
        found = discover({"a": a, "b": b}, max_lag=2, algorithm="fci")
        kinds = {kind for source, kind, target in edges(found) if (source, target) == ("a", "b")}
        assert kinds and "-->" not in kinds


def test_an_edge_that_no_test_could_judge_is_named(rng):
    """Given w's parent x(t−1), y is constant, so no test of y against w at lag 0 can tell."""
    x, noise = rng.normal(size=(2, 300))
    table = {"x": x, "y": np.roll(x, 1), "w": np.roll(x, 1) + noise}
    with pytest.warns(KCIPTWarning) as caught:
        found = discover(table, max_lag=1, alpha=0.001, same_time=True, forbidden=[("x", "y", 1)])
    assert [{*edge} for edge in found.edges[found.edges.pvalue.isna()][["source", "target"]].to_numpy()] == [{"w", "y"}]
    assert any("could not tell, and they were kept: 'w'–'y'" in str(each.message) for each in caught)


@pytest.mark.filterwarnings("ignore:The tests disagree")
def test_a_same_time_link_is_tested_given_its_own_past_and_again_only_if_another_route_exists(rng):
    """a - b - c is a chain, which can explain a - c. Nothing can explain d - e or e - f."""
    a, b, c, d, e, f = lfilter([1], [1, -0.5], rng.normal(size=(6, 600)))
    table = pd.DataFrame({"a": a, "b": a + b, "c": a + b + c, "d": d, "e": d + e + f, "f": f})
    found = discover(table, algorithm="pc", max_lag=1, same_time=True, alpha=0.001)
    same_time = {frozenset((source, target)) for source, target, lag in lagged(found) if not lag}
    assert same_time == {frozenset(pair) for pair in ("ab", "bc", "de", "ef")}
    (given,) = found.tests.query("x == 'd' and y == 'e' and lag == 0").given
    assert {name for name, _ in given} <= set("def") and all(lag == 1 for _, lag in given)


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_many_weak_same_time_links_are_clear_together(rng):
    """The columns are orthogonal but for five pairs, each with a z-score near 2.8, which α/m would not pass."""
    basis = np.linalg.qr(rng.normal(size=(400, 6)))[0]
    table = basis + 0.16 * np.c_[np.zeros(400), basis[:, :-1]]
    found = discover(table, max_lag=1, alpha=0.01, algorithm="pc").evidence.query("lag == 0")
    assert len(found) >= 2 and found.pvalue.min() > 0.01 / 30
