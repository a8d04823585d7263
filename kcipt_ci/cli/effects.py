"""The `effect` command, and the flags that choose an adjustment."""

import argparse
from collections.abc import Hashable, Iterable
from typing import Any

from kcipt_ci._utils.validation import as_list
from kcipt_ci.api.observe import load
from kcipt_ci.cli import inputs, outputs
from kcipt_ci.report import document
from kcipt_ci.report.effects import HasEffects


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
    named = document.namer(names)
    chosen = {key: list(map(named, getattr(flags, key))) for key in ("include", "exclude")}
    return [named(flags.treatment), named(flags.outcome)], chosen


def print_effect(graph: HasEffects, flags: argparse.Namespace, table: Any = None) -> None:
    (treatment, outcome), chosen = sets(flags, graph._model("effect").names)
    print(graph.effect(treatment, outcome, table, lag=flags.lag, reference=flags.reference, **chosen))


def run(flags: argparse.Namespace) -> None:
    """Estimate an effect. The table is read with those of the search's options that the saved result records."""
    if not flags.result.lower().endswith(".json") and flags.file.lower().endswith(".json"):
        raise ValueError("The table comes first, and then the result: kcipt-ci effect TABLE RESULT TREATMENT OUTCOME.")
    found = load(flags.result)
    about, searched = found._about, document.arguments(found._about)
    outputs.check(flags, bool(about.lags), {"the input": flags.file})
    flags.categorical += map(str, as_list(searched.get("categorical")))
    flags.time, flags.runs = searched.get("time"), searched.get("runs")
    table = inputs.read_series(flags) if about.lags else inputs.read(flags)
    known = {str(name): name for name in about.names}
    print_effect(found, flags, table.rename(columns=known))
    outputs.save(found, flags)
