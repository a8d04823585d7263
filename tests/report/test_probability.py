"""The probability of each direction, in the evidence and in every output."""

import numpy as np
import pytest

from kcipt_ci import discover, load
from tests.report.weighed import weighed

EDGES = {"ab": 0.25, "bc": 0.625, "dc": 0.5, "ed": (0.875, "score"), "ef": (0.25, "knowledge")}


def chances(found):
    return {f"{row.source} {row.kind} {row.target}": row.direction_probability for row in found.evidence.itertuples()}


@pytest.mark.parametrize("names", ["abcdef", "fedcba"])
def test_an_open_edge_starts_at_its_likelier_cause_and_loads_back(names, tmp_path):
    found = weighed(EDGES, names=list(names))
    found.save(tmp_path / "g.json")
    for result in (found, load(tmp_path / "g.json")):
        assert chances(result) == {"b --- a": 0.75, "b --- c": 0.625, "c --- d": 0.5, "e --> d": 0.875, "e --> f": 1}


def test_an_edge_written_the_other_way_round_has_the_other_probability():
    found = weighed(EDGES)
    before = found.evidence
    found.edges = found.edges.assign(source=before.target, target=before.source)
    assert found.evidence.direction_probability.equals(1 - before.direction_probability)
    found.edges = before[["source", "target", "lag"]].assign(kind="<--")
    assert found.evidence.direction_probability.equals(before.direction_probability)


def test_frequencies_do_not_depend_on_the_way_a_subsample_leans():
    samples = [{"ab": 0.25, "bc": 0.25}, {"ab": 0.75, "bc": 0.75}, {"ab": np.nan}, {"ab": (0.9, "score")}]
    found = weighed({"ab": 0.25}, names=list("abc"), samples=samples)
    assert found.evidence[["source", "frequency", "direction_frequency"]].to_numpy().tolist() == [["b", 1, 0.75]]
    assert found.frequencies.drop(columns="lag").to_numpy().tolist() == [
        ["a", "b", "-->", 0.25],
        ["b", "a", "---", 0.75],
        ["b", "c", "---", 0.5],
    ]


def test_pc_has_a_probability_only_from_knowledge_and_time(fork):
    assert discover(fork, required=[("c", "d")]).evidence.direction_probability.fillna(-1).tolist() == [-1, -1, 1]
    series = discover({"x": fork.a[1:].to_numpy(), "y": fork.c[:-1].to_numpy()}, max_lag=1, alpha=0.001)
    assert chances(series) == {"x --> y": 1}
