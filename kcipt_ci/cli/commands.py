"""The commands that read a table: `test`, `discover` and `check`."""

import argparse
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import pandas as pd
from joblib import parallel_config

from kcipt_ci._utils.validation import position
from kcipt_ci.adapters import needs
from kcipt_ci.api.check import check, lags_of
from kcipt_ci.api.discover import discover
from kcipt_ci.api.discovery import from_file, opened
from kcipt_ci.cli import effects, inputs, options, outputs
from kcipt_ci.data.matching import matcher
from kcipt_ci.oracle.oracle import Oracle
from kcipt_ci.record.reading import Layout
from kcipt_ci.search.clock import stop_on_interrupt


def run_test(flags: argparse.Namespace) -> None:
    frame = inputs.read(flags.file, Layout(**inputs.given(flags)))
    used = list(dict.fromkeys(flags.x + flags.y + flags.given + [flags.cluster] * bool(flags.cluster)))
    for name in used + flags.categorical:
        position(tuple(frame.columns), name, "test")
    flags.categorical = [name for name in flags.categorical if name in used]
    oracle = Oracle(frame[used], **options.keywords(flags, Oracle))
    result = oracle.test(flags.x, flags.y, flags.given)
    for name, value in asdict(result).items():
        if value or name not in ("flag", "shortcut_rows", "regression"):
            print(f"{name:11} {value:.4g}" if isinstance(value, float) else f"{name:11} {value}")


def run_discover(flags: argparse.Namespace) -> None:
    outputs.check(flags, _is_lagged(flags), {"the input": flags.file, "the cache": flags.cache_path})
    (frame, layout), keywords = _read_table(flags, _is_lagged(flags)), options.keywords(flags, discover)
    if "interventions" in keywords and flags.context in frame:
        keywords["interventions"] = _by_level(keywords["interventions"], frame[flags.context])
    with ExitStack() as stack:
        if flags.scheduler:
            with needs("dask"):
                from distributed import Client
            stack.enter_context(Client(flags.scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        with stop_on_interrupt() as interrupted:
            found = discover(frame, **keywords)
            was_interrupted = interrupted.is_set()
    outputs.deliver(from_file(found, layout), flags)
    if was_interrupted:
        raise KeyboardInterrupt


def run_check(flags: argparse.Namespace) -> None:
    if (flags.dag is None) == (not flags.edge):
        raise ValueError("Give the DAG either as a file after the table, or with --edge SOURCE TARGET for each edge.")
    if flags.effect is None and (stray := effects.chosen(flags)):
        raise ValueError(f"--{next(iter(stray))} belongs to --effect TREATMENT OUTCOME.")
    effects.check_plot(flags, {"the input": flags.file, "the graph": flags.dag})
    dag = opened(flags.dag) if flags.dag else list(map(_edge, flags.edge))
    table, layout = _read_table(flags, _is_lagged(flags) or bool(lags_of(dag)))
    print(checked := check(table, dag, latent=flags.latent, related=flags.related, **options.keywords(flags, check)))
    if flags.effect:
        flags.treatment, flags.outcome = flags.effect
        effects.save_plot(effects.estimate(checked, flags, table, layout), flags)


def _edge(words: list[str]) -> list[Any]:
    rest = [word for word in words if word != "<->"]
    if len(rest) not in (2, 3) or not all(map(str.isdecimal, rest[2:])):
        raise ValueError(f"--edge takes a source, a target and perhaps a lag; got {' '.join(words)}.")
    return [*rest[:2], "<->" if "<->" in words else "-->", *map(int, rest[2:])]


def _is_lagged(flags: argparse.Namespace) -> bool:
    return flags.max_lag is not None or flags.lags is not None


def _read_table(flags: argparse.Namespace, lagged: bool) -> tuple[pd.DataFrame, Layout]:
    if flags.columns:
        flags.columns += [name for name in (flags.time, flags.runs, flags.context, flags.mask, flags.cluster) if name]
    layout = Layout(**inputs.given(flags))
    if lagged:
        return inputs.read_series(flags.file, layout, flags.time, flags.runs), layout
    return inputs.read(flags.file, layout), layout


def _by_level(interventions: dict[str, list[str]], context: pd.Series) -> dict[Any, list[str]]:
    """Key the interventions by the context's own levels, which may be numbers though the flags give text."""
    level = matcher(context.dropna().unique().tolist())
    found: dict[Any, list[str]] = {}
    for text, targets in interventions.items():
        found.setdefault(text if (own := level(text)) is None else own, []).extend(targets)
    return found
