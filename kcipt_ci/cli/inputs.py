"""The flags that describe the input file, and the table that they give."""

import argparse
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci.cli import reading
from kcipt_ci.cli.formats import UNNAMED
from kcipt_ci.detect import outcomes, time_axis
from kcipt_ci.record.reading import Layout


def add_list(group: Any, flag: str, text: str, metavar: str = "NAME") -> None:
    group.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=text)


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="delimited text, which may be compressed, .parquet, .xlsx, .xls or .ods")
    group = parser.add_argument_group("reading the file")
    add = group.add_argument
    add("--sep", help="a character, tab or space (default: tab for .tsv, .tab and .txt, otherwise a comma)")
    add("--decimal", metavar="MARK", help="the decimal mark")
    add("--thousands", metavar="MARK", help="the thousands separator")
    add("--encoding", help="of a text file (default: utf-8)")
    add("--no-quotes", action="store_true", default=None, help="quotes are ordinary characters, and enclose nothing")
    add("--sheet", help="the worksheet's name (default: the first)")
    add("--skip-rows", type=int, metavar="N", help="lines above the header")
    add("--skip-footer", type=int, metavar="N", help="rows below the data, such as totals or notes")
    add("--no-header", action="store_true", default=None, help="the first line is data; call the columns X1, X2, ...")
    add("--header", action="store_true", default=None, help="the first line holds the names, however they look")
    add_list(group, "--names", "the first line is data; call the columns by these names")
    add_list(group, "--missing", "cells that mean missing, besides blanks, NA, N/A, NaN and NULL", "MARKER")
    add_list(group, "--columns", "use only these columns")
    add_list(group, "--drop", "leave out these columns")
    add_list(group, "--categorical", "columns whose numbers are codes of categories, or in which NA is a level")


def given(flags: argparse.Namespace) -> dict[str, Any]:
    """Return the fields of the `Layout` that the flags set."""
    values = {field.name: getattr(flags, field.name, None) for field in fields(Layout)}
    values["suffix"] = Path(flags.file).suffix.lower()
    return {
        key: tuple(each) if isinstance(each, list) else each for key, each in values.items() if each not in (None, [])
    }


def read(path: str, layout: Layout) -> pd.DataFrame:
    return reading.read(Path(path), layout)


def read_series(path: str, layout: Layout, time: str | None, runs: str | None) -> pd.DataFrame:
    header = f"{UNNAMED}0" if time == "" else time  # the empty header cell above pandas' index
    layout = replace(layout, labels=(*layout.labels, *filter(None, (header, runs))))
    whole = reading.read_all(Path(path), layout, keep_blank_rows=time is None)
    if time == "" and "" not in whole:
        whole = whole.rename(columns={header: ""})
        layout = replace(layout, columns=layout.columns and (*layout.columns, ""))
    frame = reading.select(whole, layout)
    if time is None:  # a column that is left out still shows which way time runs
        run = pd.factorize(whole[runs])[0] if runs in whole else np.zeros(len(whole), int)
        rows = run.argsort(kind="stable")
        outcomes.admit(time_axis.newest_first(whole.iloc[rows], run[rows]))
    elif layout.time_format and time in frame:
        frame[time] = reading.dates(frame[time], layout.time_format)
    return frame
