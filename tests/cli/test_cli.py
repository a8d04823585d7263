import numpy as np
import pandas as pd
import pytest

from kcipt_ci import Oracle, datasets
from kcipt_ci.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(list(arguments)), *capsys.readouterr())


@pytest.fixture
def table(fork):
    return fork[:150].round(3).rename(columns={"d": "größe"}).assign(kind=np.resize(["None", "some", "all"], 150))


@pytest.fixture
def clean(run, table):
    table.to_csv("clean.csv", index=False)
    status, out, err = run("discover", "clean.csv")
    assert (status, err) == (0, "") and "c --> größe" in out and "150 rows" in out
    return out


def text(table, **options):
    return table.to_csv(index=False, **options)


FILES = {
    "bom": (lambda t: text(t).encode("utf-8-sig"), [], None),
    "crlf": (lambda t: text(t, lineterminator="\r\n").encode(), [], None),
    "blank rows": (lambda t: (text(t).replace("\n", "\n\n", 5) + ",,,,\n").encode(), [], None),
    "padding": (lambda t: text(t).replace(",", " , ").replace("all\n", "all \n", 9).encode(), [], None),
    "trailing separator": (lambda t: text(t).replace("\n", ",\n").encode(), [], None),
    "semicolons": (lambda t: text(t, sep=";").encode(), ["--sep", ";"], "--sep"),
    "tabs": (lambda t: text(t, sep="\t").encode(), ["--sep", "tab"], "--sep tab"),
    "title": (lambda t: ("My study\n" + text(t)).encode(), ["--skip-rows", "1"], "--skip-rows"),
    "padded title": (lambda t: ("My study,,,,\n" + text(t)).encode(), ["--skip-rows", "1"], "--skip-rows"),
    "no header": (lambda t: text(t, header=False).encode(), ["--names", "a", "b", "c", "größe", "kind"], "--no-header"),
    "decimal commas": (lambda t: text(t, decimal=",").encode(), ["--decimal", ","], "--decimal"),
    "both": (lambda t: text(t, sep=";", decimal=",").encode(), ["--sep", ";", "--decimal", ","], "--sep"),
    "cp1252": (lambda t: text(t).encode("cp1252"), ["--encoding", "cp1252"], "--encoding"),
    "index": (lambda t: t.to_csv().encode(), ["--drop", "Unnamed: 0"], "--drop"),
    "id": (lambda t: text(t.assign(id="P" + t.index.astype(str))).encode(), ["--drop", "id"], "'id'.*--drop"),
}


@pytest.mark.parametrize(("content", "flags", "message"), FILES.values(), ids=FILES)
def test_a_file_reads_right_or_names_its_flag(run, table, clean, tmp_path, content, flags, message):
    (tmp_path / "odd.csv").write_bytes(content(table))
    assert run("discover", "odd.csv", *flags) == (0, clean, "")
    if message:
        status, out, err = run("discover", "odd.csv")
        assert (status, out) == (2, "") and pd.Series([err]).str.contains(f"^error: .*{message}").all()


def test_parquet_and_xlsx(run, table, clean):
    table.to_parquet("t.parquet")
    table.to_excel("t.xlsx", index=False, startrow=2)
    assert run("discover", "t.parquet") == run("discover", "t.xlsx", "--skip-rows", "2") == (0, clean, "")


def test_a_stray_marker_is_never_a_category(run, table):
    table.assign(a=table.a.round().astype(object).mask(table.index == 7, "n.d.")).to_csv("t.csv", index=False)
    status, _, err = run("discover", "t.csv")
    assert status == 2 and "'a' looks numeric but holds 'n.d.', first in row 8" in err and "--missing" in err
    assert "n_samples   149" in run("test", "t.csv", "a", "b", "--missing", "n.d.")[1]


def test_ambiguous_files_are_refused(run, tmp_path):
    (tmp_path / "t.csv").write_text("a;b\n" + "1,5;1.234\n2,5;999\n" * 10)
    assert "--thousands" in run("discover", "t.csv", "--sep", ";", "--decimal", ",")[2]
    (tmp_path / "t.csv").write_text("x,p,1.5\n" + "y,q,2.5\nx,q,3.5\n" * 10)
    assert "--no-header" in run("discover", "t.csv")[2]


def test_test_command(run, table, clean):
    options = {"method": "split", "B": 3, "null": "gamma", "rng": 4}
    flags = ["--method", "split", "-B", "3", "--null", "gamma", "--seed", "4"]
    assert f"pvalue      {Oracle(table)('a', 'b', ['c']):.4g}" in run("test", "clean.csv", "a", "b", "--given", "c")[1]
    assert f"pvalue      {Oracle(table, **options)('a', 'b'):.4g}" in run("test", "clean.csv", "a", "b", *flags)[1]


def test_knowledge_columns_and_output(run, clean):
    flags = ["--columns", "a", "b", "c", "--require", "b", "a", "--tier", "a", "b", "--tier", "c", "-o", "g.csv"]
    assert run("discover", "clean.csv", *flags)[0] == 0
    assert pd.read_csv("g.csv")[["source", "target"]].sum(axis=1).tolist() == ["ac", "ba", "bc"]


def test_time_series(run):
    data = datasets.henon_network(300, 2, links=[(0, 1)]).data
    data.assign(day=pd.date_range("2020", periods=300).strftime("%d.%m.%Y")).to_csv("t.csv", index=False)
    assert (
        "m0 --> m1 (lag 1)"
        in run("discover", "t.csv", "--max-lag", "2", "--time", "day", "--time-format", "%d.%m.%Y")[1]
    )
    data.mask(np.c_[data.index == 100, data.index == 100]).to_csv("gap.csv", index=False)
    status, out, _ = run("discover", "gap.csv", "--max-lag", "2", "-o", "g.json")
    assert status == 0 and "m0 --> m1 (lag 1)" in out and "on 298 rows" in out


@pytest.fixture
def daily(rng):
    x, noise = rng.normal(size=(2, 300))
    days = pd.date_range("2020", periods=300)
    return pd.DataFrame({"day": days, "x": x, "y": np.roll(x, 3) + noise})


def test_series_flags(run, daily):
    t = np.arange(300)
    shared = 3 * np.sin(t * 2 * np.pi / 7) + t / 30
    daily.assign(x=daily.x + shared, y=daily.y + shared).to_csv("t.csv", index=False)
    flags = ["--time", "day", "--lags", "1", "3", "--alpha", "0.001"]
    status, out, err = run("discover", "t.csv", *flags)
    assert (status, err) == (0, "") and "1 edges" in out and "a season of 7 steps" in out and "straight trend" in out
    assert "Corrected: removed" not in run("discover", "t.csv", *flags, "--no-trend", "--no-season", "--no-filled")[1]
    assert "took max_lag=3" in run("discover", "t.csv", "--time", "day", "--max-lag", "auto")[1]
    run("discover", "t.csv", *flags, "-o", "g.json")
    out = run("effect", "t.csv", "g.json", "x", "y", "--lag", "1,3-4")[1]
    assert "at lags 1, 3, 4: in sum" in out and "lag 4:" in out
    table = daily.assign(x=daily.x + shared, y=daily.y + shared + 9 * (t > 99), era=t > 99, use=t < 250)
    table.to_csv("t.csv", index=False)
    flags += ["--trend", "--season", "7", "--context", "era", "--mask", "use", "--columns", "x", "y"]
    status, out, err = run("discover", "t.csv", *flags)
    assert (status, err) == (0, "") and "1 edges" in out and "247 rows" in out and "x --> y (lag 3)" in out


@pytest.mark.parametrize("layout", ["%Y%m%d", "%d%m%Y", "%d.%m.%Y %H:%M %z"])
def test_time_format(run, daily, layout):
    daily.assign(day=daily.day.dt.tz_localize("Europe/Berlin").dt.strftime(layout)).to_csv("t.csv", index=False)
    flags = ["discover", "t.csv", "--lags", "3", "--time", "day", "--time-format"]
    status, out, err = run(*flags, layout)
    assert (status, err) == (0, "") and "297 rows" in out and "x --> y (lag 3)" in out
    assert "in row 1, which does not fit" in run(*flags, "%Y-%j")[2]


@pytest.mark.parametrize("flags", [["--drop", "day"], ["--columns", "x", "y"]])
@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d"])
def test_a_column_that_is_left_out_still_shows_the_order(run, daily, flags, layout):
    table = daily.assign(day=daily.day.dt.strftime(layout))
    table.to_csv("t.csv", index=False)
    assert "x --> y (lag 3)" in run("discover", "t.csv", "--lags", "3", *flags)[1]
    table[::-1].to_csv("t.csv", index=False)
    status, _, err = run("discover", "t.csv", "--lags", "3", *flags)
    assert status == 2 and "'day'" in err and "newest first" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv"], "no file"),
        (["clean.csv", "--columns", "aa"], "no column 'aa'"),
        (["clean.csv", "--encoding", "klingon"], "not a known encoding"),
        (["clean.csv", "--skip-rows", "999"], "holds no table"),
        (["clean.csv", "-o", "clean.csv"], "overwrite the input"),
        (["clean.csv", "-o", "no/g.csv"], "folder does not exist"),
        (["clean.csv", "--cache-path", "clean.csv"], "left as it is"),
        (["clean.csv", "--alpha", "2"], "alpha must be"),
    ],
)
def test_user_errors(run, clean, arguments, message):
    status, out, err = run("discover", *arguments)
    assert (status, out) == (2, "") and message in err and "Traceback" not in err


def test_demo(run, tmp_path):
    status, out, err = run("demo")
    assert not err and "heat --> pests" in out and "by shape" in out
    assert status == 0 and "Precision 1.00, recall 1.00" in out and (tmp_path / "kcipt_demo.png").stat().st_size
