"""Every name in the reference has a docstring with types, what it returns, and an example that runs."""

import doctest
import inspect
import pkgutil
import re
from pathlib import Path

import pytest
from matplotlib import pyplot

import kcipt_ci

PAGES = sorted((Path(__file__).parents[1] / "docs" / "reference").glob("*.md"))
NAMES = [name for page in PAGES for name in re.findall(r"^::: (\S+)", page.read_text("utf-8"), re.M)]


def documented(name):
    """Return the object, and the public methods and properties of a class whose own interface it is."""
    if "tigramite" in name:
        pytest.importorskip("tigramite")
    found = pkgutil.resolve_name(name)
    if not inspect.isclass(found) or ".adapters." in name:
        return [found]
    members = (member for key, member in inspect.getmembers(found) if not key.startswith("_") or key == "__call__")
    return [found, *(member for member in members if inspect.isfunction(member) or isinstance(member, property))]


def test_the_reference_has_every_public_name():
    functions = [f"datasets.{name}" for name in kcipt_ci.datasets.__all__]
    assert {f"kcipt_ci.{name}" for name in {*kcipt_ci.__all__, *functions} - {"datasets"}} <= set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_have_types_and_results_are_described(name):
    for each in documented(name):
        text = inspect.getdoc(each)
        if inspect.isfunction(each) or "Parameters\n" in text:
            typed = {word.strip(" *") for line in re.findall(r"^(\S.*) : \S", text, re.M) for word in line.split(",")}
            assert set(inspect.signature(each).parameters) - {"self"} <= typed, each
        if inspect.isfunction(each) and inspect.signature(each).return_annotation is not None:
            assert "Returns\n-------" in text, each


@pytest.mark.parametrize("name", NAMES)
def test_examples_run(name):
    for each in documented(name):
        example = doctest.DocTestParser().get_doctest(inspect.getdoc(each), {}, name, None, None)
        outcome = doctest.DocTestRunner().run(example)
        assert outcome.attempted and not outcome.failed, each
    pyplot.close("all")
