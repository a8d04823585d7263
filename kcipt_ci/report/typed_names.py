"""Names that JSON cannot hold, such as dates. A file has text in their place, and lists what each text stands for."""

import datetime
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kcipt_ci.graph.edges import NAME_COLUMNS
from kcipt_ci.graph.labels import labels
from kcipt_ci.record.evidence import PARTNERS

_WITH_NAMES = (*NAME_COLUMNS, "given", PARTNERS)


class _Codec(NamedTuple):
    kind: Any
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def _write_interval(name: pd.Interval) -> list[Any]:
    return [*(end if _is_native(end) else _describe(end) for end in (name.left, name.right)), name.closed]


def _read_interval(parts: list[Any]) -> pd.Interval:
    return pd.Interval(*(_read(part) if isinstance(part, dict) else part for part in parts))


_CODECS = {  # the first that fits is used
    "NA": _Codec(type(pd.NA), str, lambda _: pd.NA),
    "Timestamp": _Codec(pd.Timestamp | np.datetime64 | type(pd.NaT), str, pd.Timestamp),
    "datetime": _Codec(datetime.datetime, str, datetime.datetime.fromisoformat),
    "date": _Codec(datetime.date, str, datetime.date.fromisoformat),
    "time": _Codec(datetime.time, str, datetime.time.fromisoformat),
    "Timedelta": _Codec(datetime.timedelta | np.timedelta64, lambda name: str(pd.Timedelta(name)), pd.Timedelta),
    "Period": _Codec(pd.Period, lambda name: [str(name.start_time), name.freqstr], lambda parts: pd.Period(*parts)),
    "Interval": _Codec(pd.Interval, _write_interval, _read_interval),
    # NaN is read as the object np.nan, since it does not equal itself and can only be looked up by identity.
    "float": _Codec(Real, str, lambda text: np.nan if text == "nan" else float(text)),
    "bytes": _Codec(bytes, bytes.hex, bytes.fromhex),
    "text": _Codec(object, str, str),
}


def to_text(document: dict[str, Any]) -> None:
    """Replace such names throughout a document that is about to be written, and list them under `typed_names`."""
    leaves = set(_leaves(document["about"]["names"]))
    leaves.update(_leaves({row[end] for row in document["tests"] for end in "xy"}))  # experiments add their levels
    if texts := {name: text for name, text in labels(leaves).items() if not _is_native(name)}:
        _replace(document, texts)
        document["typed_names"] = {text: _describe(name) for name, text in texts.items()}


def from_text(document: dict[str, Any]) -> None:
    """Put the names back in a document that has been read."""
    if typed := document.get("typed_names"):
        _replace(document, {text: _read(entry) for text, entry in typed.items()})


def encode(value: Any) -> Any:
    """Return nested dicts and tuples, with a `type` and a `value` in the place of each name that JSON cannot hold."""
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return list(map(encode, value))
    return value if _is_native(value) else _describe(value)


def decode(value: Any) -> Any:
    """Undo `encode`. Lists become tuples, since no name or cell is really a list."""
    if isinstance(value, dict):
        return _read(value) if value.keys() == {"type", "value"} else {key: decode(item) for key, item in value.items()}
    return tuple(map(decode, value)) if isinstance(value, list | tuple) else value


def _is_native(name: Hashable) -> bool:
    is_number = isinstance(name, Real) and not isinstance(name, np.timedelta64) and math.isfinite(name)
    return is_number or name is None or isinstance(name, str | np.bool_)


def _describe(name: Hashable) -> dict[str, Any]:
    kind = next(kind for kind, codec in _CODECS.items() if isinstance(name, codec.kind))
    return {"type": kind, "value": _CODECS[kind].write(name)}


def _read(entry: Mapping[str, Any]) -> Any:
    return _CODECS[entry["type"]].read(entry["value"])


def _leaves(names: Iterable[Hashable]) -> Iterator[Hashable]:
    for name in names:
        yield from _leaves(name) if isinstance(name, tuple) else [name]


def _replace(document: dict[str, Any], new: Mapping[Any, Any]) -> None:
    def replaced(name: Any) -> Any:
        return tuple(map(replaced, name)) if isinstance(name, tuple | list) else new.get(name, name)

    document["nodes"] = replaced(document["nodes"])
    document["about"] |= {key: replaced(document["about"].get(key)) for key in ("names", "target")}
    for table in document["schema"]:
        for row in document[table]:
            row.update({column: replaced(row[column]) for column in _WITH_NAMES if column in row})
