"""False discoveries, the cost of `target=`, and the level and power of `check`, on simulated tables."""

import warnings
from dataclasses import replace

import numpy as np

from benchmarks.problems import random_dag
from benchmarks.trials import command_line, print_table, trials
from kcipt_ci import Discovery, check, discover
from kcipt_ci.api.run import run
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.study import prepare
from kcipt_ci.search.clock import Clock

_TARGETS = range(0, 100, 5)


def pairs(edges):
    return [(int(a), int(b)) for a, b in zip(*edges.nonzero(), strict=True)]


def noise_edges(seed):
    """Return the edges among 50 noise columns without `fdr`, whether a note says so, and the edges with it."""
    data = np.random.default_rng(seed).normal(size=(300, 50))
    plain = discover(data, algorithm="pc")
    return [
        len(plain.edges),
        any(note.kind == "chance edges" for note in plain.notes),
        len(discover(data, algorithm="pc", fdr=0.05).edges),
    ]


def false_shares(algorithm, seed):
    """Return the share of false edges and the recall, without and with `fdr`, on 30 sparse variables."""
    data, edges = random_dag(seed, 300, 30, 1.0)
    scores = [discover(data, algorithm=algorithm, fdr=fdr).compare(edges) for fdr in (None, 0.05)]
    return [value for score in scores for value in (1 - score.precision, score.recall)]


def target_costs(seed):
    """Return, for twenty targets among 100 variables, the share of the tests, and the faults of both searches."""
    data, edges = random_dag(seed, 500, 100, 2.0)
    study, known = prepare(data, Spec(algorithm="pc")), {}  # its searches share their tests, which saves time
    whole, rows = run(study, known, Clock()), []
    for target in _TARGETS:
        problem = replace(study.problem, target=study.problem.knowledge.nodes.names.index(target))
        found = Discovery(run(replace(study, problem=problem), known, Clock()))
        share, faults = len(found.tests) / len(whole.tests), found.compare(edges).class_shd
        found.edges = whole.edges[(whole.edges.source == target) | (whole.edges.target == target)]
        rows.append([share, faults, found.compare(edges).class_shd])
    return rows


def rejections(seed):
    """Return whether a true DAG is rejected, and whether it is without one edge, drawn at random."""
    data, edges = random_dag(seed, 500)
    arcs = pairs(edges)
    lacking = [arcs[j] for j in np.random.default_rng(seed).permutation(len(arcs))[1:]]
    return [not check(data, arcs).holds, not check(data, lacking).holds]


def main():
    options = command_line(__doc__).parse_args()
    warnings.simplefilter("ignore")

    def repeat(function, count, *arguments):
        return trials(function, arguments, 1 if options.quick else count, options.jobs)

    plain, noted, controlled = repeat(noise_edges, 20).T
    header = ("Runs on noise", "Mean edges", "Runs with the note", "Runs with no edge under fdr")
    print_table(header, [(len(plain), plain.mean(), noted.sum(), (controlled == 0).sum())])
    header = ("Algorithm", "False share", "Recall", "False share under fdr", "Recall under fdr")
    print_table(header, [(name, *repeat(false_shares, 5, name).mean(0)) for name in ("pc", "hybrid")])
    share, local, whole = repeat(target_costs, 2).reshape(-1, 3).T
    header = ("Targets", "Median share of tests", "Mean", "Largest", "Over 15%", "Faults", "Whole search's faults")
    row = (len(share), np.median(share), share.mean(), share.max(), (share > 0.15).sum(), local.sum(), whole.sum())
    print_table(header, [row])
    found = repeat(rejections, 100)
    print_table(("DAGs", "True one rejected", "One without an edge rejected"), [(len(found), *found.mean(0))])


if __name__ == "__main__":
    main()
