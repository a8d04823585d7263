"""Workers, and an install that cannot be written to."""

import subprocess
import sys

import numba
import psutil
import pytest
from joblib import parallel_config

from kcipt_ci import discover
from kcipt_ci._utils.jit import compiled

IDLE_WORKERS = """
import numpy, kcipt_ci
kcipt_ci.discover(numpy.random.default_rng(0).normal(size=(50, 3)), n_jobs=2)
print("started", flush=True)
input()
"""


def test_workers_end_with_a_killed_parent():
    with subprocess.Popen(
        [sys.executable, "-c", IDLE_WORKERS], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        parent.stdout.readline()
        workers = [child for child in psutil.Process(parent.pid).children() if "popen" in " ".join(child.cmdline())]
        parent.kill()
    alive = psutil.wait_procs(workers, timeout=60)[1]
    assert len(workers) == 2 and all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_joblibs_other_backends(fork, backend):
    with parallel_config(backend=backend):
        assert discover(fork, n_jobs=2).tests.equals(discover(fork, n_jobs=1).tests)


def test_compiling_needs_no_folder_to_write_to():
    """Code without a source file has no cache folder, just as in a read-only install with a read-only home."""
    space = {}
    exec("def double(x):\n    return 2 * x", space)
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(space["double"])
    assert compiled("f8")(space["double"])(2.0) == 4
