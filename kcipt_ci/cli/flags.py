"""The commands, and which flags each takes."""

import argparse
import difflib
import re
from collections.abc import Callable, Sequence
from typing import Any

from kcipt_ci._utils.version import VERSION
from kcipt_ci.api.check import check
from kcipt_ci.api.discover import discover
from kcipt_ci.cli import commands, demo, effects, graphs, inputs, options, outputs, show
from kcipt_ci.graph.files import FORMATS
from kcipt_ci.oracle.oracle import Oracle

_GRAPH_FILE = f"a file with a saved result, {FORMATS}"


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Return the values of the flags, with `run`, the command's function, and `available`, the flags that it has."""
    flags, unknown = _build().parse_known_args(options.with_lags(words))
    flags.available = re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", flags.parser.format_usage())
    if unknown:
        close = difflib.get_close_matches(unknown[0].partition("=")[0], flags.available, 1, 0.75)
        hint = f". Did you mean {close[0]}?" if close and unknown[0].startswith("-") else ""
        flags.parser.error(f"unrecognized arguments: {' '.join(unknown).strip()}{hint}")
    return flags


def _build() -> argparse.ArgumentParser:
    # Without abbreviations, a new flag can never break a command that works today.
    top = argparse.ArgumentParser("kcipt-ci", description="Causal discovery with KCIPT.", allow_abbrev=False)
    top.add_argument("--version", action="version", version=VERSION)
    parsers = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[argparse.Namespace], None], text: str) -> argparse.ArgumentParser:
        added = parsers.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False)
        added.set_defaults(run=run, parser=added)
        return added

    shown = command("demo", demo.run, "recover known graphs from a simulated table and time series")
    shown.add_argument("-o", "--output", default="kcipt_demo.png", metavar="FILE", help="default: %(default)s")

    test = command("test", commands.run_test, "test whether X and Y are independent given other columns")
    inputs.add_flags(test)
    test.add_argument("x", type=lambda name: [name], help="a column")
    test.add_argument("y", type=lambda name: [name], help="another column")
    inputs.add_list(test, "--given", "the conditioning set")
    options.add_flags(test, Oracle, "the test")

    search = command("discover", commands.run_discover, "find a causal graph in a table or a time series")
    group = _add_table_flags(search, discover, "the search")
    outputs.add_flags(group)
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")

    checked = command("check", commands.run_check, "test whether a table contradicts a causal graph of your own")
    group = _add_table_flags(checked, check, "the check")
    checked.add_argument("dag", nargs="?", help=_GRAPH_FILE)
    text = "a source, a target and any lag, or '<->' for a hidden cause; repeat"
    group.add_argument("--edge", nargs="+", action="append", default=[], metavar="NAME", help=text)
    inputs.add_list(group, "--latent", "nodes of the graph that are unmeasured")
    text = "variables that may be related in any way; repeat for each such set"
    group.add_argument("--related", nargs="+", action="append", default=[], metavar="NAME", help=text)
    group = checked.add_argument_group("an effect")
    group.add_argument("--effect", nargs=2, metavar=("TREATMENT", "OUTCOME"), help="estimate it under this graph")
    effects.add_choices(group)

    effects.add_flags(command("effect", effects.run, "estimate an effect from a table and its saved result"))

    show.add_flags(command("show", show.run, "print or export a saved result"))
    compared = command("compare", graphs.run_compare, "score a saved result against a known graph")
    adjusted = command("adjust", graphs.run_adjust, "list what to adjust for, to estimate an effect")
    matrix = command("matrix", graphs.run_matrix, "print a saved result's adjacency matrix, comma-separated")
    for each in (compared, adjusted, matrix):
        each.add_argument("result", help="a result saved as .json")
    compared.add_argument("truth", help=_GRAPH_FILE)
    adjusted.add_argument("treatment", help="the cause")
    adjusted.add_argument("outcome", help="the effect")
    effects.add_sets(adjusted)
    return top


def _add_table_flags(parser: argparse.ArgumentParser, function: Callable[..., Any], title: str) -> Any:
    """Add the flags that read a table or a time series, and the function's options. Return the group so titled."""
    inputs.add_flags(parser)
    groups = options.add_flags(parser, function, title)
    groups["time series"].add_argument(
        "--time-format", metavar="FORMAT", help="such as %%d.%%m.%%Y (default: ISO 8601)"
    )
    return groups[title]
