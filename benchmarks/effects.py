"""How often an effect's interval covers the truth, search included, and how wide it is. It needs DoWhy."""

import warnings
from itertools import permutations

import networkx as nx
import numpy as np
import statsmodels.api as sm

from benchmarks import worlds
from benchmarks.effect_worlds import World, slope
from benchmarks.trials import command_line, print_table, trials
from kcipt_ci import discover

GRAPHS = 4  # of each world
KINDS = {"Direct cause": 2, "Indirect cause": 2, "Effect": 1, "Neither": 1}  # what the treatment is to the outcome
METHODS = "effect", "True optimal set", "Regression on every column", "DoWhy on to_dag()"


def pairs(world, rng):
    """Return random pairs of each kind, in the order of `KINDS`."""
    causes = set(nx.transitive_closure(world.dag).edges)
    direct, every = set(world.dag.edges), set(permutations(world.names, 2))
    effects = {(b, a) for a, b in causes}
    pools = map(sorted, (direct, causes - direct, effects, every - causes - effects))
    return [pool[k] for pool, count in zip(pools, KINDS.values(), strict=True) for k in rng.choice(len(pool), count)]


def with_true_set(world, treatment, outcome):
    if nx.has_path(world.dag, outcome, treatment):
        return 0.0, 0.0
    return slope(
        *(world.table[each].to_numpy() for each in (treatment, outcome, world.optimal_set(treatment, outcome)))
    )[1:3]


def by_regression(table, treatment, outcome):
    fit = sm.OLS(table[outcome], sm.add_constant(table.drop(columns=outcome))).fit(cov_type="HC3")
    return fit.conf_int().loc[treatment]


def by_dowhy(table, dag, treatment, outcome):
    """DoWhy's back-door linear regression. Where the DAG has no path, it reports an effect of exactly 0."""
    from dowhy import CausalModel

    if not nx.has_path(dag, treatment, outcome):
        return 0.0, 0.0
    model = CausalModel(table, treatment, outcome, graph=dag, effect_modifiers=[])
    estimate = model.estimate_effect(model.identify_effect(), "backdoor.linear_regression", effect_modifiers=[])
    return np.ravel(estimate.get_confidence_intervals())


def effect_trial(name, algorithm, seed):
    """Return, for each pair, the truth, whether the graph settles the adjustment, and each method's two bounds."""
    world, rows = World(name, seed), []
    with warnings.catch_warnings(action="ignore"):
        found = discover(world.table, algorithm=algorithm)
        dag = found.to_dag()
        for pair in pairs(world, np.random.default_rng(seed)):
            effect = found.effect(*pair)
            peers = with_true_set(world, *pair), by_regression(world.table, *pair), by_dowhy(world.table, dag, *pair)
            rows.append([world.effect(*pair), len(effect.table) == 1, effect.low, effect.high, *np.ravel(peers)])
    return np.array(rows, float).tolist()


def summary(rows):
    """Return the draws, each method's coverage, the share settled, and the median width over the true set's.

    A draw without an estimate counts as a miss.
    """
    rows = rows.reshape(-1, rows.shape[-1])
    truth, settled, lows, highs = rows[:, :1], rows[:, 1] > 0, rows[:, 2::2], rows[:, 3::2]
    covered = (lows - 1e-9 <= truth) & (truth <= highs + 1e-9)
    widths = (highs - lows)[highs[:, 1] > lows[:, 1]]
    ratio = f"{np.nanmedian(widths[:, 0] / widths[:, 1]):.2f}" if len(widths) else ""
    return len(rows), *(f"{share:.2f}" for share in (*covered.mean(0), settled.mean())), ratio


def main():
    options = command_line(__doc__).parse_args()
    count, header = 1 if options.quick else GRAPHS, ("Draws", *METHODS, "Settled", "Width")
    names = list(worlds.DEVELOPED)[: 2 if options.quick else None]
    rows = np.array([trials(effect_trial, (name, "hybrid"), count, options.jobs) for name in names])
    kinds = np.repeat(list(KINDS), list(KINDS.values()))
    by_kind = [(kind, *summary(rows[:, :, kinds == kind])) for kind in KINDS]
    by_pc = np.array([trials(effect_trial, (name, "pc"), count, options.jobs) for name in names])
    print_table(("The treatment is", *header), [*by_kind, ("All", *summary(rows)), ("All, after PC", *summary(by_pc))])
    print_table(("World", *header), [(name, *summary(each)) for name, each in zip(names, rows, strict=True)])


if __name__ == "__main__":
    main()
