"""A loaded result reads a table as the search did, whatever a file has done to its types."""

import numpy as np
import pandas as pd
import pytest

from kcipt_ci import KCIPTWarning, discover, load
from kcipt_ci.cli import main
from kcipt_ci.data import components

N = 240
TIERS = ["z", "t", "y"]
DOSES = ["none", "low", "unused", "high"]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(rng):
    """z has four codes, whose effects are in no order."""
    z, (u, v) = rng.integers(4, size=N), rng.normal(size=(2, N))
    level = np.array([0, 2, -1, 1])[z]
    return pd.DataFrame({"z": z, "t": level + 2 * u, "y": 3 * level + 2 * u + v}).round(2)


@pytest.fixture
def series(rng):
    t, u = rng.normal(size=(2, N + 40))
    whole = pd.DataFrame({"t": t, "y": np.roll(t, 1) + u}, pd.date_range("2020", periods=N + 40, name="day")).round(2)
    return whole.drop(whole.index[rng.choice(N, 40, replace=False)])


def levels(table, *names):
    return pd.qcut(table.t, len(names), names)


def through_files(found, table, **options):
    found.save("g.json")
    table.to_csv("t.csv", **{"index": False} | options)
    return load("g.json"), pd.read_csv("t.csv")


CASES = {
    "codes": (lambda t: t.astype({"z": "category"}), {}),
    "codes by position": (lambda t: t.assign(other=t.y[::-1].values).iloc[:, [3, 0, 1, 2]], {"categorical": 1}),
    "codes with leading zeros": (lambda t: t.assign(t=levels(t, "09", "10", "02").astype(str)), {}),
    "an ordered covariate": (
        lambda t: t.assign(z=pd.Categorical.from_codes(t.z // 2 * 3 + (t.z == 1), DOSES, True)),
        {},
    ),
    "an ordered treatment": (lambda t: t.assign(t=levels(t, "none", "low", "high")), {}),
    "a chosen reference": (lambda t: t.assign(t=levels(t, "placebo", "drug").cat.as_unordered()), {}),
    "a chosen outcome level": (lambda t: t.assign(y=pd.Categorical.from_codes(1 * (t.y > 1), ["well", "ill"])), {}),
    "intervals": (lambda t: t.assign(z=pd.cut(t.z, [-5, 0, 2, 10])), {}),
    "codes with a gap": (lambda t: t.assign(z=pd.Categorical(t.z.astype("Int64").mask(t.index == 7))), {}),
    "clusters by position": (lambda t: t.assign(ward=t.index // 4), {"cluster": 3}),
    "rows in time order": (lambda t: t, {"serial": True}),
    "a drift": (lambda t: t, {"algorithm": "cdnod"}),
}


@pytest.mark.filterwarnings("ignore::kcipt_ci.exceptions.GraphWarning", "ignore:Overlap", "ignore:The adjustment")
@pytest.mark.parametrize(("change", "options"), CASES.values(), ids=CASES)
def test_the_effect_is_the_same_from_a_csv_file(table, change, options, capsys):
    found = discover(table := change(table), tiers=TIERS, **options)
    loaded, again = through_files(found, table)
    expected, effect = found.effect("t", "y"), loaded.effect("t", "y", again)
    assert effect.table.equals(expected.table) and str(effect) == str(expected)
    assert main(["effect", "t.csv", "g.json", "t", "y"]) == 0 and capsys.readouterr().out.strip() == str(expected)


def test_names_that_a_file_turned_into_text(table):
    found = discover(table.to_numpy(), tiers=[0, 1, 2], categorical=0)
    loaded, again = through_files(found, table.set_axis(range(3), axis=1))
    assert loaded.effect(1, 2, again).estimate == found.effect(1, 2).estimate


def test_numbers_stay_numbers(table):
    found = discover(table, tiers=TIERS)
    for z in (table.z.astype(str), pd.Categorical(table.z)):
        assert found.effect("t", "y", table.assign(z=z)).estimate == found.effect("t", "y").estimate
    with pytest.raises(ValueError, match="'z' held numbers in the search, but holds 'north' in row 0"):
        found.effect("t", "y", table.assign(z=["north", "south"] * (N // 2)))


def test_an_ordered_column_takes_no_new_level(table):
    found = discover(table.assign(t=levels(table, "low", "high")), tiers=TIERS)
    with pytest.raises(ValueError, match="'t' has the level 'mid', whose place in the order is not known"):
        found.effect("t", "y", table.assign(t=levels(table, "low", "mid", "high")))


@pytest.mark.filterwarnings("ignore::kcipt_ci.exceptions.SeriesWarning")
@pytest.mark.filterwarnings("ignore:.*a step at some lag")
@pytest.mark.parametrize("form", ["an index", "a column of dates", "a mask"])
def test_a_series_keeps_its_gaps_and_its_mask(series, form):
    data = series if form == "an index" else series.reset_index()
    found = discover(data, max_lag=1, alpha=0.001, mask=np.arange(N) % 3 > 0 if form == "a mask" else None)
    loaded, again = through_files(found, series, index=True)
    assert loaded.effect("t", "y", again).table.equals(found.effect("t", "y").table)
    assert main(["effect", "t.csv", "g.json", "t", "y", "-o", "g.json"]) == 0 and str(load("g.json")) == str(found)


@pytest.mark.filterwarnings("ignore::kcipt_ci.exceptions.SeriesWarning")
@pytest.mark.filterwarnings("ignore:.*a step at some lag")
def test_times_and_runs_may_move_between_the_index_and_the_columns(series):
    found = discover(series.reset_index(), max_lag=1, alpha=0.001)
    assert found.effect("t", "y", series).table.equals(found.effect("t", "y").table)
    panel = series.set_index(pd.Index(np.arange(N) // 80, name="unit"), append=True).swaplevel()
    loaded, again = through_files(found := discover(panel, max_lag=1, alpha=0.001), panel, index=True)
    assert loaded.effect("t", "y", again).table.equals(found.effect("t", "y").table)


@pytest.mark.parametrize("options", [{"trend": True}, {"season": 7}, {"context": "site"}], ids=str)
def test_another_processors_rounding_does_not_make_a_series_a_new_one(series, options, monkeypatch):
    series = series.reset_index(drop=True)
    series = series.assign(site=np.arange(N) // 100) if "context" in options else series
    discover(series, max_lag=1, same_time=False, **options).save("g.json")
    loaded, without = load("g.json"), components.without
    effect = loaded.effect("t", "y", series)
    monkeypatch.setattr(components, "without", lambda *arguments: without(*arguments) * (1 + 1e-15))
    assert str(loaded.effect("t", "y", series)) == str(effect)
    for name in series:
        with pytest.warns(KCIPTWarning, match="values differ"):
            loaded.effect("t", "y", series.assign(**{name: series[name].to_numpy()[::-1]}))


@pytest.mark.filterwarnings("ignore::kcipt_ci.exceptions.SeriesWarning")
def test_a_series_that_lost_its_time_axis_is_refused(series):
    loaded, again = through_files(discover(series, max_lag=1, alpha=0.001), series)
    with pytest.raises(ValueError, match="lost its time axis"):
        loaded.effect("t", "y", again)


@pytest.mark.filterwarnings("ignore:Missing cells")
def test_the_flags_of_the_search_are_remembered(table, capsys):
    def run(text):
        main(text.split())
        return capsys.readouterr()

    coded = table.assign(y=table.y.mask(table.index % 40 == 0, -1.5), id=[f"p{j}" for j in range(N)])
    text = coded.to_csv(sep=";", decimal=",", index=False)
    with open("t.csv", "w") as file:
        file.write(f"A study\n{text}Source: a ward;;;\n")
    flags = "--sep ; --decimal , --skip-rows 1 --skip-footer 1 --drop id --missing=-1,5 --categorical z"
    run(f"discover t.csv {flags} --tier z --tier t --tier y -o g.json")
    expected = run(f"effect t.csv g.json t y {flags}")
    assert f"on {(coded.y != -1.5).sum()} rows" in expected.out and not expected.err
    assert run("effect t.csv g.json t y") == run("effect t.csv g.json t y --sep ;") == expected
    # The code for a missing value also holds in a file of another layout, and in Python.
    coded.drop(columns="id").to_csv("plain.csv", index=False)
    assert "read with the search's flags" in run("effect plain.csv g.json t y").err
    assert run("effect plain.csv g.json t y --sep ,") == expected
    assert str(load("g.json").effect("t", "y", coded)) == expected.out.strip()
