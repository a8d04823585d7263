"""Workers as real processes and threads."""

import os
import signal
import subprocess
import sys
from concurrent.futures import BrokenExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from joblib import parallel_config

from kcipt_ci import discover
from kcipt_ci.citest.options import Options
from kcipt_ci.data.table import Table
from kcipt_ci.oracle import helper
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.protocol import Query
from tests.workers import real_workers

ROOT = Path(__file__).parents[2]
SPLIT = {"method": "split", "B": 2, "null": "gamma", "max_depth": 0}
UNGUARDED = f"""
import sys, numpy, kcipt_ci
sys.path.append({str(ROOT)!r})
from tests.workers import real_workers
with real_workers():
    kcipt_ci.discover(numpy.random.default_rng(0).normal(size=(50, 5)), n_jobs=3)
print("started", flush=True)
input()
"""
BUSY_AT_EXIT = """
import time
from kcipt_ci.oracle.helper import Helper
helper = Helper()
helper._executor.submit(time.sleep, 600)
"""


def gaussian(a, b=None):
    return np.exp(-((a[:, None] - (a if b is None else b)) ** 2).sum(2))


@pytest.fixture
def interruptible():
    """A shell starts a background job with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_workers_end_with_a_killed_parent(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().strip() == b"started"
        workers = [child for child in psutil.Process(parent.pid).children() if "popen" in " ".join(child.cmdline())]
        parent.kill()
    alive = psutil.wait_procs(workers, timeout=60)[1]
    assert len(workers) == 2 and all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


def test_the_interpreter_waits_for_no_helper():
    ended = subprocess.run([sys.executable, "-c", BUSY_AT_EXIT], capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (0, "")


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_joblibs_other_backends(fork, backend):
    with parallel_config(backend=backend):
        assert discover(fork, n_jobs=2).tests.equals(discover(fork, n_jobs=1).tests)


def test_a_helper_serves_the_next_search_unless_it_has_died(fork):
    def search(table):
        with real_workers(), parallel_config(backend="loky"):
            assert discover(table, n_jobs=2).tests.equals(discover(table).tests)
        return helper._idle[-1][0]

    first = search(fork)
    assert search(fork[::2]) is first
    first._executor.submit(os._exit, 1).exception(120)
    assert search(fork) is not first


def test_a_helper_says_when_it_has_lost_its_table(rng):
    engine = Engine(Table((0, 1), rng.normal(size=(2, 50)), (False, False)), Options())
    queries, process = [Query((0,), (1,), ())], helper.Helper.idle() or helper.Helper()
    expected = [result for _, result in engine.answer(queries)]
    assert process.send(engine, queries, 0).result(120) == expected
    process._executor.submit(helper._forget)
    assert process.send(engine, queries, 0).result(120) is None
    process.reset()
    assert process.send(engine, queries, 0).result(120) == expected
    process.release()


def test_a_local_function_as_the_kernel(fork):
    options = {"kernel": lambda *points: gaussian(*points), **SPLIT}
    with real_workers():
        assert discover(fork[:60], n_jobs=2, **options).tests.equals(discover(fork[:60], **options).tests)


@pytest.mark.parametrize(
    ("fail", "error"),
    [
        (lambda: 1 / 0, ZeroDivisionError),
        (lambda: os._exit(1), BrokenExecutor),
        (lambda: os.kill(os.getppid(), signal.SIGINT) or signal.pause(), KeyboardInterrupt),
    ],
)
def test_a_failure_surfaces_and_leaves_no_helper(fork, interruptible, fail, error):
    caller = os.getpid()

    def kernel(*points):
        return gaussian(*points) if os.getpid() == caller else fail()

    with real_workers(), pytest.raises(error):
        discover(fork[:60], n_jobs=2, kernel=kernel, **SPLIT)
    assert set(helper._all) == {each for each, _ in helper._idle}


def test_a_helper_stops_quietly_with_a_task_still_queued():
    """loky's thread is held up, so that it hears of the task and of the stop together."""
    code = """
import threading
from kcipt_ci.oracle.helper import Helper
helper, held, stopped = Helper(), threading.Event(), threading.Event()
helper.greeting.add_done_callback(lambda _: (held.set(), stopped.wait()))
held.wait()
helper.reset()
helper.stop()
stopped.set()
"""
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (0, "")
