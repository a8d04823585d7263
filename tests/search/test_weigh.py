"""The hybrid's probabilities of direction, the traits behind them, and the arrows that they draw."""

from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks import worlds
from kcipt_ci import discover
from kcipt_ci.search.orient import weigh
from kcipt_ci.search.score.traits import Marginal, Traits, rounding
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


@pytest.mark.parametrize("scale", [np.asarray, np.exp])
def test_where_nothing_tells_it_is_one_half(chain, scale):
    assert list(chances(hybrid(chain.assign(b=scale(chain.b)))).values()) == [0.5, 0.5]


def test_a_rounded_gaussian_chain_stays_open(chain):
    assert max(chances(hybrid(chain.round(1))).values()) < 0.6


def test_knowledge_is_certain_and_data_never_are(fork):
    found = chances(hybrid(fork, required=[("a", "c")]))
    assert found.pop(("a", "c")) == 1 and all(0.9 < chance < 1 for chance in found.values()) and len(found) == 2


def test_the_pattern_of_a_measured_table_directs_what_the_score_cannot(survey):
    found = hybrid(survey)
    assert edges(found) == {("sex", "-->", "height")} and found.evidence.basis.item() == "pattern"
    assert "by pattern ***" in str(found) and "*** Rests on how causes" in str(found)


def test_a_table_without_ties_is_judged_by_the_score_alone(rng):
    dose, noise = rng.normal(size=(2, 600))
    assert list(chances(hybrid({"dose": dose, "cured": dose + 2 * noise > 0})).values()) == [0.5]


def test_missing_cells_that_the_score_fills_are_no_ties(chain, rng):
    assert set(chances(hybrid(chain.mask(rng.random(chain.shape) < 0.15))).values()) == {0.5}


def test_names_and_the_order_of_the_rows_play_no_part():
    table = worlds.messy(0, 400, 6)[0]
    names = dict(zip(table, "zyxwvu", strict=True))
    found = {(names[a], names[b]): chance for (a, b), chance in chances(hybrid(table)).items()}
    assert len(found) > 3 and chances(hybrid(table.rename(columns=names).sample(frac=1, random_state=0))) == found


def test_units_and_signs_play_no_part_in_the_traits(rng):
    for values in (rng.integers(11, size=300), rng.integers(3, size=300), rng.lognormal(size=300).round(1)):
        first, second = (Marginal(each, False) for each in (values + 0.0, 7 - 2.54 * values))
        assert (first.repeats, first.unevenness) == pytest.approx((second.repeats, second.unevenness))


@pytest.mark.simulation
def test_arrows_are_the_likely_directions_and_are_nearly_as_often_right_as_stated():
    drawn = [worlds.messy(seed, 400, 8) for seed in range(20)]
    found = pd.concat(
        hybrid(table).evidence.assign(
            known=lambda e, truth=truth: [
                ((a, b) in truth) - ((b, a) in truth) for a, b in zip(e.source, e.target, strict=True)
            ]
        )
        for table, truth in drawn
    )
    assert ((found.kind == "-->") == (found.direction_probability >= weigh.ARROW_FROM)).all()
    assert ((found.kind == "-->") == (found.basis != "")).all() and "score" in set(found.basis)
    known = found[(found.known != 0) & (found.direction_probability > 0.5)]
    # These tables have hidden causes, selected rows and errors. Over 70 of them, 0.74 is stated and 0.61 are right.
    assert len(known) > 40 and -0.1 <= known.direction_probability.mean() - (known.known > 0).mean() < 0.15


def test_repeats_are_those_of_a_random_subsample(rng):
    values = rng.normal(size=20_000).round(2)
    shares = [1 - len(set(rng.choice(values, 500, replace=False))) / 500 for _ in range(200)]
    assert Marginal(values, False).repeats == pytest.approx(np.mean(shares), abs=0.01)
    assert Marginal(np.array([1, 1, 2, 3, np.nan]), False).repeats == 0.25


def test_unevenness_has_known_values(rng):
    assert Marginal(np.arange(90) % 3, True).unevenness == pytest.approx(0)
    assert Marginal(np.array([0, 0, 0, 1]), False).unevenness == pytest.approx(1 - 0.811278)
    flat, bell, tail = (Marginal(law(size=5000), False).unevenness for law in (rng.uniform, rng.normal, rng.lognormal))
    assert flat < 0.02 < bell < 0.4 < tail


def test_only_fine_columns_show_rounding(rng):
    exact, binary = Marginal(rng.normal(size=500), False), Marginal(np.arange(500) % 2, False)
    coarse = Marginal(rng.normal(size=500).round(1), False)
    assert [rounding({0: [first], 1: [binary]}) for first in (exact, coarse, binary)] == [0, 1, 1]


def test_depths_match_brute_force(rng):
    for _ in range(20):
        dag = nx.DiGraph(np.triu(rng.random((6, 6)) < 0.5, 1))
        dag.add_edges_from((root, node) for node in range(6) for root in (10 + node, 20 + node))  # compels every arc
        strengths = {arc: rng.random() for arc in dag.edges}
        reach = {
            (a, b): max(
                (np.prod([strengths[arc] for arc in path]) for path in nx.all_simple_edge_paths(dag, a, b)), default=0
            )
            for a, b in permutations(dag, 2)
        }
        totals = {v: [3 + sum(r for ends, r in reach.items() if ends[side] == v) for side in (1, 0)] for v in dag}
        findings = weigh.Findings(dag, strengths, (), (), dict.fromkeys(dag, Traits(0, 0, 0, 0)), 1.0)
        assert weigh._depths(findings) == pytest.approx({v: np.log(up / down) for v, (up, down) in totals.items()})


def test_an_arc_whose_shape_fails_never_becomes_an_arrow_by_its_margin():
    assert weigh._UNCONFIRMED_SHARE * weigh.WEIGHTS["support"] < np.log(weigh.ARROW_FROM / (1 - weigh.ARROW_FROM))
