"""CHSIC (Fukumizu, Gretton, Sun and Schölkopf 2008), a baseline of the KCIPT paper."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans

RIDGE = 1e-3
CLUSTERS = 8


def gram(a):
    distances = pdist((a - a.mean(0)) / a.std(0))
    return np.exp(-0.5 * squareform(distances / np.median(distances)) ** 2).astype(np.float32)


def normalised(kernel):
    """Return G (G + nεI)⁻¹ for the centred Gram matrix G."""
    n = len(kernel)
    identity = np.eye(n, dtype=kernel.dtype)
    centred = kernel - kernel.mean(0) - kernel.mean(1)[:, None] + kernel.mean()
    return identity - n * RIDGE * cho_solve(cho_factor(centred + n * RIDGE * identity), identity)


def chsic(x, y, z, draws=59, rng=0):
    """Return the p-value of the squared norm of the normalised conditional cross-covariance operator.

    The operator is that of (X, Z) and (Y, Z) given Z. The null shuffles Y inside k-means clusters of Z.
    """
    n, random = len(z), np.random.default_rng(rng)
    kernel_y, kernel_z = gram(y), gram(z)
    outside = np.eye(n) - normalised(kernel_z)
    of_x = outside @ normalised(gram(x) * kernel_z) @ outside
    cluster = KMeans(CLUSTERS, n_init=1, random_state=0).fit_predict(z)
    slots, shuffle, beaten = np.argsort(cluster, kind="stable"), np.empty(n, int), 0
    statistic = np.vdot(of_x, normalised(kernel_y * kernel_z))
    for _ in range(draws):
        shuffle[slots] = np.lexsort((random.random(n), cluster))
        beaten += np.vdot(of_x, normalised(kernel_y[shuffle][:, shuffle] * kernel_z)) >= statistic
    return (1 + beaten) / (1 + draws)
