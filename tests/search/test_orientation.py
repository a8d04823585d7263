"""The searches under a perfect test."""

from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest

from benchmarks import soundness
from kcipt_ci.graph.marks import ARROW, CIRCLE, MarkedGraph, arrowheads, directed
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.oracle.separation import DSeparation
from kcipt_ci.record import evidence


def search(arcs, algorithm="pc", max_lag=0, **knowledge):
    """`arcs` is like "ab bc1": a source, a target and a lag. Capitals are hidden."""
    links = [(arc[0], arc[1], int(arc[2:] or 0)) for arc in arcs.split()]
    names = sorted({name for link in links for name in link[:2]})
    dag = soundness.unroll(links, names, max_lag) if max_lag else nx.DiGraph(link[:2] for link in links)
    return soundness.search(dag, list(filter(str.islower, names)), algorithm, max_lag, **knowledge)


def edges(*arguments, **options):
    graph = search(*arguments, **options).graph
    named = (evidence._edge(graph, link) for link in graph.links)
    return {f"{source}{lag or ''} {kind} {target}" for source, target, kind, lag in named}


def test_the_perfect_test_agrees_with_networkx(rng):
    for _ in range(300):
        dag = nx.DiGraph(np.triu(rng.random((8, 8)) < 0.3, 1))
        x, y, *rest = rng.permutation(8).tolist()
        sets = {x}, {y}, set(rest[: rng.integers(5)])
        assert DSeparation(dag, range(8)).separates(*sets) == nx.is_d_separator(dag, *sets)


@pytest.mark.parametrize("informed", [0, 1])
@pytest.mark.parametrize("lagged", [0, 1])
@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_random_graphs_match_brute_force(algorithm, lagged, informed):
    assert [seed for seed in range(60) if any(soundness.faults(algorithm, lagged, informed, seed))] == []


@pytest.mark.parametrize(
    ("arcs", "options", "expected"),
    [
        ("ab ac ad cb db", {}, "a --> b"),  # rule 3
        ("dc da ca cb ab", {"required": [("d", "c")]}, "a --> b"),  # rule 4
        ("ac1 bc", {"max_lag": 1, "forbidden": [("a", "b")]}, "b --> c"),
    ],
)
def test_meeks_rules(arcs, options, expected):
    assert expected in edges(arcs, **options)


@pytest.mark.parametrize("knowledge", [{}, {"required": [("b", "a", 0)]}])
def test_a_lagged_link_through_a_same_time_mediator_goes_even_if_knowledge_settles_every_pair(knowledge):
    assert edges("ab1 ba", max_lag=1, **knowledge) == {"a1 --> b", "b --> a"}


@pytest.mark.parametrize(
    ("arcs", "expected"),
    [
        ("df fa db dc ec cb Hf Hb", {"f o-> b"}),
        ("da dc db ab cb", {"d o-> b"}),  # rule 3
        ("da ba ac bc", {"b --> c"}),  # rule 4, no collider
        ("da Ha Hb ac Gb Gc", {"a <-> b", "b <-> c"}),  # rule 4, a collider
        ("ab ad bc dc", {"b --> c", "d --> c"}),  # rule 9
        ("cb cd ce ba bd ae de", {"c --> e", "d --> e"}),
    ],
)
def test_zhangs_rules(arcs, expected):
    assert expected <= edges(arcs, "fci")


def test_zhangs_rules_8_and_10():
    assert "a --> c" in edges("ab bc ac", "fci", required=[("a", "b"), ("b", "c")])
    assert "a --> c" in edges("ab ad ac bc dc", "fci", required=[("b", "c"), ("d", "c")])


def test_neither_causing_the_other_allows_a_hidden_cause():
    assert edges("xp wq Hp Hq", "fci", forbidden=[("p", "q"), ("q", "p")]) == {"x o-> p", "w o-> q", "p <-> q"}


def test_fci_separates_by_a_node_that_neighbours_neither_end():
    """The example of Spirtes, Glymour and Scheines: a and e are separated only by b, d and f together."""
    for arcs in ("Ga Gb Hd He fc cb fh hd be da", "Ga Gb Hd He fb fd be da"):
        assert not [edge for edge in edges(arcs, "fci") if {edge[0], edge[-1]} == {"a", "e"}]
    assert not [edge for edge in edges("ac aa1 ab1 bb1 Hb Hc1", "fci", 1) if edge[:2] + edge[-1] == "a1c"]


def test_the_lagged_search_tries_subsets_of_the_parents():
    """Given a(t-1), which shares a hidden cause with b(t), its own cause c(t-2) looks like a parent of b(t)."""
    nodes = Nodes(tuple("abc"), ((0,), (1,), (2,)), 3, 2)
    dag = soundness.unroll([("H", "a", 1), ("H", "b", 2), ("c", "a", 1)], "abcH", 2)
    tester = DSeparation(dag, list(map(nodes.label, range(9))))
    found = soundness.solve(soundness.Problem(soundness.Knowledge(nodes), [0, 1, 2]), tester)
    assert set(map(nodes.describe, found.graph.links)) == {"'c'–'a' at lag 1", "'a'–'b' at lag 1"}


def test_forbidden_pairs_are_tested_only_where_a_mark_depends_on_them():
    chain = list(zip("abcdefgh", "bcdefghi", strict=True))
    arcs, others = " ".join(map("".join, chain)), set(combinations("abcdefghi", 2)) - set(chain)
    forbidden = [link for pair in others for link in permutations(pair)]

    def tested(**knowledge):
        outcome = search(arcs, forbidden=forbidden, **knowledge)
        return {tuple(map(outcome.graph.nodes.name, link)) for link, _ in outcome.results} & others

    assert tested() == set(zip("abcdefg", "cdefghi", strict=True)) and not tested(tiers=list("abcdefghi"))


def test_colliders_in_conflict_leave_the_edge_open():
    assert "b --- c" in edges("ab Hb Hc dc")


def test_knowledge_that_closes_a_cycle_leaves_it_open():
    assert edges("ab bc ac", forbidden=[("b", "a"), ("c", "b"), ("a", "c")]) == {"a --- b", "b --- c", "a --- c"}


@pytest.mark.parametrize("hidden_causes", [False, True])
def test_no_claims_make_a_cycle_or_overrule_a_mark(rng, hidden_causes):
    nodes, links = Nodes(tuple(range(6)), tuple((j,) for j in range(6)), 6, 0), list(combinations(range(6), 2))
    for _ in range(50):
        graph, mirror = (MarkedGraph(nodes, links, hidden_causes) for _ in range(2))
        for _ in range(5):
            before = {end: graph.mark(*end) for end in graph.ends() if graph.mark(*end) is not CIRCLE}
            claims = [rng.choice([directed, arrowheads])(*rng.permutation(6)[:2].tolist()) for _ in range(5)]
            graph.settle(claims, "rule")
            mirror.settle(claims[::-1], "rule")
            assert all(graph.mark(*end) is mark for end, mark in before.items())
        arcs = nx.DiGraph((parent, node) for node in range(6) for parent in graph.parents(node))
        assert not any(graph.mark(a, b) is ARROW for a in arcs for b in nx.descendants(arcs, a))
        assert all(graph.kind(a, b) or graph.kind(b, a) for a, b in links)
        assert all(graph.mark(*end) is mirror.mark(*end) for end in graph.ends())


def test_sets_that_disagree_make_no_collider():
    """a and c are independent both with and without b, as when the effects along a → b → c are too weak to see."""

    class Unfaithful(DSeparation):
        def separates(self, x, y, z):
            return x | y == {"a", "c"}

    nodes = Nodes(tuple("abc"), ((0,), (1,), (2,)), 3, 0)
    problem = soundness.Problem(soundness.Knowledge(nodes), [0, 1, 2])
    graph = soundness.solve(problem, Unfaithful(nx.DiGraph(), "abc")).graph
    assert [graph.mark(*end) for end in graph.ends()] == [CIRCLE] * 4
