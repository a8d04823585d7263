"""Tables on which PC's subsets would never end: a hub, the items of one factor, and FCI's second stage."""

from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks import series_worlds, soundness
from kcipt_ci import KCIPTWarning, discover
from kcipt_ci.search import factors
from kcipt_ci.search.skeleton import budget, screened
from tests.helpers import edges, skeleton

quiet = pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")


def children(rng, cause, count):
    """Some fall as the cause rises, as reversed items do."""
    weights = rng.uniform(0.8, 1.2, count) * rng.choice([-1, 1], count)
    return pd.DataFrame(np.outer(cause, weights) + rng.normal(size=(len(cause), count))).add_prefix("q")


def names_a_factor(found):
    return any("measures of one hidden variable" in note for note in found.notes)


@pytest.mark.parametrize("algorithm", ["pc", "fci", "hybrid", "hybrid-fci"])
def test_the_items_of_one_factor_are_named_and_left_open(rng, algorithm):
    a, b, c, hidden = rng.normal(size=(4, 300))
    table = children(rng, hidden, 8).round().assign(a=a, b=b, c=a + b + c)
    with pytest.warns(KCIPTWarning) as caught:
        found = discover(table, algorithm=algorithm, alpha=0.01)
    assert any("These 8 columns look like measures of one hidden" in str(each.message) for each in caught)
    items = found.evidence[found.evidence.source.str.startswith("q") & found.evidence.target.str.startswith("q")]
    assert len(items) >= 8 and set(items.kind) <= {"---", "o-o"} and items.doubt.str.contains("one factor").all()
    assert {source for source, kind, target in edges(found) if target == "c" and kind[-1] == ">"} == {"a", "b"}


@quiet
def test_knowledge_may_direct_two_items_and_a_target_is_warned_of_too(rng):
    table = children(rng, rng.normal(size=400), 8)
    assert ("q0", "-->", "q1") in edges(discover(table, required=[("q0", "q1")], max_depth=1))
    assert names_a_factor(discover(table, target="q0", max_depth=1))


@quiet
@pytest.mark.parametrize("algorithm", ["pc", "hybrid"])
@pytest.mark.parametrize("link", [np.positive, np.abs])
def test_a_measured_hub_is_no_hidden_factor(rng, algorithm, link):
    hub = rng.normal(size=400)
    found = discover(children(rng, link(hub) / link(hub).std(), 12).assign(hub=hub), algorithm=algorithm, alpha=0.001)
    assert not names_a_factor(found) and len(found.edges) > 10 and all("hub" in link for link in skeleton(found))


@quiet
def test_five_columns_are_enough_only_on_one_rating_scale(rng):
    table = children(rng, rng.normal(size=600), 5)
    assert names_a_factor(discover(table.round().clip(-2, 2), max_depth=1))
    assert not names_a_factor(discover(table, max_depth=1))


def test_blocks_are_those_of_one_factor_each(rng):
    first, second = rng.normal(size=(2, 1000))
    chain = rng.normal(size=(1000, 10)).cumsum(1)
    table = np.hstack([children(rng, first, 9), children(rng, first / 2 + second, 12), chain])
    blocks = factors._blocks(np.corrcoef(table.T), 1000, 8)
    assert sorted(block.tolist() for block in blocks) == [list(range(9)), list(range(9, 21))]


@quiet
@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_the_likeliest_sets_are_few_and_separate_the_right_pairs(rng, monkeypatch, algorithm):
    """Only all three causes together separate two of their effects."""
    causes = rng.normal(size=(2000, 3))
    table = np.hstack([causes, causes @ rng.uniform(0.7, 1.3, (3, 4)) + 1.3 * rng.normal(size=(2000, 4))])
    whole = discover(table, algorithm=algorithm, alpha=0.001)
    for name in ("_MOST_SETS", "_FEW_SETS", "_MOST_FOR_A_PAIR", "_FEW_FOR_A_PAIR"):
        monkeypatch.setattr(budget, name, 0)
    with pytest.warns(KCIPTWarning, match="too many conditioning sets to try, so only the likeliest"):
        found = discover(table, algorithm=algorithm, alpha=0.001)
    true = {frozenset((cause, effect)) for cause in range(3) for effect in range(3, 7)}
    assert skeleton(whole) & true <= skeleton(found) <= true and len(found.tests) < 0.7 * len(whole.tests)


@quiet
def test_the_hybrid_runs_about_two_tests_a_pair(rng):
    hub = rng.normal(size=500)
    found = discover(children(rng, hub, 20).assign(hub=hub), algorithm="hybrid")
    assert skeleton(found) == {frozenset(("hub", f"q{j}")) for j in range(20)} and len(found.tests) < 2.2 * 210


@pytest.mark.parametrize("seed", range(1, 4))
def test_the_likeliest_sets_recover_a_dense_skeleton_under_a_perfect_test(monkeypatch, seed):
    """Sets that are only grown leave over ten extra edges in each of these graphs."""
    monkeypatch.setattr(budget, "_MOST_SETS", 1500)
    dag = nx.DiGraph(np.triu(np.random.default_rng([seed, 99]).random((14, 14)) < 0.3, 1))
    with mock.patch.object(screened, "prune", wraps=screened.prune) as likeliest:
        found = soundness.search(dag, list(range(14)), "pc")
    assert found.graph.links == set(dag.edges) and any(call.args[2] for call in likeliest.call_args_list)


def test_a_pair_that_was_crowded_gets_every_set_once_its_neighbourhood_is_small(monkeypatch):
    """0 and 3 are separated only by {1, 2}. That level is crowded the first time, and no likely set is tried."""
    skipped = iter([{(0, 3)}])
    monkeypatch.setattr(budget, "crowded", lambda _, counts, depth: next(skipped, set()) if depth == 2 else set())
    monkeypatch.setattr(screened, "prune", lambda *_: None)
    dag = nx.DiGraph([(0, 1), (0, 2), (1, 3), (2, 3)])
    found = soundness.search(dag, list(range(4)), "pc")
    assert found.graph.links == set(dag.edges) and not found.notes and next(skipped, None) is None


@quiet
def test_fci_on_time_series_tries_only_the_likeliest_of_many_sets():
    """Every subset would take over 9,000 tests."""
    table, truth, options = series_worlds.draw(series_worlds.WORLDS["linear"], 3, 1000)
    found = discover(table, max_lag=options["max_lag"], alpha=0.01, algorithm="fci")
    links = found.edges[["source", "kind", "target", "lag"]].itertuples(index=False)
    assert series_worlds.score(list(links), truth)[0] > 0.9
    assert len(found.tests) < 2000 and "crowded" in {note.kind for note in found.notes}
