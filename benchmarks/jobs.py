"""Timed jobs, each run in a process of its own by `scaling`."""

import json
import resource
import sys
import time
import warnings

START = time.perf_counter()


def search(world, n, d, degree, graphs, algorithm, n_jobs):
    """The time includes starting any workers."""
    from benchmarks import worlds
    from kcipt_ci import discover

    discover(worlds.draw("mixed", 0, 1000, 6)[0], algorithm=algorithm)  # leaves imports out of the timing
    seconds, tests = 0.0, 0
    for seed in range(graphs):
        table, start = worlds.draw(world, seed, n, d, degree)[0], time.perf_counter()
        tests += len(discover(table, algorithm=algorithm, alpha=0.01, n_jobs=n_jobs).tests)
        seconds += time.perf_counter() - start
    return seconds / graphs, tests // graphs


def one_test(n):
    """X and Y are independent, so the full test runs."""
    from benchmarks.problems import draw
    from kcipt_ci import kcipt

    kcipt(*draw("smooth3", 1000, 0, 0))
    data, start = draw("smooth3", n, 0, 0), time.perf_counter()
    kcipt(*data)
    return time.perf_counter() - start, 1


def first_answer():
    """The time includes the imports."""
    import numpy as np

    from kcipt_ci import discover

    found = discover(np.random.default_rng(0).normal(size=(600, 4)).cumsum(1), algorithm="pc")
    return time.perf_counter() - START, len(found.tests)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, *arguments = json.loads(sys.argv[1])
    outcome = globals()[name](*arguments)
    print(json.dumps([*outcome, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]))  # Linux counts KiB
