"""A whole result as JSON. `load.py` reads it back."""

import json
import math
from collections.abc import Collection, Mapping, Set
from dataclasses import fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kcipt_ci.graph.nodes import name_order

if TYPE_CHECKING:
    from kcipt_ci.report.result import Discovery

FORMAT_VERSION = 1  # new keys leave it as it is, because readers ignore those that they do not know


def plain(value: Any) -> Any:
    """Return a copy that strict JSON can hold. What has no such form is described in words."""
    if value is None or value is pd.NA:
        return None
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral) and not isinstance(value, np.timedelta64):
        return int(value)
    if isinstance(value, Real) and not isinstance(value, np.timedelta64):
        return None if math.isnan(value) else str(value) if math.isinf(value) else float(value)
    if isinstance(value, Set):
        return sorted(map(plain, value), key=str)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, pd.DataFrame | np.ndarray):
        return plain(np.asarray(value).tolist())
    if isinstance(value, Collection) and not isinstance(value, bytes):
        return [plain(item) for item in value]
    if callable(value):
        return f"<callable {getattr(value, '__qualname__', type(value).__name__)}>"
    return str(value)


def as_json(found: "Discovery") -> bytes:
    public = {field.name: getattr(found, field.name) for field in fields(found) if not field.name.startswith("_")}
    tables = {name: value for name, value in public.items() if isinstance(value, pd.DataFrame)}
    document = {
        "format_version": FORMAT_VERSION,
        "algorithm": found._about.algorithm,
        **{name: value for name, value in public.items() if name not in tables},
        "nodes": sorted(found._about.names, key=name_order),
        "about": found._about._asdict(),
        **{name: table.to_dict("records") for name, table in tables.items()},
        "schema": {name: _schema(table) for name, table in tables.items()},
    }
    text = json.dumps(plain(document), ensure_ascii=False, indent=1, allow_nan=False)
    return text.encode("utf-8", "backslashreplace")  # for a lone surrogate, that is JSON's own escape


def _schema(table: pd.DataFrame) -> dict[str, Any]:
    """What the rows alone do not tell. The index ties edges that a user has filtered to their evidence."""
    index = {} if table.index.equals(pd.RangeIndex(len(table))) else {"index": table.index}
    types = {name: str(column.dtype) if column.dtype.kind in "biuf" else None for name, column in table.items()}
    return {"columns": types, **index}
