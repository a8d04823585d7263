"""Both methods' arithmetic against direct computation."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import check_grad
from scipy.spatial.distance import cdist, pdist
from scipy.stats import chi2, zscore
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from kcipt_ci import kcipt
from kcipt_ci.citest import adjusted, confounding, null, split
from kcipt_ci.citest.options import Options
from kcipt_ci.regression import gaussian_process
from kcipt_ci.regression.columns import Column, Variable
from tests.helpers import variable


def run(method, *arguments):
    """Return a method's result, and what it cached by kind."""
    kept = {}

    def memo(kind, key, build):
        kept.setdefault(kind, []).append(build())
        return kept[kind][-1]

    return method.test(*arguments, memo), kept


def median_kernel(a):
    return np.exp(-0.5 * (cdist(a, a) / np.median(pdist(a))) ** 2)


def test_adjusted_statistic_is_the_mmd_against_the_permuted_copies(rng):
    z, a, b = rng.normal(size=(3, 40))
    result, kept = run(adjusted, variable(3 * z**2 + a), variable(3 * z**2 + a + b), variable(z), None, Options())
    f, g = (found.values.T.astype(float) for found in kept["features"])
    copies = [g[p] for partner in kept["permutations"][0].partners for p in (partner, partner.argsort())]
    sample, permuted = (f, g), (np.tile(f, (len(copies), 1)), np.vstack(copies))

    def mean_kernel(one, other):
        return ((one[0] @ other[0].T) * (one[1] @ other[1].T)).mean()

    explicit = mean_kernel(sample, sample) + mean_kernel(permuted, permuted) - 2 * mean_kernel(sample, permuted)
    assert result.statistic == pytest.approx(explicit, rel=1e-4)


@pytest.mark.parametrize(("shape", "learned"), [(lambda z: z / 2, 0.5), (lambda z: np.cos(4 * z), 1)])
def test_adjusted_pvalue_follows_from_the_permuted_terms(rng, monkeypatch, shape, learned):
    """The formulas of docs/method.md, with dense matrices, for the one entry that two binary categories give."""
    n, z = 200, rng.uniform(-1, 1, 200)
    x, y = (Variable([Column(shape(z) + noise > 0, categorical=True)], n) for noise in rng.normal(size=(2, n)))
    monkeypatch.setattr(confounding.Bias, "allowance", lambda *_: 1)
    result, kept = run(adjusted, x, y, variable(z), None, Options())
    (f,), (g,) = (found.values.astype(float) for found in kept["features"])
    half = np.eye(n)[kept["permutations"][0].partners].mean(0) / 2
    w, dof = learned * (half + half.T), min(found.dof for found in kept["features"])
    terms, norm = f * g - (f * (g @ w) + (f @ w) * g) / 2, (w**2).sum() / n
    floor = max(0.8 * (f @ f) * (g @ g) / (n * f**2 @ g**2), 1)
    correction = (1 + norm) / (1 + norm / 2) * n / (n - dof) * floor

    def pvalue(t):
        two, four, six = ((t**power).sum() for power in (2, 4, 6))
        variance, third = 2 * two**2 - 2 * four, 8 * two**3 - 24 * two * four + 16 * six
        nu = 8 * variance**3 / third**2
        return chi2.sf(nu + (t.sum() ** 2 / correction - two) * np.sqrt(2 * nu / variance), nu)

    modified = 0.08 if learned == 1 else 0.05
    blocks = [(1 - modified, pvalue(terms)), (modified, pvalue(terms * zscore(z.argsort().argsort())))]
    assert result.pvalue == pytest.approx(null.combine(blocks), rel=1e-3) and result.pvalue < 0.99


def test_split_statistic_is_the_mean_mmd_between_halves(rng):
    x, y, z = rng.normal(size=(3, 41, 1))
    result, kept = run(split, variable(x), variable(y), variable(z), Options(method="split", B=3, b=50, M=50))
    (splits,), mmds = kept["permutations"], []
    for rows, donors in zip(splits.rows, splits.donors, strict=True):
        assert (rows[:20] == donors[:20]).all() and (rows[20:] != donors[20:]).all()
        assert sorted(rows[20:]) == sorted(donors[20:])
        gram = (median_kernel(x) * median_kernel(z))[rows][:, rows] * median_kernel(y)[donors][:, donors]
        mmds.append(gram[:20, :20].mean() + gram[20:, 20:].mean() - 2 * gram[:20, 20:].mean())
    assert result.statistic == pytest.approx(np.mean(mmds))


def test_inner_null_and_its_moments_match_every_split(rng):
    gram = median_kernel(rng.normal(size=(10, 2)))
    signs = np.array([np.where(np.isin(range(10), half), 1, -1) for half in combinations(range(10), 5)])
    direct = np.array([s @ gram @ s / 25 for s in signs])
    np.testing.assert_allclose(split.inner_null(gram, signs), direct, rtol=1e-4)
    assert split.null_moments(gram) == pytest.approx((direct.mean(), direct.var()))


def test_gamma_and_resampled_nulls_agree(rng):
    z, a, b = rng.normal(size=(3, 100))
    resampled, gamma = (kcipt(z + a, z + b, z, method="split", null=kind).pvalue for kind in ("resampled", "gamma"))
    assert 0.02 < gamma < 0.98 and resampled == pytest.approx(gamma, abs=0.03)


def test_cumulants_match_every_sign_flip(rng):
    f, near_f, g, near_g = rng.normal(size=(4, 2, 11)).astype(np.float32)
    entries = np.array([[0, 0, 0], [0, 1, 0], [1, 1, 0]])
    terms = np.array([f[a] * g[b] - (f[a] * near_g[b] + near_f[a] * g[b]) / 2 for a, b, _ in entries], float)
    flips = ((np.array(list(product((1, -1), repeat=11))) @ terms.T) ** 2).sum(1)
    found = null.block_cumulants(f, near_f, g, near_g, np.ones((1, 11), np.float32), entries, np.ones((2, 2)))
    assert found == pytest.approx((flips[0], flips.mean(), flips.var(), ((flips - flips.mean()) ** 3).mean()), rel=1e-4)


def test_gaussian_process_matches_scikit_learn(rng):
    z, y, logs = rng.normal(size=(30, 2)), rng.normal(size=(30, 1)), np.array([0.2, -0.3, 0.5, -1.0])
    kernel = ConstantKernel(np.exp(0.5)) * RBF(np.exp(logs[:2])) + WhiteKernel(np.exp(-1))
    reference = GaussianProcessRegressor(kernel, optimizer=None).fit(z, y).log_marginal_likelihood_value_
    value, gradient = (lambda at, k=k: gaussian_process.negative_log_evidence(at, z, y)[k] for k in range(2))
    assert -value(logs) - 15 * np.log(2 * np.pi) == pytest.approx(reference)
    assert check_grad(value, gradient, logs) < 1e-4


@pytest.mark.parametrize("scale", [2.0**-565, 2.0**532])  # near 1e-170 and 1e160, but without rounding
def test_split_at_extreme_scales(rng, scale):
    z, a, b = rng.normal(size=(3, 100))
    data, options = np.array([z + a, z + a + b, z]), {"method": "split", "B": 3, "null": "gamma"}
    assert kcipt(*data * scale, **options).pvalue == pytest.approx(kcipt(*data, **options).pvalue)
