"""tigramite's PCMCI with KCIPT. Needs the `tigramite` extra."""

import numpy as np
from tigramite.data_processing import DataFrame
from tigramite.pcmci import PCMCI

import kcipt_ci
from kcipt_ci.adapters.tigramite import KCIPT

data = kcipt_ci.datasets.henon_network(500, maps=3, noise=0.1).data
found = PCMCI(DataFrame(data.to_numpy()), KCIPT()).run_pcmci(tau_min=1, tau_max=2, pc_alpha=0.05, alpha_level=0.01)
for source, target, lag in np.argwhere(found["graph"] == "-->"):
    print(f"{data.columns[source]} --> {data.columns[target]} (lag {lag})")
