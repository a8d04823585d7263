"""Each host's own algorithms, end to end."""

import runpy
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from benchmarks.problems import autoregressive
from kcipt_ci import KCIPTWarning, discover, kcipt


@pytest.fixture
def series(need, rng):
    need("tigramite")
    x, noise, other = autoregressive(rng, 501, [0.7, 0, 0.7]).T
    return np.c_[x[1:], np.abs(x[:-1]) + 0.5 * noise[1:], other[1:]]


@pytest.mark.parametrize("algorithm", ["run_pcmci", "run_pcmciplus", "run_lpcmci"])
def test_tigramite(series, algorithm):
    from tigramite.data_processing import DataFrame
    from tigramite.lpcmci import LPCMCI
    from tigramite.pcmci import PCMCI

    from kcipt_ci.adapters.tigramite import KCIPT

    search = (LPCMCI if algorithm == "run_lpcmci" else PCMCI)(DataFrame(series), KCIPT())
    found = getattr(search, algorithm)(
        tau_max=2, pc_alpha=0.005, **{"alpha_level": 0.005} if algorithm == "run_pcmci" else {}
    )
    assert np.argwhere(found["graph"] != "").tolist() == [[0, 0, 1], [0, 1, 1], [2, 2, 1]]


def test_tigramite_masks_types_and_ranking(series, rng):
    from tigramite.data_processing import DataFrame

    from kcipt_ci.adapters.tigramite import KCIPT

    codes = rng.integers(15, size=500)
    data, mask = np.c_[series[:, 1:], codes], np.tile(np.arange(500)[:, None] < 100, 3)
    test = KCIPT(mask_type="y")
    test.set_dataframe(DataFrame(data, mask=mask, data_type=np.tile([0, 0, 1], (500, 1))))
    expected = kcipt(data[100:, 0], data[100:, 1], np.char.add("c", codes[100:].astype(str)), serial=True).pvalue
    assert test.run_test([(0, 0)], [(1, 0)], [(2, 0)])[1] == expected
    x, noise = rng.normal(size=(2, 500, 1))
    values = [KCIPT().run_test_raw(x, strength * x + noise)[0] for strength in (0, 0.2, 0.5, 2)]
    assert (
        values == sorted(values)
        and 0 <= values[0] < 0.1
        and values[1] == pytest.approx(np.corrcoef(x.T, 0.2 * x.T + noise.T)[0, 1], abs=0.04)
    )


@pytest.mark.parametrize("keywords", [{}, {"variant": "stable", "orient_rule": "pvalue"}, {"orient_rule": "effect"}])
def test_pgmpy(need, fork, keywords):
    need("pgmpy")
    from pgmpy.causal_discovery import PC

    from kcipt_ci.adapters.pgmpy import KCIPT

    test = KCIPT(fork)
    found = PC(ci_test=test, show_progress=False, **keywords).fit(fork)
    assert set(found.causal_graph_.edges) == {("a", "c"), ("b", "c"), ("c", "d")}
    assert test.oracle.cache_info().permutation_misses <= 10 < test.oracle.cache_info().misses


def test_dowhy(need, fork):
    need("dowhy")
    from dowhy import CausalModel, gcm
    from dowhy.gcm.falsify import falsify_graph

    from kcipt_ci.adapters.dowhy import conditional_independence_test, independence_test

    tests = {"independence_test": independence_test, "conditional_independence_test": conditional_independence_test}
    table = fork.assign(d=np.where(fork.d > 0, "high", "low")).astype({"d": "string"})
    right, wrong = discover(table).to_dag(), nx.DiGraph([("a", "d"), ("b", "d"), ("d", "c")])
    verdicts = [gcm.refute_causal_structure(graph, table, **tests)[0].name for graph in (right, wrong)]
    assert verdicts == ["NOT_REJECTED", "REJECTED"]
    assert not falsify_graph(right, table, n_permutations=10, show_progress_bar=False, n_jobs=2, **tests).falsified
    assert CausalModel(fork, "c", "d", graph=right).identify_effect().estimands["backdoor"]


@pytest.mark.parametrize(
    ("library", "name"), [(each, each) for each in ("tigramite", "pgmpy", "dowhy")] + [("distributed", "dask")]
)
def test_example(need, library, name, capsys):
    need(library)
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"with_{name}.py"), run_name="__main__")
    assert "-->" in capsys.readouterr().out


def test_tigramites_own_keywords(series):
    from kcipt_ci.adapters.tigramite import KCIPT

    x, y, z = series.T[[0, 2, 1], :, None]
    assert KCIPT(seed=3, significance="analytic").run_test_raw(x, y, z)[1] == kcipt(x, y, z, rng=3, serial=True).pvalue
    for name, value in (("confidence", "bootstrap"), ("significance", "fixed_thres")):
        with pytest.raises(ValueError, match=f"{name} must be"):
            KCIPT(**{name: value})


@pytest.mark.parametrize("left", [0, 6])
def test_a_mask_is_never_ignored_and_never_aborts(series, left):
    from tigramite.data_processing import DataFrame
    from tigramite.pcmci import PCMCI

    from kcipt_ci.adapters.tigramite import KCIPT

    data = DataFrame(series, mask=(np.arange(500)[:, None] < 500 - left) & np.array([False, False, True]))
    with pytest.warns(KCIPTWarning, match="without mask_type"):
        PCMCI(data, KCIPT())
    with pytest.warns(KCIPTWarning, match="too few rows"):
        graph = PCMCI(data, KCIPT(mask_type="y")).run_pcmci(tau_min=1, tau_max=1, pc_alpha=0.01)["graph"]
    assert graph[0, 1, 1] == "-->" and (graph[:, 2, 1] == "-->").all()


def test_pgmpy_takes_arrays_and_scores_a_dag(need, fork):
    need("pgmpy")
    from pgmpy.base import DAG
    from pgmpy.causal_discovery import PC
    from pgmpy.metrics import FisherC

    from kcipt_ci.adapters.pgmpy import KCIPT

    found = PC(ci_test=KCIPT(fork.to_numpy()), show_progress=False).fit(fork.to_numpy()).causal_graph_
    assert set(found.edges) == {("x0", "x2"), ("x1", "x2"), ("x2", "x3")}
    metric = FisherC(ci_test=KCIPT(fork), show_progress=False)
    right, wrong = (metric(fork, DAG(list(map(tuple, arcs.split())))) for arcs in ("ac bc cd", "ac bc ad"))
    assert wrong < 0.01 < right


@pytest.mark.parametrize("correlation", [0.5, 0.8, 0.99])
def test_tigramites_value_does_not_saturate(series, rng, correlation):
    from kcipt_ci.adapters.tigramite import KCIPT

    x, noise, z = rng.normal(size=(3, 8000, 1))
    y = correlation * x + (1 - correlation**2) ** 0.5 * noise
    assert KCIPT().run_test_raw(x + z, y - z, z)[0] == pytest.approx(correlation, abs=0.03)
