"""Type I error and power beside the peers, at other sizes, without each part of the method, and the misfit flag."""

from contextlib import nullcontext
from unittest import mock

import numpy as np

from benchmarks.peers import PEERS
from benchmarks.problems import HOSTILE, ROUGH, SCENARIOS, STANDARD, draw
from benchmarks.trials import command_line, print_table, trials
from kcipt_ci import kcipt

VARIANTS = {
    "kcipt": nullcontext,
    "no permutations": lambda: mock.patch("kcipt_ci.citest.adjusted.permutations", return_value=None),
    "no adjustment": lambda: mock.patch("kcipt_ci.citest.adjusted.Regression", return_value=None),
    "no refit": lambda: mock.patch("kcipt_ci.citest.confounding.is_worth_refitting", return_value=False),
}
SUBSET = ("linear1", "smooth3", "wiggly1", "square2")  # for the peers that take seconds a test
LARGE = (
    "linear5",
    "smooth3",
    "inter3",
    "wiggly2",
    "hetero3",
    "heavy2",
    "step3",
    "oblique2",
    "kink3",
    "ball3",
    "skew3",
    "counts2",
)
SIZES = [  # rows, scenarios and draws
    (50, STANDARD | ROUGH, 150),
    (100, STANDARD | ROUGH, 150),
    (2000, STANDARD | ROUGH, 100),
    (20_000, LARGE, 50),
    (200_000, ("smooth3", "inter3"), 15),
]
ROUGHEST = ("wiggly1", "step1", "stairs2", "oblique2", "kink3", "ball3", "least6", "checker2", "xor2")


def pvalue(test, scenario, n, dependent, seed):
    return float(PEERS[test](*draw(scenario, n, dependent, seed)))


def pvalue_and_flag(variant, scenario, n, dependent, seed):
    with VARIANTS[variant]():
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
        count = count or (400 if test == "kcipt" else 100 if test == "kci" and "henon" in scenario else 200)
        null, alternative = (self.run(test, scenario, 400, k, count // (1 + k))[:, 0] for k in (0, 1))
        return np.mean(null < 0.05), np.mean(null < 0.01), np.mean(alternative < min(0.05, np.quantile(null, 0.05)))

    def cell(self, test, scenario, count=None):
        error, _, power = self.rates(test, scenario, count)
        return f"{error:.2f} / {power:.2f}"

    def summary(self, test, scenarios):
        at_05, at_01, power = np.array([self.rates(test, scenario) for scenario in scenarios]).T
        return at_05.max(), at_05.mean(), at_01.mean(), int((at_05 > 0.1).sum()), power.mean()

    def flagged(self, scenario, n, dependent, count):
        """Return the share of rejections that carry the flag."""
        pvalues, flags = self.run("kcipt", scenario, n, dependent, count).T
        return f"{flags[pvalues < 0.05].mean():.2f}" if (pvalues < 0.05).any() else ""


def main():
    study, tests = Study(command_line(__doc__).parse_args()), ("kcipt", "kci", "rcit", "fisherz")
    header = ("Test", "Worst type I", "Mean at 0.05", "Mean at 0.01", "Above 0.10", "Mean power")
    print_table(header, [(test, *study.summary(test, STANDARD)) for test in (*tests, *list(VARIANTS)[1:])])
    print_table(header, [(test, *study.summary(test, ROUGH)) for test in tests])
    print_table(("Scenario", *tests), [(name, *(study.cell(test, name) for test in tests)) for name in SCENARIOS])
    slow = ("kcipt", "fastkci", "cmiknn")
    print_table(("Scenario", *slow), [(name, *(study.cell(test, name, 30) for test in slow)) for name in SUBSET])

    rows = []
    for n, scenarios, count in SIZES:
        errors = {name: study.level("kcipt", name, n, count) for name in scenarios}
        bar = 0.05 + 2.5 * np.sqrt(0.0475 / count)
        failures = ", ".join(f"{name} {error:.2f}" for name, error in errors.items() if error > bar)
        rows.append((n, len(errors), count, np.median(list(errors.values())), np.mean(list(errors.values())), failures))
    print_table(("n", "Scenarios", "Draws", "Median type I", "Mean", "Over 2.5 standard errors above 0.05"), rows)
    print_table(("n = 2,000", *VARIANTS), [(s, *(study.level(v, s, 2000, 100) for v in VARIANTS)) for s in ROUGHEST])

    rows = [
        (name, *(f(name, n, count) for n, count in ((400, 400), (2000, 100)) for f in (
            lambda *at: study.level("kcipt", *at), lambda s, n, k: study.flagged(s, n, 0, k))))
        for name in ("stairs2", "oblique2", "kink3", "ball3", *HOSTILE)
    ]  # fmt: skip
    print_table(("Scenario", "Type I, n = 400", "Flagged", "Type I, n = 2,000", "Flagged"), rows)
    for dependent, count in ((0, 400), (1, 200)):
        share = np.mean([study.run("kcipt", name, 400, dependent, count)[:, 1].mean() for name in STANDARD])
        print(f"Flagged in the standard scenarios, {'dependent' if dependent else 'null'} draws: {share:.4f}")


if __name__ == "__main__":
    main()
