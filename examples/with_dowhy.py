"""Find a graph, then let DoWhy try to refute it with KCIPT. Needs the `dowhy` extra."""

import numpy as np
import pandas as pd
from dowhy import gcm

import kcipt_ci
from kcipt_ci.adapters.dowhy import conditional_independence_test, independence_test

rain, heat, noise = np.random.default_rng(0).normal(size=(3, 1000))
table = pd.DataFrame({"rain": rain, "heat": heat, "crop": rain - heat**2 + noise})

found = kcipt_ci.discover(table[:500])
print(found)
# A graph passes the tests that built it, so it is checked on other rows.
print(gcm.refute_causal_structure(found.to_dag(), table[500:], independence_test, conditional_independence_test)[0])
