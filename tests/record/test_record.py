"""The record is frozen, keeps every effect, and alone decides what a result does."""

import json
from dataclasses import FrozenInstanceError

import numpy as np
import pytest

from kcipt_ci import discover, load
from kcipt_ci.api.discovery import record_of
from tests.helpers import edited

TIERS = ["a", "b", "c"]


def test_no_change_to_a_result_s_tables_reaches_its_record(chain):
    found = discover(chain)
    before = record_of(found)
    found.tests["pvalue"], found.edges["pvalue"] = 1.0, 1.0
    assert (record_of(found).tests.pvalue < 1).all() and (before.edges.pvalue < 1).all()
    with pytest.raises(FrozenInstanceError):
        before.alpha = 0.5


def test_no_effect_replaces_another(chain, tmp_path):
    found = discover(chain, tiers=TIERS)
    effects = [found.effect("b", "c"), found.effect("b", "c", chain[:200]), found.effect("b", "c", exclude="a")]
    found.effect("b", "c")
    found.edges = found.edges[::-1]
    found.save(path := tmp_path / "g.json")
    (loaded := load(path)).effect("a", "b", chain)
    loaded.save(path)
    saved = json.loads(path.read_bytes())["effects"]
    assert [each["estimate"] for each in saved[:3]] == [[effect.estimate] for effect in effects]
    assert [each["treatment"] for each in saved] == list("bbba") and [each["adjusted_for"] for each in saved[:3:2]] == [
        ["a"],
        [],
    ]
    assert str(load(path)).count("95% interval") == 4 and str(load(path)).count("another table") == 1


def test_an_effect_belongs_to_its_graph(chain, tmp_path):
    found = discover(chain, tiers=TIERS)
    whole, _ = found.edges, found.effect("b", "c")
    found.edges = whole[1:]
    assert "Effect" not in str(found)
    found.edges = whole
    found.save(path := tmp_path / "g.json")
    assert "Effect" in str(load(path))
    document = json.loads(path.read_bytes())
    path.write_text(json.dumps(document | {"edges": document["edges"][1:]}))
    assert "Effect" not in str(load(path))


def test_the_provenance_decides_nothing(chain, tmp_path):
    table = chain.assign(a=np.digitize(chain.a, [-1, 0, 1]))
    found = discover(table, tiers=TIERS, categorical="a", rng=4)
    edited(found, provenance={"arguments": {"tiers": TIERS[::-1]}}).save(tmp_path / "g.json")
    loaded = load(tmp_path / "g.json")
    assert loaded.effect("a", "c", table).table.equals(found.effect("a", "c").table)
    with pytest.raises(ValueError, match="'c' comes after the treatment"):
        loaded.adjustment_set("a", "b", include="c")


def test_a_correction_is_recorded_and_printed(chain, tmp_path):
    with pytest.warns(match="Constant"):
        found = discover(chain.assign(k=1))
    found.save(tmp_path / "g.json")
    (loaded := load(tmp_path / "g.json")).save(tmp_path / "g.html")
    assert [(each.kind, each.columns) for each in record_of(loaded).corrections] == [("constant", ("k",))]
    assert "Corrected: left 'k' out of the search" in str(loaded)
    assert "out of the search" in (tmp_path / "g.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("knowledge", {"tiers": [["q"]]}, "its knowledge names 'q'"),
        ("knowledge", {"required": [["a", "b"]]}, r"knowledge.required\[0\] must contain at least 3"),
        ("reading", {"columns": [{"name": "a", "kind": "odd"}]}, r"reading.columns\[0\].kind must be one of"),
        ("reading", {"file": {"missing": [-1]}}, r"reading.file.missing\[0\] must be string"),
        ("reading", {"lags": [1]}, "its max_lag is 0"),
    ],
)
def test_a_damaged_record_is_named_as_it_opens(chain, tmp_path, key, value, message):
    discover(chain).save(path := tmp_path / "g.json")
    document = json.loads(path.read_bytes())
    path.write_text(json.dumps(document | {key: document[key] | value}))
    with pytest.raises(ValueError, match=message):
        load(path)
