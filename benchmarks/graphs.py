"""Skeleton F1 of causal-learn's PC on random nonlinear DAGs, by test."""

import warnings

import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from joblib import parallel_config

import kcipt_ci
from benchmarks.problems import random_dag
from benchmarks.trials import command_line, print_table, trials

VARIABLES, ROWS, GRAPHS = 10, 500, 20


def run_pc(data, test):
    kcipt_ci.register()
    np.random.seed(0)  # RCIT draws from the global generator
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
    for test in ("kcipt", "kci", "rcit", "fisherz"):
        scores = trials(skeleton_scores, (test, VARIABLES, ROWS), 1 if options.quick else GRAPHS, options.jobs)
        rows.append((test, *scores.mean(0)))
    print_table(("Test", "F1", "False edges", "Missed edges"), rows)


if __name__ == "__main__":
    main()
