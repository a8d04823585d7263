"""The layout, the public names, and the code that the docs show."""

import ast
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kcipt_ci

ROOT = Path(__file__).parents[1]
LAYERS = ["_utils", "data", "regression", "citest", "oracle", "graph", "search", "effect", "report"]
LAYERS += ["adapters", "api", "datasets", "cli"]
ON_ARRAYS = ("regression", "citest")
NOT_FOR_ARRAYS = ("pandas", "causallearn", "sqlite3", "pathlib")


def test_imports_point_up_the_layers():
    files = {*(ROOT / "kcipt_ci").glob("*/**/*.py"), *(ROOT / "kcipt_ci").glob("[a-z]*.py")}
    assert {path.relative_to(ROOT).parts[1].removesuffix(".py") for path in files} == set(LAYERS)
    for path in files:
        own = LAYERS.index(path.relative_to(ROOT).parts[1].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in (f"{getattr(node, 'module', '')}.{alias.name}".strip(".") for alias in node.names):
                    package, layer, *_ = [*name.split("."), ""]
                    assert package != "kcipt_ci" or layer in LAYERS[: own + 1], (path, name)
                    assert LAYERS[own] not in ON_ARRAYS or package not in NOT_FOR_ARRAYS, (path, name)


def test_import_loads_no_host_and_a_missing_one_gets_a_hint():
    code = """
import sys
import kcipt_ci.oracle.workers
assert not {"pandas", "networkx", "scipy.optimize", "scipy.spatial"} & set(sys.modules), "a worker needs none of these"
from kcipt_ci import *
discover([[i % 7, i % 5] for i in range(35)], algorithm='fci')
assert not {"causallearn", "matplotlib", "tigramite", "pgmpy", "dowhy", "distributed"} & set(sys.modules)
sys.modules["tigramite"] = None
import kcipt_ci.adapters.tigramite
"""
    assert (
        'pip install ".[tigramite]"'
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_the_library_names_no_flag_of_the_command():
    for path in (ROOT / "kcipt_ci").glob("*/**/*.py"):
        assert path.parent.name == "cli" or not re.search(r"[ (]--[a-z]", path.read_text("utf-8")), path


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for path in (ROOT / "kcipt_ci").glob("*/**/*.py")}
    assert set(listed) == {"kcipt_ci", *(".".join(folder.parts) for folder in folders)}


def test_public_names():
    assert kcipt_ci.__all__ == sorted(
        ["KCIPTWarning", "Oracle", "check", "datasets", "discover", "kcipt", "load", "register", "Discovery", "Result"]
    )
    assert all(hasattr(kcipt_ci, name) for name in kcipt_ci.__all__)


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
@pytest.mark.parametrize("name", ["swap_for_kci", "diabetes", "henon_chain", "german_inflation"])
def test_example(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert "-->" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_the_tutorial_prints_what_it_shows_and_agrees_with_the_textbook(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tutorial = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", tutorial, re.S)), names := {})
    printed = capsys.readouterr().out
    assert all(edge in printed for edge in re.findall(r"^\w+ -[->]+ \w+", tutorial, re.M))
    assert 2 < names["effect"].low < 3.4 < names["effect"].high < 4.5
    assert names["by_the_book"].estimate == pytest.approx(3.4, abs=0.2) and Path("quitting_smoking.png").exists()


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_readme_code(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)), {})
    assert "-->" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_the_recipe_for_imputing_drops_an_edge_that_missing_cells_made(rng):
    x, y, noise = rng.normal(size=(3, 1000))
    table = pd.DataFrame({"x": x, "y": np.where(x + y + noise > 0.5, np.nan, y), "c": x + y + noise})
    table["site"] = rng.choice(["north", "south"], 1000)
    assert kcipt_ci.discover(table).graph.to_undirected().has_edge("x", "y")
    recipe = (ROOT / "docs" / "real-rows.md").read_text("utf-8").partition("### Comparing with imputed data")[2]
    exec(re.findall(r"```python\n(.*?)```", recipe, re.S)[0], names := {"table": table})
    assert names["counts"][frozenset("xy")] < 3 < names["counts"][frozenset("yc")]


def test_links_in_the_docs_resolve():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)
