import numpy as np
import pandas as pd
import pytest

from kcipt_ci import KCIPTWarning, discover, load
from kcipt_ci.cli import main
from kcipt_ci.search.skeleton import budget
from tests.helpers import edges

ALGORITHMS = ["pc", "fci", "hybrid", "hybrid-fci"]


def pooled(replace=False, stray=0.0):
    """a → b → c, linear and Gaussian, and d alone. The drug acts on b, and heat on a and d."""
    rng = np.random.default_rng(1)
    condition = rng.choice(["control", "sham", "drug", "heat"], 900)
    drug, heat, (a, b, c, d) = condition == "drug", condition == "heat", rng.normal(size=(4, 900))
    a, d = a - 2 * heat, d + 2 * heat
    b = b + 2 * drug + a * ~(drug & replace)
    return pd.DataFrame({"a": a, "b": b, "c": b + c + stray * drug, "d": d, "condition": condition})


def search(table, interventions, **options):
    return discover(table, context="condition", interventions=interventions, **{"alpha": 0.01, **options})


@pytest.mark.filterwarnings("ignore:.*a misfit")  # a replaced mechanism is a jump in the regression on the context
@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_targets_direct_their_edges_and_pooling_adds_none(algorithm, replace):
    found = search(pooled(replace), {"drug": ["b"], "heat": ["a", "d"]}, algorithm=algorithm)
    assert edges(found) == {(a, "-->", b) for a, b in ["ab", "bc", *(("condition", name) for name in "abd")]}
    assert set(found.evidence.basis) == {"intervention"} and set(found.graph) == set(pooled())
    assert all("condition" in given for given in found.tests.query("x == 'a' and y == 'd'").given)


def knocked_out(kind, weight=1.0, rows=1000, seed=2):
    """a → b → c → d. In every other row an experiment takes b away from its usual values."""
    rng = np.random.default_rng(seed)
    out, (a, b, c, d, jitter) = np.arange(rows) % 2 == 1, rng.normal(size=(5, rows))
    b = b + weight * a
    b = {
        "to its mean": np.where(out, 0, b),
        "below its range": np.where(out, 0, b + 6),
        "nearly constant": np.where(out, 0.1 * jitter, b + 6),
        "nearly its mean": np.where(out, 0.1 * jitter, b),
        "a large shift": b + 10 * out,
        "a new level": np.where(out, -2, 2 * (b > 0)),
    }[kind]
    c = c + weight * b
    b = b.astype(str) if kind == "a new level" else b
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": c + d, "condition": np.where(out, "knockout", "control")})


@pytest.mark.parametrize("kind", ["to its mean", "below its range", "nearly constant", "a large shift", "a new level"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_knockout_directs_its_targets_edges(algorithm, kind):
    found = search(knocked_out(kind).drop(columns="d"), {"knockout": "b"}, algorithm=algorithm)
    into = "o->" if algorithm.endswith("fci") else "-->"
    assert edges(found) == {("condition", "-->", "b"), ("a", into, "b"), ("b", "-->", "c")}
    assert set(found.evidence.basis) == {"intervention"} and set(found.graph) == {"a", "b", "c", "condition"}


@pytest.mark.filterwarnings("ignore:.*a misfit")
@pytest.mark.simulation
def test_an_effect_too_weak_to_move_visibly_is_not_taken_for_a_cause():
    for seed in range(8):
        found = search(knocked_out("to its mean", 0.25, 600, seed), {"knockout": "b"})
        assert ("c", "-->", "b") not in edges(found)


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
@pytest.mark.simulation
def test_the_score_never_makes_a_knockouts_target_the_cause_of_what_did_not_move():
    for seed in range(12):
        table = knocked_out("nearly its mean", 1.0, 600, seed).drop(columns="d")
        assert ("b", "-->", "a") not in edges(search(table, {"knockout": "b"}, algorithm="hybrid"))


def test_two_knockouts_beside_one_variable_direct_nothing_to_it_and_say_so():
    table = knocked_out("below its range")
    table.loc[table.condition == "knockout", "d"] = 0
    with pytest.warns(KCIPTWarning, match="several targets.*'c' in"):
        found = search(table, {"knockout": ["b", "d"]})
    bases = {frozenset((row.source, row.target)): row.basis for row in found.evidence.itertuples()}
    assert [bases[frozenset(link)] == "intervention" for link in ("ab", "bc", "cd")] == [True, False, False]


def test_a_knockout_with_missing_cells_is_saved_and_its_target_may_be_exogenous(tmp_path):
    table = knocked_out("below its range")
    table.loc[::7, "b"] = np.nan
    found = search(table, {"knockout": "b"}, bootstrap=2)
    found.save(tmp_path / "g.json")
    assert ("condition", "knockout", "b") in {*load(tmp_path / "g.json").tests[["x", "y"]].to_numpy().ravel()}
    found = search(table.drop(columns="a"), {"knockout": "b"}, exogenous="b", algorithm="fci")
    assert edges(found) == {(a, "-->", b) for a, b in [("condition", "b"), "bc", "cd"]}


def test_pooling_without_the_context_does_add_an_edge():
    assert ("a", "d") in discover(pooled().drop(columns="condition")).graph.to_undirected().edges


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_unknown_targets_show_as_the_contexts_edges(algorithm):
    found = search(pooled(), None, algorithm=algorithm)
    assert set(found.graph["condition"]) == set("abd") and ("b", "-->", "c") in edges(found)
    assert ("condition", "-->", "a") in edges(found)


def test_without_observational_rows():
    table = pooled().query("condition in ('drug', 'heat')")
    assert ("b", "-->", "c") in edges(search(table, {"drug": "b", "heat": ["a", "d"]}))


def test_an_unlisted_target_is_named_and_directs_nothing():
    with pytest.warns(KCIPTWarning, match="do not explain.*'c' in .*'drug'"):
        found = search(pooled(stray=2.0), {"drug": ["b"], "heat": ["a", "d"]})
    assert found.evidence.query("source == 'c' or target == 'c'").basis.tolist() == ["rule"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interventions": {"pill": ["b"]}}, "no level 'pill'.*'drug'"),
        ({"interventions": {"drug": ["B"]}}, "'B' cannot be a target.*'a', 'b', 'c', 'd'\\."),
        ({"interventions": {"drug": ["condition"]}}, "cannot be a target"),
        ({"interventions": {"drug": ["b"]}, "context": None}, "needs context"),
        ({"interventions": {"drug": ["b"]}, "max_lag": 1}, "without lags"),
    ],
)
def test_bad_experiments(options, message):
    with pytest.raises(ValueError, match=message):
        discover(pooled(), **{"context": "condition", **options})


def test_flags_with_numbered_conditions(tmp_path, capsys):
    table = pooled()
    table.assign(condition=table.condition.map({"control": 0, "sham": 0, "drug": 1, "heat": 2.5})).to_csv(
        path := str(tmp_path / "t.csv"), index=False
    )
    flags = "--algorithm hybrid --alpha 0.01 --context condition --intervention 1 b --intervention 2.5 a d"
    assert main(["discover", path, *flags.split(), "-o", str(tmp_path / "g.json")]) == 0
    assert capsys.readouterr().out.count("by intervention") == 5


def test_an_experiment_with_too_many_sets_to_try_draws_a_warning(monkeypatch):
    """The drug moves c by a way that no set blocks, so the search for one goes on to the largest sets."""
    table = pooled(stray=2.0).query("condition != 'heat'")
    table = table.assign(c=table.c + table.d)

    def is_warned():
        with pytest.warns(KCIPTWarning):
            found = search(table, {"drug": ["b"]})
        return any("too many conditioning sets to try in these experiments" in note for note in found.notes)

    assert not is_warned()
    for name in ("_MOST_SETS", "_FEW_SETS", "_MOST_FOR_A_PAIR", "_FEW_FOR_A_PAIR"):
        monkeypatch.setattr(budget, name, 0)
    assert is_warned()
