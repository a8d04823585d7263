"""Redraw Figures 1 to 3 of the KCIPT paper's supplement, and print their AUPC and Kolmogorov statistics."""

import csv
import itertools
import warnings

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import kstest

import kcipt_ci
from benchmarks.peers import PEERS
from benchmarks.trials import CACHE, PICTURES, command_line, print_table, trials
from kcipt_ci import datasets
from kcipt_ci.citest import distortion, split
from kcipt_ci.citest.kernels import Kernel
from kcipt_ci.citest.options import DISTANCES, Options
from kcipt_ci.regression.columns import Column, Variable

TESTS = {"split": "kcipt", "adjusted": None, "kci": "kcit", "chsic": "chsic"}  # and their names in the published file
SETTINGS = {
    "pnl": [(n, d) for n in (200, 400) for d in (1, 2, 3, 4, 5)] + [(400, d) for d in (10, 20, 50)],
    "henon": [(n, gamma) for n in (200, 400) for gamma in (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)],
}
COMPARED = {"pnl": (1, 5), "henon": (0.1, 0.3, 0.5)}
DRAWS = 2000  # b and M: fewer than the paper's 10,000, which only refine the p-value's third decimal


def trial_count(test, dataset, setting):
    """The settings compared with the published figures get the published 300 trials, and slow tests fewer."""
    if test == "adjusted" or (test == "split" and setting in COMPARED[dataset]):
        return 300
    return 20 if test == "chsic" else 30


def paper_pvalue(test, dataset, n, setting, dependent, seed):
    generator = datasets.post_nonlinear if dataset == "pnl" else datasets.coupled_henon
    x, y, z, _ = generator(n, setting, dependent=bool(dependent), rng=np.random.default_rng([seed, n, dependent]))
    if test == "split":
        distance = "regression" if dataset == "pnl" else "rkhs"
        return kcipt_ci.kcipt(x, y, z, method="split", distance=distance, b=DRAWS, M=DRAWS, rng=seed).pvalue
    return kcipt_ci.kcipt(x, y, z).pvalue if test == "adjusted" else float(PEERS[test](x, y, z))


def first_column_distortion(distance, n, d, seed):
    """Return the mean RKHS distance between Z₁ and its permuted copy on a half sample."""
    problem = datasets.post_nonlinear(n, d, rng=np.random.default_rng([seed, n, d]))
    x, y, z, first = (Variable(map(Column, part.T), n) for part in (*problem[:3], problem.z[:, :1]))
    options = Options(method="split", distance=distance, B=1, rng=seed)
    of_z, of_first = (Kernel.on(variable, "gaussian", None, 0, n) for variable in (z, first))
    learned = split.learn_splits(z, of_z, distortion.targets_of(x, y, options), options)
    return float(of_first.paired_distances(learned.rows[0, n // 2 :], learned.donors[0, n // 2 :]).mean())


def draw_cdfs(dataset, pvalues, path):
    settings = sorted({setting for _, setting in SETTINGS[dataset]})
    figure = Figure((1.9 * len(settings), 7.6), layout="constrained")
    axes = figure.subplots(4, len(settings), sharex=True, sharey=True)
    for (row, (n, dependent)), (column, setting) in itertools.product(
        enumerate(itertools.product((200, 400), (1, 0))), enumerate(settings)
    ):
        ax = axes[row, column]
        if (n, setting) not in SETTINGS[dataset]:
            ax.set_axis_off()
            continue
        ax.plot([0, 1], [0, 1], color="0.6", linewidth=0.6)
        for test in TESTS:
            ax.ecdf(np.r_[pvalues[test, dataset, n, setting, dependent]], label=test)
        ax.set_title(f"n = {n}, {'D' if dataset == 'pnl' else 'γ'} = {setting}", fontsize=9)
        ax.set_ylabel("" if column else "power" if dependent else "type I error")
    figure.supxlabel("α")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(TESTS))
    figure.savefig(path, dpi=80)


def draw_distortion(count, jobs, path):
    sizes, dimensions, distances = (50, 100, 200, 400), (1, 2, 5, 10), DISTANCES
    figure, rows = Figure((11, 3.2), layout="constrained"), []
    for ax, d in zip(figure.subplots(1, len(dimensions), sharey=True), dimensions, strict=True):
        means = [[trials(first_column_distortion, (k, n, d), count, jobs).mean() for k in distances] for n in sizes]
        ax.plot(sizes, means, marker="o", label=distances)
        ax.set(title=f"D = {d}", xlabel="n")
        rows += [(d, n, *row) for n, row in zip(sizes, means, strict=True) if n in (50, 400)]
    figure.supylabel("distortion of Z₁")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=len(distances))
    figure.savefig(path, dpi=80)
    print_table(("D", "n", *distances), rows)


def summary(pvalues, published):
    """Each cell is AUPC / type I error at 0.05 / Kolmogorov statistic of the null p-values."""
    rows = []
    for dataset, settings in SETTINGS.items():
        for n, setting in settings:
            cells = []
            for test, alias in TESTS.items():
                null, alternative = (pvalues[test, dataset, n, setting, dependent] for dependent in (0, 1))
                kolmogorov = kstest(null, "uniform").statistic
                cells.append(f"{1 - alternative.mean():.2f} / {np.mean(null < 0.05):.2f} / {kolmogorov:.2f}")
                if alias and published:
                    row = published.get((dataset, float(setting), n, alias))
                    cells.append(f"{float(row['aupc']):.2f} / {float(row['type1']):.2f}" if row else "")
            rows.append((f"{dataset} {setting}", n, *cells))
    header = [name for test, alias in TESTS.items() for name in [test, "published"][: 1 + bool(alias and published)]]
    print_table(("Setting", "n", *header), rows)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--published", type=open, help="a CSV file of published figures to print beside ours")
    options = parser.parse_args()
    warnings.simplefilter("ignore", kcipt_ci.KCIPTWarning)
    folder = CACHE if options.quick else PICTURES
    pvalues = {
        (test, dataset, n, setting, dependent): trials(
            paper_pvalue,
            (test, dataset, n, setting, dependent),
            2 if options.quick else trial_count(test, dataset, setting),
            options.jobs,
        )
        for test in TESTS
        for dataset, settings in SETTINGS.items()
        for (n, setting), dependent in itertools.product(settings, (0, 1))
    }
    folder.mkdir(parents=True, exist_ok=True)
    draw_cdfs("pnl", pvalues, folder / "figure1.png")
    draw_cdfs("henon", pvalues, folder / "figure2.png")
    draw_distortion(2 if options.quick else 30, options.jobs, folder / "figure3.png")
    rows = csv.DictReader(options.published) if options.published else []
    summary(pvalues, {(row["dataset"], float(row["gamma_or_D"]), int(row["n"]), row["test"]): row for row in rows})
    print(f"Pictures are in {folder}.")


if __name__ == "__main__":
    main()
