"""Where a command's graph goes."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kcipt_ci.api import discovery
from kcipt_ci.api.discovery import Discovery
from kcipt_ci.report import destination, export


def add_flags(group: Any) -> None:
    text = "save as json, html, csv, graphml, dot, dagitty, png, svg or pdf; repeat for several"
    group.add_argument("-o", "--output", action="append", default=[], metavar="FILE", help=text)
    group.add_argument("--unrolled", action="store_true", help="draw a time series with one box per variable and lag")


def check(flags: argparse.Namespace, lagged: bool, kept: Mapping[str, str | None]) -> None:
    """Raise an error before the search if an output could not be saved, or would overwrite a `kept` file."""
    for path in map(Path, flags.output):
        check_file("--output", path, kept)
        export.check_path(path)
    if flags.unrolled and not lagged:
        raise ValueError("--unrolled needs a time series, searched with --max-lag or --lags.")


def check_file(flag: str, path: Path, kept: Mapping[str, str | None]) -> None:
    for role, other in kept.items():
        if other and _same(path.expanduser(), Path(other).expanduser()):
            raise ValueError(f"{flag} {path} would overwrite {role}. Choose another name.")
    destination.check(path.expanduser())


def _same(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else os.path.realpath(a) == os.path.realpath(b)


def deliver(found: Discovery, flags: argparse.Namespace) -> None:
    """Save, and then print, even if saving fails."""
    try:
        save(found, flags)
    finally:
        print(found)


def save(found: Discovery, flags: argparse.Namespace) -> None:
    """Save the tables, and then the pictures. If one file fails, the others are still saved."""
    failures = []
    for path in sorted(map(Path, flags.output), key=lambda path: path.suffix.lower() in export.DRAWINGS):
        try:
            discovery.save(found, path, flags.unrolled)
        except (ValueError, OSError) as error:
            failures.append(getattr(error, "strerror", None) or str(error))
    if failures:
        raise OSError(" ".join(failures))
