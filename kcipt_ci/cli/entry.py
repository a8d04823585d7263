"""Run one command, and turn the library's warnings and errors into messages."""

import io
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor

from kcipt_ci._utils.warnings import KCIPTWarning
from kcipt_ci.cli.flags import build, with_hints

_LESS_MEMORY = (
    "Use fewer rows, columns (--columns), lags (--max-lag) or workers (--n-jobs). "
    "With --cache-path, a rerun keeps the tests done."
)


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack the letters of a name
    flags = build().parse_args(arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("always", KCIPTWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {with_hints(message)}", file=sys.stderr)
        try:
            flags.run(flags)
        except (ValueError, OSError, ImportError) as error:
            print(f"error: {with_hints(error)}", file=sys.stderr)
            return 2
        except (MemoryError, BrokenExecutor) as error:
            cause = "Out of memory" if isinstance(error, MemoryError) else "A worker died, perhaps for lack of memory"
            print(f"error: {cause}. {_LESS_MEMORY}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            print("Stopped. With --cache-path, a rerun goes on from here.", file=sys.stderr)
            return 130
    return 0
