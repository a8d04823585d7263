"""With hidden causes an edge has three accounts, so one direction's probability is not 1 less the other's."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from kcipt_ci import discover, load
from kcipt_ci.cli import main
from kcipt_ci.report import layout
from kcipt_ci.search.orient.confounding import RATIOS
from tests.search.test_hidden import confounded_table

BOTH = ["direction_probability", "hidden_cause_probability"]


@pytest.fixture(scope="module")
def table():
    """Beside the confounded pair is u — v, whose direction nothing tells."""
    u, v = np.random.default_rng(5).normal(size=(2, 800))
    return confounded_table().assign(u=u, v=u + v)


@pytest.fixture(scope="module")
def found(table):
    return discover(table, algorithm="hybrid-fci", alpha=0.01)


def test_the_marks_rank_the_probabilities(found):
    means = found.evidence.groupby("kind")[BOTH].mean().loc[["-->", "o->", "o-o", "<->"]]
    assert means.direction_probability.is_monotonic_decreasing
    assert means.hidden_cause_probability.is_monotonic_increasing
    assert means.direction_probability.iloc[0] > 0.85 and means.hidden_cause_probability.iloc[-1] > 0.7


def test_the_three_accounts_add_up_however_an_edge_is_written(found):
    for a, b, arc in found.graph.edges(data=True):
        if arc["kind"] in ("<->", "o-o"):
            assert sum(arc[name] for name in BOTH) + found.graph[b][a][BOTH[0]] == pytest.approx(1)
    turned = found.with_alpha(0.01)
    turned.edges = turned.edges.rename(columns={"source": "target", "target": "source"})
    assert np.allclose(turned.evidence[BOTH[0]] + found.evidence[BOTH].sum(axis=1), 1)


def test_no_edge_with_equal_marks_leans_by_the_hidden_causes_share(found):
    lines = {line.split()[1]: line for line in str(found).splitlines()[1:6]}
    assert "lean" not in lines["<->"] and "only a hidden cause with probability" in lines["<->"]
    assert "no leaning" in lines["o-o"] and "cause with probability 0.9" in lines["-->"]


def test_a_picture_keeps_the_circles_of_an_edge_that_leans(found):
    edges = found.evidence.assign(direction_probability=0.6, hidden_cause_probability=0.1)
    assert not any(link.leaning for link in layout.summary(list(found.graph), edges.to_dict("records")).links)


def test_every_file_has_both_probabilities(found, tmp_path):
    for suffix in ("json", "csv", "graphml", "dot", "html", "svg"):
        found.save(tmp_path / f"graph.{suffix}")
    loaded = load(tmp_path / "graph.json")
    pd.testing.assert_frame_equal(loaded.evidence, found.evidence)
    assert str(loaded) == str(found) and loaded.compare(found).shd == 0
    assert np.allclose(pd.read_csv(tmp_path / "graph.csv")[BOTH], found.evidence[BOTH])
    assert nx.read_graphml(tmp_path / "graph.graphml")["a"]["b"][BOTH[1]] == found.graph["a"]["b"][BOTH[1]]
    assert (tmp_path / "graph.dot").read_text().count(BOTH[1]) == len(found.edges)
    assert "neither end causes the other" in (tmp_path / "graph.html").read_text("utf-8")
    assert found.to_matrix().loc["a", "b"] == found.to_matrix().loc["b", "a"] == 1


def test_only_this_search_has_the_column_even_without_an_edge(table):
    assert BOTH[1] in discover(table[["p", "u"]], algorithm="hybrid-fci").evidence
    assert not any(BOTH[1] in discover(table[["u", "v"]], algorithm=other).evidence for other in ("hybrid", "fci"))


def test_the_command(table, tmp_path, capsys):
    table.to_csv(path := tmp_path / "table.csv", index=False)
    assert main(["discover", str(path), "--algorithm", "hybrid-fci"]) == 0
    assert "<->" in capsys.readouterr().out
    assert main(["discover", str(path), "--algorithm", "hybrid-fci", "--max-lag", "1"]) != 0
    assert "fci" in capsys.readouterr().err.partition("Drop it")[2]


def test_an_open_edge_is_more_suspect_in_a_table_that_shows_a_hidden_cause(found, table):
    """Of the five edges one is fitted as ↔, so the prior odds are 2/14. For the pair alone they are 1/11."""
    alone = discover(table[["u", "v"]], algorithm="hybrid-fci")
    chances = [each.evidence.query("kind == 'o-o'").hidden_cause_probability.item() for each in (found, alone)]
    assert [chance / (1 - chance) / RATIOS["o-o"] for chance in chances] == pytest.approx([2 / 14, 1 / 11])
