"""pgmpy's PC with KCIPT. Needs the `pgmpy` extra."""

import numpy as np
import pandas as pd
from pgmpy.causal_discovery import PC

from kcipt_ci.adapters.pgmpy import KCIPT

rain, heat, noise = np.random.default_rng(0).normal(size=(3, 500))
table = pd.DataFrame({"rain": rain, "heat": heat, "crop": rain - heat**2 + noise})

for source, target in PC(ci_test=KCIPT(table), show_progress=False).fit(table).causal_graph_.edges:
    print(source, "-->", target)
