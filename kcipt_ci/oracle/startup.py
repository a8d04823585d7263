"""The initializer of joblib's worker processes.

A worker imports this module before it connects to its parent, and a short search may end before then. So the module
imports little.
"""

import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress

import psutil


def settle() -> None:
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_end_with, args=(parent.pid,), daemon=True).start()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the caller too, which stops its workers


def _end_with(pid: int | None) -> None:
    """A parent that is killed cannot tell its workers to stop."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(1)
