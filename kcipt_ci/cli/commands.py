"""The commands `test` and `discover`, and what `check` shares with them."""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, fields
from typing import Any

import pandas as pd
from joblib import parallel_config

from kcipt_ci._utils.validation import position
from kcipt_ci.adapters import needs
from kcipt_ci.api.discover import discover
from kcipt_ci.citest.options import Options
from kcipt_ci.cli import inputs, outputs
from kcipt_ci.oracle.oracle import Oracle

_TEST_OPTIONS = (*(field.name for field in fields(Options)), "cache_path", "cluster")
_SERIES_OPTIONS = ("max_lag", "lags", "time", "runs", "trend", "season", "mask")
_GRAPH_OPTIONS = ("alpha", "categorical", "context", "n_jobs", *_SERIES_OPTIONS, *_TEST_OPTIONS)
_SEARCH_OPTIONS = (
    *("algorithm", "fdr", "target", "max_depth", "same_time", "bootstrap"),
    *("tiers", "required", "forbidden"),
)


def run_test(flags: argparse.Namespace) -> None:
    frame = inputs.read(flags)
    used = list(dict.fromkeys(flags.x + flags.y + flags.given + [flags.cluster] * bool(flags.cluster)))
    for name in used + flags.categorical:
        position(tuple(frame.columns), name, "test")
    marked = [name for name in flags.categorical if name in used]
    oracle = Oracle(frame[used], categorical=marked, **_given(flags, _TEST_OPTIONS))
    result = oracle.test(flags.x, flags.y, flags.given)
    for name, value in asdict(result).items():
        if value or name not in ("flag", "shortcut_rows"):
            print(f"{name:11} {value:.4g}" if isinstance(value, float) else f"{name:11} {value}")


def run_discover(flags: argparse.Namespace) -> None:
    outputs.check(flags, is_lagged(flags), {"the input": flags.file, "the cache": flags.cache_path})
    frame = read_table(flags, is_lagged(flags))
    with ExitStack() as stack:
        if flags.scheduler:
            with needs("dask"):
                from distributed import Client
            stack.enter_context(Client(flags.scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        options = graph_options(flags) | _given(flags, _SEARCH_OPTIONS)
        found = discover(frame, interventions=_interventions(flags, frame), **options)
    outputs.deliver(found, flags)


def is_lagged(flags: argparse.Namespace) -> bool:
    return flags.max_lag is not None or flags.lags is not None


def graph_options(flags: argparse.Namespace) -> dict[str, Any]:
    """Return the arguments that `discover` and `check` share."""
    return _given(flags, _GRAPH_OPTIONS) | {"groups": {name: columns for name, *columns in flags.group}}


def read_table(flags: argparse.Namespace, lagged: bool) -> pd.DataFrame:
    if flags.columns:
        flags.columns += [name for name in (flags.time, flags.runs, flags.context, flags.mask, flags.cluster) if name]
    return inputs.read_series(flags) if lagged else inputs.read(flags)


def _interventions(flags: argparse.Namespace, frame: pd.DataFrame) -> dict[Any, list[str]] | None:
    """A level is typed as text, though its column may hold numbers."""
    levels = frame[flags.context].dropna().unique().tolist() if flags.context in frame else []
    typed = {text: level for level in levels for text in (str(level).removesuffix(".0"), str(level))}
    found: dict[Any, list[str]] = {}
    for level, *targets in flags.intervention:
        found.setdefault(typed.get(level, level), []).extend(targets)
    return found or None


def _given(flags: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(flags, name) for name in names if getattr(flags, name) is not None}
