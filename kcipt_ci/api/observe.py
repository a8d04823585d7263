"""The rows for an effect: those of the search, or another table that is read in the same way."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from kcipt_ci._utils.validation import as_list, position
from kcipt_ci.api import series, tables
from kcipt_ci.api.provenance import table_hash
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.study import Study
from kcipt_ci.data import timeline
from kcipt_ci.data.encoding import as_frame
from kcipt_ci.effect.observations import Observations
from kcipt_ci.graph.nodes import ROW_NUMBER
from kcipt_ci.report import document
from kcipt_ci.report import load as saved
from kcipt_ci.report.about import About
from kcipt_ci.report.result import Discovery

_LABELS = ("cluster", "time", "runs", "context", "mask")  # options that name a column which need not be a variable
_DIFFERS = (
    "This table's values differ from those that the search recorded. If it should be the same table, read it in the "
    "same way, with the same cells as missing."
)


def load(path: str | os.PathLike[str]) -> Discovery:
    """Open a result that `Discovery.save` wrote as JSON, in this release or an earlier one.

    It prints, plots, compares and exports as the original did. It holds no data, so `effect` needs the table, it
    cannot search again at another alpha, and its report has no scatter plots.

    Parameters
    ----------
    path : str or path
        The JSON file.

    Returns
    -------
    Discovery
        The graph, with its evidence, tests and warnings.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci import discover, load
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    >>> found = discover({"a": a, "b": b, "c": a + b + noise})
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     found.save(f"{folder}/graph.json")
    ...     again = load(f"{folder}/graph.json")
    >>> again.edges.equals(found.edges)
    True
    """
    return saved.read(path, lambda about: partial(_read_like_saved, about))


def read_like_study(study: Study, table: Any) -> Observations:
    if table is None:
        return study.observations
    return _observations(_prepared(table, study.spec, study.variables), table_hash(study.table))


def _read_like_saved(about: About, table: Any) -> Observations:
    if table is None:
        raise ValueError("A loaded result holds no data. Pass the table too: effect(treatment, outcome, table).")
    frames = _frames(table, bool(about.lags))
    prepared = _prepared(frames if about.lags else frames[0], _spec(about, frames[0]), about.names)
    searched = (about.provenance or {}).get("table_hash")
    # A table with a different number of rows is clearly a new one. A table with the same number but other values may
    # be the same file read differently, which deserves a warning.
    is_alike = searched is not None and prepared.table.values.shape[1] == about.rows
    return _observations(prepared, searched, *[_DIFFERS] * is_alike)


def _observations(prepared: tables.Prepared, searched: str | None, *notes: str) -> Observations:
    """Return the observations, with warnings only if the table differs from the searched one, whose hash is given."""
    is_new = table_hash(prepared.table) != searched
    return replace(prepared.observations, notes=(*notes, *prepared.notes) * is_new)


def _spec(about: About, frame: pd.DataFrame) -> Spec:
    """Return the options that decide how a table is read, from a result's provenance."""
    given, named = document.arguments(about), document.namer([*frame.columns, *about.names])
    if isinstance(given.get("mask"), dict):
        raise ValueError(
            "This result's mask was an array, which its file does not hold. Search with the mask as a column."
        )
    options: dict[str, Any] = {key: named(given[key]) for key in _LABELS if key in given}
    options |= {key: given[key] for key in ("trend", "season") if key in given}
    options["categorical"] = list(map(named, as_list(given.get("categorical"))))
    if "groups" in given:
        options["groups"] = {named(key): list(map(named, as_list(each))) for key, each in given["groups"].items()}
    if "interventions" in given:
        level = document.namer(frame.iloc[:, position(tuple(frame), options["context"], "table")].unique())
        experiments = given["interventions"].items()
        options["interventions"] = {level(key): list(map(named, as_list(each))) for key, each in experiments}
    seed = (about.provenance or {}).get("options", {}).get("rng", 0)
    return Spec.from_keywords({"algorithm": about.algorithm, "lags": about.lags or None, **options}, {"rng": seed})


def _prepared(table: Any, spec: Spec, variables: Sequence[Hashable]) -> tables.Prepared:
    """Prepare a table as the search did, leaving out the columns that the search did not have."""
    frames, groups = _frames(table, spec.lagged), spec.groups or {}
    wanted = [column for name in variables if name != ROW_NUMBER for column in as_list(groups.get(name, [name]))]
    wanted += [label for key in _LABELS if isinstance(label := getattr(spec, key), Hashable) and label is not None]
    parts = []
    for frame in frames:
        kept = {position(tuple(frame.columns), name, "table") for name in wanted}
        kept |= {j for j in range(frame.shape[1]) if spec.lagged and timeline.holds_dates(frame.iloc[:, j])}
        parts.append(frame.iloc[:, sorted(kept)])
    return series.prepare(parts, spec) if spec.lagged else tables.prepare(parts[0], spec)


def _frames(table: Any, lagged: bool) -> list[pd.DataFrame]:
    return timeline.as_frames(table if lagged else [as_frame(table)])
