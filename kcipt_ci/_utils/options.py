"""How an option is declared. Its check, its flag, the hint for a typo and its provenance all follow from that.

An option is a field of a frozen dataclass, written `name: Annotated[type, Option(...)] = default`.
"""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

Check = Callable[[str, Any], None]  # takes the option's name and value, and raises an error that names the remedy


@dataclass(frozen=True)
class Option:
    """What is known of an option beside its name, type and default.

    Attributes
    ----------
    help, metavar
        The text of its flag. An option without `help` has no flag of its own.
    parse
        Turns one word of the command line into a value. `bool` makes the flag a switch.
    form
        What the flag takes: one "value" or one "list". With the other forms the flag can be repeated, and each use adds
        a list ("lists"), a source, a target and an optional lag ("links"), or a key and its list ("mapping").
    flag
        The flag's name, if it is not the option's.
    check, choices
        A function that validates the value, or the allowed values. None is allowed if it is the default.
    only_for
        The option may differ from its default only for a time "series", or under the method "split".
    off
        The help of a second, negated flag, which gives False.
    recorded
        Whether it can change a result, and so belongs in the provenance.
    name, default
        `declared` fills these in from the field.
    """

    help: str = ""
    metavar: str | tuple[str, ...] | None = None
    parse: Callable[[str], Any] = str
    form: Literal["value", "list", "lists", "links", "mapping"] = "value"
    flag: str = ""
    check: Check | None = None
    choices: Collection[str] = ()
    only_for: Literal["", "series", "split"] = ""
    off: str = ""
    recorded: bool = True
    name: str = ""
    default: Any = None

    def is_given(self, value: Any) -> bool:
        return value is not None and (self.default is None or value != self.default)


def declared(owner: Any) -> dict[str, Option]:
    """Return the options of a dataclass, or of one of its instances, by name."""
    return {
        field.name: replace(option, name=field.name, default=field.default, flag=option.flag or field.name)
        for field in fields(owner)
        for option in getattr(field.type, "__metadata__", ())
    }


def check_each(settings: Any) -> None:
    """Check each option's value separately. If an option has a `check`, its `choices` are not checked here."""
    for name, option in declared(settings).items():
        value = getattr(settings, name)
        if value is None and option.default is None:
            continue
        if option.check:
            option.check(name, value)
        elif option.choices:
            check_choice(name, value, option.choices)


def check_choice(name: str, value: Any, choices: Collection[str], besides: str = "") -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}{besides}; got {value!r}.")


def refuse_unknown(given: Iterable[str], known: Mapping[str, str]) -> None:
    """`known` maps each spelling that a user may try, an option's name or its flag's, to the name."""
    names = list(dict.fromkeys(known.values()))
    for name in given:
        if name not in names:
            close = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {known[close[0]]!r}?" if close else f"The options are {', '.join(names)}."
            raise TypeError(f"Unknown option {name!r}. {hint}")


def spellings(options: Iterable[Option]) -> dict[str, str]:
    return {spelling: option.name for option in options for spelling in (option.name, option.flag)}
