"""Nothing depends on the width of an integer, which is 32 bits by default on Windows before NumPy 2."""

import numpy as np
import pandas as pd

from kcipt_ci.data import timeline


def test_runs_and_steps_have_64_bits(chain, monkeypatch):
    arange = np.arange
    monkeypatch.setattr(np, "arange", lambda *ends, dtype=np.int32: arange(*ends, dtype=dtype))
    line = timeline.read([chain, chain.set_axis(["row"] * 300)], None, None)[1]
    assert {each.dtype for each in (line.run, line.steps, line.clock, line.level)} == {np.dtype(np.int64)}


def test_timestamps_that_span_more_than_their_type():
    table = pd.DataFrame({"t": (np.r_[-50:49, 50] * 40_000_000).astype(np.int32), "x": 0.0})
    assert np.diff(timeline.read(table, "t", None)[1].steps).tolist() == [1] * 98 + [2]
