"""Open a saved result."""

import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.marks import marks_of
from kcipt_ci.report.document import FORMAT_VERSION
from kcipt_ci.report.result import About, Discovery

_EDGE = {"source": None, "target": None, "kind": None, "lag": "int64"}
_TEST = {"x": None, "y": None, "lag": "int64", "given": None}
_TEST |= dict.fromkeys(("pvalue", "statistic", "distortion"), "float64") | {"n_samples": "int64", "flag": None}
# The first files had these tables and no schema.
_FIRST_TABLES = {"edges": _EDGE | {"pvalue": "float64"}, "tests": _TEST, "separations": _TEST}


def load(path: str | os.PathLike[str]) -> Discovery:
    """Open a result that `Discovery.save` wrote as JSON, in this release or an earlier one.

    It prints, plots, compares and exports as the original did. It holds no data, so it cannot search again at
    another alpha, and its report has no scatter plots.
    """
    path = Path(path).expanduser()
    remedy = "Only the .json file that a result was saved to can be opened again."
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{str(path)!r} is not JSON, or is cut short ({error}). {remedy}") from None
    if not isinstance(document, dict) or not isinstance(document.get("format_version"), int):
        raise ValueError(f"{str(path)!r} is not a result of kcipt_ci: it has no format_version. {remedy}")
    if (version := document["format_version"]) > FORMAT_VERSION:
        raise ValueError(f"{str(path)!r} has format version {version}, which needs a newer kcipt_ci. Upgrade it.")
    try:
        return _result(document)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{str(path)!r} is damaged: {cause}. Restore it from a copy, or search again.") from None


def _result(document: dict[str, Any]) -> Discovery:
    if "schema" in document:
        tables = {name: _table(document[name], **schema) for name, schema in document["schema"].items()}
        about = About(**{name: _tuples(value) for name, value in document["about"].items() if name in About._fields})
    else:
        tables, about = _first_format(document)
    edges = tables["edges"]
    if unknown := {*edges["source"], *edges["target"]} - set(about.names):
        raise ValueError(f"its edges name {listing(unknown)}, which its nodes lack")
    for kind in edges["kind"]:
        marks_of(kind)
    saved = document | tables
    public = {field.name: saved[field.name] for field in fields(Discovery) if field.name in saved}
    return Discovery(**public, _about=about, _search_at=_no_search)


def _table(rows: list[dict[str, Any]], columns: dict[str, str | None], index: Any = None, **_: Any) -> pd.DataFrame:
    cells = [[_tuples(row[name]) for name in columns] for row in rows]
    table = pd.DataFrame(cells, index, list(columns))
    return table.astype({name: kind for name, kind in columns.items() if kind})


def _tuples(value: Any) -> Any:
    """JSON has no tuples, and no name or cell is a list."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _first_format(document: dict[str, Any]) -> tuple[dict[str, pd.DataFrame], About]:
    """Derive what the first files left out from their tests. What cannot be derived is blank."""
    tables = {}
    for name, columns in _FIRST_TABLES.items():
        resampled = any("frequency" in row for row in document[name])
        tables[name] = _table(document[name], columns | ({"frequency": "float64"} if resampled else {}))
    edges, tests = tables["edges"], tables["tests"]
    tables["evidence"] = edges.assign(basis="", strength=np.nan, sign=np.nan, qvalue=np.nan, n_samples=np.nan)
    tables["frequencies"] = _table([], _EDGE | {"frequency": "float64"})
    removed = tables["separations"].rename(columns={"x": "source", "y": "target"})
    shared = ["source", "target", "lag", "pvalue"]
    scores = pd.concat([edges[shared].assign(kept=True), removed[shared].assign(kept=False)])
    scores.insert(len(shared), "score", np.abs(np.log10(scores["pvalue"])))
    tables["scores"] = scores.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    max_lag, rows = max([0, *tests["lag"], *edges["lag"]]), max(tests["n_samples"], default=0)
    return tables, About(document["algorithm"], _tuples(document["nodes"]), max_lag, rows, tuple(range(1, max_lag + 1)))


def _no_search(alpha: float) -> NoReturn:
    raise ValueError(
        f"A loaded result holds no data, so it cannot search again. Run discover on the table with alpha={alpha!r}; "
        "with the same cache_path, it reuses the tests."
    )
