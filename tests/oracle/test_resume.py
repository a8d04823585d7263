import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

from kcipt_ci import Oracle, discover
from kcipt_ci.citest import dispatch
from kcipt_ci.oracle import engine, store

STOPPED_RUN = """
import os, signal, sys, pandas, kcipt_ci
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell passes on SIG_IGN
from kcipt_ci.citest import dispatch
run, calls = dispatch.run, []
def stop_at_the_tenth(*arguments):
    calls.append(1)
    if len(calls) == 10:
        os.kill(os.getpid(), int(sys.argv[1]))
    return run(*arguments)
dispatch.run = stop_at_the_tenth
kcipt_ci.discover(pandas.read_parquet("table.parquet"), cache_path="saved")
"""


@pytest.fixture
def computed(monkeypatch):
    calls, run = [], dispatch.run
    monkeypatch.setattr(dispatch, "run", lambda *arguments: calls.append(1) or run(*arguments))
    return calls


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes(fork, tmp_path, computed, stop):
    fork.to_parquet(tmp_path / "table.parquet")
    assert subprocess.run([sys.executable, "-c", STOPPED_RUN, str(int(stop))], cwd=tmp_path).returncode != 0
    resumed = discover(fork, cache_path=tmp_path / "saved")
    assert len(computed) == len(resumed.tests) - 9
    assert resumed.tests.equals(discover(fork).tests)


def test_saved_results_are_reused_only_for_the_same_question(tmp_path, computed, monkeypatch, rng):
    data, path = rng.integers(9, size=(2000, 3)).astype(float), tmp_path / "new" / "saved"
    first = Oracle(data, cache_path=path)(0, 1, [2])
    assert Oracle(data[:, ::-1], cache_path=str(path))(1, 2, [0]) == first and len(computed) == 1
    changed = data.copy()
    changed[1000, 2] += 1
    others = [
        (changed, {}),
        (data[:-1], {}),
        (data, {"rng": 1}),
        (data, {"kernel": "linear"}),
        (data, {"categorical": 2}),
    ]
    for table, options in others:
        Oracle(table, cache_path=path, **options)(0, 1, [2])
    monkeypatch.setattr(engine, "ALGORITHM_VERSION", -1)
    Oracle(data, cache_path=path)(0, 1, [2])
    assert len(computed) == 2 + len(others)


def execute(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_text('{"data_hash": "abc"}'),
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: path.write_bytes(path.read_bytes()[:4096] + bytes(range(256)) * 16),
        lambda path: execute(path, "UPDATE results SET pvalue = 0.5"),
        lambda path: execute(path, "PRAGMA user_version = 99"),
        lambda path: path.unlink() or execute(path, "CREATE TABLE mine (a)"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_and_untouched(fork, tmp_path, spoil):
    path = tmp_path / "saved"
    discover(fork, cache_path=path)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"cache_path.*left as it is. Choose another path.$"):
        discover(fork, cache_path=path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_cache_in_use_is_not_called_damaged(fork, tmp_path, monkeypatch):
    discover(fork, cache_path=tmp_path / "saved")
    monkeypatch.setattr(store, "_PATIENCE", 0)
    with closing(sqlite3.connect(tmp_path / "saved")) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(ValueError, match="Another process is using it"):
            discover(fork, cache_path=tmp_path / "saved")


def test_a_callable_cannot_be_saved(fork, tmp_path):
    with pytest.raises(ValueError, match="callable"):
        Oracle(fork, kernel=np.inner, cache_path=tmp_path / "saved")


def test_a_new_alpha_reuses_the_tests(fork, computed):
    found = discover(fork, alpha=0.5)
    computed.clear()
    stricter = found.with_alpha(0.001)
    assert not computed and stricter.edges.equals(discover(fork, alpha=0.001).edges)


def test_a_cache_on_a_network_share_is_reopened(fork, tmp_path, computed, monkeypatch):
    """To Windows, //tmp/folder/... is a share on the server "tmp". Here it is the same file as with one slash."""
    as_uri = PureWindowsPath.as_uri
    monkeypatch.setattr(Path, "as_uri", lambda path: as_uri(PureWindowsPath(str(path))))
    path = f"/{tmp_path}/saved 100% #1"
    assert Oracle(fork, cache_path=path)("a", "b") == Oracle(fork, cache_path=path)("a", "b") and len(computed) == 1
