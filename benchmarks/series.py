"""Lagged graphs of Hénon chains beside PCMCI and the same search with KCI, and the level on AR series."""

import warnings
from contextlib import nullcontext
from unittest import mock

import numpy as np
from causallearn.utils.KCI.KCI import KCI_CInd, KCI_UInd

from benchmarks.problems import autoregressive
from benchmarks.trials import command_line, print_table, timed, trials
from kcipt_ci import datasets, discover, kcipt
from kcipt_ci.citest.result import Result

ALPHA = 0.01
# Maps, rows, max_lag, observation noise, and the number of seeds for each method.
STUDIES = [
    (5, 500, 2, 0.0, {"kcipt": 20, "kci": 3, "parcorr": 20}),
    (3, 300, 2, 0.0, {"kcipt": 3, "parcorr": 3, "cmiknn": 3}),
    (5, 1000, 4, 0.0, {"kcipt": 10, "parcorr": 10}),
    (20, 1000, 2, 0.0, {"kcipt": 4, "parcorr": 4}),
    (5, 500, 2, 0.1, {"kcipt": 20, "parcorr": 20}),
    (5, 1000, 2, 0.1, {"kcipt": 20, "parcorr": 20}),
]


def with_kci(x, y, z, *_):
    """Stands in for the test inside our search. KCI has no check for an exact function, so that probe costs nothing."""
    if x == y:
        return Result(0.0, 0.0, 0.0, 0)
    arrays = [np.array([column.values for column in part]).T for part in (x, y, z) if part]
    return Result(0.0, float((KCI_CInd if z else KCI_UInd)().compute_pvalue(*arrays)[0]), 0.0, 0)


def our_search(data, max_lag, test):
    replaced = mock.patch("kcipt_ci.citest.dispatch.run", with_kci) if test == "kci" else nullcontext()
    with replaced, warnings.catch_warnings(action="ignore"):
        return set(
            map(tuple, discover(data, max_lag=max_lag, alpha=ALPHA).edges[["source", "target", "lag"]].to_numpy())
        )


def pcmci(data, max_lag, test):
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.cmiknn import CMIknn
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    chosen = ParCorr() if test == "parcorr" else CMIknn(sig_samples=100, sig_blocklength=1, workers=1, seed=0)
    found = PCMCI(DataFrame(data.to_numpy()), chosen).run_pcmci(
        tau_min=1, tau_max=max_lag, pc_alpha=0.05, alpha_level=ALPHA
    )
    return {(data.columns[a], data.columns[b], lag) for a, b, lag in np.argwhere(found["graph"] == "-->")}


def henon_f1(test, maps, n, max_lag, noise, seed):
    """Return F1 of the directed links between maps, and of every link with its lag."""
    data, truth = datasets.henon_network(n, maps, noise=noise, rng=seed)
    exact = (our_search if test in ("kcipt", "kci") else pcmci)(data, max_lag, test), set(map(tuple, truth.to_numpy()))
    between = [{(a, b) for a, b, _ in links if a != b} for links in exact]
    return [2 * len(found & true) / (len(found) + len(true)) for found, true in (between, exact)]


def false_links(coefficient, seed):
    edges = discover(autoregressive(np.random.default_rng(seed), 500, [coefficient] * 4), max_lag=2).edges
    return (edges.source != edges.target).sum() / 24


def single_test(coefficient, seed):
    a, b = autoregressive(np.random.default_rng(seed), 500, [coefficient] * 2).T
    return kcipt(a, b, serial=True).pvalue, kcipt(a, b).pvalue


def main():
    parser = command_line(__doc__)
    parser.add_argument("--speed", action="store_true", help="only time the search, with KCIPT and with KCI")
    options = parser.parse_args()
    if options.speed:
        our_search(datasets.henon_network(100, 2).data, 1, "kcipt")  # leaves imports out of the timing
        chains = [datasets.henon_network(500, rng=seed).data for seed in range(2)]
        ours, theirs = (np.mean([timed(our_search, data, 2, test)[0] for data in chains]) for test in ("kcipt", "kci"))
        print(f"5 maps, n = 500: {ours:.2f} s with KCIPT, {theirs:.1f} s with KCI, {theirs / ours:.0f} times as long")
        return

    def run(function, arguments, count):
        return trials(function, arguments, 1 if options.quick else count, options.jobs)

    rows = [
        (*setting, test, count, *run(henon_f1, (test, *setting), count).mean(0))
        for *setting, counts in STUDIES
        for test, count in counts.items()
    ]
    print_table(("Maps", "n", "max_lag", "Noise", "Test", "Seeds", "F1 between maps", "F1 with lags"), rows)
    rows = [
        (str(c), run(false_links, (c,), 30).mean(), *(run(single_test, (c,), 400) < 0.05).mean(0))
        for c in (0.5, 0.9, 0.95)
    ]
    print_table(("AR coefficient", "False links", "One test, serial", "One test, not serial"), rows)


if __name__ == "__main__":
    main()
