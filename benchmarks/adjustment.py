"""`adjustment_set` and `target=` under a perfect test, against brute force on small random graphs."""

import warnings
from dataclasses import replace
from itertools import combinations, permutations, product

import networkx as nx
import numpy as np

from benchmarks import brute_force, soundness
from benchmarks.trials import command_line, print_table, trials
from kcipt_ci.api.discovery import Discovery, record_of
from kcipt_ci.effect.question import Question
from kcipt_ci.graph.adjustment import NoAdjustmentError
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import ARROW, CIRCLE, TAIL, marks_of
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.oracle.separation import DSeparation
from kcipt_ci.record import evidence
from kcipt_ci.record.reading import Reading
from kcipt_ci.record.record import Record
from kcipt_ci.search.problem import Problem

KINDS = ("CPDAG", "knowledge", "extra arrows", "undecided triples", "PAG")
_MOST_OPEN = 7  # undirected edges or circles: listing the graphs is exponential in them


def perfect_result(dag, names, algorithm, max_lag=0, **knowledge):
    outcome = soundness.search(dag, names, algorithm, max_lag, **knowledge)
    tables = evidence.tables(outcome, [], dict.fromkeys(outcome.others.items(), evidence.Size(np.nan, 0, {}, 0)))
    reading = Reading(lags=outcome.graph.nodes.lags)
    return Discovery(
        Record(algorithm=algorithm, alpha=0.05, names=tuple(names), same_time=True, reading=reading, **tables)
    )


def allowed_dags(found, sets, hidden_causes):
    """List the DAGs, with their hidden variables, that keep the result's marks and the separations in `sets`."""
    names, links = list(found.graph), list(zip(found.edges.source, found.edges.target, strict=True))
    kinds = [(TAIL, ARROW), (ARROW, TAIL), (ARROW, ARROW)][: 2 + hidden_causes]
    drawn = [(CIRCLE, CIRCLE) if kind == "---" else marks_of(kind) for kind in found.edges.kind]
    options = [[k for k in kinds if all(m in (CIRCLE, e) for m, e in zip(ends, k, strict=True))] for ends in drawn]

    def fits(dag):
        test = DSeparation(dag, names)
        return all(test.separates({a}, {b}, given) for (a, b), given in sets.items())

    for choice in product(*options):
        marks = {
            end: m for link, k in zip(links, choice, strict=True) for end, m in zip((link, link[::-1]), k, strict=True)
        }
        arcs = [end for end, mark in marks.items() if mark is TAIL]
        dag = nx.DiGraph(arcs)
        dag.add_nodes_from(names)
        dag.add_edges_from((frozenset(end), end[0]) for end in marks if marks[end] is marks[end[::-1]])
        if brute_force._is_ancestral(marks) and fits(dag):
            yield dag
            for a, b in arcs if hidden_causes else ():  # an arrow may be confounded too, if no test could tell
                confounded = nx.compose(dag, nx.DiGraph([("hidden", a), ("hidden", b)]))
                if fits(confounded):
                    yield confounded


def validity(dag, x, y):
    """Return the adjustment criterion of Shpitser, VanderWeele and Robins (2010) for one DAG."""
    causal = nx.descendants(dag, x) & (nx.ancestors(dag, y) | {y})
    forbidden = causal.union(*(nx.descendants(dag, node) for node in causal))
    test = DSeparation(nx.restricted_view(dag, [], [(x, node) for node in causal]), [])
    return lambda given: forbidden.isdisjoint(given) and test.separates({x}, {y}, set(given))


def result_and_dags(kind, seed):
    """Return a random result of this kind, and every DAG that it allows. Too many to list give none."""
    rng, hidden_causes = np.random.default_rng([seed, 14]), kind == "PAG"
    dag, names, _ = soundness.random_table(rng, hidden_causes)
    knowledge = soundness.true_knowledge(rng, dag, names, 0, False) if kind == "knowledge" else {}
    found = perfect_result(dag, names, "fci" if hidden_causes else "pc", **knowledge)
    sets, edges = brute_force.separators(dag, names), found.edges.copy()
    for row in edges.itertuples():
        if kind == "extra arrows" and row.kind == "---" and rng.random() < 0.3:  # as from shape, with no rule after it
            ends = (row.source, row.target)[:: 1 if dag.has_edge(row.source, row.target) else -1]
            edges.loc[row.Index, ["source", "target", "kind"]] = [*ends, "-->"]
        elif kind == "undecided triples" and rng.random() < 0.3:
            edges.loc[row.Index, "kind"] = "---"
    found.edges = edges
    if kind == "undecided triples":  # some pairs lose their tests, and then bind no triple
        lost = {link for link in sets if rng.random() < 0.3}
        tests = found.tests[[link not in lost for link in zip(found.tests.x, found.tests.y, strict=True)]]
        found = Discovery(replace(record_of(found), tests=tests))
    if edges.kind.astype(str).str.count("o|---").sum() > _MOST_OPEN:
        return found, []
    dags = list(allowed_dags(found, {} if kind == "undecided triples" else sets, hidden_causes))
    if kind == "undecided triples":
        kept = [(a, c, given) for (a, c), given in sets.items() if (a, c) not in lost]
        dags = [d for d in dags if not any(d.succ[a].keys() & d.succ[c].keys() & given for a, c, given in kept)]
    return found, dags


def adjustment_faults(kind, seed):
    """Return the pairs asked, the sets given, those that some allowed graph refutes, and needless refusals."""
    (found, dags), counts = result_and_dags(kind, seed), np.zeros(4, int)
    names = list(found.graph)
    for x, y in permutations(names, 2) if dags else ():
        with warnings.catch_warnings(action="ignore"):
            given = found.adjustment_set(x, y)
        criteria, rest = [validity(each, x, y) for each in dags], set(names) - {x, y}
        tried = [given] if given is not None else (z for k in range(len(rest) + 1) for z in combinations(rest, k))
        valid = any(all(holds(z) for holds in criteria) for z in tried)
        counts += [1, given is not None, given is not None and not valid, given is None and valid]
    return counts.tolist()


def branch_faults(kind, seed):
    """Return the pairs of an effect and a DAG, those in which the DAG has no valid row, and the effects refused."""
    (found, dags), counts = result_and_dags(kind, seed), np.zeros(3, int)
    for x, y in permutations(list(found.graph), 2) if dags else ():
        question = Question(found._model("effect"), x, y)
        try:
            branches = question.branches()
        except NoAdjustmentError:
            counts[2] += 1
            continue
        for dag in dags:
            fitting = [b for b in branches if all(dag.has_edge(*map(question.label, arc)) for arc in b.assumed)]
            sets = [None if b.adjusted is None else list(map(question.label, b.adjusted)) for b in fitting]
            valid = [dag.has_edge(y, x) if given is None else validity(dag, x, y)(given) for given in sets]
            counts[:2] += [1, valid != [True]]
    return counts.tolist()


def target_faults(informed, seed):
    """Return the targets tried, and those whose edges or marks differ from the whole search's."""
    rng = np.random.default_rng([seed, 15])
    dag, names, _ = soundness.random_table(rng, False)
    if seed % 2:  # large enough that the search stops early
        names, order = list(range(14)), rng.permutation(14).tolist()
        dag = nx.relabel_nodes(nx.DiGraph(np.triu(rng.random((14, 14)) < 0.2, 1)), dict(enumerate(order)))
    knowledge = soundness.true_knowledge(rng, dag, names, 0, False) if informed else {}
    whole = soundness.marks(soundness.search(dag, names, "pc", **knowledge))
    nodes, wrong = Nodes(tuple(names), tuple((j,) for j in names), len(names), 0), 0
    for target in names:
        problem = Problem(Knowledge(nodes, **knowledge), names, target=target)
        found = soundness.marks(soundness.solve(problem, DSeparation(dag, names)))
        wrong += found != {end: mark for end, mark in whole.items() if target in end}
    return [len(names), wrong]


def main():
    options = command_line(__doc__).parse_args()
    count = 5 if options.quick else 100
    rows = [(kind, *trials(adjustment_faults, (kind,), count, options.jobs).sum(0)) for kind in KINDS]
    print_table(("Result", "Pairs", "Sets given", "Invalid", "Refused though one exists"), rows)
    rows = [(kind, *trials(branch_faults, (kind,), count // 2, options.jobs).sum(0)) for kind in KINDS]
    print_table(("Result", "Effects in a DAG", "Without a valid row", "Effects refused"), rows)
    rows = [
        (text, *trials(target_faults, (i,), count // 5, options.jobs).sum(0)) for i, text in enumerate(("no", "yes"))
    ]
    print_table(("Knowledge", "Targets", "Unlike the whole search"), rows)


if __name__ == "__main__":
    main()
