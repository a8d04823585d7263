"""The commands that take a graph: `check`, `compare`, `adjust` and `matrix`."""

import argparse
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from kcipt_ci.api.check import check, longest_lag
from kcipt_ci.cli import commands
from kcipt_ci.report.load import load

FORMS = "a saved .json result, .graphml, or a .csv with the columns source and target or with an adjacency matrix"


def run_check(flags: argparse.Namespace) -> None:
    if (flags.dag is None) == (not flags.edge):
        raise ValueError("Give the DAG either as a file after the table, or with --edge SOURCE TARGET for each edge.")
    if wrong := [edge for edge in flags.edge if len(edge) not in (2, 3) or not all(map(str.isdecimal, edge[2:]))]:
        raise ValueError(f"--edge takes a source, a target and perhaps a lag; got {' '.join(wrong[0])}.")
    dag = _read(flags.dag) if flags.dag else [(a, b, *map(int, lag)) for a, b, *lag in flags.edge]
    table = commands.read_table(flags, commands.is_lagged(flags) or longest_lag(dag) > 0)
    print(check(table, dag, **commands.graph_options(flags)))


def run_compare(flags: argparse.Namespace) -> None:
    found = load(flags.result)
    score = found.compare(_read(flags.truth, found.graph))
    for name, value in (score._asdict() | vars(score)).items():
        print(f"{name:17}{value:.4g}")


def run_adjust(flags: argparse.Namespace) -> None:
    found = load(flags.result)
    typed = {str(name): name for name in found.graph}
    names = found.adjustment_set(*(typed.get(text, text) for text in (flags.treatment, flags.outcome)))
    if names is None:
        print("No set is valid.")
    else:
        print("\n".join(["Adjust for:", *(f"  {name}" for name in names)]) if names else "No adjustment is needed.")


def run_matrix(flags: argparse.Namespace) -> None:
    print(load(flags.result).to_matrix().to_csv(lineterminator="\n"), end="")


def _read(path: str, names: Iterable[Hashable] = ()) -> Any:
    """A file holds names as text, though the `names` of a saved result may be numbers."""
    suffix, typed = Path(path).suffix.lower(), {str(name): name for name in names}
    if suffix == ".json":
        return load(path)
    if suffix == ".graphml":
        try:
            return nx.relabel_nodes(nx.read_graphml(path), typed)
        except (SyntaxError, nx.NetworkXError) as error:
            raise ValueError(f"{path} is not valid GraphML: {error}") from None
    if suffix != ".csv":
        raise ValueError(f"Cannot read the graph {path!r}: it must be {FORMS}.")
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    escape = "'" * ("format_version" in table)

    def name(text: str) -> Hashable:
        return typed.get(text.removeprefix(escape), text.removeprefix(escape))

    if {"source", "target"} <= set(table.columns):
        return table.assign(source=table["source"].map(name), target=table["target"].map(name))
    if table.shape[1] == len(table) + 1:
        table = table.set_index(table.columns[0]).rename(index=name)
    return table.rename(columns=name)
