"""Add the matching command-line flags to the library's messages, whose remedies are written for Python."""

import re
from collections.abc import Collection

from kcipt_ci.cli.options import OPTIONS, flag_of

# The flags for remedies that name no option, keyed by a phrase of the message.
_PHRASES = {
    "Leave it out": ["--drop"],
    "Leave out": ["--drop"],
    "The last row": ["--skip-footer"],
    "as missing": ["--missing"],
    "decimal mark or thousands separator": ["--decimal", "--thousands"],
    "pandas.to_datetime": ["--time-format"],
    "in latent": ["--latent"],
    "with latent": ["--latent"],
    "require it": ["--require"],
}
_QUOTED = re.compile(r"""(?<!\w)(['"])(?:\\.|(?!\1)[^\\])*\1(?!\w)""")
# A message names an option like `runs=`. A name with an underscore, like `max_lag`, needs no equals sign.
_NAMED = re.compile(r"\b(\w+(?==)|\w+_\w+)")


def with_hints(message: object, available: Collection[str]) -> str:
    """Add only flags that the running command has. Quoted words are the user's own, and give no hint."""
    text = str(message)
    own = _QUOTED.sub("''", text)
    hints = [
        flag for phrase, flags in _PHRASES.items() if re.search(rf"\b{re.escape(phrase)}\b", own) for flag in flags
    ]
    hints += [flag_of(OPTIONS[name]) for name in _NAMED.findall(own) if name in OPTIONS]
    shown = dict.fromkeys(flag for flag in hints if flag in available)
    return text + f" (See {', '.join(shown)}.)" * bool(shown)
