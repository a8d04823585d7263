"""Add the matching command-line flags to the library's messages, whose remedies are written for Python."""

from collections.abc import Collection

from kcipt_ci.cli.options import OPTIONS, flag_of
from kcipt_ci.exceptions import InputError, KCIPTWarning


def with_hints(message: object, available: Collection[str]) -> str:
    """Add the flags for the options that a warning or an error lists, if the running command has them."""
    names = message.options if isinstance(message, InputError | KCIPTWarning) else ()
    flags = (flag_of(OPTIONS[name]) if name in OPTIONS else f"--{name.replace('_', '-')}" for name in names)
    shown = [flag for flag in flags if flag in available]
    return str(message) + f" (See {', '.join(shown)}.)" * bool(shown)
