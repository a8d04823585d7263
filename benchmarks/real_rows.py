"""Clustered rows, repeats, derived columns, sparse categories and selective gaps. The networks need pgmpy."""

import warnings
from functools import wraps

import numpy as np
import pandas as pd

from benchmarks import networks, rows
from benchmarks.trials import command_line, print_table, trials
from kcipt_ci import KCIPTWarning, discover, kcipt

ALPHA = 0.05
# Samples of 2,000 rows from each. In a network of five nodes, one edge moves a sample's F1 by a tenth.
NETWORKS = {"cancer": 150, "earthquake": 150, "survey": 150, "asia": 8, "sachs": 8, "child": 2, "insurance": 2}
NETWORKS |= {"alarm": 2, "water": 1, "hailfinder": 1, "hepar2": 1}


def quiet(function):
    @wraps(function)
    def run(*arguments):
        with warnings.catch_warnings(action="ignore", category=KCIPTWarning):
            return function(*arguments)

    return run


def adjacent(found):
    return set(map(frozenset, zip(found.edges.source, found.edges.target, strict=True)))


@quiet
def with_clusters(design, levels, dependent, seed):
    x, y, z, labels = rows.clustered(design, levels, dependent, seed)
    return kcipt(x, y, z, cluster=labels).pvalue


@quiet
def one_row_each(design, levels, seed):
    x, y, z, labels = rows.clustered(design, levels, 1, seed)
    first = np.unique(labels, return_index=True)[1]
    return kcipt(x[first], y[first], z[first]).pvalue


def without_labels(design, levels, seed):
    """Return the p-value of a true null, and whether a warning names the option."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        pvalue = kcipt(*rows.clustered(design, levels, 0, seed)[:3]).pvalue
    return pvalue, any("cluster" in getattr(each.message, "options", ()) for each in caught)


@quiet
def derived_edge_stays(name, seed):
    return {"x", "y"} in adjacent(discover(rows.derived(name, seed)))


@quiet
def beside_the_g_test(name, shared, dependent, seed):
    x, y, z = networks.table(name, shared, dependent, seed)
    textbook = networks.g_test(x, y, z, np.random.default_rng(seed), 99) if dependent else 1.0
    return kcipt(*map(pd.Categorical, (x, y, z))).pvalue, textbook


@quiet
def adjacency_f1(name, seed):
    """Return the F1 of the hybrid, of our PC, and of causal-learn's PC with chi-square."""
    from causallearn.search.ConstraintBased.PC import pc

    data, truth = networks.sample(name, 2000, seed)
    marks = pc(data.to_numpy(), ALPHA, "chisq", show_progress=False).G.graph
    theirs = {frozenset(data.columns[pair]) for pair in np.argwhere(marks)}
    ours = (adjacent(discover(data, algorithm=each, categorical=list(data))) for each in ("hybrid", "pc"))
    return [2 * len(found & truth) / (len(found) + len(truth)) for found in (*ours, theirs)]


def main():
    options = command_line(__doc__).parse_args()

    def run(function, count, *arguments):
        return trials(function, arguments, min(count, 2) if options.quick else count, options.jobs)

    def rate(pvalues):
        return np.mean(pvalues <= ALPHA, 0)

    def cluster_cell(*setting):
        error, power = (rate(run(with_clusters, count, *setting, k)) for k, count in ((0, 250), (1, 60)))
        return f"{error:.3f} / {power:.2f} / {rate(run(one_row_each, 60, *setting)):.2f}"

    def unlabelled_cell(*setting):
        pvalues, warned = run(without_labels, 100, *setting).T
        return f"{rate(pvalues):.2f} / {warned.mean():.2f}"

    designs = [design for design in rows.DESIGNS if design != "10 × 100"]
    print_table(
        ("Type I / power / one row", *designs), [(k, *(cluster_cell(d, k) for d in designs)) for k in rows.LEVELS]
    )
    print_table(("Type I / warned", *designs), [("no Z", *(unlabelled_cell(d, "no Z") for d in designs))])
    print_table(("x", "Edge stays, of 5"), [(name, run(derived_edge_stays, 5, name).sum()) for name in rows.DERIVED])
    lines = []
    for name in networks.TABLES:
        powers = ("{:.2f} / {:.2f}".format(*rate(run(beside_the_g_test, 150, name, shared, 1))) for shared in (0, 1))
        lines.append((name, rate(run(beside_the_g_test, 500, name, 0, 0))[0], *powers))
    print_table(("Tables", "Type I", "Power / G-test's, varying", "Power / G-test's, shared"), lines)
    scores = [(name, count, *run(adjacency_f1, count, name).mean(0)) for name, count in NETWORKS.items()]
    print_table(("Network", "Samples", "hybrid", "pc", "PC with chi-square"), scores)


if __name__ == "__main__":
    main()
