"""How often the shortcut settles a true null, which it never should, and how much of a search it settles."""

import warnings
from unittest import mock

import numpy as np

from benchmarks import families, problems, worlds
from benchmarks.trials import command_line, forget, print_table, trials
from kcipt_ci import discover
from kcipt_ci.citest import shortcut
from kcipt_ci.regression.columns import Column, Variable

FIRST_SEED = 1000  # its constants were chosen on lower ones
NULLS = [*problems.SCENARIOS, *families.FAMILIES, "numeric id"]
# Each guard is removed by one replacement. Rows that are all in one cell show no confounding.
GUARDS = {
    "Nothing": ("LEVEL", shortcut.LEVEL),
    "The least share that Z must leave": ("_LEAST_LEFT", 0),
    "Neighbours in all of Z": ("_LEAF", 10**6),
    "Neighbours in each column": ("_COLUMN_WEIGHT", 0),
    "Neighbours in the fitted values": ("_cells_of", lambda fitted: np.zeros(fitted.shape, np.uint16)),
    "Equal values": ("_REPEATS_MARGIN", 0),
}


def numeric_id(rng, n):
    """X and Y share a level for each id, which Z gives as a number beside two other columns."""
    ids = rng.integers(n // 3, size=n)
    return *(rng.normal(size=n)[ids] + rng.normal(size=(2, n))), np.c_[ids, rng.normal(size=(n, 2))]


def nulls_settled(without, n, seed):
    """Return whether it settles each of the `NULLS`, `without` one of its guards."""
    rng = np.random.default_rng([FIRST_SEED + seed, n])
    nulls = [problems.draw(name, n, 0, FIRST_SEED + seed) for name in problems.SCENARIOS]
    nulls += [family(rng, n, 0) for family in families.FAMILIES.values()] + [numeric_id(rng, n)]
    variables = ([Variable(map(Column, np.reshape(part, (n, -1)).T), n) for part in null] for null in nulls)
    with mock.patch.object(shortcut, *GUARDS[without]):
        return [shortcut.test(*each, 0, forget) is not None for each in variables]


def share_settled(n, seed):
    """Return the share of a search's conditional tests with p ≤ its level that it settled."""
    with warnings.catch_warnings(action="ignore"):
        tests = discover(
            worlds.draw(list(worlds.DEVELOPED)[seed], FIRST_SEED, n, 10)[0], algorithm="pc", alpha=0.01
        ).tests
    return float((tests[(tests.given != ()) & (tests.pvalue <= shortcut.LEVEL)].shortcut_rows > 0).mean())


def main():
    options = command_line(__doc__).parse_args()

    def errors(without, n):
        """Return the nulls, how many were settled, and where most of those were."""
        settled = trials(nulls_settled, (without, n), 1 if options.quick else 50, options.jobs)
        most = sorted(zip(NULLS, settled.sum(0), strict=True), key=lambda each: -each[1])[:4]
        return f"{settled.size:,}", settled.sum(), ", ".join(f"{name} {count}" for name, count in most if count)

    def share(n):
        return trials(share_settled, (n,), 1 if options.quick else len(worlds.DEVELOPED), options.jobs).mean()

    rows = [(f"{n:,}", *errors("Nothing", n), share(n)) for n in (500, 1000, 10_000)]
    print_table(("Rows", "Nulls", "Settled", "Where", "Overwhelming dependences settled"), rows)
    rows = [(guard, *errors(guard, 1000)[1:], *errors(guard, 10_000)[1:]) for guard in list(GUARDS)[1:]]
    print_table(("Without", "Settled in 1,000 rows", "Mostly", "In 10,000 rows", "Mostly"), rows)


if __name__ == "__main__":
    main()
