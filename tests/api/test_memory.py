"""A call frees its arrays when it returns. Arrays hardly move the garbage collector, so none may wait for it."""

import gc
from itertools import count

import numpy as np
import pandas as pd
import pytest

from kcipt_ci import Oracle, check, discover, kcipt
from kcipt_ci.search import clock
from kcipt_ci.search.algorithms import ALGORITHMS

pytestmark = pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
DAG = [("a", "c"), ("b", "c"), ("c", "d")]
CALLS = {
    "kcipt": lambda table: kcipt(table.a, table.d, table.c),
    "split": lambda table: kcipt(table.a, table.d, table.c, method="split", B=2),
    "oracle": lambda table: Oracle(table)("a", "d", "c"),
    "durations": lambda table: kcipt(pd.to_timedelta(table.a, unit="s"), table.d.astype(str)),
    "dates": lambda table: discover(table.set_axis(pd.date_range("2020", periods=400).astype(str)), max_lag=1),
    "effect": lambda table: check(table, DAG).effect("c", "d"),
    "no effect": lambda table: check(table, [*DAG, ("u", "c"), ("u", "d")], latent="u").effect("c", "d"),
    "target": lambda table: discover(table, algorithm="pc", target="d"),
    "with_alpha": lambda table: discover(table, algorithm="hybrid").with_alpha(0.01),
    "series": lambda table: discover(table, algorithm="pc", max_lag=1).effect("c", "d", lag=1),
    "hybrid series": lambda table: discover(table, algorithm="hybrid", max_lag=1),
}


def left_for_the_collector(call):
    """Return the arrays, and the objects of the library, that only a collection frees after a call."""
    call()  # the first call imports and compiles
    gc.collect()
    gc.disable()
    try:
        call()
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        held = [each for each in gc.get_referents(*gc.garbage) if isinstance(each, np.ndarray)]
        ours = [each for each in gc.garbage if type(each).__module__.startswith("kcipt_ci")]
        return {type(each).__name__ for each in held + ours}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_search_and_its_subsamples(fork, algorithm):
    table = fork.assign(b=np.where(fork.b > 0, "high", "low"), d=fork.d.mask(fork.index % 20 == 0))
    assert not left_for_the_collector(lambda: discover(table, algorithm=algorithm, bootstrap=1))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_other_entries(fork, call):
    assert not left_for_the_collector(lambda: call(fork))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_search_that_its_time_limit_stops(fork, monkeypatch, share):
    class Time:
        monotonic = staticmethod(count().__next__)

    monkeypatch.setattr(clock, "time", Time)
    discover(fork, algorithm="hybrid-fci")
    limit = share * Time.monotonic()

    def search():
        assert "time_limit" in discover(fork, algorithm="hybrid-fci", time_limit=limit).notes[-1]

    assert not left_for_the_collector(search)
