"""The commands that take a graph: `check`, `compare`, `adjust` and `matrix`."""

import argparse

from kcipt_ci.api.check import check
from kcipt_ci.cli import commands, graph_files
from kcipt_ci.graph.given import longest_lag
from kcipt_ci.report.load import load
from kcipt_ci.report.result import Discovery


def run_check(flags: argparse.Namespace) -> None:
    if (flags.dag is None) == (not flags.edge):
        raise ValueError("Give the DAG either as a file after the table, or with --edge SOURCE TARGET for each edge.")
    if wrong := [edge for edge in flags.edge if len(edge) not in (2, 3) or not all(map(str.isdecimal, edge[2:]))]:
        raise ValueError(f"--edge takes a source, a target and perhaps a lag; got {' '.join(wrong[0])}.")
    dag = graph_files.read(flags.dag) if flags.dag else [(a, b, *map(int, lag)) for a, b, *lag in flags.edge]
    lag = dag._about.max_lag if isinstance(dag, Discovery) else longest_lag(dag)
    table = commands.read_table(flags, commands.is_lagged(flags) or lag > 0)
    print(check(table, dag, **commands.graph_options(flags)))


def run_compare(flags: argparse.Namespace) -> None:
    found = load(flags.result)
    score = found.compare(graph_files.read(flags.truth, found.graph))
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
    print(graph_files.matrix_text(load(flags.result)), end="")
