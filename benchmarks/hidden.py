"""What a graph claims when some variables are hidden: the search with hidden causes beside the others."""

import warnings
from itertools import combinations
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import brentq
from scipy.special import expit

from benchmarks import hidden_worlds, measured, worlds
from benchmarks.trials import command_line, print_table, timed, trials
from kcipt_ci import discover
from kcipt_ci.search.orient import confounding

WORLDS = [*worlds.DEVELOPED, "heavy", "counts", "waves"]
# The layout, the rows, the measured variables and the hidden ones.
LAYOUTS = [(layout, 1000, 15, 4) for layout in hidden_worlds.LAYOUTS]
SIZES = [("causes", 300, 10, 2), ("causes", 5000, 10, 3), ("causes", 1000, 15, 8), ("causes", 1000, 40, 10)]
BESIDE_PEERS = "causes", 1000, 8, 2
# RCD is made for straight links and noise that is not Gaussian, and CAM-UV for curves.
PEER_WORLDS = ["skewed", "heavy"], ["additive", "waves"]
HEADER = "Direct causes drawn", "False `-->`", "False arrowheads", "Skeleton F1", "Confounded drawn", "True `<->`"
_BINS = 0, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 1


def evidence(method, table):
    with warnings.catch_warnings(action="ignore"):
        return discover(table, algorithm=method, max_depth=3 if method == "fci" else None).evidence


def search(method, table):
    """Return rows of (source, kind, target)."""
    if method not in ("camuv", "rcd"):
        return list(evidence(method, table)[["source", "kind", "target"]].itertuples(index=False, name=None))
    from causallearn.search.FCMBased.lingam import CAMUV, RCD

    names, data = table.columns, worlds.standardise(table.to_numpy())
    if method == "camuv":
        parents, shared = CAMUV.execute(data, 0.01, 3)
    else:
        weights = RCD().fit(data).adjacency_matrix_
        parents = [np.flatnonzero(np.nan_to_num(row)) for row in weights]
        shared = [(a, b) for a, b in combinations(range(len(names)), 2) if np.isnan(weights[a, b])]
    arrows = [(names[a], "-->", names[b]) for b, each in enumerate(parents) for a in each]
    return arrows + [(names[a], "<->", names[b]) for a, b in shared]


def hidden_trial(method, world, layout, n, d, hidden, seed):
    """Return the counts, and for the search with hidden causes each edge's probabilities beside the truth."""
    table, dag = hidden_worlds.draw(world, layout, seed, n, d, hidden)
    if method != "hybrid-fci":
        return hidden_worlds.counts(search(method, table), dag, table)
    with mock.patch.object(confounding, "chances", wraps=confounding.chances) as spy:
        found = evidence(method, table)
    (graph, mixed), edges = spy.call_args.args, []
    for row in found.itertuples():
        link = tuple(sorted(map(graph.nodes.names.index, (row.source, row.target))))
        causes, caused = nx.has_path(dag, row.source, row.target), nx.has_path(dag, row.target, row.source)
        stated = row.direction_probability, row.hidden_cause_probability
        odds = confounding.state(graph, mixed, link), confounding.prior_odds(mixed)
        edges.append((*stated, causes, not (causes or caused), *odds))
    rows = list(zip(found.source, found.kind, found.target, strict=True))
    return hidden_worlds.counts(rows, dag, table) | {"each": edges}


def shares(counts):
    """Return the columns of `HEADER`, pooled over graphs. The last also has the number of `<->`."""
    total = pd.DataFrame(counts).sum(numeric_only=True)

    def share(part, whole):
        return f"{total[part] / total[whole]:.2f}" if total[whole] else ""

    skeleton = 2 * total["adjacent drawn"] / (total["adjacent"] + total["edges"])
    both = f"{total['confounded drawn']} of {total['bidirected']}" if total["bidirected"] else ""
    first = share("direct drawn", "direct"), share("false arrows", "arrows"), share("false heads", "heads")
    return *first, f"{skeleton:.2f}", share("confounded drawn", "confounded"), both


def calibration(counts):
    columns = ["cause stated", "hidden stated", "cause", "hidden", "state", "prior"]
    edges = pd.DataFrame([edge for each in counts for edge in each["each"]], columns=columns)
    rows = []
    for name, what in (("direction_probability", "cause"), ("hidden_cause_probability", "hidden")):
        bins = [each for _, each in edges.groupby(pd.cut(edges[f"{what} stated"], _BINS), observed=False)]
        cells = (f"{b[f'{what} stated'].mean():.2f} / {b[what].mean():.2f} ({len(b)})" if len(b) else "" for b in bins)
        rows.append((f"`{name}`", *cells))
    print_table(("", *(f"To {top:g}" for top in _BINS[1:])), rows)

    def ratio(group):
        """The maximum-likelihood ratio makes the expected count of confounded edges equal the true one."""
        return np.exp(brentq(lambda w: expit(w + np.log(group.prior)).sum() - group.hidden.sum(), -20, 20))

    print_table(("Edge", "Fitted ratio"), [(state, f"{ratio(group):.2g}") for state, group in edges.groupby("state")])


def measured_trial(method, index):
    """Count the edges of each kind that follow the known order, and that go against it."""
    table, before = measured.load(measured.TABLES.index[index])
    edges = search(method, table)
    return {
        f"{kind} {way}": sum(each == kind and (a, b)[::step] in before for a, each, b in edges)
        for kind in ("-->", "o->", "<->", "o-o")
        for way, step in (("right", 1), ("reversed", -1))
    }


def measured_tables(count, jobs):
    total = pd.DataFrame(list(trials(measured_trial, ("hybrid-fci",), count, jobs))).sum()
    cells = [f"{total[f'{kind} right']} / {total[f'{kind} reversed']}" for kind in ("-->", "o->")]
    cells += [total[f"{kind} right"] + total[f"{kind} reversed"] for kind in ("<->", "o-o")]
    print_table(("Tables", "`-->`", "`o->`", "`<->`", "`o-o`"), [(count, *cells)])


def speed():
    search("hybrid-fci", hidden_worlds.draw("mixed", "causes", 0, 100, 4, 1)[0])  # leaves imports out of the timing
    rows = []
    for n, d, hidden, names in ((1000, 15, 4, WORLDS), (10_000, 8, 2, ["additive"]), (1000, 40, 10, ["additive"])):
        tables = [hidden_worlds.draw(name, "causes", 0, n, d, hidden)[0] for name in names]
        ours, hybrid = np.array([[timed(search, m, table)[0] for m in ("hybrid-fci", "hybrid")] for table in tables]).T
        rows.append((f"{n:,} × {d}", len(tables), f"{ours.sum() / hybrid.sum():.2f}", f"{max(ours / hybrid):.2f}"))
    print_table(("Table", "Graphs", "Time, over the hybrid's", "Largest ratio"), rows)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--speed", action="store_true", help="only time the search beside the hybrid")
    options = parser.parse_args()
    if options.speed:
        return speed()

    def counts(method, names, problem, graphs):
        names, graphs = (names[:1], 1) if options.quick else (names, graphs)
        tasks = (delayed(trials)(hidden_trial, (method, world, *problem), graphs) for world in names)
        return [each for results in Parallel(options.jobs)(tasks) for each in results]

    rows = [
        (problem[0], method, *shares(counts(method, WORLDS, problem, 2)))
        for problem in LAYOUTS
        for method in ("hybrid-fci", "hybrid", "fci")[: 3 if problem[0] == "causes" else 2]
    ]
    print_table(("Hidden", "Search", *HEADER), rows)
    sized = [counts("hybrid-fci", WORLDS[:6] if size[2] > 15 else WORLDS, size, 2) for size in SIZES]
    rows = [(f"{n:,}", d, hidden, *shares(each)) for (_, n, d, hidden), each in zip(SIZES, sized, strict=True)]
    print_table(("Rows", "Measured", "Hidden", *HEADER), rows)
    calibration([each for problem in LAYOUTS for each in counts("hybrid-fci", WORLDS, problem, 2)])
    rows = [
        (", ".join(names), method, *shares(counts(method, names, BESIDE_PEERS, 6)))
        for names in PEER_WORLDS
        for method in ("hybrid-fci", "camuv", "rcd")
    ]
    print_table(("Worlds", "Search", *HEADER), rows)
    return measured_tables(2 if options.quick else len(measured.TABLES), options.jobs)


if __name__ == "__main__":
    main()
