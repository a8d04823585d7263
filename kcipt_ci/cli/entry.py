"""Run one command, and turn the library's warnings and errors into messages."""

import io
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor

from kcipt_ci.cli.flags import parse
from kcipt_ci.cli.hints import with_hints
from kcipt_ci.exceptions import InputError, KCIPTWarning

_LESS_MEMORY = "Use fewer rows, columns, lags (max_lag) or workers (n_jobs). With cache_path, a rerun goes on."


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack the letters of a name
    flags = parse(sys.argv[1:] if arguments is None else arguments)

    def say(kind: str, message: object) -> None:
        print(f"{kind}: {with_hints(message, flags.available)}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("always", KCIPTWarning)
        warnings.showwarning = lambda message, *_, **__: say("warning", message)
        try:
            flags.run(flags)
        except (ValueError, OSError, ImportError) as error:
            say("error", error)
            return 2
        except (MemoryError, BrokenExecutor) as error:
            cause = "Out of memory" if isinstance(error, MemoryError) else "A worker died, perhaps for lack of memory"
            say("error", InputError(f"{cause}. {_LESS_MEMORY}", "max_lag", "n_jobs", "cache_path"))
            return 2
        except KeyboardInterrupt:
            resume = " With --cache-path, a rerun goes on from here." * ("--cache-path" in flags.available)
            print(f"Stopped.{resume}", file=sys.stderr)
            return 130
    return 0
