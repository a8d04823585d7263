"""Open a saved result: print it and export it."""

import argparse

from kcipt_ci._utils.findings import warn
from kcipt_ci.api.discovery import load, record_of
from kcipt_ci.cli import outputs


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a result saved as .json")
    outputs.add_flags(parser)


def run(flags: argparse.Namespace) -> None:
    found = load(flags.file)
    outputs.check(flags, bool(record_of(found).lags), {"the input": flags.file})
    warn(*found.notes)
    outputs.deliver(found, flags)
