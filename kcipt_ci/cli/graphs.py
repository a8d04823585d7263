"""The commands that take a saved result: `compare`, `adjust` and `matrix`."""

import argparse

from kcipt_ci.api.observe import load
from kcipt_ci.cli import effects, graph_files


def run_compare(flags: argparse.Namespace) -> None:
    found = load(flags.result)
    score = found.compare(graph_files.read(flags.truth))
    for name, value in (score._asdict() | vars(score)).items():
        print(f"{name:17}{value:.4g}")


def run_adjust(flags: argparse.Namespace) -> None:
    found = load(flags.result)
    (treatment, outcome), chosen = effects.sets(flags, found.graph)
    names = found.adjustment_set(treatment, outcome, **chosen)
    if names is None:
        print("No set is valid.")
    else:
        print("\n".join(["Adjust for:", *(f"  {name}" for name in names)]) if names else "No adjustment is needed.")


def run_matrix(flags: argparse.Namespace) -> None:
    print(graph_files.matrix_text(load(flags.result)), end="")
