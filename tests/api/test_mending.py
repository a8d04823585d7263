"""What would mislead a search is corrected or refused, in `discover`, `check` and `effect`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from kcipt_ci import KCIPTWarning, check, discover, load
from tests.effect.helpers import is_near, quietly
from tests.helpers import corrections, skeleton

N = 400
ROWS = np.arange(N)


@pytest.fixture
def trial(rng):
    """arm → y, with an effect of 1."""
    arm = rng.choice(["drug", "placebo"], N)
    return pd.DataFrame({"arm": arm, "age": rng.normal(50, 5, N), "y": 10 + (arm == "placebo") + rng.normal(size=N)})


def with_blanks(table):
    return table.assign(age=table.age.mask(ROWS % 20 == 0), y=table.y.mask(ROWS % 20 == 0))


def misspelt(table, kind=object):
    typed = {"drug": ["Drug", "drug "], "placebo": ["PLACEBO", "ｐlacebo"]}
    cells = [typed[arm][row % 2] if row < 9 else arm for row, arm in enumerate(table.arm)]
    return table.assign(arm=pd.Series(cells, dtype=kind))


def with_totals(table):
    return pd.concat([table, table[["age", "y"]].sum().to_frame().T], ignore_index=True)


# The kind of finding, how a table gets the fault, and what the table is once that is put right.
FAULTS = [
    ("spelling", misspelt, lambda t: t),
    ("spelling", lambda t: misspelt(t, "category"), lambda t: t),
    ("missing code", lambda t: with_blanks(t).fillna(-999), with_blanks),
    ("missing code", lambda t: with_blanks(t).fillna(9.97e36), with_blanks),
    ("totals", with_totals, lambda t: t),
    ("repeated rows", lambda t: pd.concat([t, t[:150]]), lambda t: t),
    ("repeated rows", lambda t: pd.concat([misspelt(t), t]), lambda t: t),
]


@pytest.mark.parametrize(("kind", "spoil", "right"), FAULTS)
def test_a_corrected_table_gives_what_the_right_one_does(trial, kind, spoil, right, tmp_path):
    table, expected = spoil(trial), discover(right(trial), exogenous="arm")
    before = table.copy()
    with pytest.warns(KCIPTWarning, match="^Corrected: ") as caught:
        found = discover(table, exogenous="arm")
    assert f"as_is={kind!r}" in str(caught[-1].message) and f"Corrected: {corrections(found)[kind]}" in str(found)
    assert found.tests.equals(expected.tests) and table.equals(before)
    found.save(tmp_path / "found.json")
    estimate = quietly(expected.effect, "arm", "y").estimate
    for result, rows in ((found, None), (load(tmp_path / "found.json"), table), (expected, table)):
        assert quietly(result.effect, "arm", "y", rows).estimate == pytest.approx(estimate)
    assert quietly(check, table, [("arm", "y")]).tests.equals(check(right(trial), [("arm", "y")]).tests)


def test_as_is_takes_the_table_as_it_stands_in_a_saved_result_too(trial, tmp_path):
    twice = pd.concat([trial] * 2)
    found = discover(twice, exogenous="arm", as_is="repeated rows")
    found.save(tmp_path / "found.json")
    assert "800 rows" in str(found) and "800 rows" in str(load(tmp_path / "found.json").effect("arm", "y", twice))
    with pytest.raises(ValueError, match=r"as_is must be one of .*'repeated rows'.*got 'repeats'"):
        discover(trial, as_is=["repeats"])


def test_weights_are_matched_to_the_rows_that_are_kept(trial, rng):
    weights, graph = rng.uniform(1, 3, N), [("arm", "y")]
    expected = check(trial, graph).effect("arm", "y", weights=weights).estimate
    rows = np.sort(np.r_[ROWS, ROWS[:150]])
    checked = quietly(check, trial.iloc[rows].reset_index(drop=True), graph)
    for given in (weights[rows], pd.Series(weights[rows])[::-1]):
        assert checked.effect("arm", "y", weights=given).estimate == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "spoil", "cause"),
    [
        ("missing code", lambda t: t.assign(age=t.age.mask(ROWS < 8, 999)), "The value 999"),
        ("spelling", lambda t: t.assign(gene=np.resize(["AA", "Aa", "aa"], N)), "'gene' has both"),
        ("spelling", lambda t: t.assign(gene=np.resize(["AABB", "AaBb", "aabb"], N)), "'gene' has both"),
    ],
)
def test_what_has_several_readings_is_refused_until_it_is_settled(trial, kind, spoil, cause):
    table, found = spoil(trial), discover(trial, exogenous="arm")
    calls = [lambda: discover(table), lambda: discover(table, max_lag=1), lambda: check(table, [("arm", "y")])]
    for call in calls + [lambda: found.effect("arm", "y", table)] * ("gene" not in table):
        with pytest.raises(ValueError, match=f"{cause}.*as_is={kind!r}"):
            call()
    assert frozenset(("arm", "y")) in skeleton(discover(table, as_is=kind))


def test_a_series_has_its_codes_blanked_and_refuses_a_row_of_totals(trial):
    series = trial[["age", "y"]]
    found = quietly(discover, with_blanks(series).fillna(-999), max_lag=1)
    assert found.tests.equals(quietly(discover, with_blanks(series), max_lag=1).tests)
    with pytest.raises(ValueError, match="row of totals"):
        discover(with_totals(series), max_lag=1)


def classes(seed, count=45, size=22):
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=(count, 5)).repeat(size, 0) + rng.normal(size=(count * size, 5))
    return pd.DataFrame(cells, columns=list("abcde")).assign(e=lambda t: t.e + t.d, room=np.arange(len(cells)) // size)


@pytest.mark.parametrize("change", [lambda t: t.drop(columns="room"), lambda t: t.sample(frac=1, random_state=0)])
def test_plain_clusters_are_allowed_for_without_the_option(change):
    tables = [change(classes(seed, 30, 33)) for seed in range(4)]
    mended, plain = ([quietly(discover, t, as_is=kind) for t in tables] for kind in (None, "clustered rows"))
    assert all("clustered rows" in corrections(each) and frozenset("de") in skeleton(each) for each in mended)
    assert sum(len(each.edges) - 1 for each in mended) <= 2 < 8 < sum(len(each.edges) - 1 for each in plain)


def test_keeping_repeated_rows_does_not_hide_clusters():
    table = classes(0).drop(columns="room")
    table = table.iloc[np.sort(np.r_[: len(table), : len(table) : 5])]
    assert corrections(quietly(discover, table)).keys() == {"repeated rows", "clustered rows"}
    with pytest.raises(ValueError, match=r"adjacent ones are alike.*cluster=.*as_is='clustered rows'"):
        discover(table, as_is="repeated rows")


def test_an_effect_among_unlabelled_clusters_is_about_as_unsure_as_with_the_labels():
    table = classes(0)[["d", "e", "room"]]
    told = quietly(check, table, [("d", "e")], cluster="room").effect("d", "e")
    found = quietly(check, table.drop(columns="room"), [("d", "e")]).effect("d", "e")
    assert is_near(found, 1) and found.high - found.low == pytest.approx(told.high - told.low, rel=0.3)


def test_a_category_is_held_fixed_and_sorted_rows_are_no_clusters(trial):
    found = discover(classes(0).astype({"room": "category"}))
    assert {link for link in skeleton(found) if "room" not in link} == {frozenset("de")} and not corrections(found)
    assert discover(trial.sort_values(["arm", "y"])).tests.equals(discover(trial).tests)


def test_random_walks_are_refused_as_a_table(rng):
    with pytest.raises(ValueError, match=r"adjacent ones are alike.*max_lag=.*as_is='clustered rows'"):
        discover(rng.normal(size=(300, 4)).cumsum(0))


def selected(seed, slope=0.0, shape=np.asarray):
    """b is often missing where c, an effect of both a and b, is high."""
    a, b, u, v = np.random.default_rng(seed).normal(size=(4, 800))
    b = b + slope * a
    c = shape(a + b) + u / 2
    return pd.DataFrame({"a": a, "b": np.where(expit(1.7 * v) < expit(1.5 * (c - c.mean()) - 1), np.nan, b), "c": c})


@pytest.mark.parametrize("algorithm", ["hybrid", "pc", "fci"])
def test_an_edge_that_only_deletion_makes_is_removed_and_a_true_one_stays(algorithm):
    def links(slope, **options):
        results = (quietly(discover, selected(seed, slope), algorithm=algorithm, **options) for seed in range(6))
        return sum(frozenset("ab") in skeleton(each) for each in results)

    assert links(0) <= 1 and links(0, as_is="missingness") >= 5 and links(-0.3) == 6


def test_the_removal_is_printed_and_a_check_makes_it_too():
    found = discover(table := selected(1))
    assert "Corrected: left out 'a'–'b', which only the deletion" in str(found)
    assert found.separations.flag.tolist() == ["imputed"] and found.tests.equals(discover(table.iloc[::-1, ::-1]).tests)
    graph = [("a", "c"), ("b", "c")]
    assert check(table, graph).holds and not quietly(check, table, graph, as_is="missingness").holds


def test_an_edge_that_imputing_cannot_judge_is_in_doubt():
    with pytest.warns(KCIPTWarning, match="may be a common effect.*'a'–'b'"):
        found = discover(selected(0, shape=lambda total: 2 * np.abs(total)))
    assert "missingness" in found.evidence.query("source != 'c' and target != 'c'").doubt.item()


def test_cells_that_are_missing_at_random_are_not_imputed(fork, rng):
    assert not discover(fork.mask(rng.random(fork.shape) < 0.1)).tests.flag.any()
