"""Lagged graphs beside PCMCI+, false links between unrelated series, and how often a component is found."""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import series_worlds as worlds
from benchmarks.problems import autoregressive
from benchmarks.trials import command_line, print_table, trials
from kcipt_ci import discover, kcipt
from kcipt_ci.api.discovery import record_of

ALPHA = 0.01
_SHUFFLES = 200  # for CMIknn: the fewest that leave it any power at this alpha


def ours(table, options):
    """Return the edges as (source, kind, target, lag), and a score for each (source, target)."""
    found = discover(table, alpha=ALPHA, **options)
    edges = found.edges[["source", "kind", "target", "lag"]].itertuples(index=False)
    return list(edges), found.scores.groupby(["source", "target"]).score.max().to_dict()


def pcmci_plus(table, options, test):
    """It has no options for trends, seasons or units, so it is not told of them."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.cmiknn import CMIknn
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    table = table.drop(columns="unit", errors="ignore")
    chosen = ParCorr() if test == "parcorr" else CMIknn(sig_samples=_SHUFFLES, sig_blocklength=1, workers=1, seed=0)
    search, names = PCMCI(DataFrame(table.to_numpy().copy()), chosen), table.columns
    found = search.run_pcmciplus(tau_min=int("same_time" not in options), tau_max=options["max_lag"], pc_alpha=ALPHA)
    edges = [(names[i], found["graph"][i, j, lag], names[j], lag) for i, j, lag in np.argwhere(found["graph"] != "")]
    return edges, {(names[i], names[j]): -p for (i, j), p in np.ndenumerate(found["p_matrix"].min(2))}


def small_nonlinear(rng, n):
    """A problem that CMIknn can finish."""
    links = [(0, 1, 1, lambda v: 0.6 * np.abs(v)), (1, 2, 1, lambda v: 1.2 * np.sin(v))]
    return worlds.simulate(rng, n, [0.6] * 3, links), links, {"max_lag": 1}


def one_graph(method, world, n, seed):
    """Return F1, same-time arrows right and wrong, the AUROC of ordered pairs, and CPU seconds.

    "kcipt" is given only the longest lag and the runs. "told" has the world's other options too.
    """
    table, truth, options = worlds.draw(worlds.WORLDS.get(world, small_nonlinear), seed, n)
    with warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        given = {key: options[key] for key in options if key in ("max_lag", "runs") or method == "told"}
        edges, scores = ours(table, given) if method in ("kcipt", "told") else pcmci_plus(table, options, method)
        seconds = time.process_time() - start
    pairs, true = [pair for pair in scores if pair[0] != pair[1]], {link[:2] for link in truth}
    auroc = roc_auc_score([pair in true for pair in pairs], [scores[pair] for pair in pairs])
    return [*worlds.score(edges, truth), auroc, seconds]


def false_links(coefficient, max_lag, seed):
    with warnings.catch_warnings(action="ignore"):
        edges = discover(autoregressive(np.random.default_rng(seed), 500, [coefficient] * 4), max_lag=max_lag).edges
    return (edges.source != edges.target).sum() / (12 * max_lag + 6)


def single_test(coefficient, seed):
    a, b = autoregressive(np.random.default_rng(seed), 500, [coefficient] * 2).T
    with warnings.catch_warnings(action="ignore"):
        return kcipt(a, b, serial=True).pvalue, kcipt(a, b).pvalue


def long_lags(alpha, seed):
    table, _, _ = worlds.draw(worlds.calm, seed, 1000)
    with warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        found = discover(table, max_lag=24, alpha=alpha)
    return len(found.tests), time.process_time() - start


def is_corrected(world, seed):
    """Search without the world's own option. Forbidding every link skips the tests, and keeps the corrections."""
    table, _, options = worlds.draw(worlds.WORLDS.get(world, worlds.calm), seed)
    table = table + 2.0 * (np.arange(len(table)) > 300)[:, None] if world == "shift" else table
    names = pd.Index(table.columns).drop("unit", errors="ignore")
    with warnings.catch_warnings(action="ignore"):
        found = discover(table, max_lag=1, runs=options.get("runs"), forbidden=[(a, b) for a in names for b in names])
    return any(each.kind != "older lags" for each in record_of(found).corrections)


def main():
    options = command_line(__doc__).parse_args()

    def run(function, arguments, count):
        return trials(function, arguments, 1 if options.quick else count, options.jobs)

    for method in ("kcipt", "parcorr"):  # leaves imports out of the timing, with --jobs 1
        one_graph(method, "small_nonlinear", 100, 0)
    means = {w: [run(one_graph, (m, w, 500), 10).mean(0) for m in ("kcipt", "parcorr")] for w in worlds.WORLDS}
    told = {
        w: run(one_graph, ("told", w, 500), 10)[:, 0].mean()
        for w in ("short", "trend", "season", "panel", "short_panel")
    }
    rows = [(w, a[0], told.get(w, ""), b[0], a[4], b[4], f"{a[4] / b[4]:.1f}") for w, (a, b) in means.items()]
    print_table(("World", "F1", "Told", "F1 of PCMCI+", "Seconds", "Seconds of PCMCI+", "Ratio"), rows)
    rows = [(world, *means[world][0][1:3], *means[world][1][1:3]) for world in ("linear", "toy", "nonlinear")]
    print_table(("World", "Right", "Wrong", "Right by PCMCI+", "Wrong by PCMCI+"), rows)
    print_table(("World", "AUROC", "AUROC of PCMCI+"), [("lorenz", *(each[3] for each in means["lorenz"]))])
    rows = [(str(alpha), *run(long_lags, (alpha,), 2).mean(0)) for alpha in (0.01, 0.05)]
    print_table(("Alpha", "Tests", "Seconds"), rows)
    rows = [
        (str(c), *(run(false_links, (c, k), 40).mean() for k in (1, 2)), *(run(single_test, (c,), 400) < 0.05).mean(0))
        for c in (0.5, 0.9, 0.99, 1.0)
    ]
    print_table(("AR coefficient", "False links, 1 lag", "2 lags", "One test, serial", "One test, not serial"), rows)
    cases = ("trend", "season", "shift", "panel", "calm", "linear", "toy", "nonlinear", "persistent", "walks", "henon")
    print_table(("World", "Corrected"), [(world, run(is_corrected, (world,), 50).mean()) for world in cases])
    rows = [
        (m, *run(one_graph, (m, "small_nonlinear", 300), 3).mean(0)[[0, 4]]) for m in ("kcipt", "parcorr", "cmiknn")
    ]
    print_table(("Test", "F1", "Seconds"), rows)


if __name__ == "__main__":
    main()
