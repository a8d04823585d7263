"""Time the searches on tables whose neighbourhoods have too many subsets. Nothing else should run meanwhile."""

import warnings

import numpy as np
import pandas as pd

from benchmarks import hidden_worlds, worlds
from benchmarks.trials import command_line, print_table, timed
from kcipt_ci import discover
from kcipt_ci.search.algorithms import ALGORITHMS

# The kinds of warning for a crowded level, and of a questionnaire.
WARNINGS = {"likeliest": "crowded", "factor": "one factor"}


def children(count, n):
    """Return a cause, and a table of its noisy effects."""
    rng = np.random.default_rng(0)
    cause = rng.normal(size=n)
    return cause, pd.DataFrame(np.outer(cause, rng.uniform(0.7, 1.3, count)) + rng.normal(size=(n, count)))


def tables(quick):
    hub, effects = children(6 if quick else 30, 500)
    yield "A hub and its children", effects.add_prefix("c").assign(hub=hub)
    items = children(8 if quick else 25, 1000)[1].add_prefix("q")
    yield "Items of one factor", items
    yield "The same on a scale of 1 to 5", (items / 1.1).round().clip(-2, 2) + 3
    yield "`joint` with hidden causes", hidden_worlds.draw("joint", "causes", 0, d=6 if quick else 15)[0]


def cell(table, algorithm):
    seconds, found = timed(discover, table, algorithm=algorithm)
    warned = [name for name, kind in WARNINGS.items() if any(note.kind == kind for note in found.notes)]
    return ", ".join([f"{seconds:.1f}", *warned])


def main():
    quick = command_line(__doc__).parse_args().quick
    warnings.simplefilter("ignore")
    discover(worlds.draw("mixed", 0, 1000, 6)[0], algorithm="hybrid-fci")  # leaves imports out of the timing
    rows = [
        (name, "{:,} × {}".format(*table.shape), *(cell(table, algorithm) for algorithm in ALGORITHMS))
        for name, table in tables(quick)
    ]
    print_table(("Seconds and warnings", "Size", *ALGORITHMS), rows)


if __name__ == "__main__":
    main()
