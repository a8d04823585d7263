"""What each part of the default method is worth, on randomly drawn tests.

Every draw is tested by the whole method and then without each part in turn, so the differences are paired.
"""

from functools import partial
from unittest import mock

import numpy as np

from benchmarks import families, problems
from benchmarks.fresh_families import FRESH
from benchmarks.trials import command_line, forget, print_table, trials
from kcipt_ci.citest import adjusted, confounding, dispatch, stratified
from kcipt_ci.citest.options import Options
from kcipt_ci.citest.permutation import Permutations
from kcipt_ci.regression import basis, network, refit, ridge, smoother, steps, weights
from kcipt_ci.regression.columns import Column

ALPHA, STRICT = 0.05, 0.01
# Draws under each hypothesis: of each family for the whole method, of each fresh family without each part, and of the
# problem that a part was made for.
DRAWS, PAIRED_DRAWS, OWN_DRAWS = 300, 120, 300
FIRST_SEED = 10_000  # the method was developed on lower ones
FAMILIES = families.FAMILIES | FRESH
IS_FRESH = np.isin(list(FAMILIES), list(FRESH))
ALL = "regressions", "permutations", "features", "permuted"


def constant(value):
    return lambda *_: value


def without_permutations(*_):
    """W = 0, which also leaves no neighbours to compare."""
    return mock.Mock(Permutations, mean_of=lambda values, *_: np.zeros_like(values), squared_norm=0.0, distortion=0.0)


def without_blocks(*dropped, blocks=adjusted._blocks):
    return lambda *arguments: [[] if k in dropped else entries for k, entries in enumerate(blocks(*arguments))]


# Each part is removed by one replacement, and names the family or the scenario that it was made for. The parts are
# grouped by the cached work that their removal leaves valid.
PARTS = {
    ("regressions", "features"): {
        "Permutations": ("stairs2", adjusted, "permutations", without_permutations),
        "More than 5 permutations": ("smooth3", adjusted, "_PAIRS", 0),
    },
    ("permutations",): {
        "Regression": ("linear5", adjusted, "Regression", constant(None)),
        "Quadratic terms": ("product4", basis, "_MOST_QUADRATIC", 0),
        "Minor principal components": ("collinear3", basis, "_principal_components", constant(([], []))),
        "Products of three columns": ("kink3", basis, "_MOST_WITH_TRIPLES", 0),
        "Outlier weights": ("tails", weights, "_REMOTE", 1e6),
    },
    ("regressions", "permutations"): {
        "Lines": ("straight", smoother.Regression.fit, "__defaults__", (False,)),
        "Steps": ("stairs2", steps, "_ROUNDS", 0),
        "Normal-score target": ("skew3", smoother, "_SCORES_MARGIN", np.inf),
        "Undersmoothing": ("contrast4", ridge, "_UNDERSMOOTHING", 1.0),
        "RESET basis": ("smooth3", smoother, "_RESET_COSINES", 1),
        "Inverse-SD weights": ("hetero3", weights, "inverse_sd_weights", constant(1.0)),
        "A network's degrees of freedom": ("ball3", refit, "_DOF_PER_WEIGHT", 0),
    },
    ALL: {
        "Random copies for lines": ("straight", adjusted, "_LEARNED_FOR_LINES", 1),
        "Variance floor": ("rare events", adjusted, "_VARIANCE_FLOOR", 0),
        "Larger first share for lines": ("straight", adjusted, "_SHARES_FOR_LINES", adjusted._SHARES),
        "First-order block": ("straight", adjusted, "_blocks", without_blocks(0)),
        "Higher-order block": ("square2", adjusted, "_blocks", without_blocks(1)),
        "One-way blocks": ("descendants", adjusted, "_blocks", without_blocks(2, 3)),
        "Effect-modifier block": ("flip3", adjusted, "_blocks", without_blocks(4)),
        "Marginal block": ("unconditional", adjusted, "_blocks", without_blocks(5)),
        "Check for a shared curve": ("bent", confounding, "share_a_curve", constant(False)),
        "Refit": ("ball3", refit.Refit, "prepare", constant(None)),
        "Neighbour score": ("ridge3", confounding, "_SIGNIFICANT_SCORE", np.inf),
        "Refit on a contrast": ("gap4", confounding, "_UNSEEN", 0),
        "Test within strata": ("strata", stratified, "suits", constant(False)),
        "Allowance for bias": ("low noise", confounding, "_MOST_ALLOWANCE", 1),
    },
}
NAMES = [name for group in PARTS.values() for name in group]
MADE_FOR = {name: part[0] for group in PARTS.values() for name, part in group.items()}


def draw(problem, dependent, seed):
    """Return the columns of a family's draw, or of a scenario's at 400 rows."""
    if problem in FAMILIES:
        parts = families.draw(problem, dependent, FIRST_SEED + seed, FAMILIES)
        return [[Column(*column) for column in part] for part in parts]
    return [list(map(Column, part.T)) for part in problems.draw(problem, 400, dependent, FIRST_SEED + seed)]


def without(names, problem, dependent, seed):
    """Return the whole method's p-value, and then the p-value without each of the parts named."""
    columns, whole, networks, train = draw(problem, dependent, seed), {}, {}, network.fit

    def train_once(inputs, target, rng):
        if target.tobytes() not in networks:
            networks[target.tobytes()] = train(inputs, target, rng)
        return networks[target.tobytes()]

    def run(shared):
        own = {}

        def memo(kind, key, build):
            kept = whole if kind in shared else own
            if (kind, key) not in kept:
                kept[kind, key] = build()
            return kept[kind, key]

        with uncached():
            return dispatch.run(*columns, None, Options(shortcut=False), memo).pvalue

    with mock.patch.object(network, "fit", train_once):
        results = [run(ALL)]
        for shared, group in PARTS.items():
            for _, *replacement in (part for name, part in group.items() if name in names):
                with mock.patch.object(*replacement):
                    results.append(run(shared))
    return results


def uncached():
    """The plan of the basis reads constants that a part replaces, so its caches would outlive the change."""
    return mock.patch.multiple(basis, _plan=basis._plan.__wrapped__, _products=basis._products.__wrapped__)


def without_each_part(family, dependent, seed):
    return without(NAMES, family, dependent, seed)


def without_one_part(name, dependent, seed):
    return without([name], MADE_FOR[name], dependent, seed)


def paired(changes):
    """Format a mean change and its standard error, in percentage points."""
    return f"{100 * changes.mean():+.1f} ± {100 * changes.std() / changes.size**0.5:.1f}"


def whole(family, dependent, seed):
    """Return the whole method's p-value and flag, and the number of rows."""
    result = dispatch.run(*draw(family, dependent, seed), None, Options(), forget)
    return result.pvalue, result.flag == "misfit", result.n_samples


def print_level(pvalues, flagged, sizes):
    def summary(null, dependent):
        false, true = pvalues[0][null] < ALPHA, pvalues[1][dependent] < ALPHA
        shares = (flagged[k][rows][found] for k, rows, found in ((0, null, false), (1, dependent, true)))
        return false.size, false.mean(), true.mean(), *(f"{each.mean():.2f}" if each.size else "" for each in shares)

    header = "Null draws", "Type I", "Power", "False flagged", "True flagged"
    for chosen in (IS_FRESH, ~IS_FRESH):
        rows = [(name, *summary(i, i)) for i, name in enumerate(FAMILIES) if chosen[i]]
        print_table(("Family", *header), [*rows, ("All", *summary(chosen, chosen))])
    print_table(("n", *header), [(n, *summary(*sizes == n)) for n in families.SIZES if (sizes == n).any((1, 2)).all()])


def main():
    options = command_line(__doc__).parse_args()

    def run(function, names, count):
        """Return arrays by hypothesis, name and draw."""
        each = partial(trials, function, count=2 if options.quick else count, jobs=options.jobs)
        return np.moveaxis(np.array([[each((name, k)) for name in names] for k in (0, 1)], float), -1, 0)

    print_level(*run(whole, FAMILIES, DRAWS))
    with_all, *fresh = (run(without_each_part, FRESH, PAIRED_DRAWS) < ALPHA).astype(float)
    own = run(without_one_part, NAMES, OWN_DRAWS)

    def rates(null, dependent):
        return f"{np.mean(null < ALPHA):.2f} / {np.mean(dependent < ALPHA):.2f} / {np.mean(dependent < STRICT):.2f}"

    rows = [
        (
            name,
            *map(paired, fresh[j] - with_all),
            MADE_FOR[name],
            *(rates(*each[:, j]) for each in own),
        )
        for j, name in enumerate(NAMES)
    ]
    print_table(("Without", "Type I", "Power", "Made for", "There, with it", "Without it"), rows)


if __name__ == "__main__":
    main()
