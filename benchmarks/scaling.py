"""Time and peak memory against rows, variables and workers. Nothing else should run meanwhile."""

import multiprocessing
import resource
import warnings
from concurrent.futures import ProcessPoolExecutor

from joblib.externals.loky import get_reusable_executor

from benchmarks.problems import draw, random_dag
from benchmarks.trials import command_line, print_table, timed
from kcipt_ci import discover, kcipt


def peak_gib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts KiB


def one_test(n):
    kcipt(*draw("smooth3", 100, 0, 0))
    seconds, result = timed(kcipt, *draw("smooth3", n, 0, 0))
    return f"One test, 3 conditioning columns, {n:,} rows", seconds, peak_gib(), f"p = {result.pvalue:.2f}"


def search(variables, n, n_jobs, warm=False):
    """Unless `warm`, the time includes starting the workers. The memory is that of the main process."""
    data, edges = random_dag(0, n, variables)
    warnings.simplefilter("ignore")
    discover(data[:500, :20], n_jobs=n_jobs if warm else 1, max_depth=1)
    seconds, found = timed(discover, data, n_jobs=n_jobs)
    get_reusable_executor().shutdown()  # idle workers would keep this process alive
    score = found.compare(zip(*edges.nonzero(), strict=True)).f1
    outcome = f"{len(found.tests):,} tests, F1 {score:.2f}"
    workers = f"{n_jobs} worker{'s' * (n_jobs > 1)}{', already started' * warm}"
    return f"PC, {variables} variables, {n:,} rows, {workers}", seconds, peak_gib(), outcome


def in_fresh_process(job):
    """So that the peak is the job's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(*job).result()


def main():
    shrink, repeats = (20, 1) if command_line(__doc__).parse_args().quick else (1, 3)
    rows = [in_fresh_process((one_test, n // shrink)) for n in (20_000, 200_000, 1_000_000)]
    # These are compared with each other, so they take turns and a slow spell of the machine touches them alike.
    compared = [(search, 30, 3000 // shrink, *workers) for workers in ((1,), (2,), (2, True))]
    for runs in zip(*([in_fresh_process(job) for job in compared] for _ in range(repeats)), strict=True):
        rows.append(sorted(runs)[repeats // 2])
    rows += [in_fresh_process((search, *job)) for job in ((100, 1000 // shrink, 2), (10, 100_000 // shrink, 1))]
    print_table(("Job", "Seconds", "Peak GiB", "Outcome"), rows)


if __name__ == "__main__":
    main()
