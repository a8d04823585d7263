"""The hybrid's score and its search over orders, against direct computation."""

from collections import Counter
from itertools import combinations, islice, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, xlogy
from scipy.stats import entropy, kstest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from benchmarks import brute_force
from kcipt_ci.graph import equivalence
from kcipt_ci.graph.marks import CIRCLE
from kcipt_ci.regression import imputation
from kcipt_ci.regression.columns import Column
from kcipt_ci.search.orient.shape import shape_pvalue
from kcipt_ci.search.score import pool
from kcipt_ci.search.score.design import LEAST_VARIANCE
from kcipt_ci.search.score.linear import LinearScore
from kcipt_ci.search.score.local import FlexibleScore
from kcipt_ci.search.score.orders import OrderSearch
from kcipt_ci.search.score.parents import Parents, ScreenedParents
from kcipt_ci.search.score.pool import Pool
from kcipt_ci.search.score.terms import Terms, negentropy


def terms(*columns):
    return {j: Terms([Column(column)], np.random.default_rng(0)) for j, column in enumerate(columns)}


def test_on_linear_gaussian_data_the_score_is_bic(rng):
    a, b, c = rng.normal(size=(3, 1000))
    found = terms(a, a + b, 2 * a - b + c)
    bic = -500 * np.log(1 - np.corrcoef(a, a + b)[0, 1] ** 2) - np.log(1000)
    for score in (FlexibleScore(found), FlexibleScore(found).rough, LinearScore(found, 0)):
        assert score(1, [0]) == pytest.approx(bic) == score(0, [1])
        totals = [sum(score(node, order[:i]) for i, node in enumerate(order)) for order in permutations(range(3))]
        assert np.ptp(totals) < 1e-3


@pytest.mark.parametrize(
    ("law", "nats"), [("normal", 0), ("exponential", 0.419), ("gumbel", 0.091), ("uniform", 0.176)]
)
@pytest.mark.parametrize("n", [2000, 20_000])
def test_negentropy_is_the_known_one(rng, law, nats, n):
    assert negentropy(getattr(rng, law)(size=(20, n))).mean() / n == pytest.approx(nats, rel=0.12, abs=2e-4)


def test_a_design_has_the_lines_curves_and_products_of_its_parents(rng):
    a, b, c, noise = rng.normal(size=(4, 1000))
    *parents, child = terms(a, b, c > 0, np.sin(2 * a) + a * b + noise).values()
    factors = [parent.factors for parent in parents]
    products = [f[i] * g[j] for f, g in combinations(factors, 2) for i, j in np.ndindex(len(f), len(g)) if i + j < 4]
    products.append(np.prod([each[0] for each in factors], 0))
    columns = np.vstack([np.ones(1000), *(x for each in parents for x in (each.scales[1], *each.curves)), *products]).T
    left = child.responses.T - columns @ np.linalg.lstsq(columns, child.responses.T, rcond=None)[0]
    covariance = Pool(1000).design(child, parents).covariance
    assert covariance == pytest.approx(left.T @ left / (1000 - columns.shape[1]), abs=1e-5)


def test_a_score_does_not_depend_on_what_the_pool_has_kept(rng, monkeypatch):
    found = terms(*rng.exponential(size=(5, 400)).cumsum(0), rng.integers(4, size=400))
    families = [(child, parents) for child in range(6) for parents in combinations({*range(6)} - {child}, 3)]
    roomy = FlexibleScore(found)
    monkeypatch.setattr(pool, "_MOST_TERMS", 10)
    tight = FlexibleScore(found)
    assert [tight(*family) for family in families] == [roomy(*family) for family in families[::-1]][::-1]


def test_a_child_with_ordered_levels_gets_the_adjacent_category_logit(rng):
    x = rng.normal(size=1000)
    y = (np.arange(4)[:, None] * x + rng.gumbel(size=(4, 1000))).argmax(0)

    def loss(at):
        return -log_softmax(at[:4, None] + at[4] * np.arange(4)[:, None] * x, 0)[y, np.arange(1000)].sum()

    gain = 1000 * entropy(np.bincount(y)) - minimize(loss, np.zeros(5)).fun
    assert FlexibleScore(terms(x, y))(1, [0]) == pytest.approx(gain - np.log(1000), abs=0.3)


def test_the_screen_of_parents_learns_of_one_that_acts_on_the_spread(rng):
    a, b, noise = rng.normal(size=(3, 1000))
    score = FlexibleScore(terms(a, b, a + np.exp(b / 2) * noise))
    parents = ScreenedParents(score, score.rough)
    assert parents.best(2, 0b11, 0)[1] == 0b01 and parents.check(2, 0b01, 0b11)
    assert parents.best(2, 0b11, 0) == Parents(score).best(2, 0b11, 0) == (score(2, [0, 1]), 0b11)
    assert not parents.check(2, 0b11, 0b11)


def test_rounding_is_no_shape(rng):
    a, b = rng.normal(size=(2, 2000))
    score = FlexibleScore(terms(a.round(1), (4 * (a + b)).round()))
    assert abs(score(1, [0]) - score(0, [1])) < 3


def test_a_binary_child_gets_logistic_regression(rng):
    x = rng.normal(size=(2, 1000))
    y = (2 * x[0] - x[1] + rng.logistic(size=1000) > 0.5).astype(float)
    fitted = LogisticRegression(C=1e9).fit(x.T, y).predict_proba(x.T)
    gain = 1000 * (log_loss(y, np.full(1000, y.mean())) - log_loss(y, fitted))
    assert FlexibleScore(terms(*x, y))(2, [0, 1]) == pytest.approx(gain - 2 * np.log(1000), abs=0.3)


def test_the_learned_scale_undoes_a_warp(rng):
    x, noise = rng.normal(size=(2, 2000))
    fit = FlexibleScore(terms(x, np.exp(np.sign(x) + np.tanh(2 * x) + 0.4 * noise))).fit(1, [0])
    assert np.corrcoef(fit.noise[0], noise)[0, 1] ** 2 > 0.8


@pytest.mark.parametrize("seed", range(10))
def test_the_search_finds_the_best_order_and_the_best_rival(seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.normal(size=(6, 6)) * (rng.random((6, 6)) < 0.5), 1)
    score = LinearScore(terms(*np.linalg.solve(np.eye(6) - weights.T, rng.normal(size=(6, 200)))), 1)
    local = {(c, s): score(c, s) for c in range(6) for k in range(6) for s in combinations({*range(6)} - {c}, k)}

    def best(arc=(None, None)):
        def family(child, before):
            options = [(s, v) for (c, s), v in local.items() if c == child and set(s) <= before]
            return max((v for s, v in options if child != arc[1] or arc[0] in s), default=-np.inf)

        totals = {frozenset(): 0}
        for nodes in (frozenset(s) for k in range(1, 7) for s in combinations(range(6), k)):
            totals[nodes] = max(totals[nodes - {last}] + family(last, nodes - {last}) for last in nodes)
        return totals[nodes]

    search = OrderSearch(Parents(score), dict.fromkeys(range(6), 0), rng)
    search.allow(permutations(range(6), 2))
    order = search.improve(search.start(rng.permutation(6).tolist()), range(6), 5)
    assert order.score == pytest.approx(best())
    arc = min(search.arcs(order))[::-1]
    assert max(search.best_with(order, arc, []).score for _ in range(10)) == pytest.approx(best(arc))


def test_reversible_edges_match_brute_force(rng):
    for _ in range(60):
        dag = nx.DiGraph(np.triu(rng.random((6, 6)) < 0.45, 1))
        lines, shared = equivalence.reversible(dag), brute_force.shared_marks(dag, list(dag), False)
        assert {end for end in shared if lines.has_edge(*end)} == {end for end in shared if shared[end] is CIRCLE}
        for a, b in lines.edges:
            place = equivalence.order_with(dag, lines, b, a).index
            other = nx.DiGraph(sorted(arc, key=place) for arc in dag.edges)
            assert other.has_edge(b, a) and brute_force.shared_marks(other, list(other), False) == shared


@pytest.mark.simulation
def test_the_shape_test_ignores_a_fitted_line_and_sees_a_change_of_skew(rng):
    def pvalue():
        x, noise = rng.exponential(size=(2, 500))
        return shape_pvalue(noise - np.polyval(np.polyfit(x, noise, 1), x), x)

    assert kstest([pvalue() for _ in range(200)], "uniform").pvalue > 0.001
    x = rng.normal(size=500)
    assert shape_pvalue(np.sign(x) * (rng.exponential(size=500) - 1), x) < 1e-6


def test_filled_cells_keep_the_dependence(rng):
    x, noise = rng.normal(size=(2, 2000))
    values = np.array([x, np.where(rng.random(2000) < 0.4, np.nan, x + noise)])
    imputation.fill(values, (False, False), {0: [1], 1: [0]}, rng)
    assert np.corrcoef(values)[0, 1] == pytest.approx(0.5**0.5, abs=0.04)


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_best_order_that_keeps_some_nodes_earlier(seed):
    rng = np.random.default_rng(seed)
    score = FlexibleScore(terms(*rng.exponential(size=(4, 300)).cumsum(0)))
    free, bound = (
        OrderSearch(Parents(score), dict.fromkeys(range(4), 0), rng, earlier) for earlier in ({}, {0: 1 << 3})
    )
    for search in (free, bound):
        search.allow(arc for link in [(0, 1), (1, 2), (2, 3)] for arc in (link, link[::-1]))
    best = max(free.start(nodes).score for nodes in permutations(range(4)) if nodes.index(3) < nodes.index(0))
    found = bound.improve(bound.start(range(4)), range(4), 5)
    assert found.score == pytest.approx(best) and best < free.start(range(4)).score


def test_the_rounding_error_of_an_exact_function_earns_nothing(rng):
    """Whatever the columns and their weights, the score is that of the least variance that counts."""
    tables = [(a, b, a + weight * b) for weight in (0.5, 1, 3) for a, b in rng.normal(size=(3, 2, 800))]
    scores = [FlexibleScore(terms(*table))(2, [0, 1]) for table in tables]
    assert scores == pytest.approx([-400 * np.log(LEAST_VARIANCE) - 2 * np.log(800)] * 9, abs=0.01)


def test_the_linear_score_and_its_gains_match_least_squares(rng):
    columns = rng.normal(size=(5, 400)).cumsum(0)
    found = terms(*columns)
    score, values = LinearScore(found, 0), np.vstack([found[node].scales[0] for node in range(5)])

    def left(child, parents):
        return values[child] - np.linalg.lstsq(values[parents].T, values[child], rcond=None)[0] @ values[parents]

    assert score(3, [0, 2]) == pytest.approx(-200 * np.log(left(3, [0, 2]).var()) - 2 * np.log(400))
    expected = {m: 200 * np.corrcoef(left(3, [0, 2]), left(m, [0, 2]))[0, 1] ** 2 - np.log(400) for m in (1, 4)}
    assert score.gains(3, [0, 2]) == pytest.approx(expected, abs=1e-3)


def test_a_move_crosses_only_losses_within_the_limit(rng):
    """Node 0 is best last, but on its way there it must pass a place that loses 10 nats."""
    families = {(1, 0): 10, (2, 1): 50, (2, 0, 1): 50, (0, 1, 2): 30}

    def best(deepest_loss):
        parents = Parents(lambda child, given: families.get((child, *given), -100 * (len(given) > 0)))
        search = OrderSearch(parents, {0: 0, 1: 0, 2: 0b010}, rng, deepest_loss=deepest_loss)
        search.allow(permutations(range(3), 2))
        return search.improve(search.start(range(3)), (), 0).score

    assert (best(5), best(15)) == (60, 80)


def test_orders_are_sampled_by_their_score(rng):
    a, b, c, d = rng.normal(size=(4, 100))
    score = LinearScore(terms(a, b, c := a + b + c, c + d), 1)
    search = OrderSearch(Parents(score), dict.fromkeys(range(4), 0), rng)
    search.allow(arc for arc in permutations(range(4), 2) if set(arc) != {0, 3})
    odds = {nodes: np.exp(search.start(nodes).score / 4) for nodes in permutations(range(4))}
    seen = Counter(tuple(order.nodes()) for order in islice(search.sample(search.start(range(4)), 4), 8000))
    assert max(odds.values()) > 5 * min(odds.values())
    assert {k: seen[k] / 8000 for k in odds} == pytest.approx(
        {k: v / sum(odds.values()) for k, v in odds.items()}, abs=0.012
    )


def test_the_best_of_the_families_scored_so_far_is_chosen_without_a_fit():
    scores = {(): 0.0, (1,): 5.0, (2,): 3.0, (1, 2): 4.0, (2, 3): 9.0}
    parents = Parents(lambda _, given: scores.pop(tuple(given)))
    for mask in (0, 0b10, 0b100, 0b110, 0b1100):
        parents.score(0, mask)
    best = parents.so_far().best
    assert [best(0, 0b1110, 0), best(0, 0b1010, 0), best(0, 0b110, 0b100)] == [(9, 0b1100), (5, 0b10), (4, 0b110)]


def test_a_discrete_child_may_follow_any_table_of_its_parents(rng):
    a, b = rng.integers(5, size=(2, 3000))
    child = np.where(rng.random(3000) < 0.9, rng.integers(4, size=(5, 5))[a, b], rng.integers(4, size=3000))
    score = FlexibleScore({j: Terms([Column(x + 0.0, True)], rng) for j, x in enumerate((a, b, child))})
    counts = pd.crosstab([a, b], child).to_numpy()
    gain = xlogy(counts, counts / counts.sum(1, keepdims=True)).sum() - xlogy(counts.sum(0), counts.sum(0) / 3000).sum()
    assert score(2, [0, 1]) == pytest.approx(gain - 2 * np.log(3000) - 1.5 * (24 * 3 - 2) - 2)


def test_filled_cells_reach_beyond_those_that_were_seen(rng):
    x, noise = rng.normal(size=(2, 2000))
    values = np.array([x, np.where(x > 0.5, np.nan, y := x + noise / 2)])
    imputation.fill(values, (False, False), {1: [0]}, rng)
    assert values[1, x > 1.5].mean() == pytest.approx(y[x > 1.5].mean(), abs=0.3)


@pytest.mark.parametrize("share", [0.015, 0.1, 0.5])
def test_two_columns_with_gaps_keep_their_dependence_where_one_is_filled(rng, share):
    x, noise = rng.normal(size=(2, 20_000))
    values = np.where(gaps := rng.random((2, 20_000)) < share, np.nan, [x, x + noise / 2])
    imputation.fill(values, (False, False), {0: [1], 1: [0]}, rng)
    assert np.corrcoef(values[:, gaps.sum(0) == 1])[0, 1] == pytest.approx(1.25**-0.5, abs=0.02 + 0.15 * share)
