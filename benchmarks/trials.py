"""Run seeded trials in parallel, and keep each finished one so that a stopped run resumes."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

CACHE = Path(__file__).parent / ".cache"
PICTURES = Path(__file__).parents[1] / "docs" / "img"


def command_line(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="few trials, to check that it runs")
    parser.add_argument("--jobs", type=int, default=-1, help="worker processes (default: all cores)")
    return parser


def trials(function, arguments, count, jobs=1):
    """Return function(*arguments, seed) for `count` seeds. Delete benchmarks/.cache after changing a method."""
    path = CACHE / function.__name__ / ("_".join(map(str, arguments)) + ".jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    done = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    tasks = (delayed(function)(*arguments, seed) for seed in range(len(done), count))
    with path.open("a") as file:
        for value in Parallel(jobs, return_as="generator")(tasks):
            done.append(value)
            print(json.dumps(value), file=file, flush=True)
    return np.array(done[:count])


def forget(kind, key, build):
    """The memo that keeps nothing."""
    return build()


def timed(function, *arguments, **keywords):
    """Return the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


def print_table(header, rows):
    """Print Markdown, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print(flush=True)
