"""Where a command's graph goes."""

import argparse
from pathlib import Path
from typing import Any

from kcipt_ci.report import export
from kcipt_ci.report.result import Discovery


def add_flags(group: Any) -> None:
    text = "save as csv, json, graphml, dot, png, svg or pdf"
    group.add_argument("-o", "--output", action="append", default=[], metavar="FILE", help=text)


def check(flags: argparse.Namespace) -> None:
    for path in map(Path, flags.output):
        export.check_path(path)
        if path.exists() and path.samefile(flags.file):
            raise ValueError(f"--output {path} would overwrite the input. Choose another name.")


def deliver(found: Discovery, flags: argparse.Namespace) -> None:
    print(found)
    for path in flags.output:
        found.save(path)
