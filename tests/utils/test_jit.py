"""When loops are compiled, and what they accept."""

import os
import runpy
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import numba
import numpy as np
import pytest

from kcipt_ci._utils.jit import compiled
from tests.windows import deny_new_files

THREE = np.array([3], np.int64)
LOOPS = """
from kcipt_ci._utils.jit import compiled

@compiled("f8")
def double(x):
    return 2 * x

@compiled("i8[:]")
def first_doubled(values):
    return double(values[0])
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Each call defines the loops anew, as a later process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (path := tmp_path / "loops.py").write_text(LOOPS)
    return lambda: itemgetter("double", "first_doubled")(runpy.run_path(str(path), run_name=__name__))


def test_a_loop_compiles_on_first_use_and_later_loads(load, tmp_path):
    double = load()[0]
    assert not list(tmp_path.rglob("*.nbi"))
    assert double(2.5) == 5 and len(list(tmp_path.rglob("*.nbi"))) == 1
    assert load()[0].dispatcher().stats.cache_hits


def test_even_a_first_call_converts_its_arguments_or_refuses_them(load):
    double, first_doubled = load()
    with pytest.raises(TypeError, match="No matching definition"):
        first_doubled(np.arange(4)[::2])
    assert repr(first_doubled(THREE)) == repr(double(3)) == "6.0"
    assert double.dispatcher().signatures == [(numba.float64,)]


def test_threads_share_one_compilation(load):
    double = load()[0]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: double.dispatcher(), range(4)))) == 1


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_file_of_the_cache_is_replaced(load, tmp_path, suffix, kept):
    load()[1](THREE)
    paths = list(tmp_path.rglob(f"*.{suffix}"))
    assert len(paths) == 2
    for path in paths:
        os.truncate(path, int(kept * path.stat().st_size))
    assert load()[1](THREE) == 6
    assert all(loop.dispatcher().stats.cache_hits for loop in load())


@pytest.mark.parametrize("chosen", [False, True])
def test_compiling_avoids_a_folder_that_only_seems_writable(load, tmp_path, monkeypatch, chosen):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "chosen") if chosen else "")
    deny_new_files(monkeypatch, tmp_path / ("chosen" if chosen else "__pycache__"))
    assert load()[1](THREE) == 6


def test_an_error_in_a_loop_is_raised():
    with pytest.raises(numba.TypingError):
        compiled("f8")(lambda x: x.missing)(1.0)


def test_compiling_needs_no_folder_to_write_to(tmp_path, monkeypatch):
    """Code without a source file has no cache folder, just as in a read-only install with a read-only home."""
    monkeypatch.chdir(tmp_path)
    space = {}
    exec("def double(x):\n    return 2 * x", space)
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(space["double"])
    assert compiled("f8")(space["double"])(2.0) == 4


def test_compiling_survives_a_full_disk(load, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert load()[1](THREE) == 6
