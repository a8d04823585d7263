"""Time and peak memory of large jobs, and the gain from a second worker. Nothing else should run meanwhile."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.trials import command_line, print_table

ROOT = Path(__file__).parents[1]
# World, rows, columns, degree, graphs and algorithm.
SEARCHES = [
    ("additive", 1000, 15, 3, 5, "pc"),
    ("additive", 1000, 15, 3, 5, "hybrid"),
    ("additive", 20_000, 15, 3, 2, "pc"),
    ("additive", 20_000, 15, 3, 2, "hybrid"),
    ("additive", 1000, 150, 3, 1, "pc"),
    ("additive", 1000, 150, 3, 1, "hybrid"),
    ("mixed", 25_000, 20, 2, 1, "fci"),
    ("additive", 1000, 1000, 3, 1, "pc"),
    ("additive", 100_000, 15, 3, 1, "pc"),
]
SHARED = [("additive", n, d, 3, 1, "pc") for n, d in ((1000, 15), (3000, 30), (3000, 150))]
TURNS = 3  # of one worker and two, since one slow spell would sway their ratio


def run(*job, **environment):
    """Return seconds, tests and the peak GiB of a job's main process."""
    command = [sys.executable, "-m", "benchmarks.jobs", json.dumps(job)]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | environment))


def describe(world, n, d, degree, graphs, algorithm):
    return f"{algorithm}, `{world}`, {n:,} × {d:,}, degree {degree}" + f", {graphs} graphs" * (graphs > 1)


def row(name, seconds, tests, peak):
    return name, f"{seconds:.3g}", f"{tests:,}", f"{peak:.2f}"


def main():
    quick = command_line(__doc__).parse_args().quick

    def sized(jobs):
        return [(world, max(n // 50, 200), min(d, 12), *rest) for world, n, d, *rest in jobs] if quick else jobs

    with tempfile.TemporaryDirectory() as empty:
        names = "First answer, with compiling", "First answer in a later process"
        rows = [row(name, *run("first_answer", NUMBA_CACHE_DIR=empty)) for name in names]
    rows += [row(describe(*job), *run("search", *job, 1)) for job in sized(SEARCHES)]
    n = 20_000 if quick else 1_000_000
    rows.append(row(f"One test, 3 conditioning columns, {n:,} rows", *run("one_test", n)))
    print_table(("Job", "Seconds", "Tests", "Peak GiB"), rows)

    rows = []
    for job in sized(SHARED):
        turns = [[run("search", *job, n_jobs)[0] for n_jobs in (1, 2)] for _ in range(1 if quick else TURNS)]
        one, two = np.median(turns, 0)
        rows.append((describe(*job), f"{one:.3g}", f"{two:.3g}", f"{one / two:.2f}"))
    print_table(("Job", "One worker", "Two, from a cold start", "Speed-up"), rows)


if __name__ == "__main__":
    main()
