"""A finding has a kind, its columns and a class of warning."""

import json
import pickle
import re
import warnings
from pathlib import Path

import pandas as pd
import pytest

from kcipt_ci import KCIPTWarning, discover, exceptions
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.study import prepare

N = 400


def findings(table, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        notes = prepare(table, Spec.from_keywords(options, {})).notes
    assert [(str(each.message), each.message.kind, each.message.columns) for each in caught] == [
        (note, note.kind, note.columns) for note in notes
    ]
    assert all(each.message.kind in each.category.kinds for each in caught)
    return notes


@pytest.fixture
def noise(rng):
    return pd.DataFrame(rng.normal(size=(N, 2)), columns=["a", "b"])


def test_a_derived_column_comes_first(noise):
    notes = findings(noise.assign(high=noise.a > 0, twice=2 * noise.b))
    assert [(note.kind, note.columns) for note in notes] == [("function", ("high", "a")), ("copy", ("twice", "b"))]


def test_a_class_of_warning_can_be_silenced_alone(noise):
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.simplefilter("ignore", exceptions.ColumnWarning)
        notes = discover(pd.concat([noise] * 2).assign(k=1)).notes
    assert [note.kind for note in notes] == ["repeated rows", "constant"]
    assert [each.category for each in caught] == [exceptions.RowWarning] and caught[0].filename == __file__


def test_notes_are_frozen_strings_that_survive_pickling(noise):
    with pytest.warns(KCIPTWarning) as caught:
        (note,) = notes = discover(noise.assign(k=1)).notes
    assert json.dumps(notes) == json.dumps([str(note)]) and "".join(notes).startswith("Constant")
    for each in (note, caught[0].message):
        copy = pickle.loads(pickle.dumps(each))
        assert (str(copy), copy.kind, copy.columns) == (note, "constant", ("k",))
    with pytest.raises(AttributeError, match="frozen"):
        note.kind = "empty"


def test_the_manual_lists_every_kind_under_its_class():
    page = (Path(__file__).parents[2] / "docs" / "warnings.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| `(\w+Warning)` \|.*\| (.*) \|$", page, re.M))
    listed = {kind: name for name, kinds in rows.items() for kind in re.findall("`(.*?)`", kinds)}
    assert listed == {kind: category.__name__ for kind, category in exceptions.WARNING_OF_KIND.items()}
