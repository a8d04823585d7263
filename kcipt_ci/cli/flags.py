"""The command's flags."""

import argparse
from importlib.metadata import version
from typing import Any

from kcipt_ci.api.discover import ALGORITHMS
from kcipt_ci.citest.options import CHOICES

# The library words its remedies for Python. These phrases of its messages stand for these flags.
_REMEDIES = {
    "Leave it out": "--drop",
    "Leave out": "--drop",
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
    top.add_argument("--version", action="version", version=version("kcipt_ci"))
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text.capitalize() + ".", allow_abbrev=False)

    demo = command("demo", "recover known graphs from a simulated table and time series")
    demo.add_argument("-o", "--output", default="kcipt_demo.png", metavar="FILE", help="default: %(default)s")
    test = command("test", "test whether X and Y are independent given other columns")
    _add_file_flags(test)
    test.add_argument("x", type=lambda name: [name], help="a column")
    test.add_argument("y", type=lambda name: [name], help="another column")
    _add_list(test, "--given", "the conditioning set")
    _add_test_flags(test)
    search = command("discover", "find a causal graph in a table or a time series")
    _add_file_flags(search)
    _add_search_flags(search)
    _add_test_flags(search)
    return top


def _add_list(group: Any, flag: str, text: str, metavar: str = "NAME") -> None:
    group.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=text)


def _add_file_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="delimited text, .parquet or .xlsx")
    group = parser.add_argument_group("reading the file")
    add = group.add_argument
    add("--sep", help="a character, tab or space (default: tab for .tsv, .tab and .txt, otherwise a comma)")
    add("--decimal", default=".", metavar="MARK", help="the decimal mark")
    add("--thousands", metavar="MARK", help="the thousands separator")
    add("--encoding", default="utf-8")
    add("--sheet", help="the worksheet's name (default: the first)")
    add("--skip-rows", type=int, default=0, metavar="N", help="lines above the header")
    add("--no-header", action="store_true", help="the first line is data; call the columns X1, X2, ...")
    add("--header", action="store_true", help="the first line holds the names, however they look")
    _add_list(group, "--names", "the first line is data; call the columns by these names")
    _add_list(group, "--missing", "cells that mean missing, besides blanks, NA, N/A, NaN and NULL", "MARKER")
    _add_list(group, "--columns", "use only these columns")
    _add_list(group, "--drop", "leave out these columns")
    _add_list(group, "--categorical", "columns whose numbers are codes of categories")


def _add_search_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the search").add_argument
    add(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help="save as csv, json, graphml, dot, png, svg or pdf",
    )
    add("--algorithm", choices=ALGORITHMS, help="default: pc")
    add("--alpha", type=float, help="default: 0.05")
    add("--max-depth", type=int, metavar="N", help="the largest conditioning set")
    add("--tier", dest="tiers", nargs="+", action="append", metavar="NAME", help="one tier; repeat, earliest first")
    add("--require", dest="required", nargs=2, action="append", metavar=("SOURCE", "TARGET"))
    add("--forbid", dest="forbidden", nargs=2, action="append", metavar=("SOURCE", "TARGET"))
    add("--group", nargs="+", action="append", default=[], metavar="NAME", help="a node's name, then its columns")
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
    add("--n-jobs", type=int, metavar="N", help="worker processes; -1 for all cores")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add = parser.add_argument_group("time series").add_argument
    add("--max-lag", type=int, metavar="L", help="rows are in time order; look L steps back")
    add("--lags", type=int, nargs="+", action="extend", metavar="L", help="look only these steps back")
    add("--trend", action="store_true", default=None, help="allow each series a smooth trend")
    add("--season", type=float, nargs="+", action="extend", metavar="PERIOD", help="allow cycles of so many steps")
    add("--mask", metavar="NAME", help="a column that is 1 or true in the rows that may be targets")
    add("--time", metavar="NAME", help="the column of timestamps")
    add("--time-format", metavar="FORMAT", help="such as %%d.%%m.%%Y (default: ISO 8601)")
    add("--runs", metavar="NAME", help="the column that tells runs or subjects apart")
    add(
        "--same-time",
        action=argparse.BooleanOptionalAction,
        help="look for links at lag 0 (default: for fci and hybrid)",
    )


def _add_test_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the test").add_argument
    for name, choices in CHOICES.items():
        add("--" + name.replace("_", "-"), choices=choices, help=f"default: {choices[0]}")
    add("--width", type=float, help="of the Gaussian kernel on X and Y")
    add("--width-z", type=float, help="of the Gaussian kernel on Z")
    add("--degree", type=int, help="of the polynomial kernel")
    add("--cluster", metavar="NAME", help="the column of clusters: rows are independent only between them")
    add("--serial", action="store_true", default=None, help="rows are consecutive in time")
    add("-B", type=int, help="for split: the number of splits")
    add("-b", type=int, metavar="b", help="for split: draws from each split's null")
    add("-M", type=int, help="for split: draws from the statistic's null")
    add("--seed", dest="rng", type=int, metavar="N", help="default: 0")
    add("--cache-path", metavar="FILE", help="save results as they come, and reuse them in later runs")
