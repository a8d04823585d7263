"""When loops are compiled, and what they accept."""

import runpy
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from kcipt_ci._utils.jit import compiled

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
def load(tmp_path):
    (path := tmp_path / "loops.py").write_text(LOOPS)
    return lambda: [runpy.run_path(str(path), run_name=__name__)[name] for name in ("double", "first_doubled")]


def test_a_loop_compiles_on_first_use_and_later_loads_on_import(load):
    double, unused = load()
    assert not double.signatures and double(2.5) == 5 and not unused.signatures
    double, unused = load()
    assert double.signatures and double.stats.cache_hits and not unused.signatures


def test_even_a_first_call_converts_its_arguments_or_refuses_them(load):
    double, first_doubled = load()
    with pytest.raises(TypeError, match="No matching definition"):
        first_doubled(np.arange(4)[::2])
    assert repr(first_doubled(np.array([3]))) == repr(double(3)) == "6.0"
    assert double.signatures == [(numba.float64,)]


def test_threads_share_one_compilation(load):
    double = load()[0]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda x: repr(double(x=x)), range(4))) == ["0.0", "2.0", "4.0", "6.0"]
    assert len(double.signatures) == 1


def test_compiling_needs_no_folder_to_write_to():
    """Code without a source file has no cache folder, just as in a read-only install with a read-only home."""
    space = {}
    exec("def double(x):\n    return 2 * x", space)
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(space["double"])
    assert compiled("f8")(space["double"])(2.0) == 4


def test_compiling_survives_a_full_disk(load, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert load()[1](np.array([3])) == 6
