"""The search with hidden causes: its score, its marks and its options."""

import warnings
from itertools import permutations
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks import hidden_worlds, soundness, worlds
from benchmarks.adjustment import perfect_result, validity
from benchmarks.hidden import search
from kcipt_ci import KCIPTWarning, discover
from kcipt_ci.graph.mixed import MixedGraph
from kcipt_ci.regression.columns import Column
from kcipt_ci.search.orient import shape, weigh
from kcipt_ci.search.score.local import FlexibleScore
from kcipt_ci.search.score.noise import NoiseScore
from kcipt_ci.search.score.terms import Terms
from tests.helpers import edges, perfect, skeleton

quiet = pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
CONFOUNDED = {("p", "o->", "a"), ("q", "o->", "b"), ("a", "<->", "b"), ("b", "-->", "y")}


def find(table, **options):
    return discover(table, algorithm="hybrid-fci", **options)


def marked(found):
    """Return the edges, those with equal marks in alphabetical order."""
    return {(min(a, b), k, max(a, b)) if k in ("<->", "o-o") else (a, k, b) for a, k, b in edges(found)}


def confounded_table(n=800, seed=1, cause=0.0):
    """p → a ↔ b ← q, and b → y. All is linear and Gaussian. a acts on b with the weight `cause`."""
    hidden, p, q, a, b, y = np.random.default_rng(seed).normal(size=(6, n))
    a = p + hidden + 0.7 * a
    b = q + (cause * a if cause else hidden) + 0.7 * b
    return pd.DataFrame({"p": p, "q": q, "a": a, "b": b, "y": b + y})


@pytest.fixture(scope="module")
def table():
    return confounded_table()


@pytest.mark.parametrize("informed", [False, True])
def test_no_mark_is_wrong_under_a_perfect_test_and_score(informed):
    counts = np.sum([soundness.faults("hybrid-fci", False, informed, seed) for seed in range(120)], 0)
    faults = dict(zip(soundness.FAULTS, counts.tolist(), strict=True))
    assert faults["Wrong marks"] == faults["Warnings"] == 0
    assert faults["Wrong adjacencies"] <= 3 and faults["Missed marks"] <= 40, faults


@pytest.mark.parametrize("arcs", ["pa Ha Hb qb by", "ac bc cd de", "ab bc", "pa Ha Hb Gb Gc qc", "pa aM Mb qa"])
def test_a_perfect_search_finds_the_pag_of_fci(arcs):
    assert marked(perfect(arcs, "hybrid-fci")) == marked(perfect(arcs, "fci"))


def test_every_adjustment_set_of_a_perfect_search_is_valid():
    given = 0
    for seed in range(60):
        dag, names, _ = soundness.random_table(np.random.default_rng([seed, 21]), True)
        found = perfect_result(dag, names, "hybrid-fci")
        for x, y in permutations(names, 2):
            with warnings.catch_warnings(action="ignore"):
                chosen = found.adjustment_set(x, y)
            given += chosen is not None
            assert chosen is None or validity(dag, x, y)(chosen), (seed, x, y)
    assert given > 300


@pytest.mark.parametrize("kind", ["linear", "curved", "binary", "three levels"])
def test_the_score_tells_following_a_value_from_following_its_noise(rng, kind):
    hidden, p, a, b = rng.normal(size=(4, 1500))
    bend = np.square if kind == "curved" else np.asarray
    a = 1.5 * bend(p) + 1.5 * hidden + 0.5 * a
    a = {"binary": a > 0, "three levels": np.digitize(a, [-1, 1])}.get(kind, a).astype(float)
    graph = MixedGraph.from_arcs(range(3), [(0, 1)])

    def gain_as_shared(b):
        columns = [Column(p), Column(a, kind == "three levels"), Column(b)]
        score = NoiseScore(FlexibleScore({j: Terms([column], rng) for j, column in enumerate(columns)}))
        return np.diff([score(score.family(graph.with_edge(1, 2, shared), 2)) for shared in (False, True)]).item()

    assert gain_as_shared(hidden + b) > 20 and gain_as_shared(a / a.std() + b) < -20


def test_a_hidden_cause_is_named_and_the_dags_patch_goes(table):
    found = find(table)
    assert marked(found) == CONFOUNDED and not found.notes
    with pytest.warns(KCIPTWarning, match="algorithm='hybrid-fci' allows for hidden causes"):
        (patch,) = skeleton(discover(table, algorithm="hybrid")) - skeleton(found)
    assert patch in set(map(frozenset, zip(found.separations.x, found.separations.y, strict=True)))


def test_a_cause_in_the_same_place_gets_no_second_arrowhead():
    table = confounded_table(cause=0.8)
    assert ("a", "o->", "b") in marked(find(table))  # a may be the cause of p, and then nothing shows its noise
    assert ("a", "-->", "b") in marked(find(table, exogenous="p"))


def test_a_short_table_gets_no_edge_with_two_arrowheads(table):
    kinds = {(min(a, b), max(a, b)): kind for a, kind, b in edges(find(table[:499]))}
    assert kinds["a", "b"] == "o->" and ("a", "<->", "b") in marked(find(table[:500]))


def test_in_a_doubtful_table_only_knowledge_lets_a_rule_draw_a_tail(table):
    with mock.patch.object(weigh, "trust", return_value=0.35):
        assert ("b", "o->", "y") in marked(find(table))
        assert ("b", "-->", "y") in marked(find(table, exogenous="q"))
    with mock.patch.object(weigh, "trust", return_value=0.45):
        assert ("b", "-->", "y") in marked(find(table))


def test_a_hidden_mediator_is_no_hidden_common_cause(rng):
    p, q, a, mediator, b = rng.normal(size=(5, 800))
    a = p + q + a
    found = find(pd.DataFrame({"p": p, "q": q, "a": a, "b": np.tanh(a + 0.5 * mediator) + 0.4 * b}))
    assert marked(found) == {("p", "o->", "a"), ("q", "o->", "a"), ("a", "-->", "b")}


def test_shape_settles_a_circle_but_a_colliders_margin_is_no_shape(rng):
    a, c, noise = rng.normal(size=(3, 800))
    table = pd.DataFrame({"a": a, "c": c, "b": a**2 + c + 0.7 * noise})
    found = find(table)
    assert marked(found) == {("a", "-->", "b"), ("c", "o->", "b")}
    assert list(found.evidence.basis) == ["shape", "collider"]
    with mock.patch.object(shape, "shape_pvalue", return_value=0.0):
        assert marked(find(table)) == {("a", "o->", "b"), ("c", "o->", "b")}


@quiet
def test_claims_on_random_graphs_are_true_and_valid():
    counts = {"hybrid-fci": [], "hybrid": []}
    for world in ("gaussian", "additive", "joint", "mixed"):
        table, dag = hidden_worlds.draw(world, "causes", 8, d=10, hidden=3)
        for method, each in counts.items():
            each.append(hidden_worlds.counts(rows := search(method, table), dag, table))
            arcs = nx.DiGraph([(a, b) for a, kind, b in rows if kind == "-->"])
            arcs.add_nodes_from(table)
            heads = [(b, a) for a, kind, b in rows if kind[2] == ">"] + [(a, b) for a, k, b in rows if k[0] == "<"]
            assert not any(nx.has_path(arcs, *end) for end in heads)
    ours, hybrid = (pd.DataFrame(each).sum() for each in counts.values())
    assert ours["false arrows"] == 0 < hybrid["false arrows"] and ours["false heads"] <= 0.1 * ours["heads"]
    assert ours["direct drawn"] >= 0.3 * ours["direct"] and ours["confounded drawn"] >= 2


@quiet
@pytest.mark.parametrize("world", ["skewed", "additive", "mixed"])
def test_without_hidden_causes_it_keeps_the_hybrids_edges(world):
    table, _ = worlds.draw(world, 7, d=8)
    found = find(table)
    assert skeleton(found) == skeleton(discover(table, algorithm="hybrid")) and "<->" not in set(found.edges.kind)


def test_names_order_and_units_change_no_mark(table):
    other = (table * [1, -3, 0.01, 7, -1]).iloc[::-1, ::-1].rename(columns=str.upper)
    assert {(a.lower(), kind, b.lower()) for a, kind, b in marked(find(other))} == CONFOUNDED


def test_knowledge(table):
    assert ("p", "-->", "a") in marked(find(table, exogenous=["p", "q"]))
    tiered = find(table, tiers=[["p", "q", "a"], ["b", "y"]])
    assert marked(tiered) == CONFOUNDED  # a's tier leaves a → b possible, and the data still refuse it
    barred = find(table, forbidden=[("a", "b"), ("b", "a")])
    (row,) = barred.evidence.query("kind == '<->'").itertuples()
    assert marked(barred) == CONFOUNDED
    assert (row.basis, row.direction_probability, row.hidden_cause_probability) == ("knowledge", 0, 1)
    with warnings.catch_warnings(action="ignore"):
        (row,) = find(table, required=[("a", "b")]).evidence.query("source == 'a' and target == 'b'").itertuples()
    assert (row.kind, row.direction_probability, row.hidden_cause_probability) == ("-->", 1, 0)


def test_two_exogenous_variables_may_share_a_hidden_cause(table):
    assert marked(find(table[["a", "b", "y"]], exogenous=["a", "b"])) == {("a", "<->", "b"), ("b", "-->", "y")}


@quiet
def test_missing_cells_clusters_and_fdr(table, rng):
    assert marked(find(table.mask(rng.random(table.shape) < 0.08))) == CONFOUNDED
    assert marked(find(table.assign(ward=np.arange(len(table)) // 8), cluster="ward")) == CONFOUNDED
    found = find(table, fdr=0.01)
    assert marked(found) == CONFOUNDED and (found.evidence.qvalue <= 0.01).all()


@quiet
def test_a_group_a_copy_and_an_exact_function_are_no_obstacle(table, rng):
    grouped = find(table.assign(a2=table.a + rng.normal(size=len(table))), groups={"a": ["a", "a2"]})
    assert marked(grouped) == CONFOUNDED
    found = find(table.assign(total=table.p + table.q, copy=table.y, constant=1))
    assert ("a", "<->", "b") in marked(found) and found.evidence.direction_probability.between(0, 1).all()


@quiet
def test_an_exact_sum_does_not_take_the_place_of_its_terms():
    tables = [confounded_table(seed=seed) for seed in range(6)]
    results = [find(table.assign(total=table.p + table.q)) for table in tables]
    assert sum(marked(found) == CONFOUNDED | {("p", "o->", "total"), ("q", "o->", "total")} for found in results) >= 5


def test_target_bootstrap_and_with_alpha(table):
    whole, near = find(table, bootstrap=3), find(table, target="a")
    assert marked(near) == {edge for edge in CONFOUNDED if "a" in edge}
    shared = whole.evidence.query("kind == '<->'").iloc[0]
    assert shared.frequency == 1 and shared.direction_frequency >= 2 / 3
    assert near.evidence.query("kind == '<->'").hidden_cause_probability.item() == shared.hidden_cause_probability
    assert marked(whole.with_alpha(0.01)) == CONFOUNDED


def test_adjustment_sets_allow_for_the_hidden_cause(table):
    found = find(table)
    assert found.adjustment_set("b", "y") == ["q", "a"] and found.adjustment_set("b", "y", exclude=["q", "a"]) == []
    with pytest.warns(KCIPTWarning, match="'a' does not cause 'b'"):
        assert found.adjustment_set("a", "b") is None
    with pytest.raises(ValueError, match="a PAG"):
        found.to_dag()


@pytest.mark.parametrize("option", [{"max_lag": 1}, {"lags": [2]}])
def test_lags_are_refused_and_fci_is_named(table, option):
    with pytest.raises(ValueError, match=r"'hybrid-fci' takes no (max_lag|lags)\. Drop it, or use algorithm='fci'\."):
        find(table, **option)
