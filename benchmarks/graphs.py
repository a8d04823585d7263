"""Skeleton F1 of causal-learn's PC on random nonlinear DAGs, by test."""

import warnings

import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from joblib import parallel_config

import kcipt_ci
from benchmarks.problems import random_dag
from benchmarks.trials import command_line, print_table, trials

# Variables, rows, graphs and tests. FastKCI takes seconds a test, so it gets small graphs only.
STUDIES = [
    (10, 500, 20, ("kcipt", "kci", "rcit", "fisherz")),
    (5, 200, 1, ("kcipt", "kci", "rcit", "fisherz", "fastkci")),
]


def run_pc(data, test):
    kcipt_ci.register()
    np.random.seed(0)  # RCIT and FastKCI draw from the global generator
    with warnings.catch_warnings(action="ignore"), parallel_config(backend="sequential"):
        return pc(data, 0.05, test, show_progress=False).G.graph != 0


def skeleton_scores(test, variables, n, seed):
    """Return F1, and the counts of false and of missed edges."""
    data, edges = random_dag(seed, n, variables)
    found, truth = run_pc(data, test), edges | edges.T
    return (
        2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1),
        (found > truth).sum() / 2,
        (found < truth).sum() / 2,
    )


def main():
    options = command_line(__doc__).parse_args()
    rows = []
    for variables, n, count, tests in STUDIES:
        for test in tests:
            scores = trials(skeleton_scores, (test, variables, n), 1 if options.quick else count, options.jobs)
            rows.append((variables, n, len(scores), test, *scores.mean(0)))
    print_table(("Variables", "n", "Graphs", "Test", "F1", "False edges", "Missed edges"), rows)


if __name__ == "__main__":
    main()
