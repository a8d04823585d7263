"""The command's flags."""

import argparse
from collections.abc import Callable
from typing import Any

from kcipt_ci._utils.version import VERSION
from kcipt_ci.api.discover import ALGORITHMS
from kcipt_ci.citest.options import CHOICES
from kcipt_ci.cli import commands, demo, graph_files, graphs, inputs, outputs, show

# The library words its remedies for Python. These phrases of its messages stand for these flags.
_REMEDIES = {
    "Leave it out": "--drop",
    "Leave out": "--drop",
    "The last row": "--skip-footer",
    "as missing": "--missing",
    "decimal mark or thousands separator": "--decimal, --thousands",
    "pandas.to_datetime": "--time-format",
    "categorical=": "--categorical",
    "time=": "--time",
    "runs=": "--runs",
    "max_lag=": "--max-lag",
    "(lags=": "--lags",
    "trend=": "--trend",
    "season=": "--season",
    "context=": "--context",
    "max_depth": "--max-depth",
    "serial=": "--serial",
    "fdr=": "--fdr",
    "target=": "--target",
    "require it": "--require",
    "cluster=": "--cluster",
    "interventions=": "--intervention",
}


def with_hints(message: object) -> str:
    """Add the flags for the remedies in a message of the library. It may quote the user, so it is not reworded."""
    text = str(message)
    hints = dict.fromkeys(flag for phrase, flag in _REMEDIES.items() if phrase in text)
    return text + f" (See {', '.join(hints)}.)" * bool(hints)


def build() -> argparse.ArgumentParser:
    # Without abbreviations, a new flag can never break a command that works today.
    top = argparse.ArgumentParser("kcipt-ci", description="Causal discovery with KCIPT.", allow_abbrev=False)
    top.add_argument("--version", action="version", version=VERSION)
    parsers = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[argparse.Namespace], None], text: str) -> argparse.ArgumentParser:
        added = parsers.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False)
        added.set_defaults(run=run)
        return added

    shown = command("demo", demo.run, "recover known graphs from a simulated table and time series")
    shown.add_argument("-o", "--output", default="kcipt_demo.png", metavar="FILE", help="default: %(default)s")
    test = command("test", commands.run_test, "test whether X and Y are independent given other columns")
    inputs.add_flags(test)
    test.add_argument("x", type=lambda name: [name], help="a column")
    test.add_argument("y", type=lambda name: [name], help="another column")
    inputs.add_list(test, "--given", "the conditioning set")
    _add_test_flags(test)
    search = command("discover", commands.run_discover, "find a causal graph in a table or a time series")
    inputs.add_flags(search)
    _add_search_flags(search)
    _add_test_flags(search)
    checked = command("check", graphs.run_check, "test whether a table contradicts a causal graph of your own")
    inputs.add_flags(checked)
    _add_check_flags(checked)
    _add_test_flags(checked)
    show.add_flags(command("show", show.run, "print or export a saved result"))
    compared = command("compare", graphs.run_compare, "score a saved result against a known graph")
    adjusted = command("adjust", graphs.run_adjust, "list what to adjust for, to estimate an effect")
    matrix = command("matrix", graphs.run_matrix, "print a saved result's adjacency matrix, comma-separated")
    for each in (compared, adjusted, matrix):
        each.add_argument("result", help="a result saved as .json")
    compared.add_argument("truth", help=graph_files.FORMS)
    adjusted.add_argument("treatment", help="the cause")
    adjusted.add_argument("outcome", help="the effect")
    return top


def _add_check_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dag", nargs="?", help=graph_files.FORMS)
    add = parser.add_argument_group("the check").add_argument
    add("--edge", nargs="+", action="append", default=[], metavar="NAME", help="a source, a target and any lag; repeat")
    add("--alpha", type=float, help="the chance of rejecting a true graph (default: 0.05)")
    add("--context", metavar="NAME", help="the column of conditions, or of units (lags)")
    _add_graph_flags(add)
    _add_series_flags(parser)


def _add_search_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the search")
    outputs.add_flags(group)
    add = group.add_argument
    add("--algorithm", choices=ALGORITHMS, help="default: pc")
    add("--alpha", type=float, help="default: 0.05")
    add("--fdr", type=float, metavar="SHARE", help="the share of false edges to allow, such as 0.05")
    add("--target", metavar="NAME", help="find only this variable's edges")
    add("--max-depth", type=int, metavar="N", help="the largest conditioning set")
    add("--tier", dest="tiers", nargs="+", action="append", metavar="NAME", help="one tier; repeat, earliest first")
    arc = "SOURCE", "TARGET"
    add("--require", dest="required", nargs=2, action="append", metavar=arc, help="an edge to keep; repeat")
    add("--forbid", dest="forbidden", nargs=2, action="append", metavar=arc, help="an arrow to rule out; repeat")
    add("--context", metavar="NAME", help="the column of conditions; or of the time (cdnod), or of units (lags)")
    add(
        "--intervention",
        nargs="+",
        action="append",
        default=[],
        metavar=("LEVEL", "TARGET"),
        help="a level of --context, then the columns that its experiment acted on; repeat for each",
    )
    add("--bootstrap", type=int, metavar="N", help="subsamples for edge frequencies")
    _add_graph_flags(add)
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    _add_series_flags(parser).add_argument(
        "--same-time",
        action=argparse.BooleanOptionalAction,
        help="look for links at lag 0 (default: for fci and hybrid)",
    )


def _add_graph_flags(add: Callable[..., Any]) -> None:
    add("--group", nargs="+", action="append", default=[], metavar="NAME", help="a node's name, then its columns")
    add("--n-jobs", type=int, metavar="N", help="worker processes; -1 for all cores")


def _add_series_flags(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("time series")
    add = group.add_argument
    add("--max-lag", type=int, metavar="L", help="rows are in time order; look L steps back")
    add("--lags", type=int, nargs="+", action="extend", metavar="L", help="look only these steps back")
    add("--trend", action="store_true", default=None, help="allow each series a smooth trend")
    add("--season", type=float, nargs="+", action="extend", metavar="PERIOD", help="allow cycles of so many steps")
    add("--mask", metavar="NAME", help="a column that is 1 or true in the rows that may be targets")
    add("--time", metavar="NAME", help="the column of timestamps")
    add("--time-format", metavar="FORMAT", help="such as %%d.%%m.%%Y (default: ISO 8601)")
    add("--runs", metavar="NAME", help="the column that tells runs or subjects apart")
    return group


def _add_test_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the test").add_argument
    for name, choices in CHOICES.items():
        add("--" + name.replace("_", "-"), choices=choices, help=f"default: {choices[0]}")
    add("--width", type=float, help="of the Gaussian kernel on X and Y")
    add("--width-z", type=float, help="of the Gaussian kernel on Z")
    add("--degree", type=int, help="of the polynomial kernel")
    add("--cluster", metavar="NAME", help="the column of clusters: rows are independent only between them")
    add("--no-shortcut", dest="shortcut", action="store_false", default=None, help="always run the full test")
    add("--serial", action="store_true", default=None, help="rows are consecutive in time")
    add("-B", type=int, help="for split: the number of splits")
    add("-b", type=int, metavar="b", help="for split: draws from each split's null")
    add("-M", type=int, help="for split: draws from the statistic's null")
    add("--seed", dest="rng", type=int, metavar="N", help="default: 0")
    add("--cache-path", metavar="FILE", help="save results as they come, and reuse them in later runs")
