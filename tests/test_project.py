"""The layout, the public names, and the code that the docs show."""

import ast
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import networkx as nx
import pytest

import kcipt_ci

ROOT = Path(__file__).parents[1]
LAYERS = ["exceptions", "_utils", "data", "regression", "detect", "citest", "oracle", "graph", "search", "effect"]
LAYERS += ["record", "report", "adapters", "api", "datasets", "cli"]
ON_ARRAYS = ("regression", "citest")
NOT_FOR_ARRAYS = ("pandas", "causallearn", "sqlite3", "pathlib")


def sources():
    """Return each module's syntax tree, by its name. The package's own `__init__` only loads the others lazily."""
    paths = {*(ROOT / "kcipt_ci").glob("*/**/*.py"), *(ROOT / "kcipt_ci").glob("[a-z]*.py")}
    names = {".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path for path in paths}
    return {name: ast.parse(path.read_text("utf-8")) for name, path in names.items()}


def imports(tree):
    """Yield every imported name, whether inside a function or only for the type checker."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{alias.name}".strip(".") for alias in node.names)


def circles(trees):
    pairs = ((own, name) for own, tree in trees.items() for name in imports(tree))
    graph = nx.DiGraph((own, name if name in trees else name.rpartition(".")[0]) for own, name in pairs)
    return [each for each in nx.strongly_connected_components(graph) if len(each) > 1]


def test_imports_point_up_the_layers():
    trees = sources()
    assert {name.split(".")[1] for name in trees} == set(LAYERS)
    for module, tree in trees.items():
        own = LAYERS.index(module.split(".")[1])
        for name in imports(tree):
            package, layer, *_ = [*name.split("."), ""]
            assert package != "kcipt_ci" or layer in LAYERS[: own + 1], (module, name)
            assert LAYERS[own] not in ON_ARRAYS or package not in NOT_FOR_ARRAYS, (module, name)


def test_no_modules_import_each_other():
    assert not circles(sources())


@pytest.mark.parametrize("back", ["if TYPE_CHECKING:\n    from p.a import A", "def f():\n    from p import a"])
def test_a_hidden_circle_is_seen(back):
    assert circles({"p.a": ast.parse("import p.b"), "p.b": ast.parse(back)}) == [{"p.a", "p.b"}]


def test_no_module_reads_the_private_attributes_of_another():
    def is_own(node):
        return ast.unparse(node.value) in ("self", "cls", "super()")

    for module, tree in sources().items():
        used = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)]
        own = {node.attr for node in used if is_own(node)} | {getattr(node, "name", "") for node in ast.walk(tree)}
        assert not {node.attr for node in used} - own - {"_asdict", "_exit", "_fields", "_make", "_replace"}, module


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
    effect = names["effect"]
    assert (effect.estimate, effect.low, effect.high) == pytest.approx((3.4, 2.4, 4.5), abs=0.2)
    assert names["by_the_book"].estimate == pytest.approx(3.4, abs=0.2) and Path("quitting_smoking.png").exists()


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
def test_readme_code(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)), {})
    assert "-->" in capsys.readouterr().out


def test_links_in_the_docs_resolve():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)
