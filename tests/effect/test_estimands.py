"""Populations, subgroups, weights, ratios and doses, and how each is shown and kept."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.special import expit
from scipy.stats import norm

from kcipt_ci import discover, load
from kcipt_ci.api.discovery import record_of
from kcipt_ci.cli import main
from tests.effect.helpers import ORDER, drawn, effect_of, is_near, kinds, quietly


@pytest.fixture
def trial(rng):
    """The treatment adds 1 + 2 z, and 1 more in men. Rows with a high z are likelier to get it."""
    z, v = rng.normal(size=(2, 1500))
    x, sex = rng.random(1500) < expit(z - 1), rng.choice(["woman", "man"], 1500)
    return pd.DataFrame({"z": z, "sex": sex, "x": x, "y": x * (1 + 2 * z + (sex == "man")) + z + v})


@pytest.fixture
def doses(rng):
    z, u, v = rng.normal(size=(3, 1200))
    x = 10 + 2 * z + 4 * u
    return pd.DataFrame({"z": z, "x": x, "y": (x / 5) ** 2 + 2 * z + v})


def test_each_population_has_its_own_average(trial):
    gain, chance = 1 + 2 * trial.z + (trial.sex == "man"), expit(trial.z - 1)
    for among, shares in {"treated": trial.x, "untreated": ~trial.x, "overlap": chance * (1 - chance)}.items():
        effect = effect_of(trial, among=among)
        assert is_near(effect, np.average(gain, weights=shares)) and not is_near(effect, gain.mean())
        assert f"the {among}:" in str(effect)


def test_the_overlap_of_a_dose_is_where_it_varies(rng):
    z, u, v = rng.normal(size=(3, 1000))
    x = z + u * np.where(z > 0, 1, 0.1)
    effect = effect_of({"z": z, "x": x, "y": x * (1 + (z > 0)) + z + v}, among="overlap")
    assert is_near(effect, 2) and effect.high - effect.low < 0.3


def test_subgroups_and_the_test_of_their_difference(trial):
    effect = effect_of(trial, by="sex")
    assert list(effect.estimate.index) == list(effect.table.group) == ["man", "woman"] and is_near(effect, [2, 1])
    assert effect.table.n_samples.tolist() == [sum(trial.sex == "man"), sum(trial.sex == "woman")]
    assert effect.difference_pvalue < 0.01 and f"p = {effect.difference_pvalue:.2g}" in str(effect)
    same = effect_of(trial.assign(y=trial.y - trial.x * (trial.sex == "man"), sex=1 * (trial.sex == "man")), by="sex")
    gap, error = same.estimate[1] - same.estimate[0], np.hypot(*(same.high - same.low)) / 3.92
    assert same.difference_pvalue == pytest.approx(2 * norm.sf(abs(gap / error)), abs=0.001)


def test_subgroups_within_the_same_clusters_share_their_error(rng):
    site, sex = np.arange(1200) // 40, np.arange(1200) % 2
    y = 3 * rng.normal(size=30)[site] + (site < 15) * sex + rng.normal(size=1200)
    effect = effect_of({"site": site, "sex": sex, "x": site < 15, "y": y}, cluster="site", by="sex")
    assert effect.low[1] < effect.estimate[0] and effect.difference_pvalue < 0.01


def test_a_small_subgroup_has_no_estimate_and_the_others_keep_theirs(trial, rng):
    arms = np.where(trial.x, rng.choice(["b", "c"], 1500), "a")
    effect = effect_of(trial.assign(sex=trial.sex.mask(trial.index < 12, "other"), x=arms), by="sex")
    assert effect.estimate.isna().to_dict() == {(g, a): g == "other" for g in ("man", "other", "woman") for a in "bc"}
    assert "for sex = other: only 12 rows" in " ".join(effect.notes) and effect.difference_pvalue < 0.05
    assert "other, b: no estimate" in str(effect)


def test_weights_give_the_populations_effect_from_a_sample_that_depends_on_the_outcome(trial, rng):
    chance = expit(trial.y - 1).clip(0.15)
    sample = trial[rng.random(1500) < chance]
    weights, checked = 1 / chance[sample.index], drawn(sample)
    effect = quietly(checked.effect, "x", "y", weights=weights.to_numpy())
    assert is_near(effect, 1.5) and not is_near(quietly(checked.effect, "x", "y"), 1.5)
    for table, given in [(None, 1000 * weights[::-1]), (sample.assign(w=weights)[::-1], "w")]:
        assert quietly(checked.effect, "x", "y", table, weights=given).low == pytest.approx(effect.low, abs=1e-3)


def test_weights_may_be_a_column_of_the_search_and_zero_drops_its_row(doses):
    found = quietly(discover, doses.assign(w=doses.index % 3), tiers=ORDER)
    effect = found.effect("x", "y", weights="w")
    assert effect.table.n_samples[0] == 800 and effect.low == found.effect("x", "y", weights=doses.index % 3).low


def test_the_ratio_for_one_unit_more(rng):
    z, u = rng.normal(size=(2, 2000))
    effect = effect_of({"z": z, "x": 5 * (z + u), "y": rng.poisson(np.exp(1 + 0.3 * (z + u) + z / 4))}, scale="ratio")
    assert is_near(effect, np.exp(0.06)) and effect.low > 1.04


def test_an_open_direction_takes_a_ratio_to_one(rng):
    x = rng.random(600) < 0.5
    effect = quietly(discover({"x": x, "y": rng.random(600) < 0.2 + 0.3 * x}).effect, "x", "y", scale="ratio")
    assert effect.low == 1 and effect.estimate == pytest.approx(2.5, abs=0.6)


def test_doses_follow_the_curve(doses):
    effect = effect_of(doses, at=[5, 15], reference=10)
    assert list(effect.estimate.index) == [5, 15] and is_near(effect, [-3, 5]) and (effect.high - effect.low).max() < 1
    single = effect_of(doses, at=15, reference=10)
    assert single.estimate == pytest.approx(effect.estimate[15]) and "x = 15, against 10, on y" in str(single)
    (curve,) = effect.curves
    assert curve.means == pytest.approx((np.array(curve.doses) / 5) ** 2, abs=0.6) and len(curve.doses) == 7
    assert 0.2 < curve.highs[3] - curve.lows[3] < 0.8
    beyond = effect_of(doses, at=[15, 40])
    assert beyond.estimate.isna().tolist() == [False, True] and kinds(beyond) == ["no overlap"]
    assert "for x = 40" in beyond.notes[-1]


def test_a_number_with_two_values_gives_the_effect_per_unit_or_between_them(trial):
    whole = effect_of(trial).estimate
    assert effect_of(trial.assign(x=3 + 5 * trial.x)).estimate == pytest.approx(whole / 5)
    assert effect_of(trial.assign(x=3 + 5 * trial.x), at=8, reference=3).estimate == pytest.approx(whole)


def test_bad_choices_name_the_argument(doses):
    found = quietly(
        discover, doses.assign(m=doses.x > 10, kind=list("ab") * 600), tiers=[["z", "kind"], "x", ["m", "y"]]
    )
    for choices, message in [
        ({"among": "ATT"}, "among must be one of 'all', 'treated'"),
        ({"among": "treated"}, "needs a treatment with levels"),
        ({"scale": "odds"}, "scale must be one of"),
        ({"scale": "ratio"}, "never negative"),
        ({"by": "z"}, "by: 'z' has 1200 distinct values"),
        ({"by": "m"}, "by: 'm' comes after the treatment"),
        ({"by": "y"}, "by: 'y' is the treatment or the outcome"),
        ({"by": "q"}, "by: there is no column 'q'"),
        ({"at": ["high"]}, "at: the treatment is a number"),
        ({"at": []}, "at must list values"),
        ({"weights": [1, 2]}, "weights has 2 numbers, and the table has 1,200 rows"),
        ({"weights": doses.z}, "weights must be numbers of at least 0"),
        ({"weights": doses.z.abs().mask(doses.index < 3)}, "and 3 are not, such as nan"),
        ({"weights": "kind"}, "no column of numbers named 'kind'"),
    ]:
        with pytest.raises(ValueError, match=message):
            found.effect("x", "y", **choices)


def test_the_picture_shows_the_overlap_and_the_balance_with_names_as_they_are(trial):
    effect = effect_of(trial.rename(columns={"z": r"$\nonsense{$"}))
    (overlap,) = effect.overlaps
    z = trial.groupby("x").z
    assert overlap.terms[0] == r"$\nonsense{$" and abs(overlap.after[0]) < 0.02
    assert overlap.before[0] == pytest.approx(z.mean().diff().iloc[1] / z.var().mean() ** 0.5, abs=0.01)
    middles = np.arange(0.025, 1, 0.05)
    assert np.dot(overlap.shares, middles) == pytest.approx(expit(trial.z - 1).groupby(trial.x).mean()[::-1], abs=0.04)
    figure = effect.plot().figure
    figure.canvas.draw()
    assert figure.axes[1].get_yticklabels()[0].get_text() == r"$\nonsense{$"
    pyplot.close(figure)
    with pytest.raises(ValueError, match="nothing to draw"):
        effect_of(trial[:20]).plot()


def test_a_file_keeps_the_figures_and_the_pictures_for_the_report(trial, doses, tmp_path):
    for table, choices, words in [(trial, {"by": "sex"}, "Balance"), (doses, {"at": [15, 40]}, "had that dose")]:
        found = quietly(discover, table, tiers=[list(table.columns[:-2]), "x", "y"])
        quietly(found.effect, "x", "y", **choices)
        found.save(tmp_path / "g.json")
        (loaded := load(tmp_path / "g.json")).save(tmp_path / "g.html")
        assert record_of(loaded).effects == record_of(found).effects and record_of(found).effects[0].robustness[0] > 0
        assert words in (tmp_path / "g.html").read_text("utf-8")


def test_the_command_takes_every_choice(trial, doses, tmp_path, monkeypatch, capsys):
    def run(text, status=0):
        assert main(text.split()) == status
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    trial.assign(y=trial.y > 1, w=1 + trial.index % 3).to_csv("t.csv", index=False)
    table = pd.read_csv("t.csv")
    found = discover(table.drop(columns="w"), tiers=[["z", "sex"], "x", "y"])
    expected = str(found.effect("x", "y", among="treated", by="sex", weights=table.w, scale="ratio"))
    flags = "--among treated --by sex --weights w --scale ratio --plot p.svg"
    run("discover t.csv --drop w --tier z sex --tier x --tier y -o g.json")
    assert run(f"effect t.csv g.json x y {flags}").strip() == expected and "sex = man" in (
        tmp_path / "p.svg"
    ).read_text("utf-8")
    assert expected in run(f"check t.csv --drop w --edge z x --edge z y --edge sex y --edge x y --effect x y {flags}")
    assert "--among belongs to --effect" in run("check t.csv --edge x y --among treated", 2)
    assert "must end in one of .png" in run("effect t.csv g.json x y --plot p.txt", 2)
    assert "would overwrite --output" in run("effect t.csv g.json x y --plot p.svg -o p.svg", 2)
    doses.assign(x=doses.x - 10).to_csv("d.csv", index=False)
    run("discover d.csv --tier z --tier x --tier y -o d.json")
    expected = str(discover(pd.read_csv("d.csv"), tiers=ORDER).effect("x", "y", at=[-5, 5], reference=0))
    assert run("effect d.csv d.json x y --at -5 5 --reference 0").strip() == expected
