"""Tables of polars, Dask, Arrow and xarray give what the same table gives in pandas."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

from kcipt_ci import Oracle, check, discover, kcipt
from kcipt_ci.adapters import dowhy, pgmpy
from kcipt_ci.data import timeline
from kcipt_ci.data.encoding import as_table
from tests.helpers import read_series


def in_dask(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)


def backed_by_arrow(frame):
    return pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype)


TABLES = {
    "backed": backed_by_arrow,
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "dask": in_dask,
}
COLUMNS = {
    "backed": lambda column: pd.arrays.ArrowExtensionArray(pa.array(column)),
    "polars": pl.from_pandas,
    "arrow": pa.array,
    "chunked": lambda column: pa.chunked_array([pa.array(column)]),
    "dask": in_dask,
}
# Each holds a list of whole numbers and None.
HOLDERS = {
    "list": list,
    "objects": lambda cells: pd.Series([np.nan if cell is None else cell for cell in cells], dtype=object),
    "masked": lambda cells: np.ma.masked_equal([cell or -1 for cell in cells], -1),
    "Int64": pl.Series,
    "UInt64": lambda cells: pl.Series(cells, dtype=pl.UInt64) + 2**63,
    "Int128": lambda cells: pl.Series(cells, dtype=pl.Int128),
    "Decimal": lambda cells: pl.Series(cells).cast(pl.Decimal(38, 2)),
    "arrow": pa.array,
    "backed": lambda cells: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells))),
}
each_holder = pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
each_table = pytest.mark.parametrize("convert", TABLES.values(), ids=TABLES)
each_column = pytest.mark.parametrize("convert", COLUMNS.values(), ids=COLUMNS)


@pytest.fixture
def mixed(chain, rng):
    table = chain.assign(
        count=pd.array(rng.integers(50, size=300), "Int64"),
        flag=pd.array(rng.random(300) < 0.5, "boolean"),
        word=rng.choice(["u", "v", "w"], 300),
        code=pd.Categorical(rng.choice(["7", "30", "2.5"], 300)),
        wait=pd.to_timedelta(rng.integers(1000, size=300), unit="s"),
    )
    return table.mask(rng.random(table.shape) < 0.03)


def assert_same(found, expected):
    assert (found.names, found.categorical) == (expected.names, expected.categorical)
    np.testing.assert_array_equal(found.values, expected.values)


@each_table
def test_names_types_and_nulls(mixed, convert):
    assert_same(as_table(convert(mixed)), as_table(mixed))


def test_enums_are_ordered_and_decimals_are_numbers():
    grades, prices = ["high", "low", None, "mid"] * 5, [Decimal(3), None, Decimal(1), Decimal(20)] * 5
    table = pl.DataFrame({"grade": pl.Series(grades, dtype=pl.Enum(["low", "mid", "high"])), "price": prices})
    expected = as_table({"grade": [2, 0, np.nan, 1] * 5, "price": [3, np.nan, 1, 20] * 5})
    for data in (table, table.to_arrow(), table.to_dict(), table.to_arrow().to_pandas(types_mapper=pd.ArrowDtype)):
        assert_same(as_table(data), expected)


@each_table
def test_every_entry_takes_a_table(chain, convert):
    data, dag = convert(chain), [("a", "b"), ("b", "c")]
    assert discover(data).tests.equals(discover(chain).tests)
    assert str(check(data, dag)) == str(check(chain, dag))
    expected = Oracle(chain)("a", "c", "b")
    assert Oracle(data)("a", "c", "b") == pgmpy.KCIPT(data).run_test("a", "c", ["b"])[1] == expected
    assert dowhy.conditional_independence_test(*(convert(chain[[name]]) for name in "acb")) == expected


@each_table
def test_dates_are_the_time_and_a_list_is_runs(chain, convert):
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day + (day > 99)) for day in range(300)]
    table = chain.assign(day=pd.to_datetime(days) if convert is in_dask else days)
    with pytest.raises(ValueError, match="'day' holds dates"):
        discover(convert(table))
    frame, line, notes = read_series([convert(table), convert(table[:50])], None, None)
    assert list(frame) == ["a", "b", "c"] and np.bincount(line.run).tolist() == [300, 50] and "1 gap." in notes[0]


@each_column
def test_columns_and_cluster_labels(mixed, convert):
    table, labels = mixed.dropna().reset_index(drop=True), pd.Series(np.arange(300) // 5).astype(str)
    labels = labels[: len(table)]
    expected = kcipt(table.a, table.flag, table.code, cluster=labels)
    assert kcipt(*map(convert, (table.a, table.flag, table.code)), cluster=convert(labels)) == expected
    assert pgmpy.KCIPT(table, cluster=convert(labels)).run_test("a", "flag", ["code"])[1] == expected.pvalue
    with pytest.raises(TypeError, match="cluster must name one column"):
        Oracle(table, cluster=convert(labels))


@each_column
def test_a_mask_goes_by_position(chain, convert):
    mask, table = pd.Series(np.arange(300) < 200), chain.set_axis(np.arange(300) * 7 % 300)
    assert timeline.read(table, None, None, None, convert(mask))[1].wanted.tolist() == mask.tolist()
    with pytest.raises(ValueError, match="mask must hold only"):
        timeline.read(table, None, None, None, convert(mask.astype("boolean").mask(mask.index == 3)))
    options = {"max_lag": 1, "max_depth": 0}
    assert discover(chain, mask=convert(mask), **options).tests.equals(discover(chain, mask=mask, **options).tests)


@each_holder
def test_long_ids_with_gaps_stay_apart(hold):
    ids = [2**60, 2**60 + 3, None, 2**60 + 1] * 5
    np.testing.assert_array_equal(as_table({"id": hold(ids)}, "id").values[0], [0, 1, np.nan, 2] * 5)
    np.testing.assert_array_equal(as_table({"id": hold(ids)}).values[0], [0, 3, np.nan, 1] * 5)


@each_holder
def test_long_ids_as_clusters_contexts_runs_and_times(chain, hold):
    def searches(hold, first):
        table = {**chain, "id": hold([first + row // 10 for row in range(300)])}
        timed = {**table, "time": hold([first + 5 * row for row in range(300)])}
        assert kcipt(chain.a, chain.b, cluster=table["id"]) == kcipt(chain.a, chain.b, cluster=chain.index // 10)
        yield discover(table, algorithm="pc", max_depth=0, cluster="id")
        yield discover(table, algorithm="cdnod", max_depth=0, context="id")
        yield discover(timed, algorithm="pc", max_depth=0, max_lag=1, time="time", runs="id", context="id")

    for found, expected in zip(searches(hold, 2**60), searches(list, 0), strict=True):
        assert found.tests.equals(expected.tests)


def test_numbers_that_no_float_tells_apart():
    ids = [1, 2**100, 2**100 + 1, None] * 5
    table = pl.DataFrame({"id": pl.Series(ids, dtype=pl.Int128)})
    for data in (table, [[cell] for cell in ids]):
        np.testing.assert_array_equal(as_table(data, 0).values[0], [0, 1, 2, np.nan] * 5)
    with pytest.raises(ValueError, match=r"'id' holds numbers with too many digits.*categorical="):
        as_table(table)
    for cells in ([2**60 * k for k in range(12)], [f"{k % 30}e20" + " " * (k > 29) for k in range(60)]):
        assert as_table({"far": cells}).values[0].tolist() == list(map(float, cells))


@each_table
def test_times_keep_their_nanoseconds_and_their_zone(chain, convert):
    for step in ("3ns", "D"):
        stamps = pd.date_range("2020-03-01", periods=301, freq=step, tz="Europe/Paris", unit="ns").delete(100)
        frame, line, _ = timeline.read(convert(chain.assign(time=stamps)), None, None)
        assert frame.index.tolist() == stamps.tolist() and str(frame.index.tz) == "Europe/Paris"
        assert line.steps.tolist() == [*range(100), *range(101, 301)]


def test_an_index_backed_by_arrow_and_decimal_times(chain):
    days = pd.date_range("2020-01-01", periods=301).delete(100)
    table = backed_by_arrow(chain.assign(unit="u", day=days, year=[Decimal(day.toordinal()) / 4 for day in days]))
    for data, time in ((table.set_index("day"), None), (table.set_index(["unit", "day"]), None), (table, "year")):
        assert timeline.read(data, time, None)[1].steps.tolist() == [*range(100), *range(101, 301)]


def test_the_lowest_level_of_a_polars_category_does_not_depend_on_the_rows(chain):
    table = pl.from_pandas(chain).with_columns(a=pl.Series(np.where(chain.a > 0, "yes", "no"), dtype=pl.Categorical))
    assert table["a"][0] == "yes"
    assert "a = yes, against no" in str(check(table, [("a", "b"), ("b", "c")]).effect("a", "b"))


def test_masked_cells_are_missing(chain, rng):
    masked = np.ma.masked_array(chain.to_numpy(), rng.random(chain.shape) < 0.05)
    assert_same(as_table(masked), as_table(masked.filled(np.nan)))
    assert kcipt(*masked.T) == kcipt(*masked.filled(np.nan).T)
    with pytest.raises(ValueError, match="mask must hold only"):
        discover(chain, max_lag=1, mask=masked[:, 0] > 0)


def test_xarray(chain):
    table = chain.set_axis(pd.date_range("2020-01-01", periods=301, name="day").delete(100))
    data = xr.Dataset(table).assign_coords(height=2.0)
    for each in (data, data.to_dataarray().T):
        frame, line, _ = timeline.read(each, None, None)
        assert frame.to_dict("list") == table.to_dict("list") and line.steps[-1] == 300
    assert kcipt(data.a, data.c, data[["b"]]) == kcipt(chain.a, chain.c, chain.b)
    with pytest.raises(ValueError, match=r"one dimension.*'site'.*to_dataframe"):
        discover(data.expand_dims(site=2))
    with pytest.raises(ValueError, match="two dimensions"):
        discover(data.expand_dims(site=2).to_dataarray())


@pytest.mark.parametrize(("cell", "fault"), [("{}\u202f000,5", "looks numeric"), ("\u2003{}-01-31", "holds dates")])
def test_text_is_judged_by_pythons_regular_expressions(cell, fault):
    cells = [cell.format(year) for year in range(2000, 2012)]
    for column in (cells, pd.array(cells, "string[pyarrow]"), pa.array(cells)):
        with pytest.raises(ValueError, match=fault):
            as_table({"x": column})


def test_only_parquet_needs_pyarrow(mixed, tmp_path):
    table = pl.from_pandas(mixed).with_columns(grade=pl.col("word").cast(pl.Enum(["w", "u", "v"])))
    table.write_parquet(tmp_path / "t.parquet")
    np.save(tmp_path / "expected.npy", as_table(table.to_arrow()).values)
    (tmp_path / "pyarrow.py").write_text("raise ImportError")
    code = f"""
import os, sys
sys.path.insert(0, {str(tmp_path)!r})
import numpy as np, polars as pl
from kcipt_ci.cli import main
from kcipt_ci.data.encoding import as_table
os.chdir({str(tmp_path)!r})
np.testing.assert_array_equal(as_table(pl.scan_parquet("t.parquet")).values, np.load("expected.npy"))
sys.exit(main(["discover", "t.parquet"]))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 2 and 'pip install ".[parquet]"' in done.stderr, done.stderr


def test_sparse_columns(chain):
    table = chain.assign(b=chain.b > 0, c=pd.to_timedelta(chain.c, unit="s"))
    assert_same(as_table({name: pd.arrays.SparseArray(column) for name, column in table.items()}), as_table(table))
