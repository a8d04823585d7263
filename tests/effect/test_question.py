"""Which adjustments a graph allows, without any data."""

from itertools import combinations, islice, permutations, product

import networkx as nx
import numpy as np
import pytest

from benchmarks import soundness
from benchmarks.adjustment import KINDS, branch_faults, perfect_result, validity
from kcipt_ci import KCIPTWarning
from kcipt_ci.effect.model import Model
from kcipt_ci.effect.question import Question
from kcipt_ci.graph.adjustment import NoAdjustmentError
from kcipt_ci.graph.diagram import Diagram
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Nodes
from tests.helpers import edited, perfect
from tests.report.weighed import weighed


def knowing(found, **arguments):
    nodes = Nodes(names := tuple(found.graph), tuple((j,) for j in range(len(names))), len(names), 0)
    return edited(found, knowledge=Knowledge(nodes, **arguments).by_name())


def sets(model, x, y, lag=None, **choices):
    question = Question(model, x, y, lag, **choices)
    return [None if b.adjusted is None else set(map(question.label, b.adjusted)) for b in question.branches()]


def rows(found, x, y, **choices):
    question = Question(found._model(""), x, y, **choices)
    adjusted = dict.fromkeys(branch.adjusted for branch in question.every_branch())
    return [None if each is None else set(map(question.label, each)) for each in adjusted]


def model_of(dag, measured):
    edges = tuple((a, b, "-->", 0) for a, b in dag.edges)
    return Model.from_diagram(Diagram(tuple(measured), edges, tuple(dag.nodes - set(measured))), ())


@pytest.mark.parametrize("kind", KINDS)
def test_every_dag_that_a_result_allows_has_one_row_and_it_is_valid(kind):
    asked, invalid, refused = np.sum([branch_faults(kind, seed) for seed in range(6)], 0)
    assert asked and not invalid and (kind == "PAG" or not refused)


def test_the_set_in_a_dag_has_the_least_variance_of_all(rng):
    """In a linear model, the estimate given Z has the variance Var(y | x, Z) / Var(x | Z)."""

    def left(covariance, node, given):
        return 1 / np.linalg.inv(covariance[np.ix_([node, *given], [node, *given])])[0, 0]

    for _ in range(15):
        weights = np.triu(rng.random((6, 6)) < 0.45, 1) * rng.uniform(0.5, 1.5, (6, 6))
        dag, mixing = nx.DiGraph(weights), np.linalg.inv(np.eye(6) - weights)
        covariance = mixing.T @ mixing
        for x, y in nx.transitive_closure(dag).edges:
            others = sorted(set(dag) - {x, y})
            subsets = ([node for k, node in enumerate(others) if bits >> k & 1] for bits in range(16))
            variances = {
                frozenset(z): left(covariance, y, [x, *z]) / left(covariance, x, z)
                for z in filter(validity(dag, x, y), subsets)
            }
            (chosen,) = sets(model_of(dag, range(6)), x, y)
            assert variances[frozenset(chosen)] == pytest.approx(min(variances.values()))


def test_with_unmeasured_nodes_a_set_is_found_whenever_there_is_one():
    counts = np.zeros(2)
    for seed in range(25):
        dag, names, _ = soundness.random_table(np.random.default_rng(seed), True)
        for x, y in permutations(names, 2):
            holds, others = validity(dag, x, y), sorted(set(names) - {x, y})
            subsets = ([n for k, n in enumerate(others) if bits >> k & 1] for bits in range(2 ** len(others)))
            try:
                (given,) = sets(model_of(dag, names), x, y)
                assert dag.has_edge(y, x) if given is None else holds(given) and given <= set(names)
                counts[0] += 1
            except NoAdjustmentError:
                assert not any(map(holds, subsets))
                counts[1] += 1
    assert counts.min() > 20


def test_the_set_of_a_series_is_valid_in_its_whole_past():
    counts = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        window, names, max_lag = soundness.random_series(rng, seed % 2)
        links = [(a, b, lag) for (a, lag), (b, later) in window.edges if not later]
        dag = nx.DiGraph(((a, lag + back), (b, back)) for a, b, lag in links for back in range(14))
        dag.add_nodes_from((name, back) for name in names for back in range(14))
        hidden = tuple({name for name, _ in dag} - set(names))
        diagram = Diagram(tuple(names), tuple((a, b, "-->", lag) for a, b, lag in links), hidden)
        model, lag = Model.from_diagram(diagram, tuple(range(1, max_lag + 1))), int(rng.integers(1, 4))
        for x, y in permutations(names, 2):
            try:
                (given,) = sets(model, x, y, lag, exclude=[y] * (seed % 4 == 1))
            except NoAdjustmentError:
                assert seed % 2
                continue
            assert validity(dag, (x, lag), (y, 0))(given) and all(back >= lag for _, back in given)
            counts += 1
    assert counts > 100


def test_no_variable_that_knowledge_puts_after_the_treatment_is_adjusted_for():
    """Here d blocks the back door as well as its cause z does, and lies nearer to the outcome."""
    found = perfect("zx zd dy xy ix jd")
    assert found.adjustment_set("x", "y") == ["d", "i", "z"]
    for knowledge in ({"tiers": [["z"], ["x"], ["d", "y"]]}, {"required": [["x", "j"]]}):
        informed = knowing(found, **knowledge)
        assert informed.adjustment_set("x", "y") == ["i", "z"] and "d" not in sets(informed._model(""), "x", "y")[0]
        with pytest.raises(ValueError, match="include: 'd' comes after the treatment"):
            informed.adjustment_set("x", "y", include="d")


def test_variables_can_be_included_and_excluded():
    found = perfect("ix zx zd dy xm my jd")
    assert found.adjustment_set("x", "y", exclude=["d", "i"]) == ["z"]
    assert found.adjustment_set("x", "y", include="j") == ["d", "i", "j", "z"]
    for choice, reason in [({"exclude": ["d", "z"]}, "needs 'd', which is excluded"), ({"include": "m"}, "an effect")]:
        with pytest.warns(KCIPTWarning, match=reason):
            assert found.adjustment_set("x", "y", **choice) is None
    with pytest.raises(ValueError, match="include: 'z' is excluded too"):
        found.adjustment_set("x", "y", include="z", exclude="z")
    with pytest.raises(ValueError, match="exclude: there is no column 'q'"):
        found.adjustment_set("x", "y", exclude="q")


def test_including_a_collider_brings_in_what_closes_its_path():
    model = model_of(nx.DiGraph(map(tuple, ["ax", "ac", "bc", "by", "xy"])), "abcxy")
    for include, expected in [(None, []), ("c", ["b", "c"])]:
        question = Question(model, "x", "y", include=include)
        assert list(map(question.label, question.one_set().adjusted)) == expected


def test_an_exogenous_treatment_has_no_hidden_cause():
    found = perfect("xy", "fci", exogenous=["x"])
    assert knowing(found, exogenous=["x"]).adjustment_set("x", "y") == []


def test_a_set_names_only_the_unsure_edges_that_it_rests_on():
    sure = {"xy": (0.99, "shape"), "zy": (0.99, "shape"), "zx": (0.99, "shape"), "yw": (0.75, "score")}
    assert weighed(sure).adjustment_set("x", "y") == ["z"]
    with pytest.warns(KCIPTWarning, match=r"unsure edges: 'z' --> 'x' \(probability 0.75\)\."):
        assert weighed(sure | {"zx": (0.75, "score")}).adjustment_set("x", "y") == ["z"]


def test_the_likeliest_directions_come_first():
    for chance, expected in [(0.65, [{"z"}, set()]), (0.35, [set(), {"z"}])]:
        found = weighed({"xy": (0.99, "shape"), "zy": (0.99, "shape"), "zx": chance})
        assert sets(found._model(""), "x", "y") == expected


def test_too_many_open_edges_are_refused_with_the_remedy():
    edges = {("x", "y"): (1, "knowledge")} | {(k, "y"): (1, "knowledge") for k in "abcdefg"}
    edges |= {(a, b): 0.5 for a in "xabcdefg" for b in "abcdefg" if a < b or a == "x"}
    with pytest.raises(NoAdjustmentError, match=r"over 64 adjustments.*tiers="):
        sets(weighed(edges)._model(""), "x", "y")


def test_a_found_graph_adjusts_for_all_that_comes_before_and_for_no_effect_of_either_end():
    """The tiers put e first, though it has no edge. m is a mediator, c an effect of y, and p a further cause of y."""
    arcs = "zx ix xm my py yc"
    found = knowing(perfect(f"{arcs} ef"), tiers=[["e"], ["x"]])
    assert found.adjustment_set("x", "y") == ["e", "i", "p", "z"]
    assert sets(found._model(""), "x", "y") == [{"e", "i", "p", "z"}]
    assert knowing(perfect(f"{arcs} ef"), exogenous=["f"]).adjustment_set("x", "y") == ["f", "i", "p", "z"]
    assert "c" not in perfect("zx ix py qy yc").adjustment_set("x", "y")
    assert sets(model_of(nx.DiGraph(map(tuple, arcs.split())), "zixmpyc"), "x", "y") == [{"p"}]


def test_an_earlier_collider_of_hidden_causes_is_not_adjusted_for():
    found = knowing(perfect("Ax Ac Bc By xy ix", "fci"), tiers=[["c", "i"], ["x"], ["y"]])
    assert found.adjustment_set("x", "y") == ["i"]


def test_every_open_edge_of_the_treatment_is_followed_in_a_found_graph():
    found = weighed({"xy": (0.99, "shape"), "zx": 0.65})
    assert sets(found._model(""), "x", "y") == [{"z"}, set()]


def test_an_arrow_that_is_only_likely_counts_as_an_open_edge():
    sure = {"xy": (0.99, "shape"), "zy": (0.99, "shape"), "zx": (0.99, "shape")}
    for changed, choices, expected in [
        ({}, {}, [{"z"}]),
        ({"zx": (0.8, "score")}, {}, [{"z"}, set()]),
        ({"zx": (0.8, "score")}, {"include": "z"}, [{"z"}]),
        ({"xy": (0.8, "score")}, {}, [{"z"}, None]),
    ]:
        assert rows(weighed(sure | changed), "x", "y", **choices) == expected


def test_an_arrow_without_a_probability_is_only_likely_unless_the_user_drew_it():
    found = edited(perfect("xy zy"), provenance={})
    assert rows(found, "x", "y") == [{"z"}, set(), None]
    found = edited(perfect("xy"), provenance={})
    found.edges = found.edges.assign(source="x", target="y", kind="-->")
    assert rows(found, "x", "y") == [set()]


def test_found_arrows_from_the_outcome_are_tried_in_the_direction_that_was_asked():
    direct, chain = weighed({"yx": (0.99, "shape")}), weighed({"ym": (0.99, "shape"), "mx": (0.99, "shape")})
    assert rows(direct, "x", "y") == [set(), None]
    assert rows(chain, "x", "y") == [set(), {"m"}]
    assert rows(knowing(chain, tiers=[["y"], ["x"]]), "x", "y") == [None]
    assert rows(knowing(perfect("xa yb"), exogenous=["x", "y"]), "x", "y") == [None]


def test_instruments_against_brute_force():
    """A parent is one if some set of non-effects separates it from the outcome once the treatment's arrows are cut."""
    count = 0
    for seed in range(40):
        dag, names, _ = soundness.random_table(np.random.default_rng(seed), True)
        for x, y in permutations(names, 2):
            question = Question(model_of(dag, names), x, y)
            found = {question.label(z): set(map(question.label, given)) for z, given in question.instruments().items()}
            cut = nx.restricted_view(dag, [], list(dag.out_edges(x)))
            for z in set(dag.pred[x]) & set(names) - {y}:
                others = set(names) - nx.descendants(dag, x) - {x, y, z}
                subsets = (set(each) for k in range(len(others) + 1) for each in combinations(others, k))
                assert (z in found) == any(nx.is_d_separator(cut, z, y, given) for given in subsets)
            assert all(nx.is_d_separator(cut, z, y, given) for z, given in found.items())
            count += len(found)
    assert count > 30


def test_every_dag_with_the_found_skeleton_has_a_valid_row_when_all_arrows_are_only_likely():
    """Only the colliders that the tests rule out are barred."""
    count = 0
    for seed in range(8):
        dag, names, _ = soundness.random_table(np.random.default_rng(seed), False)
        found, links = perfect_result(dag, names, "pc"), list(dag.edges)
        model = found._model("")
        others = (
            nx.DiGraph(map(lambda link, way: link[::way], links, ways)) for ways in product((1, -1), repeat=len(links))
        )
        others = [
            each
            for each in islice(others, 300)
            if nx.is_directed_acyclic_graph(each)
            and not any(model.passes(a, b, c) for b in each for a, c in combinations(each.pred[b], 2))
        ]
        for x, y in permutations(nx.DiGraph(links), 2):
            given = rows(found, x, y)
            for each in others:
                assert any(each.has_edge(y, x) if z is None else validity(each, x, y)(z) for z in given)
                count += 1
    assert count > 1000
