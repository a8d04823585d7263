"""A search that has to stop returns what it knows, and says what it does not."""

import math
import signal
from itertools import count

import numpy as np
import pandas as pd
import pytest

from kcipt_ci import KCIPTWarning, check, discover, load
from kcipt_ci.citest import dispatch
from kcipt_ci.cli import main
from kcipt_ci.search import clock
from tests.helpers import FORK, edges, lagged, skeleton

quiet = pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
ALGORITHMS = ["pc", "fci", "cdnod", "hybrid", "hybrid-fci"]


@pytest.fixture
def ticks(monkeypatch):
    """Let each reading of the search's clock take a second. Return a function that says how many there have been."""

    class Time:
        monotonic = staticmethod(count().__next__)

    monkeypatch.setattr(clock, "time", Time)
    monkeypatch.setattr(clock.jit, "seconds_compiling", float)
    return Time.monotonic


def stopped_throughout(ticks, table, **options):
    """Return the finished result, and those of searches that stop at points all through it."""
    start, whole = ticks(), discover(table, **options)
    limits = np.unique(np.geomspace(1, ticks() - start, 14).astype(int))[:-1]
    return whole, [discover(table, time_limit=limit, **options) for limit in limits]


def is_unfinished(found):
    return any("this graph is unfinished" in note for note in found.notes)


@quiet
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_wherever_it_stops_it_keeps_every_edge_and_draws_no_mark(ticks, fork, algorithm):
    whole, results = stopped_throughout(ticks, fork, algorithm=algorithm)
    unfinished = list(filter(is_unfinished, results))
    for found in unfinished:
        assert skeleton(found) >= skeleton(whole) and set(found.evidence.basis) <= {"", "knowledge"}
        assert found.evidence.doubt.str.contains("unfinished").all() and found.evidence.strength.isna().all()
    assert len({len(found.edges) for found in unfinished}) > 1
    assert all(edges(found) == edges(whole) for found in results if not is_unfinished(found))


@quiet
@pytest.mark.parametrize("options", [{"target": "d"}, {"fdr": 0.001}, {"max_depth": 1, "algorithm": "hybrid"}])
def test_it_stops_with_other_options(ticks, fork, options):
    whole, results = stopped_throughout(ticks, fork, **options)
    assert any(map(is_unfinished, results)) and all(skeleton(found) >= skeleton(whole) for found in results)


@quiet
@pytest.mark.parametrize("algorithm", ["pc", "fci", "hybrid"])
def test_a_series_keeps_the_directions_of_time(ticks, rng, algorithm):
    x, noise = rng.normal(size=(2, 300))
    table = {"x": x, "y": np.roll(x, 2) + noise}
    _, results = stopped_throughout(ticks, table, algorithm=algorithm, max_lag=2)
    for found in filter(is_unfinished, results):
        assert ("x", "y", 2) in lagged(found)
        assert list(found.evidence.basis) == ["time" if lag else "" for lag in found.evidence.lag]
    assert len(results[0].edges) == 9


def test_knowledge_still_directs_and_the_result_saves_and_resumes(ticks, fork, tmp_path):
    options = {"tiers": [["a", "b"], ["c"]], "forbidden": [("a", "b"), ("b", "a")], "cache_path": tmp_path / "cache"}
    with pytest.warns(KCIPTWarning, match="time_limit=8 stopped the search during the stage 'depth 0'"):
        found = discover(fork, time_limit=8, **options)
    assert edges(found) == {(a, "-->", "c") for a in "ab"} | {(a, "---", "d") for a in "abc"}
    assert 0 < len(found.tests) < 5 and "unfinished" in str(found)
    for name in ("graph.json", "graph.html", "graph.png"):
        found.save(tmp_path / name)
    assert load(tmp_path / "graph.json").notes == found.notes
    assert edges(discover(fork, **options)) == FORK


def test_a_limit_that_is_not_reached_changes_nothing(fork):
    assert discover(fork, algorithm="hybrid", time_limit=1e6).evidence.equals(
        discover(fork, algorithm="hybrid").evidence
    )


@quiet
def test_a_bootstrap_uses_the_subsamples_that_were_finished(ticks, fork):
    start, two = ticks(), discover(fork, bootstrap=2)
    found = discover(fork, bootstrap=50, time_limit=ticks() - start + 10)
    assert found.evidence.equals(two.evidence)
    assert "The graph is finished, but only 2 of the 50 subsamples were searched." in found.notes[-1]


@quiet
def test_workers_stop_too(ticks, fork):
    assert is_unfinished(discover(fork, time_limit=8, n_jobs=2))
    assert edges(discover(fork, n_jobs=2)) == FORK


@pytest.mark.parametrize("limit", [0, -1, "60", True, math.nan])
def test_a_bad_limit_is_refused(fork, limit):
    with pytest.raises(ValueError, match="time_limit must be a positive number of seconds"):
        discover(fork, time_limit=limit)


def test_a_long_search_says_so_once_with_an_estimate_and_the_remedy(ticks, rng):
    """A test takes three readings of the clock, and a warning comes after two of the 190 tests."""
    table = pd.DataFrame(rng.normal(size=(50, 20)))
    with pytest.warns(KCIPTWarning) as caught:
        found = discover(table, alpha=1e-6)
    (message,) = (str(each.message) for each in caught)
    assert "about 9 minutes more for the stage 'depth 0'" in message and "time_limit=" in message
    assert not found.notes  # they do not depend on the machine's speed
    with pytest.warns(KCIPTWarning, match="This will be long.*n_jobs"):
        check(table, [(0, 1)], alpha=1e-6)
    with pytest.warns(KCIPTWarning, match="unfinished") as caught:
        discover(table, time_limit=30)
    assert len(caught) == 1


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_writes_the_graph_so_far_and_a_second_ends_at_once(fork, tmp_path, monkeypatch, capsys, presses):
    fork.to_csv(table := tmp_path / "table.csv", index=False)
    calls, run = count(1), dispatch.run

    def interrupted_at_the_eighth(*arguments):
        for _ in range(presses * (next(calls) == 8)):
            signal.raise_signal(signal.SIGINT)
        return run(*arguments)

    monkeypatch.setattr(dispatch, "run", interrupted_at_the_eighth)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(["discover", str(table), "-o", str(output := tmp_path / "graph.json")]) == 130
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, usual)
    assert ("Ctrl-C stopped the search" in capsys.readouterr().err) == output.exists() == (presses == 1)
    assert presses == 2 or is_unfinished(load(output))
    assert edges(discover(fork)) == FORK
