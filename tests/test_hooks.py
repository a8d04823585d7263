"""The source uses only the public parts of other libraries, since any release may change the rest."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# These are private without an underscore to say so.
INTERNAL = ("joblib.externals", "matplotlib.cbook", "numba.core", "numba.misc", "numba.np", "numpy.core", "pandas.core")
INTERNAL += ("pandas.compat", "pandas.io.common", "pandas.util", "sklearn.externals")
DOCUMENTED = {"os._exit"}


def foreign_names(tree):
    """Yield what is imported, the attributes that are reached from it, and the modules that a string asks for."""
    bound = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                bound[alias.asname or package] = alias.name if alias.asname else package
                yield alias.name
        elif isinstance(node, ast.ImportFrom) and not node.level:
            bound |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
    for node in ast.walk(tree):
        match node:
            case ast.Attribute():
                first, *rest = ast.unparse(node).split(".")
                if first in bound and all(map(str.isidentifier, rest)):
                    yield ".".join([bound[first], *rest])
            case ast.Call(source, [ast.Constant(str(name)), *_]) | ast.Subscript(source, ast.Constant(str(name))):
                if ast.unparse(source).endswith(("import_module", "__import__", "sys.modules", "sys.modules.get")):
                    yield name


def private_names(source):
    def is_private(name):
        hidden = any(part.startswith("_") and not part.endswith("__") for part in name.split("."))
        return hidden or any(f"{name}.".startswith(f"{module}.") for module in INTERNAL)

    names = set(foreign_names(ast.parse(source))) - DOCUMENTED
    return sorted(name for name in names if not name.startswith("kcipt_ci") and is_private(name))


def test_the_source_uses_no_private_name_of_another_library():
    paths = [path for folder in ("kcipt_ci", "adapters") for path in (ROOT / folder).rglob("*.py")]
    found = {str(path.relative_to(ROOT)): names for path in paths if (names := private_names(path.read_text("utf-8")))}
    assert paths
    assert not found


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("import joblib._dask", ["joblib._dask"]),
        ("from numba.core import event", ["numba.core.event"]),
        ("from pandas.io import common", ["pandas.io.common"]),
        ("import pandas as pd; pd.io.common", ["pandas.io.common"]),
        ("import threading; threading._register_atexit(print)", ["threading._register_atexit"]),
        ("import sys; sys.modules['joblib._dask']", ["joblib._dask"]),
        ("from importlib import import_module; import_module('joblib.externals')", ["joblib.externals"]),
        ("import os, numpy; from kcipt_ci._utils import jit; os._exit(numpy.__version__)", []),
    ],
)
def test_private_names_are_found(source, names):
    assert private_names(source) == names
