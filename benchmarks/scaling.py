"""Time and peak memory beside the first release, and with two workers. Nothing else should run meanwhile."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.trials import CACHE, command_line, print_table

ROOT, RELEASE = Path(__file__).parents[1], "e6dafef"
# World, rows, columns, degree, graphs and algorithm.
SEARCHES = [
    ("additive", 1000, 15, 3, 5, "pc"),
    ("additive", 20_000, 15, 3, 2, "pc"),
    ("additive", 1000, 150, 3, 1, "pc"),
    ("mixed", 25_000, 20, 2, 1, "fci"),
]
BEYOND_THE_RELEASE = [("additive", 1000, 1000, 3, 1, "pc"), ("additive", 100_000, 15, 3, 1, "pc")]
SHARED = [("additive", n, d, 3, 1, "pc") for n, d in ((1000, 15), (3000, 30), (3000, 150), (10_000, 150))]
TURNS = 3  # of one worker and two, since one slow spell would sway their ratio


def released():
    """Return a folder that holds the release's package, taken from git."""
    if not (folder := CACHE / RELEASE).exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, "kcipt_ci", "adapters"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder


def run(version, *job, **environment):
    """Return seconds, tests and the peak GiB of a job's main process. `version` is the folder with the package."""
    environment |= {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "benchmarks.jobs", json.dumps(job)]
    return json.loads(subprocess.check_output(command, cwd=version, env=os.environ | environment))


def first_run(version):
    with tempfile.TemporaryDirectory() as empty:
        return run(version, "first_answer", NUMBA_CACHE_DIR=empty)


def describe(world, n, d, degree, graphs, algorithm):
    return f"{algorithm.upper()}, `{world}`, {n:,} × {d:,}, degree {degree}" + f", {graphs} graphs" * (graphs > 1)


def row(name, now, before=None):
    old = (
        (f"{before[0]:.3g}", f"{before[0] / now[0]:.1f}", f"{before[1]:,}", f"{before[2]:.2f}") if before else [""] * 4
    )
    print(name, now, before, file=sys.stderr)
    return name, f"{now[0]:.3g}", *old[:2], f"{now[1]:,}", old[2], f"{now[2]:.2f}", old[3]


def main():
    quick, versions = command_line(__doc__).parse_args().quick, (ROOT, released())

    def sized(jobs):
        return [(world, max(n // 50, 200), min(d, 12), *rest) for world, n, d, *rest in jobs] if quick else jobs

    rows = [row("First answer, with compiling", *map(first_run, versions))]
    for version in versions:  # fills the cache of machine code
        run(version, "first_answer")
    rows.append(row("First answer in a later process", *(run(version, "first_answer") for version in versions)))
    rows += [row(describe(*job), *(run(v, "search", *job, 1) for v in versions)) for job in sized(SEARCHES)]
    rows += [row(describe(*job), run(ROOT, "search", *job, 1)) for job in sized(BEYOND_THE_RELEASE)]
    n = 20_000 if quick else 1_000_000
    rows.append(row(f"One test, 3 conditioning columns, {n:,} rows", *(run(v, "one_test", n) for v in versions)))
    print_table(("Job", "Seconds", "Release", "Speed-up", "Tests", "Release", "Peak GiB", "Release"), rows)

    rows = []
    for job in sized(SHARED):
        turns = [[run(ROOT, "search", *job, n_jobs)[0] for n_jobs in (1, 2)] for _ in range(1 if quick else TURNS)]
        one, two = np.median(turns, 0)
        rows.append((describe(*job), f"{one:.3g}", f"{two:.3g}", f"{one / two:.2f}"))
    print_table(("Job", "One worker", "Two, from a cold start", "Speed-up"), rows)


if __name__ == "__main__":
    main()
