"""Open a saved result: print it and export it."""

import argparse

from kcipt_ci._utils.warnings import warn
from kcipt_ci.api.observe import load
from kcipt_ci.cli import outputs


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a result saved as .json")
    outputs.add_flags(parser)


def run(flags: argparse.Namespace) -> None:
    found = load(flags.file)
    outputs.check(flags, found._about.max_lag > 0, {"the input": flags.file})
    for note in found.notes:
        warn(note)
    outputs.deliver(found, flags)
