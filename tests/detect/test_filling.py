"""Cells that were interpolated or carried forward are no measurements."""

import numpy as np
import pandas as pd
import pytest

from kcipt_ci import KCIPTWarning, discover
from kcipt_ci.data import timeline
from kcipt_ci.data.encoding import as_table
from kcipt_ci.detect import filling
from tests.helpers import corrections, cross, linked

FILLS = {
    "line": lambda column: column.interpolate(),
    "rounded line": lambda column: column.interpolate().round(3),
    "last value": lambda column: column.ffill(),
}


def blanked(table, named=None):
    frame, line, _ = timeline.read(table, None, None)
    return pd.DataFrame(np.isnan(filling.blank(as_table(frame), line, named)[0].values.T), columns=table.columns)


@pytest.fixture
def holes(rng):
    return np.r_[False, rng.random(478) < 0.25, False]


@pytest.mark.parametrize("how", FILLS)
def test_just_the_filled_cells_are_left_out(rng, holes, how):
    table = linked(rng)
    found = blanked(table.assign(y=FILLS[how](table.y.mask(holes))))
    assert (found.y != holes).sum() <= 3 * (how == "rounded line") and not found[["x", "w", "v"]].any(axis=None)


@pytest.mark.parametrize("how", FILLS)
def test_the_search_names_them_and_reverses_nothing(rng, holes, how):
    table = linked(rng, 0.8)[["x", "y"]]
    table["x"] = FILLS[how](table.x.mask(holes))
    with pytest.warns(KCIPTWarning, match="as if filled in.*filled=False"):
        found = discover(table, max_lag=1, alpha=0.002)
    assert cross(found) == {("x", "y", 1)} and corrections(found)["filled"].columns == ("x",)


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
@pytest.mark.parametrize("how", FILLS)
def test_a_series_read_at_every_fourth_step_is_refused_unless_it_is_called_real(rng, how):
    table = linked(rng)[["x", "y"]]
    table["x"] = FILLS[how](table.x.mask(table.index % 4 > 0))
    with pytest.raises(ValueError, match=r"values of 'x'.*Keep only the steps.*filled=False"):
        discover(table, max_lag=1)
    assert "filled" not in corrections(discover(table, max_lag=1, max_depth=0, filled=False))


def test_what_rests_or_rises_by_nature_is_not_filled(rng):
    smooth, t = linked(rng, 0.98).x, np.arange(480)
    columns = {"rounded": smooth.round(), "rain": smooth.clip(0), "capped": smooth.clip(None, 1), "hour": t % 24}
    columns |= {"count": rng.poisson(0.5, 480).cumsum(), "year": t // 12, "switch": 1 * (smooth > 0)}
    assert not blanked(pd.DataFrame(columns)).any(axis=None)


def test_a_named_column_loses_even_one_cell(rng):
    table = linked(rng)
    table.loc[100, ["x", "y"]] = table.loc[99, ["x", "y"]]
    assert not blanked(table).any(axis=None)
    assert np.argwhere(blanked(table, ["y"])).tolist() == [[100, 1]]
