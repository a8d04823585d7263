"""Type I error and power beside the peers, at other sizes, and the misfit flag."""

import warnings

import numpy as np

from benchmarks.peers import PEERS
from benchmarks.problems import CONTRASTS, HOSTILE, ROUGH, SCENARIOS, STANDARD, draw
from benchmarks.trials import command_line, print_table, trials
from kcipt_ci import KCIPTWarning, kcipt

SUBSET = ("linear1", "smooth3", "wiggly1", "square2")  # for the peers that take seconds a test
DRAWS = 200  # under the null, at n = 400. KCIPT has twice as many in the standard scenarios
SIZES = [(50, 100), (100, 100)]  # rows and draws


def pvalue(test, scenario, n, dependent, seed):
    return float(PEERS[test](*draw(scenario, n, dependent, seed)))


def pvalue_and_flag(_, scenario, n, dependent, seed):
    with warnings.catch_warnings(action="ignore", category=KCIPTWarning):
        result = kcipt(*draw(scenario, n, dependent, seed))
    return result.pvalue, result.flag == "misfit"


class Study:
    def __init__(self, options):
        self.jobs, self.quick = options.jobs, options.quick

    def run(self, test, scenario, n, dependent, count):
        """Return a column of p-values, and for KCIPT one of flags."""
        count = 2 if self.quick else count
        function = pvalue if test in PEERS else pvalue_and_flag
        return trials(function, (test, scenario, n, dependent), count, self.jobs).reshape(count, -1)

    def level(self, test, scenario, n, count):
        return float(np.mean(self.run(test, scenario, n, 0, count)[:, 0] < 0.05))

    def rates(self, test, scenario, count=None):
        """Return type I error at 0.05 and 0.01, and power at the threshold that holds the true error to 0.05."""
        more = test == "kcipt" and scenario in STANDARD
        count = count or (2 * DRAWS if more else 100 if test == "kci" and "henon" in scenario else DRAWS)
        null, alternative = (self.run(test, scenario, 400, k, count // (1 + k))[:, 0] for k in (0, 1))
        return np.mean(null < 0.05), np.mean(null < 0.01), np.mean(alternative < min(0.05, np.quantile(null, 0.05)))

    def cell(self, test, scenario, count=None):
        error, _, power = self.rates(test, scenario, count)
        return f"{error:.2f} / {power:.2f}"

    def summary(self, test, scenarios):
        at_05, at_01, power = np.array([self.rates(test, scenario) for scenario in scenarios]).T
        return at_05.max(), at_05.mean(), at_01.mean(), int((at_05 > 0.1).sum()), power.mean()

    def flagged(self, scenarios, n, count):
        """Return the type I error, and the share of the false rejections that carry the flag."""
        pvalues, flags = np.concatenate([self.run("kcipt", name, n, 0, count) for name in scenarios]).T
        return f"{np.mean(pvalues < 0.05):.2f} / " + (
            f"{flags[pvalues < 0.05].mean():.2f}" if min(pvalues) < 0.05 else ""
        )


def main():
    parser = command_line(__doc__)
    parser.add_argument("--alone", action="store_true", help="leave out the peers, which take hours")
    options = parser.parse_args()
    study, tests = Study(options), ("kcipt",) if options.alone else ("kcipt", "kci", "rcit", "fisherz")
    header = ("Test", "Worst type I", "Mean at 0.05", "Mean at 0.01", "Above 0.10", "Mean power")
    print_table(header, [(test, *study.summary(test, STANDARD)) for test in tests])
    print_table(header, [(test, *study.summary(test, ROUGH)) for test in tests])
    compared = [name for name in SCENARIOS if name not in CONTRASTS]
    print_table(("Scenario", *tests), [(name, *(study.cell(test, name) for test in tests)) for name in compared])
    slow = ("kcipt",) if options.alone else ("kcipt", "fastkci", "cmiknn")
    print_table(("Scenario", *slow), [(name, *(study.cell(test, name, 30) for test in slow)) for name in SUBSET])
    print_table(("Scenario", "Type I"), [(name, study.level("kcipt", name, 400, DRAWS)) for name in CONTRASTS])

    rows, failing = [], {}
    for n, count in SIZES:
        errors = {name: study.level("kcipt", name, n, count) for name in STANDARD | ROUGH}
        failing[n] = [name for name, error in errors.items() if error > 0.05 + 2.5 * np.sqrt(0.0475 / count)]
        failures = ", ".join(f"{name} {errors[name]:.2f}" for name in failing[n])
        rows.append((n, count, np.median(list(errors.values())), np.mean(list(errors.values())), failures))
    print_table(("n", "Draws", "Median type I", "Mean", "Over 2.5 standard errors above 0.05"), rows)

    sizes = [*SIZES, (400, DRAWS)]
    names = dict.fromkeys([*failing[50], *failing[100], *HOSTILE])
    rows = [(name, *(study.flagged([name], *size) for size in sizes)) for name in names]
    rows.append(("All of these", *(study.flagged(names, *size) for size in sizes)))
    print_table(("Type I / flagged", *(f"n = {n}" for n, _ in sizes)), rows)
    rows = [
        (
            label,
            *(np.mean([study.run("kcipt", s, n, k, count // (1 + k))[:, 1] for s in STANDARD]) for n, count in sizes),
        )
        for k, label in enumerate(("Null draws", "Dependent draws"))
    ]
    print_table(("Flagged in the standard scenarios", *(f"n = {n}" for n, _ in sizes)), rows)


if __name__ == "__main__":
    main()
