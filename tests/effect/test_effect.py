"""`effect`, from a table to its words and files."""

import pickle
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from kcipt_ci import KCIPTWarning, check, discover, load
from kcipt_ci.cli import main
from tests.effect.helpers import ORDER, TRIANGLE, is_near, quietly


@pytest.fixture
def table(rng):
    """z → x → y, and z → y. One unit more of x adds 0.5 to y."""
    z, u, v = rng.normal(size=(3, 500))
    return pd.DataFrame({"z": z, "x": z + u, "y": 0.5 * (z + u) + 1.5 * z + v})


@pytest.fixture
def series(rng):
    """x adds 0.5 to y after one step, and 0.5 × (0.6 + 0.4) after two. w confounds them."""
    w, x, y = rng.normal(size=(3, 900))
    for t in range(2, 900):
        x[t] += 0.6 * x[t - 1] + w[t - 1]
        y[t] += 0.4 * y[t - 1] + 0.5 * x[t - 1] + w[t - 2]
    return pd.DataFrame({"w": w, "x": x, "y": y})


def test_a_settled_adjustment(table):
    effect = discover(table, tiers=ORDER).effect("x", "y")
    assert is_near(effect, 0.5) and effect.high - effect.low < 0.22 and not effect.open_edges
    assert effect.table.to_numpy().tolist() == [[("z",), (), effect.estimate, effect.low, effect.high, 500]]
    assert str(effect).startswith(f"Effect of one unit more of x on y: {effect.estimate:.2f} (95% interval 0.")


def test_a_number_that_rounds_to_zero_is_printed_without_a_sign(table):
    effect = replace(discover(table, tiers=ORDER).effect("x", "y"), estimate=-0.2, low=-5.1, high=5.3)
    assert "on y: 0 (95% interval -5 to 5)" in str(effect)


def test_the_order_of_rows_and_columns_plays_no_part(table):
    effects = (discover(each, tiers=ORDER).effect("x", "y") for each in (table, table.iloc[::-1, ::-1]))
    assert len({(each.estimate, each.low) for each in effects}) == 1


def test_open_edges_widen_the_interval_and_are_named(table):
    with pytest.warns(KCIPTWarning, match="covers them all. The direction of 'x'–'z' would settle it"):
        effect = discover(table, tiers=[["z", "x"], ["y"]]).effect("x", "y")
    assert dict(effect.table[["assuming", "adjusted_for"]].to_numpy()) == {(("x", "z"),): (), (("z", "x"),): ("z",)}
    assert (effect.low, effect.high) == (effect.table.low.min(), effect.table.high.max())
    assert effect.low < 0.55 and effect.high > 1.2 and effect.open_edges == [("x", "z")]
    with pytest.warns(KCIPTWarning, match="and no effect, since the outcome may be the cause.*'x'–'y' matters most"):
        effect = discover(table).effect("x", "y")
    assert effect.low == 0 and len(effect.table) == 3 and "if y --> x: no effect, since" in str(effect)
    assert effect.estimate > 0.4


def test_a_hidden_cause_gives_no_number(table):
    with pytest.warns(KCIPTWarning, match="hidden common cause of 'x' and 'y' is not ruled out"):
        effect = discover(table, algorithm="fci", tiers=ORDER).effect("x", "y")
    assert np.isnan([effect.estimate, effect.low, effect.high]).all() and effect.table.empty
    assert "no estimate" in str(effect)


def test_a_missing_edge_is_no_proof_of_no_effect(table):
    found = discover(table, tiers=ORDER)
    found.edges = found.edges.query("source != 'x'")
    assert is_near(found.effect("x", "y"), 0.5)  # and no warning says that there is no path
    with pytest.warns(KCIPTWarning, match="no path.*estimated all the same"):
        assert is_near(found.effect("x", "y", table.assign(y=table.y - table.x / 2)), 0)
    with pytest.warns(KCIPTWarning, match="by what you gave, the outcome comes first"):
        effect = found.effect("x", "z")
    assert effect.high == 0 and str(effect).startswith("Effect of one unit more of x on z: none\n")


def test_a_confounder_whose_edge_to_the_outcome_is_missed(table):
    found = discover(table, tiers=ORDER, forbidden=[("z", "y")])
    assert is_near(quietly(found.effect, "x", "y"), 0.5) and found.adjustment_set("x", "y") == ["z"]
    assert quietly(quietly(check, table, found).adjustment_set, "x", "y") == ["z"]
    assert quietly(quietly(check, table, found.edges).adjustment_set, "x", "y") == []


def test_a_wrong_arrow_from_the_outcome_leaves_the_estimate(rng):
    x, u = rng.uniform(-1, 1, (2, 600))
    found = discover({"x": x + u, "y": x}, algorithm="hybrid")
    assert found.edges[["source", "kind"]].to_numpy().tolist() == [["y", "-->"]]
    with pytest.warns(KCIPTWarning, match="The direction of 'x'–'y' would settle it"):
        effect = found.effect("x", "y")
    assert effect.low == 0 and effect.estimate == pytest.approx(0.5, abs=0.07)


def test_the_batches_of_an_experiment_are_adjusted_for_but_not_its_arms(rng):
    batch, (u, v, w) = rng.choice(["A", "B", "drug"], 600), rng.normal(size=(3, 600))
    table = {"batch": batch, "x": (batch == "B") + u, "y": 2.5 * (batch == "B") + u / 2 + v, "w": w + (batch == "drug")}
    found = quietly(discover, table, context="batch", interventions={"drug": ["w"]}, tiers=["x", "y"])
    assert is_near(found.effect("x", "y"), 0.5)
    table = {"batch": batch == "drug", "x": 10.0 * (batch == "drug"), "y": 5 * (batch == "drug") + v}
    found = quietly(discover, table, context="batch", interventions={True: ["x"]}, tiers=["x", "y"])
    assert is_near(found.effect("x", "y"), 0.5)


def test_too_many_covariates_are_chosen_by_either_end(rng):
    """z0 shows only in the treatment, and z1 only in the outcome. The search is told to find no edge."""
    z, (u, v) = rng.normal(size=(100, 40)), rng.normal(size=(2, 100))
    table = pd.DataFrame(z).add_prefix("z").assign(x=z[:, 0] + u, y=z[:, 1] + u + v)
    names = list(table.columns[:-2])
    found = quietly(discover, table, tiers=[names, "x", "y"], max_depth=0)
    found.edges = found.edges[:0]
    effect, chosen = found.effect("x", "y"), found.adjustment_set("x", "y")
    assert len(chosen) == 20 and {"z0", "z1"} <= set(chosen) and list(effect.table.adjusted_for[0]) == chosen
    assert "too many for the rows: 20 more" in str(effect) and is_near(effect, 1)


def test_constant_and_empty_columns_in_an_early_tier_are_left_out(table):
    table = table.assign(same=1, blank=np.nan)
    found = quietly(discover, table, tiers=[["z", "same", "blank"], "x", "y"])
    assert found.effect("x", "y").table.adjusted_for[0] == ("z",) and "rows: 2 more" in str(found)


def test_a_refusal_names_the_instrument(table):
    checked = quietly(check, table, "dag { z -> x -> y  x <-> y }")
    for ask in (checked.effect, checked.adjustment_set):
        with pytest.warns(KCIPTWarning, match="'z' moves the treatment.*instrumental variables"):
            ask("x", "y")
    assert (
        "instrument"
        not in quietly(quietly(check, table, "dag { z -> x -> y  z -> y  x <-> y }").effect, "x", "y").notes[0]
    )


def test_levels_and_risks(rng):
    z = rng.normal(size=2000)
    dose = np.digitize(z + 2 * rng.normal(size=2000), [-1, 1])
    risks = expit(z + np.array([[0], [1], [-1]]))
    died = rng.random(2000) < risks[dose, np.arange(2000)]
    table = pd.DataFrame({"z": z, "x": np.array(["none", "low", "high"])[dose], "y": np.where(died, "yes", "no")})
    checked = quietly(check, table, TRIANGLE)
    effect = checked.effect("x", "y", reference="none")
    assert list(effect.estimate.index) == list(effect.table.level) == ["high", "low"]
    assert is_near(effect, risks.mean(1)[[2, 1]] - risks.mean(1)[0])
    assert "x, against none, on the risk of y = yes" in str(effect)
    two = quietly(check, table[dose < 2].assign(x=dose[dose < 2] == 1), TRIANGLE)
    assert two.effect("x", "y").estimate == pytest.approx(-two.effect("x", "y", reference=True).estimate, abs=0.005)
    for arguments, keywords, message in [
        (("x", "y"), {"reference": "placebo"}, "no level 'placebo'. Its levels are 'high', 'low', 'none'"),
        (("z", "y"), {"reference": 0}, "'z' is a number"),
        (("z", "x"), {}, "outcome: 'x' has 3 levels"),
        (("z", "y"), {"lag": 1}, "lag belongs to a time series"),
        (("z", "z"), {}, "both 'z'"),
    ]:
        with pytest.raises(ValueError, match=message):
            checked.effect(*arguments, **keywords)


def test_clusters_widen_the_interval(table):
    repeated = pd.concat([table[:80].assign(family=range(80))] * 5)
    plain = quietly(check, repeated.drop(columns="family"), TRIANGLE, as_is="repeated rows").effect("x", "y")
    clustered = quietly(check, repeated, TRIANGLE, cluster="family").effect("x", "y")
    assert clustered.high - clustered.low > 1.5 * (plain.high - plain.low) and is_near(clustered, 0.5)


def test_missing_cells_cost_rows_only_where_the_variable_is_needed(table, rng):
    table = table.assign(p=rng.normal(size=500))
    table = table.assign(y=table.y + table.p)
    checked = partial(quietly, check, dag=[*TRIANGLE, ("p", "y")], alpha=0.001)
    assert checked(table).effect("x", "y").table.adjusted_for[0] == ("z", "p")
    effect = checked(table.assign(p=table.p[:200])).effect("x", "y")
    assert effect.table[["adjusted_for", "n_samples"]].to_numpy().tolist() == [[("z",), 500]]
    with pytest.warns(KCIPTWarning, match="60% of the rows lack a cell"):
        assert checked(table.assign(z=table.z[:200])).effect("x", "y").table.n_samples[0] == 200
    with pytest.warns(KCIPTWarning, match="only 20 rows are complete"):
        assert np.isnan(checked(table.assign(z=table.z[:20])).effect("x", "y").estimate)


def test_the_effect_at_a_lag(series, tmp_path):
    found = discover(series.assign(y=series.y + np.linspace(0, 9, 900)), max_lag=2, alpha=0.001, trend=True)
    first, second = found.effect("x", "y"), found.effect("x", "y", lag=2)
    assert is_near(first, 0.5) and "on y at lag 1:" in str(first) and ("w", 2) in first.table.adjusted_for[0]
    assert (
        is_near(second, 0.5) and is_near(found.effect("w", "y"), 1.5) and is_near(found.effect("x", "x", lag=3), 0.216)
    )
    found.save(tmp_path / "g.json")
    again = load(tmp_path / "g.json").effect("x", "y", series.assign(y=series.y + np.linspace(0, 9, 900)), lag=2)
    assert again.estimate == second.estimate
    assert ("w", 3) in found.effect("x", "y", include=("w", 3)).table.adjusted_for[0]
    with pytest.raises(ValueError, match="must be from 0 to 3"):
        found.effect("x", "y", include=("w", 9))
    with pytest.warns(KCIPTWarning, match="no path"):
        assert is_near(found.effect("x", "y", lag=0), 0)


def test_a_short_panel_draws_a_warning(series):
    dag = [("w", "x", 1), ("x", "x", 1), ("x", "y", 1), ("y", "y", 1), ("w", "y", 2)]
    checked = quietly(check, series.assign(unit=np.arange(900) // 10), dag, runs="unit", context="unit")
    assert any("few steps each" in note for note in quietly(checked.effect, "x", "y").notes)


def test_rows_of_an_experiment_on_the_outcome_are_left_out(table, rng, tmp_path):
    table = table.assign(run=np.arange(500) // 300)
    table.loc[300:, "y"] = rng.normal(size=200)
    found = quietly(discover, table, tiers=ORDER, context="run", interventions={1: ["y"]})
    effect = found.effect("x", "y")
    assert effect.table.n_samples[0] == 300 and is_near(effect, 0.5)
    found.save(tmp_path / "g.json")
    assert load(tmp_path / "g.json").effect("x", "y", table).estimate == effect.estimate


def test_a_loaded_result_reads_the_table_as_the_search_did(table, rng, tmp_path):
    day = pd.Timestamp("2020-01-01")
    table = table.assign(
        w=table.z + rng.normal(size=500), x=1 * (table.x + rng.normal(size=500) > 0), id=np.arange(500) // 2
    )
    table = table.rename(columns={"y": day})
    options = {"groups": {"z and w": ["z", "w"]}, "cluster": "id", "categorical": "x", "rng": 3}
    found = quietly(discover, table, tiers=["z and w", "x", day], **options)
    found.save(tmp_path / "g.json")
    loaded, effect = load(tmp_path / "g.json"), found.effect("x", day)
    for again in (
        loaded.effect("x", day, table.assign(note=list(map(str, range(500))))),
        pickle.loads(pickle.dumps(found)).effect("x", day),
    ):
        assert again.table.equals(effect.table) and str(again) == str(effect)
    with pytest.warns(KCIPTWarning, match="values differ from those that the search recorded"):
        loaded.effect("x", day, table.assign(w=table.w.round(1)))
    with pytest.raises(ValueError, match="Pass the table"):
        loaded.effect("x", day)
    with pytest.raises(ValueError, match="table: there is no column 'w'"):
        loaded.effect("x", day, table.drop(columns="w"))
    with pytest.raises(ValueError, match="'z and w' is a group"):
        found.effect("z and w", day)


def test_the_results_of_every_release_give_an_effect():
    released = Path(__file__).parents[1] / "released"
    table = pd.read_csv(released / "table.csv")
    for path in released.rglob("graph.json"):
        found = load(path)
        edge = found.edges.query("kind == '-->'").iloc[0]
        expected = quietly(quietly(discover, table).effect, edge.source, edge.target).estimate
        assert quietly(found.effect, edge.source, edge.target, table).estimate == pytest.approx(expected)


def test_an_added_edge_is_relied_on(table):
    found = discover(table, tiers=ORDER, forbidden=[("z", "y")])
    found.edges = pd.concat([found.edges, pd.DataFrame([{"source": "z", "target": "y", "kind": "-->", "lag": 0}])])
    effect = quietly(found.effect, "x", "y")
    assert is_near(effect, 0.5) and not any("nan" in note for note in effect.notes)


def test_the_report_and_the_file_keep_an_effect_until_the_edges_change(table, tmp_path):
    found = discover(table.rename(columns={"x": "<b>x"}), tiers=["z", "<b>x", "y"])
    size = str(found.effect("<b>x", "y")).splitlines()[0].partition(": ")[2]
    found.save(tmp_path / "g.json")
    load(tmp_path / "g.json").save(tmp_path / "g.html")
    assert f"one unit more of &lt;b&gt;x on y: {size}" in (tmp_path / "g.html").read_text("utf-8") and size in str(
        found
    )
    found.edges = found.edges[1:]
    found.save(tmp_path / "g.html")
    assert "Effects" not in (tmp_path / "g.html").read_text("utf-8")


def test_the_command(table, series, tmp_path, monkeypatch, capsys):
    def run(text, status=0):
        assert main(text.split()) == status
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    table.to_csv("t.csv", index=False)
    expected = str(discover(pd.read_csv("t.csv"), tiers=ORDER).effect("x", "y"))
    run("discover t.csv --tier z --tier x --tier y -o g.json")
    assert run("effect t.csv g.json x y -o g.html").strip() == expected and "Effects" in (
        tmp_path / "g.html"
    ).read_text("utf-8")
    assert expected in run("check t.csv --edge z x --edge z y --edge x y --effect x y")
    assert "is unmeasured" in run("check t.csv --edge z x --edge x y --edge x <-> y --effect x y")
    assert "which is excluded" in run("adjust g.json x y --exclude z")
    assert "The table comes first" in run("effect g.json t.csv x y", 2)
    assert "would overwrite the input" in run("effect t.csv g.json x y -o t.csv", 2)
    series.assign(day=pd.date_range("2020", periods=900)).to_csv("s.csv", index=False)
    run("discover s.csv --max-lag 2 --alpha 0.001 --time day -o s.json")
    assert "on y at lag 2: 0." in run("effect s.csv s.json x y --lag 2")
