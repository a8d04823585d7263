"""A real two-process cluster on the loopback address."""

import os
import signal
import warnings
from unittest.mock import Mock

import pandas as pd
import pytest
from joblib import parallel_config

from benchmarks.problems import random_dag
from kcipt_ci import discover
from kcipt_ci.cli import main
from kcipt_ci.oracle.engine import Engine

pytestmark = pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
TABLE = pd.DataFrame(random_dag(1, 400, 8)[0]).add_prefix("v")


@pytest.fixture
def client(need):
    distributed = need("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        distributed.LocalCluster(**settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_a_cluster_gives_the_serial_result_and_gets_the_data_once(client, monkeypatch):
    serial, submit, scatter = discover(TABLE, bootstrap=1), Mock(wraps=client.submit), Mock(wraps=client.scatter)
    monkeypatch.setattr(client, "submit", submit)
    monkeypatch.setattr(client, "scatter", scatter)
    monkeypatch.setattr(Engine, "_compute", lambda *_: pytest.fail("ran outside the cluster"))
    with parallel_config(backend="dask"):
        remote = discover(TABLE, bootstrap=1)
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
    main(["discover", path])
    serial = capsys.readouterr().out
    monkeypatch.setattr(Engine, "_compute", lambda *_: pytest.fail("ran outside the cluster"))
    assert main(["discover", path, "--scheduler", client.scheduler.address]) == 0 and capsys.readouterr().out == serial


def test_a_cluster_of_one_thread_gets_the_work(need, monkeypatch):
    distributed, serial = need("distributed"), discover(TABLE.iloc[:, :3])
    monkeypatch.setattr(Engine, "_compute", lambda *_: pytest.fail("ran outside the cluster"))
    settings = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster), parallel_config(backend="dask"):
        assert discover(TABLE.iloc[:, :3]).tests.equals(serial.tests)
