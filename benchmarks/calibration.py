"""The hybrid's directions on measured tables: fit the weights of its probabilities, and score them and the peers."""

import warnings
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from benchmarks import measured, worlds
from benchmarks.directions import search, split
from benchmarks.trials import CACHE, command_line, print_table
from kcipt_ci import discover
from kcipt_ci.search.orient import likely, weigh

SIGNALS = list(weigh.WEIGHTS)
PEERS = ("pc", "flop", "lingam")
SEEDS = range(100, 103)  # `benchmarks.directions` scores the same worlds at other seeds
BINS = [0.5, 0.7, 0.85, 1]
remember = Memory(CACHE, verbose=0).cache


def cases():
    yield from (("measured", name) for name in measured.TABLES.index)
    yield from (("messy", seed) for seed in range(100, 112))
    yield from (("clean", (world, seed)) for world in worlds.DEVELOPED | worlds.FURTHER for seed in SEEDS)
    yield from (("hidden", (world, seed)) for world in worlds.DEVELOPED for seed in range(100, 112))


def draw(kind, key):
    if kind == "hidden":
        return worlds.confounded_pair(*key), set()
    return measured.load(key) if kind == "measured" else worlds.messy(key) if kind == "messy" else worlds.draw(*key)


@remember
def weighed_edges(kind, key):
    """Return each edge's signals, its `truth` (+1 as written, −1 reversed, 0 unknown), and the arrow `drawn`, alike."""
    table, before = draw(kind, key)
    with (
        mock.patch.object(weigh, "signals", wraps=weigh.signals) as signals,
        mock.patch.object(likely, "orient", wraps=likely.orient) as orient,
        warnings.catch_warnings(action="ignore"),
    ):
        found = discover(table, algorithm="hybrid")
    name, arrows = orient.call_args.args[0].nodes.name, split(found.edges)[0]
    rows = [
        (*row, _sign((name(a), name(b)), before), _sign((name(a), name(b)), arrows))
        for (a, b), row in weigh.signals(*signals.call_args.args).items()
    ]
    return pd.DataFrame(rows, columns=[*SIGNALS, "truth", "drawn"], dtype=float).assign(kind=kind, case=str(key))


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


def fit(edges):
    """Every edge enters both ways round. One that only a hidden cause makes is half right each way."""
    signals, share = edges[SIGNALS].to_numpy(), (1 + edges.truth.to_numpy()) / 2
    model = LogisticRegression(C=20, fit_intercept=False, tol=1e-8, max_iter=1000)
    return model.fit(np.vstack([signals] * 2), np.repeat([1, 0], len(edges)), np.r_[share, 1 - share]).coef_[0]


def counts(drawn, truth):
    return [int((drawn * truth == sign).sum()) for sign in (1, -1, 0)]


def bins(odds, truth):
    """Return, for each bin, the mean probability of the likelier direction and the share in which it is right."""
    table = pd.DataFrame({"stated": expit(odds.abs()), "right": odds * truth > 0})
    groups = table.groupby(pd.cut(table.stated, BINS), observed=False)
    return [f"{each.stated.mean():.2f} / {each.right.mean():.2f} ({len(each)})" for _, each in groups]


def main():
    options = command_line(__doc__).parse_args()
    chosen, run = list(cases())[:: 8 if options.quick else 1], Parallel(options.jobs)
    edges = pd.concat(run(delayed(weighed_edges)(*case) for case in chosen), ignore_index=True)
    edges = edges[(edges.truth != 0) | (edges.kind == "hidden")]
    print_table(("Weights", *SIGNALS), [("Fitted", *fit(edges)), ("In use", *weigh.WEIGHTS.values())])

    left_out = (each[SIGNALS] @ fit(edges.drop(each.index)) for _, each in edges.groupby(["kind", "case"]))
    edges = edges.assign(odds=pd.concat(left_out))
    edges = edges.assign(likely=np.sign(edges.odds) * (expit(edges.odds.abs()) >= weigh.ARROW_FROM))
    kinds = {kind: edges[edges.kind == kind] for kind in ("measured", "messy", "clean")}
    print_table(
        ("Tables", "Right", "Reversed", "Open", "0.5 to 0.7", "0.7 to 0.85", "0.85 to 1"),
        [(kind, *counts(each.likely, each.truth), *bins(each.odds, each.truth)) for kind, each in kinds.items()],
    )

    names, real = [key for kind, key in chosen if kind == "measured"], kinds["measured"]
    rows = [(peer, *np.sum(run(delayed(peer_counts)(peer, name) for name in names), 0)) for peer in PEERS]
    print_table(("Method", "Right", "Reversed", "Open"), [("hybrid", *counts(real.drawn, real.truth)), *rows])


if __name__ == "__main__":
    main()
