"""A whole result as JSON. `schema.json` describes the file, and `load.py` reads it back."""

import json
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Set
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from kcipt_ci._utils.validation import as_list
from kcipt_ci._utils.warnings import warn
from kcipt_ci.graph import edges as edge_table
from kcipt_ci.report import typed_names
from kcipt_ci.report.about import About

if TYPE_CHECKING:
    from kcipt_ci.report.result import Discovery

FORMAT_VERSION = 1  # adding a key needs no new version, because readers ignore keys that they do not know
TABLES = ("edges", "evidence", "tests", "separations", "scores", "frequencies")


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


def arguments(about: About) -> Mapping[str, Any]:
    """Return the search's arguments from its provenance. Names in them are as `plain` wrote them."""
    return cast(Mapping[str, Any], (about.provenance or {}).get("arguments", {}))


def namer(names: Iterable[Hashable]) -> Callable[[Any], Any]:
    """Return a function that recovers one of the `names` from its `plain` form, or from its text as a JSON key.

    The function returns any other value unchanged.
    """
    names = list(names)
    known = {repr(str(name)): name for name in names} | {repr(plain(name)): name for name in names}
    return lambda form: known.get(repr(form), form)


def tiers(about: About) -> list[list[Hashable]]:
    forms = [(name, plain(name)) for name in about.names]
    recorded = as_list(arguments(about).get("tiers"))
    return [[name for name, form in forms if form in tier] for tier in map(as_list, recorded)]


def why_refused(edges: pd.DataFrame, about: About) -> str | None:
    """Return the reason why `load` would refuse these edges, or None.

    A cycle is accepted in a result without provenance, since that is from the first release, which could make cycles.
    """
    fault = edge_table.fault(edges, about.names, about.lags)
    return fault or (None if about.provenance is None else edge_table.cycle(edges))


def as_json(found: "Discovery") -> bytes:
    if fault := why_refused(found.edges, found._about):
        warn(f"load will refuse the file of this result until you correct it: {fault}.")
    tables = {name: getattr(found, name) for name in TABLES} | {"evidence": found._drawn}
    document = {
        "format_version": FORMAT_VERSION,
        "algorithm": found._about.algorithm,
        "alpha": found.alpha,
        "notes": found.notes,
        "nodes": found._names,
        "about": found._about._asdict(),
        **{name: _records(table) for name, table in tables.items()},
        "schema": {name: _schema(table) for name, table in tables.items()},
        **({"effects": found._effects} if found._effects else {}),
    }
    typed_names.to_text(document)
    text = json.dumps(plain(document), ensure_ascii=False, indent=1, allow_nan=False)
    return text.encode("utf-8", "backslashreplace")  # for a lone surrogate, that is JSON's own escape


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """`to_dict` would change the types of some names."""
    return [dict(zip(table.columns, row, strict=True)) for row in table.itertuples(index=False, name=None)]


def _schema(table: pd.DataFrame) -> dict[str, Any]:
    """Return what a table's records do not hold: the order and types of its columns, and any non-default index."""
    index = {} if table.index.equals(pd.RangeIndex(len(table))) else {"index": table.index}
    types = {name: str(column.dtype) if column.dtype.kind in "biuf" else None for name, column in table.items()}
    return {"columns": types, **index}
