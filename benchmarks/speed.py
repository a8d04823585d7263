"""Time beside the peers, in one run on one thread. Nothing else should run meanwhile."""

import warnings

import numpy as np
from matplotlib.figure import Figure

from benchmarks import measured
from benchmarks.graphs import run_pc
from benchmarks.peers import PEERS
from benchmarks.problems import draw, random_dag
from benchmarks.trials import CACHE, PICTURES, command_line, print_table, timed
from kcipt_ci import discover, kcipt
from kcipt_ci.citest import split

LARGEST = {"kcipt": 64_000, "fisherz": 64_000, "rcit": 64_000, "kci": 2000, "fastkci": 1000, "cmiknn": 1000}
ROWS, COLUMNS = (250, 500, 1000, 4000, 16_000, 100_000), (5, 10, 20, 40, 80, 160)
PATIENCE = 6  # seconds
MEASURED = "openintro/satgpa", "modeldata/concrete", "wooldridge/gpa2", "wooldridge/k401ksubs", "wooldridge/wage2"


def in_turns(data, tests):
    """Return each test's median time for PC over three turns, since one slow spell would sway their ratio."""
    return np.median([[timed(run_pc, data, test)[0] for test in tests] for _ in range(3)], 0)


def whole_search(n, graphs):
    """KCI gets only the first graph."""
    quick = ("kcipt", "rcit", "fisherz")
    for test in (*quick, "kci"):
        run_pc(random_dag(graphs, 500, 3)[0], test)  # leaves imports out of the timing
    tables = [random_dag(seed, n)[0] for seed in range(graphs)]
    kci = timed(run_pc, tables[0], "kci")[0]
    seconds = np.array([in_turns(data, quick) for data in tables])
    means = seconds.mean(0)
    rows = [(test, graphs, taken, f"{taken / means[0]:.3g}") for test, taken in zip(quick, means, strict=True)]
    rows.append(("kci", 1, kci, f"{kci / seconds[0, 0]:.3g}"))
    print_table((f"PC, 10 variables, n = {n:,}", "Graphs", "Seconds a graph", "Over KCIPT's"), rows)


def measured_tables(names, most_rows):
    """PC on real tables, whose columns have ties. KCI gets only the first, which has the fewest columns."""
    rows = []
    for name in names:
        data = measured.load(name)[0].dropna().to_numpy(float)[:most_rows]
        ours, rcit = in_turns(data, ("kcipt", "rcit"))
        kci = "" if rows else f"{timed(run_pc, data, 'kci')[0] / ours:.0f}"
        rows.append((f"`{name}`", "{:,} × {}".format(*data.shape), f"{ours:.2f}", f"{rcit / ours:.1f}", kci))
    print_table(("PC on a measured table", "Size", "Seconds", "RCIT's over ours", "KCI's over ours"), rows)


def growth(rows, columns, path):
    """Plot causal-learn's PC with each test, and `discover`. A line ends at its first search of over `PATIENCE`."""
    figure = Figure((9, 4), layout="constrained")
    axes = figure.subplots(1, 2, sharey=True)
    panels = {"rows (10 columns)": [(n, n, 10) for n in rows], "columns (1,000 rows)": [(d, 1000, d) for d in columns]}
    for ax, (label, sizes) in zip(axes, panels.items(), strict=True):
        for test in ("discover", "kcipt", "fisherz", "rcit", "kci"):
            seconds = []
            for _, n, d in sizes:
                if max(seconds, default=0) <= PATIENCE:
                    data = random_dag(0, n, d)[0]
                    seconds.append((timed(discover, data) if test == "discover" else timed(run_pc, data, test))[0])
            ax.loglog([size for size, *_ in sizes[: len(seconds)]], seconds, marker="o", label=test)
        ax.set_xlabel(label)
        ax.set_xticks([size for size, *_ in sizes], [f"{size:,}" for size, *_ in sizes])
        ax.minorticks_off()
    axes[0].set_ylabel("seconds for one graph")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(path, dpi=100)


def single_test(sizes):
    rows = []
    for name, largest in LARGEST.items():
        test, within = PEERS.get(name, kcipt), [n for n in sizes if n <= largest]
        test(*draw("smooth3", 100, 0, 0))  # leaves imports and compilation out of the timing
        seconds = [
            min(timed(test, *draw("smooth3", n, 0, k))[0] for k in range(3 if largest > 2000 else 1)) for n in within
        ]
        rows.append((name, *seconds, *[""] * (len(sizes) - len(within))))
    print_table(("Seconds for one test", *sizes), rows)


def inner_null(n, draws):
    """Time one split's null. The method does this B times, and draws its signs once for all B = 25."""
    z, rng, half = draw("linear1", n, 0, 0)[2], np.random.default_rng(0), n // 2
    gram = np.exp(-((z - z.T) ** 2))

    def by_blocks():
        for _ in range(draws):
            a, b = np.split(rng.permutation(n), 2)
            yield gram[np.ix_(a, a)].mean() + gram[np.ix_(b, b)].mean() - 2 * gram[np.ix_(a, b)].mean()

    def by_vectors():
        for _ in range(draws):
            signs = rng.permutation(np.repeat([1.0, -1.0], half))
            yield signs @ gram @ signs / half**2

    drawing, signs = timed(split.draw_signs, half, draws, rng)
    ours = drawing / 25 + timed(split.inner_null, gram, signs)[0]
    loops = {"Loop over the three block means": by_blocks, "Loop over matrix-vector products": by_vectors}
    rows = [(name, taken, f"{taken / ours:.0f}") for name, loop in loops.items() for taken in timed(list, loop())[:1]]
    print_table((f"One split's {draws:,} draws, n = {n}", "Seconds", "Over ours"), [("Matrix product", ours, 1), *rows])


def main():
    quick = command_line(__doc__).parse_args().quick
    warnings.simplefilter("ignore")
    folder = CACHE if quick else PICTURES
    folder.mkdir(parents=True, exist_ok=True)
    whole_search(*((200, 1) if quick else (1000, 3)))
    measured_tables(MEASURED[:1] if quick else MEASURED, 200 if quick else None)
    single_test((250,) if quick else (250, 1000, 2000, 8000, 64_000))
    growth(*(((100, 200), (3,)) if quick else (ROWS, COLUMNS)), folder / "time.png")
    inner_null(400, 100 if quick else 10_000)


if __name__ == "__main__":
    main()
