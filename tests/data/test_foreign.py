"""Tables of polars, Dask and Arrow give what the same table gives in pandas."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kcipt_ci import Oracle, check, discover, kcipt
from kcipt_ci.adapters import dowhy, pgmpy
from kcipt_ci.data import timeline
from kcipt_ci.data.encoding import as_table
from tests.helpers import read_series


def in_dask(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)


TABLES = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "dask": in_dask,
}
COLUMNS = {
    "polars": pl.from_pandas,
    "arrow": pa.array,
    "chunked": lambda column: pa.chunked_array([pa.array(column)]),
    "dask": in_dask,
}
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
    for data in (table, table.to_arrow(), table.to_dict()):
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
