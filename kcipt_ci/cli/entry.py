"""Run one command, and turn the library's warnings and errors into messages."""

import sys
import warnings
from collections.abc import Sequence

from kcipt_ci._utils.warnings import KCIPTWarning
from kcipt_ci.cli.flags import build, with_hints


def main(arguments: Sequence[str] | None = None) -> int:
    flags = build().parse_args(arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("always", KCIPTWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {with_hints(message)}", file=sys.stderr)
        try:
            flags.run(flags)
        except (ValueError, OSError, ImportError) as error:
            print(f"error: {with_hints(error)}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            print("Stopped. With --cache-path, a rerun goes on from here.", file=sys.stderr)
            return 130
    return 0
