"""Tiers and exogenous variables, under a perfect test and on data."""

from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks import brute_force, soundness
from kcipt_ci import KCIPTWarning, discover, load
from kcipt_ci.api.discovery import record_of
from kcipt_ci.cli import main
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import CIRCLE, TAIL, MarkedGraph, directed
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.oracle.separation import DSeparation
from kcipt_ci.search.problem import Problem
from tests import helpers
from tests.search.test_orientation import edges, search


def world(algorithm, lagged, seed):
    """Return a random DAG, its observed variables, its longest lag, and true tiers that leave some variables out."""
    rng = np.random.default_rng([seed, 20])
    dag, names, max_lag = (soundness.random_series if lagged else soundness.random_table)(rng, algorithm == "fci")
    summary = nx.condensation(nx.relabel_nodes(dag, lambda node: node[0]) if lagged else dag)
    order = nx.lexicographical_topological_sort(summary, rng.random(len(summary)).__getitem__)
    tiers = [[]]
    for component in order:
        tiers[-1] += [name for name in summary.nodes[component]["members"] if name in names and rng.random() < 0.7]
        tiers += [[]] * (rng.random() < 0.6)
    return dag, names, max_lag, tiers


def late_tests(outcome, tiers):
    level = {name: k for k, tier in enumerate(tiers) for name in tier}
    name = outcome.graph.nodes.name
    return [
        (link, given)
        for link, given in [*outcome.results, *outcome.others.items()]
        if any(level.get(name(node), 0) > max(level.get(name(end), np.inf) for end in link) for node in given)
    ]


def true_marks(outcome, dag):
    nodes = outcome.graph.nodes
    observed = list(map(nodes.label, range(len(nodes))))
    pairs = [(a, b) for a, b in combinations(observed, 2) if a in observed[: len(nodes.names)]]
    return brute_force.true_marks(dag, set(pairs) - brute_force.separators(dag, observed).keys())


@pytest.mark.parametrize("lagged", [0, 1])
@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_no_test_conditions_on_a_later_tier_and_the_graph_stays_true(algorithm, lagged):
    for seed in range(60):
        dag, names, max_lag, tiers = world(algorithm, lagged, seed)
        outcome = soundness.search(dag, names, algorithm, max_lag, tiers=tiers)
        found, truth = soundness.marks(outcome), true_marks(outcome, dag)
        assert not late_tests(outcome, tiers), seed
        assert found.keys() == truth.keys() and all(found[end] in (truth[end], CIRCLE) for end in truth), seed
        assert not (outcome.notes or outcome.graph.disputed or outcome.graph.contradicted), seed


def test_the_search_around_a_target_agrees_with_the_whole_under_tiers():
    for seed in range(60):
        dag, names, _, tiers = world("pc", False, seed)
        whole = soundness.search(dag, names, "pc", tiers=tiers)
        for target in names:
            problem = Problem(Knowledge(whole.graph.nodes, tiers), names, target=target)
            outcome = soundness.solve(problem, DSeparation(dag, names))
            assert soundness.marks(outcome) == {end: m for end, m in soundness.marks(whole).items() if target in end}
            assert not late_tests(outcome, tiers), seed


def leads_back(arcs, tiers):
    graph = nx.DiGraph(list(arcs))
    backward = ((b, a) for early, late in combinations(tiers, 2) for a in early for b in late)
    return any(b in graph and a in graph and nx.has_path(graph, b, a) for b, a in backward)


@pytest.mark.parametrize("hidden_causes", [False, True])
def test_no_claims_make_a_path_to_an_earlier_tier_and_all_others_stand(rng, hidden_causes):
    nodes, tiers = Nodes(tuple(range(7)), tuple((j,) for j in range(7)), 7, 0), [[0], [1], [2]]
    for _ in range(100):
        graph = MarkedGraph(nodes, combinations(range(7), 2), hidden_causes, Knowledge(nodes, tiers))
        order = rng.permutation(7).tolist()
        arcs = [arc for arc in combinations(order, 2) if rng.random() < 0.3]
        for part in (arcs[::2], arcs[1::2]):
            graph.settle([directed(*arc) for arc in part], "rule")
        assert not leads_back(graph.arcs(), tiers)
        assert leads_back(arcs, tiers) or set(graph.arcs()) == set(arcs)


@pytest.mark.parametrize(
    ("arcs", "options", "expected"),
    [
        ("ym xm xy", {"required": [("y", "m")]}, {"y --> m", "x --> m", "x --> y"}),
        ("xm my", {}, {"x --- m", "m --> y"}),
        ("xm my", {"algorithm": "fci"}, {"x o-o m", "m o-> y"}),
        ("xm mn ny", {}, {"x --- m", "m --- n", "n --> y"}),
        ("ym1 xm xy", {"max_lag": 1}, {"y1 --> m", "x --> m", "x --> y"}),
    ],
)
def test_tiers_direct_edges_of_variables_that_have_none(arcs, options, expected):
    def plain(found):
        return {frozenset(edge.split()) if edge[2] == edge[4] else edge for edge in found}

    assert plain(edges(arcs, tiers=["x", "y"], **options)) == plain(expected)


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_false_tiers_still_get_no_path_back(algorithm):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        dag, names, _ = soundness.random_table(rng, algorithm == "fci")
        tiers = [[name] for name in rng.permutation(names)[:3].tolist()]
        assert not leads_back(soundness.search(dag, names, algorithm, tiers=tiers).graph.arcs(), tiers), seed


def test_pc_directs_what_all_the_dags_that_fit_the_tiers_share():
    for seed in range(60):
        dag, names, _, tiers = world("pc", False, seed)
        if len(names) < 7:
            sets, fitting = brute_force.separators(dag, names), []
            for arcs in {frozenset(tuple(sorted(arc, key=o.index)) for arc in dag.edges) for o in permutations(names)}:
                other = nx.DiGraph(list(arcs))
                other.add_nodes_from(names)
                test = DSeparation(other, names)
                if all(test.separates({a}, {b}, z) for (a, b), z in sets.items()) and not leads_back(arcs, tiers):
                    fitting.append(arcs)
            found = soundness.marks(soundness.search(dag, names, "pc", tiers=tiers))
            assert {end for end in found if found[end] is TAIL} == frozenset.intersection(*fitting), seed


def test_lagged_edges_that_lead_to_an_earlier_tier_draw_a_warning():
    assert "earlier one" in search("ym1 mx1", max_lag=1, tiers=["x", "y"]).notes[0]
    with pytest.raises(ValueError, match="earlier tier by 'm' → 'x', 'y' → 'm'"):
        search("ym1 mx1", max_lag=1, tiers=["x", "y"], required=[("y", "m"), ("m", "x")])


def test_a_lagged_link_goes_though_its_separator_lies_behind_a_later_tier():
    """Only v and w together separate s from x, and w is never tested against x given v."""
    assert "s1 <-> x" not in edges("Hx1 Hv wv vs ws", "fci", 1, tiers=[["w", "x"], ["v", "s"]])


@pytest.mark.parametrize("lagged", [0, 1])
@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_true_exogenous_variables_cause_all_their_neighbours_and_cost_no_mark(algorithm, lagged):
    for seed in range(40):
        dag, names, max_lag, _ = world(algorithm, lagged, seed)
        name = (lambda node: node[0]) if lagged else (lambda node: node)
        roots = set(names) - {name(b) for a, b in dag.edges if name(a) != name(b)}
        outcome = soundness.search(dag, names, algorithm, max_lag, exogenous=roots)
        found, truth = soundness.marks(outcome), true_marks(outcome, dag)
        before = soundness.marks(soundness.search(dag, names, algorithm, max_lag))
        for a, b in truth if lagged else ():  # an edge may stand for an effect at a lag beyond the window
            if name(a) in roots and any(nx.has_path(dag, (name(a), lag), b) for lag in range(max_lag + 1, 9)):
                truth[a, b] = truth[a, b] if name(b) in roots else TAIL
        assert found.keys() == truth.keys() and all(found[end] in (truth[end], CIRCLE) for end in truth), seed
        assert all(found[end] is mark for end, mark in before.items() if mark is truth[end]), seed
        assert all(found[a, b] is TAIL for a, b in found if name(a) in roots and name(b) not in roots), seed
        assert not (outcome.notes or outcome.graph.disputed or outcome.graph.contradicted), seed


def people(shared=0.0):
    """age → weight ← sex and weight → pressure. `shared` makes age depend on sex."""
    rng = np.random.default_rng(3)
    sex, (age, weight, pressure) = rng.integers(2, size=400), rng.normal(size=(3, 400))
    age = age + shared * sex
    weight = weight + age + 2 * sex
    return pd.DataFrame({"age": age, "sex": sex, "weight": weight, "pressure": pressure + weight})


PEOPLE = {("age", "-->", "weight"), ("sex", "-->", "weight"), ("weight", "-->", "pressure")}


@pytest.mark.parametrize("algorithm", ["pc", "fci", "hybrid", "hybrid-fci", "cdnod"])
def test_exogenous_columns_direct_their_edges(algorithm):
    found = discover(people(), algorithm=algorithm, exogenous=["age", "sex"], alpha=0.01)
    assert helpers.edges(found) == PEOPLE
    assert set(found.evidence.query("target == 'weight'").basis) == {"knowledge"}


@pytest.mark.filterwarnings("ignore:The tests contradict")
@pytest.mark.parametrize("options", [{}, {"algorithm": "hybrid"}, {"target": "age"}])
def test_dependent_exogenous_columns_get_a_warning_and_no_edge(options):
    with pytest.warns(KCIPTWarning, match="dependent, but have no edge.*'age'–'sex'"):
        found = discover(people(1.0), exogenous=["age", "sex"], alpha=0.01, **options)
    assert helpers.edges(found) == {edge for edge in PEOPLE if options.get("target", edge[0]) in edge}


def test_fci_gives_dependent_exogenous_variables_a_hidden_cause():
    assert edges("Ha Hs aw sw wp", "fci", exogenous=["a", "s"]) == {"a <-> s", "a --> w", "s --> w", "w --> p"}


def test_an_exogenous_series_follows_its_own_past_and_no_other():
    assert edges("aa1 ab ba1", max_lag=1, exogenous="a") == {"a1 --> a", "a --> b"}
    assert "'a'–'b' at lag 1" in search("aa1 ab1", max_lag=1, exogenous=["a", "b"]).notes[0]


def test_a_randomised_treatment_may_be_exogenous_and_in_a_later_tier():
    assert edges("by ty", "fci", exogenous="t", tiers=["b", "t", "y"]) == {"b o-> y", "t --> y"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exogenous": ["Age"]}, "exogenous: there is no column 'Age'"),
        ({"exogenous": "age", "required": [("sex", "age")]}, "'age' is exogenous"),
    ],
)
def test_bad_exogenous(options, message):
    with pytest.raises(ValueError, match=message):
        discover(people(), **options)


def test_the_flag_and_its_record(tmp_path):
    people().to_csv(path := str(tmp_path / "t.csv"), index=False)
    flags = ["--algorithm", "fci", "--alpha", "0.01", "--exogenous", "age", "sex", "-o", str(tmp_path / "g.json")]
    assert main(["discover", path, *flags]) == 0
    found = load(tmp_path / "g.json")
    assert helpers.edges(found) == PEOPLE and record_of(found).provenance["arguments"]["exogenous"] == ["age", "sex"]
