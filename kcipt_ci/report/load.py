"""Open a saved result."""

import json
import os
from collections import Counter
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NoReturn, cast

import fastjsonschema
import numpy as np
import pandas as pd

from kcipt_ci._utils.warnings import warn
from kcipt_ci.graph import edges
from kcipt_ci.report import typed_names
from kcipt_ci.report.about import About
from kcipt_ci.report.document import FORMAT_VERSION, TABLES, why_refused
from kcipt_ci.report.effects import Observe
from kcipt_ci.report.result import Discovery
from kcipt_ci.search.algorithms import ALGORITHMS

_EDGE = {"source": None, "target": None, "kind": None, "lag": "int64"}
_TEST = {"x": None, "y": None, "lag": "int64", "given": None}
_TEST |= dict.fromkeys(("pvalue", "statistic", "distortion"), "float64") | {"n_samples": "int64", "flag": None}
# The first files had these tables and no schema.
_FIRST_TABLES = {"edges": _EDGE | {"pvalue": "float64"}, "tests": _TEST, "separations": _TEST}


def read(path: str | os.PathLike[str], observer: Callable[[About], Observe]) -> Discovery:
    """Return the result in a JSON file of any release. `observer` makes the table reader that `effect` uses."""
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
        found = _result(document, observer)
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{str(path)!r} is damaged: {cause}. Correct it, restore a copy, or search again.") from None
    if cycle := edges.cycle(found.edges):
        warn(f"{str(path)!r} is from a release whose graphs could hold a cycle, and {cycle}. Search again.")
    return found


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


def _result(document: dict[str, Any], observer: Callable[[About], Observe]) -> Discovery:
    typed_names.from_text(document)
    if "schema" in document:
        tables = {name: _table(document[name], **document["schema"][name]) for name in TABLES}
        about = About(**{name: _tuples(value) for name, value in document["about"].items() if name in About._fields})
    else:
        tables, about = _first_format(document)
    _check_agreement(document, about)
    if fault := why_refused(tables["edges"], about):
        raise ValueError(fault)
    tables["_evidence"] = tables.pop("evidence")
    found = Discovery(
        alpha=document["alpha"],
        notes=document["notes"],
        **tables,
        _about=about,
        _search_at=_no_search,
        _observe=observer(about),
    )
    found._keep_view("effects", document.get("effects", []))
    return found


def _check_agreement(document: dict[str, Any], about: About) -> None:
    """Check what a schema cannot: that the parts of the file fit together."""
    nodes = _tuples(document["nodes"])
    for names in (nodes, about.names):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"the name {name!r} is repeated")
    if set(nodes) != set(about.names) or document["algorithm"] != about.algorithm:
        raise ValueError("its nodes or its algorithm differ from those under 'about'")
    if about.target is not None and about.target not in nodes:
        raise ValueError(f"its target {about.target!r} is not among its nodes")
    if max(about.lags, default=0) != about.max_lag:
        raise ValueError(f"its max_lag is {about.max_lag}, and its lags are {list(about.lags)}")


def _table(rows: list[dict[str, Any]], columns: dict[str, str | None], index: Any = None, **_: Any) -> pd.DataFrame:
    """Rebuild a table. Its saved index is dropped if the number of rows has changed, since nothing depends on it."""
    cells = [[_tuples(row.get(name)) for name in columns] for row in rows]
    table = edges.frame(cells, list(columns), index if index and len(index) == len(rows) else None)
    types = {name: kind for name, kind in columns.items() if kind}
    names = [name for name in edges.NAME_COLUMNS if name in table and table[name].dtype == object and len(rows)]
    return table.astype({name: kind for name, kind in (types | {"lag": "int64"}).items() if name not in names})


def _tuples(value: Any) -> Any:
    """Turn lists back into tuples. JSON writes a tuple as a list, and no name or cell is really a list."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _first_format(document: dict[str, Any]) -> tuple[dict[str, pd.DataFrame], About]:
    """Read a file of the first format. What it lacks is derived from its tests, or else left blank."""
    tables = {}
    for name, columns in _FIRST_TABLES.items():
        resampled = any("frequency" in row for row in document[name])
        tables[name] = _table(document[name], columns | ({"frequency": "float64"} if resampled else {}))
    kept, tests = tables["edges"], tables["tests"]
    tables["evidence"] = kept.assign(basis="", strength=np.nan, sign=np.nan, qvalue=np.nan, n_samples=np.nan)
    tables["frequencies"] = _table([], _EDGE | {"frequency": "float64"})
    removed = tables["separations"].rename(columns={"x": "source", "y": "target"})
    shared = ["source", "target", "lag", "pvalue"]
    scores = pd.concat([kept[shared].assign(kept=True), removed[shared].assign(kept=False)])
    scores.insert(len(shared), "score", np.abs(np.log10(scores["pvalue"])))
    tables["scores"] = scores.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    # An edge that was required may have had no test.
    required = kept["lag"][kept["pvalue"].isna()]
    max_lag, rows = max([0, *tests["lag"], *required]), max(tests["n_samples"], default=0)
    return tables, About(document["algorithm"], _tuples(document["nodes"]), max_lag, rows, tuple(range(1, max_lag + 1)))


def _no_search(alpha: float) -> NoReturn:
    raise ValueError(
        f"A loaded result holds no data, so it cannot search again. Run discover on the table with alpha={alpha!r}; "
        "with the same cache_path, it reuses the tests."
    )
