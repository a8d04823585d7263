import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from kcipt_ci import KCIPTWarning, Oracle, kcipt
from kcipt_ci._utils.threads import one_thread
from kcipt_ci.citest import permutation, split

QUERIES = [(x, y, list(z)) for x, y in combinations("abcd", 2) for z in ("", sorted(set("abcd") - {x, y}))]
SPLIT = {"method": "split", "B": 2, "null": "gamma"}


@pytest.mark.parametrize(("options", "learner"), [({}, (permutation, "learn")), (SPLIT, (split, "best_permutation"))])
def test_a_second_test_on_a_set_learns_no_permutation(fork, monkeypatch, options, learner):
    oracle = Oracle(fork, **options)
    oracle("a", "d", "c")
    monkeypatch.setattr(*learner, lambda *_: pytest.fail("learned again"))
    oracle("b", "d", "c")
    oracle("d", "b", ["c"])
    assert oracle.cache_info()[:4] == (1, 2, 1, 1)
    with pytest.raises(pytest.fail.Exception):
        oracle("a", "d", "b")


def test_features_are_computed_once_per_variable_and_set(fork):
    oracle = Oracle(fork)
    for x, y in combinations("abd", 2):
        oracle(x, y, "c")
    assert (oracle.cache_info().feature_hits, oracle.cache_info().feature_misses) == (3, 3)


@pytest.mark.parametrize("options", [{}, {"serial": True}, {**SPLIT, "distance": "regression"}])
def test_order_eviction_and_names_change_no_result(fork, options):
    table = fork[:120].mask(np.random.default_rng(0).random((120, 4)) < [0.1, 0, 0, 0.1])
    oracle, small = Oracle(table, **options), Oracle(table[list("dbca")], cache_bytes=60_000, **options)
    expected = [oracle.test(*query) for query in QUERIES]
    assert [small.test(y, x, z[::-1]) for x, y, z in QUERIES[::-1]] == expected[::-1]
    assert 0 < small.cache_info().nbytes <= 60_000 < oracle.cache_info().nbytes
    assert [kcipt(table[x], table[y], table[z], **options) for x, y, z in QUERIES] == expected


def test_a_basis_that_is_made_again_gives_the_same_result(rng):
    table = rng.normal(size=(300, 9)).cumsum(1) ** 2
    oracle = Oracle(table)
    for z in range(3, 9):
        oracle(0, 1, [z])
    assert oracle.test(2, 1, [3]) == Oracle(table).test(2, 1, [3]) and oracle.cache_info().permutation_hits == 1


def test_the_cache_follows_the_size_of_the_table(rng):
    sizes = [Oracle(rng.normal(size=(n, 12))).cache_info().max_bytes for n in (100, 1000, 10_000)]
    assert sizes == [2**26, 96_000_000, 2**29]


def test_threads_pickling_and_copying(fork):
    expected, oracle, threads = [Oracle(fork)(*query) for query in QUERIES], Oracle(fork), threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda query: oracle(*query), QUERIES * 4)) == expected * 4
    assert oracle.cache_info().misses == len(QUERIES) and threadpool_info() == threads
    for other in (pickle.loads(pickle.dumps(oracle)), copy.deepcopy(oracle)):
        assert [other(*query) for query in QUERIES] == expected


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_blas_is_limited_in_any_thread_and_then_given_back():
    def inside():
        with one_thread():
            return blas_threads()

    before = blas_threads()
    with ThreadPoolExecutor(1) as pool:
        assert inside() == pool.submit(inside).result() == inside() == {1}
        assert blas_threads() == pool.submit(blas_threads).result() == before


def test_threads_do_not_wait_where_blas_has_one_thread():
    both = threading.Barrier(2, timeout=30)

    def meet(_):
        with one_thread():
            return both.wait()

    with threadpool_limits(1), ThreadPoolExecutor(2, initializer=threadpool_limits, initargs=(1,)) as pool:
        assert set(pool.map(meet, range(2))) == {0, 1}


def test_the_data_are_copied(fork):
    array = fork.to_numpy(copy=True)
    oracle = Oracle(array)
    array[:] = 0
    assert oracle(0, 2) == Oracle(fork)("a", "c")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ((0, 4), "index 4 is out of range"),
        ((0, -1), "index -1 is out of range"),
        (("a", "bb"), "Did you mean 'b'"),
        (("a", "a"), "both hold column 'a'"),
        (("a", "b", ["c", 1]), "'b' is both tested and given"),
        (([], "b"), "at least one column"),
    ],
)
def test_bad_queries(fork, query, message):
    with pytest.raises(ValueError, match=message):
        Oracle(fork)(*query)


def test_every_spelling_of_a_category_gives_one_result(fork, rng):
    level = rng.integers(12, size=len(fork))
    table = fork.assign(a=fork.a + level % 3, b=fork.b + level % 3)
    text = pd.Series(np.array(["None", *"qwertyuiopa"])[level])
    spellings = [text, text.astype(object), text.astype("category"), text + "!", pd.Series(level).astype(str)]
    results = {Oracle(table.assign(z=z)).test("a", "b", "z") for z in spellings}
    results.add(Oracle(table.assign(z=rng.permutation(100)[level]), categorical="z").test("a", "b", "z"))
    assert len(results) == 1 and results.pop().distortion == 0


def test_nullable_types_and_rows_used(fork):
    plain = fork.assign(a=fork.a.round().mask(fork.index < 40), b=(fork.b > 0).astype(float).mask(fork.index > 379))
    nullable = Oracle(plain.astype({"a": "Int64", "b": "boolean", "c": "Float64"}))
    assert nullable.test("a", "c", "b") == Oracle(plain, categorical="b").test("a", "c", "b")
    assert [nullable.test("c", "d", given).n_samples for given in ([], ["a"], ["a", "b"])] == [400, 360, 340]


def test_an_ordered_category_is_a_scale(fork):
    grade = pd.cut(fork.a, 5, labels=["low", "fair", "mid", "good", "top"])
    assert Oracle(fork.assign(a=grade))("a", "c") == Oracle(fork.assign(a=grade.cat.codes))("a", "c")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"P{i}" for i in range(400)], "looks like an id"),
        (pd.date_range("2020", periods=400), "holds dates"),
        (["2020-01-05", "2020-02-05"] * 200, "holds dates"),
        (["1", "2", "3", "?"] * 100, r"holds '\?', first in row 3.*as missing"),
        (["*"] * 398 + ["1.5", "2"], r"holds '\*'"),
        (["0,5", "1,5"] * 200, "decimal mark"),
        ([1.0, np.inf] * 200, "infinite"),
    ],
)
def test_unusable_columns_are_named(fork, column, message):
    with pytest.raises(ValueError, match=f"Column 'odd'.*{message}"):
        Oracle(fork.assign(odd=column))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda t: 1.0, "Constant.*'odd'"),
        (lambda t: t.a, "'a' and 'odd' are copies"),
        (lambda t: np.exp(-t.b).mask(t.a > 1), "'b' and 'odd' are copies"),
        (lambda t: t.index + 1000, "row id.*'odd'"),
        (lambda t: t.a.where(t.index < 25) + t.b, "Nearly empty.*'odd'"),
        (lambda t: ["North", "South", "north ", "South"] * 100, "'odd' has both 'North' and 'north '"),
        (lambda t: np.nan, "Nearly empty.*'odd'"),
    ],
)
def test_doubtful_columns_are_named(fork, make, message):
    with pytest.warns(KCIPTWarning, match=message) as caught:
        Oracle(fork.assign(odd=make(fork)))
    assert [warning.filename for warning in caught] == [__file__]


def test_bad_tables(fork):
    for table, message in [(fork.a, "two dimensions"), (fork[["a", "a"]], "named 'a'"), (np.eye(20, 1001), "1,000")]:
        with pytest.raises(ValueError, match=message):
            Oracle(table)
