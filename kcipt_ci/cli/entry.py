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
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it would take the system's code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    flags = parse(sys.argv[1:] if arguments is None else arguments)

    def say(kind: str, message: object) -> None:
        print(f"{kind}: {with_hints(message, flags.available)}", file=sys.stderr)

    with warnings.catch_warnings():
        for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
            warnings.simplefilter("ignore", category)  # these are other libraries' notes to programmers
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
