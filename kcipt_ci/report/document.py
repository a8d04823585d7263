"""A record as JSON. `schema.json` describes the file, and `load.py` reads it back."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import pandas as pd

from kcipt_ci._utils.findings import Finding, warn
from kcipt_ci.graph import edges as edge_table
from kcipt_ci.record.effects import KeptEffect
from kcipt_ci.record.plain import plain
from kcipt_ci.record.record import Record
from kcipt_ci.report import typed_names

FORMAT_VERSION = 1  # adding a key needs no new version, because readers ignore keys that they do not know
TABLES = ("edges", "evidence", "directions", "tests", "separations", "scores", "frequencies")


def why_refused(record: Record) -> str | None:
    """Return the reason why `load` would refuse the record's edges, or None.

    A cycle is accepted in a record without provenance, since that is from the first release, which could make cycles.
    """
    fault = edge_table.fault(record.edges, record.names, record.lags)
    return fault or (None if record.provenance is None else edge_table.cycle(record.edges))


def as_json(record: Record) -> bytes:
    if fault := why_refused(record):
        warn(Finding("invalid edges", f"load will refuse the file of this result until you correct it: {fault}."))
    tables, effects = {name: getattr(record, name) for name in TABLES}, record.valid_effects
    if record.directions.empty:  # only the hybrids have any, and no file of 0.5 or earlier does
        del tables["directions"]
    about = {name: getattr(record, name) for name in ("algorithm", "names", "max_lag", "lags", "target", "fdr")}
    document = {
        "format_version": FORMAT_VERSION,
        "algorithm": record.algorithm,
        "alpha": record.alpha,
        **_notes(record.notes),
        "corrections": list(map(_finding, record.corrections)),
        "nodes": record.sorted_names,
        "about": about | {"rows": record.reading.rows, "provenance": record.provenance},
        "same_time": record.same_time,
        "older": typed_names.encode(record.older),
        "reading": typed_names.encode(asdict(record.reading)),
        "knowledge": typed_names.encode(asdict(record.knowledge)),
        **{name: _records(table) for name, table in tables.items()},
        "schema": {name: _schema(table) for name, table in tables.items()},
        **({"effects": list(map(_effect, effects))} if effects else {}),
    }
    typed_names.to_text(document)
    text = json.dumps(plain(document), ensure_ascii=False, indent=1, allow_nan=False)
    return text.encode("utf-8", "backslashreplace")  # for a lone surrogate, that is JSON's own escape


def _notes(notes: Iterable[Finding]) -> dict[str, Any]:
    return {"notes": notes, "findings": list(map(_finding, notes))}


def _finding(finding: Finding) -> dict[str, Any]:
    columns = typed_names.encode(finding.columns)
    return {"kind": finding.kind, "text": finding, "columns": columns, "options": finding.options}


def _effect(effect: KeptEffect) -> dict[str, Any]:
    pictures = {key: tuple(map(vars, getattr(effect, key))) for key in ("overlaps", "curves")}
    return {**typed_names.encode(vars(effect) | pictures), **_notes(effect.notes)}


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """`to_dict` would change the types of some names."""
    return [dict(zip(table.columns, row, strict=True)) for row in table.itertuples(index=False, name=None)]


def _schema(table: pd.DataFrame) -> dict[str, Any]:
    """Return what a table's records do not hold: the order and types of its columns, and any non-default index."""
    index = {} if table.index.equals(pd.RangeIndex(len(table))) else {"index": table.index}
    types = {name: str(column.dtype) if column.dtype.kind in "biuf" else None for name, column in table.items()}
    return {"columns": types, **index}
