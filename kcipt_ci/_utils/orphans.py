"""Keep a worker from outliving a parent that is killed, which cannot tell it to stop."""

import multiprocessing
import os
import threading
import time
from contextlib import suppress

import psutil


def end_with_parent() -> None:
    """Call this in a worker process."""

    def watch(pid: int | None) -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    if process := multiprocessing.parent_process():
        threading.Thread(target=watch, args=(process.pid,), daemon=True).start()
