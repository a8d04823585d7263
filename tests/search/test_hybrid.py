import warnings
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from benchmarks import worlds
from benchmarks.directions import split
from benchmarks.problems import autoregressive
from kcipt_ci import KCIPTWarning, discover, kcipt, load
from kcipt_ci.citest import dispatch
from kcipt_ci.citest.options import Options
from kcipt_ci.data.table import Table
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.regression.columns import Column
from kcipt_ci.search.score.dag import Dag
from kcipt_ci.search.score.local import FlexibleScore
from kcipt_ci.search.score.sample import Sample
from kcipt_ci.search.score.terms import Terms
from tests.helpers import FORK, edges, skeleton
from tests.workers import real_workers

quiet = pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")


def hybrid(table, **options):
    return discover(table, algorithm="hybrid", **options)


def bases(found):
    return {(row.source, row.target): row.basis for row in found.evidence.itertuples()}


@pytest.fixture
def bent(rng):
    """a → b → c, which no independence tells from its reverse"""
    a, b, c = rng.normal(size=(3, 600))
    b = a**2 + 0.7 * b
    return pd.DataFrame({"a": a, "b": b, "c": b + c})


def test_shape_directs_what_independences_cannot_and_is_set_apart(bent, fork):
    found = hybrid(bent)
    assert edges(found) == {("a", "-->", "b"), ("b", "-->", "c")} and set(found.evidence.basis) == {"shape"}
    assert "by shape *" in str(found) and "* Rests on the shape" in str(found)
    assert {line.get_linestyle() for line in found.plot().lines} == {"--"}
    plain = hybrid(fork)
    assert bases(plain) == {("a", "c"): "collider", ("b", "c"): "collider", ("c", "d"): "rule"}
    assert "*" not in str(plain) and {line.get_linestyle() for line in plain.plot().lines} == {"-"}
    pyplot.close("all")


@pytest.mark.parametrize("law", ["uniform", "exponential"])
def test_a_line_with_non_gaussian_noise(rng, law):
    x, noise = getattr(rng, law)(size=(2, 1000))
    assert edges(hybrid({"y": x + noise, "x": x})) == {("x", "-->", "y")}


@quiet
@pytest.mark.simulation
def test_a_hidden_cause_seldom_gets_an_arrow():
    names = ["warped_gaussian", "skewed", "additive", "joint", "spread"]
    pairs = [worlds.confounded_pair(name, seed) for name in names for seed in range(20)]
    assert np.mean(["-->" in set(hybrid(pair).edges.kind) for pair in pairs]) <= 0.1


@quiet
def test_whole_graphs():
    names = ["gaussian", "skewed", "additive", "mixed", "counts", "gappy"]
    drawn = [worlds.draw(name, seed, 600, 7, 2.4) for name in names for seed in range(2)]
    found = [(split(hybrid(table).edges)[0], truth) for table, truth in drawn]
    right = sum(len(arrows & truth) for arrows, truth in found)
    backwards = sum((b, a) in truth for arrows, truth in found for a, b in arrows)
    assert backwards <= 0.05 * right and right >= 0.6 * sum(len(truth) for _, truth in found)


def test_the_score_restores_an_edge_that_cancels(rng):
    """a and c are uncorrelated, so PC loses their edge, and then sees a collider at b."""
    a, b, c, u, v = rng.normal(size=(5, 1000))
    b = a + u + b
    table = {"a": a, "b": b, "c": b - a + v + c, "u": u, "v": v}
    with warnings.catch_warnings(action="ignore"):
        assert frozenset("ac") not in skeleton(discover(table, algorithm="pc"))
    found = hybrid(table)
    assert found.compare(map(tuple, ["ab", "ub", "bc", "ac", "vc"])).shd == 0
    assert not len(found.separations.query("x == 'a' and y == 'c'"))


@quiet
def test_a_slight_link_is_tested_given_the_parents_that_the_skeleton_never_held_fixed(monkeypatch, fork):
    """At depth 0 the skeleton keeps a — d. A bonus makes the score want it too, as a wrong model might."""
    score = FlexibleScore._fit

    def biased(self, child, parents):
        fit = score(self, child, parents)
        return replace(fit, score=fit.score + 10 * (len(parents) == 2))

    monkeypatch.setattr(FlexibleScore, "_fit", biased)
    assert skeleton(hybrid(fork[["a", "c", "d"]], max_depth=0)) == {frozenset("ac"), frozenset("cd")}


def test_a_collider_needs_its_test_as_well_as_the_score():
    """The skewed noise makes the score sure of a → b ← c. Only strong effects also join a and c given b."""
    a, c, noise = np.random.default_rng(0).exponential(size=(3, 800))
    for slope, basis in [(0.2, "shape"), (1, "collider")]:
        found = hybrid({"a": a, "b": slope * (a + c) + noise, "c": c}, alpha=0.01)
        (joining,) = (row.pvalue for row in found.tests.itertuples() if (row.x, row.y, row.given) == ("a", "c", ("b",)))
        assert bases(found) == {("a", "b"): basis, ("c", "b"): basis} and (joining < 0.01) == (basis == "collider")


def test_the_score_counts_clusters_and_not_their_rows(rng, monkeypatch):
    """Moulton's factor is 1 + (m − 1) ρₐ ρᵦ, and here m = 20 and both correlations are ½."""
    seen, rivals = [], Dag.rivals
    monkeypatch.setattr(Dag, "rivals", lambda dag, *given: seen.append(given[1]) or rivals(dag, *given))
    school = np.repeat(np.arange(100), 20)
    a, b = rng.normal(size=(2, 2000)) + rng.normal(size=(2, 100))[:, school]
    hybrid({"a": a, "b": a + b, "school": school}, cluster="school")
    assert seen == [pytest.approx(1 + 19 / 4, rel=0.25)]


def test_the_noise_of_a_shape_is_tested_by_cluster(rng):
    school = np.repeat(np.arange(20), 20)
    a, b, noise = rng.normal(size=(3, 400)) + 2 * rng.normal(size=(3, 20))[:, school]
    table = Table(("a", "b"), np.array([a, b]), (False, False), clusters=school)
    engine = Engine(table, Options())
    sample = Sample(table, engine.times, Nodes(table.names, ((0,), (1,)), 2, 0), engine.on, 0)
    assert sample.noise_pvalue(noise, 1, 0) == kcipt(noise, a, cluster=school).pvalue > 0.01


@quiet
def test_an_exact_sum_makes_no_arrow_between_its_terms(fork):
    assert frozenset("ab") not in skeleton(hybrid(fork.assign(total=fork.a + fork.b)))


@quiet
def test_an_exact_function_is_not_tested_given_every_subset_of_its_neighbours(rng):
    a, b, *noises = rng.normal(size=(11, 400))
    found = hybrid({"a": a, "b": b, "total": a + b, **{f"e{k}": a + b + 2 * each for k, each in enumerate(noises)}})
    assert {frozenset(("a", "total")), frozenset(("b", "total"))} <= skeleton(found) and len(found.tests) < 1000


def test_colliders_at_both_ends_leave_the_edge_open_and_point_to_fci(rng, tmp_path):
    hidden, a, b, c, d = rng.normal(size=(5, 1000))
    with pytest.warns(KCIPTWarning, match="algorithm='hybrid-fci'"):
        found = hybrid({"a": a, "b": a + hidden + b / 2, "c": d + hidden + c / 2, "d": d})
    assert ("b", "---", "c") in edges(found) and found.graph.edges["b", "c"]["direction_probability"] == 0.5
    found.save(tmp_path / "graph.json")
    for result in (found, load(tmp_path / "graph.json")):
        doubted = result.evidence.query("doubt == 'hidden cause'")
        assert doubted[["source", "target"]].to_numpy().tolist() == [["b", "c"]]
        assert "no leaning; in doubt: hidden cause" in str(result)
    assert ":" in {line.get_linestyle() for line in found.plot().lines}
    pyplot.close("all")


@quiet
def test_names_order_and_workers_change_nothing(rng):
    table, _ = worlds.draw("mixed", 1, 300, 6)
    table = table.mask(rng.random(table.shape) < 0.03)
    found, names = hybrid(table), dict(zip(table, "zyxwvu", strict=True))
    with real_workers():
        renamed = hybrid(table[rng.permutation(list(table))].rename(columns=names), n_jobs=2)
    assert {(names[a], names[b]): data for (a, b), data in found.graph.edges.items()} == dict(renamed.graph.edges)


def test_text_groups_and_blank_columns(fork, rng):
    kinds = np.array(["red", "green", "blue"])[np.digitize(fork.b, [-0.5, 0.5])]
    assert edges(hybrid(fork.assign(b=kinds))) == FORK
    grouped = hybrid(fork.assign(e=rng.normal(size=400)), groups={"d": ["d", "e"]})
    assert edges(grouped) == FORK
    with pytest.warns(KCIPTWarning, match="'k'"):
        assert edges(hybrid(fork.assign(k=1.0))) == FORK


def test_knowledge_comes_first(bent, chain):
    assert bases(hybrid(bent, required=[("b", "a")]))["b", "a"] == "knowledge"
    assert bases(hybrid(chain, tiers=[["c"], ["a", "b"]])) == {("c", "b"): "knowledge", ("b", "a"): "rule"}


def test_tiers_bind_the_paths_of_the_score(bent):
    """The shapes say a → b → c, but c comes first."""
    found = hybrid(bent, tiers=[["c"], ["a"]])
    assert not nx.has_path(nx.DiGraph(split(found.edges)[0] | {("a", "a"), ("c", "c")}), "a", "c")
    assert not any("disagree" in note for note in found.notes)
    forced = hybrid(bent, tiers=[["c"], ["a"]], required=[("a", "b")]).evidence.set_index(["source", "target"])
    assert forced.loc["c", "b"][["kind", "direction_probability"]].tolist() == ["-->", 1]


def test_no_test_holds_a_later_tier_fixed(fork):
    tests = hybrid(fork, tiers=[["a", "b"], ["c"], ["d"]]).tests
    assert all(max(given, default="a") <= max(x, y, "b") for x, y, given in tests[["x", "y", "given"]].to_numpy())


def test_cache_bootstrap_alpha_and_progress(bent, tmp_path, monkeypatch, capsys):
    options = {"cache_path": tmp_path / "saved", "bootstrap": 3}
    found = hybrid(bent, progress=True, **options)
    assert found.edges.frequency.tolist() == [1, 1] and "directions" in capsys.readouterr().err
    assert edges(found.with_alpha(0.001)) == edges(found)
    monkeypatch.setattr(dispatch, "run", lambda *_: pytest.fail("not saved"))
    assert hybrid(bent, **options).evidence.equals(found.evidence)


def test_same_time_links_get_their_direction(rng):
    x, y, noise = np.c_[autoregressive(rng, 600, [0.6]), rng.normal(size=(600, 2))].T
    found = hybrid({"x": x, "y": y, "w": y**2 + 0.7 * noise}, max_lag=1, alpha=0.01)
    assert bases(found) == {("x", "x"): "time", ("y", "w"): "shape"}


def test_a_link_that_was_allowed_for_a_reversal_does_not_return_to_the_dag(rng):
    p, a, b = rng.normal(size=(3, 500))
    columns = [p, p + a, 2 * p + a + b]
    dag = Dag(FlexibleScore({j: Terms([Column(x)], rng) for j, x in enumerate(columns)}), [(0, 1)], int.__lt__, rng)
    dag.fit([(0, 1), (1, 2), (0, 2)])
    dag.drop([(0, 2)])
    dag._may_cause = int.__ne__  # so that the arc 1 → 2 can be reversed
    dag.rivals({0, 1, 2})
    assert dag.arcs() == {(0, 1), (1, 2)}
