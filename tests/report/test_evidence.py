"""Strength, sign, q-values, `fdr=` and `target=`."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

from benchmarks.adjustment import target_faults
from benchmarks.problems import random_dag
from kcipt_ci import KCIPTWarning, discover
from kcipt_ci.api.discovery import record_of
from tests.helpers import FORK, edges, measure


@pytest.mark.parametrize("n", [500, 5000])
@pytest.mark.parametrize("rho", [0.3, -0.6, 0.9, -0.99])
def test_a_linear_link_gives_its_partial_correlation(rho, n, rng):
    z, u, e = rng.normal(size=(3, n))
    v = rho * u + (1 - rho**2) ** 0.5 * e
    strength, sign = measure(np.sin(z) + u, z**2 + v, z)
    assert strength == pytest.approx(abs(np.corrcoef(u, v)[0, 1]), abs=0.04) and sign == np.sign(rho)


def test_only_a_monotone_link_has_a_sign(rng):
    x, z, e = rng.normal(size=(3, 1000))
    links = [(x**3 + e, 1), (e - np.exp(x), -1), (x**2 + e, 0), (np.sin(2 * x) + e, 0), (x * z + e, 0), (x * e, 0)]
    for y, sign in links:
        found = measure(x, y, z)
        assert found.sign == sign and found.strength > 0.4
        assert measure(y, -1e6 * x, z) == pytest.approx((found.strength, -sign), abs=0.01)
    assert measure(x + z, e + z, z).strength < 0.08
    assert np.isnan(
        [measure(x, e, x).strength, measure(x, 0 * x).strength, measure(np.where(x > 3, x, np.nan), e).strength]
    ).all()


def test_the_sign_is_that_of_the_direct_effect(rng):
    a, b, c = rng.normal(size=(3, 500))
    table = pd.DataFrame({"a": a, "b": 2 * a + b, "c": 2 * (2 * a + b) - 2 * a + c})
    evidence = discover(table, tiers=["a", "b", "c"]).evidence
    assert table.a.corr(table.c) > 0.5 and evidence.sign.tolist() == [1, -1, 1]
    assert evidence.strength.tolist() == pytest.approx([(4 / 5) ** 0.5, (4 / 9) ** 0.5, (4 / 5) ** 0.5], abs=0.05)


def test_categories_groups_gaps_and_lags(fork, rng):
    treated, noise = np.arange(400) % 2 == 0, rng.normal(size=400)
    for column, sign in [(treated, -1), (~treated, 1), (np.where(treated, "yes", "no"), -1)]:
        order = rng.permutation(400)
        row = discover({"t": column[order], "y": (noise - 2 * treated)[order]}).evidence.iloc[0]
        # With s ~ N(1, 1), y explains E tanh²(s) = 0.55 of t's variance.
        assert row.sign == sign and row.strength == pytest.approx(0.55**0.5, abs=0.05)
    assert discover(fork, groups={"in": ["a", "b"]}).evidence.sign.tolist() == [1, 0]
    assert discover(fork.assign(d=fork.d[:300])).evidence.n_samples.tolist()[-1] == 300
    series = discover({"x": noise[1:], "y": rng.normal(size=399) - noise[:-1]}, max_lag=1, fdr=0.05, target="y")
    assert series.evidence[["source", "lag", "sign"]].to_numpy().tolist() == [["x", 1, -1]]


@pytest.mark.parametrize(
    ("code", "level", "sign"),
    [
        (lambda yes: np.where(yes, "Yes", "No"), "Yes", 1),
        (lambda yes: np.where(yes, "ill", "Well"), "Well", -1),
        (lambda yes: pd.Categorical(np.where(yes, "a", "b"), ["b", "a"]), "a", 1),
        (lambda yes: yes, "True", 1),
    ],
)
def test_a_category_of_two_levels_has_a_sign_and_says_for_which_level(rng, code, level, sign):
    age = rng.uniform(size=800)
    table = pd.DataFrame({"age": age, "ill": code(rng.random(800) < 0.04 + 0.42 * age)})
    for rows in (table, table.sort_values("ill").iloc[[0]].pipe(lambda first: pd.concat([first, table])), table[::-1]):
        found = discover(rows.reset_index(drop=True), algorithm="pc")
        assert found.evidence[["sign", "source_level", "target_level"]].to_numpy().tolist() == [[sign, "", level]]
    assert f"({'+' if sign > 0 else '-'} for ill = {level})" in str(found)
    found.edges[["source", "target"]] = [["ill", "age"]]
    assert found.evidence[["source_level", "target_level"]].to_numpy().tolist() == [[level, ""]]


def test_two_levels_have_a_sign_in_a_series_and_three_have_none(rng):
    rain, noise = rng.random(401) < 0.4, rng.normal(size=400)
    table = pd.DataFrame({"rain": np.where(rain[1:], "wet", "dry"), "sales": noise - rain[:-1]})
    row = discover(table, max_lag=1, alpha=0.001).evidence.squeeze()
    assert (row.source, row.lag, row.sign, row.source_level) == ("rain", 1, -1, "wet")
    three = np.array(["a", "b", "c"])[np.digitize(noise, [-0.5, 0.5])]
    row = discover({"three": three, "two": rain[1:] | (noise > 0.5)}).evidence.squeeze()
    assert (row.sign, row.source_level, row.target_level) == (0, "", "")


def test_adjacency_and_direction_frequencies_differ(rng):
    a, b, c = rng.normal(size=(3, 200))
    found = discover({"a": a, "b": b, "c": a + 0.35 * b + c}, bootstrap=20, alpha=0.01)
    row = found.evidence.iloc[0]
    drawn = found.frequencies.query("source == 'a' and target == 'c' and kind == @row.kind").frequency.item()
    assert row.frequency == 1 and row.direction_frequency == drawn < 1 and f"as drawn in {drawn:.0%}" in str(found)


def test_an_old_result_prints_without_the_new_columns(fork):
    found = discover(fork)
    old = copy(found)
    old.evidence = found.evidence.assign(strength=np.nan, sign=np.nan, qvalue=np.nan)
    assert "strength" in str(found) and "nan" not in str(old) and set(record_of(found).evidence) == set(found.evidence)


def test_chance_edges_are_noted_and_fdr_removes_them(fork, rng):
    table = fork.join(pd.DataFrame(rng.normal(size=(400, 20))).add_prefix("noise"))
    with pytest.warns(KCIPTWarning) as caught:
        plain = discover(table, algorithm="pc")
    assert any(f"of the {len(plain.edges)} edges, since 276 pairs" in str(each.message) for each in caught)
    padded = np.r_[plain.evidence.pvalue, np.ones(276 - len(plain.edges))]
    assert plain.evidence.qvalue.tolist() == pytest.approx(false_discovery_control(padded)[: len(plain.edges)])
    found = discover(table, fdr=0.05, algorithm="pc")
    assert edges(found) == FORK and found.alpha < 0.001 and (found.separations.pvalue > found.alpha).all()


@pytest.mark.parametrize("informed", [0, 1])
def test_a_target_gets_the_whole_search_s_marks(informed):
    assert [target_faults(informed, seed)[1] for seed in range(8)] == [0] * 8


@pytest.mark.parametrize("algorithm", ["pc", "hybrid", "hybrid-fci", "fci", "cdnod"])
def test_a_target_under_each_algorithm(fork, algorithm):
    whole, found = (discover(fork, algorithm=algorithm, fdr=0.05, target=target) for target in (None, "d"))
    assert found.evidence.drop(columns="qvalue").equals(
        whole.evidence.drop(columns="qvalue")[2:].reset_index(drop=True)
    )
    assert found.compare(whole).shd == 0 and len(found.scores) == len(found.graph) - 1


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_a_target_needs_few_tests():
    data, truth = random_dag(7, 200, 100, 1.0)
    found = discover(data, target=int(truth.sum(0).argmax()), alpha=0.01, algorithm="pc")
    assert len(found.edges) >= 2 and len(found.tests) < 0.15 * 4950


@pytest.mark.parametrize("options", [{"fdr": 5}, {"fdr": True}, {"fdr": "0.05"}, {"target": "z"}])
def test_bad_arguments(chain, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        discover(chain, **options)
