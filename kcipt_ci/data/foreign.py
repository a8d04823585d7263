"""Bring tables and columns to pandas' own types, so that their kinds and exact values do not depend on what held them.

None of polars, pyarrow and xarray is a dependency. An object of theirs can arrive only once its library is imported.
"""

import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api import types

EXACT_BELOW = 2**53  # from here on, neighbouring whole numbers can be the same float


def to_frame(data: Any) -> pd.DataFrame:
    """Return any table or column as a DataFrame. Every entry of the library passes its data through here."""
    data = {name: to_cells(column) for name, column in data.items()} if isinstance(data, dict) else to_pandas(data)
    frame = pd.DataFrame(data).copy(deep=False)
    for j, (_, column) in enumerate(list(frame.items())):
        cells = column
        if isinstance(data, dict | list | tuple) and may_be_rounded(column):  # a gap made floats of a list's integers
            cells = pd.DataFrame(data, dtype=object).iloc[:, j]
        if (plain := _plain(cells)) is not cells:
            frame.isetitem(j, plain)
    if isinstance(frame.index, pd.MultiIndex):
        frame.index = frame.index.set_levels([_plain_index(level) for level in frame.index.levels])
    else:
        frame.index = _plain_index(frame.index)
    return frame


def to_pandas(data: Any) -> Any:
    """Return another library's table as a DataFrame and its column as a Series, and anything else as it is.

    A lazy table is computed.
    """
    if isinstance(data, np.ma.MaskedArray) and data.ndim in (1, 2) and not data.dtype.names:
        return _from_masked(data) if data.ndim == 1 else pd.DataFrame(dict(enumerate(map(_from_masked, data.T))))
    if isinstance(data, pd.DataFrame | pd.Series | np.ndarray | list | tuple):
        return data
    if (xr := sys.modules.get("xarray")) and isinstance(data, xr.Dataset):
        return _from_dataset(data)
    if xr and isinstance(data, xr.DataArray):
        return data.to_pandas() if data.ndim in (1, 2) else data.to_numpy()
    if hasattr(data, "__dask_graph__"):
        return to_pandas(data.compute())
    if (pa := sys.modules.get("pyarrow")) and isinstance(data, pa.Table | pa.RecordBatch):
        return _from_arrow(pa, pa.table(data))
    if pa and isinstance(data, pa.Array | pa.ChunkedArray):
        return _from_arrow(pa, pa.table([data], [""])).iloc[:, 0].rename(None)
    found = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(found, nw.LazyFrame):
        return to_pandas(found.collect().to_native())
    if not isinstance(found, nw.DataFrame | nw.Series):
        return data
    if not found.implementation.is_polars():
        return found.to_pandas()
    if isinstance(found, nw.Series):
        return _from_polars(found).rename(found.name)
    return pd.DataFrame({column.name: _from_polars(column) for column in found.iter_columns()})


def to_cells(column: Any) -> Any:
    """Return another library's column without row labels, so that it is matched by position."""
    converted = to_pandas(column)
    return converted.array if converted is not column and isinstance(converted, pd.Series) else converted


def to_text(column: pd.Series | pd.Index) -> Any:
    """Return the cells as text whose `.str` uses Python's regular expressions.

    With pyarrow installed, pandas would use Arrow's, which know fewer digits, spaces and escapes.
    """
    return column.astype(pd.StringDtype("python"))


def may_be_rounded(column: pd.Series) -> bool:
    """Return whether the column holds floats so large that different whole numbers may have become one."""
    return column.dtype.kind == "f" and bool((np.abs(column.to_numpy(float, na_value=np.nan)) >= EXACT_BELOW).any())


def integers(column: pd.Series) -> pd.Series:
    """Return a column of whole numbers and gaps in the first type that holds them all exactly."""
    gaps = column.isna().to_numpy()
    values = [0 if gap else int(cell) for cell, gap in zip(column.tolist(), gaps, strict=True)]
    low, high = min(values, default=0), max(values, default=0)
    for kind in (np.int64, np.uint64):
        if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
            return _from_masked(np.ma.masked_array(np.array(values, kind), gaps)).set_axis(column.index)
    return pd.Series([None if gap else value for value, gap in zip(values, gaps, strict=True)], column.index, object)


def _plain(column: pd.Series) -> pd.Series:
    """Return the column without Arrow's or sparse types, and without objects that are whole numbers."""
    if isinstance(column.dtype, pd.ArrowDtype):
        return _plain(to_pandas(sys.modules["pyarrow"].array(column.array)).set_axis(column.index))
    if isinstance(column.dtype, pd.SparseDtype):
        return _plain(pd.Series(np.asarray(column), column.index))
    kind = types.infer_dtype(column) if column.dtype == object else None
    if kind == "decimal":  # databases export their ids as decimals
        is_whole = all(cell.is_finite() and cell == cell.to_integral_value() for cell in column.dropna())
        return integers(column) if is_whole else column
    return integers(column) if kind in ("integer", "integer-na") else column


def _plain_index(index: pd.Index) -> pd.Index:
    return pd.Index(_plain(index.to_series()), name=index.name) if isinstance(index.dtype, pd.ArrowDtype) else index


def _from_masked(column: Any) -> pd.Series:
    if column.dtype.kind in "iu" and np.ma.is_masked(column):
        return pd.Series(pd.arrays.IntegerArray(column.filled(0), column.mask.copy()))
    return pd.Series(column if np.ma.is_masked(column) else column.data)


def _from_dataset(data: Any) -> pd.DataFrame:
    if len(data.sizes) != 1:
        raise ValueError(
            f"An xarray Dataset must have one dimension, that of the rows; this one has {list(data.sizes)}. Select "
            "or average over the others, or pass its to_dataframe().reset_index() and say which columns label the rows."
        )
    return data.reset_coords(drop=True).to_dataframe()


def _from_arrow(pa: Any, table: Any) -> pd.DataFrame:
    schema = table.schema
    for j, field in enumerate(schema):
        if pa.types.is_dictionary(kind := field.type):  # pyarrow before 23 cannot convert polars' unsigned codes
            schema = schema.set(j, field.with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered)))
    return table.cast(schema).to_pandas(integer_object_nulls=True)


def _from_polars(column: Any) -> pd.Series:
    """polars' own conversion needs pyarrow, and makes floats of integers that have gaps."""
    kind = column.dtype
    if isinstance(kind, nw.Enum):
        return pd.Series(pd.Categorical(column.to_list(), kind.categories, ordered=True))
    if kind == nw.Categorical:
        return pd.Series(pd.Categorical(column.to_list()))
    if isinstance(kind, nw.Datetime) and kind.time_zone:
        return pd.Series(pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(kind.time_zone))
    fits = (kind.is_integer() or kind == nw.Boolean) and kind not in (nw.Int128, nw.UInt128) and not column.null_count()
    if fits or kind.is_float() or kind.is_temporal():
        return pd.Series(column.to_numpy())
    return pd.Series(column.to_list(), dtype=object)
