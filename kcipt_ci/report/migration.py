"""Fill in what the JSON files of earlier releases lack, from what they hold."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci._utils.validation import as_list
from kcipt_ci.graph.knowledge import Background
from kcipt_ci.graph.nodes import ROW_NUMBER
from kcipt_ci.record.plain import plain
from kcipt_ci.record.reading import Column, Layout, Reading
from kcipt_ci.report.typed_names import decode

_EDGE = {"source": None, "target": None, "kind": None, "lag": "int64"}
_TEST = {"x": None, "y": None, "lag": "int64", "given": None}
_TEST |= dict.fromkeys(("pvalue", "statistic", "distortion"), "float64") | {"n_samples": "int64", "flag": None}
_SCORE = {"source": None, "target": None, "lag": "int64", "pvalue": "float64", "score": "float64", "kept": "bool"}
_BLANK = dict.fromkeys(("strength", "sign", "qvalue", "n_samples"), "float64")


def add_tables(document: dict[str, Any]) -> None:
    """Complete a file of the first release, which has only `edges`, `tests` and `separations`, and no `about`."""
    edges, tests = document["edges"], document["tests"]
    own = _EDGE | dict.fromkeys(["pvalue", *["frequency"] * any("frequency" in row for row in edges)], "float64")
    links = [row | {"kept": True} for row in edges]
    links += [row | {"source": row["x"], "target": row["y"], "kept": False} for row in document["separations"]]
    scores = np.abs(np.log10(np.array([row.get("pvalue") for row in links], float)))
    order = pd.Series(scores).sort_values(ascending=False, kind="stable").index
    document["scores"] = [links[j] | {"score": scores[j]} for j in order]
    document |= {"evidence": [row | {"basis": ""} for row in edges], "frequencies": []}
    columns = {"edges": own, "evidence": own | {"basis": None} | _BLANK, "tests": _TEST, "separations": _TEST}
    columns |= {"scores": _SCORE, "frequencies": _EDGE | {"frequency": "float64"}}
    document["schema"] = {name: {"columns": each} for name, each in columns.items()}
    # An edge that was required may have had no test.
    max_lag = max([0, *(row["lag"] for row in tests), *(row["lag"] for row in edges if row.get("pvalue") is None)])
    document["about"] = {
        "algorithm": document["algorithm"],
        "names": document["nodes"],
        "max_lag": max_lag,
        "rows": max((row["n_samples"] for row in tests), default=0),
        "lags": list(range(1, max_lag + 1)),
    }


def from_provenance(about: Mapping[str, Any], names: Sequence[Hashable]) -> dict[str, Any]:
    """Return a record's `reading`, `knowledge` and `same_time`, for a file that has them only as provenance."""
    made, lags = about.get("provenance") or {}, tuple(about["lags"])
    given, test = made.get("arguments", {}), made.get("options", {})
    # The provenance has each name in its plain form, or as text if it is a key.
    known = {str(name): name for name in names} | {decode(plain(name)): name for name in names}

    def named(form: Any) -> Hashable:
        return known.get(decode(form), decode(form))

    def listed(forms: Any) -> tuple[Hashable, ...]:
        return tuple(map(named, as_list(forms)))

    def links(key: str, usual: Sequence[int]) -> tuple[tuple[Hashable, Hashable, int], ...]:
        """Links that were given as a mapping, such as a networkx graph's edges, were recorded only as text."""
        forms = (link for link in as_list(given.get(key)) if isinstance(link, list))
        found = ((named(a), named(b), lag) for a, b, *rest in forms for lag in rest or usual)
        return tuple(link for link in found if set(link[:2]) <= set(names))

    groups = {named(key): listed(members) for key, members in given.get("groups", {}).items()}
    categories = {*listed(given.get("categorical")), *listed(made.get("categories"))}
    has_array = isinstance(given.get("mask"), dict)
    keys = ["cluster", "context", "time", "runs", *["mask"] * (not has_array)]
    labels: dict[str, Any] = {key: named(given[key]) for key in keys if key in given}
    experiments = given.get("interventions")
    # Such a series was hashed after a fit, whose last digits another processor cannot repeat.
    is_fitted = bool(lags and (given.get("trend") or given.get("season") or "context" in given))
    reading = Reading(
        columns=tuple(
            Column(column, "category" if categories & {column, (column, 0)} else "unknown")
            for name in names
            for column in groups.get(name, [name])
        ),
        file=Layout(categorical=tuple(map(str, listed(given.get("categorical"))))),
        groups=tuple(groups.items()),
        interventions=None if experiments is None else tuple((key, listed(each)) for key, each in experiments.items()),
        serial=test.get("serial", bool(lags)),
        seed=test.get("rng", 0),
        lags=lags,
        targets=None if has_array else "",
        trend=given.get("trend", False),
        season=tuple(as_list(given.get("season"))),
        rows=about["rows"],
        table_hash=None if is_fitted else made.get("table_hash"),
        **labels,
    )
    uncaused = [*listed(given.get("exogenous")), ROW_NUMBER, *[reading.context] * ("context" in given and not lags)]
    tiers = map(listed, as_list(given.get("tiers")))
    knowledge = Background(
        tiers=tuple(tuple(name for name in names if name in tier) for tier in tiers),
        exogenous=tuple(name for name in names if name in uncaused),
        required=links("required", lags[:1] or [0]),
        forbidden=links("forbidden", [0, *lags]),
    )
    same_time = 0 in given.get("lags", ()) or given.get("same_time", about["algorithm"] in ("hybrid", "fci"))
    return {"reading": reading, "knowledge": knowledge, "same_time": bool(same_time)}
