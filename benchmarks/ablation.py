"""What each part of the default method is worth, on randomly drawn tests that it was not developed on.

Every draw is tested by the whole method and then without each part in turn, so the differences are paired.
"""

from functools import partial
from unittest import mock

import numpy as np

from benchmarks.families import FAMILIES, SIZES, draw
from benchmarks.trials import command_line, forget, print_table, trials
from kcipt_ci.citest import adjusted, confounding, dispatch, features
from kcipt_ci.citest.options import Options
from kcipt_ci.regression import adaptive, basis, network, refit, smoother, weights
from kcipt_ci.regression.columns import Column

ALPHA = 0.05
DRAWS, PAIRED_DRAWS = 100, 20  # under each hypothesis, in each family: for the whole method, and without each part


def constant(value):
    return lambda *_: value


# Each part is removed by one replacement. The parts are grouped by the cached work that their removal leaves valid.
PARTS = {
    ("regressions", "features"): {
        "Permutations": (adjusted, "permutations", constant(None)),
        "More than 5 permutations": (adjusted, "_PAIRS", 0),
        "At most 8 for one column": (adjusted, "_MOST_FOR_ONE_COLUMN", adjusted._MOST_PERMUTATIONS),
    },
    ("permutations",): {
        "Regression": (adjusted, "Regression", constant(None)),
        "Quadratic terms": (basis, "_MOST_QUADRATIC", 0),
        "Minor principal components": (basis, "_MINOR_VARIANCE", 0),
        "Products of the components": (basis, "_ROTATING_VARIANCE", 0),
    },
    ("regressions", "permutations"): {
        "Single index": (adaptive.AdaptiveRegressors, "_index", constant(None)),
        "Change points": (adaptive, "_change_points", lambda residual, *_: residual[None][:0]),
        "Normal-score target": (smoother, "_SCORES_MARGIN", np.inf),
        "Undersmoothing": (smoother, "_UNDERSMOOTHING", 1.0),
        "Second fit with less noise": (smoother, "_NOISE_DROP", 0),
        "RESET basis": (smoother, "_project_out", lambda values, _: values),
        "Leverage weights": (weights, "leverage_weights", constant(1.0)),
        "Inverse-SD weights": (weights, "inverse_sd_weights", constant(1.0)),
        "Dropping marginal features at low noise": (features, "_LEAST_FOR_MARGINAL", 0),
        "Network's leverage weights": (refit, "_FULL_WEIGHTING_ROWS", np.inf),
    },
    ("regressions", "permutations", "features", "permuted"): {
        "Variance floor": (adjusted, "_VARIANCE_FLOOR", 0),
        "Degrees-of-freedom correction": (adjusted, "_DOF_SHARE", 0),
        "First-order block": (adjusted, "_FIRST", 0),
        "Higher-order block": (adjusted, "_HIGHER", 0),
        "One-way blocks": (adjusted, "_ONE_WAY", 0),
        "Marginal block": (adjusted, "_MARGINAL", 0),
        "Effect-modifier block": (adjusted, "_MODIFIED", 0),
        "Refit": (confounding, "is_worth_refitting", constant(False)),
        "Refit on the flag": (confounding, "has_symptoms", constant(False)),
        "Refit on shared roughness": (confounding, "_ROUGH", np.inf),
        "RESET sign of roughness": (confounding, "_RESET_SCALE", 0),
        "No refit of a higher-order dependence": (confounding, "_FIRST_ORDER_SHARE", 0),
        "No refit of a strong dependence": (confounding, "_NULL_SCORE", np.inf),
        "Refit on a contrast": (confounding, "_MOST_CONTRAST", 0),
        "Allowance after a refit": (confounding, "_MISSED", 0),
        "Agreement of the networks": (confounding, "is_confirmed", constant(True)),
    },
}
NAMES = [name for group in PARTS.values() for name in group]


def without_each_part(family, dependent, seed):
    """Return the p-value, the flag and whether networks were trained: for the whole method, then for each of NAMES."""
    columns = [[Column(*column) for column in variable] for variable in draw(family, dependent, seed)]
    whole, networks, train = {}, {}, network.fit

    def train_once(inputs, target, rng):
        if target.tobytes() not in networks:
            networks[target.tobytes()] = train(inputs, target, rng)
        return networks[target.tobytes()]

    def run(shared=None):
        own, asked = {}, []

        def memo(kind, key, build):
            kept = whole if shared is None or kind in shared else own
            asked.append(kind)
            if (kind, key) not in kept:
                kept[kind, key] = build()
            return kept[kind, key]

        # `_blocks` reads the shares, so its cache would outlive a change to them.
        adjusted._blocks.cache_clear()
        result = dispatch.run(*columns, None, Options(shortcut=False), memo)
        return result.pvalue, result.flag == "misfit", asked.count("features") > 2

    with mock.patch.object(network, "fit", train_once):
        results = [run()]
        for shared, group in PARTS.items():
            for replacement in group.values():
                with mock.patch.object(*replacement):
                    results.append(run(shared))
    adjusted._blocks.cache_clear()
    return results


def paired(changes):
    """Format a mean change and its standard error, in percentage points."""
    return f"{100 * changes.mean():+.1f} ± {100 * changes.std() / changes.size**0.5:.1f}"


def worst(losses):
    """Name the family that loses most, if it does so by three standard errors: fewer would often be chance."""
    means, errors = losses.mean(1), losses.std(1) / losses.shape[1] ** 0.5
    at = np.argmax(means * (means > 3 * errors))
    return f"{list(FAMILIES)[at]} {100 * means[at]:.0f}" if means[at] > 3 * errors[at] else ""


def whole(family, dependent, seed):
    """Return the whole method's p-value and flag, and the number of rows."""
    columns = [[Column(*column) for column in variable] for variable in draw(family, dependent, seed)]
    result = dispatch.run(*columns, None, Options(), forget)
    return result.pvalue, result.flag == "misfit", result.n_samples


def main():
    options = command_line(__doc__).parse_args()

    def run(function, count):
        """Return arrays by hypothesis, family and draw."""
        each = partial(trials, function, count=2 if options.quick else count, jobs=options.jobs)
        return np.moveaxis(np.array([[each((family, k)) for family in FAMILIES] for k in (0, 1)], float), -1, 0)

    pvalues, flagged, sizes = run(whole, DRAWS)

    def summary(chosen):
        false = pvalues[0][chosen[0]] < ALPHA
        share = f"{flagged[0][chosen[0]][false].mean():.2f}" if false.any() else ""
        return false.size, float(false.mean()), share, float(np.mean(pvalues[1][chosen[1]] < ALPHA))

    header = "Null draws", "Type I", "Flagged", "Power"
    rows = [(name, *summary((i, i))) for i, name in enumerate(FAMILIES)]
    print_table(("Family", *header), [*rows, ("All", *summary((..., ...)))])
    print_table(("n", *header), [(n, *summary(sizes == n)) for n in SIZES if (sizes == n).any((1, 2)).all()])

    pvalues, _, refitted = run(without_each_part, PAIRED_DRAWS)
    rejected = (pvalues < ALPHA).astype(float)
    rows = []
    for j, name in enumerate(NAMES, 1):
        error, power = rejected[..., j] - rejected[..., 0]
        refits = f"{100 * (refitted[..., j] - refitted[..., 0]).mean():+.1f}"
        rows.append((name, paired(error), paired(power), refits, worst(error), worst(-power)))
    print_table(("Without", "Type I", "Power", "Refits", "Most type I added", "Most power lost"), rows)
    print(f"The whole method refits {refitted[..., 0].mean():.3f} of these tests.")


if __name__ == "__main__":
    main()
