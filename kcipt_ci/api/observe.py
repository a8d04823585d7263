"""The rows for an effect: those of the search, or another table that is read in the same way."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import position
from kcipt_ci.api import columns, series, tables
from kcipt_ci.api.spec import Spec
from kcipt_ci.data import calendar, timeline
from kcipt_ci.data.encoding import as_frame
from kcipt_ci.data.markers import blank_out
from kcipt_ci.data.matching import matcher
from kcipt_ci.effect.observations import Observations
from kcipt_ci.exceptions import InputError
from kcipt_ci.graph.nodes import ROW_NUMBER
from kcipt_ci.record.reading import Reading

DIFFERS = Finding(
    "other values",
    "This table's values differ from those that the search recorded. If it should be the same table, read it in the "
    "same way, with the same cells as missing.",
    options=["missing"],
)


def read(table: Any, reading: Reading) -> tables.Prepared:
    """Prepare a table as the search did, leaving out the columns that the search did not have."""
    if reading.targets is None:
        raise ValueError("This result's mask was an array, which its file does not hold. Search again.")
    frames = [_named(frame, reading) for frame in timeline.as_frames(table if reading.lags else [as_frame(table)])]
    # The file of an earlier release may give a column by its position.
    every = tuple(frames[0].columns)
    labels = {key: every[position(every, name, "table")] for key, name in reading.labels.items()}
    frames = [_conformed(frame, replace(reading, **labels)) for frame in frames]
    options = labels | {
        "categorical": [column.name for column in reading.columns if column.kind == "category"],
        "groups": dict(reading.groups),
        "as_is": reading.as_is,
    }
    if reading.interventions is not None:
        level = matcher(frames[0][labels["context"]].dropna().unique().tolist())
        found = ((key, level(key), targets) for key, targets in reading.interventions)
        options["interventions"] = {key if own is None else own: targets for key, own, targets in found}
    if reading.lags:
        options |= {"lags": reading.lags, "trend": reading.trend, "season": reading.season, "filled": reading.filled}
        options |= dict.fromkeys({"season", "filled"}.intersection(reading.sought))
        options |= {"trend": reading.smooth or None} if "trend" in reading.sought else {}
        options |= {"mask": reading.wanted} if reading.targets else {}
    spec = Spec.from_keywords(options, {"rng": reading.seed, "serial": reading.serial})
    spec = replace(spec, is_fixed=True, sought_only=reading.sought)
    prepared = series.prepare(frames, spec) if reading.lags else tables.prepare(frames[0], spec)
    if reading.breaks and not prepared.reading.breaks and prepared.reading.length == reading.length:
        raise ValueError(
            "table: the search found gaps or several runs in this many rows, and this table shows none, so it has "
            "lost its time axis. Give it the index, or the list of runs, that the search had."
        )
    return prepared


def _named(frame: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Give the columns and the index their names in the search. A file turns each name into text."""
    names = [*(column.name for column in reading.columns), *reading.labels.values(), *reading.index]
    lost = {str(name): name for name in names if name not in frame.columns}
    renamed = [name if name in names else lost.get(str(name), name) for name in frame.columns]
    frame = frame.set_axis(pd.Index(renamed, object, tupleize_cols=False), axis=1)
    if ROW_NUMBER in lost:
        frame.insert(frame.shape[1], ROW_NUMBER, np.arange(len(frame)))
    if reading.time is not None and reading.time not in renamed and timeline.holds_dates(frame.index):
        frame.insert(frame.shape[1], reading.time, frame.index)
    if reading.index and set(reading.index) <= set(renamed).difference(column.name for column in reading.columns):
        *runs, times = (pd.Index(frame[name]) for name in reading.index)
        frame = frame.set_index([*runs, times if (dates := calendar.parse(times)) is None else dates])
        return frame.drop(columns=[name for name in reading.index if name not in reading.labels.values()])
    return frame


def _conformed(frame: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Return the search's columns, and any dates, with the search's missing cells, kinds and levels."""

    def place(name: Hashable) -> int:
        return position(tuple(frame.columns), name, "table")

    described = {place(column.name): column for column in reading.columns}
    kept = {*described, *map(place, reading.labels.values())}
    kept |= {j for j in range(frame.shape[1]) if reading.lags and timeline.holds_dates(frame.iloc[:, j])}
    part = frame.iloc[:, sorted(kept)].copy()
    for k, j in enumerate(sorted(kept)):
        cells = blank_out(frame.iloc[:, j], reading.file.missing, reading.file.decimal)
        # The experiments are known by the context's own cells.
        if j in described and (reading.interventions is None or j != place(reading.context)):
            cells = columns.conform(cells, described[j])
        part.isetitem(k, cells.array)
    # An array's columns are numbered, and a DataFrame may stand in for it by position.
    names = [described[j].name if j in described else frame.columns[j] for j in sorted(kept)]
    return part.set_axis(pd.Index(names, object, tupleize_cols=False), axis=1)


def weights(given: Any, table: Any, data: Observations) -> Array:
    """Return a weight for each observation, from a column's name or from one number for each row of the table."""
    if data.origin is None or data.labels is None:
        raise InputError("weights belong to the rows of a table, and this is a time series. Drop them.", "weights")
    rows = data.origin
    if pd.api.types.is_list_like(given) and not (isinstance(given, tuple) and given in data.table.names):
        cells = given if isinstance(given, pd.Series) else pd.Series(list(given))
        if len(cells) != len(data.labels):
            raise ValueError(
                f"weights has {len(cells):,} numbers, and the table has {len(data.labels):,} rows. Give one for each."
            )
        # A Series with the table's own labels is matched by them, as pandas does.
        is_labelled = cells is given and cells.index.is_unique and set(cells.index) == set(data.labels)
        cells = (cells.reindex(data.labels) if is_labelled else cells).iloc[rows]
    elif table is not None:
        frame = as_frame(table)
        cells = frame.iloc[rows, position(tuple(frame.columns), given, "weights")]
    elif given in data.table.names and (j := data.table.names.index(given)) not in data.levels:
        cells = pd.Series(data.table.values[j])
    else:
        raise ValueError(
            f"weights: the search had no column of numbers named {given!r}. Pass the numbers themselves, or the table "
            "that has that column as the third argument."
        )
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := ~np.isfinite(numbers) | (numbers < 0)).any() or not numbers.any():
        found = f"{wrong.sum():,} are not, such as {cells[wrong].tolist()[0]!r}" if wrong.any() else "all are 0"
        raise ValueError(
            f"weights must be numbers of at least 0, and {found}. Give 0 only to a row that is to be left out."
        )
    return np.asarray(numbers)
