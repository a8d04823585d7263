"""What each command does."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config

from kcipt_ci._utils.validation import position
from kcipt_ci._utils.warnings import KCIPTWarning
from kcipt_ci.adapters import needs
from kcipt_ci.api.discover import discover
from kcipt_ci.citest.options import CHOICES
from kcipt_ci.cli import demo, reading
from kcipt_ci.cli.flags import build, with_hints
from kcipt_ci.data import order
from kcipt_ci.oracle.oracle import Oracle
from kcipt_ci.report import export

_TEST_OPTIONS = (*CHOICES, "width", "width_z", "degree", "serial", "B", "b", "M", "rng", "cache_path", "cluster")
_SEARCH_OPTIONS = (
    *("algorithm", "alpha", "max_depth", "tiers", "required", "forbidden", "context", "bootstrap", "n_jobs"),
    *("max_lag", "time", "runs", "same_time", "lags", "trend", "season", "mask", "categorical"),
)


def main(arguments: Sequence[str] | None = None) -> int:
    flags = build().parse_args(arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("always", KCIPTWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {with_hints(message)}", file=sys.stderr)
        try:
            {"demo": lambda flags: demo.run(Path(flags.output)), "test": _test, "discover": _discover}[flags.command](
                flags
            )
        except (ValueError, OSError, ImportError) as error:
            print(f"error: {with_hints(error)}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            print("Stopped. With --cache-path, a rerun goes on from here.", file=sys.stderr)
            return 130
    return 0


def _test(flags: argparse.Namespace) -> None:
    frame = _read(flags)
    used = list(dict.fromkeys(flags.x + flags.y + flags.given + [flags.cluster] * bool(flags.cluster)))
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
        flags.columns += [name for name in (flags.time, flags.runs, flags.context, flags.mask, flags.cluster) if name]
    frame = _read_series(flags) if flags.max_lag is not None or flags.lags else _read(flags)
    groups = {name: columns for name, *columns in flags.group}
    with ExitStack() as stack:
        if flags.scheduler:
            with needs("dask"):
                from distributed import Client
            stack.enter_context(Client(flags.scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        options = _given(flags, _TEST_OPTIONS + _SEARCH_OPTIONS)
        found = discover(frame, groups=groups, interventions=_interventions(flags, frame), **options)
    print(found)
    for path in flags.output:
        found.save(path)


def _interventions(flags: argparse.Namespace, frame: pd.DataFrame) -> dict[Any, list[str]] | None:
    """A level is typed as text, though its column may hold numbers."""
    levels = frame[flags.context].dropna().unique().tolist() if flags.context in frame else []
    typed = {text: level for level in levels for text in (str(level).removesuffix(".0"), str(level))}
    found: dict[Any, list[str]] = {}
    for level, *targets in flags.intervention:
        found.setdefault(typed.get(level, level), []).extend(targets)
    return found or None


def _layout(flags: argparse.Namespace) -> reading.Layout:
    return reading.Layout(**_given(flags, [field.name for field in fields(reading.Layout)]))


def _read(flags: argparse.Namespace) -> pd.DataFrame:
    return reading.read(Path(flags.file), _layout(flags))


def _read_series(flags: argparse.Namespace) -> pd.DataFrame:
    layout = _layout(flags)
    whole = reading.read_all(Path(flags.file), layout, keep_blank_rows=flags.time is None)
    frame = reading.select(whole, layout)
    if flags.time is None:  # a column that is left out still shows which way time runs
        run = pd.factorize(whole[flags.runs])[0] if flags.runs in whole else np.zeros(len(whole), int)
        rows = run.argsort(kind="stable")
        order.check(whole.iloc[rows], run[rows])
    elif flags.time_format and flags.time in frame:
        frame[flags.time] = reading.dates(frame[flags.time], flags.time_format)
    return frame


def _given(flags: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(flags, name) for name in names if getattr(flags, name) is not None}
