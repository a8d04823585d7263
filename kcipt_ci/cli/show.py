"""Open a saved result: print it, export it, and score it against a known graph."""

import argparse
from pathlib import Path

import pandas as pd

from kcipt_ci._utils.warnings import warn
from kcipt_ci.cli import formats, outputs
from kcipt_ci.cli.layout import Layout
from kcipt_ci.report.labels import labels
from kcipt_ci.report.load import load
from kcipt_ci.report.result import Discovery


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a result saved as .json")
    outputs.add_flags(parser)
    text = "score against another .json result, or a CSV with the columns source and target, and perhaps lag and kind"
    parser.add_argument("--truth", metavar="FILE", help=text)


def run(flags: argparse.Namespace) -> None:
    found = load(flags.file)
    outputs.check(argparse.Namespace(**vars(flags), max_lag=found._about.max_lag))
    score = found.compare(_truth(Path(flags.truth), found)) if flags.truth else None
    for note in found.notes:
        warn(note)
    outputs.deliver(found, flags)
    if score is not None:
        print(f"Against {flags.truth}: {score}")


def _truth(path: Path, found: Discovery) -> pd.DataFrame:
    """A file spells every name as text, though the result's may be numbers."""
    if path.suffix.lower() == ".json":
        other = load(path)
        return other.edges if other._about.max_lag else other.edges.drop(columns="lag")
    table = formats.Text(path, Layout()).read(dtype={"source": str, "target": str}, keep_default_na=False)
    if not {"source", "target"} <= set(table.columns):
        raise ValueError(f"--truth: {path.name} needs a header with the columns source and target, between commas.")
    name = {text: name for name, text in labels(found._about.names).items()}
    for end in ("source", "target"):
        texts = table[end].str.removeprefix("'") if "format_version" in table else table[end].str.strip()
        table[end] = pd.Series([name.get(text, text) for text in texts], dtype=object)
    return table
