import pytest

from kcipt_ci._utils import folders
from kcipt_ci.report import destination
from tests.windows import deny_new_files


def test_a_probe_leaves_nothing(tmp_path):
    folders.probe(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_only_seems_writable_is_refused_at_once(tmp_path, monkeypatch):
    deny_new_files(monkeypatch, tmp_path)
    with pytest.raises(ValueError, match=r"its folder takes no new file \(Access is denied\)"):
        destination.check(tmp_path / "graph.json")
