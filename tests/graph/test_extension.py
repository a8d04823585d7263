"""`to_dag` against every way to direct the open edges."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from kcipt_ci import KCIPTWarning, discover, load
from kcipt_ci.graph.extension import extend
from tests.report.weighed import weighed

COLUMNS = ["source", "target", "kind", "direction_probability"]


def random_case(rng):
    """Return arrows and tiers that fit one order, leanings of any direction, most confident first, and even lines."""
    order = rng.permutation(6).tolist()
    pairs = list(combinations(order, 2))
    arrows, leanings, lines = groups = [], [], []
    for i in rng.choice(len(pairs), rng.integers(4, 9), replace=False):
        group = rng.choice(3, p=[0.2, 0.3, 0.5])
        groups[group].append(pairs[i][:: rng.choice([1, -1]) if group else 1])
    tiered = [node for node in order if rng.random() < 0.5]
    return arrows, leanings, lines, [tiered[:1], tiered[1:3], tiered[3:]]


def is_allowed(arcs, tiers):
    dag = nx.empty_graph(6, nx.DiGraph)
    dag.add_edges_from(arcs)
    backwards = (nx.has_path(dag, b, a) for early, late in combinations(tiers, 2) for a, b in product(early, late))
    return nx.is_directed_acyclic_graph(dag) and not any(backwards)


def new_colliders(arcs, lines):
    links, free = set(map(frozenset, arcs)), set(map(frozenset, lines))
    return sum(
        b == d and {a, c} not in links and ({a, b} in free or {c, d} in free)
        for (a, b), (c, d) in combinations(arcs, 2)
    )


def every_way(links):
    """The ways that keep the first links as they are written come first."""
    return [list(arcs) for arcs in product(*((link, link[::-1]) for link in links))]


def test_the_dag_is_the_best_that_cycles_and_tiers_allow(rng):
    overruled = unavoidable = 0
    for _ in range(300):
        arrows, leanings, lines, tiers = random_case(rng)
        rows = [(*arc, "-->", 0.3) for arc in arrows] + [(*line, "---", rng.choice([0.5, np.nan])) for line in lines]
        for (a, b), chance in zip(leanings, np.linspace(0.9, 0.55, len(leanings)), strict=True):
            rows.append((a, b, "---", chance) if rng.random() < 0.5 else (b, a, "---", 1 - chance))
        found = extend(range(6), pd.DataFrame(rows, columns=COLUMNS).sample(frac=1, random_state=0), tiers)
        for leaned in every_way(leanings):
            if dags := [arcs for rest in every_way(lines) if is_allowed(arcs := arrows + leaned + rest, tiers)]:
                break
        assert sorted(found.dag.edges) in map(sorted, dags) and not found.against_tiers
        fewest = min(new_colliders(arcs, lines) for arcs in dags)
        assert new_colliders(list(found.dag.edges), lines) == fewest and bool(found.colliders) == bool(fewest)
        assert set(found.overruled) == set(leaned) - set(leanings)
        overruled, unavoidable = overruled + bool(found.overruled), unavoidable + bool(fewest)
    assert overruled > 20 and unavoidable > 20


def test_a_path_between_two_squares_gets_no_collider():
    lines = ["ab", "af", "bc", "cd", "de", "eb", "fg", "gh", "hi", "if"]
    found = extend("abcdefghi", pd.DataFrame([(*line, "---", 0.5) for line in lines], columns=COLUMNS))
    assert new_colliders(list(found.dag.edges), lines) == 2


def test_leanings_may_make_a_collider_and_the_warning_sorts_the_choices():
    found = weighed({"ab": 0.8, "cb": 0.7, "de": 0.9, "ef": 0.8, "fd": 0.6, "gh": 0.5})
    with pytest.warns(KCIPTWarning, match="likelier direction: 'a' → 'b', 'c' → 'b'.*less likely.*'d' → 'f'.*arbitr"):
        assert {a + b for a, b in found.to_dag().edges} == {"ab", "cb", "de", "ef", "df", "hg"}


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
@pytest.mark.parametrize("names", ["xmy", "ymx", [1, 2, 0], [("a", 1), "m", pd.Timestamp("2020")]], ids=str)
def test_tiers_bind_paths_in_a_loaded_result_too(names, rng, tmp_path):
    x, _, y = names
    table = pd.DataFrame(rng.normal(size=(300, 3)).cumsum(1), columns=list(names))
    found = discover(table, alpha=0.01, tiers=[[x], y])
    found.edges = found.edges.assign(kind="---")
    found.save(tmp_path / "g.json")
    for result in (found, load(tmp_path / "g.json")):
        assert len((dag := result.to_dag()).edges) == 2 and not nx.has_path(dag, y, x)


def test_tiers_overrule_a_leaning_and_not_an_arrow():
    with pytest.warns(KCIPTWarning, match="less likely direction of: 'm' → 'y'"):
        assert set(weighed({"ym": 0.7, "mx": 0.8}, tiers=["x", "y"]).to_dag().edges) == {("m", "x"), ("m", "y")}
    with pytest.warns(KCIPTWarning, match="earlier tier, from 'y' to 'x'"):
        assert nx.has_path(weighed({"ym": (1, "rule"), "mx": (1, "rule")}, tiers=["x", "y"]).to_dag(), "y", "x")
