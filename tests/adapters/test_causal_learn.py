"""A call written for KCI, and the host's traps."""

import warnings

import numpy as np
import pytest
from causallearn.search.ConstraintBased.CDNOD import cdnod
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT

from benchmarks.problems import random_dag
from kcipt_ci import KCIPTWarning, Oracle, discover, register

NAME = register()


@pytest.fixture
def data(fork):
    return fork.to_numpy()


def test_register_is_idempotent():
    assert register() == register() == "kcipt"


@pytest.mark.parametrize("keywords", [{}, {"uc_rule": 1}, {"uc_rule": 2}, {"stable": False}, {"max_k": 1}])
def test_pc(data, keywords):
    found = pc(data, 0.05, NAME, show_progress=False, **keywords)
    assert sorted(found.find_fully_directed()) == [(0, 2), (1, 2), (2, 3)]


def test_discover_agrees_with_the_host(data):
    assert (discover(data).to_causal_learn().graph == pc(data, 0.05, NAME, show_progress=False).G.graph).all()
    assert (discover(data, algorithm="fci").to_causal_learn().graph == fci(data, NAME)[0].graph).all()


@pytest.mark.filterwarnings("ignore::kcipt_ci.KCIPTWarning")
@pytest.mark.parametrize("seed", range(3))
def test_both_routes_give_one_skeleton(seed):
    data = random_dag(seed, 200, 8, 3)[0]
    ours, theirs = discover(data, algorithm="pc").to_causal_learn(), pc(data, 0.05, NAME, show_progress=False).G
    assert ours.graph.any() and ((ours.graph != 0) == (theirs.graph != 0)).all()


def test_cdnod(data):
    domain = np.repeat([0.0, 1.0], 200)[:, None]
    shifted = data + 2 * domain * [0, 0, 0, 1]
    assert (4, 3) in cdnod(shifted, domain, 0.05, NAME, node_names=list("abcd")).find_fully_directed()
    with pytest.warns(KCIPTWarning, match="ignores max_k"):
        cdnod(shifted, domain, 0.05, NAME, max_k=1)


def test_cdnod_is_not_told_to_leave_out_its_time_index(data):
    time = np.arange(len(data))[:, None]
    assert (4, 3) in cdnod(
        data + time / 100 * [0, 0, 0, 1], time, 0.01, NAME, show_progress=False
    ).find_fully_directed()
    with pytest.warns(KCIPTWarning, match="time index"):
        CIT(np.c_[data, time], NAME)


def test_the_hosts_deep_copies_share_the_cache(data):
    test = pc(data, 0.05, NAME, show_progress=False).test
    info = test.oracle.cache_info()
    assert info.hits and info.permutation_hits and test.method == "kcipt"


def test_lists_numpy_integers_and_bad_indices(data):
    test = CIT(data, NAME)
    assert test([0, 1], np.int64(3), (np.int64(2),)) == test(3, [1, 0], [2]) == Oracle(data)([0, 1], 3, 2)
    assert test(0, 1) == test(0, 1, ())
    for query in [(0, 0), (0, -1), (0, 1, [1])]:
        with pytest.raises(ValueError, match="olumn"):
            test(*query)


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ({"kernelX": "Linear", "kernelY": "Linear"}, {"kernel": "linear"}),
        ({"kernelX": "Polynomial", "kernelY": "Polynomial", "polyd": 3}, {"kernel": "polynomial", "degree": 3}),
        ({"kernelX": "Gaussian", "kernelZ": "Linear"}, {"kernel": "gaussian", "kernel_z": "linear"}),
        ({"est_width": "median"}, {"kernel": "gaussian", "kernel_z": "gaussian"}),
        ({"est_width": "manual", "kwidthx": 2.0, "kwidthy": 2.0, "kwidthz": 0.5}, {"width": 2.0, "width_z": 0.5}),
        ({"approx": True, "use_gp": False}, {}),
        ({"kcipt_method": "split", "approx": True, "B": 2}, {"method": "split", "null": "gamma", "B": 2}),
        ({"categorical": [], "rng": 3}, {"rng": 3}),
    ],
)
def test_keywords_that_are_honoured(data, keywords, options):
    assert CIT(data, NAME, **keywords)(0, 3, [2]) == Oracle(data, **options)(0, 3, [2])


@pytest.mark.parametrize(
    "keywords",
    [
        {"use_gp": True},
        {"approx": False},
        {"est_width": "empirical"},
        {"kwidthx": 1.0},
        {"kernelX": "Linear"},
        {"null_ss": 1000},
        {"kwidthx": 1.0, "kwidthy": 2.0, "est_width": "manual"},
    ],
)
def test_keywords_without_meaning_warn_once(data, keywords):
    with pytest.warns(KCIPTWarning, match=f"{next(iter(keywords))}.*no meaning") as caught:
        pc(data, 0.05, NAME, show_progress=False, **keywords)
    assert len(caught) == 1


def test_unknown_and_misplaced_keywords(data):
    with pytest.raises(TypeError, match="Unknown option 'alfa'"):
        pc(data, 0.05, NAME, alfa=0.01)
    with pytest.raises(TypeError, match="indep_test"):
        fci(data, NAME, indep_test=NAME)
    with pytest.raises(ValueError, match="kernelZ must be"):
        CIT(data, NAME, kernelZ="rbf")


def test_missing_cells_work_and_mvpc_is_refused(data):
    gappy = np.where(np.random.default_rng(0).random(data.shape) < 0.05, np.nan, data)
    assert len(pc(gappy, 0.01, NAME, show_progress=False).find_fully_directed()) == 3
    with pytest.raises(ValueError, match="Fisher-z"):
        pc(gappy, 0.05, NAME, mvpc=True)
    with pytest.raises(ValueError, match="Fisher-z"):
        cdnod(gappy, np.arange(len(gappy))[:, None], 0.05, NAME, mvcdnod=True)


def test_a_dataframe_gets_a_remedy(fork):
    with pytest.raises(TypeError, match="discover"):
        pc(fork, 0.05, NAME)


def test_coded_categories(data, rng):
    codes = rng.permutation(50)[rng.integers(12, size=400)]
    first, second = (CIT(np.c_[data, z], NAME, categorical=[4])(0, 1, [4]) for z in (codes, codes**2 % 101))
    assert first == second


def test_a_derived_column_warns(data):
    with pytest.warns(KCIPTWarning, match="function of the set"):
        assert CIT(np.c_[data, data[:, 0] + data[:, 1]], NAME)(4, 2, (0, 1)) == 1


def test_cache_path_leaves_kcis_file_alone(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kci.json").write_text("{}")
    with pytest.warns(KCIPTWarning, match="kci.json.sqlite"):
        first = CIT(data, NAME, cache_path="kci.json")(0, 2)
    monkeypatch.setattr("kcipt_ci.citest.dispatch.run", lambda *_: pytest.fail("not saved"))
    with warnings.catch_warnings(action="error"):
        assert CIT(data, NAME, cache_path=tmp_path / "kci.json.sqlite")(2, 0) == first
    assert (tmp_path / "kci.json").read_text() == "{}"
