"""Workers as real processes and threads."""

import os
import signal
import subprocess
import sys
import warnings
from concurrent.futures import BrokenExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from joblib import parallel_config

from kcipt_ci import discover
from kcipt_ci.citest.options import Options
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.workers import JoblibPool, Workers
from tests.workers import QUERIES, TABLE, left_by_a_search, real_workers

ROOT = Path(__file__).parents[2]
SPLIT = {"method": "split", "B": 2, "null": "gamma", "max_depth": 0}
UNGUARDED = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
from tests.workers import *
with real_workers(), Workers(TABLE, 2) as workers:
    tester = workers.tester(Engine(TABLE, Options()))
    if sys.argv[1] == "abandoned":
        next(tester.answer(QUERIES))
    list(tester.answer(QUERIES))
print("started", flush=True)
input()
"""
IN_A_CHILD = """
import multiprocessing, numpy, kcipt_ci
def search():
    kcipt_ci.discover(numpy.random.default_rng(0).normal(size=(50, 3)), n_jobs=2)
if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=search)
    child.start()
    child.join(120)  # joblib's workers would idle for 300 seconds
    print(child.exitcode)
    child.kill()
"""


def gaussian(a, b=None):
    return np.exp(-((a[:, None] - (a if b is None else b)) ** 2).sum(2))


def worker_processes(parent=None):
    children = [child for child in psutil.Process(parent).children() if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in children if "popen_loky" in " ".join(child.cmdline())]


@pytest.fixture
def interruptible():
    """A shell starts a background job with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("first_batch", ["finished", "abandoned"])
def test_workers_end_with_a_killed_parent(tmp_path, first_batch):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    command = [sys.executable, script, first_batch]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().strip() == b"started"
        workers = worker_processes(parent.pid)
        parent.kill()
    alive = psutil.wait_procs(workers, timeout=60)[1]
    assert len(workers) == 2 and all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


def test_a_child_process_can_end_after_a_search(tmp_path):
    (script := tmp_path / "script.py").write_text(IN_A_CHILD)
    assert subprocess.check_output([sys.executable, script], text=True).split()[-1] == "0"


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_joblibs_other_backends(fork, backend):
    with parallel_config(backend=backend):
        assert discover(fork, n_jobs=2).tests.equals(discover(fork, n_jobs=1).tests)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_no_engine_or_cache_outlives_a_search(backend):
    with parallel_config(backend=backend):
        assert not left_by_a_search()


def test_arrays_that_joblib_maps_from_files(fork):
    table, options = fork.assign(school=np.arange(400) // 5), {"cluster": "school", "bootstrap": 1}
    with real_workers(), parallel_config(max_nbytes=100):
        assert discover(table, n_jobs=2, **options).edges.equals(discover(table, **options).edges)


def test_results_from_workers_are_saved_and_not_sent_again(tmp_path, monkeypatch):
    expected, sent, run = dict(Engine(TABLE, Options()).answer(QUERIES)), [], JoblibPool.run

    def counted(pool, recipe, values, tasks):
        sent.append(sum(map(len, tasks := list(tasks))))
        return run(pool, recipe, values, tasks)

    monkeypatch.setattr(JoblibPool, "run", counted)
    for count in (2, 6, 6):
        with Workers(TABLE, 2) as workers:
            tester = workers.tester(Engine(TABLE, Options(), cache_path=tmp_path / "saved"))
            assert dict(tester.answer(QUERIES[:count])) == {query: expected[query] for query in QUERIES[:count]}
    assert sent == [2, 4]


def test_a_batch_that_the_caller_leaves_is_cancelled_quietly():
    with warnings.catch_warnings(record=True, action="always") as caught:
        with Workers(TABLE, 2) as workers:
            answers = workers.tester(Engine(TABLE, Options())).answer(QUERIES)
            next(answers)
        answers.close()
    assert not caught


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
def test_a_failure_surfaces_and_leaves_no_worker(fork, interruptible, fail, error):
    caller = os.getpid()

    def kernel(*points):
        return gaussian(*points) if os.getpid() == caller else fail()

    with pytest.raises(error):
        discover(fork[["a", "b"]][:60], n_jobs=2, kernel=kernel, **SPLIT)
    assert not worker_processes()
