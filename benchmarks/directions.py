"""Whole graphs, arrows included: the hybrid beside the specialists, at other sizes, and where its assumptions fail."""

import contextlib
import io
import random
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.FCMBased.lingam import DirectLiNGAM
from causallearn.search.PermutationBased.BOSS import boss

from benchmarks import worlds
from benchmarks.trials import command_line, print_table, timed, trials
from kcipt_ci import discover
from kcipt_ci.search.orient import shape
from kcipt_ci.search.score.sample import Sample

OURS, PEERS = ("hybrid", "pc"), ("flop", "boss", "lingam", "fisherz")
COMPARED = ("hybrid", *PEERS)
SIZES = [(200, 3, 5), (1000, 2, 5), (1000, 6, 1), (20_000, 3, 1)]  # rows, degree and graphs
VIOLATIONS = ("none", "hidden causes", "measurement error", "unfaithful")
NOISE_TESTS = {"independence": (Sample, "noise_pvalue"), "skew and tails": (shape, "shape_pvalue")}


def split(edges):
    """Return the arrows and the open edges."""
    rows = list(zip(edges.source, edges.kind, edges.target, strict=True))
    return {(a, b) for a, kind, b in rows if kind == "-->"}, {(a, b) for a, kind, b in rows if kind != "-->"}


def search(method, table, **options):
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        if method in OURS:
            return split(discover(table, algorithm=method, **options).edges)
        arrows, lines = _peer(method, worlds.standardise(table.to_numpy()))
    return tuple({(table.columns[i], table.columns[j]) for i, j in np.argwhere(m)} for m in (arrows, np.triu(lines)))


def _peer(method, data):
    if method == "flop":
        import flopsearch

        marks = flopsearch.flop(data, 2.0, restarts=20)
        return marks == 1, marks == 2
    if method == "lingam":
        arrows = np.abs(DirectLiNGAM().fit(data).adjacency_matrix_.T) > 0.05
        return arrows, np.zeros_like(arrows)
    random.seed(0)  # BOSS shuffles with the global generator
    marks = (boss(data, verbose=False) if method == "boss" else pc(data, 0.05, "fisherz", show_progress=False).G).graph
    return (marks == -1) & (marks.T == 1), (marks != 0) & (marks == marks.T)


def graph_scores(method, world, n, degree, seed):
    table, truth = worlds.draw(world, seed, n, degree=degree)
    return worlds.scores(*search(method, table), truth)


def without_test(name):
    """Let every shape pass one of the tests of its noise."""
    return mock.patch.object(*NOISE_TESTS[name], return_value=1.0) if name else contextlib.nullcontext()


def false_arrow(world, n, skipped, seed):
    with without_test(skipped):
        return len(search("hybrid", worlds.confounded_pair(world, seed, n))[0])


def experiment_scores(method, told, seed):
    """Return the three scores, and the share of the true edges at a target that are directed rightly."""
    table, truth, interventions = worlds.experiments(seed)
    options = [{}, {"context": "condition"}, {"context": "condition", "interventions": interventions}][told]
    found = search(
        method, table if told else table.drop(columns="condition"), categorical=["condition"][:told], **options
    )
    arrows, lines = ({edge for edge in edges if "condition" not in edge} for edges in found)
    touched = {edge for edge in truth if any(target in edge for (target,) in interventions.values())}
    return *worlds.scores(arrows, lines, truth), len(arrows & touched) / len(touched)


def violated_scores(method, violation, seed):
    """Gaussian-process mechanisms from the `causally` generator (Montagna et al. 2023), with one assumption broken.

    In its version 0.1.0 the hidden causes come out as pure noise, the measurement error is looked up under another
    name, and the cancelling paths pass a vector for a matrix. The lines below allow for each.
    """
    from causally.graph.random_graph import ErdosRenyi
    from causally.scm import causal_mechanism, context, noise, scm

    class Process(causal_mechanism.GaussianProcessMechanism):
        def predict(self, X):
            return super().predict(X.reshape(len(X), -1))

    broken, hidden, rng = context.SCMContext(), 3 * (violation == "hidden causes"), np.random.default_rng(seed)
    if violation == "measurement error":
        broken.measure_err_model(0.4)
        broken.assumptions.append(violation)
    elif violation == "unfaithful":
        broken.unfaithful_model(0.5)
    random.seed(seed)
    model = scm.AdditiveNoiseModel(1000, ErdosRenyi(10, expected_degree=1), noise.Normal(), Process(), broken, seed)
    edges, model.adjacency = model.adjacency, np.pad(model.adjacency, (0, hidden))
    for cause in range(10, 10 + hidden):
        model.adjacency[cause, rng.choice(10, 2, replace=False)] = 1
    table = pd.DataFrame(model.sample()[0][:, :10])
    return worlds.scores(*search(method, table), set(map(tuple, np.argwhere(edges).tolist())))


def speed():
    search("hybrid", worlds.draw("mixed", 0, 100, 4)[0])  # leaves imports out of the timing
    rows = []
    for d, names in ((15, worlds.DEVELOPED), (100, ["additive"])):
        tables = [worlds.draw(name, 0, d=d)[0] for name in names]
        seconds = np.array([[timed(search, method, table)[0] for method in OURS] for table in tables])
        rows.append((d, len(tables), *seconds.mean(0), (seconds[:, 0] / seconds[:, 1]).max()))
    print_table(("Variables", "Graphs", "Hybrid, seconds", "PC, seconds", "Largest ratio"), rows)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--speed", action="store_true", help="only time the hybrid and PC")
    options = parser.parse_args()
    if options.speed:
        return speed()

    def mean(function, arguments, count):
        return trials(function, arguments, 1 if options.quick else count, options.jobs).mean(0)

    def cell(function, arguments, count):
        return "{:.2f} / {:.2f}".format(*mean(function, arguments, count))

    for names in (worlds.DEVELOPED, [name for name in worlds.FURTHER if name != "gappy"]):  # no peer takes gaps
        rows = [(w, *(cell(graph_scores, (m, w, 1000, 3), 5) for m in COMPARED)) for w in names]
        errors = (np.mean([mean(graph_scores, (m, w, 1000, 3), 5)[2] for w in names]) for m in COMPARED)
        print_table(("World", *COMPARED), [*rows, ("Mean errors", *(f"{each:.2f}" for each in errors))])
    methods = ("hybrid", "flop", "lingam")
    rows = [
        (w, n, degree, count, *(cell(graph_scores, (m, w, n, degree), count) for m in methods))
        for n, degree, count in SIZES
        for w in ("gaussian", "skewed", "additive")[: 2 if n > 1000 else 3]
    ]
    print_table(("World", "Rows", "Degree", "Graphs", *methods), rows)
    names = [name for name in worlds.DEVELOPED if name != "mixed"]
    rows = [
        (n, skipped, *(f"{mean(false_arrow, (w, n, skipped), 100):.2f}" for w in names))
        for n, skipped in [(300, ""), (1000, ""), (3000, ""), *((3000, name) for name in NOISE_TESTS)]
    ]
    print_table(("Rows", "Without the test of", *names), rows)
    print_table(("Violated", *methods), [(v, *(cell(violated_scores, (m, v), 5) for m in methods)) for v in VIOLATIONS])
    studies = [("pc", 0), ("pc", 2), ("hybrid", 1), ("hybrid", 2)]
    rows = [
        (m, ("Nothing", "The conditions", "The targets")[told], *mean(experiment_scores, (m, told), 5))
        for m, told in studies
    ]
    print_table(("Algorithm", "Told", "Arrow F1", "Reversed", "Errors", "Right at the targets"), rows)
    return None


if __name__ == "__main__":
    main()
