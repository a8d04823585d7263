"""The hybrid's probabilities of direction, the traits behind them, and the arrows that they draw."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks import worlds
from benchmarks.directions import split
from benchmarks.problems import autoregressive
from kcipt_ci import discover, load
from kcipt_ci.graph.marks import MarkedGraph, directed
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.search.orient import evidence, likely, weigh
from kcipt_ci.search.score.traits import Marginal, Traits
from tests.helpers import edges

pytestmark = pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")


def hybrid(table, **options):
    return discover(table, algorithm="hybrid", **options)


def chances(found):
    return {(row.source, row.target): row.direction_probability for row in found.evidence.itertuples()}


@pytest.fixture
def survey(rng):
    """Equally wide normal laws, so that the score fits sex → height and its reverse alike."""
    sex = rng.integers(2, size=600)
    return pd.DataFrame({"sex": sex, "height": (165 + 6 * sex + 7 * rng.normal(size=600)).round(1)})


@pytest.mark.parametrize("change", [lambda t: t, lambda t: t.assign(b=np.exp(t.b)), lambda t: t.round(1)])
def test_a_gaussian_chain_stays_open(chain, change):
    found = hybrid(change(chain))
    assert set(found.edges.kind) == {"---"} and found.directions.without_looks.between(0.4, 0.6).all()


def test_knowledge_is_certain_and_data_never_are(fork):
    found = chances(hybrid(fork, required=[("a", "c")]))
    assert found.pop(("a", "c")) == 1 and all(0.9 < chance < 1 for chance in found.values()) and len(found) == 2


def test_looks_make_an_edge_lean_and_never_draw_it(survey):
    found = hybrid(survey)
    (row,) = found.directions.itertuples()
    assert edges(found) == {("sex", "---", "height")} and "leans sex to height" in str(found)
    assert row.without_looks < 0.6 < row.with_looks
    assert row.with_looks == pytest.approx(found.evidence.direction_probability.item(), abs=1e-15)
    assert "pass it as tiers=" in str(found) and "tiers=" not in str(hybrid(survey, tiers=[["sex"], ["height"]]))


def test_without_the_looks_there_are_the_same_arrows_and_more(monkeypatch):
    tables = [worlds.messy(seed, 400, 6)[0] for seed in range(6)]
    with_looks = [split(hybrid(table).edges)[0] for table in tables]
    monkeypatch.setattr(weigh, "WEIGHTS", weigh.WEIGHTS | dict.fromkeys(Traits._fields, 0.0))
    without = [split(hybrid(table).edges)[0] for table in tables]
    assert all(map(set.issubset, with_looks, without)) and any(with_looks) and with_looks != without


@pytest.mark.parametrize("algorithm", ["hybrid", "hybrid-fci"])
def test_rounding_that_loses_nothing_changes_nothing(rng, algorithm):
    """No edge here is borderline, since a new seed could change such an edge too."""
    dose, age, u, v = rng.normal(size=(4, 800))
    pair, level = pd.DataFrame({"dose": dose, "cured": 0.7 * dose + u > 0}), dose**2 + age + u / 2
    for table in (pair, pd.DataFrame({"dose": dose, "age": age, "level": level, "pulse": level + v})):
        exact, rounded = (discover(each, algorithm=algorithm) for each in (table, table.round(2)))
        assert split(exact.edges)[0] == split(rounded.edges)[0]
        assert exact.evidence.direction_probability.sort_values().tolist() == pytest.approx(
            rounded.evidence.direction_probability.sort_values().tolist(), abs=0.06
        )


def test_a_rival_may_have_other_edges():
    """Given y, dose and middle are nearly independent. A DAG that lacks their edge must reverse dose → y."""
    for seed in (2, 3, 4):
        a, b, c, d, e = np.random.default_rng(seed).normal(size=(5, 1200))
        dose = 1.0 * (a + b + 2 * c > 0)
        found = hybrid({"a": a, "b": b, "dose": dose, "middle": 0.8 * dose + d, "y": 1.3 * dose + d + a + b + e})
        (margin,) = found.directions.query("source + target in ('dosey', 'ydose')").margin
        assert abs(margin) < 15 and chances(found).get(("y", "dose"), 0) < 0.9


def test_the_evidence_is_shown_for_the_way_that_an_edge_is_written_and_is_saved(fork, tmp_path):
    found = hybrid(fork, required=[("a", "c")])
    shown = found.directions.set_index(["source", "target"])
    assert shown.confirmed_by.to_dict() == {("b", "c"): "collider", ("c", "d"): "rule"}
    assert (shown.margin > 4).all() and (shown.vote > 0).all() and shown.trust.between(0.5, 1).all()
    assert shown.with_looks.to_dict() == {arc: chance for arc, chance in chances(found).items() if chance < 1}
    found.save(tmp_path / "found.json")
    assert load(tmp_path / "found.json").directions.equals(found.directions)
    assert discover(fork, algorithm="pc").directions.empty


def test_trust_falls_where_the_dag_leaves_dependences_unexplained():
    assert weigh.trust(3, 3, 0, 2) == pytest.approx(np.tanh(3 * (3 / 4) ** 2))
    assert weigh.trust(3, 3, 1, 2) == pytest.approx(np.tanh(3 * (3 / 4) ** 2 * np.exp(-10 / 12)))
    assert weigh.trust(0, 3, 0, 2) == 0


def test_trust_falls_where_the_noise_of_a_series_depends_on_its_parents(rng, monkeypatch):
    """The second y has a noise whose skew follows x, which no model of the score fits."""
    x, noise = autoregressive(rng, 800, [0.7])[:, 0], rng.exponential(size=800) - 1
    assert discover({"x": x, "y": x + noise}, max_lag=1, alpha=0.001).directions.trust.item() == 0.15
    monkeypatch.setattr(weigh, "MOST_TRUST_IN_SERIES", 1)
    found = (discover({"x": x, "y": x + each}, max_lag=1, alpha=0.001) for each in (noise, noise * np.sign(x)))
    fits, misfits = (each.directions.trust.item() for each in found)
    assert 0 < misfits < 0.7 * fits


def test_an_edge_whose_reverse_would_close_a_cycle_is_drawn_if_the_path_is_likely():
    for chance, kind in ((0.9, "-->"), (0.7, "---")):
        graph = MarkedGraph(Nodes(("a", "b", "c"), ((0,), (1,), (2,)), 3, 0), [(0, 1), (1, 2), (0, 2)], False)
        graph.settle([directed(0, 1), directed(1, 2)], "collider")
        graph.chances = {(0, 1): chance, (1, 2): chance, (0, 2): 0.5}
        likely._close(graph)
        assert (graph.kind(0, 2), graph.chance(0, 2)) == (kind, pytest.approx(0.81 if kind == "-->" else 0.5))


def test_a_variable_that_depends_on_more_others_looks_like_an_effect(rng):
    a, b, c = rng.normal(size=(3, 1000))
    shown = hybrid({"hub": a, "b": a + b, "c": a + c, "d": a + rng.normal(size=1000)}).directions
    towards_hub = np.where(shown.target == "hub", 1, -1) * (shown.with_looks - shown.without_looks)
    assert len(shown) == 3 and (towards_hub > 0.01).all()


def test_names_and_the_order_of_the_rows_play_no_part():
    table = worlds.messy(0, 400, 6)[0]
    names = dict(zip(table, "zyxwvu", strict=True))
    found = {(names[a], names[b]): chance for (a, b), chance in chances(hybrid(table)).items()}
    assert len(found) > 3 and chances(hybrid(table.rename(columns=names).sample(frac=1, random_state=0))) == found


def test_units_and_signs_play_no_part_in_the_traits(rng):
    for values in (rng.integers(11, size=300), rng.integers(3, size=300), rng.lognormal(size=300).round(1)):
        first, second = (Marginal(each, False) for each in (values + 0.0, 7 - 2.54 * values))
        assert (first.values, first.unevenness) == pytest.approx((second.values, second.unevenness))


@pytest.mark.simulation
def test_likely_directions_are_nearly_as_often_right_as_stated():
    drawn = [worlds.messy(seed, 400, 8) for seed in range(20)]
    found = pd.concat(
        hybrid(table).evidence.assign(
            known=lambda e, truth=truth: [
                ((a, b) in truth) - ((b, a) in truth) for a, b in zip(e.source, e.target, strict=True)
            ]
        )
        for table, truth in drawn
    )
    assert (found.direction_probability[found.kind == "-->"] >= weigh.ARROW_FROM).all()
    assert ((found.kind == "-->") == (found.basis != "")).all() and "score" in set(found.basis)
    known = found[(found.known != 0) & (found.direction_probability > 0.5)]
    # These tables have hidden causes, selected rows and errors, and their looks say nothing.
    assert len(known) > 40 and abs(known.direction_probability.mean() - (known.known > 0).mean()) < 0.1


def test_unevenness_has_known_values(rng):
    assert Marginal(np.arange(90) % 3, True).unevenness == pytest.approx(0)
    assert Marginal(np.array([0, 0, 0, 1]), False).unevenness == pytest.approx(1 - 0.811278)
    flat, bell, tail = (Marginal(law(size=5000), False).unevenness for law in (rng.uniform, rng.normal, rng.lognormal))
    assert flat < 0.02 < bell < 0.4 < tail


def test_depths_match_brute_force(rng):
    dags = [nx.DiGraph(np.triu(rng.random((7, 7)) < 0.4, 1)[np.ix_(*[rng.permutation(7)] * 2)]) for _ in range(10)]
    ratios = {v: [(3 + len(nx.ancestors(g, v))) / (3 + len(nx.descendants(g, v))) for g in dags] for v in range(7)}
    assert evidence.depths(dags, range(7)) == pytest.approx({v: np.log(each).mean() for v, each in ratios.items()})
