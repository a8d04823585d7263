"""A user's undirected edges, against every DAG that they stand for."""

from itertools import combinations, permutations, product

import networkx as nx
import numpy as np
import pytest

from benchmarks import soundness
from benchmarks.adjustment import validity
from kcipt_ci import check
from kcipt_ci.effect.model import Model
from kcipt_ci.effect.question import Question
from kcipt_ci.graph import diagram
from kcipt_ci.graph.adjustment import NoAdjustmentError
from kcipt_ci.graph.diagram import Diagram
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.search import implied


def random_pdag(seed, count=5):
    """Any edge may be undirected, so the rules have work to do, and some graphs have no consistent extension."""
    rng = np.random.default_rng(seed)
    pairs = [pair for pair in combinations(rng.permutation(count).tolist(), 2) if rng.random() < 0.55]
    return tuple((a, b, "---" if rng.random() < 0.55 else "-->", 0) for a, b in pairs)


def extensions(edges, nodes):
    """List the DAGs that keep the arrows and make no new collider."""
    arcs, lines = ([edge[:2] for edge in edges if edge[2] == kind] for kind in ("-->", "---"))
    for ways in product((1, -1), repeat=len(lines)):
        dag = nx.DiGraph(arcs + [line[::way] for line, way in zip(lines, ways, strict=True)])
        dag.add_nodes_from(nodes)
        triples = ((a, b, c) for b in dag for a, c in combinations(dag.pred[b], 2))
        colliders = [{(a, b), (c, b)} for a, b, c in triples if not (dag.has_edge(a, c) or dag.has_edge(c, a))]
        if nx.is_directed_acyclic_graph(dag) and all(each <= set(arcs) for each in colliders):
            yield dag


def arrows(model):
    return {(a, b) for a, b, kind, lag in model.edges if kind == "-->" and not lag}


def rows(question):
    """Return the arcs that each branch assumes, and its set."""
    return [
        ([tuple(map(question.label, arc)) for arc in b.assumed], b.adjusted and list(map(question.label, b.adjusted)))
        for b in question.branches()
    ]


@pytest.mark.parametrize(
    ("text", "follows"),
    [
        ("pdag { c -> a -- b }", "ab"),
        ("pdag { a -> c -> b  a -- b }", "ab"),
        ("pdag { c -- a -- d  c -> b <- d  a -- b }", "ab"),
        ("pdag { c -- a -- b  c -> d -> b  a -- d }", "ab"),
        ("pdag { c <-> a -- b }", "ab"),
    ],
)
def test_each_rule(text, follows):
    assert tuple(follows) in arrows(Model.from_diagram(diagram.read(text, list("abcd"), (), None, None), ()))


def test_exactly_the_arrows_that_every_dag_has_are_drawn():
    refused = 0
    for seed in range(200):
        edges = random_pdag(seed)
        if dags := list(extensions(edges, range(5))):
            model = Model.from_diagram(Diagram(tuple(range(5)), edges), ())
            assert arrows(model) == set.intersection(*(set(dag.edges) for dag in dags))
        else:
            refused += 1
            with pytest.raises(ValueError, match="cannot be directed without a new collider"):
                Model.from_diagram(Diagram(tuple(range(5)), edges), ())
    assert 10 < refused < 100


@pytest.mark.parametrize("hidden", [(), (4,)])
def test_every_dag_has_one_valid_row_and_every_row_has_a_dag(hidden):
    names, asked = tuple(range(5 - len(hidden))), 0
    for seed in range(40):
        edges = random_pdag(seed)
        if not (dags := list(extensions(edges, range(5)))):
            continue
        model = Model.from_diagram(Diagram(names, edges, hidden), ())
        for x, y in permutations(names, 2):
            question, criteria = Question(model, x, y), [validity(dag, x, y) for dag in dags]
            try:
                given = list(map(question.label, question.one_set().adjusted))
                assert all(holds(given) for holds in criteria)
            except NoAdjustmentError:
                subsets = (z for k in range(4) for z in combinations(set(names) - {x, y}, k))
                assert not any(all(holds(z) for holds in criteria) for z in subsets)
            try:
                found = rows(question)
            except NoAdjustmentError:
                assert hidden
                continue
            fits = np.array([[all(dag.has_edge(*arc) for arc in assumed) for assumed, _ in found] for dag in dags])
            assert (fits.sum(1) == 1).all() and fits.any(0).all()
            for dag, holds, row in zip(dags, criteria, fits.argmax(1), strict=True):
                assert dag.has_edge(y, x) if found[row][1] is None else holds(found[row][1])
            asked += 1
    assert asked > 200


def test_beside_related_variables_the_tests_and_the_sets_hold_in_every_dag():
    tested = given = 0
    for seed in range(60):
        edges, names = random_pdag(seed), tuple(range(5))
        if not list(extensions(edges, names)):
            continue
        drawn, dags = Diagram(names, edges, related=((0, 1),)), []
        for added in [()] if any({0, 1} == set(edge[:2]) for edge in edges) else [(), ((0, 1),), ((1, 0),)]:
            # An added arrow may shield a collider, and make others.
            for ways in product((1, -1), repeat=sum(edge[2] == "---" for edge in edges)):
                turn = iter(ways)
                arcs = [edge[:2][:: next(turn) if edge[2] == "---" else 1] for edge in edges]
                dag = nx.DiGraph([*arcs, *added, ("u", 0), ("u", 1)])
                dag.add_nodes_from(names)
                old, joined = {e[:2] for e in edges if e[2] == "-->"}, nx.Graph([*arcs, *added])
                pairs = ((p, q) for p, q in combinations(arcs, 2) if p[1] == q[1] and not joined.has_edge(p[0], q[0]))
                if nx.is_directed_acyclic_graph(dag) and all({p, q} <= old for p, q in pairs):
                    dags.append(dag)
        for (a, b), z in implied.tests(drawn, Nodes(names, (), 0, 0), list(names))[0]:
            assert all(nx.is_d_separator(dag, a, b, set(z)) for dag in dags)
            tested += 1
        model = Model.from_diagram(drawn, ())
        for x, y in permutations(names, 2):
            try:
                found = rows(Question(model, x, y))
            except NoAdjustmentError:
                continue
            for dag in dags:
                sets = [z for assumed, z in found if nx.is_directed_acyclic_graph(nx.DiGraph([*dag.edges, *assumed]))]
                assert any(not nx.has_path(dag, x, y) if z is None else validity(dag, x, y)(z) for z in sets)
            given += 1
    assert tested > 50 and given > 200


def test_a_series_is_closed_with_its_lagged_parents_unless_every_direction_collides_with_them():
    counts = np.zeros(2)
    for seed in range(80):
        rng = np.random.default_rng(seed)
        window, names, max_lag = soundness.random_series(rng, False)
        links = [(a, b, lag) for (a, lag), (b, later) in window.edges if not later]
        edges = [(a, b, "---" if not lag and rng.random() < 0.7 else "-->", lag) for a, b, lag in links]
        unrolled = [((a, lag), (b, 0), kind, 0) for a, b, kind, lag in edges]
        dags = [{(a, b) for (a, lag), (b, _) in dag.edges if not lag} for dag in extensions(unrolled, [])]
        model = Model.from_diagram(Diagram(tuple(names), tuple(edges)), tuple(range(1, max_lag + 1)))
        drawn = nx.DiGraph(edge[:2] for edge in edges if edge[2:] == ("-->", 0))
        if dags:
            assert arrows(model) == set.intersection(*dags)
        else:
            assert arrows(model) <= set(nx.transitive_closure(drawn).edges)
        counts += [len(arrows(model)) > len(drawn.edges), not dags]
    assert counts.min() > 3


def test_an_edge_that_the_rules_direct_leaves_one_estimate(rng):
    z, a, b, c = rng.normal(size=(4, 600))
    table = {"z": z, "w": z + a, "t": z + a + b, "y": 3 * (z + a) + b + c}
    checked = check(table, "pdag { z -> w  w -- t  w -> y  t -> y }", alpha=0.001)
    effect = checked.effect("t", "y")
    assert checked.adjustment_set("t", "y") == ["w"] and len(effect.table) == 1 and abs(effect.estimate - 1) < 0.2


def test_no_row_of_a_series_assumes_a_new_collider():
    edges = [(name, "x", "---", 0) for name in "vw"] + [(name, "y", "-->", 1) for name in "vwx"]
    found = rows(Question(Model.from_diagram(Diagram(tuple("vwxy"), tuple(edges)), (1,)), "x", "y", 1))
    assert sorted(tuple(given) for _, given in found) == [(), (("v", 1),), (("w", 1),)]
