"""Convert tables and columns from polars, Dask and Arrow to pandas, keeping their names and types."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa


def to_pandas(data: Any) -> Any:
    """Return another library's table as a DataFrame and its column as a Series, and anything else as it is.

    A lazy table is computed.
    """
    if isinstance(data, pd.DataFrame | pd.Series | np.ndarray | list | tuple):
        return data
    # narwhals takes neither Dask's columns nor Arrow's plain arrays, and turns a chunked array's categories into text.
    if hasattr(data, "__dask_graph__"):
        return data.compute()
    if isinstance(data, pa.Array | pa.ChunkedArray | pa.RecordBatch):
        return data.to_pandas()
    found = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(found, nw.LazyFrame):
        found = found.collect()
    return found.to_pandas() if isinstance(found, nw.DataFrame | nw.Series) else data


def to_cells(column: Any) -> Any:
    """Return another library's column without row labels, so that it is matched by position."""
    converted = to_pandas(column)
    return converted.array if converted is not column and isinstance(converted, pd.Series) else converted
