"""The `effect` command, and the flags that choose an adjustment."""

import argparse
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from kcipt_ci.api.discovery import load, record_of
from kcipt_ci.api.effects import HasEffects
from kcipt_ci.cli import inputs, outputs
from kcipt_ci.graph.labels import by_label
from kcipt_ci.graph.nodes import ROW_NUMBER
from kcipt_ci.record.reading import Layout, Reading

_NO_LAYOUT = {"missing", "categorical", "columns", "drop"}


def add_flags(parser: argparse.ArgumentParser) -> None:
    inputs.add_flags(parser)
    parser.add_argument("result", help="a result saved as .json; for a graph of your own, see check --effect")
    parser.add_argument("treatment", help="the cause")
    parser.add_argument("outcome", help="the effect")
    group = parser.add_argument_group("the effect")
    add_choices(group)
    group.add_argument("--time-format", metavar="FORMAT", help="such as %%d.%%m.%%Y (default: ISO 8601)")
    outputs.add_flags(group)


def add_sets(group: Any) -> None:
    inputs.add_list(group, "--include", "variables that must be adjusted for")
    inputs.add_list(group, "--exclude", "variables that must not be adjusted for")


def add_choices(group: Any) -> None:
    add_sets(group)
    group.add_argument("--reference", metavar="LEVEL", help="the treatment's level to compare with (default: lowest)")
    group.add_argument("--lag", type=int, metavar="L", help="steps from treatment to outcome (default: the shortest)")


def sets(flags: argparse.Namespace, names: Iterable[Hashable]) -> tuple[list[Hashable], dict[str, Any]]:
    """Return the treatment and the outcome, and the variables to include and exclude. A name may be a number."""
    known = by_label(names)
    chosen = {key: [known.get(text, text) for text in getattr(flags, key)] for key in ("include", "exclude")}
    return [known.get(text, text) for text in (flags.treatment, flags.outcome)], chosen


def print_effect(
    graph: HasEffects, flags: argparse.Namespace, names: Iterable[Hashable] = (), table: Any = None
) -> None:
    (treatment, outcome), chosen = sets(flags, names)
    print(graph.effect(treatment, outcome, table, lag=flags.lag, reference=flags.reference, **chosen))


def run(flags: argparse.Namespace) -> None:
    if not flags.result.lower().endswith(".json") and flags.file.lower().endswith(".json"):
        raise ValueError("The table comes first, and then the result: kcipt-ci effect TABLE RESULT TREATMENT OUTCOME.")
    found = load(flags.result)
    record = record_of(found)
    outputs.check(flags, bool(record.lags), {"the input": flags.file})
    print_effect(found, flags, record.names, _read(flags, record.reading))
    outputs.save(found, flags)


def _read(flags: argparse.Namespace, reading: Reading) -> pd.DataFrame:
    """Read the file as the search did, unless its suffix or a flag says that it is laid out in another way."""
    given, searched = inputs.given(flags), reading.file
    # What a cell means does not depend on the layout.
    with_na = (str(column.name) for column in reading.columns if "NA" in column.levels)
    given["missing"] = (*searched.missing, *given.get("missing", ()))
    given["categorical"] = (*searched.categorical, *with_na, *given.get("categorical", ()))
    layout = plain = Layout(**given)
    if all(getattr(searched, key) == given[key] for key in given.keys() - _NO_LAYOUT):
        # A column that the search dropped need not be in this file, so those that it kept are listed instead.
        kept = {*(column.name for column in reading.columns), *reading.labels.values()} - {ROW_NUMBER}
        layout = replace(searched, drop=(), columns=tuple(sorted(map(str, kept)))) if searched.drop else searched
        layout = replace(layout, **given)
    time, runs = (None if name is None else str(name) for name in (reading.time, reading.runs))
    try:
        return inputs.read_series(flags.file, layout, time, runs) if reading.lags else inputs.read(flags.file, layout)
    except ValueError as error:
        if layout == plain:
            raise
        raise ValueError(
            f"{error} The file was read with the search's flags. If it is laid out in another way, give a flag that "
            "says so, such as --sep , or --skip-rows 0."
        ) from None
