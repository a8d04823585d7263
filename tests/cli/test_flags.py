"""The flags that follow from the options, and the hints that name them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kcipt_ci
from kcipt_ci import discover, load
from kcipt_ci.cli import main, options
from kcipt_ci.cli.flags import parse
from kcipt_ci.cli.hints import with_hints
from kcipt_ci.exceptions import InputError

RELEASED = json.loads((Path(__file__).parents[1] / "released" / "9fcf29f" / "flags.json").read_text())
POSITIONAL = {"demo": 0, "test": 3, "discover": 1, "check": 1, "show": 1, "compare": 2, "adjust": 3, "matrix": 1}


def keywords(text):
    return options.keywords(parse(["discover", *text.split()]), discover)


@pytest.mark.parametrize("command", RELEASED)
def test_every_released_flag_is_taken_and_sets_something(command):
    def values(*words):
        found = vars(parse([command, *"xyz"[: POSITIONAL[command]], *words]))
        return {name: value for name, value in found.items() if name != "parser"}

    plain = values()
    for use in RELEASED[command]:
        assert values(*use.split()) != plain, use


def test_flags_become_keywords():
    flags = "t --tier a --tier b c --group g a b --no-same-time --trend --no-shortcut --seed 3 --lags 1 --lags 4 -B 5"
    assert keywords(flags) == {
        "categorical": [],
        "tiers": [["a"], ["b", "c"]],
        "groups": {"g": ["a", "b"]},
        "lags": [1, 4],
        "same_time": False,
        "trend": True,
        "shortcut": False,
        "rng": 3,
        "B": 5,
    }


def test_a_link_may_have_a_lag_and_leaves_the_file_alone():
    assert keywords("--require a b 2 --require 1 2 --forbid b a t.csv") == {
        "categorical": [],
        "required": [("a", "b", 2), ("1", "2")],
        "forbidden": [("b", "a")],
    }
    assert keywords("--forbid b a 0 t.csv")["forbidden"] == [("b", "a", 0)]


def test_a_required_lag_reaches_the_graph(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"]).to_csv("t.csv", index=False)
    assert (
        main(["discover", "t.csv", "--max-lag", "2", "--alpha", "0.001", "--require", "a", "b", "2", "-o", "g.json"])
        == 0
    )
    assert list(load("g.json").graph.edges) == [("a", "b", 2)] and load("g.json").evidence.basis[0] == "knowledge"


def test_a_mistyped_flag_gets_a_hint_and_the_version_is_the_library_s(capsys):
    with pytest.raises(SystemExit):
        parse(["discover", "t.csv", "--max-lags", "2"])
    assert "Did you mean --max-lag?" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"{kcipt_ci.__version__}\n"


@pytest.mark.parametrize(
    ("message", "hint"),
    [
        (InputError("Mend it.", "max_lag", "required", "rng"), " (See --max-lag, --require, --seed.)"),
        (InputError("Mend it.", "skip_footer", "latent"), " (See --skip-footer.)"),
        (ValueError("Pass max_lag too, or name the column (runs=). Leave it out."), ""),
    ],
)
def test_hints_come_from_the_listed_options_and_never_from_the_text(message, hint):
    assert with_hints(message, parse(["discover", "t.csv"]).available) == f"{message}{hint}"


def test_a_command_advises_only_its_own_flags(rng, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    a, b = rng.normal(size=(2, 100))
    discover({"a": a, "b": a + b}).save("g.json")
    assert main(["adjust", "g.json", "a", "b"]) == 0
    assert "require it" in (err := capsys.readouterr().err) and "--" not in err
    np.savetxt("t.csv", np.c_[a, b], delimiter=",", header="a,b", comments="")
    assert main(["discover", "t.csv", "--trend"]) == 2 and "(See --max-lag.)" in capsys.readouterr().err
