"""The initializer of joblib's worker processes.

A worker imports this module before it connects to its parent, and a short search may end before then. So the module
imports little.
"""

import multiprocessing
import signal

from kcipt_ci._utils.orphans import end_with_parent

is_new_worker = False  # true in a worker process until its first task is done


def settle() -> None:
    global is_new_worker
    if multiprocessing.parent_process():
        is_new_worker = True
        end_with_parent()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the caller too, which stops its workers
