"""A finding has a kind, its columns and a class of warning, and its correction puts it right."""

import json
import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kcipt_ci import KCIPTWarning, discover, exceptions
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.study import prepare

N = 400
ROWS = np.arange(N)


def findings(table, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        notes = prepare(table, Spec.from_keywords(options, {})).notes
    assert [(str(each.message), each.message.kind, each.message.columns) for each in caught] == [
        (note, note.kind, note.columns) for note in notes
    ]
    assert all(each.message.kind in each.category.kinds for each in caught)
    return notes


def with_totals(table):
    return pd.concat([table + 5, (table + 5).sum().to_frame().T], ignore_index=True)


def in_wards(table):
    return (table + 2 * table.iloc[ROWS // 10].to_numpy()).assign(ward=pd.Categorical(ROWS // 10))


CORRECTABLE = {
    "missing code": (lambda t: t.assign(b=t.b.mask(ROWS % 20 == 0, -999)), {}, ("b",)),
    "spelling": (lambda t: t.assign(arm=np.array(["drug", "none", "Drug", "none "])[t.a.argsort() % 4]), {}, ("arm",)),
    "totals": (with_totals, {}, ("a", "b")),
    "repeated rows": (lambda t: pd.concat([t, t[:100]], ignore_index=True), {}, ()),
    "clustered rows": (in_wards, {}, ("ward", "a", "b")),
}


@pytest.fixture
def noise(rng):
    return pd.DataFrame(rng.normal(size=(N, 2)), columns=["a", "b"])


@pytest.mark.parametrize("kind", CORRECTABLE)
def test_a_correction_removes_its_finding(noise, kind):
    spoil, options, columns = CORRECTABLE[kind]
    table = spoil(noise)
    (finding,) = (each for each in findings(table, **options) if each.kind == kind)
    correction = finding.correction
    corrected = table.drop(table.index[list(correction.rows)]).replace(dict.fromkeys(columns, correction.cells))
    assert finding.columns == columns and len(corrected) == N
    assert kind not in [each.kind for each in findings(corrected, **options, **correction.options)]


def test_a_derived_column_comes_first(noise):
    notes = findings(noise.assign(high=noise.a > 0, twice=2 * noise.b))
    assert [(note.kind, note.columns) for note in notes] == [("function", ("high", "a")), ("copy", ("twice", "b"))]


def test_a_class_of_warning_can_be_silenced_alone(noise):
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.simplefilter("ignore", exceptions.ColumnWarning)
        notes = discover(pd.concat([noise] * 2).assign(k=1)).notes
    assert [note.kind for note in notes] == ["constant", "repeated rows"]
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
