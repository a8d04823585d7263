"""A real two-process cluster on the loopback address."""

import os
import signal
import warnings
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from unittest.mock import Mock

import pandas as pd
import pytest
from joblib import parallel_config

from benchmarks.problems import random_dag
from kcipt_ci import discover
from kcipt_ci.cli import main
from kcipt_ci.oracle.engine import Engine
from tests.workers import left_by_a_search

pytestmark = pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
TABLE = pd.DataFrame(random_dag(1, 400, 8)[0]).add_prefix("v")


@contextmanager
def connect(distributed, **settings):
    settings |= {"threads_per_worker": 1, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        distributed.LocalCluster(**settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def client(need):
    with connect(need("distributed"), n_workers=2) as client:
        yield client


def test_a_cluster_gives_the_serial_result_and_gets_the_data_once(client, monkeypatch):
    serial, submit, scatter = (
        discover(TABLE, algorithm="pc", bootstrap=1),
        Mock(wraps=client.submit),
        Mock(wraps=client.scatter),
    )
    monkeypatch.setattr(client, "submit", submit)
    monkeypatch.setattr(client, "scatter", scatter)
    monkeypatch.setattr(Engine, "_compute", lambda *_: pytest.fail("ran outside the cluster"))
    with parallel_config(backend="dask"):
        remote = discover(TABLE, algorithm="pc", bootstrap=1)
    assert remote.edges.equals(serial.edges) and remote.tests.equals(serial.tests)
    tables = [call.args[0]() for call in submit.call_args_list if call.kwargs["key"].startswith("table")]
    assert [table.shape for table in tables] == [(8, 400)] and not scatter.called


def test_searches_in_a_row(client):
    with parallel_config(backend="dask"):
        found = [discover(TABLE.iloc[:, :4]) for _ in range(4)]
    assert all(each.tests.equals(found[0].tests) for each in found)


@pytest.mark.parametrize("count", [1, 2])
def test_workers_die_midway(client, monkeypatch, count):
    """With both go all the workers' copies of the table. Their nannies start new ones."""
    serial, victims, save = discover(TABLE), list(client.run(os.getpid).values())[:count], Engine.save

    def kill_during_depth_one(self, results):
        while victims and any(query.z for query in results):
            os.kill(victims.pop(), signal.SIGKILL)
        save(self, results)

    monkeypatch.setattr(Engine, "save", kill_during_depth_one)
    with parallel_config(backend="dask"):
        assert discover(TABLE).tests.equals(serial.tests) and not victims


def test_scheduler_flag(client, tmp_path, capsys, monkeypatch):
    TABLE.to_parquet(path := str(tmp_path / "t.parquet"))
    main(["discover", path, "--algorithm", "pc"])
    serial = capsys.readouterr().out
    monkeypatch.setattr(Engine, "_compute", lambda *_: pytest.fail("ran outside the cluster"))
    assert (
        main(["discover", path, "--algorithm", "pc", "--scheduler", client.scheduler.address]) == 0
        and capsys.readouterr().out == serial
    )


def test_a_cluster_of_one_thread_gets_the_work(need, monkeypatch):
    distributed, serial = need("distributed"), discover(TABLE.iloc[:, :3], algorithm="pc")
    monkeypatch.setattr(Engine, "_compute", lambda *_: pytest.fail("ran outside the cluster"))
    with connect(distributed, n_workers=1), parallel_config(backend="dask"):
        assert discover(TABLE.iloc[:, :3], algorithm="pc").tests.equals(serial.tests)


def test_a_task_that_kills_its_workers_raises(need):
    with (
        need("dask").config.set({"distributed.scheduler.allowed-failures": 0}),
        connect(need("distributed"), n_workers=1),
        parallel_config(backend="dask"),
        pytest.raises(BrokenExecutor, match=r"each worker that ran it died.*more memory"),
    ):
        discover(TABLE.iloc[:50, :2], kernel=lambda *_: os._exit(1))


def test_an_error_in_a_task_is_raised_as_it_is(client):
    with parallel_config(backend="dask"), pytest.raises(ZeroDivisionError):
        discover(TABLE.iloc[:50, :2], kernel=lambda *_: 1 / 0)


def test_cancelled_tasks_raise(need, monkeypatch):
    with connect(need("distributed"), n_workers=1, processes=False) as client, parallel_config(backend="dask"):
        submit = client.submit

        def cancelled(*call, **options):
            future = submit(*call, **options)
            if future.key.startswith("tests"):
                future.cancel()
            return future

        monkeypatch.setattr(client, "submit", cancelled)
        with pytest.raises(ConnectionError, match="Check the cluster"):
            discover(TABLE.iloc[:, :2])


@pytest.mark.parametrize(("seconds", "message"), [(0.1, r"no worker after 0\.1 seconds"), (0, "no worker. Start one")])
def test_the_wait_for_a_first_worker_is_the_users(need, seconds, message):
    with (
        connect(need("distributed"), n_workers=0),
        parallel_config(backend="dask", wait_for_workers_timeout=seconds),
        pytest.raises(TimeoutError, match=message),
    ):
        discover(TABLE)


def test_a_search_inside_a_task_leaves_its_thread_to_the_tests(need):
    def search(table):
        with parallel_config(backend="dask"):
            return discover(table).tests

    with connect(need("distributed"), n_workers=1) as client:
        assert client.submit(partial(search, TABLE.iloc[:, :3])).result(120).equals(discover(TABLE.iloc[:, :3]).tests)


def test_a_cluster_of_threads_keeps_no_engine(need):
    with connect(need("distributed"), n_workers=2, processes=False), parallel_config(backend="dask"):
        assert not left_by_a_search()
