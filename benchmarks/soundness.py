"""The searches under a perfect test and score, on random graphs: their wrong marks, and the marks that they miss."""

from functools import partial
from itertools import product
from unittest import mock

import networkx as nx
import numpy as np

from benchmarks import brute_force, perfect_score
from benchmarks.trials import command_line, print_table, trials
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import CIRCLE
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.oracle.separation import DSeparation
from kcipt_ci.search.algorithms import ALGORITHMS
from kcipt_ci.search.log import Log
from kcipt_ci.search.problem import Problem
from kcipt_ci.search.runner import Runner
from kcipt_ci.search.skeleton import lazy

FAULTS = ("Wrong adjacencies", "Wrong marks", "Missed marks", "Marks lost to knowledge", "Warnings")
_HISTORY = 12  # steps unrolled beyond the window


def search(dag, names, algorithm, max_lag=0, skipped=(), **knowledge):
    """Search with d-separation as the test. With lags, the nodes of `dag` are (name, lag)."""
    nodes = Nodes(tuple(names), tuple((j,) for j in range(len(names))), len(names), max_lag, frozenset(skipped))
    knowledge = Knowledge(nodes, **knowledge, hidden_causes=ALGORITHMS[algorithm].gives_pag)
    problem = Problem(knowledge, list(range(len(names))), True)
    columns = [nodes.label(node) for node in range(len(nodes)) if nodes.has_columns(node)]
    rows = partial(perfect_score.sample, dag, nodes, np.random.default_rng(0))
    # With no search too short for it, small graphs check what a long search skips.
    with mock.patch.object(lazy, "LONG_SEARCH", 0):
        return solve(problem, DSeparation(dag, columns), algorithm, rows)


def solve(problem, tester, algorithm="pc", rows=None):
    with perfect_score.in_use():
        return ALGORITHMS[algorithm].solve(problem, Log(Runner(problem.knowledge.nodes, tester), 0.05), rows)


def marks(outcome):
    graph, label = outcome.graph, outcome.graph.nodes.label
    return {(label(a), label(b)): graph.mark(a, b) for a, b in graph.ends()}


def unroll(links, names, max_lag):
    dag, steps = nx.DiGraph(), range(max_lag + _HISTORY)
    dag.add_nodes_from(product(names, steps))
    dag.add_edges_from(((a, step + lag), (b, step)) for a, b, lag in links for step in steps)
    return dag


def random_table(rng, hidden_causes):
    count = int(rng.integers(4, 8))
    order = rng.permutation(count).tolist()
    dag = nx.DiGraph(np.triu(rng.random((count, count)) < rng.uniform(0.2, 0.6), 1))
    dag = nx.relabel_nodes(dag, dict(enumerate(order)))
    for hidden in range(count, count + hidden_causes * int(rng.integers(4))):
        dag.add_edges_from((hidden, int(child)) for child in rng.choice(count, 2, replace=False))
    return dag, list(range(count)), 0


def random_series(rng, hidden_causes):
    count, max_lag = int(rng.integers(2, 5 - hidden_causes)), int(rng.integers(1, 3))
    order = rng.permutation(count + hidden_causes * int(rng.integers(3))).tolist()
    links = [
        (a, b, lag)
        for (i, a), (j, b), lag in product(enumerate(order), enumerate(order), range(max_lag + 1))
        if (lag or i < j) and rng.random() < (0.4 if not lag or (a == b and lag == 1) else 0.25 / max_lag)
    ]
    return unroll(links, order, max_lag), list(range(count)), max_lag


def true_knowledge(rng, dag, names, max_lag, hidden_causes):
    """Without hidden causes a forbidden link is no edge. With them it is no cause, however indirect."""
    node = (lambda name, lag: (name, lag)) if max_lag else (lambda name, lag: name)
    links = [link for link in product(names, names, range(max_lag + 1)) if link[2] or link[0] != link[1]]

    def causes(a, b, lag):
        return (nx.has_path if hidden_causes else nx.DiGraph.has_edge)(dag, node(a, lag), node(b, 0))

    share, cut = rng.uniform(0, 0.8), names[int(rng.integers(len(names)))]
    later = {b for b in names if any(nx.has_path(dag, node(cut, lag), node(b, 0)) for lag in range(_HISTORY))}
    return {
        "required": [(a, b, k) for a, b, k in links if dag.has_edge(node(a, k), node(b, 0)) and rng.random() < 0.15],
        "forbidden": [link for link in links if not causes(*link) and rng.random() < share],
        "tiers": [set(names) - later, later] if rng.random() < 0.3 else None,
    }


def faults(algorithm, lagged, informed, seed):
    """Return the counts that `FAULTS` names. Brute force lists no time series' MAGs, nor those that fit knowledge."""
    rng, hidden_causes = np.random.default_rng([seed, lagged]), ALGORITHMS[algorithm].gives_pag
    dag, names, max_lag = (random_series if lagged else random_table)(rng, hidden_causes)
    knowledge = true_knowledge(rng, dag, names, max_lag, hidden_causes) if informed else {}
    outcome = search(dag, names, algorithm, max_lag, **knowledge)
    found, nodes = marks(outcome), outcome.graph.nodes
    observed = list(map(nodes.label, range(len(nodes))))
    separated = brute_force.separators(dag, observed)
    pairs = [(a, b) for i, a in enumerate(observed[: len(names)]) for b in observed[i + 1 :]]
    truth = brute_force.true_marks(dag, [link for link in pairs if link not in separated])
    wanted = {}
    if not hidden_causes:
        forbids = Knowledge(nodes, **knowledge)
        index = observed.index
        wanted = brute_force.shared_marks(
            dag.subgraph(observed).edge_subgraph(truth.keys() & dag.edges).copy() if lagged else dag,
            [node for node in observed if not lagged or any(node in end for end in truth)],
            False,
            lambda a, b: not (forbids.forbids(index(a), index(b)) or forbids.requires(index(b), index(a))),
        )
    elif not (lagged or informed):
        wanted = brute_force.shared_marks(dag, observed, True)
    extra = brute_force.true_marks(dag, found.keys() - truth.keys())  # a mark on an extra edge is still a claim
    before = marks(search(dag, names, algorithm, max_lag)) if informed else {}
    return [
        len(found.keys() ^ truth.keys()) // 2,
        sum(mark is not CIRCLE and mark is not ((wanted or truth) | extra)[end] for end, mark in found.items()),
        sum(mark is not CIRCLE and found.get(end) is CIRCLE for end, mark in wanted.items()),
        sum(mark is not CIRCLE and found.get(end) is not mark for end, mark in before.items()),
        len(outcome.notes) + len(outcome.graph.disputed) + len(outcome.graph.contradicted),
    ]


def main():
    options, rows = command_line(__doc__).parse_args(), []
    cases = [*product(("pc", "fci"), (0, 1), (0, 1)), *product(["hybrid-fci"], [0], (0, 1))]
    for algorithm, lagged, informed in cases:
        counts = trials(faults, (algorithm, lagged, informed), 5 if options.quick else 1000, options.jobs)
        rows.append((algorithm, "yes" if lagged else "no", "yes" if informed else "no", len(counts), *counts.sum(0)))
    print_table(("Algorithm", "Lags", "Knowledge", "Graphs", *FAULTS), rows)


if __name__ == "__main__":
    main()
