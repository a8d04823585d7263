"""The commands that take a saved result: `compare`, `adjust` and `matrix`."""

import argparse

from kcipt_ci.api.discovery import load
from kcipt_ci.cli import effects
from kcipt_ci.graph.labels import cell_labels
from kcipt_ci.report.export import csv_text


def run_compare(flags: argparse.Namespace) -> None:
    found = load(flags.result)
    score = found.compare(flags.truth)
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
    matrix = load(flags.result).to_matrix()
    level = "name" if matrix.index.nlevels > 1 else None
    text = cell_labels(matrix.index.unique(level))
    print(csv_text(matrix.rename(index=text, columns=text, level=level), text.values(), lineterminator="\n"), end="")
