"""The `effect` command, and the flags that choose an adjustment."""

import argparse
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from kcipt_ci.api.discovery import load, record_of
from kcipt_ci.api.effects import HasEffects
from kcipt_ci.cli import inputs, outputs
from kcipt_ci.effect.estimator import Among
from kcipt_ci.effect.interval import Scale
from kcipt_ci.effect.result import Effect
from kcipt_ci.graph.labels import by_label
from kcipt_ci.graph.nodes import ROW_NUMBER
from kcipt_ci.record.reading import Layout, Reading
from kcipt_ci.report import destination

_NO_LAYOUT = {"missing", "categorical", "columns", "drop"}
_PICTURES = (".png", ".svg", ".pdf")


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
    add = group.add_argument
    add("--reference", metavar="LEVEL", help="the level or dose to compare with (default: lowest level, median dose)")
    inputs.add_list(group, "--at", "doses or levels to compare with the reference", "DOSE")
    add(
        "--among",
        choices=get_args(Among),
        help="the rows to average over (default: all; for a series, overlap)",
    )
    add("--by", metavar="NAME", help="give the effect at each level of this variable, and test their difference")
    add("--weights", metavar="NAME", help="the column of survey weights, which the search may have dropped")
    add("--scale", choices=get_args(Scale), help="how to compare the mean outcomes (default: difference)")
    add(
        "--lag",
        type=lags,
        metavar="L",
        help="steps from treatment to outcome, or several as 0-8 or 1,2,6 (default: the shortest)",
    )
    add(
        "--plot",
        metavar="FILE",
        help="draw the overlap and the balance, the curve, or the effect by lag, as png, svg or pdf",
    )


def lags(word: str) -> int | list[int]:
    """Read one lag, or a list of lags and ranges of them."""
    if word.lstrip("-").isdecimal():
        return int(word)
    ranges = (part.partition("-") for part in word.split(","))
    return [lag for first, dash, last in ranges for lag in range(int(first), int(last if dash else first) + 1)]


def chosen(flags: argparse.Namespace) -> dict[str, Any]:
    """Return the flags of `add_choices` that were given."""
    keys = "include", "exclude", "reference", "at", "among", "by", "weights", "scale", "lag", "plot"
    return {key: getattr(flags, key) for key in keys if getattr(flags, key) not in (None, [])}


def check_plot(flags: argparse.Namespace, kept: Mapping[str, str | None]) -> None:
    if flags.plot:
        if Path(flags.plot).suffix.lower() not in _PICTURES:
            raise ValueError(f"--plot {flags.plot}: the name must end in one of {', '.join(_PICTURES)}.")
        outputs.check_file("--plot", Path(flags.plot), kept)


def sets(flags: argparse.Namespace, names: Iterable[Hashable]) -> tuple[list[Hashable], dict[str, Any]]:
    """Return the treatment and the outcome, and the variables to include and exclude. A name may be a number."""
    known = by_label(names)
    listed = {key: [known.get(text, text) for text in getattr(flags, key)] for key in ("include", "exclude")}
    return [known.get(text, text) for text in (flags.treatment, flags.outcome)], listed


def estimate(
    graph: HasEffects, flags: argparse.Namespace, table: pd.DataFrame, layout: Layout, names: Iterable[Hashable] = ()
) -> Effect:
    """Print the effect. The `table` was read with the `layout`. It goes only to a loaded result, which has `names`."""
    (treatment, outcome), choices = sets(flags, names)
    choices = {key: each for key, each in chosen(flags).items() if key != "plot"} | choices
    choices |= {key: by_label(names).get(choices[key], choices[key]) for key in ("by", "weights") if key in choices}
    if flags.weights is not None and not layout.takes(flags.weights):
        wider = replace(layout, drop=(), columns=(*map(str, table.columns), flags.weights))
        choices["weights"] = inputs.read(flags.file, wider)[flags.weights].to_numpy()
    print(effect := graph.effect(treatment, outcome, table if names else None, **choices))
    return effect


def save_plot(effect: Effect, flags: argparse.Namespace) -> None:
    if flags.plot:
        from kcipt_ci.report import plot  # loads matplotlib

        path = Path(flags.plot).expanduser()
        destination.write(path, plot.render_effect(effect.overlaps, effect.curves, path.suffix.lower()[1:]))


def run(flags: argparse.Namespace) -> None:
    if not flags.result.lower().endswith(".json") and flags.file.lower().endswith(".json"):
        raise ValueError("The table comes first, and then the result: kcipt-ci effect TABLE RESULT TREATMENT OUTCOME.")
    found = load(flags.result)
    record = record_of(found)
    outputs.check(flags, bool(record.lags), {"the input": flags.file})
    check_plot(flags, {"the input": flags.file} | {f"--output {path}": path for path in flags.output})
    effect = estimate(found, flags, *_read(flags, record.reading), record.names)
    outputs.save(found, flags)
    save_plot(effect, flags)


def _read(flags: argparse.Namespace, reading: Reading) -> tuple[pd.DataFrame, Layout]:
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
        table = inputs.read_series(flags.file, layout, time, runs) if reading.lags else inputs.read(flags.file, layout)
    except ValueError as error:
        if layout == plain:
            raise
        raise ValueError(
            f"{error} The file was read with the search's flags. If it is laid out in another way, give a flag that "
            "says so, such as --sep , or --skip-rows 0."
        ) from None
    return table, layout
