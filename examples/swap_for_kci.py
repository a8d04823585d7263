"""causal-learn's PC, with KCIPT where "kci" stood."""

import numpy as np
from causallearn.search.ConstraintBased.PC import pc

import kcipt_ci

a, b, noise_c, noise_d = np.random.default_rng(0).normal(size=(4, 1000))
c = a + np.sin(2 * b) + 0.5 * noise_c
data = np.c_[a, b, c, np.abs(c) + 0.5 * noise_d]

found = pc(data, 0.05, kcipt_ci.register(), node_names=["a", "b", "c", "d"], show_progress=False)
print(found.G)
print(found.test.oracle.cache_info())
