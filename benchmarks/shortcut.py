"""How often the shortcut settles a true null, which it never should, and how much of a search it settles."""

import warnings

import numpy as np

from benchmarks import families, problems, worlds
from benchmarks.trials import command_line, forget, print_table, trials
from kcipt_ci import discover
from kcipt_ci.citest import shortcut
from kcipt_ci.regression.columns import Column, Variable

FIRST_SEED = 1000  # its constants were chosen on lower ones


def nulls_settled(n, seed):
    """Return whether it settles a null from each scenario, and from each family."""
    rng = np.random.default_rng([FIRST_SEED + seed, n])
    nulls = [problems.draw(name, n, 0, FIRST_SEED + seed) for name in problems.SCENARIOS]
    nulls += [family(rng, n, 0) for family in families.FAMILIES.values()]
    variables = ([Variable(map(Column, np.reshape(part, (n, -1)).T), n) for part in null] for null in nulls)
    return [shortcut.test(*each, 0, forget) is not None for each in variables]


def share_settled(n, seed):
    """Return the share of a search's conditional tests with p ≤ its level that it settled."""
    with warnings.catch_warnings(action="ignore"):
        tests = discover(worlds.draw(list(worlds.DEVELOPED)[seed], FIRST_SEED, n, 10)[0], alpha=0.01).tests
    return float((tests[(tests.given != ()) & (tests.pvalue <= shortcut.LEVEL)].shortcut_rows > 0).mean())


def main():
    options, names, rows = command_line(__doc__).parse_args(), [*problems.SCENARIOS, *families.FAMILIES], []
    for n in (500, 1000, 10_000):
        settled = trials(nulls_settled, (n,), 1 if options.quick else 50, options.jobs)
        where = ", ".join(f"{name} {count}" for name, count in zip(names, settled.sum(0), strict=True) if count)
        share = trials(share_settled, (n,), 1 if options.quick else len(worlds.DEVELOPED), options.jobs).mean()
        rows.append((f"{n:,}", f"{settled.size:,}", settled.sum(), where, share))
    print_table(("Rows", "Nulls", "Settled", "Where", "Overwhelming dependences settled"), rows)


if __name__ == "__main__":
    main()
