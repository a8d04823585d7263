"""Open a saved result."""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import fastjsonschema
import pandas as pd

from kcipt_ci._utils.findings import Finding, warn
from kcipt_ci._utils.validation import listing
from kcipt_ci.effect.diagnostics import Curve, Overlap
from kcipt_ci.graph import edges
from kcipt_ci.graph.knowledge import Background
from kcipt_ci.record.effects import KeptEffect, graph_hash
from kcipt_ci.record.reading import Column, Layout, Reading
from kcipt_ci.record.record import Record
from kcipt_ci.report import migration, typed_names
from kcipt_ci.report.document import FORMAT_VERSION, TABLES, why_refused
from kcipt_ci.report.typed_names import decode
from kcipt_ci.search.algorithms import ALGORITHMS


def read(path: str | os.PathLike[str]) -> Record:
    """Return the record in a JSON file of any release."""
    path = Path(path).expanduser()
    remedy = "Only the .json file that a result was saved to can be opened again."
    try:
        # A file that was edited in Python may hold NaN or Infinity, which strict JSON lacks. They are read as missing.
        document = json.loads(path.read_bytes(), parse_constant=lambda _: None)
    except ValueError as error:
        raise ValueError(f"{str(path)!r} is not JSON, or is cut short ({error}). {remedy}") from None
    if not isinstance(document, dict) or not isinstance(document.get("format_version"), int):
        raise ValueError(f"{str(path)!r} is not a result of kcipt_ci: it has no format_version. {remedy}")
    if (version := document["format_version"]) > FORMAT_VERSION:
        raise ValueError(f"{str(path)!r} has format version {version}, which needs a newer kcipt_ci. Upgrade it.")
    if isinstance(algorithm := document.get("algorithm"), str) and algorithm not in ALGORITHMS:
        raise ValueError(
            f"{str(path)!r} is from the algorithm {algorithm!r}, which needs a newer kcipt_ci. Upgrade it."
        )
    try:
        _check_schema(document)
        record = _record(document)
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{str(path)!r} is damaged: {cause}. Correct it, restore a copy, or search again.") from None
    if cycle := edges.cycle(record.edges):
        text = f"{str(path)!r} is from a release whose graphs could hold a cycle, and {cycle}. Search again."
        warn(Finding("invalid edges", text))
    return record


def _check_schema(document: dict[str, Any]) -> None:
    try:
        _validator()(document)
    except fastjsonschema.JsonSchemaValueException as error:
        place = str(error.name).removeprefix("data").removeprefix(".")
        if error.rule == "required":
            missing = next(key for key in error.rule_definition if key not in error.value)
            raise ValueError(f"{missing!r} is missing{f' from {place}' if place else ''}") from None
        raise ValueError(f"{place or 'it'}{error.message.removeprefix(str(error.name))}") from None


@cache
def _validator() -> Callable[[Any], Any]:
    schema = json.loads(files("kcipt_ci.report").joinpath("schema.json").read_bytes())
    return cast(Callable[[Any], Any], fastjsonschema.compile(schema))


def _record(document: dict[str, Any]) -> Record:
    if "schema" not in document:
        migration.add_tables(document)
    typed_names.from_text(document)
    about, names = document["about"], decode(document["about"]["names"])
    saved = (name for name in TABLES if name != "directions" or name in document)
    tables = {name: _table(document[name], **document["schema"][name]) for name in saved}
    # An effect of an earlier release does not say which graph it is of, but it was saved only with that graph.
    effects = ({"graph_hash": graph_hash(tables["edges"])} | each for each in document.get("effects", ()))
    record = Record(
        algorithm=about["algorithm"],
        alpha=document["alpha"],
        fdr=about.get("fdr"),
        names=names,
        target=decode(about.get("target")),
        corrections=tuple(map(_finding, document.get("corrections", ()))),
        notes=_notes(document),
        effects=tuple(map(_effect, effects)),
        provenance=about.get("provenance"),
        **(_settings(document) if "reading" in document else migration.from_provenance(about, names)),
        **tables,
    )
    _check_agreement(document, record)
    if fault := why_refused(record):
        raise ValueError(fault)
    return record


def _settings(document: Mapping[str, Any]) -> dict[str, Any]:
    reading = document["reading"]
    columns = tuple(_built(Column, each) for each in reading["columns"])
    return {
        "reading": _built(Reading, reading, columns=columns, file=_built(Layout, reading["file"])),
        "knowledge": _built(Background, document["knowledge"]),
        "same_time": document["same_time"],
        "older": decode(document.get("older", [])),
    }


def _built(kind: Any, saved: Mapping[str, Any], **parts: Any) -> Any:
    """Return a dataclass from the keys that it knows, and from the `parts` that have been built already."""
    return kind(**{field.name: decode(saved[field.name]) for field in fields(kind) if field.name in saved} | parts)


def _effect(saved: Mapping[str, Any]) -> Any:
    kinds = {"overlaps": Overlap, "curves": Curve}
    pictures = {key: tuple(_built(kind, each) for each in saved.get(key, ())) for key, kind in kinds.items()}
    return _built(KeptEffect, saved, notes=_notes(saved), **pictures)


def _notes(owner: Mapping[str, Any]) -> tuple[Finding, ...]:
    findings = {each["text"]: _finding(each) for each in owner.get("findings", ())}
    return tuple(findings.get(text) or Finding("unknown", text) for text in owner["notes"])


def _finding(saved: Mapping[str, Any]) -> Finding:
    return Finding(saved["kind"], saved["text"], decode(saved["columns"]), saved["options"])


def _check_agreement(document: Mapping[str, Any], record: Record) -> None:
    """Check what a schema cannot: that the parts of the file fit together."""
    nodes, about, known = decode(document["nodes"]), document["about"], record.knowledge
    for names in (nodes, record.names):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"the name {name!r} is repeated")
    if set(nodes) != set(record.names) or document["algorithm"] != record.algorithm:
        raise ValueError("its nodes or its algorithm differ from those under 'about'")
    if record.target is not None and record.target not in nodes:
        raise ValueError(f"its target {record.target!r} is not among its nodes")
    if (about["max_lag"], tuple(about["lags"])) != (record.max_lag, record.lags):
        raise ValueError(f"its max_lag is {about['max_lag']}, and its lags are {list(record.lags)}")
    links = (link[:2] for link in (*known.required, *known.forbidden, *record.older))
    if unknown := set(known.exogenous).union(*known.tiers, *links).difference(nodes):
        raise ValueError(f"its knowledge names {listing(unknown)}, which its nodes lack")


def _table(rows: list[dict[str, Any]], columns: dict[str, str | None], index: Any = None, **_: Any) -> pd.DataFrame:
    """Rebuild a table. Its saved index is dropped if the number of rows has changed, since nothing depends on it."""
    cells = [[decode(row.get(name)) for name in columns] for row in rows]
    table = edges.frame(cells, list(columns), index if index and len(index) == len(rows) else None)
    types = {name: kind for name, kind in columns.items() if kind}
    names = [name for name in edges.NAME_COLUMNS if name in table and table[name].dtype == object and len(rows)]
    return table.astype({name: kind for name, kind in (types | {"lag": "int64"}).items() if name not in names})
