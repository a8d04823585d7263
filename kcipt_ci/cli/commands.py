"""The `kcipt-ci` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import parallel_config

from kcipt_ci import datasets
from kcipt_ci._utils.validation import position
from kcipt_ci._utils.warnings import KCIPTWarning
from kcipt_ci.adapters import needs
from kcipt_ci.api import ALGORITHMS, discover
from kcipt_ci.citest.options import CHOICES
from kcipt_ci.cli import reading
from kcipt_ci.oracle.oracle import Oracle
from kcipt_ci.report import export

_TEST_OPTIONS = (*CHOICES, "width", "width_z", "degree", "serial", "B", "b", "M", "rng", "cache_path")
_SEARCH_OPTIONS = (
    *("algorithm", "alpha", "max_depth", "tiers", "required", "forbidden", "context", "bootstrap", "n_jobs"),
    *("max_lag", "time", "runs", "same_time", "categorical"),
)


def main(arguments: Sequence[str] | None = None) -> int:
    flags = _parser().parse_args(arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("always", KCIPTWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        try:
            flags.run(flags)
        except (ValueError, OSError, ImportError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            print("Stopped. With --cache-path, a rerun goes on from here.", file=sys.stderr)
            return 130
    return 0


def _demo(flags: argparse.Namespace) -> None:
    export.check_path(Path(flags.output))
    data, truth = datasets.henon_network(500, maps=5)
    print("A chain of five coupled Hénon maps, 500 steps. Searching two steps back.\n")
    found = discover(data, max_lag=2, alpha=0.01)
    both = truth.merge(found.edges, how="outer", indicator="side")
    print(f"{'true':22}found")
    for row in both.itertuples():
        true, seen = (
            f"{row.source} --> {row.target} (lag {row.lag})" * (row.side != s) for s in ("right_only", "left_only")
        )
        print(f"{true:22}{seen:22}{f'p = {row.pvalue:.1g}' if seen else 'missed'}")
    score = found.compare(truth)
    found.save(flags.output)
    print(f"\nPrecision {score.precision:.2f}, recall {score.recall:.2f}. Saved {flags.output}.")


def _test(flags: argparse.Namespace) -> None:
    frame = reading.read(flags)
    used = list(dict.fromkeys(flags.x + flags.y + flags.given))
    for name in used + flags.categorical:
        position(tuple(frame.columns), name, "test")
    marked = [name for name in flags.categorical if name in used]
    result = Oracle(frame[used], categorical=marked, **_given(flags, _TEST_OPTIONS)).test(flags.x, flags.y, flags.given)
    for name, value in asdict(result).items():
        if value != "":
            print(f"{name:12}{value:.4g}" if isinstance(value, float) else f"{name:12}{value}")


def _discover(flags: argparse.Namespace) -> None:
    for path in map(Path, flags.output):
        export.check_path(path)
        if path.exists() and path.samefile(flags.file):
            raise ValueError(f"--output {path} would overwrite the input. Choose another name.")
    if flags.columns:
        flags.columns += [name for name in (flags.time, flags.runs, flags.context) if name]
    flags.keep_blank_rows = flags.max_lag is not None and flags.time is None
    frame = reading.read(flags)
    if flags.time_format and flags.time in frame:
        frame[flags.time] = pd.to_datetime(frame[flags.time].astype("string"), format=flags.time_format)
    groups = {name: columns for name, *columns in flags.group}
    with ExitStack() as stack:
        if flags.scheduler:
            with needs("dask"):
                from distributed import Client
            stack.enter_context(Client(flags.scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        found = discover(frame, groups=groups, **_given(flags, _TEST_OPTIONS + _SEARCH_OPTIONS))
    print(found)
    for path in flags.output:
        found.save(path)


def _given(flags: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(flags, name) for name in names if getattr(flags, name) is not None}


def _parser() -> argparse.ArgumentParser:
    # Without abbreviations, a new flag can never break a command that works today.
    parser = argparse.ArgumentParser("kcipt-ci", description="Causal discovery with KCIPT.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=version("kcipt_ci"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, text: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text.capitalize() + ".", allow_abbrev=False)
        added.set_defaults(run=run)
        return added

    demo = command("demo", _demo, "recover a known graph from simulated chaotic time series")
    demo.add_argument("-o", "--output", default="kcipt_demo.png", metavar="FILE", help="default: %(default)s")
    test = command("test", _test, "test whether X and Y are independent given other columns")
    _add_file_flags(test)
    test.add_argument("x", type=lambda name: [name], help="a column")
    test.add_argument("y", type=lambda name: [name], help="another column")
    _add_list(test, "--given", "the conditioning set")
    _add_test_flags(test)
    search = command("discover", _discover, "find a causal graph in a table or a time series")
    _add_file_flags(search)
    _add_search_flags(search)
    _add_test_flags(search)
    return parser


def _add_list(group: Any, flag: str, text: str, metavar: str = "NAME") -> None:
    group.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=text)


def _add_file_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="delimited text, .parquet or .xlsx")
    parser.set_defaults(keep_blank_rows=False)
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
    add("--context", metavar="NAME", help="for cdnod: the column of the domain or the time")
    add("--bootstrap", type=int, metavar="N", help="subsamples for edge frequencies")
    add("--n-jobs", type=int, metavar="N", help="worker processes; -1 for all cores")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add = parser.add_argument_group("time series").add_argument
    add("--max-lag", type=int, metavar="L", help="rows are in time order; look L steps back")
    add("--time", metavar="NAME", help="the column of timestamps")
    add("--time-format", metavar="FORMAT", help="such as %%d.%%m.%%Y (default: ISO 8601)")
    add("--runs", metavar="NAME", help="the column that tells runs or subjects apart")
    add("--same-time", action=argparse.BooleanOptionalAction, help="look for links at lag 0 (default: only for fci)")


def _add_test_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the test").add_argument
    for name, choices in CHOICES.items():
        add("--" + name.replace("_", "-"), choices=choices, help=f"default: {choices[0]}")
    add("--width", type=float, help="of the Gaussian kernel on X and Y")
    add("--width-z", type=float, help="of the Gaussian kernel on Z")
    add("--degree", type=int, help="of the polynomial kernel")
    add("--serial", action="store_true", default=None, help="rows are consecutive in time")
    add("-B", type=int, help="for split: the number of splits")
    add("-b", type=int, metavar="b", help="for split: draws from each split's null")
    add("-M", type=int, help="for split: draws from the statistic's null")
    add("--seed", dest="rng", type=int, metavar="N", help="default: 0")
    add("--cache-path", metavar="FILE", help="save results as they come, and reuse them in later runs")
