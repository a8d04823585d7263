"""The hybrid's directions on measured tables: fit the weights of its probabilities, and score them and the peers."""

import warnings
from itertools import pairwise
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from sklearn.linear_model import LogisticRegression

from benchmarks import measured, worlds
from benchmarks.directions import search, split
from benchmarks.trials import CACHE, command_line, print_table
from kcipt_ci import discover
from kcipt_ci.search.orient import evidence, weigh

PEERS = ("pc", "flop", "lingam")
SEEDS = range(100, 103)  # `benchmarks.directions` scores the same worlds at other seeds
BINS = [0.5, 0.7, 0.85, 1]
# The weight of an edge in the fit. Edges whose model holds are many and easy, and would drown the others.
SHARES = {"measured": 1, "hidden": 1, "messy 800 × 12": 1, "messy 400 × 8": 1, "clean": 0.2, "clean, small": 0.2}
_OF_SCORE = 2  # the first so many weights are those that the trust multiplies
remember = Memory(CACHE, verbose=0).cache


def cases():
    clean = worlds.DEVELOPED | worlds.FURTHER
    yield from (("measured", name) for name in measured.TABLES.index)
    yield from (("messy 800 × 12", (seed, 800, 12)) for seed in range(100, 130))
    yield from (("messy 400 × 8", (seed, 400, 8)) for seed in range(100, 200))
    yield from (("clean", (world, seed)) for world in clean for seed in SEEDS)
    yield from (("clean, small", (world, s, 500, d, d / 3)) for world in clean for s in SEEDS for d in (2, 3, 4, 6))
    yield from (("hidden", (world, seed)) for world in worlds.DEVELOPED for seed in range(100, 112))


def draw(kind, key):
    if kind == "hidden":
        return worlds.confounded_pair(*key), set()
    if kind == "measured":
        return measured.load(key)
    return worlds.messy(*key) if kind.startswith("messy") else worlds.draw(*key)


@remember
def weighed_edges(kind, key):
    """Return each edge's evidence both ways, its `truth` (+1 as written, −1 reversed, 0 unknown), and its arrow, alike.

    `coarser` is +1 if the first end has fewer values than the second.
    """
    (table, before), rows, gather = draw(kind, key), [], evidence.gather

    def spy(fitted, *arguments):
        (found, trust), name = gather(fitted, *arguments), fitted.log.nodes.name
        rows.extend(((name(a), name(b)), found[a, b], found[b, a]) for a, b in found if a < b)
        return found, trust

    with mock.patch.object(evidence, "gather", spy), warnings.catch_warnings(action="ignore"):
        arrows, values = split(discover(table, algorithm="hybrid").edges)[0], table.nunique()
    cells = [
        (*both, _sign((a, b), before), _sign((a, b), arrows), np.sign(values[b] - values[a])) for (a, b), *both in rows
    ]
    return pd.DataFrame(cells, columns=["forward", "back", "truth", "drawn", "coarser"]).assign(
        kind=kind, case=str(key)
    )


@remember
def peer_counts(method, name):
    """Return the right, reversed and open edges. Other libraries get category codes and the complete rows."""
    table, before = measured.load(name)
    if method != "pc":
        table = table.dropna().apply(lambda c: c if c.dtype.kind in "if" else c.astype("category").cat.codes)
        table = table.loc[:, table.nunique() > 1].astype(float)
    arrows, lines = search(method, table)
    signs = [_sign(arrow, before) for arrow in arrows]
    return signs.count(1), signs.count(-1), sum(_sign(line, before) != 0 for line in lines)


def _sign(pair, pairs):
    return (pair in pairs) - (pair[::-1] in pairs)


def _logistic(signals, edges):
    """Every edge enters both ways round. One that only a hidden cause makes is half right each way."""
    share, weight = (1 + edges.truth.to_numpy(float)) / 2, edges.kind.map(SHARES).to_numpy(float)
    model = LogisticRegression(C=20, fit_intercept=False, tol=1e-8, max_iter=1000)
    labels, weights = np.repeat([1, 0], len(edges)), np.r_[share * weight, (1 - share) * weight]
    return model.fit(np.vstack([signals] * 2), labels, weights).coef_[0]


def fit(edges):
    """The measured tables alone set the proportions of the depth and the looks. All the tables set their scale."""
    of_score, others = np.split(np.stack(edges.signals), [_OF_SCORE], 1)
    is_measured = (edges.kind == "measured").to_numpy()
    proportions = _logistic(others[is_measured], edges[is_measured])
    *weights, scale = _logistic(np.c_[of_score, others @ proportions], edges)
    return np.r_[weights, scale * proportions]


def left_out(edges):
    """Return the edges with the arrow, the basis and the probability that weights fitted on the other tables give."""
    parts = []
    for _, own in edges.groupby(["kind", "case"]):
        weights = fit(edges.drop(own.index))
        chance = np.array([each.probability(weights) for each in own.forward])
        arrow = [a.is_arrow(weights) - b.is_arrow(weights) for a, b in zip(own.forward, own.back, strict=True)]
        basis = np.where(arrow, [each.confirmed_by or "score" for each in own.forward], "open")
        right = (1 + np.sign(chance - 0.5) * own.truth) / 2
        parts.append(own.assign(arrow=arrow, basis=basis, stated=np.maximum(chance, 1 - chance), right=right))
    return pd.concat(parts)


def counts(drawn, truth):
    return [int((drawn * truth == sign).sum()) for sign in (1, -1, 0)]


def calibration(edges):
    """Return the mean probability stated / the share that is right ± its standard error over tables, and the edges."""
    if not len(edges):
        return ""
    gaps = edges.stated - edges.right
    error = np.sqrt(((gaps - gaps.mean()).groupby(edges.case).sum() ** 2).sum()) / len(edges)
    return f"{edges.stated.mean():.2f} / {edges.right.mean():.2f} ± {error:.2f} ({len(edges)})"


def main():
    options = command_line(__doc__).parse_args()
    chosen, run = list(cases())[:: 8 if options.quick else 1], Parallel(options.jobs)
    edges = pd.concat(run(delayed(weighed_edges)(*case) for case in chosen), ignore_index=True)
    edges = edges[(edges.truth != 0) | (edges.kind == "hidden")].assign(
        signals=lambda e: [x.signals for x in e.forward]
    )
    print_table(("Weights", *weigh.WEIGHTS), [("Fitted", *fit(edges)), ("In use", *weigh.WEIGHTS.values())])

    edges = left_out(edges)
    kinds = {kind: edges[edges.kind == kind] for kind in SHARES if kind != "hidden"}
    rows = [(kind, *counts(each.arrow, each.truth), each.right.mean()) for kind, each in kinds.items()]
    print_table(("Tables", "Right", "Reversed", "Open", "The likelier direction is right"), rows)
    groups = {f"{low} to {high}": edges.stated.between(low, high, "right") for low, high in pairwise(BINS)}
    groups |= {basis: edges.basis == basis for basis in ("collider", "rule", "shape", "score", "open")}
    rows = [
        (name, *(calibration(each[among[each.index]]) for each in kinds.values())) for name, among in groups.items()
    ]
    print_table(("Edges", *kinds), rows)

    names, real = [key for kind, key in chosen if kind == "measured"], kinds["measured"]
    ends = {"All": real, "The cause has fewer values": real[real.coarser == real.truth]}
    ends["The effect has fewer values"] = real[real.coarser == -real.truth]
    rules = {"Arrows": "arrow", "The likelier direction": "lean", "Fewer values is the cause": "coarser"}
    rows = []
    for name, each in ends.items():
        each = each.assign(lean=(2 * each.right - 1) * each.truth)
        rows.append((name, *("{} / {}".format(*counts(each[column], each.truth)) for column in rules.values())))
    print_table(("Edges", *rules), rows)
    rows = [(peer, *np.sum(run(delayed(peer_counts)(peer, name) for name in names), 0)) for peer in PEERS]
    print_table(("Method", "Right", "Reversed", "Open"), [("hybrid", *counts(real.drawn, real.truth)), *rows])


if __name__ == "__main__":
    main()
