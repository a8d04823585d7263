"""The flags of the library's options, and the keywords that they give. Both follow from the options' declarations."""

import argparse
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from kcipt_ci._utils.options import Option, declared
from kcipt_ci.api.spec import Spec
from kcipt_ci.citest.options import Options

OPTIONS = declared(Spec) | declared(Options)

_FORMS: dict[str, dict[str, Any]] = {
    "value": {},
    "list": {"nargs": "+", "action": "extend"},
    "lists": {"nargs": "+", "action": "append"},
    "mapping": {"nargs": "+", "action": "append"},
    "links": {"nargs": 3, "action": "append"},  # see `with_lags`
}


def flag_of(option: Option) -> str:
    """A switch that is on by default is turned off with --no-, and a single letter takes a single dash."""
    name = "no-" * (option.default is True) + option.flag.replace("_", "-")
    return f"--{name}" if len(name) > 1 else f"-{name}"


def add_flags(parser: argparse.ArgumentParser, function: Callable[..., Any], title: str) -> dict[str, Any]:
    """Add a flag for each option of the function and of the test. Return the groups of flags by their titles."""
    groups: dict[str, Any] = {}
    for option in _options_of(function):
        if option.help:
            own = "time series" if option.only_for == "series" else title
            group = "the test" if option.name in declared(Options) else own
            if group not in groups:
                groups[group] = parser.add_argument_group(group)
            groups[group].add_argument(flag_of(option), dest=option.name, default=None, **_settings(option))
            if option.off:
                own_flag = f"--no-{option.flag}"
                groups[group].add_argument(
                    own_flag, dest=option.name, action="store_const", const=False, help=option.off
                )
    return groups


def keywords(flags: argparse.Namespace, function: Callable[..., Any]) -> dict[str, Any]:
    """Return the function's keywords for the flags that were given."""
    given = ((option, getattr(flags, option.name, None)) for option in _options_of(function))
    return {option.name: _value(option, words) for option, words in given if words is not None}


def with_lags(words: Sequence[str]) -> list[str]:
    """Insert an empty lag after each link that is given as only a source and a target.

    argparse cannot let a flag take either two words or three. It can let it take any number, but the flag would then
    swallow a file name that follows.
    """
    links, filled = {flag_of(option) for option in OPTIONS.values() if option.form == "links"}, list(words)
    for place in reversed([i + 3 for i, word in enumerate(words) if word in links]):
        if not "".join(filled[place : place + 1]).isdecimal():
            filled.insert(place, "")
    return filled


def _options_of(function: Callable[..., Any]) -> list[Option]:
    names = inspect.signature(function).parameters.keys() | declared(Options).keys()
    return [option for option in OPTIONS.values() if option.name in names]


def _settings(option: Option) -> dict[str, Any]:
    if option.parse is bool:
        actions = {None: argparse.BooleanOptionalAction, False: "store_true", True: "store_false"}
        return {"action": actions[option.default], "help": option.help}
    text = option.help if option.default is None else f"{option.help} (default: {option.default})"
    choices = list(option.choices) or None
    return {"type": option.parse, "choices": choices, "metavar": option.metavar, "help": text, **_FORMS[option.form]}


def _value(option: Option, words: Any) -> Any:
    if option.form == "links":
        return [(source, target, int(lag)) if lag else (source, target) for source, target, lag in words]
    if option.form == "mapping":
        merged: dict[str, list[str]] = {}
        for key, *items in words:
            merged.setdefault(key, []).extend(items)
        return merged
    return words
