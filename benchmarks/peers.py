"""Other libraries' tests, each as a function (x, y, z) -> p-value with its default options."""

import zlib

import numpy as np
from causallearn.utils.cit import CIT
from causallearn.utils.FastKCI.FastKCI import FastKCI_CInd
from causallearn.utils.KCI.KCI import KCI_CInd
from causallearn.utils.RCIT.RCIT import RCIT
from joblib import parallel_config

from benchmarks.chsic import chsic


def from_causal_learn(kind):
    def test(x, y, z):
        # RCIT and FastKCI draw from the global generator. One seed would give RCIT the same features in every trial.
        np.random.seed(zlib.crc32(z.tobytes()) if kind is RCIT else 0)
        with parallel_config(backend="sequential"):
            return kind().compute_pvalue(x, y, z)[0]

    return test


def fisherz(x, y, z):
    """Fisher-z takes single columns, so it sees the first of X and of Y."""
    return CIT(np.c_[x[:, 0], y[:, 0], z], "fisherz")(0, 1, range(2, 2 + z.shape[1]))


def cmiknn(x, y, z):
    from tigramite.independence_tests.cmiknn import CMIknn

    return CMIknn(sig_samples=100, workers=1, seed=0).run_test_raw(x, y, z)[1]


PEERS = {
    "kci": from_causal_learn(KCI_CInd),
    "rcit": from_causal_learn(RCIT),
    "fastkci": from_causal_learn(FastKCI_CInd),
    "fisherz": fisherz,
    "cmiknn": cmiknn,
    "chsic": chsic,
}
