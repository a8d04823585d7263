"""The flags that describe the input file, and the table that they give."""

import argparse
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci.cli import reading
from kcipt_ci.cli.formats import UNNAMED
from kcipt_ci.cli.layout import Layout
from kcipt_ci.data import order


def add_list(group: Any, flag: str, text: str, metavar: str = "NAME") -> None:
    group.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=text)


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="delimited text, which may be compressed, .parquet, .xlsx, .xls or .ods")
    group = parser.add_argument_group("reading the file")
    add = group.add_argument
    add("--sep", help="a character, tab or space (default: tab for .tsv, .tab and .txt, otherwise a comma)")
    add("--decimal", default=".", metavar="MARK", help="the decimal mark")
    add("--thousands", metavar="MARK", help="the thousands separator")
    add("--encoding", default="utf-8", help="of a text file (default: %(default)s)")
    add("--no-quotes", action="store_true", help="quotes are ordinary characters, and enclose nothing")
    add("--sheet", help="the worksheet's name (default: the first)")
    add("--skip-rows", type=int, default=0, metavar="N", help="lines above the header")
    add("--skip-footer", type=int, default=0, metavar="N", help="rows below the data, such as totals or notes")
    add("--no-header", action="store_true", help="the first line is data; call the columns X1, X2, ...")
    add("--header", action="store_true", help="the first line holds the names, however they look")
    add_list(group, "--names", "the first line is data; call the columns by these names")
    add_list(group, "--missing", "cells that mean missing, besides blanks, NA, N/A, NaN and NULL", "MARKER")
    add_list(group, "--columns", "use only these columns")
    add_list(group, "--drop", "leave out these columns")
    add_list(group, "--categorical", "columns whose numbers are codes of categories, or in which NA is a level")


def _layout(flags: argparse.Namespace) -> Layout:
    return Layout(**{field.name: getattr(flags, field.name) for field in fields(Layout) if field.name != "labels"})


def read(flags: argparse.Namespace) -> pd.DataFrame:
    return reading.read(Path(flags.file), _layout(flags))


def read_series(flags: argparse.Namespace) -> pd.DataFrame:
    time = f"{UNNAMED}0" if flags.time == "" else flags.time  # the empty header cell above pandas' index
    layout = replace(_layout(flags), labels=[name for name in (time, flags.runs) if name])
    whole = reading.read_all(Path(flags.file), layout, keep_blank_rows=flags.time is None)
    if flags.time == "" and "" not in whole:
        whole = whole.rename(columns={time: ""})
        layout = replace(layout, columns=layout.columns and [*layout.columns, ""])
    frame = reading.select(whole, layout)
    if flags.time is None:  # a column that is left out still shows which way time runs
        run = pd.factorize(whole[flags.runs])[0] if flags.runs in whole else np.zeros(len(whole), int)
        rows = run.argsort(kind="stable")
        order.check(whole.iloc[rows], run[rows])
    elif flags.time_format and flags.time in frame:
        frame[flags.time] = reading.dates(frame[flags.time], flags.time_format)
    return frame
